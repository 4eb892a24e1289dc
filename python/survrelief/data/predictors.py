"""Clinical predictors: each column is numeric or nominal, and never turns nominal by accident."""

import numpy as np
import pandas as pd

from survrelief.data.cells import as_numbers, canonical
from survrelief.errors import DataError


def typed_column(file: str, cells: pd.Series, is_categorical: bool) -> pd.Series:
    """Floats or categories, from text indexed by patient id with NaN where missing."""
    numbers = as_numbers(cells)
    is_word = cells.notna() & numbers.isna()
    if is_categorical or (is_word.any() and numbers.isna().all()):
        return _categories(cells)
    where = f"Column {cells.name!r} of {file}"
    if is_word.any():
        raise DataError(
            f"{where} mixes numbers and words: patient {is_word.idxmax()!r} has"
            f" {cells[is_word].iloc[0]!r}. If the column holds codes, name it in --categorical. If"
            " that word means unknown, name it in --missing-values. Otherwise correct the cell."
        )
    if (is_huge := numbers.abs() > np.finfo(np.float32).max).any():
        raise DataError(
            f"{where} holds {cells[is_huge].iloc[0]!r} for patient {is_huge.idxmax()!r}. Values"
            " must be finite."
        )
    return numbers


def _categories(cells: pd.Series) -> pd.Series:
    """Spellings that differ only in case, or as ``1`` does from ``1.0``, are one level."""
    counts = cells.value_counts()
    label_of: dict[str, str] = {}
    for spelling in sorted(counts.index, key=lambda s: (-counts[s], s)):
        label_of.setdefault(canonical(spelling), spelling)
    levels = [label_of[code] for code in sorted(label_of)]
    labels = cells.map(lambda cell: label_of[canonical(cell)], na_action="ignore")
    return pd.Series(
        pd.Categorical(labels, pd.Index(levels, dtype=object)), cells.index, name=cells.name
    )
