"""Reads another cohort's files as a saved model needs them, and predicts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survrelief.errors import DataError, listing
from survrelief.io.cells import canonical, folded
from survrelief.io.formats.sheets import open_sheet
from survrelief.io.patients import Patients, read_patients
from survrelief.io.plan import Plan
from survrelief.io.predictors import typed_column
from survrelief.io.tables import TextTable
from survrelief.prediction.inputs import Inputs
from survrelief.prediction.model import StudyModel
from survrelief.prediction.new_genes import names_in_files, new_genes
from survrelief.settings.reading import NewCohortOptions

UNCHECKED = ("units", "scale")
"""The checks that reading has already run, or that the user waived."""


@dataclass(frozen=True)
class NewPatients:
    patients: Patients
    table: pd.DataFrame
    """The model's inputs, for each patient who is in both files."""
    genes_at_hand: pd.DataFrame
    """Those that the model knows of, never standardised."""
    marks: list[str]
    plan: Plan


def read_new_patients(model: StudyModel, options: NewCohortOptions) -> NewPatients:
    inputs = model.inputs
    others = [
        *(inputs.panel.genes if inputs.panel else []),
        *model.training_patients.profiles.genes,
    ]
    changes: dict[str, Any] = {"missing_values": [*inputs.missing_values, *options.missing_values]}
    wanted = [options.time, options.event, options.censored_time, options.entry, *inputs.clinical]
    columns = [name for name in wanted if name]
    if (
        len(inputs.genes)
        and options.clinical_file
        and not (options.expression_file or options.genes)
    ):
        changes["genes"] = _genes_in_table(inputs, others, columns, options)
    plan = Plan(options.model_copy(update=changes))
    patients = read_patients(plan, columns)
    source = patients.measured()
    ids = source.cells.index
    if ids.empty:
        raise DataError(f"No patient of {source.name} is left to predict for.")
    clinical, unseen = _clinical_columns(inputs, source, plan)
    if model.strata and (is_unknown := clinical[model.strata].isna()).any():
        cells = source.cells[source.find(model.strata, "the model")]
        raise DataError(
            f"{source.where(model.strata)} is {cells[is_unknown].iloc[0]!r} for patient"
            f" {is_unknown.idxmax()!r}, but the model has baselines only for the strata"
            f" {listing(inputs.levels[model.strata], 12)}."
        )
    genes_at_hand = new_genes(inputs, others, patients, ids, plan)
    genes = genes_at_hand
    if options.standardize:
        genes = pd.DataFrame(inputs.standardized(genes[inputs.genes].to_numpy()), ids, inputs.genes)
        plan.notes.append(
            "Each gene was standardised within this cohort, so a patient's result depends on the"
            " others."
        )
    waived = [*options.waive, *(["scale"] if options.standardize else [])]
    table = inputs.select(pd.concat([clinical, genes], axis="columns"), waived, source.name)
    if empty := table.columns[table.isna().all()].tolist():
        plan.notes.append(f"Nobody has a value for {listing(empty)}, so the model does without.")
    is_unmeasured = table[inputs.genes].isna().all(axis="columns") & (len(inputs.genes) > 0)
    if is_unmeasured.any():
        plan.notes.append(
            f"The patients {listing(ids[is_unmeasured])} have none of the model's genes, and count"
            " as average in them."
        )
    unseen["no genes"] = is_unmeasured
    marks = [
        "; ".join(filter(None, [*unseen.columns[is_unseen], mark]))
        for is_unseen, mark in zip(unseen.to_numpy(dtype=bool), inputs.marks(table), strict=True)
    ]
    return NewPatients(patients, table, genes_at_hand, marks, plan)


def _genes_in_table(
    inputs: Inputs, others: list[str], columns: list[str], options: NewCohortOptions
) -> list[str]:
    """With no expression file, the genes are columns of the clinical table, if it has any."""
    assert options.clinical_file
    depth = inputs.depth
    if depth and depth.patterns and not options.expression_scale:
        return depth.patterns
    header = open_sheet(options.clinical_file, "clinical", Plan(options), columns[:2]).header
    known = names_in_files([*inputs.genes, *others, *(depth.genes if depth else [])])
    is_gene = folded(header).isin(folded(known)) & ~folded(header).isin(folded(columns))
    return np.array(header, dtype=object)[is_gene].tolist()


def _clinical_columns(
    inputs: Inputs, source: TextTable, plan: Plan
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The model's columns, and where they hold a level that training never saw."""
    if absent := [name for name in inputs.clinical if not source.has(name)]:
        raise DataError(
            f"The model needs the clinical columns {listing(absent, 30)}, which {source.name} does"
            " not have."
        )
    clinical = {}
    unseen = {}
    for name in inputs.clinical:
        own = source.find(name, "the model")
        if name in inputs.levels:
            cells = source.labels(own, keep=inputs.levels[name])
            clinical[name] = _known_levels(source, cells, inputs.levels[name], plan)
            unseen[name] = cells.notna() & clinical[name].isna()
            continue
        clinical[name] = typed_column(source, own)
        if clinical[name].dtype.kind != "f":
            raise DataError(
                f"{source.where(own)} was numeric in training, but holds"
                f" {listing(clinical[name].dropna().unique(), 3)}."
            )
    return pd.DataFrame(clinical, source.cells.index), pd.DataFrame(unseen, source.cells.index)


def _known_levels(source: TextTable, cells: pd.Series, levels: list[str], plan: Plan) -> pd.Series:
    label_of = {canonical(level): level for level in levels}
    labels = cells.map(
        lambda cell: cell if cell in levels else label_of.get(canonical(cell)), na_action="ignore"
    )
    unseen = cells[cells.notna() & labels.isna()]
    name = str(cells.name)
    if len(unseen):
        problem = (
            f"{source.where(name)} holds {listing(unseen.unique())} for {len(unseen)} patients"
            f" (first: {unseen.index[0]!r}), which training never saw"
        )
        if len(unseen) > max(5, cells.count() / 2) and not plan.options.waives("levels", name):
            raise DataError(
                f"{problem}. Recode it as {listing(levels, 12)}, or treat those values as missing"
                f" with --waive 'levels:{name}'."
            )
        plan.notes.append(f"{problem}. They are treated as missing.")
    return labels.astype(pd.CategoricalDtype(pd.Index(levels, dtype=object)))


def predictions_for(model: StudyModel, new: NewPatients) -> pd.DataFrame:
    columns = {"id": new.table.index.to_numpy(), "risk": model.predict(new.table, waive=UNCHECKED)}
    curves: dict[str, Any] = {"survival": model.predict_survival_function}
    if model.has_competing_events:
        curves["incidence"] = model.predict_cumulative_incidence
    for name, curve in curves.items() if model.gives_absolute_risk else ():
        values = curve(new.table, waive=UNCHECKED).T
        columns |= {f"{name}_{h.tag}": own for h, own in zip(model.horizons, values, strict=True)}
    predictions = pd.DataFrame(columns).assign(outside_training=new.marks)
    left_out = new.patients.excluded
    notes = [
        f"Left out ({reason}): {listing(ids, 10)}."
        for reason, ids in left_out.groupby(left_out.to_numpy()).groups.items()
    ]
    if not model.gives_absolute_risk:
        notes.append("This model has no hazard for its competing events, so it only ranks.")
    elif model.has_competing_events:
        notes.append("Incidence is the risk of the event. Survival is free of competing ones too.")
    if n_marked := sum(map(bool, new.marks)):
        notes.append(
            f"Patients with values that training hardly saw, or never: {n_marked:,}. The column"
            " outside_training names them."
        )
    predictions.attrs["notes"] = new.plan.notes + notes
    predictions.attrs["plan"] = new.plan.table().to_dict("records")
    return predictions
