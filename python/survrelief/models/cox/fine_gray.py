"""Fine and Gray's regression of the cumulative incidence, in time linear in the patients."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from survrelief._threads import thread_count
from survrelief._types import Array, Columns, Floats, Table
from survrelief.errors import DataError
from survrelief.metrics.kaplan_meier import KaplanMeier
from survrelief.models.cox.linear import LinearHazardsModel
from survrelief.models.curves import Curve
from survrelief.models.hazards import BaselineHazard
from survrelief.outcome import Outcome
from survrelief.risk_sets import RiskSets
from survrelief.saved_state import saved


@saved("fine_gray", "has_competing_events_")
class FineGray(LinearHazardsModel):
    """Proportional subdistribution hazards: each coefficient acts on the cumulative incidence.

    A patient with a competing event stays in the risk set, weighted by the chance of still being
    uncensored. Ties follow Breslow, and the standard errors are Fine and Gray's sandwich, as in R's
    ``crr``. It models one cause only, so it gives no survival. Late entry is refused.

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
        self.baselines_ = [[BaselineHazard.fit(_baseline_sets(sets, outcome), predictor)]]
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
    return _weighted(sets, outcome, censoring)


def _baseline_sets(sets: RiskSets, outcome: Outcome) -> RiskSets:
    """With events leaving before the censorings that they tie with. Only with those weights is the
    curve of a model with no terms Aalen and Johansen's, which matters when times are coarse."""
    return _weighted(sets, outcome, KaplanMeier.of_censoring(outcome))


def _weighted(sets: RiskSets, outcome: Outcome, censoring: KaplanMeier) -> RiskSets:
    uncensored = censoring.before(sets.time)
    lingering = sets.sorted(outcome.competing) / uncensored
    return replace(sets, uncensored=uncensored, lingering=lingering)


def _sandwich(sets: RiskSets, x: Floats, coef: Floats, penalty: Floats) -> Floats:
    """Fine and Gray 1999, JASA 94:496, section 4. Every sum over pairs is a running sum."""
    predictor = x @ coef
    risk = np.exp(predictor - predictor.max())
    expected = sets.likelihood(predictor)[1]
    # By row: the hazard step that its event adds, and that times the risk set's mean.
    step = np.where(sets.event, np.exp(predictor.max() - sets.log_totals(predictor)), 0)
    means = np.zeros_like(x)
    means[sets.event] = sets.means(x, predictor)[::-1]
    first = np.searchsorted(sets.time, sets.time, side="left")
    last = np.searchsorted(sets.time, sets.time, side="right")

    def running(terms: Floats) -> Floats:
        return np.vstack([np.zeros(terms.shape[1]), np.cumsum(terms, axis=0)])

    hazard = running(means * step[:, None])
    weighted = running(
        np.column_stack([np.ones(len(x)), means]) * (step * sets.uncensored)[:, None]
    )
    to_come = weighted[-1] - weighted
    lingering = (risk * sets.lingering)[:, None]
    scores = (x * sets.event[:, None] - means) - x * expected[:, None]
    scores += risk[:, None] * hazard[last] + lingering * to_come[last, 1:]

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
