"""Relief for censored outcomes."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from survrelief import _core
from survrelief.base.errors import DataError
from survrelief.base.saved_state import saved
from survrelief.base.threads import thread_count
from survrelief.base.types import Array, Columns, Flags, Floats, Indices, Seed, Table
from survrelief.data.outcome import Outcome
from survrelief.models.ensemble.block_ridge import fit_clinical
from survrelief.models.ensemble.clinical_basis import ClinicalBasis
from survrelief.models.parameters import whole_number
from survrelief.selection.relief import WeightSelector, target_rows

_FEWEST_NEIGHBORS = 10
_MOST_NEIGHBORS = 200
_ROWS_PER_NEIGHBOR = 4
"""One residual says little, so the default takes many more neighbours than `ReliefF`'s ten."""


@saved("survival_relieff", "is_adjusted_")
class SurvivalReliefF(WeightSelector):
    """`RReliefF` on martingale residuals, which every patient has, censored or not.

    A residual is a patient's events less those expected over their follow-up. A column's weight is
    large if neighbours whose residuals differ also differ in that column. Distances, ties and
    missing values are as in `ReliefF`.

    Parameters
    ----------
    n_features_to_select : int or float
        How many columns, or what share of them, `transform` keeps.
    adjust_for : list of names or positions, optional
        Clinical columns. The expected events then come from a smooth Cox model of them, so the
        weights show what the other columns add. They take no part in distances, get weight 0 and
        are not selected.
    keep_adjusted : bool
        Whether `transform` passes those columns on as well, as a model in a pipeline needs.
    n_neighbors : int, optional
        By default a quarter of the rows, from 10 to 200: one residual says little.
    categorical, n_jobs, n_samples, random_state
        As in `ReliefF`.
    """

    def __init__(
        self,
        n_features_to_select: int | float = 10,
        adjust_for: Columns = None,
        *,
        keep_adjusted: bool = False,
        n_neighbors: int | None = None,
        categorical: Columns = None,
        n_jobs: int | None = None,
        n_samples: int | float | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.adjust_for = adjust_for
        self.keep_adjusted = keep_adjusted
        self.n_neighbors = n_neighbors
        self.categorical = categorical
        self.n_jobs = n_jobs
        self.n_samples = n_samples
        self.random_state = random_state

    def fit(self, X: Table, y: Any) -> Self:
        matrix = self._training_matrix(X)
        n_rows, n_columns = matrix.shape
        outcome = Outcome.for_training(y, n_rows)
        is_adjusted = self._mask(self.adjust_for, "adjust_for")
        if is_adjusted.all():
            raise DataError("adjust_for names every column, which leaves none to rank.")
        is_nominal = self.encoding_.is_nominal
        k = default_neighbors(n_rows) if self.n_neighbors is None else self.n_neighbors
        weights = np.zeros(n_columns)
        weights[~is_adjusted] = _core.regression_relieff(
            matrix[:, ~is_adjusted] if is_adjusted.any() else matrix,
            is_nominal[~is_adjusted],
            martingale_residuals(outcome, matrix[:, is_adjusted], is_nominal[is_adjusted]),
            target_rows(n_rows, self.n_samples, self.random_state),
            whole_number(k, "n_neighbors", 1),
            thread_count(self.n_jobs),
        )
        self.feature_importances_ = weights
        self.is_adjusted_ = is_adjusted
        return self

    @property
    def top_features_(self) -> Indices:
        check_is_fitted(self)
        order = super().top_features_
        return order[~self.is_adjusted_[order]]

    def _get_support_mask(self) -> Flags:
        return super()._get_support_mask() | (self.is_adjusted_ & bool(self.keep_adjusted))


def default_neighbors(n_rows: int) -> int:
    return min(max(n_rows // _ROWS_PER_NEIGHBOR, _FEWEST_NEIGHBORS), _MOST_NEIGHBORS)


def martingale_residuals(outcome: Outcome, clinical: Array, is_nominal: Flags) -> Floats:
    """Each patient's events less their cumulative hazard (Therneau, Grambsch and Fleming 1990),
    in a Cox model of the ``clinical`` columns with Breslow's ties."""
    basis = ClinicalBasis.fit(clinical, is_nominal)
    sets = outcome.risk_sets(efron=False)
    fit, _ = fit_clinical(sets, basis.expand(sets.sorted(clinical)), basis.is_bend)
    return sets.unsorted(sets.event - fit.expected)
