"""A saved model's performance on another cohort."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from survrelief._types import Floats
from survrelief.data.cohort import Cohort, outcomes_of
from survrelief.data.events import COMPETING, EVENT
from survrelief.data.patients import person_columns
from survrelief.errors import DataError, listing
from survrelief.estimators.cox import CoxPH
from survrelief.metrics.concordance import compare_concordance, concordance
from survrelief.outcome import censored_at
from survrelief.study.absolute_risk import absolute_risk_tables
from survrelief.study.horizons import PER_YEAR, Horizon
from survrelief.study.inference import Estimate
from survrelief.study.model import StudyModel
from survrelief.study.new_patients import NewCohortOptions, NewPatients, read_new_patients
from survrelief.study.results import StudyResult, assemble
from survrelief.study.scoring import CLINICAL, COMBINED, FoldScores
from survrelief.study.splits import Split

_FEWEST_EVENTS = 5


def validation_cohort(model: StudyModel, options: NewCohortOptions) -> Cohort:
    """The patients who have an outcome and were not in training, with times in the model's unit."""
    new = read_new_patients(model.inputs, options)
    outcomes, _ = outcomes_of(new.patients.table, options)
    ids = new.table.index
    reasons = pd.Series(None, ids, dtype=object)
    reasons[(outcomes.time[ids].isna() | outcomes.kind[ids].isna()).to_numpy()] = "no outcome"
    reasons[model.roster.has_profiles(new.all_genes)] = "in training, by expression profile"
    notes = new.notes
    names = [
        ids,
        *(column[ids].fillna("") for column in person_columns(new.patients.table, options)),
    ]
    is_known = np.any([model.roster.has_ids(column) for column in names], axis=0)
    if is_known.any() and not options.ids_are_unrelated:
        reasons[is_known] = "in training, by id"
        notes = [
            *notes,
            (
                "If the two cohorts only happen to number their patients alike, add"
                " --ids-are-unrelated."
            ),
        ]
    kept = ids[reasons.isna()]
    kind = outcomes.kind[kept].to_numpy(dtype=object)
    if (n_events := np.sum(kind == EVENT)) < _FEWEST_EVENTS:
        left_out = "".join(
            f" {n:,} are left out ({reason})." for reason, n in reasons.value_counts().items()
        )
        raise DataError(
            f"Validation needs {_FEWEST_EVENTS} events among patients that the model was not"
            f" trained on, but {new.patients.table.name} has {n_events} among"
            f" {len(kept)}.{left_out} {' '.join(notes)}".strip()
        )
    new.patients.refuse_repeated_people(kept)
    excluded = pd.concat([new.patients.excluded, reasons.dropna()]).sort_index(kind="stable")
    return Cohort(
        new.table.loc[kept, model.inputs.clinical],
        new.table.loc[kept, model.inputs.genes].to_numpy(dtype=np.float32),
        model.inputs.genes,
        _in_model_unit(outcomes.time[kept].to_numpy(dtype=float), model, new),
        kind == EVENT,
        kind == COMPETING,
        outcomes.meanings,
        pd.DataFrame({"id": excluded.index, "reason": excluded.to_numpy()}),
        tuple(notes),
        options,
        new.patients.table,
        "log",
        None,
    )


def _in_model_unit(time: Floats, model: StudyModel, new: NewPatients) -> Floats:
    unit = new.patients.options.time_unit
    is_converted = bool(unit and model.time_unit)
    if unit and model.time_unit and unit != model.time_unit:
        time = time * PER_YEAR[model.time_unit] / PER_YEAR[unit]
    most = 9 if is_converted else 4
    if model.median_time > 0 and not 1 / most < np.median(time) / model.median_time < most:
        remedy = (
            "Check --time-unit."
            if model.time_unit
            else "Convert it to the training data's unit, or train with --time-unit."
        )
        raise DataError(
            f"The median time in {new.patients.table.name} comes to {np.median(time):.4g}"
            f" {model.time_unit or 'units'}, against {model.median_time:.4g} in training. {remedy}"
        )
    return time


def validate(model: StudyModel, cohort: Cohort) -> StudyResult:
    table, everyone = cohort.X, np.arange(len(cohort))
    if model.has_competing_events:
        cohort = replace(
            cohort,
            notes=(
                *cohort.notes,
                "The model was trained with competing events, so absolute risks are withheld.",
            ),
        )
    feature_sets = {COMBINED if len(cohort.gene_names) else CLINICAL: False} | (
        {CLINICAL: True} if model.clinical_estimators else {}
    )
    risks = {name: model.risks(table, is_clinical) for name, is_clinical in feature_sets.items()}
    scores = FoldScores(cohort, Split(1, 1, everyone[:0], everyone, 0))
    usable = [
        (k, h)
        for k, h in enumerate(model.horizons)
        if np.sum(cohort.event & (cohort.time <= h.time)) >= _FEWEST_EVENTS
    ]
    if not usable:
        raise DataError(
            f"Fewer than {_FEWEST_EVENTS} patients have an event by the model's horizons,"
            f" {listing(h.label for h in model.horizons)}. Check --time-unit."
        )
    horizons, rows = [], []
    for k, planned in usable:
        horizon = planned.within_follow_up(cohort.time, [everyone])
        if (longest := cohort.time.max()) < planned.time and not planned.is_whole_follow_up:
            horizon = replace(
                horizon,
                label=f"{longest:.4g} {model.time_unit or 'units'} (short of {planned.label})",
            )
        for name, is_clinical in feature_sets.items():
            survival = (
                np.full(len(cohort), np.nan)
                if model.has_competing_events
                else model.predict_survival_function(
                    table, times=[horizon.evaluation_time], clinical_only=is_clinical
                )[:, 0]
            )
            scores.add(
                horizon, {"model": "saved", "feature_set": name}, risks[name][:, k], survival
            )
        horizons.append(horizon)
        rows.append(_figures(cohort, horizon, [risk[:, k] for risk in risks.values()], len(usable)))
    tables = scores.tables()
    tables |= absolute_risk_tables(tables["predictions"], horizons)
    answer = [_sentence(row, len(cohort)) for row in rows]
    answer += [
        f"Too few events precede {h.label} to validate there."
        for k, h in enumerate(model.horizons)
        if k not in dict(usable)
    ]
    settings = cohort.options.scientific_settings() | {"time_unit": model.time_unit}
    return assemble("validation", {"horizons": rows, "answer": answer}, tables, cohort, settings)


def _figures(
    cohort: Cohort, horizon: Horizon, risks: list[Floats], n_horizons: int
) -> dict[str, Any]:
    time, event = censored_at(cohort.time, cohort.event, horizon.time)
    c = concordance(time, event, risks[0])
    slope = CoxPH(1e-6).fit(risks[0][:, None], cohort.outcome(np.arange(len(time)), horizon.time))
    row = horizon.describe() | {
        "n_events": int(event.sum()),
        "c": c.estimate,
        "c_ci": np.clip(Estimate(c.estimate, c.se, np.inf).interval(), 0, 1),
        "calibration_slope": slope.coef_[0],
    }
    if len(risks) > 1:
        gain = compare_concordance(
            time, event, risks[0], risks[1], confidence=1 - 0.05 / n_horizons
        )
        p_value = min(1.0, gain.p_value * n_horizons)
        row |= {
            "c_clinical": c.estimate - gain.delta,
            "c_combined": c.estimate,
            "delta": gain.delta,
            "delta_ci": gain.ci,
            "p_value": p_value,
            "genes_add_value": gain.delta > 0 and p_value < 0.05,
        }
    return row


def _sentence(row: dict[str, Any], n_patients: int) -> str:
    sentence = (
        f"At {row['label']}, the model reaches C = {row['c']:.3f} (95% interval"
        f" {row['c_ci'][0]:.3f} to {row['c_ci'][1]:.3f}) in {n_patients:,} new patients"
    )
    if "delta" in row:
        sentence += (
            f"; its genes change C by {row['delta']:+z.3f} ({row['delta_ci'][0]:+z.3f} to"
            f" {row['delta_ci'][1]:+z.3f})"
        )
    return sentence + "."
