"""What the text in a cell means: missing, a number or a label."""

import re
import unicodedata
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
    "--",
    "'--",
    "[Not Available]",
    "[Not Applicable]",
    "[Not Evaluated]",
    "[Unknown]",
    "[Discrepancy]",
)
"""In any letter case. ``None`` is not among them: it is a treatment."""

_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")

_WRITTEN_WITH = {
    mark: re.compile(
        rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+|\d*)(?:[{mark}]\d+)?(?:[eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


def tidy(cell: str) -> str:
    """Without stray or invisible spaces, and with one spelling for each accent and for minus."""
    if cell.isascii():
        return cell.strip()
    plain = {0xA0: " ", 0x202F: " ", 0x2212: "-", 0x200B: None, 0xFEFF: None}
    return unicodedata.normalize("NFC", cell).translate(plain).strip()


def missing_words(also: Iterable[str] = ()) -> set[str]:
    return {word.casefold() for word in (*MISSING_WORDS, *also)}


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that these cells' numbers show; None if they show neither or both."""
    shown = set()
    for cell in cells:
        marks = [mark for mark, pattern in _WRITTEN_WITH.items() if pattern.fullmatch(cell)]
        shown.update(marks if len(marks) == 1 else [])
    return shown.pop() if len(shown) == 1 else None


def unclear_numbers(cells: Iterable[str], delimiter: str) -> list[str]:
    """Those that are a decimal in one convention and thousands in the other. A point is in doubt
    only in a file of semicolons."""
    return [
        cell for cell in cells if _EITHER_MARK.fullmatch(cell) and ("," in cell or delimiter == ";")
    ]


def plain_number(cell: str, mark: str) -> str:
    """A number with a decimal point and no grouping; any other cell as it is. ``mark`` settles only
    a cell that could be read either way."""
    plain = unicodedata.normalize("NFKC", cell)
    for own in (mark, ".,"[mark == "."]):
        if _WRITTEN_WITH[own].fullmatch(plain):
            return re.sub(rf"[^\deE+\-{own}]", "", plain).replace(own, ".")
    return cell


def is_word(cell: str, missing: set[str]) -> bool:
    try:
        float(plain_number(cell, "."))
    except ValueError:
        return cell.casefold() not in missing
    return False


def as_numbers(cells: pd.Series) -> pd.Series:
    """NaN where a cell is missing or is not a number."""
    return pd.to_numeric(cells, errors="coerce").astype(float)


def canonical(label: str) -> str:
    """One spelling for labels that mean the same: ``Dead`` and ``DEAD``, or ``1`` and ``1.0``."""
    try:
        number = float(plain_number(label, ".") if "_" not in label else "")
    except ValueError:
        return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")
    return np.format_float_positional(number, trim="-")
