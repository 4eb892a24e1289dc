"""What happened to each patient, and when."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from survrelief._types import Array, Flags, Floats, Indices
from survrelief.errors import DataError
from survrelief.risk_sets import RiskSets
from survrelief.vectors import checked_flags, checked_times


@dataclass(frozen=True)
class Outcome:
    time: Floats
    event: Flags
    competing: Flags
    """Patients whose follow-up was ended by an event that rules this one out."""

    @classmethod
    def checked(cls, time: ArrayLike, event: ArrayLike) -> Self:
        times = checked_times(time, "time")
        return cls(times, checked_flags(event, "event", len(times)), np.zeros(len(times), bool))

    @classmethod
    def of(cls, y: Any, n_rows: int | None = None) -> Self:
        """From an estimator's ``y``, which may be an outcome already."""
        if y is None:
            raise DataError("This estimator requires y to be passed, but the target y is None.")
        outcome = y if isinstance(y, cls) else cls._of_array(np.asarray(y))
        if n_rows not in (None, len(outcome)):
            raise DataError(f"X has {n_rows} rows, but y has {len(outcome)}.")
        return outcome

    @classmethod
    def _of_array(cls, y: Array) -> Self:
        fields = list(y.dtype.names or ())
        if len(fields) != 2:
            raise DataError(
                "y must be a structured array of an event flag and a time: build it with "
                "Surv.from_arrays(event, time). Start/stop outcomes are not supported."
            )
        if y[fields[1]].dtype == bool and y[fields[0]].dtype != bool:
            raise DataError("y has its time first. Build it with Surv.from_arrays(event, time).")
        return cls.checked(y[fields[1]], y[fields[0]])

    @classmethod
    def for_training(cls, y: Any, n_rows: int) -> Self:
        outcome = cls.of(y, n_rows)
        if not outcome.event.any():
            raise DataError(
                f"All {n_rows} samples are censored, so there is nothing to learn from."
            )
        return outcome

    def to_array(self, event_field: str = "event", time_field: str = "time") -> Array:
        y = np.empty(len(self), dtype=[(event_field, bool), (time_field, float)])
        y[event_field] = self.event
        y[time_field] = self.time
        return y

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Indices | Flags | slice) -> Self:
        return type(self)(self.time[rows], self.event[rows], self.competing[rows])

    def cut_at(self, horizon: float) -> Self:
        """As it was known at the horizon. An event at the horizon itself counts."""
        is_seen = self.time <= horizon
        return replace(
            self,
            time=np.minimum(self.time, horizon),
            event=self.event & is_seen,
            competing=self.competing & is_seen,
        )

    def status_at(self, horizon: float) -> Floats:
        """1 for an event by the horizon, 0 if known to be free of it then, NaN otherwise."""
        is_case = self.event & (self.time <= horizon)
        return np.where(is_case, 1.0, np.where(self.time >= horizon, 0.0, np.nan))

    def n_at_risk(self, times: ArrayLike) -> Indices:
        """A patient who leaves at t is still at risk at t."""
        return len(self) - np.searchsorted(np.sort(self.time), np.asarray(times))

    def event_counts(self) -> tuple[Floats, Indices]:
        """The distinct event times, and the number of events at each."""
        return np.unique(self.time[self.event], return_counts=True)

    def risk_sets(self, efron: bool = True, n_threads: int = 1) -> RiskSets:
        order = np.argsort(self.time, kind="stable")
        return RiskSets(order, self.time[order], self.event[order], efron, n_threads)
