"""A clinical table as text."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from survrelief.data.cells import (
    canonical,
    decimal_mark,
    missing_words,
    plain_number,
    unclear_numbers,
)
from survrelief.data.options import CohortOptions
from survrelief.data.sheets import Sheet
from survrelief.errors import DataError, listing

_ID_NAME = re.compile(
    r"(^|[\W_])(id|mrn)$|^(sample|patient|subject|case|gene|probe)[\W_]?(id|name|no|nr|number)?$|symbol|barcode",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class TextTable:
    """Every cell as it was written, so that the id ``001`` and the treatment ``None`` survive."""

    name: str
    cells: pd.DataFrame
    delimiter: str = ","

    @classmethod
    def of(cls, sheet: Sheet, cells: pd.DataFrame) -> Self:
        """Names a sheet's numbered columns, and drops those with neither a name nor a value."""
        kept = [j for j in cells.columns if sheet.header[j] or cells[j].any()]
        return cls(
            sheet.name,
            cells[kept].set_axis([sheet.header[j] for j in kept], axis="columns"),
            sheet.delimiter,
        )

    def with_cells(self, cells: pd.DataFrame) -> Self:
        return replace(self, cells=cells)

    def has(self, column: str) -> bool:
        return _key(column) in map(_key, self.cells.columns)

    def find(self, column: str, option: str) -> str:
        """The header's own spelling of a column's name."""
        header = list(self.cells.columns)
        found = [c for c in header if c == column] or [c for c in header if _key(c) == _key(column)]
        if not found:
            raise DataError(
                f"{self.name} has no column {column!r} (from {option}). Its columns are"
                f" {listing(header, 60)}."
            )
        if len(found) > 1:
            raise DataError(
                f"{self.name} has {len(found)} columns named {column!r}. Rename all but one."
            )
        return found[0]

    def labels(self, name: str, options: CohortOptions) -> pd.Series:
        """A column, with NaN where it spells a missing value."""
        cells = self.cells[name].astype(object)
        is_missing = cells.str.casefold().isin(missing_words())
        if options.missing_values:
            is_missing |= cells.map(canonical).isin(list(map(canonical, options.missing_values)))
        return cells.mask(is_missing)

    def values(self, name: str, options: CohortOptions) -> pd.Series:
        """The same, with each number spelled plainly."""
        cells = self.labels(name, options)
        distinct = cells.dropna().unique().tolist()
        mark = options.decimal or decimal_mark(distinct)
        unclear = unclear_numbers(distinct, self.delimiter)
        if unclear and not (
            mark := mark or decimal_mark(pd.unique(self.cells[:2000].to_numpy().ravel()))
        ):
            raise DataError(
                f"Column {name!r} of {self.name} holds {unclear[0]!r} for patient"
                f" {(cells == unclear[0]).idxmax()!r}, which could be a decimal or thousands. Give"
                " the decimal mark with --decimal."
            )
        return cells.map({cell: plain_number(cell, mark or ".") for cell in distinct}).astype(
            object
        )


def _key(name: str) -> str:
    return " ".join(name.casefold().split())


def first_id_column(cells: pd.DataFrame) -> int:
    """The first column, unless it is only the unnamed row numbers that R and pandas write: joining
    on those would join by position."""
    if cells.shape[1] < 2 or cells.columns[0] not in ("", "Unnamed: 0"):
        return 0
    first, second = cells.iloc[:, 0], cells.iloc[:, 1]
    if not first.str.isdecimal().all():
        return 0
    is_count = any(
        np.array_equal(first, np.arange(start, start + len(first)).astype(str)) for start in (0, 1)
    )
    is_distinct = second.is_unique and not second.str.fullmatch(r"[+-]?\d*[.,]\d+(?:[eE].*)?").any()
    # Row numbers have gaps once a table has been filtered.
    is_named = _ID_NAME.search(cells.columns[1]) and second.nunique() > len(second) / 4
    return int(bool(is_named) or (is_distinct and (is_count or not second.str.isdecimal().any())))
