"""One gain from several cohorts' gains, whose true values may differ."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats

from survrelief.base.types import Floats
from survrelief.metrics.inference import Estimate

_LEAST_SE = 1e-4
"""Two models that rank a small cohort alike give it no standard error, and so all the weight."""
_GRID_POINTS = 200
_GRID_POWER = 8
"""The likelihood of tau^2 can have several peaks, so a grid finds the highest. It is crowded near
zero, since the variances may be of any order of magnitude."""
_TAU2_TOLERANCE = 1e-13
"""Far below the least variance of a cohort."""
_LEAST_IMPROVEMENT = 1e-9
"""If the deviance falls by less, tau^2 is exactly 0."""


@dataclass(frozen=True)
class Pooled:
    estimate: Estimate
    weights: Floats
    tau2: float
    """The variance of the cohorts' true gains."""
    i2: float
    """Its share of a typical cohort's total variance (Higgins and Thompson 2002)."""
    p_heterogeneity: float
    """Of Cochran's Q."""

    def prediction_interval(self) -> list[float]:
        """For the true gain in one more cohort, at 95%."""
        mean = self.estimate
        return Estimate(mean.value, float(np.sqrt(mean.se**2 + self.tau2)), mean.df).interval()


def pool(values: Floats, standard_errors: Floats) -> Pooled:
    """The random-effects mean, in which each cohort weighs 1 / (its variance + tau^2).

    The interval is Hartung and Knapp's (2001). By chance, with few cohorts, their standard error
    can fall below the conventional one, which is then used.
    """
    variances = np.maximum(standard_errors, _LEAST_SE) ** 2
    df = len(values) - 1
    if not df:
        return Pooled(
            Estimate(float(values[0]), float(standard_errors[0]), np.inf), np.ones(1), *[np.nan] * 3
        )
    tau2 = _between_variance(values, variances)
    weights = 1 / (variances + tau2)
    se = np.sqrt(max(_scatter(values, weights) / df, 1) / weights.sum())
    precisions = 1 / variances
    typical_variance = df * precisions.sum() / (precisions.sum() ** 2 - precisions @ precisions)
    return Pooled(
        Estimate(float(np.average(values, weights=weights)), float(se), df),
        weights / weights.sum(),
        tau2,
        tau2 / (tau2 + typical_variance),
        float(stats.chi2.sf(_scatter(values, precisions), df)),
    )


def _scatter(values: Floats, weights: Floats) -> float:
    """The weighted sum of squares about the weighted mean."""
    return float(weights @ (values - np.average(values, weights=weights)) ** 2)


def _between_variance(values: Floats, variances: Floats) -> float:
    """tau^2, by restricted maximum likelihood."""

    def deviance(tau2: float) -> float:
        weights = 1 / (variances + tau2)
        return float(np.log(weights.sum()) - np.log(weights).sum()) + _scatter(values, weights)

    # The grid ends beyond the squared range of the values, which no variance of theirs exceeds.
    grid = np.linspace(0, 1 + np.ptp(values) ** (2 / _GRID_POWER), _GRID_POINTS) ** _GRID_POWER
    best = int(np.argmin([deviance(tau2) for tau2 in grid]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    tau2 = optimize.minimize_scalar(deviance, bounds=bounds, options={"xatol": _TAU2_TOLERANCE}).x
    return float(tau2) if deviance(tau2) < deviance(0) - _LEAST_IMPROVEMENT else 0.0
