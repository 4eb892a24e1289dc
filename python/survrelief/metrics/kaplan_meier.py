"""The Kaplan-Meier estimate, of staying event-free or of staying uncensored."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from survrelief._types import Floats, Indices
from survrelief.outcome import Outcome

Z_95 = 1.959963984540054


@dataclass(frozen=True)
class KaplanMeier:
    times: Floats
    n_leaving: Indices
    n_at_risk: Indices

    @classmethod
    def of_events(cls, outcome: Outcome) -> Self:
        times, n_events = outcome.event_counts()
        return cls(times, n_events, outcome.n_at_risk(times))

    @classmethod
    def of_censoring(cls, outcome: Outcome) -> Self:
        """G, whose inverse weights the patients still observed. At a shared time, events leave
        first."""
        times, n_censored = np.unique(outcome.time[~outcome.event], return_counts=True)
        return cls(times, n_censored, outcome.n_at_risk(np.nextafter(times, np.inf)) + n_censored)

    @property
    def steps(self) -> Floats:
        """1, and then the value from each time on."""
        return np.append(1.0, np.cumprod((self.n_at_risk - self.n_leaving) / self.n_at_risk))

    def before(self, time: ArrayLike) -> Floats:
        """Just before each time. It is positive at every time that the fitted patients reached."""
        return self.steps[np.searchsorted(self.times, np.asarray(time))]

    def risk_by(self, horizon: float) -> tuple[float, float, float]:
        """One minus the estimate, with Greenwood's 95% interval on the log-log scale."""
        n_steps = np.searchsorted(self.times, horizon, side="right")
        survival = float(self.steps[n_steps])
        if survival in (0, 1):
            return 1 - survival, np.nan, np.nan
        leaving = self.n_leaving[:n_steps]
        at_risk = self.n_at_risk[:n_steps]
        variance = np.sum(leaving / at_risk / (at_risk - leaving))
        margin = np.exp(Z_95 * np.sqrt(variance) / -np.log(survival))
        return 1 - survival, 1 - survival ** (1 / margin), 1 - survival**margin
