"""The clinical side of the default learner: terms that need no hand-tuning."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from survrelief.base.saved_state import saved
from survrelief.base.types import Array, Flags, Floats, Indices
from survrelief.models.tails import tail_means

_FEWEST_PATIENTS = 3
"""A level, or missingness, held by fewer patients gets no term of its own."""

_KNOT_QUANTILES = (0.05, 0.275, 0.5, 0.725, 0.95)
"""The places for five knots in Harrell's Regression Modeling Strategies. A column with no more
distinct values has a knot at each."""

_SKEWED = 1
"""The skewness beyond which a few large values would decide a straight line."""

_BEND_DECAY = 0.5
"""The first bend is the smoothest. Each further one is scaled by this, and so penalised more."""

_RANK_TOLERANCE = 1e-9
"""A bend that differs from earlier terms only by rounding error is dropped."""


@saved("numeric_terms", "low high log_unit knots mixing")
@dataclass(frozen=True)
class NumericTerms:
    """A straight line, and bends that make it a natural cubic spline.

    A right-skewed column such as a size or a count is first put on a log-like scale. Values beyond
    the means of the few lowest and highest count as those, and a missing one has the mean effect.
    """

    low: float
    high: float
    log_unit: float
    """The distance above ``low`` at which the scale turns logarithmic; 0 for a linear scale."""
    knots: Floats
    mixing: Floats
    """From the raw terms and a constant to terms that are centred, with bends free of the line."""

    @classmethod
    def fit(cls, known: Floats) -> Self:
        low, high = tail_means(known)
        n_distinct = len(np.unique(known.clip(low, high)))
        log_unit = 0.0
        is_continuous = n_distinct > len(_KNOT_QUANTILES)
        if is_continuous and is_right_skewed(known):
            log_unit = float(np.median(known[known > low]) - low) / 2
        values = _rescaled(known, low, high, log_unit)
        knots = np.unique(np.quantile(values, _KNOT_QUANTILES) if is_continuous else values)
        # The inverse of R in a QR factorisation makes each term orthogonal to those before it. The
        # constant comes first, and is then dropped.
        r = np.linalg.qr(_spline_terms(values, knots), mode="r")
        orthonormal = np.linalg.pinv(r, rcond=_RANK_TOLERANCE)[:, 1:]
        term_sd = np.append(1.0, _BEND_DECAY ** np.arange(len(r) - 2))
        mixing = orthonormal * np.sqrt(len(values)) * term_sd
        if n_distinct == 2:
            mixing *= values.std() * np.sqrt(2)  # As large as a two-level nominal column's terms.
        return cls(low, high, log_unit, knots, mixing)

    def expand(self, column: Floats) -> Floats:
        """Rows x terms: the line, and then the bends."""
        values = _rescaled(column, self.low, self.high, self.log_unit)
        raw = _spline_terms(np.nan_to_num(values), self.knots)
        # Not by BLAS, which rounds a row differently by its place in the batch.
        terms = sum(map(np.multiply.outer, self.mixing, raw.T))
        return np.where(np.isnan(column), 0.0, terms).T


def is_right_skewed(values: Floats) -> bool:
    """Whether the skewness, the third central moment over the cubed standard deviation, is large.

    The values are first divided by their range, so that their cubes cannot overflow.
    """
    centred = (values - values.mean()) / np.ptp(values)
    squares = centred * centred
    return bool(np.mean(squares * centred) / squares.mean() ** 1.5 > _SKEWED)


def _rescaled(values: Floats, low: float, high: float, log_unit: float) -> Floats:
    """Clipped, and mapped onto 0 to 1: linearly, or by log(1 + distance / ``log_unit``)."""
    above = np.clip(values, low, high) - low
    if log_unit:
        return np.log1p(above / log_unit) / np.log1p((high - low) / log_unit)
    return above / (high - low)


def _spline_terms(values: Floats, knots: Floats) -> Floats:
    """A constant, the values, and the truncated-power basis of a natural cubic spline (Hastie,
    Tibshirani and Friedman, The Elements of Statistical Learning, section 5.2.1)."""
    beyond = np.maximum(values[:, None] - knots, 0)
    cubes = beyond * beyond * beyond
    slopes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return np.column_stack([np.ones_like(values), values, slopes[:, :-1] - slopes[:, -1:]])


@saved("clinical_basis", "numeric indicator_column indicator_level indicator_share")
@dataclass(frozen=True)
class ClinicalBasis:
    """Centred terms for all clinical columns: a spline for each numeric one, and indicators of
    levels and of missing values. The splines' terms come first."""

    numeric: dict[int, NumericTerms]
    indicator_column: Indices
    indicator_level: Floats
    """A level's code, or NaN for the indicator of a missing value."""
    indicator_share: Floats
    """The share of training patients for whom it holds, which centres it."""

    @classmethod
    def fit(cls, matrix: Array, is_nominal: Flags) -> Self:
        numeric = {}
        indicators: list[tuple[int, float, float]] = []
        for j, column in enumerate(matrix.T.astype(float)):
            known = column[~np.isnan(column)]
            if _FEWEST_PATIENTS <= len(column) - len(known) < len(column):
                indicators.append((j, np.nan, 1 - len(known) / len(column)))
            levels, counts = np.unique(known, return_counts=True)
            if len(levels) < 2:
                continue
            if is_nominal[j]:
                for level, count in zip(levels, counts, strict=True):
                    if count >= _FEWEST_PATIENTS:
                        indicators.append((j, level, count / len(known)))
            else:
                numeric[j] = NumericTerms.fit(known)
        table = np.array(indicators).reshape(-1, 3)
        return cls(numeric, table[:, 0].astype(np.intp), table[:, 1].copy(), table[:, 2].copy())

    @property
    def is_bend(self) -> Flags:
        """Which terms are a spline's departures from its straight line."""
        source = self.source
        is_first_of_column = np.diff(source, prepend=-1) != 0
        is_spline = np.arange(len(source)) < len(source) - len(self.indicator_column)
        return is_spline & ~is_first_of_column

    @property
    def source(self) -> Indices:
        """Each term's column."""
        widths = [terms.mixing.shape[1] for terms in self.numeric.values()]
        numeric = np.repeat(list(self.numeric), np.array(widths, dtype=np.intp))
        return np.append(numeric, self.indicator_column).astype(np.intp)

    def expand(self, matrix: Array) -> Floats:
        """Rows x terms. Where a nominal value is missing, its levels' terms are 0."""
        values = matrix[:, self.indicator_column]
        is_missing = np.isnan(values)
        marks_missing = np.isnan(self.indicator_level)
        holds = np.where(marks_missing, is_missing, values == self.indicator_level)
        indicators = np.where(is_missing & ~marks_missing, 0.0, holds - self.indicator_share)
        numeric = [terms.expand(matrix[:, j].astype(float)) for j, terms in self.numeric.items()]
        return np.ascontiguousarray(np.hstack([*numeric, indicators]))
