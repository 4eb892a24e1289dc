"""The clinical table of any kind of file, with any further tables joined to it."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from survrelief.base.errors import DataError, listing
from survrelief.base.options import InMemory
from survrelief.readers.cells import canonical, is_missing_word, name_key
from survrelief.readers.formats import gdc, geo
from survrelief.readers.formats.sheets import Role, Sheet, open_source
from survrelief.readers.formats.sources import frame_of, has_table
from survrelief.readers.ids import (
    TCGA_BARCODE,
    could_be_row_numbers,
    id_candidates,
    is_named_like_an_id,
    person_names,
)
from survrelief.readers.in_memory import frame_table
from survrelief.readers.linking import linked, rough_keys
from survrelief.readers.options import Source
from survrelief.readers.plan import Plan
from survrelief.readers.tables import TextTable


def clinical_sheets(
    path: Path, plan: Plan, wanted: Sequence[str], role: Role = "clinical", with_genes: bool = False
) -> tuple[Sheet, Sheet | None]:
    """The patients' table; and ``with_genes``, their expression if the same file holds it apart."""
    source = open_source(path, role, plan)
    genes = None
    if samples := geo.series_samples(source):
        if with_genes and has_table(source):
            genes = Sheet(source, "expression", plan)
        source = samples
    elif with_genes and source.genes:
        genes = Sheet(source.genes(plan.options.expression_sheet), "expression", plan)
    return Sheet(source, role, plan, wanted[:2]), genes


def text_table(sheet: Sheet, plan: Plan, wanted: Sequence[str]) -> TextTable:
    return gdc.one_row_per_case(TextTable.of(sheet, sheet.text(), plan.options), wanted)


def further_table(
    given: Source, plan: Plan, wanted: Sequence[str], names: Sequence[str]
) -> TextTable:
    """As text. Its header is known by the ``names``."""
    if isinstance(given, InMemory):
        table = frame_table(frame_of(given), given.name, plan)
        return table.with_cells(table.text.drop(columns="", errors="ignore"))
    return text_table(clinical_sheets(given, plan, names, "further")[0], plan, wanted)


def with_joined(table: TextTable, path: Source, plan: Plan, wanted: Sequence[str]) -> TextTable:
    """The table's own rows, with the columns of the file at ``path`` beside them."""
    lacking = [name for name in wanted if not table.has(name)]
    other = further_table(path, plan, wanted, lacking)
    table = table.with_cells(table.text)
    ids, other_ids = _join_columns(table, other, plan)
    patients, samples = other_ids.str.extract(TCGA_BARCODE).T.to_numpy()
    if pd.notna(patients).any() and pd.isna(samples).all():
        # What is known of a patient holds for each of their samples.
        ids = ids.str.replace(TCGA_BARCODE + ".*", r"\1", regex=True)
    for name in filter(other.has, wanted):
        other.find(name, "--join")  # Refuses a name that two columns have.
    other = other.with_cells(other.cells.loc[:, ~other.cells.columns.duplicated()])
    cells = other.cells.assign(**{"\0": linked(other_ids.to_numpy(), other.name, ids, plan)})
    cells = cells[cells["\0"].isin(ids[ids != ""])]
    is_wanted = cells.columns.map(name_key).isin([*map(name_key, wanted), "\0"])
    used = cells.loc[:, is_wanted].drop_duplicates()
    if (is_repeat := used["\0"].duplicated()).any():
        raise DataError(
            f"{other.name} (from --join) holds the patient"
            f" {listing(used.iloc[:, -1][is_repeat].unique())} in rows that differ. Keep one row"
            f" each."
        )
    n_strangers = len(other.cells) - len(cells)
    added = (
        cells.drop_duplicates("\0")
        .set_index("\0")
        .reindex(ids, fill_value="")
        .set_axis(table.cells.index)
    )
    joined = table.cells.copy()
    for name in [name for name in added if table.has(name)]:
        own = table.find(name, "--join")
        theirs = added.pop(name)
        is_gap = joined[own].map(is_missing_word)
        differs = (
            ~is_gap
            & ~theirs.map(is_missing_word)
            & (joined[own].map(canonical) != theirs.map(canonical))
        )
        if differs.any() and name_key(name) in map(name_key, wanted) and name != other_ids.name:
            row = differs.idxmax()
            raise DataError(
                f"Column {name!r} is {joined[own][row]!r} in {table.name} and {theirs[row]!r} in"
                f" {other.name}, for patient {ids[row]!r}. Rename it in one of them."
            )
        joined[own] = joined[own].mask(is_gap & ~differs.any(), theirs)
    plan.decide(
        "clinical", f"joined to {path.name} by", f"{ids.name!r} and {other_ids.name!r}", "join"
    )
    n_absent = int((~ids.isin(cells["\0"])).sum())
    if n_absent:
        plan.notes.append(
            f"{other.name} lacks {n_absent:,} rows of the clinical table, which get gaps."
        )
    if n_strangers:
        plan.notes.append(f"{n_strangers:,} rows of {other.name} are not in the clinical table.")
    return TextTable(
        f"{table.name} with {other.name}",
        pd.concat([joined, added], axis="columns"),
        table.options,
        table.delimiter or other.delimiter,
        table.notes,
        other.level_orders | table.level_orders,
        other.nominal | table.nominal,
    )


def _join_columns(table: TextTable, other: TextTable, plan: Plan) -> tuple[pd.Series, pd.Series]:
    """The two columns that share most ids. Numbers that may only count rows are never used."""
    given = plan.options.id
    sides = []
    for own in (table, other):
        columns = [own.cells[own.find(given, "--id")]] if given and own.has(given) else []
        candidates = id_candidates(own.cells)
        candidates += [
            names.fillna("")
            for names in person_names(candidates[0], own.cells)
            if names.name != candidates[0].name
        ]
        sides.append(
            columns
            + [c for c in candidates if is_named_like_an_id(c.name) or not could_be_row_numbers(c)]
        )

    def merit(pair: tuple[pd.Series, pd.Series]) -> float:
        first, second = (
            rough_keys(column[column != ""], plan.options.id_length) for column in pair
        )
        return (
            round(first.unique().isin(second).mean(), 1) or first.isin(second).mean() / 100
            if len(first)
            else 0
        )

    pairs = [(first, second) for first in sides[0] for second in sides[1]]
    if not pairs or not merit(best := max(pairs, key=merit)):
        raise DataError(
            f"{other.name} (from --join) shares no ids with {table.name}: they start with"
            f" {listing(other.cells.iloc[:, 0], 3)} and {listing(table.cells.iloc[:, 0], 3)}. Give"
            f" their id columns one name, and say so with --id."
        )
    return best
