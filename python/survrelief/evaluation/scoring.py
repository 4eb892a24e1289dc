"""Rows of ``scores.csv`` and ``predictions.csv`` for one fold."""

from typing import Any

import numpy as np
import pandas as pd

from survrelief._types import Floats
from survrelief.cohort import Cohort
from survrelief.evaluation.splits import Split
from survrelief.execution.tasks import Tables
from survrelief.horizons import Horizon
from survrelief.metrics.at_horizon import brier_score, time_dependent_auc
from survrelief.metrics.concordance import Method, concordance
from survrelief.outcome import censored_at

CLINICAL, COMBINED, SIGNATURE = "clinical", "clinical+genes", "clinical+signature"
_MEASURES: tuple[Method, ...] = ("harrell", "uno")
_FEWEST_CLUSTERS = 10


class FoldScores:
    """Collects held-out results. Each fold is scored alone: risks from different fits are not on
    one scale, and pooling them can rank patients by their fold."""

    def __init__(self, cohort: Cohort, split: Split) -> None:
        self._cohort, self._split = cohort, split
        self._scores: list[dict[str, Any]] = []
        self._predictions: list[pd.DataFrame] = []

    def add(
        self,
        horizon: Horizon,
        labels: dict[str, Any],
        risk: Floats,
        survival: Floats | None = None,
        baseline_risk: Floats | None = None,
    ) -> None:
        """Score one model. With ``survival`` at the evaluation time, its predictions are kept. With
        ``baseline_risk``, so is the jackknife standard error of its gain over that."""
        cohort, split, at = self._cohort, self._split, horizon.evaluation_time
        time, event = censored_at(cohort.time[split.test], cohort.event[split.test], horizon.time)
        c = {
            measure: concordance(time, event, risk, method=measure, n_jobs=1)
            for measure in _MEASURES
        }
        keys = {"horizon": horizon.time, **labels, "repeat": split.repeat, "fold": split.fold}
        row = keys | {
            "n_train": len(split.train),
            "n_test": len(split.test),
            "n_events": int(np.sum(event & cohort.is_first_row[split.test])),
            "concordant": c["harrell"].concordant,
            "discordant": c["harrell"].discordant,
            "tied_risk": c["harrell"].tied_risk,
            "c_harrell": c["harrell"].estimate,
            "c_uno": c["uno"].estimate,
        }
        self._scores.append(row)
        if baseline_risk is not None:
            for measure in _MEASURES:
                baseline = concordance(time, event, baseline_risk, method=measure, n_jobs=1)
                row[f"gain_se_{measure}"] = self._jackknife_se(
                    c[measure].influence - baseline.influence
                )
        if survival is None:
            return
        # One minus survival would overstate the risk of an event that others can rule out.
        is_withheld = cohort.competing.any() or np.isnan(survival).any()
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

    def _jackknife_se(self, influence: Floats) -> float:
        """Rows of one patient count as one; a fold of a few whole sites counts its patients."""
        if self._cohort.groups is not None:
            clusters, place = np.unique(self._cohort.groups[self._split.test], return_inverse=True)
            if len(clusters) >= _FEWEST_CLUSTERS:
                influence = np.bincount(place, influence).astype(float)
        return float(np.sqrt(np.sum(influence**2)))

    def tables(self) -> Tables:
        tables = {"scores": pd.DataFrame(self._scores)}
        if self._predictions:
            tables["predictions"] = pd.concat(self._predictions, ignore_index=True)
        return tables
