"""Calibration, decision curves and risk groups, from held-out predictions."""

import numpy as np
import pandas as pd

from survrelief.cohort import Cohort
from survrelief.evaluation.scoring import Tables
from survrelief.metrics.at_horizon import net_benefit
from survrelief.metrics.kaplan_meier import KaplanMeier

RISK_GROUPS = ("low", "middle", "high")
_EVENTS_PER_GROUP = 25
"""In a calibration plot. That many give an observed risk to within about 40% of itself."""


def risk_groups(predictions: pd.DataFrame) -> pd.Series:
    """Thirds of risk within each fold, since different fits are not on one scale."""
    by_fold = predictions.groupby(["repeat", "fold"])["risk"]
    share = (by_fold.rank() - 0.5) / by_fold.transform("size")
    return pd.Series(np.take(RISK_GROUPS, (3 * share).astype(int)), predictions.index)


def absolute_risk_tables(cohort: Cohort, predictions: pd.DataFrame) -> Tables:
    """From one prediction per row, horizon and feature set, where survival is not withheld."""
    is_counted = predictions["id"].isin(cohort.ids[cohort.is_first_row])
    judged = predictions[is_counted].dropna(subset="incidence")
    calibration = []
    decisions = []
    for (horizon, at, name), rows in judged.groupby(["horizon", "survival_time", "feature_set"]):
        outcome = cohort.outcome[cohort.clinical.index.get_indexer(rows["id"])].cut_at(horizon)
        risk = rows["incidence"].to_numpy()
        keys = {"horizon": horizon, "feature_set": name}
        n_groups = np.clip(outcome.event.sum() // _EVENTS_PER_GROUP, 3, 10)
        for group in np.array_split(np.argsort(risk, kind="stable"), n_groups):
            curve = KaplanMeier.of_events(outcome[group])
            estimate = curve.risk_by(at)
            if (
                outcome.time[group].max() < at and curve.steps[-1] > 0
            ):  # Nobody is followed so long.
                estimate = (np.nan, np.nan, np.nan)
            observed = dict(zip(("observed", "ci_low", "ci_high"), estimate, strict=True))
            size = {"n_patients": len(group), "predicted": risk[group].mean()}
            calibration.append(keys | size | observed)
        for threshold in np.arange(1, 91) / 100:
            benefit = {
                "net_benefit": net_benefit(outcome, risk >= threshold, at, threshold),
                "treat_all": net_benefit(outcome, risk >= 0, at, threshold),
            }
            decisions.append(keys | {"threshold": threshold} | benefit)
    if not calibration:
        return {}
    return {"calibration": pd.DataFrame(calibration), "decision_curves": pd.DataFrame(decisions)}
