"""A workbook's sheet as rows of cells."""

import re
import zipfile
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import python_calamine as calamine

from survrelief.base import limits
from survrelief.base.errors import DataError, listing
from survrelief.readers.formats.sources import Source, reading

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_MOST_EMPTY_CELLS = 5_000_000
_SCANNED_BYTES = 2**24


def workbook_source(path: Path, sheet: str | None, option: str) -> Source:
    """By default, the first sheet that is visible and not empty."""
    with reading(str(path)):
        n_bytes = path.stat().st_size
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                n_bytes = sum(member.file_size for member in archive.infolist())
        limits.require_size(str(path), n_bytes=n_bytes)
        limits.require_memory(4 * n_bytes, f"Reading {path}")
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
            sheets = (_loaded(path, book, own) for own in ([sheet] if sheet else visible))
            chosen = next((candidate for candidate in sheets if candidate.height), None)
    if chosen is None:
        raise DataError(f"{path} holds no table. Its sheets are {listing(names, 12)}.")
    hint = f"; {option} picks another" if option else ""
    name = f"{path} (sheet {chosen.name!r}{hint})" if names[1:] else str(path)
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


def _loaded(path: Path, book: calamine.CalamineWorkbook, name: str) -> calamine.CalamineSheet:
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        _refuse_stray_cells(path, name)
    return book.get_sheet_by_name(name, load_merged_cells=path.suffix.lower() != ".ods")


def _refuse_stray_cells(path: Path, name: str) -> None:
    """A sheet is loaded as a full rectangle, so one far cell would take gigabytes."""
    with zipfile.ZipFile(path) as archive:
        book, links = (
            ElementTree.fromstring(archive.read(f"xl/{part}"))
            for part in ("workbook.xml", "_rels/workbook.xml.rels")
        )
        sheet = next(own for own in book.iterfind(".//{*}sheet") if own.get("name") == name)
        link = next(
            own
            for own in links
            if own.get("Id") in [v for k, v in sheet.items() if k.endswith("}id")]
        )
        member = archive.getinfo(
            "xl/" + link.attrib["Target"].removeprefix("/").removeprefix("xl/")
        )
        with archive.open(member) as file:
            filled = re.findall(
                rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>/]*>', file.read(_SCANNED_BYTES)
            )
    letters = max({own for own, _ in filled}, key=lambda own: (len(own), own), default=b"A")
    n_columns = sum((letter - 64) * 26**k for k, letter in enumerate(reversed(letters)))
    n_rows = max((int(row) for _, row in filled), default=0)
    if n_rows * n_columns > member.file_size + _MOST_EMPTY_CELLS:
        raise DataError(
            f"The sheet {name!r} of {path} reaches to column {letters.decode()} and row {n_rows:,},"
            f" but is nearly empty. Delete the stray cells outside its table."
        )
