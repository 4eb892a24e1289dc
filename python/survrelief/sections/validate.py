"""A saved model's performance on another cohort, which is one split with no training rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from survrelief.base.errors import DataError, listing
from survrelief.metrics.horizons import Horizon, short_number
from survrelief.metrics.inference import Estimate
from survrelief.prediction.model import StudyModel
from survrelief.prepare.cohort import Cohort
from survrelief.study import absolute_risk
from survrelief.study.arms import CLINICAL, COMBINED, Arm
from survrelief.study.contrasts import Contrast, HeldOut
from survrelief.study.crippled import why_crippled
from survrelief.study.protocol import Findings
from survrelief.study.scoring import FoldScores
from survrelief.study.splits import Split
from survrelief.study.validation_cohort import FEWEST_EVENTS
from survrelief.study.validation_measures import ValidationMeasures

SAVED = "saved"
TABLES = ("scores", "predictions", *absolute_risk.TABLES)


def validate(
    model: StudyModel,
    cohort: Cohort,
    name: str = SAVED,
    repeat: int = 1,
    adjusts_for_horizons: bool = True,
) -> Findings:
    """``name`` and ``repeat`` label its rows in the scores and predictions."""
    outcome = cohort.outcome
    usable = [h for h in model.horizons if outcome.cut_at(h.time).event.sum() >= FEWEST_EVENTS]
    if not usable:
        raise DataError(
            f"Fewer than {FEWEST_EVENTS} patients have an event by the model's horizons,"
            f" {listing(h.label for h in model.horizons)}. Check --time-unit."
        )
    has_genes = len(model.inputs.genes) > 0
    baseline = Arm(name, CLINICAL) if model.clinical_estimator and has_genes else None
    withheld = _why_withheld(model, cohort) if baseline else None
    baseline = None if withheld else baseline
    contrast = Contrast(baseline, Arm(name, COMBINED if has_genes else CLINICAL))
    everyone = np.arange(len(cohort))
    scores = FoldScores(cohort, Split(repeat, repeat, everyone[:0], everyone, 0))
    reached = {h: h.within_follow_up(outcome, [everyone]) for h in usable}
    unjudged = [h for h in usable if not h.is_whole_follow_up and reached[h] != h]
    horizons = [_as_followed(h, cohort) if h in unjudged else reached[h] for h in usable]
    table = cohort.X
    has_competing = bool(outcome.competing.any())
    # A risk with competing events and one without them are different quantities.
    is_comparable = model.gives_absolute_risk and model.has_competing_events == has_competing
    for arm in filter(None, (contrast.arm, baseline)):
        predictor = model.predictor(table, clinical_only=arm is baseline)
        risks = predictor.risks
        curves = np.full((len(horizons), 2, len(cohort)), np.nan)
        if is_comparable:
            times = np.array([horizon.evaluation_time for horizon in horizons])
            survival = predictor.survival(times)
            incidence = predictor.incidence(times) if has_competing else 1 - survival
            curves = np.stack([survival.T, incidence.T], axis=1)
        curves[[planned in unjudged for planned in usable]] = np.nan
        further = {} if arm is baseline else predictor.scores_and_groups()
        for planned, horizon, own in zip(usable, horizons, curves, strict=True):
            k = model.horizons.index(planned)
            columns = {name: values[k] for name, values in further.items()}
            scores.add(horizon, arm.labels, risks[:, k], own, columns)
    tables = scores.tables()
    marks = cohort.marks
    if marks:
        ids = tables["predictions"]["id"]
        rows = cohort.clinical.index.get_indexer(ids)
        tables["predictions"]["outside_training"] = marks.outside.to_numpy()[rows]
        tables["predictions"]["missing"] = marks.missing.to_numpy()[rows]
    held_out = {h: HeldOut.at(h, cohort, tables["predictions"]) for h in horizons}
    summary = {
        "horizons": [
            _figures(contrast, held_out[h], h, len(horizons) if adjusts_for_horizons else 1)
            for h in horizons
        ],
        "too_few_followed": [h.label for h in unjudged],
        "too_few_events": [h.label for h in model.horizons if h not in usable],
        "has_competing_model": model.has_competing_events,
        "has_comparable_risks": is_comparable,
        "has_risk_groups": model.risk_cuts is not None,
        "curve_start": getattr(model.estimator, "curve_start_", 0),
        "is_ranked_by_cohort": model.inputs.is_ranked_by_cohort,
        "is_standardized": bool(marks and marks.is_standardized),
        "imputed_share": model.share_of(marks.absent_genes) if marks else 0.0,
        "gain_withheld": withheld,
    }
    return Findings(
        summary, tables | absolute_risk.absolute_risk_tables(cohort, tables["predictions"])
    )


def _why_withheld(model: StudyModel, cohort: Cohort) -> str | None:
    if cohort.marks is None:
        return None
    columns = {
        name: column for name, column in model.inputs.columns.items() if name != model.strata
    }
    return why_crippled(
        cohort.marks.losses[list(columns)].mean().to_dict(),
        {name: column.missing_share for name, column in columns.items()},
        model.clinical_shares,
    )


def _as_followed(horizon: Horizon, cohort: Cohort) -> Horizon:
    longest = cohort.outcome.time.max()
    label = f"{short_number(longest, 3)} {cohort.time_unit or 'units'} (short of {horizon.label})"
    return replace(horizon, label=label) if longest < horizon.time else horizon


def _figures(
    contrast: Contrast, held_out: HeldOut, horizon: Horizon, n_horizons: int
) -> dict[str, Any]:
    ((rows, c),) = held_out.by_split(contrast.arm)
    se = np.sqrt(held_out.jackknife_variance(rows, c.influence))
    row = horizon.describe() | {
        "n_events": held_out.cohort.count(held_out.outcome.event),
        "c": c.estimate,
        "c_ci": np.clip(Estimate(c.estimate, se, np.inf).interval(), 0, 1),
        **ValidationMeasures.of(held_out.cohort, held_out.of(contrast.arm)).fields(),
    }
    has_gain = contrast.baseline or not held_out.cohort.clinical.shape[1]
    return row | (contrast.verdict(held_out, horizon, n_horizons) if has_gain else {})
