"""Opens a cohort's files or DataFrames and joins them by id. Outcomes play no part yet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from survrelief.base.errors import DataError, listing
from survrelief.base.options import InMemory
from survrelief.base.types import Flags, Indices
from survrelief.readers.blocks import GENES
from survrelief.readers.cells import folded, name_key
from survrelief.readers.choosing import LISTED, condition_column, is_listed, meets, without_ids
from survrelief.readers.clinical import clinical_sheets, further_table, text_table, with_joined
from survrelief.readers.edits import ColumnEdit, edited, given_edits, source_column, with_remembered
from survrelief.readers.expression import Matrix, named_columns, notes_on_lists
from survrelief.readers.formats import cbioportal
from survrelief.readers.formats.sheets import Sheet, open_sheet
from survrelief.readers.formats.sources import frame_of
from survrelief.readers.frames import BlockFrame, Expected, Frames
from survrelief.readers.gene_names import spelling_keys
from survrelief.readers.ids import id_candidates, person_names
from survrelief.readers.in_memory import (
    frame_ids,
    frame_numbers,
    frame_table,
    prepared_blocks,
    prepared_columns,
)
from survrelief.readers.log_blocks import block_plan
from survrelief.readers.matrices import matrix_rows, open_matrix
from survrelief.readers.options import CohortOptions, Source
from survrelief.readers.plan import Plan
from survrelief.readers.tables import TextTable

NOT_IN_CLINICAL = "not in the clinical file"
NOT_IN_EXPRESSION = "not in the expression file"
_OF_A_FILE = ("sheet", "delimiter", "header_row")
_OF_ANY_GENES = ("expression_scale", "gene_map")
_OF_A_MATRIX = ("expression_id", "genes_in")


@dataclass(frozen=True)
class _Opened:
    table: TextTable
    own_matrix: Matrix | None
    """The genes among the table's own columns."""
    genes: Source | Sheet | None
    """Those that have a table of their own."""
    samples: Source | None = None


def read_frames(
    options: CohortOptions,
    wanted: Sequence[str],
    expected: Expected | None = None,
    keeps_every_row: bool = False,
) -> Frames:
    """``wanted`` are the clinical columns that the caller will ask for.

    Rows are put in order of id. One DataFrame that ``keeps_every_row`` is taken as an estimator
    takes its ``X``: in its own order, whatever its index holds.
    """
    plan = Plan(options)
    expected = expected or Expected()
    opened = _opened(plan, wanted, expected)
    _refuse_idle_options(options, opened)
    table, edits = _edited(opened, plan, expected)
    candidates = _id_candidates(table, opened, wanted)
    keys, matrix = candidates[0], opened.own_matrix
    if opened.genes:
        matrix, keys = open_matrix(opened.genes, candidates, plan)
    if matrix is not None:
        plan.notes += notes_on_lists(matrix.genes.tolist(), options.genes)
    if opened.table.delimiter:
        mark = table.decimal_mark or options.decimal or "."
        plan.decide("clinical", "decimal mark", repr(mark), "decimal")
    if not keeps_every_row:
        plan.decide("clinical", "patient id", repr(keys.name), "id")
    if opened.genes and matrix:
        rows = matrix_rows(keys, matrix)
    else:
        matrix = matrix or Matrix("", keys[:0], np.empty(0, object), np.empty((len(keys), 0), "f"))
        matrix = replace(matrix, name=table.name, patients=keys.to_numpy())
        rows = np.arange(len(keys))
    if keeps_every_row:
        excluded = pd.Series(dtype=object)
        ids = _numbered(keys, keys.index)
    else:
        is_chosen, excluded = _chosen(table, keys, rows, matrix if opened.genes else None, plan)
        profiles = pd.Series(rows, keys.index)[is_chosen]
        if not opened.genes and keys[is_chosen].duplicated().any():
            profiles[:] = np.unique(matrix.values[is_chosen], axis=0, return_inverse=True)[
                1
            ].ravel()
        chosen = table.with_cells(table.cells[is_chosen])
        table, ids = _one_row_each(chosen, keys[is_chosen], profiles, wanted, plan)
        ids = ids[rows[ids.index] >= 0].sort_values()
    index = pd.Index(ids, dtype=object, name=keys.name or "id")
    table = table.with_cells(table.cells.loc[ids.index].set_axis(index))
    own_ids = keys[ids.index].set_axis(index)
    prepared = prepared_blocks(options.expression_file or options.clinical_file)
    blocks = {GENES: BlockFrame(matrix, pd.Series(rows[ids.index], index), prepared)}
    blocks |= _further_blocks(table, own_ids, plan)
    return Frames(table, own_ids, blocks, bool(opened.genes), excluded, edits, plan)


def _opened(plan: Plan, wanted: Sequence[str], expected: Expected) -> _Opened:
    options = plan.options
    given = options.clinical_file
    if given is None:
        raise DataError(
            "Name the clinical table, as the first argument or as clinical_file in the config."
        )
    in_file = [source_column(name, plan) for name in wanted]
    genes: Source | Sheet | None = options.expression_file
    if isinstance(given, InMemory):
        frame = frame_of(given)
        header = frame.columns.tolist()
    else:
        sheet, own_genes = clinical_sheets(given, plan, in_file, with_genes=not genes)
        genes = genes or own_genes
        header = sheet.header
    if isinstance(genes, Path) and not genes.is_dir():
        genes = open_sheet(genes, "expression", plan)
    as_in_training = {name: edit.source for name, edit in expected.edits.items()}
    sources = folded(as_in_training.values()).intersection(folded(header))
    in_file = [
        as_in_training[name] if as_in_training.get(name, "").casefold() in sources else name
        for name in in_file
    ]
    is_gene = np.zeros(len(header), dtype=bool)
    if genes is None:
        is_gene = _gene_columns(header, str(given), in_file, expected, plan)
    names = np.array(header, dtype=object)[is_gene]
    if isinstance(given, InMemory):
        table = frame_table(frame.iloc[:, ~is_gene], given.name, plan)
        values = frame_numbers(frame.iloc[:, is_gene], given.name, plan)
    elif is_gene.any():
        text, values = sheet.split(is_gene, np.zeros_like(is_gene))
        table = TextTable.of(sheet, text, options)
    else:
        table = text_table(sheet, plan, in_file)
    own_matrix = Matrix(table.name, names[:0], names, values) if is_gene.any() else None
    needed = [*in_file, *map(condition_column, options.where)]
    samples = None
    if not isinstance(genes, Path):
        samples = options.samples_file or _needed_samples_file(given, table, genes, needed)
    if samples:
        if own_matrix:
            raise DataError(
                f"{table.name} holds genes for each patient, so {samples.name} cannot give it a row"
                " for each sample. Add that file's columns with --join."
            )
        sample_table = further_table(samples, Plan(options), [], [])
        table = cbioportal.with_samples(table.with_cells(table.text), sample_table)
        plan.decide("clinical", "joined by PATIENT_ID to", samples.name, "samples_file")
    for further in options.join:
        table = with_joined(table, further, plan, needed)
    return _Opened(table, own_matrix, genes, samples)


def _gene_columns(
    header: list[str], file: str, wanted: Sequence[str], expected: Expected, plan: Plan
) -> Flags:
    """Of a table that holds both the clinical columns and the genes."""
    options = plan.options
    is_frame = isinstance(options.clinical_file, InMemory)
    is_clinical = folded(header).isin(
        folded([*wanted, options.id or ("" if is_frame else header[0])])
    )
    if not options.genes:
        features = pd.Index(expected.features, dtype=object)
        is_gene = pd.Index(header, dtype=object).isin(features)
        if len(features) > is_gene.sum():
            sought = (source_column(name, plan) for name in features.difference(header))
            is_gene[~is_gene] = spelling_keys(np.array(header)[~is_gene]).isin(
                spelling_keys(sought)
            )
        return is_gene & ~is_clinical
    is_gene = named_columns(header, options.genes, file)
    if is_gene.all() and not is_frame:
        raise DataError(f"--genes takes in every column of {file}, with the id and the outcome.")
    if (is_gene & is_clinical).any():
        raise DataError(
            f"--genes takes in {listing(np.array(header)[is_gene & is_clinical])}, which is the id,"
            f" the outcome or a clinical column of {file}."
        )
    return is_gene


def _refuse_idle_options(options: CohortOptions, opened: _Opened) -> None:
    """An option with nothing to act on shows that the input is not what the user thinks it is."""
    idle: dict[str, str] = {}
    if isinstance(options.clinical_file, InMemory):
        has_file = isinstance(opened.genes, Sheet)  # It takes --delimiter too.
        keys = [key for key in _OF_A_FILE if not (key == "delimiter" and has_file)]
        idle |= dict.fromkeys(keys, "the clinical table is a DataFrame")
    of_its_file = [f"expression_{key}" for key in _OF_A_FILE]
    if isinstance(opened.genes, InMemory):
        idle |= dict.fromkeys(of_its_file, "the genes are a DataFrame")
    elif opened.genes is None:
        idle |= dict.fromkeys([*of_its_file, *_OF_A_MATRIX], "the genes have no table of their own")
        if opened.own_matrix is None:
            idle |= dict.fromkeys(_OF_ANY_GENES, "there are no genes")
    for key, reason in idle.items():
        if getattr(options, key):
            raise DataError(
                f"--{key.replace('_', '-')} cannot apply, since {reason}. Leave it out."
            )
    if strangers := options.block_scale.keys() - options.block.keys():
        raise DataError(f"--block-scale names {listing(strangers)}, which is no --block.")


def _edited(
    opened: _Opened, plan: Plan, expected: Expected
) -> tuple[TextTable, dict[str, ColumnEdit]]:
    table = opened.table
    genes = []
    if any(not table.has(pair.partition("=")[2]) for pair in plan.options.rename):
        if isinstance(opened.genes, Sheet):
            genes = opened.genes.labels()
        elif isinstance(opened.genes, InMemory):
            frame = frame_of(opened.genes)
            genes = [*frame.columns, *frame.index]
        elif opened.own_matrix:
            genes = opened.own_matrix.genes.tolist()
    done = prepared_columns(plan.options.clinical_file)
    remembered = {name: edit for name, edit in expected.edits.items() if name not in done}
    edits = with_remembered(given_edits(table, plan, genes), remembered, table, plan)
    return edited(table, edits, done), edits


def _id_candidates(table: TextTable, opened: _Opened, wanted: Sequence[str]) -> list[pd.Series]:
    """The columns that could hold the ids, likeliest first."""
    options = table.options
    if options.id:
        return [table.column_text(table.find(options.id, "--id"))]
    if opened.samples and opened.genes:
        return [table.cells[table.find(name, "--samples")] for name in ("SAMPLE_ID", "PATIENT_ID")]
    not_ids = [name for name in wanted if name != options.group]
    if isinstance(options.clinical_file, InMemory):
        return frame_ids(table, not_ids)
    return id_candidates(table.text, not_ids)


def _chosen(
    table: TextTable, keys: pd.Series, rows: Indices, matrix: Matrix | None, plan: Plan
) -> tuple[Flags, pd.Series]:
    """The rows that ``--where`` and ``--exclude`` leave in, and why each other patient is out."""
    options = plan.options
    steps = []
    for condition in options.where:
        is_out = ~meets(table, condition)
        plan.unnamed[condition] = without_ids(table, condition, keys)
        steps.append((f"not {plan.unnamed[condition]}", is_out))
    if options.exclude_file:
        steps.append((LISTED, is_listed(options.exclude_file, table, keys, plan)))
    strangers = pd.Index([] if matrix is None else matrix.patients).difference(keys)
    excluded = [pd.Series(NOT_IN_CLINICAL, strangers, dtype=object)]
    is_chosen = np.ones(len(keys), dtype=bool)
    for reason, is_out in steps:
        before = pd.Index(keys[is_chosen].unique())
        is_chosen &= ~is_out.to_numpy(dtype=bool)
        excluded.append(pd.Series(reason, before.difference(keys[is_chosen]), dtype=object))
    unmeasured = keys[is_chosen & (rows < 0)].unique()
    return is_chosen, pd.concat([*excluded, pd.Series(NOT_IN_EXPRESSION, unmeasured, dtype=object)])


def _further_blocks(table: TextTable, own_ids: pd.Series, plan: Plan) -> dict[str, BlockFrame]:
    blocks = {}
    for name, given in plan.options.block.items():
        people = (names.fillna("") for names in person_names(own_ids, table.text))
        with block_plan(name, plan) as inner:
            matrix, keys = open_matrix(given, [own_ids, *people], inner)
            rows = pd.Series(matrix_rows(keys, matrix), own_ids.index)
        blocks[name] = BlockFrame(matrix, rows, prepared_blocks(given))
    return blocks


def _needed_samples_file(
    path: Source, table: TextTable, genes: Source | Sheet | None, wanted: list[str]
) -> Path | None:
    """cBioPortal's sample file, if it lies beside the patient file and that alone will not do."""
    if isinstance(path, InMemory):
        return None
    sibling = path.with_name(path.name.replace(cbioportal.PATIENTS, cbioportal.SAMPLES))
    if sibling == path or not sibling.exists():
        return None
    has_match = (
        not isinstance(genes, Sheet)
        or table.cells.iloc[:, 0].isin([*genes.header, *(row[0] for row in genes.sample)]).any()
    )
    return None if has_match and all(map(table.has, wanted)) else sibling


def _one_row_each(
    table: TextTable, keys: pd.Series, profiles: pd.Series, wanted: Sequence[str], plan: Plan
) -> tuple[TextTable, pd.Series]:
    """The rows and their unique ids. Under ``--group``, an id's rows that agree in all that is
    used become one, and any others are numbered, in an order that does not depend on the file's."""
    options = plan.options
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
        cells = table.text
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
        table = table.with_cells(cells[~is_copy])
        keys = _numbered(keys[~is_copy], content[~is_copy].sort_values().index)
    return table, keys


def _numbered(keys: pd.Series, order: pd.Index) -> pd.Series:
    """An id that several rows have becomes ``ID#1``, ``ID#2`` and so on, in this order."""
    if keys.is_unique:
        return keys
    number = (keys[order].groupby(keys[order]).cumcount() + 1).astype(str).astype(object)
    return keys.mask(keys.duplicated(keep=False), keys + "#" + number)
