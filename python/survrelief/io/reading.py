"""From files and options to the checked parts of a cohort."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from survrelief.blocks import GENES, Block, name_in_file
from survrelief.errors import DataError, listing
from survrelief.io.blocks import expression_blocks, further_blocks
from survrelief.io.cells import name_key
from survrelief.io.checks.grouping import AUTO, patients_and_groups
from survrelief.io.checks.leaks import refuse_outcomes
from survrelief.io.checks.repeats import find_repeats
from survrelief.io.choosing import refuse_mixed_tissue
from survrelief.io.events import Outcomes, read_outcomes
from survrelief.io.expression import Matrix
from survrelief.io.ids import person_names
from survrelief.io.known import known_scores
from survrelief.io.missing import refuse_unknown_columns
from survrelief.io.origin import Origin, Reading
from survrelief.io.patients import Patients, read_patients
from survrelief.io.plan import Plan
from survrelief.io.predictors import predictor_column, strata_column
from survrelief.io.tables import TextTable
from survrelief.settings.reading import CohortOptions

NO_OUTCOME = "no outcome"
_MOST_OTHER_COLUMNS = 1000
"""Of those that are kept though nothing has asked for them yet. Any more are genes."""


def wanted_columns(options: CohortOptions) -> list[str]:
    named = [] if _is_none(options.clinical) else options.clinical or []
    group = None if options.group == AUTO else options.group
    outcome = (options.time, options.event, options.censored_time, options.entry)
    return list(filter(None, (*outcome, *named, options.strata, group)))


def read_files(options: CohortOptions, further: Sequence[str] | None = None) -> Reading:
    """``further`` are the columns to keep beside the predictors; by default, all."""
    plan = Plan(options)
    return checked_patients(read_patients(plan, wanted_columns(options)), plan, further)


def checked_patients(
    patients: Patients,
    plan: Plan,
    further: Sequence[str] | None = None,
    blocks_in_memory: dict[str, Matrix] | None = None,
) -> Reading:
    refuse_unknown_columns(plan.options.missing_values, patients.table.cells.columns)
    table = patients.measured()
    outcomes = read_outcomes(table)
    predictors = _predictor_names(table, outcomes.columns)
    kept = table.cells.index[outcomes.is_known]
    outcome = outcomes.of(kept)
    if not outcome.event.any():
        raise DataError(
            f"None of the {len(kept)} usable patients in {table.name} has an event. Check --event"
            " and --event-values."
        )
    if len(kept) > 1 and np.ptp(outcome.time) == 0:
        where = table.where(outcomes.columns[0])
        raise DataError(f"{where} is {outcome.time[0]:g} for every patient. Check --time.")
    for name in plan.options.categorical:
        table.find(name, "--categorical")
    source = table.with_cells(table.cells.loc[kept])
    # Predictors keep the spelling that the user gave them, whatever the header's letter case.
    clinical = pd.DataFrame(
        {given: predictor_column(source, name) for name, given in predictors.items()}, index=kept
    )
    strata = None
    if plan.options.strata:
        name = source.find(plan.options.strata, "--strata")
        strata = predictors.get(name, plan.options.strata)
        clinical[strata] = strata_column(source, name)
    genes, all_genes = expression_blocks(patients, clinical, outcome, plan)
    known = known_scores(source, clinical, all_genes, outcome, plan)
    blocks = {GENES: genes} if len(genes.names) else {}
    if (plan.options.block or blocks_in_memory) and not blocks:
        raise DataError(
            "--block adds to an expression file. With none, give one block as EXPRESSION."
        )
    blocks |= further_blocks(patients, kept, outcome, plan, blocks_in_memory or {})
    if not predictors and not len(genes.names):
        raise DataError(
            "There is nothing to predict from: name columns with --clinical or --genes."
        )
    if leaks := pd.Index(genes.names).intersection(outcomes.columns).tolist():
        raise DataError(
            f"{patients.matrix.name} holds the outcome {listing(leaks)} among its genes. Remove it,"
            " or name the genes with --genes."
        )
    others = _other_columns(source, [*predictors, *outcomes.columns], further)
    reasons = pd.Series(NO_OUTCOME, table.cells.index.difference(kept), dtype=object)
    reading = checked_predictors(
        patients, outcomes, clinical, blocks, reasons, plan, strata, others
    )
    return replace(reading, known=known)


def checked_predictors(
    patients: Patients,
    outcomes: Outcomes,
    clinical: pd.DataFrame,
    blocks: dict[str, Block],
    left_out: pd.Series,
    plan: Plan,
    strata: str | None,
    other_columns: dict[str, pd.Series | str],
) -> Reading:
    """The patients of ``clinical``, once no predictor is an outcome and nobody counts twice."""
    kept = clinical.index
    cells = patients.table.cells.loc[kept].drop(columns=outcomes.columns)
    source = patients.table.with_cells(cells)
    outcome = outcomes.of(kept)
    if strata:
        outcome = replace(outcome, strata=clinical[strata].cat.codes.to_numpy(dtype=np.intp))
    files = " or ".join(dict.fromkeys((source.name, patients.matrix.name)))
    genes = Reading(clinical, blocks, outcome).expression
    gene_table = pd.DataFrame(genes.values, kept, genes.names, copy=False)
    refuse_outcomes(files, clinical, gene_table, outcome, plan.options.not_outcomes)
    for name in blocks.keys() - {GENES}:
        block = blocks[name]
        rows = np.flatnonzero(~np.isnan(block.values).all(axis=1))
        own = pd.DataFrame(
            block.values[rows], kept[rows], [name_in_file(name, n) for n in block.names]
        )
        if len(rows):
            refuse_outcomes(
                f"the block {name!r}",
                clinical.iloc[rows, :0],
                own,
                outcome[rows],
                plan.options.not_outcomes,
            )
    ids = patients.own_ids[kept]
    refuse_mixed_tissue(source, ids)
    found = find_repeats(cells, ids, clinical, genes.values, outcome, plan.notes)
    patient_codes, groups, group_names = patients_and_groups(source, found)
    if patient_codes is not None:
        causes = pd.DataFrame({"event": outcome.event, "competing": outcome.competing}, kept)
        if (has_both := causes.groupby(patient_codes).transform("any").all(axis="columns")).any():
            raise DataError(
                f"Patient {ids[has_both].iloc[0]!r} has the event in one row of {source.name}, and"
                f" a competing one in another. Keep the one that came first."
            )
    patient_columns = [cells[repeats.column] for repeats in found if repeats.column in cells]
    aliases = pd.concat([ids, *person_names(ids, cells), *patient_columns])
    excluded = pd.concat([patients.excluded, left_out])
    origin = Origin(
        source.name,
        plan.options.scientific_settings(with_defaults=False),
        outcomes.meanings,
        pd.DataFrame({"id": excluded.index, "reason": excluded.to_numpy()}),
        tuple(dict.fromkeys(plan.notes)),
        plan.table(),
        tuple(aliases.dropna().unique()),
        other_columns,
    )
    unit = plan.options.time_unit
    return Reading(
        clinical, blocks, outcome, strata, unit, groups, group_names, patient_codes, origin
    )


def _other_columns(
    source: TextTable, taken: list[str], wanted: Sequence[str] | None
) -> dict[str, pd.Series | str]:
    source = replace(source, notes=[]) if wanted is None else source
    names = [name for name in source.cells.columns if name not in taken]
    keys = set(map(name_key, names[:_MOST_OTHER_COLUMNS] if wanted is None else wanted))
    columns: dict[str, pd.Series | str] = {}
    for name in names:
        try:
            if name_key(name) in keys:
                columns[name] = predictor_column(source, source.find(name, "the config"))
        except DataError as error:
            columns[name] = str(error)
    # Only here is the whole header known, from which a misspelt name can be mended.
    for name in wanted or []:
        if not source.has(name):
            columns[name] = (
                f"{source.name} has no column {name!r}. Its columns are"
                f" {listing(source.cells.columns, 60)}."
            )
    return columns


def _is_none(names: list[str] | None) -> bool:
    return [name.casefold() for name in names or []] == ["none"]


def _predictor_names(table: TextTable, outcome_columns: list[str]) -> dict[str, str]:
    """From the header's spelling to the user's."""
    given = table.options.clinical
    if given is None:
        taken = (*outcome_columns, table.cells.index.name)
        others = [name for name in table.cells.columns if name not in taken]
        raise DataError(
            "Name the clinical predictors, or use --clinical none for genes only. Leave out every"
            " other outcome, such as vital status or time to relapse: it would leak the answer."
            f' The candidates in {table.name} are:\n--clinical "{",".join(others)}"'
        )
    if _is_none(given):
        return {}
    names = {table.find(name, "--clinical"): name for name in given}
    if leaks := [name for name in names if name in outcome_columns]:
        raise DataError(
            f"{listing(leaks)} in {table.name} is the outcome, so it cannot be in --clinical."
        )
    return names
