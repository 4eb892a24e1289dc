"""A saved model's performance on another cohort."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from survrelief._types import Flags, Floats
from survrelief.cohort import Cohort
from survrelief.errors import DataError, listing
from survrelief.evaluation.absolute_risk import absolute_risk_tables
from survrelief.evaluation.inference import Estimate, interval_name
from survrelief.evaluation.scoring import CLINICAL, COMBINED, FoldScores
from survrelief.evaluation.splits import Split
from survrelief.horizons import PER_YEAR, Horizon
from survrelief.io.events import EVENT, read_outcomes
from survrelief.io.ids import person_names
from survrelief.io.reading import NO_OUTCOME, checked_cohort
from survrelief.metrics.concordance import compare_concordance, concordance
from survrelief.models.cox.model import CoxPH
from survrelief.outcome import censored_at
from survrelief.prediction.model import StudyModel
from survrelief.prediction.new_patients import (
    UNCHECKED,
    NewCohortOptions,
    NewPatients,
    read_new_patients,
)
from survrelief.storage.run_folder import StudyResult, assemble

_FEWEST_EVENTS = 5


def validation_cohort(model: StudyModel, options: NewCohortOptions) -> tuple[Cohort, list[str]]:
    """The patients who have an outcome and were not in training, with times in the model's unit;
    and a sentence for each way of recognising training patients."""
    new = read_new_patients(model, options)
    outcomes = read_outcomes(new.patients.measured())
    ids = new.table.index
    reasons = pd.Series(None, ids, dtype=object).mask(~outcomes.is_known, NO_OUTCOME)
    is_known_profile, by_profile = _overlap_by_profile(model, new)
    reasons[is_known_profile] = "in training, by expression profile"
    is_known_id, by_id = _overlap_by_id(model, new, options.ids_are_unrelated)
    reasons[is_known_id] = "in training, by id"
    if is_known_id.any():
        new.plan.notes.append(
            "If the two cohorts only happen to number their patients alike, add"
            " --ids-are-unrelated."
        )
    kept = ids[reasons.isna()]
    if (n_events := np.sum(outcomes.kind[kept] == EVENT)) < _FEWEST_EVENTS:
        left_out = "".join(
            f" {n:,} are left out ({reason})." for reason, n in reasons.value_counts().items()
        )
        raise DataError(
            f"Validation needs {_FEWEST_EVENTS} events among patients that the model was not"
            f" trained on, but {new.patients.table.name} has {n_events} among"
            f" {len(kept)}.{left_out} {' '.join(new.plan.notes)}".strip()
        )
    if n_marked := np.sum(pd.Series(new.marks, ids)[kept] != ""):
        new.plan.notes.append(
            f"Patients with values that training hardly saw, or never: {n_marked:,}."
        )
    cohort = checked_cohort(
        new.patients,
        outcomes,
        new.table.loc[kept, model.inputs.clinical],
        new.table.loc[kept, model.inputs.genes],
        reasons.dropna().sort_values(ascending=False, kind="stable"),
        new.plan,
    )
    return replace(cohort, time=_in_model_unit(cohort.time, model, new)), [by_id, by_profile]


def _overlap_by_id(model: StudyModel, new: NewPatients, is_waived: bool) -> tuple[Flags, str]:
    ids = new.patients.own_ids[new.table.index]
    if is_waived:
        return np.zeros(
            len(ids), dtype=bool
        ), "Ids were not compared with training's (--ids-are-unrelated)."
    names = [ids, *person_names(ids, new.patients.measured().cells)]
    is_known = np.any([model.roster.has_ids(column.fillna("")) for column in names], axis=0)
    return is_known, f"Ids were compared with training's, and {is_known.sum():,} matched."


def _overlap_by_profile(model: StudyModel, new: NewPatients) -> tuple[Flags, str]:
    profiles = model.roster.profiles
    values = new.genes_at_hand.reindex(columns=profiles.genes).to_numpy(dtype=np.float32, copy=True)
    values[np.isinf(values)] = np.nan
    n_genes = np.sum(~np.isnan(values).all(axis=0))
    is_known = profiles.matches(values) if n_genes else None
    if is_known is None:
        return np.zeros(len(values), dtype=bool), (
            f"Expression profiles were not compared with training's: the {n_genes} genes at hand"
            " cannot tell patients apart. A training patient under another id would go unnoticed."
        )
    return is_known, (
        f"Expression profiles were compared with training's on {n_genes} genes, and"
        f" {is_known.sum():,} matched."
    )


def _in_model_unit(time: Floats, model: StudyModel, new: NewPatients) -> Floats:
    options = new.plan.options
    unit = options.time_unit
    is_converted = bool(unit and model.time_unit)
    if unit and model.time_unit and unit != model.time_unit:
        time = time * PER_YEAR[model.time_unit] / PER_YEAR[unit]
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


def validate(model: StudyModel, cohort: Cohort, overlap_checks: list[str]) -> StudyResult:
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
    risks = {
        name: model.risks(table, is_clinical, waive=UNCHECKED)
        for name, is_clinical in feature_sets.items()
    }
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
    horizons, rows, unjudged = [], [], []
    for k, planned in usable:
        reached = planned.within_follow_up(cohort.time, cohort.event, [everyone])
        is_judged = planned.is_whole_follow_up or reached.evaluation_time == planned.time
        horizon = reached if is_judged else planned
        if (longest := cohort.time.max()) < planned.time and not planned.is_whole_follow_up:
            horizon = replace(
                horizon,
                label=f"{longest:.4g} {model.time_unit or 'units'} (short of {planned.label})",
            )
        if not is_judged:
            unjudged.append(planned)
        for name, is_clinical in feature_sets.items():
            survival = np.full(len(cohort), np.nan)
            if is_judged and not model.has_competing_events:
                survival = model.predict_survival_function(
                    table,
                    times=[horizon.evaluation_time],
                    clinical_only=is_clinical,
                    waive=UNCHECKED,
                )[:, 0]
            scores.add(
                horizon, {"model": "saved", "feature_set": name}, risks[name][:, k], survival
            )
        horizons.append(horizon)
        rows.append(_figures(cohort, horizon, [risk[:, k] for risk in risks.values()], len(usable)))
    tables = scores.tables()
    tables["scores"].loc[tables["scores"]["horizon"].isin([h.time for h in unjudged]), "auc"] = (
        np.nan
    )
    tables |= absolute_risk_tables(tables["predictions"], horizons)
    answer = [_sentence(row, cohort.count(), len(rows)) for row in rows]
    answer += [
        f"Too few patients are followed to {h.label} to judge calibration or accuracy there."
        for h in unjudged
    ]
    answer += [
        f"Too few events precede {h.label} to validate there."
        for k, h in enumerate(model.horizons)
        if k not in dict(usable)
    ]
    settings = cohort.options.scientific_settings() | {"time_unit": model.time_unit}
    findings = {
        "horizons": rows,
        "answer": [*answer, " ".join(overlap_checks)],
        "overlap_checks": overlap_checks,
        "has_competing_model": model.has_competing_events,
    }
    return assemble("validation", findings, tables, cohort, settings)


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
            "confidence": 1 - 0.05 / n_horizons,
            "p_value": p_value,
            "genes_add_value": gain.delta > 0 and p_value < 0.05,
        }
    return row


def _sentence(row: dict[str, Any], n_patients: int, n_horizons: int) -> str:
    sentence = (
        f"At {row['label']}, the model reaches C = {row['c']:.3f} (95% interval"
        f" {row['c_ci'][0]:.3f} to {row['c_ci'][1]:.3f}) in {n_patients:,} new patients"
    )
    if "delta" in row:
        sentence += (
            f"; its genes change C by {row['delta']:+z.3f} ({interval_name(n_horizons)}"
            f" {row['delta_ci'][0]:+z.3f} to"
            f" {row['delta_ci'][1]:+z.3f})"
        )
    return sentence + "."
