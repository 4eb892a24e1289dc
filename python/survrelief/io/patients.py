"""Opens a cohort's files and joins them by id. Outcomes play no part yet."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from survrelief.errors import DataError, listing
from survrelief.io.cells import name_key
from survrelief.io.choosing import LISTED, condition_column, is_listed, meets
from survrelief.io.clinical import clinical_sheets, text_table, with_joined
from survrelief.io.edits import edited, source_column
from survrelief.io.expression import Matrix, named_columns, notes_on_lists
from survrelief.io.formats import cbioportal
from survrelief.io.formats.sheets import Sheet, open_sheet
from survrelief.io.ids import id_candidates
from survrelief.io.matrices import matrix_rows, open_matrix
from survrelief.io.plan import Plan
from survrelief.io.tables import TextTable

NOT_IN_CLINICAL = "not in the clinical file"
NOT_IN_EXPRESSION = "not in the expression file"


@dataclass(frozen=True)
class Patients:
    table: TextTable
    """The chosen rows of the clinical file, indexed by id and in its order."""
    own_ids: pd.Series
    """Each row's id as the file has it, which several rows may share."""
    matrix: Matrix
    matrix_row: pd.Series
    """Each row's place in the matrix; -1 if it has none."""
    excluded: pd.Series
    """Reasons by id, in the order in which they were applied."""
    is_separate: bool
    """Whether the matrix came from a table of its own."""

    def measured(self) -> TextTable:
        """The rows that have a place in the matrix."""
        return self.table.with_cells(self.table.cells[self.matrix_row >= 0])


def read_patients(plan: Plan, wanted: Sequence[str]) -> Patients:
    """``wanted`` are the clinical columns that the caller will ask for."""
    options = plan.options
    path = options.clinical_file
    if path is None:
        raise DataError(
            "Name the clinical table, as the first argument or as clinical_file in the config."
        )
    in_file = [source_column(name, plan) for name in wanted]
    sheet, own_genes = clinical_sheets(path, plan, in_file, with_genes=not options.expression_file)
    genes = options.expression_file or own_genes
    is_folder = isinstance(genes, Path) and genes.is_dir()
    if isinstance(genes, Path) and not is_folder:
        genes = open_sheet(genes, "expression", plan)
    matrix = None
    if options.genes and genes is None:
        table, matrix = _both_blocks(sheet, plan, in_file)
    else:
        table = text_table(sheet, plan, in_file)
    needed = [*in_file, *map(condition_column, options.where)]
    samples = None
    if not isinstance(genes, Path):
        samples = options.samples_file or _needed_samples_file(path, table, genes, needed)
    if samples:
        sample_sheet = open_sheet(samples, "further", Plan(options))
        sample_table = TextTable.of(sample_sheet, sample_sheet.text(), options)
        table = cbioportal.with_samples(table, sample_table)
        plan.decide("clinical", "joined by PATIENT_ID to", samples.name, "samples_file")
    for further in options.join:
        table = with_joined(table, further, plan, needed)
    gene_sheet = genes if isinstance(genes, Sheet) else sheet
    is_gene_rename = any(not table.has(pair.partition("=")[2]) for pair in options.rename)
    table = edited(table, plan, gene_sheet.labels() if is_gene_rename else [])
    if options.id:
        candidates = [table.cells[table.find(options.id, "--id")]]
    elif samples and genes:
        names = ("SAMPLE_ID", "PATIENT_ID")
        candidates = [table.cells[table.find(name, "--samples")] for name in names]
    else:
        candidates = id_candidates(table.cells, [name for name in wanted if name != options.group])
    keys = candidates[0]
    if genes:
        matrix, keys = open_matrix(genes, candidates, plan)
    if matrix is not None:
        plan.notes += notes_on_lists(matrix.genes.tolist(), options.genes)
    if sheet.delimiter:
        mark = table.decimal_mark or options.decimal or "."
        plan.decide("clinical", "decimal mark", repr(mark), "decimal")
    plan.decide("clinical", "patient id", repr(keys.name), "id")
    return joined(table, keys, matrix, genes is not None, wanted, plan)


def joined(
    table: TextTable,
    keys: pd.Series,
    matrix: Matrix | None,
    is_separate: bool,
    wanted: Sequence[str],
    plan: Plan,
) -> Patients:
    """A matrix that is not separate has the table's own rows."""
    options = plan.options
    if is_separate and matrix:
        row = matrix_rows(keys, matrix)
        strangers = pd.Index(matrix.patients).difference(keys)
    else:
        no_genes = np.empty((len(keys), 0), np.float32)
        values = matrix.values if matrix else no_genes
        names = matrix.genes if matrix else np.empty(0, dtype=object)
        matrix = Matrix(table.name, keys.to_numpy(), names, values)
        row = np.arange(len(keys))
        strangers = pd.Index([])
    steps = {f"not {condition}": ~meets(table, condition) for condition in options.where}
    if options.exclude_file:
        steps[LISTED] = is_listed(options.exclude_file, table, keys, plan.notes)
    excluded = [pd.Series(NOT_IN_CLINICAL, strangers, dtype=object)]
    is_chosen = np.ones(len(keys), dtype=bool)
    for reason, is_out in steps.items():
        before = pd.Index(keys[is_chosen].unique())
        is_chosen &= ~is_out.to_numpy(dtype=bool)
        excluded.append(pd.Series(reason, before.difference(keys[is_chosen]), dtype=object))
    excluded.append(
        pd.Series(NOT_IN_EXPRESSION, keys[is_chosen & (row < 0)].unique(), dtype=object)
    )
    chosen = table.with_cells(table.cells[is_chosen])
    contents = pd.Series(row[is_chosen], chosen.cells.index)
    if not is_separate and keys[is_chosen].duplicated().any():
        contents[:] = np.unique(matrix.values[is_chosen], axis=0, return_inverse=True)[1].ravel()
    cells, ids = _one_row_each(chosen, keys[is_chosen], contents, wanted, plan)
    kept = table.cells.index.get_indexer(cells.index)
    return Patients(
        table.with_cells(cells.set_axis(ids).sort_index()),
        keys.iloc[kept].set_axis(ids).sort_index(),
        matrix,
        pd.Series(row[kept], ids).sort_index(),
        pd.concat(excluded),
        is_separate,
    )


def _both_blocks(sheet: Sheet, plan: Plan, wanted: Sequence[str]) -> tuple[TextTable, Matrix]:
    options = plan.options
    is_gene = named_columns(sheet.header, options.genes, sheet.name)
    header = np.array(sheet.header, dtype=object)
    named = {name.casefold() for name in (*wanted, options.id or sheet.header[0])}
    if is_gene.all():
        raise DataError(
            f"--genes takes in every column of {sheet.name}, with the id and the outcome."
        )
    if both := [name for name in header[is_gene] if name.casefold() in named]:
        raise DataError(
            f"--genes takes in {listing(both)}, which is the id, the outcome or a clinical column"
            f" of {sheet.name}."
        )
    text, values = sheet.split(is_gene, np.zeros_like(is_gene))
    matrix = Matrix(sheet.name, text.iloc[:, 0].to_numpy(), header[is_gene], values)
    return TextTable.of(sheet, text, options), matrix


def _needed_samples_file(
    path: Path, table: TextTable, genes: Sheet | None, wanted: list[str]
) -> Path | None:
    """cBioPortal's sample file, if it lies beside the patient file and that alone will not do."""
    sibling = path.with_name(path.name.replace(cbioportal.PATIENTS, cbioportal.SAMPLES))
    if sibling == path or not sibling.exists():
        return None
    has_match = (
        genes is None
        or table.cells.iloc[:, 0].isin([*genes.header, *(row[0] for row in genes.sample)]).any()
    )
    return None if has_match and all(map(table.has, wanted)) else sibling


def _one_row_each(
    table: TextTable, keys: pd.Series, profiles: pd.Series, wanted: Sequence[str], plan: Plan
) -> tuple[pd.DataFrame, pd.Index]:
    """The rows and their unique ids. Under ``--group``, an id's rows that agree in all that is
    used become one, and any others are numbered, in an order that does not depend on the file's."""
    options = plan.options
    cells = table.cells
    if (keys == "").any():
        raise DataError(
            f"{table.where(keys.name)} has no id in data row {(keys == '').idxmax() + 1}."
        )
    is_repeat = keys.duplicated(keep=False)
    if is_repeat.any() and not options.group:
        hint = f" Or merge each patient's rows with --group {keys.name or 'auto'}."
        raise DataError(
            f"{table.name} holds the patient {listing(keys[is_repeat].unique())} more than once."
            " Keep one row each, or name the id column with"
            f" --id.{hint if options.takes_groups else ''}"
        )
    if is_repeat.any():
        is_used = cells.columns.map(name_key).isin(list(map(name_key, wanted)))
        used = cells.loc[:, is_used].agg("\0".join, axis="columns")
        content = keys + "\0" + used + "\0" + profiles.map("{:09d}".format)
        is_copy = content.duplicated()
        cells = cells.copy()
        for j in np.flatnonzero(~is_used):
            values = cells.iloc[:, j][is_repeat].groupby(content[is_repeat])
            merged = values.transform(lambda cell: " | ".join(sorted(set(cell) - {""})))
            cells.iloc[np.flatnonzero(is_repeat), j] = merged.to_numpy()
        if is_copy.any():
            plan.notes.append(
                f"{is_copy.sum():,} rows repeat a patient's row in every column that is used, and"
                " are merged with it."
            )
        cells = cells[~is_copy]
        keys = keys[~is_copy]
        content = content[~is_copy]
        order = content.sort_values().index
        number = (keys[order].groupby(keys[order]).cumcount() + 1).astype(str).astype(object)
        keys = keys.mask(keys.duplicated(keep=False), keys + "#" + number)
    return cells, pd.Index(keys, dtype=object, name=keys.name or "id")
