"""An expression matrix as patients x genes, whichever way its file is laid out."""

import re
from dataclasses import dataclass
from fnmatch import translate

import numpy as np
import pandas as pd

from survrelief._types import Array, Flags
from survrelief.data.cells import is_word, missing_words
from survrelief.data.options import CohortOptions
from survrelief.data.sheets import Sheet
from survrelief.data.tables import TextTable, first_id_column
from survrelief.errors import DataError, listing

_ANNOTATIONS = {
    "hugo_symbol",
    "entrez_gene_id",
    "entrez_id",
    "entrezid",
    "cytoband",
    "description",
    "gene_name",
    "gene_type",
}


@dataclass(frozen=True)
class Matrix:
    name: str
    patients: Array
    genes: Array
    values: Array
    """Patients x genes."""
    notes: tuple[str, ...] = ()


def named_columns(header: list[str], patterns: list[str], file: str) -> Flags:
    """Which columns ``--genes`` names, each by itself, by a range ``A:B`` or by a pattern."""
    folded = pd.Index(header, dtype=object).str.casefold()
    is_named, known = (
        np.array(folded.isin([pattern.casefold() for pattern in patterns])),
        set(folded),
    )
    for pattern in (pattern for pattern in patterns if pattern.casefold() not in known):
        first, colon, last = pattern.casefold().partition(":")
        if colon and {first, last} - {""} <= known:
            start, end = (
                np.argmax(folded == first) if first else 0,
                np.argmax(folded == last) if last else len(header) - 1,
            )
            matches = (start <= np.arange(len(header))) & (np.arange(len(header)) <= end)
        else:
            matches = np.array(folded.str.match(translate(pattern.casefold())), dtype=bool)
        if not matches.any():
            raise DataError(
                f"{pattern!r} (from --genes) names nothing in {file}. Give names, a range such as"
                " FIRST:LAST, or a pattern such as 'ENSG*'."
            )
        is_named |= matches
    return is_named


def read_matrix(sheet: Sheet, ids: list[pd.Series], options: CohortOptions) -> Matrix:
    """``ids`` are the clinical columns that could hold the patients' ids; where they match settles
    whether genes are in rows."""
    header, missing = np.array(sheet.header, dtype=object), missing_words(options.missing_values)
    spellings = pd.Series(pd.concat(ids).unique(), dtype=object)
    known = spellings.set_axis(spellings.str.casefold())
    folded = pd.Index(header, dtype=object).str.casefold()
    in_header = folded.isin(known.index)
    is_label = np.array(folded.isin({*_ANNOTATIONS, str(ids[0].name).casefold()} - {""}))
    for j, cell in enumerate(sheet.sample[0]):
        if not in_header[j] and is_word(cell, missing):
            is_label[j] |= 2 * sum(is_word(row[j], missing) for row in sheet.sample) > len(
                sheet.sample
            )
    # Numbered ids or genes, like R's row numbers, stand first.
    start = next(j for j in range(len(header)) if header[j] or any(row[j] for row in sheet.sample))
    is_label[start] |= (
        not header[start]
        or not is_label[start + 1 :].any()
        or (is_label[start + 1] and not in_header[start])
    )
    is_unused = (header == "") & ~is_label
    if options.genes and options.genes_in != "rows" and in_header.mean() < 0.2:
        is_unused |= ~named_columns(sheet.header, options.genes, sheet.name) & ~is_label
    is_number = ~is_label & ~is_unused
    if not is_number.any():
        raise DataError(f"{sheet.name} has no columns of numbers. Its header is {listing(header)}.")
    text, values = sheet.split(is_number)
    if unnamed := [j + 1 for j in np.flatnonzero(is_unused & (header == "")) if text[j].any()]:
        raise DataError(f"Column {unnamed[0]} of {sheet.name} has values but no name.")
    labels = TextTable.of(sheet, text[np.flatnonzero(is_label).tolist()]).cells
    labels = labels.iloc[:, first_id_column(labels) :]
    shares = labels.map(str.casefold).isin(known.index.tolist()).mean().to_numpy()
    across, down = in_header[is_number].mean(), shares.max(initial=0)
    if across == down == 0 or labels.shape[1] == 0:
        raise DataError(
            "No patient is in both files. The clinical table has"
            f" {listing(ids[0].sort_values(), 3)}; {sheet.name} has"
            f" {listing(labels.to_numpy()[:, :1].ravel(), 3)} down its first column and"
            f" {listing(header[is_number], 3)} across its header. Name the clinical column that"
            " holds the same ids with --id, or link samples to patients with --samples and a table"
            " of PATIENT_ID and SAMPLE_ID."
        )
    # Numbered genes can match numbered patients by chance, but then only a small share of them do.
    if options.genes_in is None and min(across, down) > max(across, down) / 2:
        raise DataError(
            f"Both the rows and the columns of {sheet.name} are named like patients. Say where the"
            " genes are with --genes-in rows or --genes-in columns."
        )
    if options.genes_in == "columns" or (options.genes_in is None and down > across):
        patients = labels.iloc[:, shares.argmax()].to_numpy(dtype=object)
        others = labels.columns.delete(int(shares.argmax()))
        notes = (
            (f"The expression file's columns {listing(others)} hold text, and are not genes.",)
            if len(others)
            else ()
        )
        return Matrix(sheet.name, _respelled(patients, known), header[is_number], values, notes)
    # cBioPortal gives some genes only an Entrez id.
    genes = labels.iloc[:, 0]
    if labels.shape[1] > 1:
        genes = genes.mask(genes == "", labels.iloc[:, 1])
    return Matrix(
        sheet.name, _respelled(header[is_number], known), genes.to_numpy(dtype=object), values.T
    )


def _respelled(ids: Array, known: pd.Series) -> Array:
    """In the clinical table's letter case, where that leaves no doubt."""
    spelling = known[~known.index.duplicated(keep=False)].to_dict()
    return np.array([spelling.get(name.casefold(), name) for name in ids], dtype=object)


def by_gene(matrix: Matrix, rows: Array) -> tuple[Matrix, list[str]]:
    """Some patients' rows, with one column per gene in order of name, and notes on what changed."""
    names, place, counts = np.unique(matrix.genes, return_inverse=True, return_counts=True)
    first = np.empty(len(names), dtype=np.intp)
    first[place] = np.arange(len(place))
    # Read counters and spreadsheets put totals among the genes.
    is_total = re.compile(
        r"__[a-z_]+|N_(unmapped|multimapping|noFeature|ambiguous)|(?i:total|sum)"
    ).fullmatch
    is_gene = np.array([bool(name) and not is_total(name) for name in names], dtype=bool)
    values = matrix.values[np.ix_(rows, first[is_gene])]
    notes = []
    if not is_gene.all():
        notes.append(
            f"{counts[~is_gene].sum():,} entries of the expression file are totals or have no gene"
            " name, and are left out."
        )
    if (is_repeated := (counts > 1) & is_gene).any():
        columns = np.flatnonzero(is_repeated[place])
        means = (
            pd.DataFrame(matrix.values[np.ix_(rows, columns)].T, dtype=float)
            .groupby(place[columns])
            .mean()
        )
        values[:, is_repeated[is_gene]] = means.to_numpy().T
        notes.append(
            "Genes that appear more than once are averaged within each patient:"
            f" {listing(names[is_repeated])}."
        )
    return Matrix(matrix.name, matrix.patients[rows], names[is_gene], values), [
        *matrix.notes,
        *notes,
    ]
