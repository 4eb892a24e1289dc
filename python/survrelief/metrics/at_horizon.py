"""How well predictions match each patient's status at one time."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from survrelief._types import Flags, Floats
from survrelief.metrics.kaplan_meier import KaplanMeier
from survrelief.outcome import Outcome
from survrelief.vectors import checked_vector


def _weighted_status(
    time: ArrayLike, event: ArrayLike, horizon: float, y_train: Any
) -> tuple[Floats, Floats]:
    """Each patient's status, and a weight of 1 / G(min(time, horizon)-); 0 if it is unknown."""
    outcome = Outcome.checked(time, event)
    curve = KaplanMeier.of_censoring(outcome if y_train is None else Outcome.of(y_train))
    # Past the end of the training follow-up, G keeps its last positive value.
    least = curve.steps[curve.steps > 0].min()
    remaining = np.maximum(curve.before(np.minimum(outcome.time, horizon)), least)
    status = outcome.status_at(horizon)
    return status, np.where(np.isnan(status), 0.0, 1 / remaining)


def brier_score(
    time: ArrayLike, event: ArrayLike, survival: ArrayLike, horizon: float, *, y_train: Any = None
) -> float:
    """The mean squared error of predicted ``survival`` at the horizon (Graf et al. 1999).

    Patients are weighted by the inverse probability of being uncensored, estimated from
    ``y_train`` if given and from themselves otherwise. A time beyond the horizon only means
    "event-free then", however long it is.
    """
    status, weight = _weighted_status(time, event, horizon, y_train)
    predicted = checked_vector(survival, "survival", len(status))
    if not ((predicted >= 0) & (predicted <= 1)).all():
        raise ValueError("survival must hold probabilities, from 0 to 1.")
    return float(np.mean(weight * (1 - np.nan_to_num(status) - predicted) ** 2))


def time_dependent_auc(
    time: ArrayLike, event: ArrayLike, risk: ArrayLike, horizon: float, *, y_train: Any = None
) -> float:
    """The chance that a patient with an event by the horizon has a larger risk than one free of it
    then (cumulative/dynamic), weighted as in `brier_score`. NaN if either group is empty."""
    status, weight = _weighted_status(time, event, horizon, y_train)
    risks = checked_vector(risk, "risk", len(status))
    cases = risks[status == 1]
    controls = np.sort(risks[status == 0])
    if not len(cases) or not len(controls):
        return np.nan
    below = (
        np.searchsorted(controls, cases, "left") + np.searchsorted(controls, cases, "right")
    ) / 2
    return float(np.average(below, weights=weight[status == 1]) / len(controls))


def net_benefit(outcome: Outcome, is_treated: Flags, horizon: float, threshold: float) -> float:
    """True positives per patient, less false ones weighted by the threshold's odds (Vickers et al.
    2008)."""
    risk = KaplanMeier.of_events(outcome[is_treated]).risk_by(horizon)[0]
    return float(is_treated.mean() * (risk - (1 - risk) * threshold / (1 - threshold)))
