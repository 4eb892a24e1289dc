"""A text file, a workbook or a Parquet file, as rows of cells."""

import csv
import gzip
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import chain, islice, product
from pathlib import Path
from typing import Any

import clevercsv
import numpy as np
import pandas as pd
import python_calamine as calamine
from bs4 import UnicodeDammit

from survrelief import limits
from survrelief.errors import DataError, listing, missing_extra

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
_SAMPLE_BYTES = 2**22
_COPIES_WHILE_DECODING = 3


@dataclass(frozen=True)
class Source:
    name: str
    rows: Callable[[], Iterator[list[Any]]]
    """A cell is text, or a number if the format keeps numbers as such."""
    n_rows: int
    delimiter: str | None = None
    """None unless it is a text file."""
    sheet: str | None = None
    has_header_first: bool = False


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turns whatever a damaged file raises into one message."""
    try:
        yield
    except DataError:
        raise
    except (
        OSError,
        EOFError,
        ValueError,
        csv.Error,
        zlib.error,
        zipfile.BadZipFile,
        calamine.CalamineError,
    ) as error:
        raise DataError(
            f"Cannot read {name}: {getattr(error, 'strerror', None) or error}."
        ) from None


def is_comment(text: str) -> bool:
    return text.lstrip('"').startswith(("#", "!"))


def _is_blank(line: str) -> bool:
    return not line.lstrip(' \t,;|"\xa0\x1a')


def text_lines(path: Path) -> list[str]:
    text = UnicodeDammit(_unpacked(path), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    if "\0" in text:
        raise DataError(
            f"{path} is not a text table. If it is gzip, a workbook or Parquet, give it that file"
            " ending."
        )
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    if max(map(len, lines)) > limits.MAX_LINE:
        raise DataError(f"A line of {path} is past the limit of {limits.MAX_LINE // 2**20} MB.")
    return lines


def _unpacked(path: Path) -> bytes:
    """The file's bytes. One that is too large is refused from a sample of its start."""
    with reading(str(path)), path.open("rb") as raw:
        stream = gzip.GzipFile(fileobj=raw) if path.suffix.lower() == ".gz" else raw
        sample = stream.read(_SAMPLE_BYTES)
        # The ratio of sizes is rough until much more is read than gzip reads ahead.
        while raw.tell() < _SAMPLE_BYTES and stream.tell() < 64 * _SAMPLE_BYTES:
            if not stream.read(_SAMPLE_BYTES):
                break
        n_bytes = path.stat().st_size * stream.tell() / max(raw.tell(), 1)
        n_rows = n_bytes * sample.count(b"\n") / max(len(sample), 1)
        # Halved because it is an estimate; the exact number is checked later.
        limits.require_size(str(path), n_rows=n_rows / 2, n_bytes=n_bytes)
        limits.require_memory(_COPIES_WHILE_DECODING * n_bytes, f"Reading {path}")
        stream.seek(0)
        most = int(2 * n_bytes) + _SAMPLE_BYTES
        content = stream.read(most)
        while more := stream.read(len(content)):  # Its end was packed more tightly than its start.
            content += more
            limits.require_size(str(path), n_bytes=len(content))
            limits.require_memory(_COPIES_WHILE_DECODING * len(content), f"Reading {path}")
    return content


def text_source(path: Path, delimiter: str | None) -> Source:
    """``delimiter`` is used if the table holds it at all."""
    lines = text_lines(path)
    n_comments = next(
        (k for k, line in enumerate(lines) if not _is_blank(line) and not is_comment(line)), None
    )
    if n_comments is None:
        raise DataError(f"{path} holds no table.")
    sample = [line for line in lines[n_comments : n_comments + 30] if not _is_blank(line)][-12:]
    mark = delimiter if delimiter and delimiter in "".join(sample) else _find_delimiter(sample)

    def rows() -> Iterator[list[str]]:
        # A comment is parsed alone, so that a stray quote in one cannot swallow the table.
        for line in lines[:n_comments]:
            yield _cells(str(path), line, iter(()), mark)
        remaining = islice(lines, n_comments, None)
        for line in remaining:
            yield [] if _is_blank(line) else _cells(str(path), line, remaining, mark)

    return Source(str(path), rows, len(lines), mark)


def _cells(name: str, line: str, later_lines: Iterator[str], delimiter: str) -> list[str]:
    """One row. A quoted cell may go on into the later lines."""
    if '"' not in line and delimiter != " ":
        return line.split(delimiter)
    ended = (text + "\n" for text in chain([line.strip(" ")], later_lines))
    with reading(name):
        row = next(csv.reader(ended, delimiter=delimiter, skipinitialspace=True), [])
    n_marks = max(line.count(delimiter), 1)
    if any(
        "\n" in cell and cell.count("\n") > 1 and cell.count(delimiter) > n_marks for cell in row
    ):
        raise DataError(f"The row {row[0][:40]!r} of {name} opens a quote that is not closed.")
    return row


def _find_delimiter(lines: list[str]) -> str:
    def start(line: str) -> str:
        """A wide row is cut after a fixed number of marks, so that all rows keep one shape."""
        if len(line) < 1000:
            return line
        return "".join(re.findall(r"[^,;\t|]*[,;\t|]?", line[:4000].replace('"', ""))[:60])[:-1]

    sample = "".join(start(line) + "\n" for line in lines)
    dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|"])
    return (dialect and dialect.delimiter) or ","


def workbook_source(path: Path, sheet: str | None, option: str) -> Source:
    """By default, the first sheet that is visible and not empty."""
    with reading(str(path)):
        n_bytes = path.stat().st_size
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                n_bytes = sum(member.file_size for member in archive.infolist())
        limits.require_size(str(path), n_bytes=n_bytes)
        limits.require_memory(4 * n_bytes, f"Reading {path}")
        has_merges = path.suffix.lower() != ".ods"  # That format's are not read.
        with calamine.CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            if sheet is not None and sheet not in names:
                raise DataError(
                    f"{path} has no sheet {sheet!r} (from {option}). It has {listing(names, 12)}."
                )
            visible = [
                about.name
                for about in book.sheets_metadata
                if about.visible == calamine.SheetVisibleEnum.Visible
            ]
            sheets = (
                book.get_sheet_by_name(own, load_merged_cells=has_merges)
                for own in ([sheet] if sheet else visible)
            )
            chosen = next((candidate for candidate in sheets if candidate.height), None)
    if chosen is None:
        raise DataError(f"{path} holds no table. Its sheets are {listing(names, 12)} ({option}).")
    name = f"{path} (sheet {chosen.name!r}; {option} picks another)" if names[1:] else str(path)
    limits.require_memory(40 * chosen.height * chosen.width, f"Reading {path}")
    rows = _workbook_rows(chosen)
    return Source(name, lambda: iter(rows), len(rows), sheet=chosen.name)


def _workbook_rows(sheet: calamine.CalamineSheet) -> list[list[Any]]:
    """As the sheet shows them: an error is its text, and a merged cell fills its whole range."""
    rows: list[list[Any]] = [
        [cell if type(cell) in (float, str) else str(getattr(cell, "value", cell)) for cell in row]
        for row in sheet.to_python(preserve_errors=True)
    ]
    top, left = sheet.start or (0, 0)
    with suppress(calamine.MergedCellsNotSupported, calamine.MergedCellsNotLoaded):
        for first, last in sheet.merged_cell_ranges:
            down = range(first[0] - top, min(last[0] - top + 1, len(rows)))
            across = range(first[1] - left, min(last[1] - left + 1, sheet.width))
            if not down or not across or min(down[0], across[0]) < 0:
                continue
            # A title or a note that spans columns is alone in its row, and stays one cell.
            if sum(cell != "" for cell in rows[down[0]]) > 1:
                for i, j in product(down, across):
                    rows[i][j] = rows[down[0]][across[0]]
    return [[] for _ in range(top)] + rows


def parquet_source(path: Path) -> Source:
    if not find_spec("pyarrow"):
        raise missing_extra(f"Reading {path}", "pyarrow", "parquet")
    from pyarrow import ArrowException, parquet

    try:
        with reading(str(path)), path.open("rb") as file:
            about = parquet.read_metadata(file)
            limits.require_size(str(path), about.num_rows, about.num_columns)
            limits.require_memory(24 * about.num_rows * about.num_columns, f"Reading {path}")
            frame = pd.read_parquet(file)
    except ArrowException as error:
        raise DataError(f"Cannot read {path}: {error}.") from None
    is_row_number = frame.index.name is None and frame.index.dtype.kind == "i"
    return frame_source(str(path), frame, with_index=not is_row_number)


def frame_source(name: str, frame: pd.DataFrame, with_index: bool) -> Source:
    index = frame.index.to_frame(index=False).iloc[:, : None if with_index else 0]
    header = [*(level or "" for level in frame.index.names[: index.shape[1]]), *frame.columns]

    def rows() -> Iterator[list[Any]]:
        yield header
        step = 1 + 2**20 // max(len(header), 1)
        for first in range(0, len(frame), step):
            parts = [part.iloc[first : first + step].astype(object) for part in (index, frame)]
            yield from np.hstack([part.to_numpy(na_value="") for part in parts]).tolist()

    return Source(name, rows, len(frame) + 1, has_header_first=True)
