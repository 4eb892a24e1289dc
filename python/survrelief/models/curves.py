"""What every survival model predicts: risks, curves and restricted means."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from survrelief.base.errors import DataError, FitWarning, listing, warn
from survrelief.base.saved_state import saved
from survrelief.base.types import Array, Floats, Table
from survrelief.base.vectors import checked_vector
from survrelief.data.outcome import Outcome
from survrelief.metrics.concordance import concordance_of
from survrelief.models.encoding import TableEstimator

Curve = Literal["survival", "hazard", "incidence"]

_DEPENDENCE_QUANTILES = np.linspace(0.025, 0.975, 20)
"""Where partial dependence is evaluated by default. The sparse tails are left out."""
_LEAST_RELATIVE_GAP = 1e-9
_LEAST_GAP = 1e-300
"""A risk this close to the expected one is moved away from it, so that the slope of a chord between
the two is defined."""


@dataclass(frozen=True, eq=False)
class StepFunction:
    """A right-continuous curve: ``start`` before ``x[0]``, then ``y[i]`` from ``x[i]`` on."""

    x: Floats
    y: Floats
    start: float
    a = 1.0  # scikit-survival's scripts evaluate `a * y + b`.
    b = 0.0

    @property
    def domain(self) -> tuple[float, float]:
        return 0.0, float(self.x[-1])

    def __call__(self, time: ArrayLike) -> Any:
        times = np.asarray(time, dtype=float)
        step = np.searchsorted(self.x, times, side="right") - 1
        values = np.where(step < 0, self.start, self.y[step])
        return np.where(np.isnan(times), np.nan, values)[()]


@saved(None, "unique_times_")
class SurvivalModel(TableEstimator):
    """Predictions shared by all survival models. A larger risk means an earlier event, and a curve
    keeps its last value beyond the training follow-up, unless the model has strata.

    A subclass implements `_risk`, `_curves`, `_restricted_mean` and `_contributions`, all of which
    take the encoded matrix.
    """

    unique_times_: Floats

    def _risk(self, matrix: Array) -> Floats:
        raise NotImplementedError

    def _curves(self, matrix: Array, times: Floats, kind: Curve) -> Floats:
        """Rows x times, for times in increasing order."""
        raise NotImplementedError

    def _restricted_mean(self, matrix: Array, horizon: float) -> Floats:
        raise NotImplementedError

    def _contributions(self, matrix: Array) -> tuple[Floats, float]:
        """Shapley values as rows x columns, and the expected risk from which they count."""
        raise NotImplementedError

    def _log_hazard_ratio(self, risk: Floats) -> Floats:
        """A model whose risk is on another scale converts it here."""
        return risk

    def _count_background(self, matrix: Array) -> None:
        """Trees that were saved without their leaves' sizes estimate them here."""

    def _stratified(self, outcome: Outcome, matrix: Array) -> Outcome:
        """A model with a strata column adds it to the outcome here."""
        return outcome

    def predict(self, X: Table) -> Floats:
        """One risk per row."""
        return self._risk(self._encode(X))

    def shap_values(self, X: Table, background: Table | None = None) -> Floats:
        """Each column's contribution, as rows x columns. A row sums to `predict` less
        ``expected_value_``.

        They are exact: TreeSHAP for trees (Lundberg et al. 2020, Nature Machine Intelligence 2:56),
        and each term less its mean for a linear model. Trees saved by release 0.1.0 do not know how
        many patients each leaf held; they count the ``background`` rows instead, and keep those
        counts.
        """
        if background is not None:
            self._count_background(self._encode(background))
        return self._contributions(self._encode(X))[0]

    @property
    def expected_value_(self) -> float:
        """The risk from which `shap_values` count."""
        check_is_fitted(self)
        return self._contributions(np.full((1, self.n_features_in_), np.nan))[1]

    def log_hazard_contributions(
        self, X: Table, background: Table | None = None
    ) -> tuple[Floats, float]:
        """Contributions to `predict_log_hazard_ratio`, and the value that they count from.

        If the risk is on another scale, a row's `shap_values` are all multiplied by the slope of
        the chord from the expected risk to the row's risk, so that they still add up.
        """
        contributions = self.shap_values(X, background)
        expected = np.array(self.expected_value_)
        start = self._log_hazard_ratio(expected)
        if start is expected:  # The risk is a log hazard ratio already.
            return contributions, float(start)
        gap = contributions.sum(axis=1)
        least_gap = _LEAST_RELATIVE_GAP * expected
        gap = np.where(np.abs(gap) > least_gap, gap, least_gap + _LEAST_GAP)
        slope = (self._log_hazard_ratio(expected + gap) - start) / gap
        return contributions * slope[:, None], float(start)

    def expected_log_hazard_ratio(self) -> float:
        """The value from which `log_hazard_contributions` count."""
        return float(self._log_hazard_ratio(np.array(self.expected_value_)))

    def predict_log_hazard_ratio(self, X: Table) -> Floats:
        """`predict` on the scale of a Cox model's linear predictor, up to a constant."""
        return self._log_hazard_ratio(self.predict(X))

    def predict_survival_function(
        self, X: Table, return_array: bool = False, *, times: ArrayLike | None = None
    ) -> Array:
        """The probability of staying free of any event, competing ones included.

        Returns one callable `StepFunction` per row; with ``return_array``, an array over
        ``unique_times_``; with ``times``, an n x len(times) array, and only those are computed.
        """
        return self._predict_curves(X, return_array, times, "survival")

    def predict_cumulative_incidence(self, X: Table, times: ArrayLike | None = None) -> Floats:
        """The probability of having had the event, as rows x ``times`` (``unique_times_``).

        With competing events, their incidence is 1 less this and survival.
        """
        return self._predict_curves(X, True, times, "incidence")

    def predict_cumulative_hazard_function(
        self, X: Table, return_array: bool = False, *, times: ArrayLike | None = None
    ) -> Array:
        """The cause-specific cumulative hazard, in the forms of `predict_survival_function`."""
        return self._predict_curves(X, return_array, times, "hazard")

    def predict_rmst(self, X: Table, horizon: float | None = None) -> Floats:
        """The area under each survival curve up to ``horizon`` (default: the last training time).

        This is an expected event-free time, so here a larger value means a later event.
        """
        matrix = self._encode(X)
        limit = float(self.unique_times_[-1] if horizon is None else horizon)
        if not 0 <= limit < np.inf:
            raise ValueError(f"horizon must be a finite time of zero or more, not {horizon!r}.")
        return self._restricted_mean(matrix, limit)

    def score(self, X: Table, y: Any) -> float:
        """Harrell's concordance of `predict`: cause-specific, and within any strata."""
        matrix = self._encode(X)
        outcome = self._stratified(Outcome.of(y, len(matrix)), matrix)
        return concordance_of(outcome, self._risk(matrix), n_jobs=self.n_jobs).estimate

    def partial_dependence(
        self,
        X: Table,
        column: str | int,
        values: ArrayLike | None = None,
        *,
        times: ArrayLike | None = None,
    ) -> pd.DataFrame:
        """The mean prediction when every row of ``X`` is given the same value of one column.

        There is a row per value: by default each level, or up to 20 quantiles. The columns are
        ``risk`` and, for each of ``times``, survival.
        """
        matrix = self._encode(X)
        matrix = matrix.astype(np.result_type(matrix, np.float32))
        (j,) = self._positions(np.array([column]), "column").tolist()
        labels, codes = self._dependence_values(matrix, j, column, values)
        grid, place = self._time_grid([] if times is None else times)
        rows = []
        for code in codes:
            matrix[:, j] = code
            row = [self._risk(matrix).mean()]
            if len(grid):
                row.extend(self._curves(matrix, grid, "survival").mean(axis=0)[place])
            rows.append(row)
        return pd.DataFrame(rows, pd.Index(labels, name=column), ["risk", *grid[place].tolist()])

    def _dependence_values(
        self, matrix: Array, j: int, column: str | int, values: ArrayLike | None
    ) -> tuple[list[object], list[float]]:
        """The values to give column ``j``: as the user knows them, and as they are encoded."""
        levels = self.encoding_.levels.get(j)
        if levels is not None:
            labels = levels if values is None else list(np.asarray(values, dtype=object))
            if unknown := [label for label in labels if label not in levels]:
                raise DataError(f"Column {column!r} has no level {listing(unknown)}.")
            return labels, [levels.index(label) for label in labels]
        offset = self.encoding_.offsets.get(j, 0.0)
        if values is None:
            quantiles = np.nanquantile(matrix[:, j], _DEPENDENCE_QUANTILES, method="nearest")
            numbers = np.unique(quantiles) + offset
        else:
            numbers = checked_vector(values, "values")
        return numbers.tolist(), (numbers - offset).tolist()

    def _predict_curves(
        self, X: Table, return_array: bool, times: ArrayLike | None, kind: Curve
    ) -> Array:
        matrix = self._encode(X)
        if times is not None:
            grid, place = self._time_grid(times)
            return self._curves(matrix, grid, kind)[:, place]
        curves = self._curves(matrix, self.unique_times_, kind)
        if return_array:
            return curves
        start = 1.0 if kind == "survival" else 0.0
        return np.array([StepFunction(self.unique_times_, curve, start) for curve in curves])

    def check_state(self) -> None:
        super().check_state()
        self.predict_cumulative_incidence(self._probe(), self.unique_times_[-1:])
        self.predict(self._probe())

    def _probe(self) -> pd.DataFrame:
        """Rows of missing values, on which a loaded model must be able to predict."""
        names = getattr(self, "feature_names_in_", self.encoding_.numbered_names or None)
        return pd.DataFrame(np.full((2, self.n_features_in_), np.nan), columns=names)

    def _time_grid(self, times: ArrayLike | None) -> tuple[Floats, Array | slice]:
        """The distinct times in order, and where to find each requested time among them."""
        check_is_fitted(self)
        wanted = (
            self.unique_times_ if times is None else checked_vector(np.atleast_1d(times), "times")
        )
        grid, place = np.unique(wanted, return_inverse=True)
        return grid, slice(None) if np.array_equal(grid, wanted) else place


def announced_curve_start(outcome: Outcome, whose: str = "") -> float:
    """`Outcome.curve_start`, with a warning if early events are left out for it. ``whose`` names a
    stratum in it."""
    start = outcome.curve_start()
    if np.any(outcome.has_any_event & (outcome.time <= start)) and start:
        problem = (
            f"With late entry, an early event{whose} fell when very few patients were at risk."
            f" Curves{whose} are therefore conditional on being free of events at time {start:.2g}."
        )
        warn(FitWarning(problem), 4)
    return start
