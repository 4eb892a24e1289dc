"""One file by itself, for a look at it before a study."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survrelief.base.options import InMemory
from survrelief.readers.clinical import clinical_sheets, further_table, text_table
from survrelief.readers.genes import by_gene, chosen_genes
from survrelief.readers.matrices import open_matrix
from survrelief.readers.options import CohortOptions
from survrelief.readers.plan import Plan


def read_table(path: str | os.PathLike[str] | pd.DataFrame, **options: Any) -> pd.DataFrame:
    """A clinical file's cells as text, with a row per patient or sample. For a GEO series matrix or
    an ExpressionSet, what it says of its samples."""
    plan = Plan(CohortOptions.checked(options | {"clinical_file": path}))
    given = plan.options.clinical_file
    if isinstance(given, InMemory):
        return further_table(given, plan, [], []).cells
    return text_table(clinical_sheets(Path(path), plan, [])[0], plan, []).cells


def read_expression(
    path: str | os.PathLike[str] | pd.DataFrame, ids: Any, **options: Any
) -> pd.DataFrame:
    """An expression file as patients x genes, on its own scale. Where ``ids`` match shows which
    way it is laid out; all of its patients are returned."""
    plan = Plan(CohortOptions.checked({"id": "id"} | options | {"expression_file": path}))
    known = pd.Series(list(map(str, ids)), dtype=object, name=plan.options.id)
    assert plan.options.expression_file
    matrix, _ = open_matrix(plan.options.expression_file, [known], plan)
    genes = by_gene(matrix, np.arange(len(matrix.patients)), plan)
    is_chosen = chosen_genes(matrix, genes.genes, plan.options.genes)
    return pd.DataFrame(genes.values, genes.patients, genes.genes).loc[:, is_chosen]
