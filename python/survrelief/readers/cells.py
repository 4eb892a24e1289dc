"""What the text in a cell means: missing, a number or a label."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

_MISSING = re.compile(
    r"|n/?a|#n/a|<na>|nan|null|undef|\.|'?--|unknown"
    # GDC's and TCGA's placeholders: "Not Reported", and any words in square brackets.
    r"|not[ _](reported|available|applicable|evaluated|allowed to collect)|\[[a-z /_-]+\]",
    re.IGNORECASE,
)
"""``None`` is not among them: it is a treatment."""

_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")

_WRITTEN_WITH = {
    mark: re.compile(
        rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+|\d*)(?:[{mark}]\d+)?(?:[eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}

_INVISIBLE = {0xA0: " ", 0x202F: " ", 0x200B: None, 0xFEFF: None}


def tidy(cell: Any) -> str:
    """A cell as text, without stray or invisible spaces, and with one spelling for each accent."""
    if isinstance(cell, float):
        return "" if cell != cell else format(cell, ".15g")
    text = str(cell)
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text).translate(_INVISIBLE).strip()


def cell_text(cell: Any) -> str:
    """The same for a DataFrame's cell, whose number keeps every digit."""
    if isinstance(cell, float) and cell == cell:
        return repr(float(cell)).removesuffix(".0")
    return tidy(cell)


def is_missing_word(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")


@lru_cache(maxsize=2**16)
def number_of(cell: str, mark: str = ".") -> float | None:
    """None if the cell is no number. ``mark`` settles only one that could be read either way."""
    text = _plain(cell)
    for own in (mark, "," if mark == "." else "."):
        if _WRITTEN_WITH[own].fullmatch(text):
            text = re.sub(rf"[^\deE+\-{own}]", "", text).replace(own, ".")
            break
    try:
        return None if "_" in text else float(text)
    except ValueError:
        return None


def is_word(cell: str) -> bool:
    return number_of(cell) is None and not is_missing_word(cell)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that these cells' numbers show; None if they show neither or both."""
    shown = set()
    for cell in map(_plain, cells):
        marks = [mark for mark, pattern in _WRITTEN_WITH.items() if pattern.fullmatch(cell)]
        shown.update(marks if len(marks) == 1 else [])
    return shown.pop() if len(shown) == 1 else None


def either_way(cells: Iterable[str]) -> list[str]:
    """Those that are a decimal in one convention and thousands in the other."""
    return [cell for cell in cells if _EITHER_MARK.fullmatch(_plain(cell))]


def canonical(label: str) -> str:
    """One spelling for labels that mean the same: ``Dead`` and ``DEAD``, or ``1`` and ``1.0``."""
    if (number := number_of(label)) is not None:
        return np.format_float_positional(number, trim="-")
    return " ".join(_plain(label).casefold().split()).removesuffix(".")


def name_key(name: str) -> str:
    """Names of columns match whatever their letter case and spacing."""
    return " ".join(name.casefold().split())


def folded(names: Iterable[str]) -> pd.Index:
    return pd.Index([name.casefold() for name in names], dtype=object)


def words_of(name: str) -> list[str]:
    """``daysToDeath``, ``DAYS_TO_DEATH`` and ``Days to death`` have the same words."""
    return [word.casefold() for word in re.findall(r"[A-Z]{2,}\d*|[^\W_][^\W_A-Z]*", name)]
