"""Reads a validation cohort, and leaves out the model's own training patients."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from survrelief._types import Floats
from survrelief.blocks import Block
from survrelief.cohort import Cohort
from survrelief.errors import DataError
from survrelief.horizons import in_unit
from survrelief.io.events import EVENT, read_outcomes
from survrelief.io.ids import person_names
from survrelief.io.reading import NO_OUTCOME, checked_predictors
from survrelief.prediction.model import StudyModel
from survrelief.prediction.new_patients import NewPatients, read_new_patients
from survrelief.settings.reading import NewCohortOptions

FEWEST_EVENTS = 5


def validation_cohort(
    model: StudyModel, options: NewCohortOptions
) -> tuple[Cohort, dict[str, Any]]:
    """The patients who have an outcome and were not in training, with times in the model's unit;
    and the summary's ``overlap``, how many each check recognised or None if it did not run, and its
    ``imputed_share``."""
    new = read_new_patients(model, options)
    table = new.patients.measured()
    outcomes = read_outcomes(table)
    ids = new.table.index
    reasons = pd.Series(None, ids, dtype=object).mask(~outcomes.is_known, NO_OUTCOME)
    known = model.training_patients
    profiles = new.genes_at_hand.reindex(columns=known.profiles.genes).to_numpy(
        np.float32, copy=True
    )
    profiles[np.isinf(profiles)] = np.nan
    n_genes = np.sum(~np.isnan(profiles).all(axis=0))
    overlap = {"by_id": None, "by_profile": None, "n_genes": n_genes}
    if n_genes and (is_known := known.profiles.matches(profiles)) is not None:
        reasons[is_known] = "in training, by expression profile"
        overlap["by_profile"] = is_known.sum()
    if not options.ids_are_unrelated:
        own = new.patients.own_ids[ids]
        names = [own, *person_names(own, table.cells)]
        is_named = np.any([known.has_ids(column.fillna("")) for column in names], axis=0)
        reasons[is_named] = "in training, by id"
        overlap["by_id"] = is_named.sum()
    notes = new.plan.notes
    if overlap["by_id"]:
        notes.append(
            "If the cohorts only happen to number patients alike, add --ids-are-unrelated."
        )
    kept = ids[reasons.isna()]
    if (n_events := np.sum(outcomes.kind[kept] == EVENT)) < FEWEST_EVENTS:
        counts = reasons.value_counts().items()
        left_out = "".join(f" {n:,} are left out ({reason})." for reason, n in counts)
        raise DataError(
            f"Validation needs {FEWEST_EVENTS} events among patients that the model was not trained"
            f" on, but {table.name} has {n_events} among {len(kept)}.{left_out} {' '.join(notes)}"
        )
    if n_marked := np.sum(pd.Series(new.marks, ids)[kept] != ""):
        notes.append(f"Patients with values that training hardly saw, or never: {n_marked:,}.")
    inputs = model.inputs
    blocks = {
        name: Block(new.table.loc[kept, own.genes].to_numpy(np.float32), own.genes)
        for name, own in inputs.blocks.items()
        if len(own.genes)
    }
    clinical = new.table.loc[kept, inputs.clinical]
    reasons = reasons.dropna().sort_values(ascending=False, kind="stable")
    reading = checked_predictors(
        new.patients, outcomes, clinical, blocks, reasons, new.plan, model.strata, {}
    )
    seen = reading.outcome
    entry = None if seen.entry is None else in_unit(seen.entry, options.time_unit, model.time_unit)
    outcome = replace(seen, time=_in_model_unit(seen.time, model, new), entry=entry)
    return replace(Cohort.of(reading), outcome=outcome, time_unit=model.time_unit), {
        "overlap": overlap,
        "imputed_share": new.absent_share,
    }


def _in_model_unit(time: Floats, model: StudyModel, new: NewPatients) -> Floats:
    options = new.plan.options
    unit = options.time_unit
    is_converted = bool(unit and model.time_unit)
    time = in_unit(time, unit, model.time_unit)
    most = 9 if is_converted else 4
    is_like_training = (
        not model.median_time or 1 / most < np.median(time) / model.median_time < most
    )
    if not is_like_training and not options.waives("units", options.time or ""):
        remedy = (
            "Check --time-unit."
            if model.time_unit
            else "Convert it to the training data's unit, or train with --time-unit."
        )
        raise DataError(
            f"The median time in {new.patients.table.name} comes to {np.median(time):.4g}"
            f" {model.time_unit or 'units'}, against {model.median_time:.4g} in training. {remedy}"
            f" If it is right as it is, add --waive 'units:{options.time}'."
        )
    return time
