"""Round numbers, which stand in a shared model for values that would be one patient's own."""

import numpy as np
from numpy.typing import ArrayLike

from survrelief.base.types import Array, Floats

_LEADING_DIGITS = np.array([1.0, 2.0, 5.0])


def round_step(most: ArrayLike) -> Floats:
    """The largest of 1, 2 or 5 times a power of ten that is not above each positive number."""
    most = np.asarray(most, dtype=float)
    power = 10 ** np.floor(np.log10(most) + 1e-9)
    return power * _LEADING_DIGITS[np.searchsorted(_LEADING_DIGITS, most / power + 1e-6) - 1]


def multiple_below(values: ArrayLike, step: ArrayLike) -> Floats:
    """The nearest multiple of ``step`` that is strictly lower, so never the value itself."""
    return _product(np.ceil(np.divide(values, step) - 1e-3) - 1, step)


def multiple_above(values: ArrayLike, step: ArrayLike) -> Floats:
    return _product(np.floor(np.divide(values, step) + 1e-3) + 1, step)


def nearest_multiple(values: ArrayLike, step: ArrayLike) -> Floats:
    return _product(np.round(np.divide(values, step)), step)


def multiple_up_to(values: ArrayLike, step: ArrayLike) -> Floats:
    """The nearest multiple that is not higher."""
    return _product(np.floor(np.divide(values, step) + 1e-9), step)


def _product(count: Array, step: ArrayLike) -> Floats:
    """Three steps of 0.1 are 0.3, as a file would have it, and not 0.30000000000000004."""
    step = np.asarray(step, dtype=float)
    return np.where(step < 1, count / np.maximum(np.round(1 / step), 1), count * step) + 0.0
