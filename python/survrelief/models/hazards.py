"""Curves from log hazard ratios and baseline hazards: by stratum, by interval and by cause."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from survrelief._types import Array, Floats, Indices, Table
from survrelief.errors import DataError, listing
from survrelief.models.curves import Curve, SurvivalModel, row_sums
from survrelief.models.gene_space import BlockTable
from survrelief.outcome import Outcome
from survrelief.risk_sets import RiskSets
from survrelief.saved_state import saved

_CELLS_PER_CHUNK = 2**18
_LARGEST_LOG_RATIO = 300
"""Keeps curves finite when coefficients diverge."""


@saved("baseline_hazard", "times cumulative reference")
@dataclass(frozen=True)
class BaselineHazard:
    """Breslow's cumulative hazard for a patient whose linear predictor is ``reference``."""

    times: Floats
    cumulative: Floats
    reference: float

    @classmethod
    def fit(cls, sets: RiskSets, predictor: Floats) -> Self:
        """For one stratum. The predictor has its rows in their original order."""
        if not sets.event.any():
            return cls(np.empty(0), np.empty(0), 0.0)
        reference = float(predictor.mean())
        log_totals = sets.log_totals(sets.sorted(predictor) - reference)[sets.event]
        times, place = np.unique(sets.time[sets.event], return_inverse=True)
        return cls(times, np.cumsum(np.bincount(place, _relative_risk(-log_totals))), reference)

    def hazards(self, predictor: Floats, times: Floats) -> Floats:
        """Cumulative, as rows x times."""
        baseline = np.append(0, self.cumulative)[np.searchsorted(self.times, times, side="right")]
        return np.outer(_relative_risk(predictor - self.reference), baseline)


def _relative_risk(log_ratio: Floats) -> Floats:
    return np.exp(np.clip(log_ratio, -_LARGEST_LOG_RATIO, _LARGEST_LOG_RATIO))


def risk_thirds(risks: Floats) -> Floats:
    """From rows x horizons to the two cuts at each horizon that part three equal groups."""
    return np.quantile(risks, [1 / 3, 2 / 3], axis=0).T.copy()


@saved(None, "baselines_ stratum_column_ competing_", optional="risk_cuts_")
class ProportionalHazardsModel(SurvivalModel):
    """A model whose risk is a log hazard ratio for the event's own hazard.

    If there are competing events, a second such model gives their hazard. Between two event times
    survival falls by exp(-both steps), and each cause takes its share of that fall.
    """

    strata: str | int | None = None
    baselines_: list[list[BaselineHazard]]
    """By stratum, and by interval of follow-up."""
    stratum_column_: int | None
    competing_: "ProportionalHazardsModel | None"

    @property
    def baseline_(self) -> BaselineHazard:
        if len(self.baselines_) > 1 or len(self.baselines_[0]) > 1:
            raise AttributeError("There is a baseline for each stratum and interval: baselines_.")
        return self.baselines_[0][0]

    def _training_data(self, X: Table, y: Any) -> tuple[Array, Outcome]:
        """The matrix, and the outcome with its strata."""
        matrix = self._learn_encoding(
            X, also_nominal=None if self.strata is None else np.atleast_1d(self.strata)
        )
        outcome = Outcome.for_training(y, len(matrix))
        self.unique_times_ = np.unique(outcome.time)
        self.competing_ = self.stratum_column_ = None
        if self.strata is None:
            return matrix, outcome
        columns = self._positions(np.atleast_1d(self.strata), "strata").tolist()
        if len(columns) != 1:
            raise DataError("strata takes one column. Join several into one first.")
        self.stratum_column_ = columns[0]
        self._refuse_unknown_strata(X)
        return matrix, self._stratified(outcome, matrix)

    def _stratified(self, outcome: Outcome, matrix: Array) -> Outcome:
        """Strata that an `Outcome` brings along are finer than the column's, as cohorts make them.
        They shape the fit, and share a baseline for new patients."""
        if self.stratum_column_ is None or outcome.strata is not None:
            return outcome
        return replace(outcome, strata=self._strata(matrix))

    def _encode(self, X: Table) -> Array:
        is_stratified = getattr(self, "stratum_column_", None) is not None
        if is_stratified and (
            isinstance(X, BlockTable) or np.shape(X)[1:] == (self.n_features_in_,)
        ):
            self._refuse_unknown_strata(X)
        return super()._encode(X)

    def _refuse_unknown_strata(self, X: Table) -> None:
        assert self.stratum_column_ is not None
        table = X.clinical if isinstance(X, BlockTable) else pd.DataFrame(X)
        column = table.iloc[:, self.stratum_column_]
        known = self.encoding_.levels[self.stratum_column_]
        if (is_unknown := ~column.isin(known)).any():
            raise DataError(
                f"Patient {str(is_unknown.idxmax())!r} has {column[is_unknown].iloc[0]!r} in the"
                f" strata column {column.name!r}, but there are baselines only for"
                f" {listing(known, 12)}."
            )

    def _strata(self, matrix: Array) -> Indices:
        if self.stratum_column_ is None:
            return np.zeros(len(matrix), dtype=np.intp)
        return matrix[:, self.stratum_column_].astype(np.intp)

    def _probe(self) -> pd.DataFrame:
        blank = super()._probe()
        if self.stratum_column_ is not None:
            levels = self.encoding_.levels[self.stratum_column_]
            blank = blank.iloc[[0] * len(levels)].copy()
            blank.isetitem(self.stratum_column_, levels)
        return blank

    def _learn_baselines(
        self,
        matrix: Array,
        outcome: Outcome,
        predictors: Floats,
        ends: Floats | tuple[float] = (np.inf,),
    ) -> None:
        """``predictors`` has a column for each interval, and those end at ``ends``."""
        strata = self._strata(matrix)
        pooled = replace(outcome, strata=None)
        self.baselines_ = []
        for stratum in range(strata.max() + 1):
            pieces = []
            for start, end, predictor in zip([-np.inf, *ends], ends, predictors.T, strict=False):
                rows = (strata == stratum) & (outcome.time > start)
                pieces.append(
                    BaselineHazard.fit(pooled[rows].cut_at(end).risk_sets(), predictor[rows])
                )
            self.baselines_.append(pieces)

    def _predictors(self, matrix: Array) -> Floats:
        """Rows x intervals."""
        return self._risk(matrix)[:, None]

    def hazard_function(self, matrix: Array) -> "_Hazards":
        """The event's own cumulative hazard, for rows of the encoded matrix."""
        return _Hazards(self.baselines_, self._strata(matrix), self._predictors(matrix))

    def _curves(self, matrix: Array, times: Floats, kind: Curve) -> Floats:
        own = self.hazard_function(matrix)
        if kind == "hazard":
            return own.at(times)
        if self.competing_ is None:
            return np.exp(-own.at(times)) if kind == "survival" else -np.expm1(-own.at(times))
        other = self.competing_.hazard_function(matrix)
        if kind == "survival":
            return np.exp(-own.at(times) - other.at(times))
        steps = np.union1d(own.step_times, other.step_times)
        steps = np.append(-np.inf, steps[steps <= times.max(initial=0)])
        place = np.searchsorted(steps, times, side="right") - 1
        parts = []
        for rows in _chunks(len(matrix), len(steps)):
            cause = own.at(steps, rows)
            both = cause + other.at(steps, rows)
            share = np.diff(cause, prepend=0) / np.maximum(np.diff(both, prepend=0), 1e-300)
            falls = -np.diff(np.exp(-both), prepend=1)
            parts.append(np.cumsum(falls * np.minimum(share, 1), axis=1)[:, place])
        return np.minimum(np.concatenate(parts), 1)

    def _restricted_mean(self, matrix: Array, horizon: float) -> Floats:
        causes = [model.hazard_function(matrix) for model in (self, self.competing_) if model]
        steps = np.unique(np.concatenate([cause.step_times for cause in causes]))
        starts = np.append(0.0, steps[steps < horizon])
        widths = np.diff(starts, append=horizon)
        areas = []
        for rows in _chunks(len(matrix), len(starts)):
            hazard = np.sum([cause.at(starts, rows) for cause in causes], axis=0)
            areas.append(row_sums(np.exp(-hazard), widths))
        return np.concatenate(areas)


@dataclass(frozen=True)
class _Hazards:
    baselines: list[list[BaselineHazard]]
    strata: Indices
    predictors: Floats

    @property
    def step_times(self) -> Floats:
        return np.concatenate([piece.times for pieces in self.baselines for piece in pieces])

    def at(self, times: Floats, rows: slice = slice(None)) -> Floats:
        strata = self.strata[rows]
        hazards = np.zeros((len(strata), len(times)))
        for stratum in np.unique(strata):
            own = strata == stratum if len(self.baselines) > 1 else slice(None)
            for piece, predictor in zip(
                self.baselines[stratum], self.predictors[rows][own].T, strict=True
            ):
                hazards[own] += piece.hazards(predictor, times)
        return hazards


def _chunks(n_rows: int, n_times: int) -> list[slice]:
    step = 1 + _CELLS_PER_CHUNK // n_times
    return [slice(first, first + step) for first in range(0, n_rows, step)]
