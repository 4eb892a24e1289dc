"""How well predictions match each patient's status at one time."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from survrelief._types import Flags, Floats
from survrelief.metrics.kaplan_meier import KaplanMeier, chance_observed
from survrelief.outcome import Outcome
from survrelief.vectors import checked_vector


def brier_score(
    time: ArrayLike,
    event: ArrayLike,
    survival: ArrayLike,
    horizon: float,
    *,
    y_train: Any = None,
    competing: ArrayLike | None = None,
    entry: ArrayLike | None = None,
) -> float:
    """The mean squared error of predicted ``survival`` at the horizon (Graf et al. 1999).

    Patients are weighted by the inverse probability of being observed, estimated from ``y_train``
    if given and from themselves otherwise. A time beyond the horizon only means "event-free then",
    however long it is. With ``competing`` events, give one minus the incidence as ``survival``; a
    patient who has had one is a fully observed non-case.
    """
    outcome = Outcome.checked(time, event, competing, entry)
    predicted = checked_vector(survival, "survival", len(outcome))
    if not ((predicted >= 0) & (predicted <= 1)).all():
        raise ValueError("survival must hold probabilities, from 0 to 1.")
    return brier_of(outcome, 1 - predicted, horizon, y_train)


def time_dependent_auc(
    time: ArrayLike,
    event: ArrayLike,
    risk: ArrayLike,
    horizon: float,
    *,
    y_train: Any = None,
    competing: ArrayLike | None = None,
    entry: ArrayLike | None = None,
) -> float:
    """The chance that a patient with an event by the horizon has a larger risk than one without
    (cumulative/dynamic), weighted as in `brier_score`. NaN if either group is empty."""
    outcome = Outcome.checked(time, event, competing, entry)
    return auc_of(outcome, checked_vector(risk, "risk", len(outcome)), horizon, y_train)


def weighted_cases(outcome: Outcome, horizon: float, y_train: Any = None) -> tuple[Flags, Floats]:
    """Who has the event by the horizon, and weights with a mean of about 1; 0 where it is
    unknown."""
    seen = outcome.cut_at(horizon)
    is_known = ~np.isnan(outcome.status_at(horizon)) | seen.competing
    weight = is_known / chance_observed(
        outcome if y_train is None else Outcome.of(y_train), seen.time
    )
    return seen.event, weight if outcome.entry is None else weight / (weight.mean() or np.nan)


def brier_of(outcome: Outcome, incidence: Floats, horizon: float, y_train: Any = None) -> float:
    is_case, weight = weighted_cases(outcome, horizon, y_train)
    return float(np.mean(weight * (is_case - incidence) ** 2))


def auc_of(outcome: Outcome, risk: Floats, horizon: float, y_train: Any = None) -> float:
    is_case, weight = weighted_cases(outcome, horizon, y_train)
    rank = np.unique(risk, return_inverse=True)[1]
    cases, controls = (np.bincount(rank, weight * side) for side in (is_case, ~is_case))
    total = cases.sum() * controls.sum()
    return float(cases @ (np.cumsum(controls) - controls / 2) / total) if total > 0 else np.nan


def net_benefit(outcome: Outcome, is_treated: Flags, horizon: float, threshold: float) -> float:
    """True positives per patient, less false ones weighted by the threshold's odds (Vickers et al.
    2008)."""
    curve = KaplanMeier.of_events(outcome[is_treated])
    risk = curve.incidence[np.searchsorted(curve.times, horizon, side="right")]
    share = is_treated.mean()
    if outcome.entry is not None:  # Those at high risk are less likely to have lived to enter.
        share = np.mean(weighted_cases(outcome, horizon)[1] * is_treated)
    return float(share * (risk - (1 - risk) * threshold / (1 - threshold)))
