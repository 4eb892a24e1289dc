"""One file by itself, for a look at it before a study."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survrelief.io.expression import read_matrix
from survrelief.io.formats import portals
from survrelief.io.formats.sheets import open_sheet
from survrelief.io.genes import by_gene, chosen_genes
from survrelief.io.plan import Plan
from survrelief.io.tables import TextTable
from survrelief.settings.reading import CohortOptions


def read_table(path: str | os.PathLike[str], **options: Any) -> pd.DataFrame:
    """A clinical file's cells as text. For a GEO series matrix, its samples' characteristics."""
    plan = Plan(CohortOptions.checked(options))
    sheet = open_sheet(Path(path), "clinical", plan)
    if portals.is_series_matrix(sheet):
        return portals.series_samples(sheet, plan.options).cells
    return TextTable.of(sheet, sheet.text(), plan.options).cells


def read_expression(path: str | os.PathLike[str], ids: Any, **options: Any) -> pd.DataFrame:
    """An expression file as patients x genes, on its own scale. Where ``ids`` match shows which
    way it is laid out; all of its patients are returned."""
    plan = Plan(CohortOptions.checked({"id": "id"} | options))
    known = pd.Series(list(map(str, ids)), dtype=object, name=plan.options.id)
    matrix, _ = read_matrix(open_sheet(Path(path), "expression", plan), [known], plan)
    genes = by_gene(matrix, np.arange(len(matrix.patients)), plan)
    is_chosen = chosen_genes(matrix, genes.genes, plan.options.genes)
    return pd.DataFrame(genes.values, genes.patients, genes.genes).loc[:, is_chosen]
