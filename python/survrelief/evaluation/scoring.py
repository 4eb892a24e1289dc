"""Rows of ``scores.csv`` and ``predictions.csv`` for one fold."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from survrelief._types import Floats
from survrelief.cohort import Cohort
from survrelief.evaluation.splits import Split
from survrelief.horizons import Horizon
from survrelief.metrics.at_horizon import auc_of, brier_of
from survrelief.metrics.concordance import concordance_of
from survrelief.outcome import Outcome

Tables: TypeAlias = dict[str, pd.DataFrame]


def predicted_curves(
    model: Any, X: pd.DataFrame, horizons: list[Horizon], has_competing: bool, **how: Any
) -> Floats:
    """Horizons x (survival, incidence) x patients."""
    times = np.array([horizon.evaluation_time for horizon in horizons])
    survival = model.predict_survival_function(X, times=times, **how)
    incidence = (
        model.predict_cumulative_incidence(X, times, **how) if has_competing else 1 - survival
    )
    return np.stack([survival.T, incidence.T], axis=1)


def outcome_of(predictions: pd.DataFrame) -> Outcome:
    """From some rows of ``predictions.csv``."""
    flags = (predictions.reindex(columns=["event", "competing"]) == 1).to_numpy().T
    entry = predictions["entry"].to_numpy() if "entry" in predictions else None
    return Outcome(predictions["time"].to_numpy(), flags[0], flags[1], entry)


class FoldScores:
    """Collects held-out results. Each fold is scored alone: risks from different fits are not on
    one scale, and pooling them can rank patients by their fold."""

    def __init__(self, cohort: Cohort, split: Split) -> None:
        self._cohort = cohort
        self._split = split
        self._scores: list[dict[str, Any]] = []
        self._predictions: list[pd.DataFrame] = []

    def add(
        self, horizon: Horizon, labels: dict[str, Any], risk: Floats, curves: Floats | None = None
    ) -> None:
        """Score one model. ``curves`` holds survival and incidence at the evaluation time, which
        are NaN if they are withheld. Without it, no predictions are kept."""
        cohort = self._cohort
        split = self._split
        outcome = cohort.outcome[split.test].cut_at(horizon.time)
        harrell = concordance_of(outcome, risk)
        keys = {"horizon": horizon.time, **labels, "repeat": split.repeat, "fold": split.fold}
        row = keys | {
            "n_train": len(split.train),
            "n_test": len(split.test),
            "n_events": int(np.sum(outcome.event & cohort.is_first_row[split.test])),
            "concordant": harrell.concordant,
            "discordant": harrell.discordant,
            "tied_risk": harrell.tied_risk,
            "c_harrell": harrell.estimate,
            "c_uno": concordance_of(outcome, risk, "uno").estimate,
        }
        self._scores.append(row)
        if curves is None:
            return
        survival, incidence = curves
        at = horizon.evaluation_time
        is_withheld = np.isnan(incidence).any()
        row["auc"] = np.nan if is_withheld else auc_of(outcome, incidence, at)
        row["brier"] = np.nan if is_withheld else brier_of(outcome, incidence, at)
        values: dict[str, Any] = {"time": outcome.time, "event": outcome.event.astype(int)}
        if cohort.outcome.competing.any():
            values["competing"] = outcome.competing.astype(int)
        if outcome.entry is not None:
            values["entry"] = outcome.entry
        values |= {"risk": risk, "survival_time": at, "survival": survival, "incidence": incidence}
        self._predictions.append(pd.DataFrame({"id": cohort.ids[split.test]} | keys | values))

    def tables(self) -> Tables:
        tables = {"scores": pd.DataFrame(self._scores)}
        if self._predictions:
            tables["predictions"] = pd.concat(self._predictions, ignore_index=True)
        return tables
