"""Calibration, accuracy, decision curves and risk groups, from held-out predictions."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from survrelief._types import Floats
from survrelief.cohort import Cohort
from survrelief.evaluation.hazard_ratios import HELD_OUT_VARIANCE, cox_rows
from survrelief.evaluation.inference import Estimate, corrected_mean
from survrelief.evaluation.scoring import RISK_GROUPS, Tables
from survrelief.metrics.at_horizon import accuracy_with_errors, net_benefits
from survrelief.metrics.calibration import CalibrationFit, observed_over_expected
from survrelief.metrics.group_tests import compare_groups
from survrelief.metrics.kaplan_meier import KaplanMeier
from survrelief.outcome import Outcome

TABLES = (
    "calibration",
    "calibration_curves",
    "calibration_summary",
    "decision_curves",
    "risk_groups",
)
_EVENTS_PER_GROUP = 25
"""In a calibration plot. That many give an observed risk to within about 40% of itself."""
_FEWEST_EVENTS_FOR_A_CURVE = 15
_THRESHOLDS = np.arange(1, 91) / 100
Rows = Iterator[tuple[str, dict[str, Any]]]
"""Each with its table's name."""


def absolute_risk_tables(
    cohort: Cohort, predictions: pd.DataFrame, scores: pd.DataFrame | None = None
) -> Tables:
    """From one prediction per row, horizon and feature set. If they come from several folds, those
    folds' ``scores`` give the AUC and the Brier score."""
    is_counted = predictions["id"].isin(cohort.ids[cohort.is_first_row])
    tables = defaultdict(list)
    for (horizon, at, name), rows in predictions[is_counted].groupby(
        ["horizon", "survival_time", "feature_set"]
    ):
        outcome = cohort.outcome[cohort.clinical.index.get_indexer(rows["id"])].cut_at(horizon)
        risk = rows["incidence"].to_numpy()
        parts = (
            [_risk_groups(outcome, rows, at, 1 if scores is None else HELD_OUT_VARIANCE)]
            if "risk_group" in rows and rows["risk_group"].notna().all()
            else []
        )
        if not np.isnan(risk).any():
            folds = (
                None
                if scores is None
                else scores[(scores["horizon"] == horizon) & (scores["feature_set"] == name)]
            )
            parts += [
                _calibration(outcome, risk, at),
                _summary(outcome, risk, at, folds),
                _decisions(outcome, risk, at),
            ]
        for table, row in (row for part in parts for row in part):
            tables[table].append({"horizon": horizon, "feature_set": name} | row)
    return {name: pd.DataFrame(rows) for name, rows in tables.items()}


def _named(name: str, figures: Any) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), figures, strict=True))


def _observed(outcome: Outcome, at: float) -> dict[str, float]:
    curve = KaplanMeier.of_events(outcome)
    is_followed = outcome.time.max() >= at or curve.steps[-1] == 0
    return dict(
        zip(
            ("observed", "ci_low", "ci_high"),
            curve.risk_by(at) if is_followed else [np.nan] * 3,
            strict=True,
        )
    )


def _calibration(outcome: Outcome, risk: Floats, at: float) -> Rows:
    n_groups = np.clip(outcome.event.sum() // _EVENTS_PER_GROUP, 3, 10)
    for group in np.array_split(np.argsort(risk, kind="stable"), n_groups):
        yield (
            "calibration",
            {"n_patients": len(group), "predicted": risk[group].mean()}
            | _observed(outcome[group], at),
        )


def _summary(outcome: Outcome, risk: Floats, at: float, folds: pd.DataFrame | None) -> Rows:
    row = {"time": at, "expected": risk.mean(), "observed": _observed(outcome, at)["observed"]}
    row |= _named("observed_over_expected", observed_over_expected(outcome, risk, at))
    row |= _named("slope", [np.nan] * 3) | {"mean_absolute_error": np.nan}
    if outcome.cut_at(at).event.sum() >= _FEWEST_EVENTS_FOR_A_CURVE and np.ptp(risk) > 0:
        row |= _named("slope", CalibrationFit.of(outcome, risk, at, False).slope())
        smooth = CalibrationFit.of(outcome, risk, at, True)
        row["mean_absolute_error"] = np.abs(smooth.observed(risk)[0] - risk).mean()
        grid = np.linspace(np.quantile(risk, 0.01), np.quantile(risk, 0.99), 30)
        for point in zip(grid, *smooth.observed(grid), strict=True):
            yield (
                "calibration_curves",
                dict(zip(("predicted", "observed", "ci_low", "ci_high"), point, strict=True)),
            )
    for name, (value, se) in accuracy_with_errors(outcome, risk, at).items():
        estimate = Estimate(value, se, np.inf)
        if folds is not None and folds[name].count() > 1:
            estimate = corrected_mean(folds[name].dropna(), folds["fold"].max())
        row |= _named(name, [estimate.value, *np.clip(estimate.interval(), 0, 1)])
    yield "calibration_summary", row


def _decisions(outcome: Outcome, risk: Floats, at: float) -> Rows:
    benefits = (net_benefits(outcome, own, at, _THRESHOLDS) for own in (risk, np.ones(len(risk))))
    for row in zip(_THRESHOLDS, *benefits, strict=True):
        yield (
            "decision_curves",
            dict(zip(("threshold", "net_benefit", "treat_all"), row, strict=True)),
        )


def _risk_groups(outcome: Outcome, rows: pd.DataFrame, at: float, variance_factor: float) -> Rows:
    group = rows["risk_group"].to_numpy()
    names = [name for name in RISK_GROUPS if name in group]
    p_value = compare_groups(outcome, pd.factorize(group)[0], variance_factor)[1]
    ratios = cox_rows(
        outcome,
        (group[:, None] == np.array(names[1:], dtype=object)).astype(float),
        np.zeros(len(names) - 1),
    )
    is_judged = rows["incidence"].notna().all()
    for name, ratio in zip(names, [{}, *ratios], strict=True):
        own = group == name
        row = {
            "group": name,
            "n_patients": own.sum(),
            "n_events": outcome.event[own].sum(),
            "predicted": rows["incidence"][own].mean(),
        }
        observed = _observed(outcome[own], at if is_judged else np.inf)
        ratio = _named(
            "hazard_ratio",
            [ratio.get(key, np.nan) for key in ("hazard_ratio", "ci_low", "ci_high")],
        )
        yield "risk_groups", row | observed | ratio | {"p_value": p_value}
