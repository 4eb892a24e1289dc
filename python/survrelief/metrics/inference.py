"""Intervals and tests for scores that come from cross-validation."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from survrelief.base.types import Floats

LEVEL = 0.05
"""Of every test, and one minus that of every interval."""
_MOST_GROWTH = 1.5
"""Of a gain's standard error, from its estimate to a larger true gain. Unchecked, it would grow
2.5-fold above an estimate of zero, and give a needlessly loose bound. It was chosen on simulated
cohorts, and confirmed on others (benchmarks/inference.py)."""


@dataclass(frozen=True)
class Measured:
    estimate: float
    influence: Floats
    """The estimate's derivative in each patient's case weight."""

    @property
    def se(self) -> float:
        """The infinitesimal jackknife's."""
        return float(np.linalg.norm(self.influence))


@dataclass(frozen=True)
class Estimate:
    """A value whose error, over its standard error, has a t distribution with ``df`` degrees of
    freedom. With infinitely many it is normal."""

    value: float
    se: float
    df: float

    def interval(self, confidence: float = 0.95) -> list[float]:
        margin = self._quantile(confidence) * self.se
        return [self.value - margin, self.value + margin]

    @property
    def p_value(self) -> float:
        """Two-sided, against a true value of zero."""
        if self.se == 0:
            return float(self.value == 0)
        return float(2 * stats.t.sf(abs(self.value) / self._se_at_zero(), self.df))

    def _quantile(self, confidence: float) -> float:
        return float(stats.t.ppf(0.5 + confidence / 2, self.df))

    def _se_at_zero(self) -> float:
        return self.se


class NestedGain(Estimate):
    """The gain of a shrinking learner over its own form without genes, with a score interval.

    The interval holds each true gain g that a t test accepts when the variance at g is taken as
    se^2 (g + se) / (value + se), with negative gains counted as 0, and at most (1.5 se)^2. This is
    survrelief's own approximation, and no published method.

    Where genes add nothing the two forms nearly agree, and the gain hardly varies; its variance
    then grows in proportion to the gain itself, as for any nested pair of models. As with Wilson's
    interval for a proportion, a symmetric one would be too low at both ends.
    """

    def _variance_per_unit(self) -> float:
        return self.se**2 / (max(self.value, 0) + self.se)

    def _se_at_zero(self) -> float:
        return float(np.sqrt(self._variance_per_unit() * self.se))

    def interval(self, confidence: float = 0.95) -> list[float]:
        if not self.se > 0:
            return [self.value, self.value]
        t = self._quantile(confidence)
        slope = t**2 * self._variance_per_unit()
        root = float(np.sqrt(max(slope**2 / 4 + slope * (self.value + self.se), 0)))
        flat = {side: self.value + side * t * self._se_at_zero() for side in (-1, 1)}
        low, high = (
            end if end <= 0 else self.value + slope / 2 + side * root for side, end in flat.items()
        )
        return [low, min(high, self.value + t * _MOST_GROWTH * self.se)]


def corrected_mean(scores: ArrayLike, n_folds: int, fold_variance: float | None = None) -> Estimate:
    """The mean of all folds' scores, with Nadeau and Bengio's (2003) standard error.

    Folds share training patients, so the variance of their mean is not s^2 / J but about
    s^2 (1/J + n_test / n_train). ``fold_variance`` replaces s^2, the scores' own variance.
    """
    values = np.asarray(scores, dtype=float)
    spread = values.var(ddof=1) if fold_variance is None else fold_variance
    return Estimate(
        float(values.mean()),
        float(np.sqrt(spread * (1 / len(values) + 1 / (n_folds - 1)))),
        len(values) - 1,
    )
