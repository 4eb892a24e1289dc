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
    """A Cox model's design matrix and coefficients, with the outcomes that it was fitted to."""

    outcome: Outcome
    sets: RiskSets
    x: Floats
    """In the order of ``sets``."""
    coef: Floats

    def martingale_residuals(self) -> Floats:
        """Events less expected events, in the patients' original order."""
        return self.sets.unsorted(self.sets.residuals(self.x @ self.coef))

    def schoenfeld_residuals(self) -> tuple[Floats, Floats]:
        """The events' times, and for each its patient's terms less the risk set's weighted mean
        (Schoenfeld 1982, Biometrika 69:239). Tied events share the mean of their risk sets' means.
        """
        sets = self.sets
        means = pd.DataFrame(sets.means(self.x, self.x @ self.coef)[::-1])
        shared = means.groupby(sets.time[sets.event]).transform("mean").to_numpy()
        return sets.sorted(self.outcome.time)[sets.event], self.x[sets.event] - shared

    def trend_tests(self, names: Array, penalty: Floats) -> pd.DataFrame:
        """Score tests of proportional hazards (Grambsch and Therneau 1994, Biometrika 81:515).

        Each asks whether adding x * g(t) to the model would improve it, where g is one minus the
        Kaplan-Meier curve. The score's variance allows for the fitted coefficients, which have a
        ridge ``penalty``. Terms that share one of the ``names`` are tested together, and all of
        them as ``GLOBAL``.
        """
        sets, x = self.sets, self.x
        predictor = x @ self.coef
        curve = KaplanMeier.of_events(self.outcome.cause_specific())
        g = 1 - curve.before(sets.sorted(self.outcome.time))
        g -= g[sets.event].mean()
        means = sets.means(x, predictor)[::-1]

        def information(weight: Floats) -> Floats:
            """The sum over events of the risk set's covariance of x, times a weight of the time."""
            expected = sets.likelihood(predictor, weight)[1]
            return x.T @ (x * expected[:, None]) - means.T @ (means * weight[sets.event, None])

        score = x.T @ (g * sets.event - sets.likelihood(predictor, g)[1])
        covariance = np.linalg.pinv(information(np.ones_like(g)) + np.diag(penalty), hermitian=True)
        cross = information(g)
        variance = information(g**2) - cross @ covariance @ cross

        groups = {name: names == name for name in names}
        groups["GLOBAL"] = np.ones(len(names), dtype=bool)
        rows = {}
        for name, is_tested in groups.items():
            precision = np.linalg.pinv(variance[np.ix_(is_tested, is_tested)], hermitian=True)
            chisq = score[is_tested] @ precision @ score[is_tested]
            df = int(is_tested.sum())
            rows[name] = {"chisq": chisq, "df": df, "p": stats.chi2.sf(chisq, df)}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("term")
