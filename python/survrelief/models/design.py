"""From an encoded matrix to columns of numbers: indicators for levels, means for missing values."""

import numpy as np

from survrelief.base.types import Array, Flags, Floats, Indices


def expand_levels(
    matrix: Array, n_levels: Array, first_level: int
) -> tuple[Floats, Indices, Indices]:
    """Replace each nominal column by indicators of its levels from ``first_level`` on.

    Returns the new matrix, in which missing values stay NaN, then each new column's source column
    and its level (-1 for a numeric column).
    """
    widths = np.where(n_levels > 0, np.maximum(n_levels - first_level, 1), 1)
    source = np.repeat(np.arange(len(widths)), widths)
    within = np.arange(len(source)) - np.repeat(np.cumsum(widths) - widths, widths)
    level = np.where(
        n_levels[source] > 0, within + np.minimum(first_level, n_levels[source] - 1), -1
    )
    if not n_levels.any():
        return np.array(matrix, dtype=float, order="C"), source, level
    expanded = np.take(matrix, source, axis=1).astype(float)
    codes = expanded[:, level >= 0]
    expanded[:, level >= 0] = np.where(np.isnan(codes), np.nan, codes == level[level >= 0])
    return expanded, source, level


def column_means(matrix: Array) -> Floats:
    """The mean of each column's known values; 0 if it has none."""
    is_known = ~np.isnan(matrix)
    return matrix.sum(axis=0, where=is_known, dtype=float) / np.maximum(is_known.sum(axis=0), 1)


def fill_missing_in_place(matrix: Array, means: Floats) -> Array:
    """Write the means over the missing values, in place."""
    np.copyto(matrix, means, where=np.isnan(matrix))
    return matrix


def sums_by_column(parts: Floats, source: Indices, n_columns: int) -> Floats:
    """From rows x terms to rows x columns, given each term's ``source`` column."""
    sums = np.zeros((n_columns, len(parts)))
    np.add.at(sums, source, parts.T)
    return sums.T


def some_columns(matrix: Array, is_wanted: Flags) -> Array:
    """With no copy if they lie side by side."""
    wanted = np.flatnonzero(is_wanted)
    is_run = len(wanted) and wanted[-1] - wanted[0] + 1 == len(wanted)
    return matrix[:, wanted[0] : wanted[-1] + 1] if is_run else matrix[:, wanted]
