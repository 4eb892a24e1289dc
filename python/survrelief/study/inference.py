"""Intervals and tests for scores that come from cross-validation."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


@dataclass(frozen=True)
class Estimate:
    value: float
    se: float
    df: float

    def interval(self, confidence: float = 0.95) -> list[float]:
        margin = float(stats.t.ppf(0.5 + confidence / 2, self.df)) * self.se
        return [self.value - margin, self.value + margin]

    @property
    def p_value(self) -> float:
        """Two-sided, against a true value of zero."""
        if self.se == 0:
            return float(self.value == 0)
        return float(2 * stats.t.sf(abs(self.value) / self.se, self.df))


def corrected_mean(scores: ArrayLike, n_folds: int) -> Estimate:
    """The mean of all folds' scores, with Nadeau and Bengio's standard error.

    Folds share training patients, so the variance of their mean is not s^2 / J but about
    s^2 (1/J + n_test / n_train).
    """
    values = np.asarray(scores, dtype=float)
    variance = values.var(ddof=1) * (1 / len(values) + 1 / (n_folds - 1))
    return Estimate(float(values.mean()), float(np.sqrt(variance)), len(values) - 1)
