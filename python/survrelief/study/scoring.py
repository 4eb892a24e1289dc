"""Rows of ``scores.csv`` and ``predictions.csv`` for one fold."""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from survrelief.base.types import Array, Floats, Table
from survrelief.data.outcome import Outcome
from survrelief.metrics.at_horizon import auc_of, brier_of
from survrelief.metrics.concordance import concordance_of
from survrelief.metrics.horizons import Horizon
from survrelief.prediction.risk_groups import scores_and_groups
from survrelief.prepare.cohort import Cohort
from survrelief.study.splits import Split

Tables: TypeAlias = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Predicted:
    """One model's predictions. Each part has the horizons first."""

    risks: Floats
    curves: Floats
    further: dict[str, Array]

    @classmethod
    def of(cls, model: Any, X: Table, horizons: list[Horizon], has_competing: bool) -> Self:
        """With no model, everyone has one risk."""
        withheld = np.full((len(horizons), 2, len(X)), np.nan)
        if model is None:
            return cls(np.zeros((len(horizons), len(X))), withheld, {})
        spans = hasattr(model, "predict_at_horizons") and len(horizons) > 1
        risks = (
            model.predict_at_horizons(X).T
            if spans
            else np.tile(model.predict(X), (len(horizons), 1))
        )
        further = scores_and_groups(model, X, risks, getattr(model, "risk_cuts_", None))
        if has_competing and not hasattr(model, "predict_cumulative_incidence"):
            return cls(risks, withheld, further)  # One minus its survival would overstate the risk.
        return cls(risks, predicted_curves(model, X, horizons, has_competing), further)

    def at(self, k: int) -> tuple[Floats, Floats, dict[str, Array]]:
        return self.risks[k], self.curves[k], {name: own[k] for name, own in self.further.items()}


def predicted_curves(
    model: Any, X: pd.DataFrame, horizons: list[Horizon], has_competing: bool
) -> Floats:
    """Horizons x (survival, incidence) x patients."""
    times = np.array([horizon.evaluation_time for horizon in horizons])
    survival = model.predict_survival_function(X, times=times)
    incidence = model.predict_cumulative_incidence(X, times) if has_competing else 1 - survival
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
        self._predictions: list[dict[str, Any]] = []

    def add(
        self,
        horizon: Horizon,
        labels: dict[str, Any],
        risk: Floats,
        curves: Floats | None = None,
        further: dict[str, Array] | None = None,
    ) -> None:
        """Score one model. ``curves`` holds survival and incidence at the evaluation time, which
        are NaN for a patient who has none; the AUC and Brier score are those of the others.
        Without it, no predictions are kept."""
        cohort = self._cohort
        split = self._split
        outcome = cohort.outcome[split.test].cut_at(horizon.time)
        harrell = concordance_of(outcome, risk)
        keys = {
            "horizon": horizon.time,
            **labels,
            "repeat": split.repeat,
            "fold": split.fold,
        } | split.labels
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
        has_risk = ~np.isnan(incidence)
        is_judged = has_risk.all() or np.any(outcome[has_risk].status_at(at) == 0)
        for name, measure in (("auc", auc_of), ("brier", brier_of)):
            row[name] = measure(outcome[has_risk], incidence[has_risk], at) if is_judged else np.nan
        values: dict[str, Any] = {"time": outcome.time, "event": outcome.event.astype(int)}
        if cohort.outcome.competing.any():
            values["competing"] = outcome.competing.astype(int)
        if outcome.entry is not None:
            values["entry"] = outcome.entry
        values |= {"risk": risk, "survival_time": at, "survival": survival, "incidence": incidence}
        self._predictions.append({"id": cohort.ids[split.test]} | keys | values | (further or {}))

    def tables(self) -> Tables:
        tables = {"scores": pd.DataFrame(self._scores)}
        if self._predictions:
            names = dict.fromkeys(name for part in self._predictions for name in part)
            n_rows = len(self._split.test)
            columns = {
                name: [
                    np.broadcast_to(part.get(name, np.nan), n_rows) for part in self._predictions
                ]
                for name in names
            }
            tables["predictions"] = pd.DataFrame(
                {name: np.concatenate(parts) for name, parts in columns.items()}
            )
        return tables
