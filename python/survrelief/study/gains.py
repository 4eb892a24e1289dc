"""The gain of one arm over another, alone or pooled over cohorts, and the verdict on it."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from survrelief.base.records import Inline, SavedAs
from survrelief.metrics.horizons import Horizon
from survrelief.metrics.inference import LEVEL, Estimate
from survrelief.metrics.measures import CHANCE, HARRELL, Measure
from survrelief.metrics.pooling import pool

_FEWEST_FOR_A_PREDICTION = 3


@dataclass(frozen=True)
class CorrectedT:
    """The corrected resampled t test of a gain, as Nadeau and Bengio (2003) published it. It is
    adjusted for as many comparisons as the `Gain` that holds it."""

    delta_ci: list[float]
    p_value: float
    se: float


@dataclass(frozen=True)
class Pool:
    """How the cohorts of a pooled gain differ."""

    is_shown: Annotated[bool, SavedAs("genes_add_value")]
    n_cohorts: int
    tau2: float
    """The variance of their true gains."""
    i2: float
    p_heterogeneity: float
    prediction_interval: list[float] | None
    """For the true gain in one more cohort, at 95%."""


@dataclass(frozen=True)
class Gain:
    """How much better one arm is than another by some measure, with an interval and a two-sided
    p-value. Both hold for all the comparisons that it was adjusted for (Bonferroni)."""

    before: Annotated[float, SavedAs("c_clinical")]
    after: Annotated[float, SavedAs("c_combined")]
    delta: float
    delta_ci: list[float]
    confidence: float
    p_value: float
    se: float
    corrected_t: CorrectedT | None
    """None where no folds are averaged: in one cohort or group, and in a pool of cohorts."""
    pool: Inline[Pool | None] = None

    @property
    def raises_c(self) -> bool:
        """By its own test. A `Verdict` needs the test of information too."""
        return bool(self.delta > 0 and self.p_value < LEVEL and self.after > CHANCE)


def adjusted_test(
    gain: Estimate, p_value: float, before: float, n_comparisons: int, measure: Measure
) -> tuple[list[float], float]:
    """The interval and the p-value by Bonferroni's rule. The interval ends where the measure
    does."""
    room = np.subtract(measure.limits, before)
    lowest, highest = room if measure.is_higher_better else -room[::-1]
    ends = np.clip(gain.interval(1 - LEVEL / n_comparisons), lowest, highest)
    return ends.tolist(), float(np.minimum(p_value * n_comparisons, 1))


def pooled_gain(gains: list[Gain], n_comparisons: int, measure: Measure = HARRELL) -> Gain:
    """The random-effects mean of some cohorts' gains at one horizon."""
    befores, afters, deltas, errors = np.array(
        [(gain.before, gain.after, gain.delta, gain.se) for gain in gains]
    ).T
    pooled = pool(deltas, errors)
    mean = pooled.estimate
    before, after = float(pooled.weights @ befores), float(pooled.weights @ afters)
    interval, p_value = adjusted_test(mean, mean.p_value, before, n_comparisons, measure)
    confidence = 1 - LEVEL / n_comparisons
    gain = Gain(before, after, mean.value, interval, confidence, p_value, mean.se, None)
    next_cohort = pooled.prediction_interval() if len(gains) >= _FEWEST_FOR_A_PREDICTION else None
    spread = pooled.tau2, pooled.i2, pooled.p_heterogeneity
    return replace(gain, pool=Pool(gain.raises_c, len(gains), *spread, next_cohort))


def shows_information(p_value: float | None) -> bool:
    """A permutation test keeps its level when a p-value equal to it counts."""
    return p_value is not None and p_value <= LEVEL


@dataclass(frozen=True)
class Verdict:
    """Whether the genes add value at one horizon. It rests on Harrell's C, with Uno's beside it."""

    horizon: Inline[Horizon]
    gain: Inline[Gain]
    genes_add_value: bool
    uno: Gain
    n_events: int | None = None
    """None in a pool of cohorts."""

    @classmethod
    def pooled(cls, verdicts: list["Verdict"], horizon: Horizon, n_horizons: int) -> Self:
        gain = pooled_gain([verdict.gain for verdict in verdicts], n_horizons)
        uno = pooled_gain([verdict.uno for verdict in verdicts], n_horizons)
        return cls(horizon, gain, gain.raises_c, uno)

    def confirmed(self, p_information: float | None) -> Self:
        """In which the genes add value only if they also carry information.

        Genes that merely echo an interaction of the clinical variables do raise C, wherever the
        learner misses that interaction without them. The test of information allows for it. Asking
        for both tests needs no adjustment: it errs no more often than either.
        """
        return replace(
            self, genes_add_value=self.genes_add_value and shows_information(p_information)
        )

    @property
    def is_unconfirmed(self) -> bool:
        """Whether C rises, and only the test of information stands against the verdict."""
        return self.gain.raises_c and not self.genes_add_value
