"""How well predictions match each patient's status at one time."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from survrelief.base.types import Array, Flags, Floats, Indices
from survrelief.base.vectors import checked_vector
from survrelief.data.outcome import Outcome
from survrelief.metrics.inference import Measured
from survrelief.metrics.kaplan_meier import KaplanMeier, chance_observed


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
    however long it is. A patient censored at the horizon itself was seen to be event-free then, and
    is a control too, so follow-up that was cut there gives the same score; scikit-survival leaves
    such a patient out.

    With ``competing`` events, give one minus the incidence as ``survival``; a patient who has had
    one is a fully observed non-case. With ``entry``, events in the first, thin risk sets are left
    out, as they are from a model's curves.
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
    (cumulative/dynamic; Uno et al. 2007), weighted as in `brier_score`. Equal risks count a half.
    NaN if either group is empty."""
    outcome = Outcome.checked(time, event, competing, entry)
    return auc_of(outcome, checked_vector(risk, "risk", len(outcome)), horizon, y_train)


def weighted_cases(outcome: Outcome, horizon: float, y_train: Any = None) -> tuple[Flags, Floats]:
    """Who has the event by the horizon, and each patient's weight.

    The weight is 0 where that status is unknown, and otherwise the inverse of the chance of being
    observed when it became known (Graf et al. 1999). Its mean is about 1.
    """
    outcome = outcome.without_thin_start()
    seen = outcome.cut_at(horizon)
    is_known = ~np.isnan(outcome.status_at(horizon)) | seen.competing
    reference = outcome if y_train is None else Outcome.of(y_train)
    weight = is_known / chance_observed(reference, seen.time)
    if outcome.entry is not None:  # The chance is then known only up to a factor.
        weight /= weight.mean() or np.nan
    return seen.event, weight


def brier_of(outcome: Outcome, incidence: Floats, horizon: float, y_train: Any = None) -> float:
    """`brier_score` for a checked outcome, and the predicted risk in place of survival."""
    is_case, weight = weighted_cases(outcome, horizon, y_train)
    return float(np.mean(weight * (is_case - incidence) ** 2))


def auc_of(outcome: Outcome, risk: Floats, horizon: float, y_train: Any = None) -> float:
    """`time_dependent_auc` for a checked outcome."""
    is_case, weight = weighted_cases(outcome, horizon, y_train)
    _, cases, controls = _by_rank(risk, is_case, weight)
    return _auc(cases, controls)


def _by_rank(risk: Floats, is_case: Flags, weight: Floats) -> tuple[Indices, Array, Array]:
    """Each patient's rank, and the weight of the cases and of the controls at each."""
    rank = np.unique(risk, return_inverse=True)[1]
    cases, controls = (np.bincount(rank, weight * side) for side in (is_case, ~is_case))
    return rank, cases, controls


def _auc(cases: Floats, controls: Floats) -> float:
    total = cases.sum() * controls.sum()
    return float(cases @ (np.cumsum(controls) - controls / 2) / total) if total > 0 else np.nan


def accuracy_with_influences(outcome: Outcome, risk: Floats, horizon: float) -> dict[str, Measured]:
    """The AUC, the Brier score and the scaled Brier score, each with its
    influence function. With no late entry, that allows for the weights' being estimated.

    The scaled score is one minus the ratio of the Brier score to that of giving every patient the
    observed risk (McLernon et al. 2023).
    """
    is_case, weight = weighted_cases(outcome, horizon)
    n_rows = len(risk)
    rank, cases, controls = _by_rank(risk, is_case, weight)
    auc = _auc(cases, controls)
    # The share of controls whom a case of each patient's risk outranks, and the converse.
    beaten = (np.cumsum(controls) - controls / 2)[rank] / (controls.sum() or np.nan)
    beating = 1 - (np.cumsum(cases) - cases / 2)[rank] / (cases.sum() or np.nan)
    shares = weight / np.where(is_case, cases.sum() or np.nan, controls.sum() or np.nan)
    errors = weight * (is_case - risk) ** 2 / n_rows
    null_errors = weight * (is_case - cases.sum() / (weight.sum() or np.nan)) ** 2 / n_rows
    null = null_errors.sum() or np.nan
    ratio = errors.sum() / null
    figures = {}
    for name, value, parts in (
        ("auc", auc, shares * (np.where(is_case, beaten, beating) - auc)),
        ("brier", errors.sum(), errors),
        ("scaled_brier", 1 - ratio, (ratio * null_errors - errors) / null),
    ):
        influence = parts - parts.mean()
        if outcome.entry is None:
            influence += _through_the_weights(outcome, np.minimum(outcome.time, horizon), parts)
        # As in a sample variance, centring costs one degree of freedom.
        influence = (influence - influence.mean()) * np.sqrt(n_rows / max(n_rows - 1, 1))
        figures[name] = Measured(float(value), influence)
    return figures


def _through_the_weights(outcome: Outcome, weighed_at: Floats, parts: Floats) -> Floats:
    """Each patient's influence on a sum of weighted ``parts``, by way of the censoring estimate.

    A part is divided by G just before its time ``weighed_at``. So a censoring at time s raises
    every later part by 1 / (the number at risk at s) of itself. A patient's influence is that
    effect of their own censoring, less the effect expected while they were at risk.
    """
    curve = KaplanMeier.of_censoring(outcome)
    order = np.argsort(weighed_at)
    n_earlier = np.searchsorted(weighed_at[order], curve.times, side="right")
    later_parts = parts.sum() - np.append(0, np.cumsum(parts[order]))[n_earlier]
    effect = later_parts / curve.n_at_risk
    is_censored = ~(outcome.event | outcome.competing)
    n_times_at_risk = np.searchsorted(curve.times, outcome.time) + is_censored
    expected = np.append(0, np.cumsum(effect * curve.n_leaving / curve.n_at_risk))
    return is_censored * np.append(0, effect)[n_times_at_risk] - expected[n_times_at_risk]


def net_benefits(outcome: Outcome, risk: Floats, horizon: float, thresholds: Floats) -> Floats:
    """The `net_benefit` of treating those whose risk reaches each threshold. Thresholds that treat
    the same patients share one estimate of their risk."""
    benefits = np.empty(len(thresholds))
    n_treated = np.sum(risk >= thresholds[:, None], axis=1)
    for size in np.unique(n_treated):
        alike = n_treated == size
        is_treated = risk >= thresholds[alike][0]
        benefits[alike] = net_benefit(outcome, is_treated, horizon, thresholds[alike])
    return benefits


def net_benefit(outcome: Outcome, is_treated: Flags, horizon: float, threshold: Any) -> Any:
    """True positives per patient, less false ones weighted by the threshold's odds (Vickers et al.
    2008)."""
    curve = KaplanMeier.of_events(outcome[is_treated].without_thin_start())
    risk = curve.incidence[np.searchsorted(curve.times, horizon, side="right")]
    share = is_treated.mean()
    if outcome.entry is not None:  # Those at high risk are less likely to have lived to enter.
        share = np.mean(weighted_cases(outcome, horizon)[1] * is_treated)
    return share * (risk - (1 - risk) * threshold / (1 - threshold))
