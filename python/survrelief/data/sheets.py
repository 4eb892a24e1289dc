"""Any table file as a header and the rows below it."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, islice
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd

from survrelief._types import Array, Flags
from survrelief.data import limits
from survrelief.data.cells import (
    MISSING_WORDS,
    decimal_mark,
    is_word,
    missing_words,
    plain_number,
    tidy,
    unclear_numbers,
)
from survrelief.data.options import CohortOptions
from survrelief.data.parquet import ParquetSheet
from survrelief.data.sources import (
    WORKBOOKS,
    Source,
    find_delimiter,
    reading,
    text_source,
    workbook_source,
)
from survrelief.errors import DataError

_SAMPLE_ROWS, _SAMPLE_CHARACTERS, _MOST_COMMENTS = 30, 2**19, 5000
_BYTES_PER_TEXT_CELL, _BYTES_PER_NUMBER = 80, 12


class Sheet(Protocol):
    name: str
    header: list[str]
    sample: list[list[str]]
    """The first rows, as text."""
    preamble: list[list[str]]
    """The rows above the header."""
    delimiter: str

    def text(self) -> pd.DataFrame:
        """Every cell as it was written. Columns are numbered."""

    def split(self, is_number: Flags) -> tuple[pd.DataFrame, Array]:
        """The other columns as text, and these as float32."""


def open_sheet(
    path: Path, options: CohortOptions, is_clinical: bool, wanted: Sequence[str] = ()
) -> Sheet:
    """``wanted`` are columns by which the header can be recognised."""
    if path.suffix.lower() in (".parquet", ".pq"):
        return ParquetSheet(path)
    if path.suffix.lower() in WORKBOOKS:
        choice = (
            (options.sheet, "--sheet")
            if is_clinical
            else (options.expression_sheet, "--expression-sheet")
        )
        return TextSheet(workbook_source(path, *choice), options, wanted)
    return TextSheet(text_source(path), options, wanted)


def _is_blank(line: str) -> bool:
    return not line.lstrip(' \t\n,;|"\xa0\x1a')


def _is_comment(line: str) -> bool:
    return line.lstrip('"').startswith(("#", "!"))


class TextSheet:
    def __init__(self, source: Source, options: CohortOptions, wanted: Sequence[str]) -> None:
        self.name, self._source, self._options = source.name, source, options
        comments, body = self._first_lines()
        self.delimiter = source.delimiter or find_delimiter(
            [line for line in body if not _is_blank(line)][-12:]
        )
        # A comment is parsed alone, so that a stray quote in one cannot swallow the table.
        rows = [next(self._parse([line]), []) for line in comments]
        ends, reader = (
            list(range(1, len(rows) + 1)),
            csv.reader(body, delimiter=self.delimiter, skipinitialspace=True),
        )
        with reading(self.name):
            for row in reader:
                rows.append([tidy(cell) for cell in row])
                ends.append(len(comments) + reader.line_num)
        place = _header_place(rows, len(comments), wanted)
        self.preamble, self.header, self._n_skipped = rows[:place], rows[place], ends[place]
        sample = [row for row in rows[place + 1 :] if any(row) and not row[0].startswith("!")]
        if not sample:
            raise DataError(f"{self.name} has no rows below its header.")
        # R leaves out the name of its row names.
        if all(len(row) == len(self.header) + 1 for row in sample) and any(
            row[-1] for row in sample
        ):
            self.header = ["", *self.header]
        width = len(self.header)
        self.sample = [row[:width] + [""] * (width - len(row)) for row in sample]
        self._n_rows = source.n_bytes * len(body) / sum(map(len, body))
        # The number of rows is an estimate here, and is checked exactly while reading.
        limits.require_size(self.name, self._n_rows / 2, width)

    def _first_lines(self) -> tuple[list[str], list[str]]:
        comments: list[str] = []
        body: list[str] = []
        for line in islice(self._source.lines(), _MOST_COMMENTS):
            (comments if not body and (_is_blank(line) or _is_comment(line)) else body).append(line)
            if len(body) >= _SAMPLE_ROWS or (
                len(body) > 4 and sum(map(len, body)) > _SAMPLE_CHARACTERS
            ):
                break
        if not body:
            raise DataError(f"{self.name} holds no table.")
        if any("\0" in line for line in body):
            raise DataError(
                f"{self.name} is not a text table. If it is gzip, a workbook or Parquet, give it"
                " that file ending."
            )
        return comments, body

    def _parse(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        with reading(self.name):
            for row in csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True):
                if strict and any(
                    cell.count("\n") > 1 and cell.count(self.delimiter) >= len(self.header)
                    for cell in row
                ):
                    raise DataError(
                        f"The row {row[0][:40]!r} of {self.name} opens a quote that is not closed."
                    )
                yield [tidy(cell) for cell in row]

    def _body(self) -> Iterator[str]:
        lines = islice(self._source.lines(), self._n_skipped, None)
        return (
            line
            for line in lines
            if not _is_blank(line) and not line.startswith("!series_matrix_table_end")
        )

    def _fitted(self, row: list[str], may_be_short: bool) -> list[str]:
        width = len(self.header)
        if any(row[width:]) or (
            len(row) < width and any(self.header[len(row) :]) and not may_be_short
        ):
            cause = (
                "Is the file cut short?"
                if len(row) < width
                else f"Does a cell hold an unquoted {self.delimiter!r}?"
            )
            raise DataError(
                f"The row {row[0][:40]!r} of {self.name} has {len(row):,} cells, but the header has"
                f" {width:,}. {cause}"
            )
        return row[:width] + [""] * (width - len(row))

    def text(self) -> pd.DataFrame:
        limits.require_memory(
            self._n_rows * len(self.header) * _BYTES_PER_TEXT_CELL, f"Reading {self.name}"
        )
        rows = [
            self._fitted(row, may_be_short=True) for row in self._parse(self._body(), strict=True)
        ]
        return pd.DataFrame(rows, columns=range(len(self.header)), dtype=object)

    def split(self, is_number: Flags) -> tuple[pd.DataFrame, Array]:
        limits.require_memory(
            self._n_rows * len(self.header) * _BYTES_PER_NUMBER, f"Reading {self.name}"
        )
        labels, mark = np.flatnonzero(~is_number).tolist(), self._decimal_mark(is_number)
        words = (*MISSING_WORDS, *self._options.missing_values)
        text: list[list[str]] = []
        try:
            # As one long column, a wide table costs pandas no more than a tall one.
            chunks = pd.read_csv(
                _Stream(self._numbers_by_line(is_number, text)),
                names=["value"],
                chunksize=2**18,
                index_col=False,
                sep="\x1f",
                decimal=mark,
                dtype=np.float32,
                quoting=csv.QUOTE_NONE,
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values={
                    spelling for word in words for spelling in (word, word.lower(), word.upper())
                },
            )
            with chunks:
                values = np.concatenate([chunk["value"].to_numpy() for chunk in chunks])
            return pd.DataFrame(text, columns=labels, dtype=object), values.reshape(
                len(text), is_number.sum()
            )
        except DataError:
            raise
        except ValueError:
            return self._split_by_cell(is_number, mark)

    def _numbers_by_line(self, is_number: Flags, text: list[list[str]]) -> Iterator[str]:
        """Each row's numbers, one to a line. Its other cells are added to ``text``."""
        is_kept, is_label = is_number.tolist(), (~is_number).tolist()
        n_labels, lines = sum(is_label), self._body()
        do_labels_lead = n_labels > 0 and all(is_label[:n_labels])
        for line in lines:
            rest = line.split(self.delimiter, n_labels)[-1]
            head = line[: len(line) - len(rest)]
            if (
                do_labels_lead
                and '"' not in rest
                and line.count(self.delimiter) + 1 == len(is_kept)
                and len(row := next(self._parse([head]), [])) == n_labels + 1
            ):
                text.append(row[:-1])
                yield rest.removesuffix("\n").replace(self.delimiter, "\n") + "\n"
            else:
                row = self._fitted(
                    next(self._parse(chain([line], lines), strict=True)), may_be_short=False
                )
                text.append(list(compress(row, is_label)))
                yield "\n".join(compress(row, is_kept)) + "\n"

    def _decimal_mark(self, is_number: Flags) -> str:
        cells = (
            np.array(self.sample, dtype=object)[:, np.flatnonzero(is_number)[:300]].ravel().tolist()
        )
        if mark := self._options.decimal or decimal_mark(cells):
            return mark
        unclear = unclear_numbers(cells, self.delimiter)
        if unclear and any(cell.isdecimal() for cell in cells):
            raise DataError(
                f"{unclear[0]!r} in {self.name} could be a decimal or thousands. Give the decimal"
                " mark with --decimal."
            )
        return unclear[0][-4] if unclear else "."

    def _split_by_cell(self, is_number: Flags, mark: str) -> tuple[pd.DataFrame, Array]:
        """Reads the spellings that pandas does not, and names a cell that is no number."""
        missing, columns = (
            missing_words(self._options.missing_values),
            np.flatnonzero(is_number).tolist(),
        )
        labels = np.flatnonzero(~is_number).tolist()
        text, numbers = [], []
        for row in self._parse(self._body(), strict=True):
            row = self._fitted(row, may_be_short=False)
            text.append([row[j] for j in labels])
            cells = ["nan" if row[j].casefold() in missing else row[j] for j in columns]
            if mark == "," or "," in "".join(cells):
                cells = [plain_number(cell, mark) for cell in cells]
            try:
                numbers.append(np.array(cells, dtype=float))
            except ValueError:
                if j := next((j for j in columns if is_word(row[j], missing)), None):
                    raise DataError(
                        f"{self.name} holds {row[j][:40]!r} in row {next(filter(None, row))!r},"
                        f" column {self.header[j]!r}, where a number should be. If that means"
                        " unknown, name it in --missing-values. If the column is not a gene, say"
                        " which are with --genes."
                    ) from None
                with reading(self.name):
                    numbers.append(
                        np.array([plain_number(cell, mark) for cell in cells], dtype=float)
                    )
            with np.errstate(over="ignore"):  # An infinity is refused later, by gene and patient.
                numbers[-1] = numbers[-1].astype(np.float32)
        return pd.DataFrame(text, columns=labels, dtype=object), np.array(numbers)


def _header_place(rows: list[list[str]], n_comments: int, wanted: Sequence[str]) -> int:
    """The first row that names the wanted columns; or else the first that is about as full as the
    rows below it, which passes over titles."""
    body = range(n_comments, len(rows))
    names = {name.casefold() for name in wanted}
    for k in (*body, *reversed(range(n_comments))) if names else ():
        if names <= {cell.casefold() for cell in rows[k]}:
            return k
    fullness = [sum(map(bool, row)) for row in rows]
    first = next(
        k
        for k in body
        if 2 * fullness[k] > max(fullness[n_comments:])
        or k == body[-1]
        or (fullness[k] and rows[k][0] == "" and len(rows[k]) == 2)
    )
    if (
        first == n_comments > 0
        and fullness[first - 1] >= fullness[first]
        and rows[first - 1][0].startswith("#")
    ):
        is_data = 2 * sum(not is_word(cell, set()) for cell in rows[first][:100]) > len(
            rows[first][:100]
        )
        if is_data and (first == 1 or fullness[first - 2] < fullness[first]):
            return first - 1  # The header itself starts with a hash.
    return first


class _Stream(io.TextIOBase):
    """Lines, as the file that pandas reads."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines

    def read(self, size: int | None = -1, /) -> str:
        return next(self._lines, "")
