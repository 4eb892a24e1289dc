"""One gain from several cohorts' gains, whose true values may differ."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats

from survrelief.base.types import Floats
from survrelief.metrics.inference import Estimate

_LEAST_SE = 1e-4
"""Two models that rank a small cohort alike give it no standard error, and so all the weight."""


@dataclass(frozen=True)
class Pooled:
    estimate: Estimate
    weights: Floats
    tau2: float
    """The variance of the cohorts' true gains."""
    i2: float
    p_heterogeneity: float

    def prediction_interval(self) -> list[float]:
        """For the true gain in one more cohort, at 95%."""
        own = self.estimate
        return Estimate(own.value, float(np.sqrt(own.se**2 + self.tau2)), own.df).interval()


def pool(values: Floats, standard_errors: Floats) -> Pooled:
    """A random-effects mean, with restricted maximum likelihood and Hartung and Knapp's interval.
    That is never let be narrower than the usual one, which it can be by chance with few cohorts."""
    variances = np.maximum(standard_errors, _LEAST_SE) ** 2
    df = len(values) - 1
    if not df:
        return Pooled(
            Estimate(float(values[0]), float(standard_errors[0]), np.inf), np.ones(1), *[np.nan] * 3
        )

    def scatter(weights: Floats) -> float:
        return float(weights @ (values - np.average(values, weights=weights)) ** 2)

    def deviance(tau2: float) -> float:
        weights = 1 / (variances + tau2)
        return float(np.log(weights.sum()) - np.log(weights).sum()) + scatter(weights)

    grid = np.linspace(0, 1 + np.ptp(values) ** 0.25, 200) ** 8
    best = int(np.argmin([deviance(tau2) for tau2 in grid]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    tau2 = float(optimize.minimize_scalar(deviance, bounds=bounds, options={"xatol": 1e-13}).x)
    tau2 = tau2 if deviance(tau2) < deviance(0) - 1e-9 else 0.0
    weights = 1 / (variances + tau2)
    se = np.sqrt(max(scatter(weights) / df, 1) / weights.sum())
    fixed = 1 / variances
    typical = df * fixed.sum() / (fixed.sum() ** 2 - fixed @ fixed)
    estimate = Estimate(float(np.average(values, weights=weights)), float(se), df)
    return Pooled(
        estimate,
        weights / weights.sum(),
        tau2,
        tau2 / (tau2 + typical),
        float(stats.chi2.sf(scatter(fixed), df)),
    )
