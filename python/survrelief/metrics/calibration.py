"""Calibration in the large: the risk that some patients had, and the one predicted for them."""

import numpy as np

from survrelief.base.types import Floats
from survrelief.data.outcome import Outcome
from survrelief.metrics.at_horizon import weighted_cases
from survrelief.metrics.kaplan_meier import KaplanMeier


def observed_risk(outcome: Outcome, horizon: float) -> tuple[float, float, float]:
    """Aalen-Johansen's incidence, with its 95% interval. NaN if follow-up ends before the horizon
    with some patients still free of events."""
    curve = KaplanMeier.of_events(outcome.without_thin_start())
    if np.any(outcome.cut_at(horizon).time == horizon) or curve.steps[-1] == 0:
        return curve.risk_by(horizon)
    return np.nan, np.nan, np.nan


def population_weights(outcome: Outcome, horizon: float) -> Floats:
    """Weights that make these patients stand for the population whose risk `observed_risk` gives.

    They are equal unless patients enter late. Those who lived to enter are healthier than that
    population, so each is then weighted by the inverse of their chance of being observed. Like
    Kaplan-Meier's estimate, this assumes that entry and censoring say nothing about risk.
    """
    if outcome.entry is None:
        return np.ones(len(outcome))
    return weighted_cases(outcome, horizon)[1]


def expected_risk(outcome: Outcome, risk: Floats, horizon: float) -> float:
    """The mean predicted risk in that population."""
    return float(np.mean(population_weights(outcome, horizon) * risk))
