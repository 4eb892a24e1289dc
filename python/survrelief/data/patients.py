"""Opens a cohort's files and joins them by id. Outcomes play no part yet."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from survrelief.data import portals
from survrelief.data.cells import as_numbers, canonical
from survrelief.data.expression import Matrix, by_gene, named_columns, read_matrix
from survrelief.data.options import CohortOptions, Scale
from survrelief.data.scale import NOTES, detect_scale, to_log_scale
from survrelief.data.sheets import Sheet, open_sheet
from survrelief.data.tables import TextTable, first_id_column
from survrelief.errors import DataError, listing

_PERSON_COLUMNS = ("_patient", "patient_id", "bcr_patient_barcode")
"""Portals list samples, and name each one's patient in one of these."""


@dataclass(frozen=True)
class Patients:
    table: TextTable
    """The chosen rows of the clinical file, indexed by id and in its order."""
    matrix: Matrix
    matrix_row: pd.Series
    """Each patient's row of the matrix; -1 if they have none."""
    excluded: pd.Series
    """Reasons, by id."""
    notes: list[str]
    options: CohortOptions

    def expression(self, ids: pd.Index, scale: Scale | None) -> tuple[Matrix, Scale, list[str]]:
        """These patients' genes on a log scale, the scale that they came on, and notes."""
        matrix, notes = by_gene(self.matrix, self.matrix_row[ids].to_numpy())
        values = matrix.values
        for code in as_numbers(pd.Series(self.options.missing_values, dtype=object)).dropna():
            values[values == np.float32(code)] = np.nan
        scale = scale or detect_scale(values)
        is_bad = np.isinf(values) if scale == "log" else np.isinf(values) | (values < 0)
        if is_bad.any():
            patient, gene = np.argwhere(is_bad)[0]
            remedy = (
                "If that is log(0), use log(x + 1), or leave the cell empty."
                if np.isinf(values[patient, gene])
                else (
                    f"Expression on the scale {scale!r} cannot be negative; see --expression-scale."
                )
            )
            raise DataError(
                f"Gene {matrix.genes[gene]!r} in {matrix.name} is {values[patient, gene]} for"
                f" patient {ids[patient]!r}. {remedy}"
            )
        to_log_scale(values, scale)
        if scale in NOTES:
            notes.append(f"{NOTES[scale]} --expression-scale log leaves them as they are.")
        if self.options.genes:
            is_named = named_columns(self.matrix.genes.tolist(), self.options.genes, matrix.name)
            kept = pd.Index(matrix.genes).isin(self.matrix.genes[is_named])
            if not kept.all():
                matrix = Matrix(matrix.name, matrix.patients, matrix.genes[kept], values[:, kept])
        return matrix, scale, notes

    def refuse_repeated_people(self, ids: pd.Index) -> None:
        for column in [] if self.options.group else person_columns(self.table, self.options):
            if not (people := column[ids].dropna()).is_unique:
                raise DataError(
                    f"{self.table.name} has several samples of the patient"
                    f" {listing(people[people.duplicated()].unique(), 3)}. Choose one each with"
                    " --where, as in --where 'sample_type=Primary"
                    f" Tumor'.{_group_hint(column, self.options)}"
                )


def person_columns(table: TextTable, options: CohortOptions) -> list[pd.Series]:
    names = [name for name in table.cells.columns if name.casefold() in _PERSON_COLUMNS]
    return [table.labels(table.find(name, "the patient id"), options) for name in names]


def _group_hint(people: pd.Series, options: CohortOptions) -> str:
    return (
        f" Or keep each patient's rows in one fold with --group {people.name}."
        if options.takes_groups
        else ""
    )


def read_patients(options: CohortOptions, wanted: Sequence[str]) -> Patients:
    """``wanted`` are the clinical columns that the caller will ask for."""
    path = options.clinical_file
    if path is None:
        raise DataError(
            "Name the clinical table, as the first argument or as clinical_file in the config."
        )
    sheet = open_sheet(path, options, True, wanted[:2])
    genes = open_sheet(options.expression_file, options, False) if options.expression_file else None
    own = None
    if portals.is_series_matrix(sheet):
        table, genes = portals.series_samples(sheet), genes or sheet
    elif options.genes and genes is None:
        table, own = _both_blocks(sheet, options, wanted)
    else:
        table = TextTable.of(sheet, sheet.text())
    samples = options.samples_file or _needed_samples_file(
        path, table, genes, [*wanted, *(c.partition("=")[0].rstrip("! ") for c in options.where)]
    )
    notes: list[str] = []
    if samples:
        sample_sheet = open_sheet(samples, options, True)
        table = portals.with_samples(table, TextTable.of(sample_sheet, sample_sheet.text()))
        notes.append(f"The columns of {samples.name} were joined by PATIENT_ID.")
    candidates = _id_columns(table, options, bool(samples and genes))
    matrix = read_matrix(genes, candidates, options) if genes else own
    keys = candidates[0]
    if genes and matrix:
        keys = candidates[np.argmax([ids.isin(matrix.patients).sum() for ids in candidates])]
    reasons = _unchosen(table, keys, options, notes)
    if genes and matrix:
        row = _matrix_rows(table.name, keys, matrix)
        reasons = reasons.mask(reasons.isna() & (row < 0), "not in the expression file")
        strangers = pd.Index(matrix.patients).difference(keys)
    else:
        matrix = matrix or Matrix(
            "", keys.to_numpy(), np.empty(0, dtype=object), np.empty((len(keys), 0), np.float32)
        )
        row, strangers = np.arange(len(keys)), pd.Index([])
    is_chosen = (reasons.isna() | (reasons == "not in the expression file")).to_numpy()
    ids = _unique_ids(table.with_cells(table.cells[is_chosen]), keys[is_chosen], options)
    excluded = pd.concat(
        [
            reasons.set_axis(keys).dropna(),
            pd.Series("not in the clinical file", strangers, dtype=object),
        ]
    )
    cells = table.cells[is_chosen].set_axis(ids).sort_index()
    return Patients(
        table.with_cells(cells),
        matrix,
        pd.Series(row[is_chosen], ids).sort_index(),
        excluded,
        notes,
        options,
    )


def _both_blocks(
    sheet: Sheet, options: CohortOptions, wanted: Sequence[str]
) -> tuple[TextTable, Matrix]:
    is_gene = named_columns(sheet.header, options.genes, sheet.name)
    header = np.array(sheet.header, dtype=object)
    named = {name.casefold() for name in (*wanted, options.id or sheet.header[0])}
    if both := [name for name in header[is_gene] if name.casefold() in named]:
        raise DataError(
            f"--genes takes in {listing(both)}, which is the id, the outcome or a clinical column"
            f" of {sheet.name}."
        )
    text, values = sheet.split(is_gene)
    return TextTable.of(sheet, text), Matrix(
        sheet.name, text.iloc[:, 0].to_numpy(), header[is_gene], values
    )


def _needed_samples_file(
    path: Path, table: TextTable, genes: Sheet | None, wanted: list[str]
) -> Path | None:
    """cBioPortal's sample file, if it lies beside the patient file and that alone will not do."""
    sibling = path.with_name(
        path.name.replace(portals.CBIOPORTAL_PATIENTS, portals.CBIOPORTAL_SAMPLES)
    )
    if sibling == path or not sibling.exists():
        return None
    has_match = (
        genes is None
        or table.cells.iloc[:, 0].isin([*genes.header, *(row[0] for row in genes.sample)]).any()
    )
    return None if has_match and all(map(table.has, wanted)) else sibling


def _id_columns(table: TextTable, options: CohortOptions, has_samples: bool) -> list[pd.Series]:
    cells = table.cells
    if options.id:
        return [cells[table.find(options.id, "--id")]]
    if has_samples:
        return [cells[table.find(name, "--samples")] for name in ("SAMPLE_ID", "PATIENT_ID")]
    return [cells.iloc[:, first_id_column(cells)]]


def _unchosen(
    table: TextTable, keys: pd.Series, options: CohortOptions, notes: list[str]
) -> pd.Series:
    """For each row, why ``--where`` or ``--exclude`` leaves it out; NaN if neither does."""
    reasons = pd.Series(None, keys.index, dtype=object)
    for condition in options.where:
        if not (match := re.fullmatch(r"([^<>]+?)\s*(!?=)=?\s*(.*)", condition)):
            raise DataError(f"--where takes COLUMN=VALUE or COLUMN!=VALUE, not {condition!r}.")
        column = table.cells[table.find(match[1], "--where")]
        codes, values = column.map(canonical), [value.strip() for value in match[3].split("|")]
        if absent := [value for value in values if not (codes == canonical(value)).any()]:
            raise DataError(
                f"Column {column.name!r} of {table.name} never holds {listing(absent)} (from"
                f" --where). It holds {listing(column.unique(), 12)}."
            )
        holds = codes.isin(list(map(canonical, values)))
        reasons[holds != (match[2] == "=")] = f"not {condition}"
    if options.exclude_file:
        listed = open_sheet(options.exclude_file, options, False)
        cells = TextTable.of(listed, listed.text()).cells
        column = cells.iloc[:, first_id_column(cells)]
        names = pd.Index([column.name, *column], dtype=object).str.casefold()
        is_listed = keys.str.casefold().isin(names)
        _refuse_misspelled(
            keys[~is_listed], table.name, names.difference(keys.str.casefold()), listed.name
        )
        if strangers := names[1:].difference(keys.str.casefold()).tolist():
            notes.append(
                f"--exclude lists ids that the clinical table does not have: {listing(strangers)}."
            )
        if not is_listed.any():
            raise DataError(
                f"The first column of {listed.name} (from --exclude) names nobody in {table.name}."
            )
        reasons[is_listed] = "listed in --exclude"
    return reasons


def _matrix_rows(file: str, keys: pd.Series, matrix: Matrix) -> np.ndarray:
    index = pd.Index(matrix.patients, dtype=object)
    if not index.is_unique:
        raise DataError(
            f"{matrix.name} holds the patient {listing(index[index.duplicated()].unique())} more"
            " than once. Give each sample its own id in both files, and name the patient column"
            " with --group."
        )
    row = index.get_indexer(keys)

    _refuse_misspelled(keys[row < 0], file, index.difference(keys), matrix.name)
    return row


def _refuse_misspelled(ids: pd.Series, file: str, other_ids: pd.Index, other_file: str) -> None:
    """Takes the ids that found no match, on both sides."""

    def loosely(name: str) -> str:
        return re.sub(r"^x?0*|\.0$|\W|_", "", name.casefold())

    unmatched = {loosely(name): name for name in other_ids if name}
    if twins := [name for name in ids if loosely(name) in unmatched]:
        raise DataError(
            f"{len(twins)} ids are spelled differently in the two files, such as {twins[0]!r} in"
            f" {file} and {unmatched[loosely(twins[0])]!r} in {other_file}. Spreadsheets drop"
            " leading zeros, and R changes dashes to dots. Spell them alike."
        )


def _unique_ids(table: TextTable, keys: pd.Series, options: CohortOptions) -> pd.Index:
    """A repeated id is numbered, in an order that does not depend on the file's."""
    if (keys == "").any():
        raise DataError(
            f"Column {keys.name!r} of {table.name} has no id in data row"
            f" {(keys == '').idxmax() + 1}."
        )
    if (is_repeat := keys.duplicated(keep=False)).any():
        groups = table.cells[table.find(options.group, "--group")] if options.group else None
        if groups is None or groups.groupby(keys.to_numpy()).nunique().max() > 1:
            raise DataError(
                f"{table.name} holds the patient {listing(keys[is_repeat].unique())} more than"
                " once. Keep one row each, or name the id column with"
                f" --id.{_group_hint(keys, options)}"
            )
        content = table.cells[is_repeat].agg("\0".join, axis="columns").sort_values()
        number = content.groupby(keys[content.index].to_numpy()).cumcount() + 1
        keys = keys.mask(is_repeat, keys + "#" + number.astype(str).astype(object))
    return pd.Index(keys, dtype=object, name=keys.name or "id")
