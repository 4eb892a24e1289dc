"""Tuned ReliefF: a selector run again and again, each time without its worst columns."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from survrelief.base.saved_state import saved
from survrelief.base.types import Array, Flags, Floats, Indices, Table
from survrelief.models.encoding import column_positions
from survrelief.models.parameters import count_or_share
from survrelief.selection.relief import ReliefF, WeightSelector

_GAP_BETWEEN_ROUNDS = 1e-6
"""Relative to the weights. It keeps a round's best loser strictly below all who outlasted it."""


@saved("turf", "is_adjusted_ keeps_adjusted_")
class TuRF(WeightSelector):
    """TuRF (Moore and White 2007). Noise columns blur the neighbours, so each round drops some.

    Every column is ranked exactly once: by the round in which it went, and then by its weight in
    that round. ``feature_importances_`` holds the last round's weights, and below them those of
    each earlier round's losers, moved down so that the order holds.

    Parameters
    ----------
    selector : estimator, optional
        Anything whose `fit` gives ``feature_importances_`` or ``scores_``; by default `ReliefF`.
        The columns that a `SurvivalReliefF` adjusts for stay in every round.
    n_features_to_select : int or float, optional
        Rounds end with so many columns left, which `transform` keeps. By default, the selector's.
    pct : float or int
        The share, or the number, of columns that a round drops.
    """

    def __init__(
        self,
        selector: Any = None,
        n_features_to_select: int | float | None = None,
        pct: float = 0.5,
    ) -> None:
        self.selector = selector
        self.n_features_to_select = n_features_to_select  # type: ignore[assignment]
        self.pct = pct

    categorical = None
    n_jobs = None

    def _inner(self) -> Any:
        return ReliefF() if self.selector is None else self.selector

    def _n_selected(self) -> int:
        wanted = self.n_features_to_select or getattr(self._inner(), "n_features_to_select", 10)
        return count_or_share(wanted, "n_features_to_select", self.n_features_in_, 1)

    def _n_last_round(self) -> int:
        return self._n_selected()

    def fit(self, X: Table, y: Any) -> Self:
        inner = self._inner()
        names = getattr(X, "columns", None)
        categorical = getattr(inner, "categorical", None)
        if categorical is None:
            categorical = getattr(inner, "categorical_features", None)
        matrix = self._learn_encoding(X, False, categorical)
        n_columns = matrix.shape[1]
        self.is_adjusted_ = np.zeros(n_columns, dtype=bool)
        self.is_adjusted_[
            column_positions(getattr(inner, "adjust_for", None), names, n_columns, "adjust_for")
        ] = True
        self.keeps_adjusted_ = bool(getattr(inner, "keep_adjusted", False))
        remaining = np.flatnonzero(~self.is_adjusted_)
        rounds = []
        while len(remaining):
            weights = self._weigh(matrix, remaining, y)
            n_dropped = count_or_share(self.pct, "pct", len(remaining), 1)
            n_staying = max(len(remaining) - n_dropped, self._n_last_round())
            if n_staying >= len(remaining):  # The last round ranks all that are left.
                n_staying = 0
            staying, leaving = np.split(np.argsort(-weights, kind="stable"), [n_staying])
            rounds.append((remaining[leaving], weights[leaving]))
            remaining = np.sort(remaining[staying])
        self.feature_importances_ = _in_one_order(rounds[::-1], n_columns)
        return self

    def _weigh(self, matrix: Array, columns: Indices, y: Any) -> Floats:
        used = np.append(columns, np.flatnonzero(self.is_adjusted_))
        selector = clone(self._inner())
        nominal = np.flatnonzero(self.encoding_.is_nominal[used])
        changes = {
            "categorical": nominal,
            "categorical_features": None,
            "adjust_for": np.arange(len(columns), len(used)),
            "k": "all",
        }
        selector.set_params(
            **{k: v for k, v in changes.items() if k in selector.get_params(deep=False)}
        )
        selector.fit(np.take(matrix, used, axis=1), y)
        weights = (
            selector.scores_ if hasattr(selector, "scores_") else selector.feature_importances_
        )
        return np.nan_to_num(np.asarray(weights, dtype=float))[: len(columns)]

    @property
    def top_features_(self) -> Indices:
        order = super().top_features_
        return order[~self.is_adjusted_[order]]

    def _get_support_mask(self) -> Flags:
        return super()._get_support_mask() | (self.is_adjusted_ & self.keeps_adjusted_)


def _in_one_order(rounds: list[tuple[Indices, Floats]], n_columns: int) -> Floats:
    """From each round's losers and their weights, the last round first."""
    importances = np.zeros(n_columns)
    floor = np.inf
    for columns, weights in rounds:
        shift = min(floor - weights[0] - _GAP_BETWEEN_ROUNDS * (1 + abs(weights[0])), 0)
        importances[columns] = weights + shift
        floor = weights[-1] + shift
    return importances


@saved("turf_skrebate")
class TURF(TuRF):
    """`TuRF` under skrebate's name and parameters."""

    n_features_to_select = 0

    def __init__(
        self, relief_object: Any = None, pct: float = 0.5, num_scores_to_return: int = 100
    ) -> None:
        self.relief_object = relief_object
        self.pct = pct
        self.num_scores_to_return = num_scores_to_return

    def _inner(self) -> Any:
        return ReliefF() if self.relief_object is None else self.relief_object

    def _n_last_round(self) -> int:
        return self.num_scores_to_return
