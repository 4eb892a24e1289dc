"""Clinical predictors: each column is numeric or nominal, and never turns nominal by accident."""

import numpy as np
import pandas as pd

from survrelief.data.cells import as_numbers, canonical
from survrelief.data.options import CohortOptions
from survrelief.data.tables import TextTable
from survrelief.errors import DataError, listing


def typed_column(table: TextTable, name: str, options: CohortOptions) -> pd.Series:
    """Floats or categories, with NaN where missing."""
    if name.casefold() in map(str.casefold, options.categorical):
        return _categories(table.labels(name, options))
    file, cells = table.name, table.values(name, options)
    numbers = as_numbers(cells)
    is_word = cells.notna() & numbers.isna()
    where = f"Column {cells.name!r} of {file}"

    if is_word.any() and numbers.isna().all():
        distinct = pd.Series(cells.dropna().unique(), dtype=object)
        has_units = distinct.str.fullmatch(r"\W?\d+(?:[.,]\d+)?\s*\D*").mean() > 0.9
        if len(distinct) > (10 if has_units else max(30, len(cells) / 2)):
            raise DataError(
                f"{where} holds {len(distinct)} different words, such as {listing(distinct, 3)}. If"
                " they are numbers, remove their units. If they are codes, name the column in"
                " --categorical."
            )
        return _categories(cells)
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
