"""``--rename``, ``--recode`` and ``--multiply``, which spare editing a clinical table."""

from collections.abc import Iterator

import pandas as pd

from survrelief.errors import DataError, Problems, listing
from survrelief.io.cells import canonical, name_key, number_of
from survrelief.io.plan import Plan
from survrelief.io.tables import TextTable


def source_column(name: str, plan: Plan) -> str:
    """The file's own name for a column."""
    pairs = (pair.partition("=") for pair in plan.options.rename)
    return {name_key(new): old for new, _, old in pairs}.get(name_key(name), name)


def edited(table: TextTable, plan: Plan, genes: list[str]) -> TextTable:
    """A renamed column keeps its old name too. A rename may also be of one of the ``genes``."""
    options = plan.options
    if not (options.rename or options.recode or options.multiply):
        return table
    cells = table.cells.copy()
    problems = Problems()
    for column, changes in _recodings(table, plan):
        with problems.noted():
            name = table.find(source_column(column, plan), "--recode")
            codes = table.cells[name].map(canonical)
            for old, new in changes.items():
                cells.loc[codes == canonical(old), name] = new
            if not codes.isin(list(map(canonical, changes))).any() and len(codes) > 20:
                raise DataError(
                    f"{table.where(name)} never holds {listing(changes)} (from --recode). It holds"
                    f" {listing(table.cells[name].unique(), 12)}."
                )
            plan.decide(
                "clinical",
                f"{column!r} recoded",
                ", ".join(map("=".join, changes.items())),
                "recode",
            )
    for column, _, factor in (entry.rpartition(":") for entry in options.multiply):
        with problems.noted():
            if not (number := number_of(factor)):
                raise DataError(f"--multiply takes COLUMN:FACTOR, not {column}:{factor}.")
            own = table.with_cells(cells)
            name = own.find(source_column(column, plan), "--multiply")
            labels = own.labels(name)
            numbers = own.numbers(labels)
            own.refuse_unnamed_code(numbers)
            # In this form no decimal mark can be mistaken for thousands.
            products = (numbers * number).map("{:.12e}".format)
            cells[name] = products.where(numbers.notna(), labels.where(labels.notna(), "")).astype(
                object
            )
            plan.decide("clinical", f"{column!r} multiplied by", factor, "multiply")
    copies: dict[str, pd.Series] = {}
    for new, equals, old in (pair.partition("=") for pair in options.rename):
        with problems.noted():
            if not (new and equals and old):
                raise DataError(f"--rename takes MODEL_NAME=COLUMN, not {new + equals + old!r}.")
            if table.has(old) or old not in genes:
                copies[new] = cells[table.find(old, "--rename")]
            plan.decide("clinical", f"{new!r} is", repr(old), "rename")
    problems.raise_all()
    is_replaced = cells.columns.map(name_key).isin(list(map(name_key, copies)))
    first = cells.iloc[:, :1] if is_replaced[0] else cells.iloc[:, :0]  # It may hold the ids.
    first = first.rename(columns="{} (as in the file)".format)
    return table.with_cells(
        pd.concat(
            [first, cells.loc[:, ~is_replaced], pd.DataFrame(copies, cells.index)], axis="columns"
        )
    )


def _recodings(table: TextTable, plan: Plan) -> Iterator[tuple[str, dict[str, str]]]:
    """All of a column's changes act at once, so two codes can change places."""
    changes: dict[str, dict[str, str]] = {}
    column = ""
    for entry in plan.options.recode:
        pieces = entry.split(",")
        for piece in pieces if all("=" in piece for piece in pieces) else [entry]:
            first, colon, rest = piece.partition(":")
            if colon and (
                not column or entry.startswith(piece) or table.has(source_column(first, plan))
            ):
                column, piece = first, rest
            old, equals, new = piece.rpartition("=")
            if not column or not equals:
                raise DataError(f"--recode takes COLUMN:OLD=NEW, not {entry!r}.")
            changes.setdefault(column, {})[old.strip()] = new.strip()
    yield from changes.items()
