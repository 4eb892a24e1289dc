"""What the text in a cell means: missing, a number or a label."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

MISSING_WORDS = (
    "",
    "NA",
    "N/A",
    "#N/A",
    "<NA>",
    "NaN",
    "null",
    "undef",
    ".",
    "[Not Available]",
    "[Not Applicable]",
    "[Not Evaluated]",
    "[Unknown]",
    "[Discrepancy]",
)
"""In any letter case. ``None`` is not among them: it is a treatment."""


def without_missing(cells: pd.Series, also: Iterable[str] = ()) -> pd.Series:
    """The cells, with NaN for each that spells a missing value."""
    words = {word.casefold() for word in (*MISSING_WORDS, *also)}
    return cells.astype(object).mask(cells.str.casefold().isin(words))


def as_numbers(cells: pd.Series) -> pd.Series:
    """NaN where a cell is missing or is not a number."""
    return pd.to_numeric(cells, errors="coerce").astype(float)


def canonical(label: str) -> str:
    """One spelling for labels that mean the same: ``Dead`` and ``DEAD``, or ``1`` and ``1.0``."""
    try:
        number = float(label)
    except ValueError:
        return label.casefold()
    return np.format_float_positional(number, trim="-")
