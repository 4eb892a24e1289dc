"""One file by itself, for a look at it before a study."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survrelief.data import portals
from survrelief.data.expression import by_gene, read_matrix
from survrelief.data.options import CohortOptions
from survrelief.data.sheets import open_sheet
from survrelief.data.tables import TextTable


def read_table(path: str | os.PathLike[str], **options: Any) -> pd.DataFrame:
    """A clinical file's cells as text. For a GEO series matrix, its samples' characteristics."""
    sheet = open_sheet(Path(path), CohortOptions.checked(options), True)
    return (
        portals.series_samples(sheet)
        if portals.is_series_matrix(sheet)
        else TextTable.of(sheet, sheet.text())
    ).cells


def read_expression(path: str | os.PathLike[str], ids: Any, **options: Any) -> pd.DataFrame:
    """An expression file as patients x genes, on its own scale. Where ``ids`` match shows which
    way it is laid out; all of its patients are returned."""
    settings = CohortOptions.checked(options)
    matrix = read_matrix(
        open_sheet(Path(path), settings, False),
        [pd.Series(list(map(str, ids)), dtype=object)],
        settings,
    )
    matrix, _ = by_gene(matrix, np.arange(len(matrix.patients)))
    return pd.DataFrame(matrix.values, matrix.patients, matrix.genes)
