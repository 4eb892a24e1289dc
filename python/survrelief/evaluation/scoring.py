"""Rows of ``scores.csv`` and ``predictions.csv`` for one fold."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from survrelief._types import Floats
from survrelief.cohort import Cohort
from survrelief.evaluation.splits import Split
from survrelief.horizons import Horizon
from survrelief.metrics.at_horizon import brier_score, time_dependent_auc
from survrelief.metrics.concordance import concordance_of

Tables: TypeAlias = dict[str, pd.DataFrame]


class FoldScores:
    """Collects held-out results. Each fold is scored alone: risks from different fits are not on
    one scale, and pooling them can rank patients by their fold."""

    def __init__(self, cohort: Cohort, split: Split) -> None:
        self._cohort = cohort
        self._split = split
        self._scores: list[dict[str, Any]] = []
        self._predictions: list[pd.DataFrame] = []

    def add(
        self, horizon: Horizon, labels: dict[str, Any], risk: Floats, survival: Floats | None = None
    ) -> None:
        """Score one model. With ``survival`` at the evaluation time, its predictions are kept."""
        cohort = self._cohort
        split = self._split
        at = horizon.evaluation_time
        outcome = cohort.outcome[split.test].cut_at(horizon.time)
        time = outcome.time
        event = outcome.event
        harrell = concordance_of(outcome, risk)
        keys = {"horizon": horizon.time, **labels, "repeat": split.repeat, "fold": split.fold}
        row = keys | {
            "n_train": len(split.train),
            "n_test": len(split.test),
            "n_events": int(np.sum(event & cohort.is_first_row[split.test])),
            "concordant": harrell.concordant,
            "discordant": harrell.discordant,
            "tied_risk": harrell.tied_risk,
            "c_harrell": harrell.estimate,
            "c_uno": concordance_of(outcome, risk, "uno").estimate,
        }
        self._scores.append(row)
        if survival is None:
            return
        # One minus survival would overstate the risk of an event that others can rule out.
        is_withheld = cohort.outcome.competing.any() or np.isnan(survival).any()
        row["auc"] = time_dependent_auc(time, event, risk, at)
        row["brier"] = np.nan if is_withheld else brier_score(time, event, survival, at)
        values = {
            "time": time,
            "event": event.astype(int),
            "risk": risk,
            "survival_time": at,
            "survival": np.nan if is_withheld else survival,
        }
        self._predictions.append(pd.DataFrame({"id": cohort.ids[split.test]} | keys | values))

    def tables(self) -> Tables:
        tables = {"scores": pd.DataFrame(self._scores)}
        if self._predictions:
            tables["predictions"] = pd.concat(self._predictions, ignore_index=True)
        return tables
