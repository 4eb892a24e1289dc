"""A delimited file or a workbook, as lines of text."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import charset_normalizer
import clevercsv
import python_calamine

from survrelief.data import limits
from survrelief.errors import DataError, listing

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SAMPLE_BYTES = 2**22


@dataclass(frozen=True)
class Source:
    name: str
    open: Callable[[], TextIO]
    n_bytes: float
    """Unpacked; for a large packed file, an estimate from its start."""
    delimiter: str | None = None

    def lines(self) -> Iterator[str]:
        with reading(self.name), self.open() as text:
            n_bytes = 0
            for number, line in enumerate(iter(lambda: text.readline(limits.MAX_LINE), ""), 1):
                n_bytes += len(line)
                if len(line) == limits.MAX_LINE:
                    raise DataError(
                        f"Line {number} of {self.name} is past the limit of"
                        f" {limits.MAX_LINE // 2**20} MB."
                    )
                if number > limits.MAX_ROWS or n_bytes > limits.MAX_BYTES:
                    limits.require_size(self.name, n_rows=number, n_bytes=n_bytes)
                yield line


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turns whatever a damaged file raises into one message."""
    try:
        yield
    except DataError:
        raise
    except UnicodeError:
        raise DataError(f"{name} is not text in one encoding. Save it again as UTF-8.") from None
    except (
        OSError,
        EOFError,
        ValueError,
        csv.Error,
        zlib.error,
        zipfile.BadZipFile,
        python_calamine.CalamineError,
    ) as error:
        raise DataError(
            f"Cannot read {name}: {getattr(error, 'strerror', None) or error}."
        ) from None


def text_source(path: Path) -> Source:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with reading(str(path)), path.open("rb") as raw:
        stream = gzip.GzipFile(fileobj=raw) if opener is gzip.open else raw
        sample = stream.read(_SAMPLE_BYTES)
        # The ratio of sizes is rough until much more is read than gzip reads ahead.
        while (
            raw.tell() < _SAMPLE_BYTES
            and stream.tell() < 64 * _SAMPLE_BYTES
            and stream.read(_SAMPLE_BYTES)
        ):
            pass
        n_bytes = path.stat().st_size * stream.tell() / max(raw.tell(), 1)
    limits.require_size(str(path), n_bytes=n_bytes)
    match = charset_normalizer.from_bytes(
        sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10
    ).best()
    if match is None:
        raise DataError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252, nor named as gzip (.gz), a"
            " workbook or Parquet."
        )
    encoding = match.encoding.replace("utf_8", "utf_8_sig")
    return Source(str(path), lambda: opener(path, "rt", encoding=encoding), n_bytes)


def workbook_source(path: Path, sheet: str | None, option: str) -> Source:
    with reading(str(path)):
        n_bytes = path.stat().st_size
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                n_bytes = sum(member.file_size for member in archive.infolist())
        limits.require_size(str(path), n_bytes=n_bytes)
        limits.require_memory(4 * n_bytes, f"Reading {path}")
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            if sheet is not None and sheet not in names:
                raise DataError(
                    f"{path} has no sheet {sheet!r} (from {option}). It has {listing(names, 12)}."
                )
            chosen = sheet or next(
                (
                    name
                    for name in names
                    if book.get_sheet_by_name(name, load_merged_cells=False).height
                ),
                names[0],
            )
            rows = book.get_sheet_by_name(chosen, load_merged_cells=False).to_python()
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [format(cell, ".15g") if isinstance(cell, float) else cell for cell in row] for row in rows
    )
    name = f"{path} (sheet {chosen!r}; {option} picks another)" if len(names) > 1 else str(path)
    return Source(name, lambda: io.StringIO(text.getvalue()), text.tell(), ",")


def find_delimiter(lines: list[str]) -> str:
    # A wide row is cut after a fixed number of marks, so that all rows keep one shape.
    starts = (
        line
        if len(line) < 1000
        else "".join(re.findall(r"[^,;\t|]*[,;\t|]?", line[:4000].replace('"', ""))[:60])[:-1]
        + "\n"
        for line in lines
    )
    sample = "".join(starts)
    dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|"])
    return (dialect and dialect.delimiter) or ","
