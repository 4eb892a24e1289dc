"""A clinical table as text, and an expression matrix as numbers."""

import csv
import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from survrelief._types import Array
from survrelief.data.cells import MISSING_WORDS
from survrelief.errors import DataError, listing


@dataclass(frozen=True)
class TextTable:
    """Every cell as it was written, so that the id ``001`` and the treatment ``None`` survive."""

    name: str
    cells: pd.DataFrame

    def find(self, column: str, option: str) -> str:
        """The header's own spelling of a column's name."""
        header = list(self.cells.columns)
        found = [c for c in header if c == column] or [
            c for c in header if c.casefold() == column.casefold()
        ]
        if not found:
            raise DataError(
                f"{self.name} has no column {column!r} (from {option}). "
                f"Its columns are {listing(header, 60)}."
            )
        if len(found) > 1:
            raise DataError(
                f"{self.name} has {len(found)} columns named {column!r}. Rename all but one."
            )
        return found[0]


@dataclass(frozen=True)
class Matrix:
    name: str
    row_names: Array
    column_names: Array
    values: Array


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(
            path, "rt", encoding="utf-8-sig"
        ) as text:
            yield text
    except DataError:
        raise
    except (OSError, EOFError, ValueError, csv.Error) as error:
        raise DataError(f"Cannot read {path}: {error}") from None


def read_table(path: Path) -> TextTable:
    with _opened(path) as text:
        cells = pd.read_csv(text, header=None, dtype=object, na_filter=False).map(str.strip)
    return TextTable(str(path), cells[1:].set_axis(list(cells.iloc[0]), axis="columns"))


def read_matrix(path: Path) -> Matrix:
    with _opened(path) as text:
        header = next(csv.reader(text), [])
        frame = pd.read_csv(
            text,
            header=None,
            converters={0: str.strip},
            keep_default_na=False,
            na_values=MISSING_WORDS,
        )
        values = frame.iloc[:, 1:].to_numpy(dtype=np.float32)
    return Matrix(
        str(path), frame[0].to_numpy(dtype=object), np.array(header[1:], dtype=object), values
    )
