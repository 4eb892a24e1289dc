"""An expression matrix as patients x genes, whichever way its file is laid out."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from fnmatch import translate
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survrelief.base.errors import DataError, listing
from survrelief.base.types import Array, Flags
from survrelief.readers.cells import folded, is_word, name_key, number_of, tidy
from survrelief.readers.formats.sheets import Sheet
from survrelief.readers.formats.text import text_lines
from survrelief.readers.ids import could_be_row_numbers, is_named_like_an_id, is_row_counter
from survrelief.readers.linking import respelling_key, rough_keys
from survrelief.readers.missing import MissingCodes
from survrelief.readers.options import Scale
from survrelief.readers.plan import Plan
from survrelief.readers.tables import TextTable

_GENE_NUMBER = re.compile(r"(entrez|ensembl|ncbi).?(gene)?.?(id)?|gene.?id", re.IGNORECASE)
GENE_NAME = re.compile(r"(hugo|hgnc|gene)?.?(symbol|name)|gene", re.IGNORECASE)
_LABEL = re.compile(
    f"{_GENE_NUMBER.pattern}|{GENE_NAME.pattern}|cytoband|description|gene.type", re.IGNORECASE
)
_FEATURE_COUNTS = ["chr", "start", "end", "strand", "length"]


@dataclass(frozen=True)
class Matrix:
    name: str
    patients: Array
    genes: Array
    values: Array
    """Patients x genes."""
    gene_numbers: Array | None = None
    """Entrez or Ensembl ids, which tell apart genes that share a name."""

    scale: Scale | None = None
    """If its format says so."""
    lists_only_changes: bool = False
    """As a MAF file does, so a gene that it lacks is 0 for everyone."""

    def of_genes(self, is_kept: Flags) -> "Matrix":
        if is_kept.all():
            return self
        return replace(
            self, genes=self.genes[is_kept], values=self.values[:, is_kept], gene_numbers=None
        )


def _listed_genes(pattern: str) -> pd.Index:
    """Those of ``@FILE``: all of its cells."""
    lines = text_lines(Path(pattern[1:]))
    cells = [cell for line in lines for cell in re.split(r"[,;\t]", line) if cell.strip()]
    cells = cells[0].split() if len(cells) == 1 else cells
    return folded(filter(None, (tidy(cell).strip('"') for cell in cells))).unique()


def notes_on_lists(genes: list[str], patterns: list[str]) -> list[str]:
    lists = {pattern[1:]: _listed_genes(pattern) for pattern in patterns if pattern[:1] == "@"}
    absent = {file: listed.difference(folded(genes)) for file, listed in lists.items()}
    return [
        f"{Path(file).name} lists names that are not among the genes: {listing(own)}."
        for file, own in absent.items()
        if len(own)
    ]


def named_columns(header: list[str], patterns: list[str], file: str) -> Flags:
    """Which columns ``--genes`` names, each by itself, by a range ``A:B`` or by a pattern."""
    names = folded(header)
    is_named = np.array(names.isin(folded(patterns)))
    known = set(names)
    for pattern in (pattern for pattern in patterns if pattern.casefold() not in known):
        first, colon, last = pattern.casefold().partition(":")
        if pattern.startswith("@"):
            matches = np.array(names.isin(_listed_genes(pattern)))
        elif colon and {first, last} - {""} <= known:
            start = np.argmax(names == first) if first else 0
            end = np.argmax(names == last) if last else len(header) - 1
            matches = (start <= np.arange(len(header))) & (np.arange(len(header)) <= end)
        else:
            matches = np.array(names.str.match(translate(pattern.casefold())), dtype=bool)
        if not matches.any():
            raise DataError(
                f"{pattern!r} (from --genes) names nothing in {file}. Give names, a range such as"
                f" FIRST:LAST, a pattern such as 'ENSG*', or @FILE. It has {listing(header, 6)}."
            )
        is_named |= matches
    return is_named


def read_matrix(sheet: Sheet, candidates: list[pd.Series], plan: Plan) -> tuple[Matrix, pd.Series]:
    """The matrix, and which of the clinical table's ``candidates`` holds its patients' ids.

    Where the ids match settles whether genes are in rows.
    """
    options = plan.options
    header = np.array(sheet.header, dtype=object)
    is_label = _label_columns(sheet, candidates, plan)
    is_unnamed = (header == "") & ~is_label
    is_number = ~is_label & ~is_unnamed
    if not is_number.any():
        raise DataError(f"{sheet.name} has no columns of numbers. Its header is {listing(header)}.")
    # Columns that --genes leaves out are still read, since a patient's total counts them.
    may_hold_words = np.zeros(len(header), dtype=bool)
    keys = partial(rough_keys, id_length=options.id_length)
    if (
        options.genes
        and options.genes_in != "rows"
        and max(keys(header).isin(keys(ids)).mean() for ids in candidates) < 0.2
    ):
        may_hold_words = ~named_columns(sheet.header, options.genes, sheet.name)
    text, values = sheet.split(is_number, may_hold_words)
    if unnamed := [j + 1 for j in np.flatnonzero(is_unnamed) if text[j].any()]:
        raise DataError(f"Column {unnamed[0]} of {sheet.name} has values but no name.")
    labels = TextTable.of(sheet, text[np.flatnonzero(is_label).tolist()], options).cells
    id_columns = labels
    if sheet.n_labels and not options.expression_id:
        id_columns = _possible_ids(labels, candidates)
    ids, own_ids = _ids_within_one_object(sheet, id_columns, candidates, plan) or _matching_ids(
        sheet.name, header[is_number], id_columns, candidates, plan
    )
    plan.decide("expression", "genes are in", "rows" if own_ids is None else "columns", "genes_in")
    if own_ids is None:
        names, numbers = _gene_names(sheet.name, labels, plan)
        return Matrix(sheet.name, header[is_number], names, values.T, numbers), ids
    plan.decide("expression", "patient id", repr(own_ids.name), "expression_id")
    others = [name for name in labels.columns if name not in (own_ids.name, "")]
    if others and not sheet.n_labels:
        plan.notes.append(f"The expression file's columns {listing(others)} are labels, not genes.")
    return Matrix(sheet.name, own_ids.to_numpy(dtype=object), header[is_number], values), ids


def _label_columns(sheet: Sheet, candidates: list[pd.Series], plan: Plan) -> Flags:
    """Those that hold ids or annotations, and no measurements."""
    if sheet.n_labels:
        return np.arange(len(sheet.header)) < sheet.n_labels
    header = folded(sheet.header)
    known = folded(pd.concat(candidates))
    is_patient = header.isin(known)
    names = {str(ids.name) for ids in candidates} | {plan.options.expression_id or ""}
    is_label = np.array(header.isin(folded(names - {""})))
    is_missing = MissingCodes(plan.options.missing_values).is_gene_word
    if header[1 : 1 + len(_FEATURE_COUNTS)].tolist() == _FEATURE_COUNTS:
        is_label[1 : 1 + len(_FEATURE_COUNTS)] = True
    for j in np.flatnonzero(~is_patient):
        if _LABEL.fullmatch(sheet.header[j]):
            is_label[j] = True
        elif number_of(sheet.sample[0][j]) is None:
            filled = (row[j] for row in sheet.sample if not is_missing(row[j]))
            if is_word(next(filled, "")):
                are_words = [True, *map(is_word, filled)]
                is_label[j] |= sum(are_words) > max(1, len(are_words) / 2) or len(sheet.sample) == 1
    # Numbered ids or genes, like R's row numbers, stand first.
    start = next(j for j in range(len(header)) if header[j] or any(row[j] for row in sheet.sample))
    is_label[start] |= (
        not header[start]
        or not is_label[start + 1 :].any()
        or (is_label[start + 1] and not is_patient[start])
    )
    first_columns = pd.DataFrame([row[start : start + 2] for row in sheet.sample], dtype=object)
    if first_columns.shape[1] > 1 and not is_patient[start : start + 2].any():
        first = first_columns[0]
        second = first_columns[1]
        # After row numbers may come real ids that are numbers too.
        are_ids = second.is_unique and second.isin(known).mean() > 0.8 and len(second) > 9
        if could_be_row_numbers(first) and (are_ids or is_named_like_an_id(header[start + 1])):
            is_label[start : start + 2] |= second.str.isdecimal().all()
    return is_label


def _possible_ids(labels: pd.DataFrame, candidates: list[pd.Series]) -> pd.DataFrame:
    """Of a format's own annotations. An age or a batch would match numbered patients by chance."""
    names = {name_key(str(ids.name)) for ids in candidates}
    is_possible = [
        place == 0
        or (
            column.is_unique
            and (name_key(name) in names or is_named_like_an_id(name) or column.map(is_word).all())
        )
        for place, (name, column) in enumerate(labels.items())
    ]
    return labels.loc[:, is_possible]


def _ids_within_one_object(
    sheet: Sheet, labels: pd.DataFrame, candidates: list[pd.Series], plan: Plan
) -> tuple[pd.Series, pd.Series] | None:
    """An object that is the clinical file too has the same columns on both sides, so even its row
    numbers join them."""
    options = plan.options
    if sheet.n_labels and sheet.name == str(options.clinical_file) and not options.expression_id:
        for ids in candidates:
            if list(labels.columns).count(ids.name) == 1:
                return ids, labels[ids.name]
    return None


def _matching_ids(
    file: str, header: Array, labels: pd.DataFrame, candidates: list[pd.Series], plan: Plan
) -> tuple[pd.Series, pd.Series | None]:
    """The clinical ids that the matrix shares, and its own column of them; None for its header."""
    options = plan.options
    columns = [column for _, column in labels.items()]
    if options.expression_id:
        table = TextTable(file, labels, options)
        columns = [labels[table.find(options.expression_id, "--expression-id")]]

    def shares_by(keys: Callable[[Any], pd.Index], ids: pd.Series) -> tuple[float, list[float]]:
        known = keys(ids)
        down = [keys(column).isin(known).mean() for column in columns]
        # Several numberings match each other, so the one that has the same name comes first.
        for place in _rival_numberings(columns, down):
            if ids.name and name_key(columns[place].name) == name_key(str(ids.name)):
                down = [share if k == place else 0 for k, share in enumerate(down)]
                break
        # Row numbers match small numeric ids by accident, so real ids beside them come first.
        if len(down) > 1 and could_be_row_numbers(columns[0]) and max(down[1:]) > down[0] / 2:
            down[0] = 0
        return keys(header).isin(known).mean(), down

    def shares(ids: pd.Series) -> tuple[float, list[float]]:
        """Respelled ids count only where few match as they stand, since genes are named X1 too."""
        across, down = shares_by(folded, ids)
        n_matched = max(across * len(header), max(down, default=0) * len(labels))
        if 2 * n_matched >= min(ids.nunique(), len(header), len(labels)):
            return across, down
        return shares_by(partial(rough_keys, id_length=options.id_length), ids)

    def merit(ids: pd.Series) -> tuple[bool, float]:
        across, down = shares(ids)
        best = max(across, *down, 0)
        return best > 0.5 and not could_be_row_numbers(ids), round(best, 1) or best

    ids = max(candidates, key=merit)
    across, down = shares(ids)
    if not columns or across == max(down) == 0:
        ways = {
            "name the clinical column that holds the same ids with --id": options.id,
            "match their first characters with --id-length": options.id_length,
            "link samples to patients with --samples and a table of PATIENT_ID and SAMPLE_ID": (
                options.samples_file
            ),
        }
        advice = "".join(f"; or {way}" for way, is_given in ways.items() if not is_given)
        raise DataError(
            "No patient is in both files. The clinical table has"
            f" {listing(candidates[0].sort_values(), 3)}; {file} has"
            f" {listing(labels.to_numpy()[:, :1].ravel(), 3)} down its first column and"
            f" {listing(header, 3)} across its header. Spell the ids alike{advice}."
        )
    # Numbered genes can match numbered patients by chance, but then only a small share of them do.
    if options.genes_in is None and min(across, max(down)) > max(across, *down) / 2:
        raise DataError(
            f"Both the rows and the columns of {file} are named like patients. Say where the"
            " genes are with --genes-in rows or --genes-in columns."
        )
    are_in_columns = options.genes_in == "columns" or (not options.genes_in and max(down) > across)
    own_ids = columns[np.argmax(down)] if are_in_columns else None
    if are_in_columns and (rivals := _rival_numberings(columns, down)):
        raise DataError(
            f"The columns {listing(columns[place].name for place in rivals)} of {file} all hold"
            " numbers like the clinical table's ids. Name the right one with --expression-id."
        )
    _refuse_row_numbers(file, ids, header, own_ids, plan)
    return ids, own_ids


def _rival_numberings(columns: list[pd.Series], shares: list[float]) -> list[int]:
    """The places of columns of small numbers that match the ids about as well as any column does,
    if they number the rows in different ways."""
    places = [
        place
        for place, share in enumerate(shares)
        if share > max(shares) / 2 and could_be_row_numbers(columns[place])
    ]
    return places if len({tuple(columns[place]) for place in places}) > 1 else []


def _refuse_row_numbers(
    file: str, ids: pd.Series, header: Array, own_ids: pd.Series | None, plan: Plan
) -> None:
    """Joining on them would join by position, which nothing in the files can confirm."""
    options = plan.options
    name = "" if own_ids is None else str(own_ids.name)
    numbers = pd.Series(header if own_ids is None else own_ids).map(respelling_key)
    clinical_numbers = ids.map(respelling_key)
    given = [name_key(option) for option in (options.id, options.expression_id) if option]
    are_said_to_be_ids = is_named_like_an_id(name) or name_key(name) in given
    # Python counts from 0, so against ids from 1 nearly all match, each with the wrong patient.
    is_off_by_one = numbers.eq("0").any() and not clinical_numbers.eq("0").any()
    if is_off_by_one and could_be_row_numbers(numbers) and not are_said_to_be_ids:
        raise DataError(
            f"{file} numbers its patients from 0, but the clinical table has no patient 0. These"
            " numbers may count its rows or columns, so patients could get each other's genes. Give"
            " both files the real ids."
        )
    # A header cannot be named as ids, so it is taken for them if it has every patient.
    is_whole_header = own_ids is None and clinical_numbers.isin(numbers).all()
    is_confirmed = are_said_to_be_ids or is_whole_header or (options.id and not name)
    is_ours = could_be_row_numbers(ids) and not is_named_like_an_id(ids.name) and not options.id
    if is_ours or (is_row_counter(numbers) and not is_confirmed):
        remedy = f"--id {ids.name or 'COLUMN'!r}"
        if name and name != ids.name:
            remedy += f" --expression-id {name!r}"
        raise DataError(
            f"The clinical table and {file} share only numbers that may count their rows, so"
            " patients could get each other's genes. Give both files the real ids. If these numbers"
            f" are the ids, give their column a name and say so with {remedy}."
        )


def _gene_names(file: str, labels: pd.DataFrame, plan: Plan) -> tuple[Array, Array | None]:
    """From the first label that tells the rows apart, which a class or a chromosome does not."""
    columns = [
        column for name, column in labels.items() if name.casefold() not in _FEATURE_COUNTS
    ] or [labels.iloc[:, 0]]
    n_distinct = [column.nunique() for column in columns]

    def rank(k: int) -> tuple[bool, bool]:
        is_distinct = n_distinct[k] >= 0.9 * max(n_distinct)
        is_name = bool(GENE_NAME.fullmatch(columns[k].name)) and n_distinct[k] > max(n_distinct) / 4
        is_row_number = could_be_row_numbers(columns[k]) and k == 0
        return (is_distinct or is_name) and not is_row_number, is_distinct or is_name

    names = columns[max(range(len(columns)), key=rank)]
    if plan.options.expression_id:
        table = TextTable(file, labels, plan.options)
        names = labels[table.find(plan.options.expression_id, "--expression-id")]
    elif names.nunique() < len(names) / 5 and not GENE_NAME.fullmatch(names.name):
        raise DataError(
            f"Column {names.name!r} of {file} has only {names.nunique()} different names for"
            f" {len(names):,} rows. Name the column of genes with --expression-id."
        )
    plan.decide("expression", "gene names", repr(names.name), "expression_id")
    others = [column for column in columns if column is not names and column.name != names.name]
    numbers = next((column for column in others if _GENE_NUMBER.fullmatch(column.name)), None)
    if numbers is None:
        return names.to_numpy(dtype=object), None
    # cBioPortal gives some genes only an Entrez id.
    return names.mask(names == "", numbers).to_numpy(dtype=object), numbers.to_numpy(dtype=object)
