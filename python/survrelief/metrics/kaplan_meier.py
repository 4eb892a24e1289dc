"""Kaplan-Meier's and Aalen-Johansen's estimates, and weights for those who are still observed."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from survrelief.base.types import Floats, Indices
from survrelief.data.outcome import Outcome

Z_95 = 1.959963984540054
"""The normal distribution's 97.5th percentile."""
_CERTAIN = 1 - 1e-12
"""A risk above this is 1 but for rounding, and has no interval."""


@dataclass(frozen=True)
class KaplanMeier:
    """The counts at each of some increasing times, and the curves that follow from them.

    Survival is the product of 1 - leaving / at risk (Kaplan and Meier 1958). The cumulative
    incidence is the sum of survival until then x events / at risk (Aalen and Johansen 1978).
    """

    times: Floats
    n_leaving: Indices
    n_events: Indices
    """Of those leaving, all but the ones with a competing event."""
    n_at_risk: Indices

    @classmethod
    def of_events(cls, outcome: Outcome, times: Floats | None = None) -> Self:
        """Of staying free of any event. ``times`` may add some at which nothing happens."""
        ends = outcome.time[outcome.event | outcome.competing]
        times = np.unique(ends) if times is None else times
        n_leaving, n_events = (
            np.bincount(np.searchsorted(times, exits), minlength=len(times))
            for exits in (ends, outcome.time[outcome.event])
        )
        return cls(times, n_leaving, n_events, outcome.n_at_risk(times))

    @classmethod
    def of_censoring(cls, outcome: Outcome) -> Self:
        """G, the chance of staying uncensored. At a shared time, events leave first."""
        is_censored = ~(outcome.event | outcome.competing)
        times, n_censored = np.unique(outcome.time[is_censored], return_counts=True)
        n_later = len(outcome) - np.searchsorted(np.sort(outcome.time), times, side="right")
        return cls(times, n_censored, n_censored, n_later + n_censored)

    @property
    def steps(self) -> Floats:
        """Survival: 1, and then the value from each time on."""
        at_risk = np.maximum(self.n_at_risk, 1)
        return np.append(1.0, np.cumprod((at_risk - self.n_leaving) / at_risk))

    @property
    def incidence(self) -> Floats:
        """0, and then the event's cumulative incidence from each time on."""
        hazard = self.n_events / np.maximum(self.n_at_risk, 1)
        return np.append(0.0, np.minimum(np.cumsum(self.steps[:-1] * hazard), 1))

    def before(self, time: ArrayLike) -> Floats:
        """Survival just before each time, S(t-)."""
        return self.steps[np.searchsorted(self.times, np.asarray(time))]

    def risk_by(self, horizon: float) -> tuple[float, float, float]:
        """The cumulative incidence, with a 95% interval on the log-log scale of one minus it."""
        n_steps = int(np.searchsorted(self.times, horizon, side="right"))
        risk = float(self.incidence[n_steps])
        if not 0 < risk < _CERTAIN:
            return risk, np.nan, np.nan
        margin = np.exp(Z_95 * np.sqrt(self.variance(n_steps)) / (1 - risk) / -np.log1p(-risk))
        return risk, 1 - (1 - risk) ** (1 / margin), 1 - (1 - risk) ** margin

    def variance(self, n_steps: int) -> float:
        """Of the incidence after so many steps, by the delta method. With no competing events it is
        Greenwood's."""
        at_risk = np.maximum(self.n_at_risk[:n_steps], 1).astype(float)
        leaving = self.n_leaving[:n_steps]
        events = self.n_events[:n_steps]
        surviving = self.steps[:n_steps]
        to_come = self.incidence[n_steps] - self.incidence[1 : n_steps + 1]
        terms = to_come**2 * leaving / at_risk / np.maximum(at_risk - leaving, 1)
        terms += (
            surviving * events / at_risk**2 * (surviving * (1 - events / at_risk) - 2 * to_come)
        )
        return max(float(terms.sum()), 0.0)


def chance_observed(outcome: Outcome, times: ArrayLike) -> Floats:
    """The chance that a patient who is free of events just before each time is observed then.

    That is G(t-). With late entry it is the number at risk over the share still free of events,
    which is known only up to a factor; its median over the patients is taken as 1.
    """
    if outcome.entry is None:
        curve = KaplanMeier.of_censoring(outcome)
        # Past the end of these patients' follow-up, G keeps its last positive value.
        return np.maximum(curve.before(times), curve.steps[curve.steps > 0].min())
    curve = KaplanMeier.of_events(outcome.without_thin_start())
    least = curve.steps[curve.steps > 0].min()
    at_times, at_exits = (
        np.maximum(outcome.n_at_risk(at), 1) / np.maximum(curve.before(at), least)
        for at in (times, outcome.time)
    )
    return at_times / np.median(at_exits)
