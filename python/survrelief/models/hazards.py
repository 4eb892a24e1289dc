"""Curves from log hazard ratios and baseline hazards: by stratum, by interval and by cause."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from survrelief.base.errors import DataError
from survrelief.base.saved_state import saved
from survrelief.base.types import Array, Flags, Floats, Indices, Table
from survrelief.data.outcome import Outcome
from survrelief.data.risk_sets import RiskSets
from survrelief.models.curves import Curve, SurvivalModel, announced_curve_start, row_sums
from survrelief.models.gene_space import BlockTable

_CELLS_PER_CHUNK = 2**18
_LARGEST_LOG_RATIO = 300
"""Keeps curves finite when coefficients diverge."""
_LARGEST_PLAIN_LOG = 200
"""A baseline whose steps lie further than this from 1, in logs, needs a scale for each."""
_END_SLACK = 1.001
"""Follow-up to 1,825 days reaches five years, which are 1,826.25."""
_NO_STRATUM = -1
_FOLLOWED_QUANTILE = 0.9
"""Strata are compared no later than when a tenth of the patients are still followed."""


@saved("baseline_hazard", "times cumulative reference", optional="start end log_scales")
@dataclass(frozen=True)
class BaselineHazard:
    """The cumulative hazard of a patient whose linear predictor is ``reference``.

    Where d patients have an event at one time, it rises by the sum over k < d of 1 / (R - k D / d).
    R is the risk set's total relative risk and D that of those d. This is the estimate that R's
    ``survfit`` gives after Efron's rule for ties, and with no ties it is Breslow's. Breslow's d / R
    keeps all d at risk throughout, so with coarse times exp(-H) would lie far above Kaplan-Meier's
    curve. Events of two causes at one time deplete the risk set together, and each cause takes its
    share of the d terms.
    """

    times: Floats
    cumulative: Floats
    reference: float
    start: float = 0.0
    """Survival is conditional on being free of events then: see `Outcome.curve_start`."""
    end: float | None = None
    """Where a stratum's follow-up ends. Later hazards are NaN; with None they stay level."""
    log_scales: Floats | None = None
    """If the hazard spans more than a float can, it is ``cumulative`` times exp of these."""

    @classmethod
    def fit(cls, sets: RiskSets, predictor: Floats, has_any_event: Flags | None = None) -> Self:
        """For one stratum. ``has_any_event`` includes the other cause, if there is one. It and the
        predictor have their rows in the original order."""
        if not sets.event.any():
            return cls(np.empty(0), np.empty(0), 0.0)
        reference = float(predictor.mean())
        centred = sets.sorted(predictor) - reference
        leaves = sets.event if has_any_event is None else sets.sorted(has_any_event)
        log_totals = sets.log_totals(centred)[leaves]
        times, first, tie, n_tied = np.unique(
            sets.time[leaves], return_index=True, return_inverse=True, return_counts=True
        )
        tied_share = np.minimum(np.bincount(tie, _relative_risk(centred[leaves] - log_totals)), 1)
        departed = (np.arange(len(tie)) - first[tie]) / n_tied[tie] * tied_share[tie]
        cause_share = np.bincount(tie, sets.event[leaves]) / n_tied
        is_step = cause_share > 0
        rises_times_total = (np.bincount(tie, 1 / (1 - departed)) * cause_share)[is_step]
        log_rises = np.log(rises_times_total) - log_totals[first[is_step]]
        if np.abs(log_rises).max() < _LARGEST_PLAIN_LOG:
            return cls(times[is_step], np.cumsum(np.exp(log_rises)), reference)
        log_scales = np.logaddexp.accumulate(log_rises)
        return cls(times[is_step], np.ones(len(log_scales)), reference, log_scales=log_scales)

    def hazards(self, predictor: Floats, times: Floats) -> Floats:
        """Cumulative, as rows x times."""
        baseline = np.where(self._reaches(times), self._at(times, self.cumulative), np.nan)
        log_ratio = (predictor - self.reference)[:, None]
        if self.log_scales is not None:
            log_ratio = log_ratio + self._at(times, self.log_scales)
        return _relative_risk(log_ratio) * baseline

    def on_grid(self, grid: Floats) -> Self:
        """Exact at these increasing times, and with no other time left in it but a rounded
        ``start``. Follow-up ends at the last of them that it reaches."""
        end = None if self.end is None else float(grid[self._reaches(grid)].max(initial=0))
        start = float(f"{self.start:.2g}")
        scales = None if self.log_scales is None else self._at(grid, self.log_scales)
        return type(self)(grid, self._at(grid, self.cumulative), self.reference, start, end, scales)

    def _at(self, times: Floats, values: Floats) -> Floats:
        return np.append(0, values)[np.searchsorted(self.times, times, side="right")]

    def _reaches(self, times: Floats) -> Flags:
        return times <= (np.inf if self.end is None else self.end * _END_SLACK)


def _relative_risk(log_ratio: Floats) -> Floats:
    return np.exp(np.clip(log_ratio, -_LARGEST_LOG_RATIO, _LARGEST_LOG_RATIO))


def risk_thirds(risks: Floats) -> Floats:
    """From rows x horizons to the two cuts at each horizon that part three equal groups. NaN
    is left out."""
    return np.nanquantile(risks, [1 / 3, 2 / 3], axis=0).T.copy()


@saved(None, "baselines_ stratum_column_ competing_", optional="risk_cuts_ group_times_")
class ProportionalHazardsModel(SurvivalModel):
    """A model whose risk is a log hazard ratio for the event's own hazard.

    If there are competing events, a second such model gives their hazard. Between two event times
    survival falls by exp(-both steps), and each cause takes its share of that fall.

    With strata, curves are NaN past a stratum's follow-up, and for a patient whose stratum is
    missing or new. Risks need no baseline, so every patient has one.
    """

    strata: str | int | None = None
    baselines_: list[list[BaselineHazard]]
    """By stratum, and by interval of follow-up."""
    stratum_column_: int | None
    competing_: "ProportionalHazardsModel | None"
    risk_cuts_: Floats
    group_times_: Floats
    """Only with strata: for each horizon, the time of the incidences that ``risk_cuts_`` part."""

    @property
    def curve_start_(self) -> float:
        """Curves are conditional on being free of events then; with strata, at the latest."""
        return max(pieces[0].start for pieces in self.baselines_)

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
        if (is_missing := self._strata(matrix) == _NO_STRATUM).any():
            table = X.clinical if isinstance(X, BlockTable) else pd.DataFrame(X)
            raise DataError(
                f"Patient {str(table.index[is_missing.argmax()])!r} has no value in the strata"
                f" column {table.columns[columns[0]]!r}. Every training patient needs one."
            )
        return matrix, self._stratified(outcome, matrix)

    def _stratified(self, outcome: Outcome, matrix: Array) -> Outcome:
        """Strata that an `Outcome` brings along are finer than the column's, as cohorts make them.
        They shape the fit, and share a baseline for new patients."""
        if self.stratum_column_ is None or outcome.strata is not None:
            return outcome
        return replace(outcome, strata=self._strata(matrix))

    def _strata(self, matrix: Array) -> Indices:
        if self.stratum_column_ is None:
            return np.zeros(len(matrix), dtype=np.intp)
        return np.nan_to_num(matrix[:, self.stratum_column_], nan=_NO_STRATUM).astype(np.intp)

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
            members = pooled[strata == stratum]
            whose = ""
            last = None
            if self.stratum_column_ is not None:
                whose = f" in the stratum {self.encoding_.levels[self.stratum_column_][stratum]!r}"
                last = float(min(members.time.max(initial=0), ends[-1]))
            start = announced_curve_start(members, whose)
            pieces = _interval_baselines(
                members.given_survival_to(start), predictors[strata == stratum], ends
            )
            self.baselines_.append([replace(piece, start=start, end=last) for piece in pieces])

    def _cut_strata_by_incidence(
        self, matrix: Array, outcome: Outcome, predictors: Floats, horizons: Floats
    ) -> None:
        """With strata, replace ``risk_cuts_`` by thirds of the training patients' cumulative
        incidence, since a hazard ratio leaves out the stratum's own risk. Both causes must have
        been fitted. ``predictors`` are those of `_learn_baselines`."""
        if self.stratum_column_ is None:
            return
        followed = np.quantile(outcome.time, _FOLLOWED_QUANTILE, method="lower")
        self.group_times_ = np.where(horizons <= followed, horizons, _rounded_down(followed))
        hazards = _Hazards(self.baselines_, self._strata(matrix), predictors)
        self.risk_cuts_ = risk_thirds(self._incidence(hazards, matrix, self.group_times_))

    def group_incidences(self, X: Table) -> Floats | None:
        """Rows x horizons: what ``risk_cuts_`` apply to, or None if they apply to the risks."""
        if not hasattr(self, "group_times_"):
            return None
        matrix = self._encode(X)
        return self._incidence(self.hazard_function(matrix), matrix, self.group_times_)

    def _predictors(self, matrix: Array) -> Floats:
        """Rows x intervals."""
        return self._risk(matrix)[:, None]

    def hazard_function(self, matrix: Array) -> "_Hazards":
        """The event's own cumulative hazard, for rows of the encoded matrix."""
        return _Hazards(self.baselines_, self._strata(matrix), self._predictors(matrix))

    def _curves(self, matrix: Array, times: Floats, kind: Curve) -> Floats:
        hazards = self.hazard_function(matrix)
        if kind == "hazard":
            return hazards.at(times)
        if kind == "incidence":
            return self._incidence(hazards, matrix, times)
        other = self.competing_.hazard_function(matrix).at(times) if self.competing_ else 0
        return np.exp(-hazards.at(times) - other)

    def _incidence(self, own: "_Hazards", matrix: Array, times: Floats) -> Floats:
        if self.competing_ is None:
            return -np.expm1(-own.at(times))
        other = self.competing_.hazard_function(matrix)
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
        return np.where(np.isnan(own.at(times)), np.nan, np.minimum(np.concatenate(parts), 1))

    def _restricted_mean(self, matrix: Array, horizon: float) -> Floats:
        causes = [model.hazard_function(matrix) for model in (self, self.competing_) if model]
        steps = np.unique(np.concatenate([cause.step_times for cause in causes]))
        starts = np.append(0.0, steps[steps < horizon])
        widths = np.diff(starts, append=horizon)
        areas = []
        for rows in _chunks(len(matrix), len(starts)):
            hazard = np.sum([cause.at(starts, rows) for cause in causes], axis=0)
            areas.append(row_sums(np.exp(-hazard), widths))
        is_unknown = np.isnan(causes[0].at(np.array([horizon]))[:, 0])
        return np.where(is_unknown, np.nan, np.concatenate(areas))


def _interval_baselines(
    outcome: Outcome, predictors: Floats, ends: Floats | tuple[float]
) -> list[BaselineHazard]:
    pieces = []
    is_left = np.ones(len(outcome), bool)
    for end, predictor in zip(ends, predictors.T, strict=True):
        seen = outcome[is_left].cut_at(end)
        pieces.append(BaselineHazard.fit(seen.risk_sets(), predictor[is_left], seen.has_any_event))
        is_left[is_left] = (seen.time == end) & ~seen.has_any_event
    return pieces


def _rounded_down(time: float) -> float:
    """To two significant digits, so that it is no one patient's time."""
    unit = 10 ** np.floor(np.log10(time) - 1) if time > 0 else 1.0
    return float(f"{np.floor(time / unit) * unit:.2g}")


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
        hazards[strata == _NO_STRATUM] = np.nan
        for stratum in np.setdiff1d(strata, _NO_STRATUM):
            is_member = strata == stratum
            own = slice(None) if is_member.all() else is_member
            for piece, predictor in zip(
                self.baselines[stratum], self.predictors[rows][own].T, strict=True
            ):
                hazards[own] += piece.hazards(predictor, times)
        return hazards


def _chunks(n_rows: int, n_times: int) -> list[slice]:
    step = 1 + _CELLS_PER_CHUNK // n_times
    return [slice(first, first + step) for first in range(0, n_rows, step)]
