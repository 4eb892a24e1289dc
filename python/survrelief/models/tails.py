"""The ends of a column's range, in a form that belongs to no one patient."""

import numpy as np

from survrelief._types import Array

FEWEST_POOLED = 3
"""A constant that is saved with a model is the mean of at least so many patients' values."""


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
    """Exact where the values are equal, as they are on a floor."""
    return float(ordered[0] + np.mean(ordered - ordered[0]))
