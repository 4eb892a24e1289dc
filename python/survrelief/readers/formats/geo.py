"""The samples of a GEO series matrix, as a clinical table."""

import re
from itertools import count, takewhile

import pandas as pd

from survrelief.readers.cells import tidy
from survrelief.readers.formats.sources import Source, frame_source, is_comment

_ACCESSIONS = "!Sample_geo_accession"
_DESCRIBING = ("title", "source_name", "description", "characteristics")
_PAIR = re.compile(r"([^:=]*[^\W\d][^:=]*?)\s*[:=]\s*(.*)")


def series_samples(source: Source) -> Source | None:
    """A row per sample, and a column per characteristic; None if it is no series matrix.

    A sample that lacks one has its later characteristics moved up, so they go by name, not by line.
    """
    if not source.delimiter:
        return None
    rows = takewhile(lambda row: not any(row) or is_comment(row[0]), source.rows())
    lines = [list(map(tidy, row)) for row in rows if row and row[0].startswith("!Sample_")]
    ids = next((row[1:] for row in lines if row[0] == _ACCESSIONS), None)
    if not ids:
        return None
    samples: list[dict[str, str]] = [{"geo_accession": name} for name in ids]
    for field, *cells in lines:
        field = field.removeprefix("!Sample_")
        if not field.startswith(_DESCRIBING):
            continue
        for sample, cell in zip(samples, cells, strict=False):
            for name, value in _named_values(field, cell):
                sample[_free_name(sample, name, value)] = value
    table = frame_source(source.name, pd.DataFrame(samples, dtype=object))
    return Source(source.name, table.rows, table.n_rows, source.delimiter, has_header_first=True)


def _free_name(sample: dict[str, str], name: str, value: str) -> str:
    """``name``, or ``name 2`` and so on where the sample has another value under it."""
    numbered = (f"{name} {k}" if k > 1 else name for k in count(1))
    return next(column for column in numbered if sample.get(column, value) == value)


def _named_values(field: str, cell: str) -> list[tuple[str, str]]:
    """``a: 1``, ``a=1`` or ``a: 1; b: 2``. Anything else keeps the name of its line."""
    if not field.startswith("characteristics") or not _PAIR.fullmatch(cell):
        return [(field, cell)] if cell else []
    channel = "" if field.endswith("ch1") else f" ({field.rpartition('_')[2]})"
    pieces = re.split(r"\s*[;,]\s*(?=[^\W\d][^:=;,]*[:=])", cell)
    pairs = [_PAIR.fullmatch(piece) for piece in pieces]
    return [
        (pair[1].strip() + channel, pair[2].strip(" ;"))
        for pair in (pairs if all(pairs) else [_PAIR.fullmatch(cell)])
        if pair
    ]
