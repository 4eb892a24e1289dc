"""Relief and ReliefF: feature weights from each row's nearest hits and misses."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d

from survrelief import _core
from survrelief.base.errors import DataError
from survrelief.base.saved_state import saved
from survrelief.base.threads import thread_count
from survrelief.base.types import Array, Columns, Flags, Floats, Indices, Seed, Table
from survrelief.base.vectors import checked_vector
from survrelief.models.encoding import TableEstimator
from survrelief.models.parameters import count_or_share, whole_number

_FEW_ROWS = 20
"""In more rows than this, labels that are mostly distinct are taken for ids or measurements."""


@saved(None, "feature_importances_", optional="_sklearn_output_config")
class WeightSelector(SelectorMixin, TableEstimator):
    """Keeps the columns with the largest ``feature_importances_``; ties go to the earlier column.

    `transform` returns them in their original order, and ``top_features_`` lists all, best first.
    """

    n_features_to_select: int | float
    feature_importances_: Floats

    @property
    def top_features_(self) -> Indices:
        check_is_fitted(self)
        return np.argsort(-self.feature_importances_, kind="stable")

    def _n_selected(self) -> int:
        return count_or_share(
            self.n_features_to_select, "n_features_to_select", self.n_features_in_, 1
        )

    def _training_matrix(self, X: Table, code_numbers: bool = False) -> Array:
        matrix = self._learn_encoding(X, code_numbers, getattr(self, "categorical_features", None))
        if most_levels := getattr(self, "categorical_threshold", 0):
            is_nominal = pd.DataFrame(matrix).nunique().to_numpy() <= most_levels
            self.encoding_ = replace(
                self.encoding_, is_nominal=self.encoding_.is_nominal | is_nominal
            )
        self._n_selected()  # Refuses a bad number before the work is done.
        return matrix

    def check_state(self) -> None:
        super().check_state()
        if self.feature_importances_.shape != self._get_support_mask().shape:
            raise ValueError("its weights do not match its columns")

    def _get_support_mask(self) -> Flags:
        best = self.top_features_[: self._n_selected()]
        return np.isin(np.arange(self.n_features_in_), best)


def target_rows(n_rows: int, n_samples: int | float | None, random_state: Seed) -> Indices:
    """The rows whose neighbours are sought: all, or a draw without replacement."""
    if n_samples is None:
        return np.arange(n_rows)
    n_targets = count_or_share(n_samples, "n_samples", n_rows, 1)
    return np.sort(check_random_state(random_state).permutation(n_rows)[:n_targets])


def _target_vector(y: Any, instead_of_survival: str) -> Array:
    if y is None:
        raise DataError("This selector requires y to be passed, but the target y is None.")
    if np.asarray(y).dtype.names:
        raise DataError(f"y is a survival outcome, but this selector needs {instead_of_survival}.")
    return column_or_1d(np.asarray(y), warn=True)


def numeric_response(y: Any, n_rows: int) -> Floats:
    """Finite numbers that are not all equal."""
    response = checked_vector(_target_vector(y, "numbers. Use SurvivalReliefF"), "y", n_rows)
    if response.min() == response.max():
        raise DataError(f"y is {response[0]:g} for all of its {n_rows} samples.")
    return response


def class_codes(y: Any, n_rows: int) -> Array:
    """Class labels as 0, 1, 2, ..., in sorted order."""
    labels = _target_vector(
        y,
        "class labels. Use SurvivalReliefF, or a column of censoring_table without the patients"
        " whose status is missing",
    )
    if len(labels) != n_rows:
        raise DataError(f"X has {n_rows} rows, but y has {len(labels)}.")
    codes, classes = pd.factorize(labels, sort=True)
    if (codes < 0).any():
        raise DataError(
            f"y has {(codes < 0).sum()} missing labels (first: row {np.argmax(codes < 0)}). "
            "Leave those rows out: a patient censored early is not a survivor."
        )
    if labels.dtype.kind == "f" and (
        np.isinf(classes).any() or (classes != np.round(classes)).any()
    ):
        raise DataError(
            "Unknown label type: y is continuous, but this selector needs class labels. Use"
            " RReliefF."
        )
    if len(classes) < 2:
        raise DataError("y holds only one class, so no row has a nearest miss.")
    if n_rows > _FEW_ROWS and len(classes) > n_rows / 2:
        raise DataError(
            f"y holds {len(classes)} classes in {n_rows} rows; it should be class labels."
        )
    return codes


@saved("relieff")
class ReliefF(WeightSelector):
    """ReliefF for class labels (Kononenko 1994).

    A column's weight is its mean difference to each row's nearest misses, less that to its nearest
    hits; it lies in [-1, 1] and larger is more relevant. Distance is Manhattan, over range-scaled
    numeric and 0/1 nominal differences. Misses from each other class are weighted by
    P(class) / (1 - P(own class)). A class smaller than ``n_neighbors`` gives all it has, a row is
    never its own hit, and equidistant neighbours are taken in row order.

    Missing values follow Weka: one differs from a scaled number v by max(v, 1 - v), from another
    missing number by 1, and in a column of L levels by 1 - 1/L. A constant column has weight 0.

    Parameters
    ----------
    n_features_to_select : int or float
        How many columns, or what share of them, `transform` keeps.
    n_neighbors : int
        Hits, and misses per other class, for each row.
    categorical : list of names or positions, or "all"
        Columns whose numbers are codes.
    n_jobs : int, optional
        Threads; by default, the cores that the process may use.
    n_samples : int or float, optional
        Average over this many rows, drawn without replacement, and not over all. Their neighbours
        still come from all rows.
    random_state : int, optional
        Seeds that draw.
    categorical_features, categorical_threshold, verbose
        For skrebate's scripts: further nominal columns, by name or position and by having at most
        so many values. ``verbose`` changes nothing.
    """

    def __init__(
        self,
        n_features_to_select: int | float = 10,
        n_neighbors: int = 10,
        categorical: Columns = None,
        n_jobs: int | None = None,
        *,
        n_samples: int | float | None = None,
        random_state: Seed = None,
        categorical_features: Columns = None,
        categorical_threshold: int = 0,
        verbose: bool = False,
    ) -> None:
        self.categorical_features = categorical_features
        self.categorical_threshold = categorical_threshold
        self.verbose = verbose
        self.n_features_to_select = n_features_to_select
        self.n_neighbors = n_neighbors
        self.categorical = categorical
        self.n_jobs = n_jobs
        self.n_samples = n_samples
        self.random_state = random_state

    def fit(self, X: Table, y: Any) -> Self:
        n_neighbors = whole_number(self.n_neighbors, "n_neighbors", 1)
        matrix = self._training_matrix(X)
        n_rows = len(matrix)
        labels = class_codes(y, n_rows)
        targets = target_rows(n_rows, self.n_samples, self.random_state)
        self.feature_importances_ = _core.relieff(
            matrix,
            self.encoding_.is_nominal,
            labels,
            targets,
            n_neighbors,
            thread_count(self.n_jobs),
        )
        return self


@saved("relief")
class Relief(ReliefF):
    """Relief (Kira and Rendell 1992): `ReliefF` whose default is one hit and one miss per row."""

    def __init__(
        self,
        n_features_to_select: int | float = 10,
        n_neighbors: int = 1,
        categorical: Columns = None,
        n_jobs: int | None = None,
        *,
        n_samples: int | float | None = None,
        random_state: Seed = None,
    ) -> None:
        super().__init__(
            n_features_to_select,
            n_neighbors,
            categorical,
            n_jobs,
            n_samples=n_samples,
            random_state=random_state,
        )
