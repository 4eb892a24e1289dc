"""Residuals of a Cox fit, and the test of proportional hazards."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from survrelief.base.types import Array, Floats
from survrelief.data.outcome import Outcome
from survrelief.data.risk_sets import RiskSets
from survrelief.metrics.kaplan_meier import KaplanMeier


@dataclass(frozen=True)
class FittedTerms:
    outcome: Outcome
    sets: RiskSets
    x: Floats
    """In the order of ``sets``."""
    coef: Floats

    def martingale_residuals(self) -> Floats:
        return self.sets.unsorted(self.sets.event - self.sets.likelihood(self.x @ self.coef)[1])

    def schoenfeld_residuals(self) -> tuple[Floats, Floats]:
        """With the events' times. Tied events share the mean of their risk sets' means."""
        sets = self.sets
        means = pd.DataFrame(sets.means(self.x, self.x @ self.coef)[::-1])
        shared = means.groupby(sets.time[sets.event]).transform("mean").to_numpy()
        return sets.sorted(self.outcome.time)[sets.event], self.x[sets.event] - shared

    def trend_tests(self, names: Array, penalty: Floats) -> pd.DataFrame:
        """Grambsch and Therneau's tests for adding x * g(t). Terms of one name are tested
        together."""
        sets = self.sets
        predictor = self.x @ self.coef
        curve = KaplanMeier.of_events(self.outcome.cause_specific())
        g = 1 - curve.before(sets.sorted(self.outcome.time))
        g -= g[sets.event].mean()
        means = sets.means(self.x, predictor)[::-1]
        expected = [sets.likelihood(predictor, g**power)[1] for power in range(3)]
        plain, mixed, trend = (
            self.x.T @ (self.x * own[:, None]) - means.T @ (means * g[sets.event, None] ** power)
            for power, own in enumerate(expected)
        )
        score = self.x.T @ (g * sets.event - expected[1])
        variance = trend - mixed @ np.linalg.pinv(plain + np.diag(penalty), hermitian=True) @ mixed
        tested = {name: names == name for name in names} | {
            "GLOBAL": np.ones(len(names), dtype=bool)
        }
        rows = {}
        for name, own in tested.items():
            chisq = (
                score[own] @ np.linalg.pinv(variance[np.ix_(own, own)], hermitian=True) @ score[own]
            )
            rows[name] = {
                "chisq": chisq,
                "df": int(own.sum()),
                "p": stats.chi2.sf(chisq, own.sum()),
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("term")
