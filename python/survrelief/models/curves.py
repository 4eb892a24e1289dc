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
    keeps its last value beyond the training follow-up, unless the model has strata."""

    unique_times_: Floats

    def _risk(self, matrix: Array) -> Floats:
        raise NotImplementedError

    def _curves(self, matrix: Array, times: Floats, kind: Curve) -> Floats:
        """Rows x times, for times in increasing order."""
        raise NotImplementedError

    def _restricted_mean(self, matrix: Array, horizon: float) -> Floats:
        raise NotImplementedError

    def predict(self, X: Table) -> Floats:
        """One risk per row."""
        return self._risk(self._encode(X))

    def shap_values(self, X: Table, background: Table | None = None) -> Floats:
        """Each column's contribution, as rows x columns. A row sums to `predict` less
        ``expected_value_``.

        They are exact: TreeSHAP for trees, and each term less its mean for a linear model. Trees
        saved by release 0.1.0 do not know how many patients each leaf held; they count the
        ``background`` rows instead, and keep those counts.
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
        """The same for `predict_log_hazard_ratio`, with the value that they count from. Where that
        is another scale, each row's are stretched by one factor."""
        parts = self.shap_values(X, background)
        expected = np.array(self.expected_value_)
        start = self._log_hazard_ratio(expected)
        if start is expected:
            return parts, float(start)
        gap = parts.sum(axis=1)
        gap = np.where(np.abs(gap) > 1e-9 * expected, gap, 1e-9 * expected + 1e-300)
        return parts * ((self._log_hazard_ratio(expected + gap) - start) / gap)[:, None], float(
            start
        )

    def expected_log_hazard_ratio(self) -> float:
        return float(self._log_hazard_ratio(np.array(self.expected_value_)))

    def _log_hazard_ratio(self, risk: Floats) -> Floats:
        return risk

    def _contributions(self, matrix: Array) -> tuple[Floats, float]:
        raise NotImplementedError

    def _count_background(self, matrix: Array) -> None:
        """Only trees need any."""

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

        With competing events, theirs is what this and survival leave of 1.
        """
        return self._predict_curves(X, True, times, "incidence")

    def predict_cumulative_hazard_function(
        self, X: Table, return_array: bool = False, *, times: ArrayLike | None = None
    ) -> Array:
        """The event's own cumulative hazard, in the forms of `predict_survival_function`."""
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

    def _stratified(self, outcome: Outcome, matrix: Array) -> Outcome:
        return outcome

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
        levels = self.encoding_.levels.get(j)
        if levels is None:
            quantiles = np.nanquantile(
                matrix[:, j], np.linspace(0.025, 0.975, 20), method="nearest"
            )
            offset = self.encoding_.offsets.get(j, 0.0)
            chosen = (
                np.unique(quantiles) + offset
                if values is None
                else checked_vector(values, "values")
            )
            labels = chosen.tolist()
            codes = (chosen - offset).tolist()
        else:
            labels = levels if values is None else list(np.asarray(values, dtype=object))
            if unknown := [label for label in labels if label not in levels]:
                raise DataError(f"Column {column!r} has no level {listing(unknown)}.")
            codes = [levels.index(label) for label in labels]
        grid, place = self._time_grid([] if times is None else times)
        rows = []
        for code in codes:
            matrix[:, j] = code
            survival = (
                self._curves(matrix, grid, "survival").mean(axis=0)[place] if len(grid) else []
            )
            rows.append([self._risk(matrix).mean(), *survival])
        return pd.DataFrame(rows, pd.Index(labels, name=column), ["risk", *grid[place].tolist()])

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
        return np.array(
            [StepFunction(self.unique_times_, row, float(kind == "survival")) for row in curves]
        )

    def check_state(self) -> None:
        super().check_state()
        self.predict_cumulative_incidence(self._probe(), self.unique_times_[-1:])
        self.predict(self._probe())

    def _probe(self) -> pd.DataFrame:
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
    """`Outcome.curve_start`, with a warning unless it is 0."""
    start = outcome.curve_start()
    if start:
        problem = (
            f"With late entry, an early event{whose} fell when very few patients were at risk."
            f" Curves{whose} are therefore conditional on being free of events at time {start:.2g}."
        )
        warn(FitWarning(problem), 4)
    return start


def row_sums(matrix: Array, weights: Floats) -> Floats:
    """``matrix @ weights``. BLAS rounds a row differently by its place in the batch; this does
    not."""
    if matrix.size <= 2**20:
        return np.multiply(matrix, weights, order="C").sum(axis=1)
    n_chunks = 1 + matrix.size // 2**20
    chunks = np.array_split(matrix, min(n_chunks, len(matrix)))
    return np.concatenate([np.multiply(c, weights, order="C").sum(axis=1) for c in chunks])
