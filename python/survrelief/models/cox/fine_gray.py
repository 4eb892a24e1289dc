"""Fine and Gray's regression of the cumulative incidence, in time linear in the patients."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from survrelief.base.errors import DataError
from survrelief.base.saved_state import saved
from survrelief.base.threads import thread_count
from survrelief.base.types import Array, Columns, Floats, Table
from survrelief.data.outcome import Outcome
from survrelief.data.risk_sets import RiskSets
from survrelief.metrics.kaplan_meier import KaplanMeier, chance_observed
from survrelief.models.cox.linear import LinearHazardsModel
from survrelief.models.curves import Curve
from survrelief.models.hazards import BaselineHazard


@saved("fine_gray", "has_competing_events_")
class FineGray(LinearHazardsModel):
    """Proportional subdistribution hazards: each coefficient acts on the cumulative incidence.

    A patient with a competing event stays in the risk set, weighted by the chance of still being
    uncensored. In the coefficients ties follow Breslow, and the standard errors are Fine and Gray's
    sandwich, as in R's ``crr``. At tied times the curves take the larger steps of `BaselineHazard`.
    It models one cause only, so it gives no survival. Late entry is refused.

    Parameters and attributes are as in `CoxPH`.
    """

    def __init__(
        self, alpha: ArrayLike = 0, *, categorical: Columns = None, n_jobs: int | None = None
    ) -> None:
        self.alpha = alpha
        self.categorical = categorical
        self.n_jobs = n_jobs

    def fit(self, X: Table, y: Any) -> Self:
        matrix, outcome = self._training_data(X, y)
        outcome.require_plain("FineGray")
        self.has_competing_events_ = bool(outcome.competing.any())
        sets = subdistribution_sets(outcome, thread_count(self.n_jobs))
        x, predictor = self._fit_terms(matrix, sets)
        self.baselines_ = [[BaselineHazard.fit(incidence_sets(outcome), predictor)]]
        is_fitted = ~np.isnan(self.standard_errors_)
        if 0 < is_fitted.sum() < len(x):
            penalty = self._penalties(self._terms(matrix[:1])[1])[is_fitted]
            x = x if is_fitted.all() else x[:, is_fitted]
            self.standard_errors_[is_fitted] = _sandwich(sets, x, self.coef_[is_fitted], penalty)
        return self

    def _curves(self, matrix: Array, times: Floats, kind: Curve) -> Floats:
        if kind != "incidence":
            self._require_one_cause()
        return super()._curves(matrix, times, kind)

    def _restricted_mean(self, matrix: Array, horizon: float) -> Floats:
        self._require_one_cause()
        return super()._restricted_mean(matrix, horizon)

    def _require_one_cause(self) -> None:
        if self.has_competing_events_:
            raise DataError(
                "FineGray models only this event's incidence: use predict_cumulative_incidence, or"
                " CoxPH for survival."
            )


def subdistribution_sets(outcome: Outcome, n_threads: int) -> RiskSets:
    sets = outcome.risk_sets(efron=False, n_threads=n_threads)
    # As in crr, a patient whose event ties with a censoring was at risk of that censoring.
    is_censored = ~(outcome.event | outcome.competing)
    censoring = KaplanMeier.of_events(replace(outcome.cause_specific(), event=is_censored))
    return _weighted(sets, outcome, censoring.before(sets.time))


def incidence_sets(outcome: Outcome) -> RiskSets:
    """Risk sets under which a model with no terms gives Aalen and Johansen's curve, even with
    coarse times or late entry: the weights are ratios of `chance_observed`, in which events leave
    before the censorings that they tie with. With no competing events they are Cox's."""
    sets = outcome.risk_sets()
    if not outcome.competing.any():
        return sets
    return _weighted(sets, outcome, chance_observed(outcome, sets.time))


def _weighted(sets: RiskSets, outcome: Outcome, uncensored: Floats) -> RiskSets:
    lingering = sets.sorted(outcome.competing) / uncensored
    return replace(sets, uncensored=uncensored, lingering=lingering)


def _sandwich(sets: RiskSets, x: Floats, coef: Floats, penalty: Floats) -> Floats:
    """Fine and Gray 1999, JASA 94:496, section 4. Every sum over pairs is a running sum."""
    predictor = x @ coef
    expected = sets.likelihood(predictor)[1]
    means = np.zeros_like(x)
    means[sets.event] = sets.means(x, predictor)[::-1]
    first = np.searchsorted(sets.time, sets.time, side="left")
    last = np.searchsorted(sets.time, sets.time, side="right")
    mean_at_time = np.zeros_like(x)  # The core reads it from the first row of each time.
    mean_at_time[first[sets.event]] = means[sets.event]
    scores = (x * sets.event[:, None] - means) - x * expected[:, None]
    scores += np.column_stack([sets.likelihood(predictor, mean)[1] for mean in mean_at_time.T])

    def running(terms: Floats) -> Floats:
        return np.vstack([np.zeros(terms.shape[1]), np.cumsum(terms, axis=0)])

    # Those who linger are in every risk set, so on their scale nothing overflows.
    scale = predictor[sets.lingering > 0].max(initial=predictor.min())
    lingering = (np.exp(np.minimum(predictor - scale, 0)) * sets.lingering)[:, None]
    step = sets.event * np.exp(scale - sets.log_totals(predictor))
    weighted = running(
        np.column_stack([np.ones(len(x)), means]) * (step * sets.uncensored)[:, None]
    )
    to_come = weighted[-1] - weighted

    # Estimating the censoring distribution adds its own part, through each censored patient.
    censored = np.flatnonzero(~sets.event & (sets.lingering == 0))
    at = first[censored]
    earlier = running(np.column_stack([lingering, x * lingering]))[at]
    n_at_risk = (len(x) - at)[:, None]
    effect = (earlier[:, 1:] * to_come[at, :1] - earlier[:, :1] * to_come[at, 1:]) / n_at_risk
    scores[censored] += effect
    scores -= running(effect / n_at_risk)[np.searchsorted(censored, last)]
    bread = np.linalg.pinv(sets.information(x, predictor, expected) + np.diag(penalty))
    return np.sqrt(np.diag(bread @ (scores.T @ scores) @ bread))
