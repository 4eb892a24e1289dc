"""Round numbers, which a shared model stores in place of values that belong to one patient."""

import numpy as np
from numpy.typing import ArrayLike

from survrelief.base.types import Array, Floats

_LEADING_DIGITS = np.array([1.0, 2.0, 5.0])
_DOUBLE_ERROR = 1e-9
_SINGLE_ERROR = 1e-6
"""Allowances for floating-point error, without which a round number could fall just below
itself."""
_ON_A_MULTIPLE = 1e-3
"""A value within this share of a step from a multiple counts as lying on it."""


def round_step(most: ArrayLike) -> Floats:
    """The largest of 1, 2 or 5 times a power of ten that is not above each positive number."""
    most = np.asarray(most, dtype=float)
    power = 10 ** np.floor(np.log10(most) + _DOUBLE_ERROR)
    digit = np.searchsorted(_LEADING_DIGITS, most / power + _SINGLE_ERROR) - 1
    return power * _LEADING_DIGITS[digit]


def multiple_below(values: ArrayLike, step: ArrayLike) -> Floats:
    """The nearest multiple of ``step`` that is strictly lower, so never the value itself."""
    return _product(np.ceil(np.divide(values, step) - _ON_A_MULTIPLE) - 1, step)


def multiple_above(values: ArrayLike, step: ArrayLike) -> Floats:
    """The nearest multiple of ``step`` that is strictly higher."""
    return _product(np.floor(np.divide(values, step) + _ON_A_MULTIPLE) + 1, step)


def nearest_multiple(values: ArrayLike, step: ArrayLike) -> Floats:
    return _product(np.round(np.divide(values, step)), step)


def multiple_up_to(values: ArrayLike, step: ArrayLike) -> Floats:
    """The nearest multiple of ``step`` that is not higher."""
    return _product(np.floor(np.divide(values, step) + _DOUBLE_ERROR), step)


def _product(count: Array, step: ArrayLike) -> Floats:
    """``count * step``, such that three steps of 0.1 are 0.3 and not 0.30000000000000004.

    A step under 1 is applied by dividing by its reciprocal, which is a whole number. Adding zero
    turns -0.0 into 0.0.
    """
    step = np.asarray(step, dtype=float)
    return np.where(step < 1, count / np.maximum(np.round(1 / step), 1), count * step) + 0.0
