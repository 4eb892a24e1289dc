"""From files and options to a checked cohort."""

import os
from typing import Any

import numpy as np
import pandas as pd

from survrelief._types import Array, Flags, Floats
from survrelief.cohort import GENE_MARK, Cohort
from survrelief.errors import DataError, listing
from survrelief.io.checks.grouping import AUTO, patients_and_groups
from survrelief.io.checks.leaks import refuse_outcomes
from survrelief.io.checks.repeats import find_repeats
from survrelief.io.choosing import refuse_mixed_tissue
from survrelief.io.events import COMPETING, EVENT, Outcomes, read_outcomes
from survrelief.io.expression import Matrix
from survrelief.io.genes import by_gene, chosen_genes
from survrelief.io.ids import person_names
from survrelief.io.missing import refuse_unknown_columns
from survrelief.io.patients import Patients, read_patients
from survrelief.io.plan import Plan
from survrelief.io.predictors import typed_column
from survrelief.io.scale import (
    DESCRIPTIONS,
    WITH_DEPTH,
    Depth,
    judge_scale,
    refuse_impossible,
    to_logs_in_place,
    totals,
    unlogged_in_place,
)
from survrelief.io.tables import TextTable
from survrelief.settings.reading import CohortOptions, Scale

NO_OUTCOME = "no outcome"


def read_cohort(
    clinical_file: str | os.PathLike[str],
    expression_file: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Cohort:
    """Read, check and join a clinical table and an expression matrix.

    The options are those of ``survrelief study``, with underscores: ``time``, ``event`` and
    ``clinical`` are required. Raises `DataError` for input that could be misread.
    """
    files = {"clinical_file": clinical_file, "expression_file": expression_file}
    return cohort_from(CohortOptions.checked(files | options))


def cohort_from(options: CohortOptions) -> Cohort:
    plan = Plan(options)
    named = [] if _is_none(options.clinical) else options.clinical or []
    group = None if options.group == AUTO else options.group
    wanted = (options.time, options.event, options.censored_time, *named, group)
    patients = read_patients(plan, [name for name in wanted if name])
    refuse_unknown_columns(options.missing_values, patients.table.cells.columns)
    table = patients.measured()
    outcomes = read_outcomes(table)
    predictors = _predictor_names(table, outcomes.columns)
    kept = table.cells.index[outcomes.is_known]
    time = outcomes.time[kept].to_numpy(dtype=float)
    event = (outcomes.kind[kept] == EVENT).to_numpy()
    if not event.any():
        raise DataError(
            f"None of the {len(kept)} usable patients in {table.name} has an event. Check --event"
            " and --event-values."
        )
    if len(time) > 1 and np.ptp(time) == 0:
        raise DataError(
            f"{table.where(outcomes.columns[0])} is {time[0]:g} for every patient. Check --time."
        )
    for name in options.categorical:
        table.find(name, "--categorical")
    source = table.with_cells(table.cells.loc[kept])
    # Predictors keep the spelling that the user gave them, whatever the header's letter case.
    clinical = pd.DataFrame(
        {given: typed_column(source, name) for name, given in predictors.items()}, index=kept
    )
    for name, given in predictors.items():
        if clinical[given].dtype.kind == "f":
            source.refuse_unnamed_code(clinical[given].rename(name))
    matrix, scale, depth = _log_expression(patients, kept, time, event, plan)
    if not predictors and not len(matrix.genes):
        raise DataError(
            "There is nothing to predict from: name clinical columns or an expression file."
        )
    if leaks := pd.Index(matrix.genes).intersection(outcomes.columns).tolist():
        raise DataError(
            f"{matrix.name} holds the outcome {listing(leaks)} among its genes. Remove it, or name"
            " the genes with --genes."
        )
    genes = pd.DataFrame(matrix.values, kept, _marked(matrix.genes, clinical, plan), copy=False)
    reasons = pd.Series(NO_OUTCOME, table.cells.index.difference(kept), dtype=object)
    return checked_cohort(patients, outcomes, clinical, genes, reasons, plan, scale, depth)


def checked_cohort(
    patients: Patients,
    outcomes: Outcomes,
    clinical: pd.DataFrame,
    genes: pd.DataFrame,
    left_out: pd.Series,
    plan: Plan,
    scale: Scale = "log",
    depth: Depth | None = None,
) -> Cohort:
    """The patients of ``clinical``, once no predictor is an outcome and nobody counts twice."""
    kept = clinical.index
    source = patients.table.with_cells(
        patients.table.cells.loc[kept].drop(columns=outcomes.columns)
    )
    time = outcomes.time[kept].to_numpy(dtype=float)
    event = (outcomes.kind[kept] == EVENT).to_numpy()
    competing = (outcomes.kind[kept] == COMPETING).to_numpy()
    files = " or ".join(dict.fromkeys((source.name, patients.matrix.name)))
    refuse_outcomes(files, clinical, genes, time, event, competing, plan.options.not_outcomes)
    ids = patients.own_ids[kept]
    refuse_mixed_tissue(source, ids)
    values = np.ascontiguousarray(genes.to_numpy(dtype=np.float32))
    status = event + 2 * competing
    found = find_repeats(source.cells, ids, clinical, values, time, status, plan.notes)
    patient_codes, groups = patients_and_groups(source, found)
    patient_columns = [source.cells[r.column] for r in found if r.column in source.cells]
    aliases = pd.concat([ids, *person_names(ids, source.cells), *patient_columns])
    excluded = pd.concat([patients.excluded, left_out])
    return Cohort(
        clinical=clinical,
        genes=values,
        gene_names=genes.columns.to_numpy(dtype=object),
        time=time,
        event=event,
        competing=competing,
        status_values=outcomes.meanings,
        excluded=pd.DataFrame({"id": excluded.index, "reason": excluded.to_numpy()}),
        notes=tuple(plan.notes),
        plan=plan.table(),
        options=plan.options,
        source=source,
        scale=scale,
        depth=depth,
        groups=groups,
        patients=patient_codes,
        aliases=tuple(aliases.dropna().unique()),
    )


def _log_expression(
    patients: Patients, kept: pd.Index, time: Floats, event: Flags, plan: Plan
) -> tuple[Matrix, Scale, Depth | None]:
    """The scale and the totals rest on all genes of the file, whichever are chosen."""
    options = plan.options
    whole = by_gene(patients.matrix, patients.matrix_row[kept].to_numpy(), plan)
    if not len(whole.genes):
        return whole, "log", None
    is_chosen = chosen_genes(
        patients.matrix, whole.genes, options.genes if patients.is_separate else []
    )
    is_gene = is_chosen | ~pd.Index(whole.genes).isin(patients.table.cells.columns)
    whole, is_chosen = whole.of_genes(is_gene), is_chosen[is_gene]
    scale = options.expression_scale or judge_scale(whole, time, event)
    plan.decide("expression", "scale", f"{scale} ({DESCRIPTIONS[scale]})", "expression_scale")
    refuse_impossible(whole.of_genes(is_chosen), scale)
    unlogged_in_place(whole.values, scale)
    depth = Depth.of(whole.genes, whole.values) if scale in WITH_DEPTH else None
    patient_totals = totals(whole.values) if depth else None
    chosen = whole.of_genes(is_chosen)
    if scale != "log":
        to_logs_in_place(chosen.values, patient_totals)
    return chosen, scale, depth


def _marked(gene_names: Array, clinical: pd.DataFrame, plan: Plan) -> pd.Index:
    names = pd.Index(gene_names, dtype=object)
    is_shared = names.isin(clinical.columns)
    if is_shared.any():
        plan.notes.append(
            f"Genes named like a clinical column are marked{GENE_MARK}:"
            f" {listing(names[is_shared])}."
        )
    return names.where(~is_shared, names + GENE_MARK)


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
