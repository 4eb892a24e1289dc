"""I-RELIEF: Relief whose neighbours are probabilities under its own weights."""

from typing import Any, Self

import numpy as np

from survrelief import _core
from survrelief.base.errors import DataError, FitWarning, warn
from survrelief.base.saved_state import saved
from survrelief.base.threads import thread_count
from survrelief.base.types import Columns, Table
from survrelief.models.design import expand_levels
from survrelief.models.parameters import whole_number
from survrelief.selection.relief import WeightSelector, class_codes

MAX_ROWS = 20_000
"""All pairs of rows are held, at 12 bytes each."""


@saved("irelief", "n_iter_ converged_")
class IRelief(WeightSelector):
    """Iterative Relief for class labels (Sun 2007).

    Columns are scaled to [0, 1], and distance is the weighted sum of absolute differences. For each
    row, exp(-distance / sigma), normalised over its misses and separately over its hits, gives
    neighbour probabilities. A column's margin sums the expected difference to the miss less that to
    the hit, and the next weights are the positive margins at unit length. It starts from equal
    weights. A missing number is replaced by the column's mean; a missing level by the levels'
    shares.

    Parameters
    ----------
    n_features_to_select : int or float
        How many columns, or what share of them, `transform` keeps.
    sigma : float
        The kernel's width.
    tol, max_iter
        Iteration stops when the weights move less than ``tol``, or after ``max_iter`` steps.
    outlier_term : bool
        Weight each row's margin by its hits' share of its kernel mass, which discounts rows that
        lie among another class (Sun 2007, IEEE TPAMI 29:1035).
    categorical : list of names or positions, or "all"
        Columns whose numbers are codes.
    n_jobs : int, optional
        Threads; by default, the cores that the process may use.

    Attributes
    ----------
    feature_importances_ : ndarray
        Weights of zero or more; all zero, with a `FitWarning`, if no margin is positive.
    n_iter_ : int
    converged_ : bool
    """

    def __init__(
        self,
        n_features_to_select: int | float = 10,
        sigma: float = 2.0,
        *,
        tol: float = 0.01,
        max_iter: int = 100,
        outlier_term: bool = False,
        categorical: Columns = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.sigma = sigma
        self.tol = tol
        self.max_iter = max_iter
        self.outlier_term = outlier_term
        self.categorical = categorical
        self.n_jobs = n_jobs

    def native_options(self, n_rows: int) -> _core.IReliefOptions:
        if not self.sigma > 0 or not self.tol >= 0:
            raise ValueError(
                f"sigma must be positive and tol not negative: {self.sigma}, {self.tol}."
            )
        if n_rows > MAX_ROWS:
            raise DataError(
                f"I-RELIEF takes at most {MAX_ROWS:,} rows, not {n_rows:,}. Use ReliefF."
            )
        max_iter = whole_number(self.max_iter, "max_iter", 1)
        return _core.IReliefOptions(
            sigma=self.sigma, tol=self.tol, max_iter=max_iter, outlier_term=self.outlier_term
        )

    def fit(self, X: Table, y: Any) -> Self:
        matrix = self._training_matrix(X, code_numbers=True)
        options = self.native_options(len(matrix))
        labels = class_codes(y, len(matrix))
        columns, feature, level = expand_levels(matrix, self.encoding_.n_levels, 0)
        # The core works in float32, which would lose small changes around a large value.
        columns -= np.fmin.reduce(columns)
        columns /= np.fmax(np.fmax.reduce(columns), np.finfo(float).tiny)
        is_used = np.ones(len(matrix), dtype=bool)
        weights, n_iter, converged = _core.irelief(
            columns, feature, level >= 0, labels, is_used, options, thread_count(self.n_jobs)
        )
        self.feature_importances_ = weights[0]
        self.n_iter_ = int(n_iter[0])
        self.converged_ = bool(converged[0])
        if not weights.any():
            warn(FitWarning("No column has a positive margin, so every weight is 0."), 2)
        return self
