"""Calibration, decision curves and risk groups, from held-out predictions."""

import numpy as np
import pandas as pd

from survrelief.execution.tasks import Tables
from survrelief.horizons import Horizon
from survrelief.metrics.at_horizon import net_benefit, observed_risk

RISK_GROUPS = ("low", "middle", "high")


def risk_groups(predictions: pd.DataFrame) -> pd.Series:
    """Thirds of risk within each fold, since different fits are not on one scale."""
    by_fold = predictions.groupby(["repeat", "fold"])["risk"]
    share = (by_fold.rank() - 0.5) / by_fold.transform("size")
    return pd.Series(np.take(RISK_GROUPS, (3 * share).astype(int)), predictions.index)


def absolute_risk_tables(predictions: pd.DataFrame, horizons: list[Horizon]) -> Tables:
    """From one prediction per patient, horizon and feature set, where survival is not withheld."""
    predictions = predictions.dropna(subset="survival")
    if predictions.empty:
        return {}
    calibration, decisions = [], []
    for horizon in horizons:
        at = horizon.evaluation_time
        for feature_set, rows in predictions[predictions["horizon"] == horizon.time].groupby(
            "feature_set"
        ):
            time, event, risk = (
                rows["time"].to_numpy(),
                rows["event"].to_numpy() == 1,
                1 - rows["survival"].to_numpy(),
            )
            keys = {"horizon": horizon.time, "feature_set": feature_set}
            for group in np.array_split(
                np.argsort(risk, kind="stable"), np.clip(event.sum() // 25, 3, 10)
            ):
                estimate = observed_risk(time[group], event[group], at)
                if time[group].max() < at and estimate[0] < 1:  # Nobody in it is followed so long.
                    estimate = (np.nan, np.nan, np.nan)
                observed = dict(zip(("observed", "ci_low", "ci_high"), estimate, strict=True))
                calibration.append(
                    keys | {"n_patients": len(group), "predicted": risk[group].mean()} | observed
                )
            for threshold in np.arange(1, 91) / 100:
                benefit = {
                    name: net_benefit(time, event, risk >= cut, at, threshold)
                    for name, cut in (("net_benefit", threshold), ("treat_all", 0))
                }
                decisions.append(keys | {"threshold": threshold} | benefit)
    return {"calibration": pd.DataFrame(calibration), "decision_curves": pd.DataFrame(decisions)}
