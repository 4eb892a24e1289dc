"""Any table file as a header and the rows below it."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from operator import itemgetter
from typing import Any, Literal

import fastnumbers
import numpy as np
import pandas as pd

from survrelief.base import limits
from survrelief.base.errors import DataError
from survrelief.base.options import InMemory
from survrelief.base.types import Array, Flags
from survrelief.readers.cells import decimal_mark, either_way, is_word, name_key, number_of, tidy
from survrelief.readers.formats import objects, sources, workbooks
from survrelief.readers.formats.text import text_source
from survrelief.readers.missing import MissingCodes
from survrelief.readers.options import Source
from survrelief.readers.plan import Plan

Role = Literal["clinical", "expression", "further"]
"""A further file has no options of its own."""

_SAMPLE_ROWS = 30
_SAMPLE_CELLS = 2**17
_BYTES_PER_TEXT_CELL = 80
_BYTES_PER_NUMBER = 12
_SWAPPED_MARKS = str.maketrans(".,", ",.")
_MARKED_NUMBER = re.compile(r"\d[.,]\d")
_DELIMITER_NAMES = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space"}


_MOST_FURTHER_HEADERS = 3
_FEWEST_COLUMNS_PER_GROUP = 1.5
"""On average. A header with fewer only repeats some names."""
_PROSE = re.compile(r"[*#\u2020\u2021].*|.*\s.*|.*:", re.DOTALL)


def open_source(path: Source, role: Role, plan: Plan) -> sources.Source:
    if isinstance(path, InMemory):
        return sources.frame_source(path.name, sources.frame_of(path))
    options = plan.options
    prefix = "expression_" if role == "expression" else ""
    part = None if role == "further" else getattr(options, prefix + "sheet")
    option = {"clinical": "--sheet", "expression": "--expression-sheet"}.get(role, "")
    key = prefix + "delimiter"
    given = getattr(options, key) or options.delimiter
    if path.suffix.lower() in objects.READERS:
        source = objects.object_source(path, part, option)
    elif path.suffix.lower() in workbooks.WORKBOOKS:
        source = workbooks.workbook_source(path, part, option)
    else:
        source = text_source(path, given)
    if source.sheet and role != "further":
        plan.decide(role, "sheet", source.sheet, prefix + "sheet")
    if source.delimiter and role != "further":
        shown = _DELIMITER_NAMES.get(source.delimiter, source.delimiter)
        plan.decide(
            role, "delimiter", shown, key, "given" if given == source.delimiter else "guessed"
        )
    return source


def open_sheet(path: Source, role: Role, plan: Plan, wanted: Sequence[str] = ()) -> "Sheet":
    return Sheet(open_source(path, role, plan), role, plan, wanted)


class Sheet:
    header: list[str]
    sample: list[list[str]]
    """The first rows below it, as text."""
    preamble: list[list[str]]
    """The rows above it."""
    level_orders: dict[str, list[str]]
    """From a column's name to the levels that the file declares, in their order and spelled as in
    `text`. Some may not occur."""

    def __init__(
        self,
        source: sources.Source,
        role: Role,
        plan: Plan,
        wanted: Sequence[str] = (),
    ) -> None:
        """``wanted`` are columns by which the header can be recognised."""
        key = "expression_header_row" if role == "expression" else "header_row"
        header_row = None if role == "further" else getattr(plan.options, key)
        self.notes = plan.notes
        self.notes += source.notes
        self.name = source.name
        self.file_name = sources.bare_name(source.name)
        self.n_labels = source.n_labels
        self.delimiter = source.delimiter
        self.level_orders = source.level_orders
        self.role = role
        self._source = source
        self._plan = plan
        if source.has_header_first:
            header_row = 1
        rows, n_comments = _first_rows(source, header_row)
        place = header_row - 1 if header_row else _header_place(rows, n_comments, wanted)
        sample = [row for row in rows[place + 1 :] if any(row) and not row[0].startswith("!")]
        if not sample:
            raise DataError(f"{self.name} has no rows below its header.")
        self.preamble = rows[:place]
        self.header = rows[place]
        # R leaves out the name of its row names.
        is_one_longer = all(len(row) == len(self.header) + 1 for row in sample)
        if is_one_longer and any(row[-1] for row in sample):
            self.header = ["", *self.header]
        width = len(self.header)
        self.sample = [row[:width] + [""] * (width - len(row)) for row in sample]
        limits.require_size(self.name, source.n_rows, width)
        self._n_further_headers = (
            0 if source.has_header_first else _count_further_headers(self.sample)
        )
        if self._n_further_headers:
            self.notes.append(
                f"Rows below the header of {self.file_name} that are taken as further headers:"
                f" {self._n_further_headers}."
            )
            del self.sample[: self._n_further_headers]
        self._are_labels_prose = 2 * sum(
            bool(_PROSE.fullmatch(row[0])) for row in self.sample
        ) > len(self.sample)
        if not source.has_header_first and role != "further":
            plan.decide(role, "header row", len(self.preamble) + 1, key)

    def labels(self) -> list[str]:
        """The header, and the first cells of the rows."""
        return [*self.header, *(tidy(cell) for row in self._filled_rows() for cell in row[:2])]

    def _filled_rows(self) -> Iterator[list[Any]]:
        """Without further headers above them, or notes below."""
        rows = islice(self._source.rows(), len(self.preamble) + 1, None)
        filled = (
            row for row in rows if any(map(tidy, row)) and not tidy(row[0]).endswith("_table_end")
        )
        held: list[list[Any]] = []
        for row in islice(filled, self._n_further_headers, None):
            held.append(row)
            if not self._may_be_a_note(row):
                yield from held
                held.clear()
        if held:
            self.notes.append(
                f"Rows below the table of {self.file_name} that are left out as notes:"
                f" {len(held):,}."
            )

    def _may_be_a_note(self, row: list[Any]) -> bool:
        if self._source.has_header_first or len(self.header) < 3:
            return False
        if self.delimiter == " " and len(row) != len(
            self.header
        ):  # Every word of a note is a cell.
            return 2 * sum(map(is_word, row)) > len(row) > 1
        if not _PROSE.fullmatch(tidy(row[0])):
            return False
        rest = list(filter(None, map(tidy, row[1:])))
        return not rest if self._are_labels_prose else all(map(is_word, rest))

    def _body(self, bytes_per_cell: int, may_be_short: bool) -> Iterator[list[Any]]:
        """The rows that hold anything, each as wide as the header."""
        width = len(self.header)
        limits.require_memory(self._source.n_rows * width * bytes_per_cell, f"Reading {self.name}")
        for row in self._filled_rows():
            is_short = len(row) < width and any(self.header[len(row) :]) and not may_be_short
            if is_short or any(map(tidy, row[width:])):
                cause = (
                    "Is the file cut short?"
                    if is_short
                    else f"Does a cell hold an unquoted {self.delimiter!r}?"
                )
                raise DataError(
                    f"The row {tidy(row[0])[:40]!r} of {self.name} has {len(row):,} cells, but the"
                    f" header has {width:,}. {cause}"
                )
            yield row if len(row) == width else row[:width] + [""] * (width - len(row))

    def text(self, columns: Sequence[int] | None = None) -> pd.DataFrame:
        """Every cell as it was written, or those of some columns. Columns are numbered."""
        chosen = range(len(self.header)) if columns is None else columns
        body = self._body(_BYTES_PER_TEXT_CELL * len(chosen) // len(self.header), True)
        return pd.DataFrame(
            [[tidy(row[j]) for j in chosen] for row in body], columns=chosen, dtype=object
        )

    def split(self, is_number: Flags, may_hold_words: Flags) -> tuple[pd.DataFrame, Array]:
        """The other columns as text, and these as float32. Where words may be, they are NaN."""
        labels = np.flatnonzero(~is_number).tolist()
        columns = np.flatnonzero(is_number)
        is_one_run = columns[-1] - columns[0] + 1 == len(columns)
        pick = (
            itemgetter(slice(columns[0], columns[-1] + 1)) if is_one_run else itemgetter(*columns)
        )
        has_commas = self._decimal_mark(columns) == ","
        is_missing = MissingCodes(self._plan.options.missing_values).is_gene_word
        words: list[Any] = []

        @lru_cache(maxsize=2**12)
        def meaning(cell: str) -> float | None:
            return np.nan if is_missing(tidy(cell)) else number_of(tidy(cell))

        def unusual(cell: Any) -> float:
            number = meaning(str(cell))
            if number is None:
                words.append(cell)
            return np.nan if number is None else number

        text = []
        values = np.empty((self._source.n_rows, len(columns)), dtype=np.float32)
        for k, row in enumerate(self._body(_BYTES_PER_NUMBER, False)):
            text.append([tidy(row[j]) for j in labels])
            cells = pick(row)
            if has_commas:
                cells = [
                    c.translate(_SWAPPED_MARKS) if type(c) is str and c != "." else c for c in cells
                ]
            fastnumbers.try_array(cells, values[k], on_fail=unusual, on_type_error=unusual)
            for place in np.flatnonzero(np.isnan(values[k])) if words else ():
                if cells[place] in words and not may_hold_words[columns[place]]:
                    raise self._word_error(row, columns[place])
            words.clear()
        return pd.DataFrame(text, columns=labels, dtype=object), values[: len(text)]

    def _word_error(self, row: list[Any], column: int) -> DataError:
        advice = "leave it out of" if self._plan.options.genes else "say which are with"
        return DataError(
            f"{self.name} holds {tidy(row[column])[:40]!r} in row"
            f" {next(filter(None, map(tidy, row)))!r}, column {self.header[column]!r}, where a"
            " number should be. If that means unknown, name it in --missing-values. If the column"
            f" is not a gene, {advice} --genes."
        )

    def _decimal_mark(self, columns: Array) -> str:
        """What the numbers that are written as text show, or else what was given."""
        cells = self._cells_to_judge(columns)
        written = [tidy(cell) for cell in cells if isinstance(cell, str)]
        mark = decimal_mark(written) or self._plan.options.decimal
        unclear = either_way(written)
        if not mark and unclear:
            mark = unclear[0][-4]
            whole = [cell for cell in map(tidy, cells) if cell.isdecimal()]
            n_long = sum(len(cell) > 1 for cell in whole)
            is_usual = mark == "." and self.delimiter != ";" and n_long < len(cells) / 4
            is_among_numbers = len(written) < len(cells)
            if not is_usual and (whole or is_among_numbers):
                raise DataError(
                    f"{unclear[0]!r} in {self.name} could be a decimal or thousands. Give the"
                    " decimal mark with --decimal."
                )
        if self.delimiter or unclear or mark == ",":
            self._plan.decide(self.role, "decimal mark", repr(mark or "."), "decimal")
        return mark or "."

    def _cells_to_judge(self, columns: Array) -> list[Any]:
        """The first rows' cells. A workbook keeps numbers as such, and the few that it holds as
        text may be anywhere, so its first row is taken with the first that have any."""
        rows = self._body(0, False)
        if self.delimiter or self._source.has_header_first:
            return [row[j] for row in islice(rows, len(self.sample)) for j in columns[:300]]
        positions = columns.tolist()
        cells: list[Any] = []
        for row in rows:
            chosen = [row[j] for j in positions]
            if not cells or _has_mark(chosen):
                cells += chosen
            if len(cells) > _SAMPLE_CELLS:
                break
        return cells


def _has_mark(cells: list[Any]) -> bool:
    return any(type(cell) is str and _MARKED_NUMBER.search(cell) for cell in cells)


def _first_rows(source: sources.Source, header_row: int | None) -> tuple[list[list[str]], int]:
    """Enough rows to find the header in, as text; and how many of them precede any table."""
    rows: list[list[str]] = []
    n_comments = n_cells = 0
    for cells in source.rows():
        row = list(map(tidy, cells))
        is_comment = not any(row) or sources.is_comment(row[0])
        if len(rows) == n_comments and (len(rows) + 1 < header_row if header_row else is_comment):
            n_comments += 1
        else:
            n_cells += len(row)
        rows.append(row)
        n_below = len(rows) - n_comments
        if n_below >= _SAMPLE_ROWS or (n_below > 4 and n_cells > _SAMPLE_CELLS):
            break
    if len(rows) == n_comments:
        raise DataError(f"{source.name} holds no table.")
    return rows, n_comments


def _count_further_headers(sample: list[list[str]]) -> int:
    """Leading rows that have words, and no number, in the columns that hold numbers below them."""
    for n_rows in range(min(_MOST_FURTHER_HEADERS, len(sample) - 2), 0, -1):
        below = [row[:200] for row in sample[n_rows:]]
        numeric = [
            j
            for j, cells in enumerate(zip(*below, strict=True))
            if j
            and not any(map(is_word, cells))
            and any(number_of(cell) is not None for cell in cells)
        ]
        if all(
            sum(is_word(row[j]) for j in numeric) >= max(2, len(numeric) / 2)
            and all(number_of(row[j]) is None for j in numeric)
            for row in sample[:n_rows]
        ):
            return n_rows
    return 0


def _header_place(rows: list[list[str]], n_comments: int, wanted: Sequence[str]) -> int:
    """The first row that names the wanted columns; or else the first that is about as full as the
    rows below it, which passes over titles."""
    body = range(n_comments, len(rows))
    names = set(map(name_key, wanted))
    for k in (*body, *reversed(range(n_comments))) if names else ():
        if names <= set(map(name_key, rows[k])):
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
        start = rows[first][:100]
        is_data = 2 * sum(map(is_word, start)) < len(start)
        if is_data and (first == 1 or fullness[first - 2] < fullness[first]):
            return first - 1  # The header itself starts with a hash.
    return _below_group_names(rows, first)


def _below_group_names(rows: list[list[str]], place: int) -> int:
    """A row of names that each span several columns is no header, if a row of words below it tells
    the columns apart."""
    while len(rows) > place + 3:
        upper, lower = (set(row) - {""} for row in rows[place : place + 2])
        width = len(rows[place + 1])
        if len(lower) < max(_FEWEST_COLUMNS_PER_GROUP * len(upper), width - 1):
            break
        below = [row[:width] + [""] * (width - len(row)) for row in rows[place + 1 :] if any(row)]
        if not _count_further_headers(below):
            break
        place += 1
    return place
