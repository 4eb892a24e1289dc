"""Rows of ``scores.csv`` and ``predictions.csv`` for one fold."""

from typing import Any

import numpy as np
import pandas as pd

from survrelief._types import Floats
from survrelief.data.cohort import Cohort
from survrelief.metrics.concordance import concordance
from survrelief.outcome import censored_at
from survrelief.study.horizons import Horizon
from survrelief.study.runner import Tables
from survrelief.study.splits import Split


class FoldScores:
    """Collects held-out results. Each fold is scored alone: risks from different fits are not on
    one scale, and pooling them can rank patients by their fold."""

    def __init__(self, cohort: Cohort, split: Split) -> None:
        self._cohort, self._split = cohort, split
        self._scores: list[dict[str, Any]] = []
        self._predictions: list[pd.DataFrame] = []

    def add(
        self, horizon: Horizon, labels: dict[str, Any], risk: Floats, survival: Floats | None = None
    ) -> None:
        """Score one model. Its predictions are kept if ``survival`` at the horizon is given."""
        split = self._split
        time, event = censored_at(
            self._cohort.time[split.test], self._cohort.event[split.test], horizon.time
        )
        harrell = concordance(time, event, risk, n_jobs=1)
        keys = {"horizon": horizon.time, **labels, "repeat": split.repeat, "fold": split.fold}
        self._scores.append(
            keys
            | {
                "n_train": len(split.train),
                "n_test": len(split.test),
                "n_events": int(event.sum()),
                "concordant": harrell.concordant,
                "discordant": harrell.discordant,
                "tied_risk": harrell.tied_risk,
                "c_harrell": harrell.estimate,
                "c_uno": concordance(time, event, risk, method="uno", n_jobs=1).estimate,
            }
        )
        if survival is None:
            return
        # One minus survival would overstate the risk of an event that others can rule out.
        withheld = self._cohort.competing.any()
        values = {
            "time": time,
            "event": event.astype(int),
            "risk": risk,
            "survival": np.nan if withheld else survival,
        }
        self._predictions.append(pd.DataFrame({"id": self._cohort.ids[split.test]} | keys | values))

    def tables(self) -> Tables:
        tables = {"scores": pd.DataFrame(self._scores)}
        if self._predictions:
            tables["predictions"] = pd.concat(self._predictions, ignore_index=True)
        return tables
