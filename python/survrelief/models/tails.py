"""The ends of a column's range, in a form that belongs to no one patient."""

import numpy as np

from survrelief.base.rounding import multiple_above, multiple_below, round_step
from survrelief.base.types import Array, Floats

FEWEST_POOLED = 3
"""A constant that is saved with a model is the mean of at least so many patients' values."""
_STEPS_ACROSS = 12
_STEPS_FROM_ZERO = 4
"""A limit is rounded to a step of at most a twelfth of the column's range, and a quarter of its own
size. The latter keeps a small positive measurement positive, and of the same order of magnitude."""


def tail_means(values: Array, share: float = 0.0) -> tuple[float, float]:
    """The mean of the lowest values and that of the highest: of three each, or of that ``share``
    of them if it is more. ``values`` has no gaps.

    A model is published, and an exact extreme would be one patient's. A column of two values keeps
    both, since they are codes.
    """
    ordered = np.sort(values).astype(float)
    if np.isin(ordered, ordered[[0, -1]]).all():
        return float(ordered[0]), float(ordered[-1])
    n_pooled = min(max(FEWEST_POOLED, round(share * len(ordered))), len(ordered) - 1)
    return _mean(ordered[:n_pooled]), _mean(ordered[-n_pooled:])


def _mean(ordered: Array) -> float:
    """The mean, taken about the first value so that it is exact where all are equal."""
    return float(ordered[0] + np.mean(ordered - ordered[0]))


def outer_limits(values: Array) -> tuple[Floats, Floats]:
    """For each column, round numbers just beyond its lowest and highest values. An extreme that
    several patients share, such as a floor, stays exact. NaN for an empty column."""
    low = np.fmin.reduce(values).astype(float)
    high = np.fmax.reduce(values).astype(float)
    span = np.where(high > low, high - low, 1.0)
    limits = []
    for extreme, round_outward in ((low, multiple_below), (high, multiple_above)):
        size = np.where(np.abs(extreme) > 0, np.abs(extreme), span)
        step = round_step(np.minimum(span / _STEPS_ACROSS, size / _STEPS_FROM_ZERO))
        is_shared = np.sum(values == extreme.astype(values.dtype), axis=0) >= FEWEST_POOLED
        limits.append(np.where(is_shared | (extreme == 0), extreme, round_outward(extreme, step)))
    return limits[0], limits[1]
