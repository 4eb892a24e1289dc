"""Small conversions of a cohort's clinical table."""

import numpy as np
import pandas as pd

from survrelief._types import Array, Floats


def coded(table: pd.DataFrame) -> tuple[Floats, Array]:
    """The table as numbers, and each column's number of levels (0 if numeric)."""
    matrix, n_levels = np.empty(table.shape), np.zeros(table.shape[1], dtype=np.int32)
    for j, (_, column) in enumerate(table.items()):
        if isinstance(column.dtype, pd.CategoricalDtype):
            n_levels[j] = len(column.cat.categories)
            column = column.cat.codes.where(column.notna())
        matrix[:, j] = column
    return matrix, n_levels


def light_ridge(table: pd.DataFrame) -> Floats:
    """A unit penalty per standard deviation or level: enough to keep rare levels finite."""
    variance = (
        table.select_dtypes("number").var(ddof=0).reindex(table.columns).to_numpy(dtype=float)
    )
    return np.where(variance > 0, variance, 1.0)
