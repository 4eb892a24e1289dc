"""What a numeric clinical column held in training, and which new values it makes implausible."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from survrelief.base.rounding import nearest_multiple, round_step
from survrelief.base.saved_state import saved
from survrelief.base.types import Flags, Floats
from survrelief.models.tails import outer_limits

_TAIL = 0.025
_FARTHEST_Z = 5.0
OTHER_UNIT = 5.0
"""The usual slips are factors of 10 (cm and mm), 12 (years and months) or more."""
_UNUSUAL_RATIO = 3.0
_STEPS = 25
"""The quantiles are rounded to about that part of their size, or of their spread if it is less."""
_MOST_CODES = 5
"""A column with no more distinct values is a code or a grade."""
_FEWEST_SHARING = 3
_SHARE_OF_A_CODE = 0.04
"""Of a cohort. Hardly any one measured value beyond training's range is so common."""


@saved("number_range", "low lower_tail median upper_tail high codes")
@dataclass(frozen=True)
class NumberRange:
    low: float
    """This and ``high`` lie a little beyond the training values, unless many patients share
    them."""
    lower_tail: float
    median: float
    upper_tail: float
    high: float
    codes: Floats
    """All of its values if they are few and whole; otherwise empty."""

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        distinct = np.sort(column.dropna().unique())
        are_codes = 1 < len(distinct) <= _MOST_CODES and not (distinct % 1).any()
        low, lower, median, upper, high = column.quantile([0, _TAIL, 0.5, 1 - _TAIL, 1])
        if are_codes or not low < high:
            return cls(low, lower, median, upper, high, distinct if are_codes else np.empty(0))
        (low,), (high,) = outer_limits(column.to_numpy()[:, None])
        inner = np.array([lower, median, upper])
        spread = (upper - lower) or (high - low)
        step = round_step(np.minimum(np.where(inner == 0, spread, np.abs(inner)), spread) / _STEPS)
        lower, median, upper = nearest_multiple(inner, step).clip(low, high)
        return cls(low, lower, median, upper, high, np.empty(0))

    def is_outside(self, values: Floats) -> Flags:
        return (values < self.low) | (values > self.high)

    def is_unusual(self, values: Floats) -> Flags:
        """Outside the range, or in a tail of it and several times from the median."""
        in_tail = (values < self.lower_tail) | (values > self.upper_tail)
        return self.is_outside(values) | (
            in_tail & (self._log_gap(values) > np.log(_UNUSUAL_RATIO))
        )

    def is_implausible(self, values: Floats) -> Flags:
        """Each value by itself, so that one patient is judged as a thousand are."""
        is_far = (self._log_gap(values) > np.log(OTHER_UNIT)) & (self._z(values) > _FARTHEST_Z)
        span = (self.high - self.low) or np.inf
        is_far |= np.maximum(self.low - values, values - self.high) > _FARTHEST_Z * span
        if self.low >= 0:
            is_far |= (values < 0) & ((values % 1 == 0) | (values < -self.median))
        if self.high <= 0:
            is_far |= (values > 0) & (values > -self.median)
        if len(self.codes) == 2:
            # One step beyond two grades may be a third. Beyond 0 and 1, or 1 and 2, it is a
            # recoding.
            is_far |= self.high <= 2 and self.high - self.low == 1
        return is_far & self.is_outside(values)

    def is_unusable(self, values: Floats) -> Flags:
        """Values that a model would take at their word and be misled by: the implausible, those of
        a column that lies elsewhere altogether, and any outside the range that may be a code.

        A 0 or a 9 for unknown is near enough to a grade to pass by itself. It shows in a column of
        codes, or by how many patients share it.
        """
        is_outside = self.is_outside(values)
        if len(self.codes) or is_outside.mean() > 0.5 or self.is_other_unit(values):
            return is_outside
        _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
        is_shared = counts[place] >= max(_FEWEST_SHARING, _SHARE_OF_A_CODE * len(values))
        return self.is_implausible(values) | (is_outside & is_shared)

    def is_other_unit(self, values: Floats) -> bool:
        """Several patients together can show what none of them shows alone."""
        known = values[~np.isnan(values)]
        if len(known) < 2:
            return False
        if len(self.codes):
            n_above = np.sum(known > self.high)
            n_below = np.sum(known < self.low)
            is_shifted = (n_above and self.low not in known) or (n_below and self.high not in known)
            return bool(is_shifted and n_above + n_below >= max(3, len(known) / 10))
        median = np.median(known, keepdims=True)
        if self._log_gap(median) > np.log(2) and self.is_outside(median) and len(known) >= 5:
            return True
        # A median of n values varies 1.25 / sqrt(n) times as much as one value.
        is_certain = self._z(median) * np.sqrt(len(known)) / 1.25 > _FARTHEST_Z
        return bool(is_certain & (self._log_gap(median) > np.log(OTHER_UNIT)))

    def _log_gap(self, values: Floats) -> Floats:
        """From the median. NaN unless both are positive measurements."""
        is_measured = self.low >= 0 and self.lower_tail > 0 and not len(self.codes)
        positive = np.where(is_measured & (values > 0), values, np.nan)
        return np.abs(np.log(positive / (self.median or np.nan)))

    def _z(self, values: Floats) -> Floats:
        """That gap in standard deviations, as the tail on its own side gives them."""
        tails = self._log_gap(np.where(values < self.median, self.lower_tail, self.upper_tail))
        return self._log_gap(values) / np.maximum(tails / special.ndtri(1 - _TAIL), 1e-9)
