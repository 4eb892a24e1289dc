"""The end point: all that the kind of outcome decides for a study."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from survrelief.base.types import Array, Floats, Indices
from survrelief.data.outcome import Outcome
from survrelief.data.risk_sets import RiskSets
from survrelief.metrics.horizons import Horizon
from survrelief.metrics.measures import AUC, BRIER, HARRELL, UNO, Measure


@dataclass(frozen=True)
class Endpoint:
    """Time to an event, perhaps with competing events, late entry or strata."""

    outcome: Outcome
    """Of the whole cohort, over all follow-up."""
    further_measures: tuple[Measure, ...] = ()

    @property
    def measures(self) -> tuple[Measure, ...]:
        """By which each fold is scored."""
        return (HARRELL, UNO, AUC, BRIER, *self.further_measures)

    @property
    def has_competing_events(self) -> bool:
        return bool(self.outcome.competing.any())

    @property
    def allows_class_labels(self) -> bool:
        """Status at a horizon, as a yes or no, knows nothing of strata or late entry."""
        return self.outcome.is_plain

    def at(self, horizon: Horizon, rows: Indices | slice = slice(None)) -> Outcome:
        """What a model is fitted to and judged by: follow-up up to the horizon."""
        return self.outcome[rows].cut_at(horizon.time)

    def likelihood(self, horizon: Horizon, rows: Indices) -> RiskSets:
        """Cox's partial likelihood of the event's own hazard. Its residuals are martingale
        residuals."""
        return self.at(horizon, rows).risk_sets()

    def fold_strata(self, horizons: list[Horizon]) -> Array:
        """The kinds of patient that folds get equal shares of: events by the first horizon that
        they precede, then everyone else, the longest followed last; each within its stratum."""
        outcome = self.outcome
        interval = np.searchsorted([horizon.time for horizon in horizons], outcome.time)
        is_case = outcome.event & (interval < len(horizons))
        kinds = np.where(is_case, interval, len(horizons) + interval)
        if outcome.strata is None:
            return kinds
        return kinds * (outcome.strata.max() + 1) + outcome.strata

    def columns(self, horizon: Horizon, rows: Indices) -> dict[str, Array]:
        """The outcome as ``predictions.csv`` has it."""
        outcome = self.at(horizon, rows)
        columns: dict[str, Array] = {"time": outcome.time, "event": outcome.event.astype(int)}
        if self.has_competing_events:
            columns["competing"] = outcome.competing.astype(int)
        if outcome.entry is not None:
            columns["entry"] = outcome.entry
        return columns

    def curves(
        self,
        horizons: list[Horizon],
        survival: Callable[[Floats], Floats],
        incidence: Callable[[Floats], Floats],
    ) -> Floats:
        """Horizons x (survival, absolute risk) x patients, from a model's patients x times.

        The absolute risk is the cumulative incidence of the event. With competing events, one
        minus survival would overstate it.
        """
        times = np.array([horizon.evaluation_time for horizon in horizons])
        free_of_events = survival(times)
        risk = incidence(times) if self.has_competing_events else 1 - free_of_events
        return np.stack([free_of_events.T, risk.T], axis=1)
