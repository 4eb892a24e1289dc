"""Whether some groups of patients differ in outcome."""

import numpy as np
from scipy import stats

from survrelief.base.types import Array, Floats
from survrelief.data.outcome import Outcome
from survrelief.metrics.kaplan_meier import KaplanMeier

_RANK_TOLERANCE = 1e-9
"""The scores sum to zero, so their variance is singular. Relatively smaller eigenvalues are 0."""


def compare_groups(
    outcome: Outcome, groups: Array, variance_factor: float = 1
) -> tuple[float, float]:
    """The chi-square statistic and its p-value: Gray's test of the cumulative incidences if there
    are competing events, and otherwise the log-rank test. Both are NaN for a single group.

    Each group's score U is its observed less its expected events. Scores and their covariance V are
    summed over strata, and the statistic is U' V^- U / ``variance_factor``.
    """
    test = _gray if outcome.competing.any() else _log_rank
    names = np.unique(groups)
    score = np.zeros(len(names))
    variance = np.zeros((len(names), len(names)))
    strata = np.zeros(len(outcome)) if outcome.strata is None else outcome.strata
    for stratum in np.unique(strata):
        members = outcome[strata == stratum]
        member_groups = groups[strata == stratum]
        times = np.unique(members.time[members.event | members.competing])
        curves = [KaplanMeier.of_events(members[member_groups == name], times) for name in names]
        stratum_score, stratum_variance = test(curves)
        score += stratum_score
        variance += stratum_variance
    df = np.linalg.matrix_rank(variance, rtol=_RANK_TOLERANCE)
    if not df:
        return np.nan, np.nan
    inverse = np.linalg.pinv(variance, rtol=_RANK_TOLERANCE)
    statistic = float(score @ inverse @ score) / variance_factor
    return statistic, float(stats.chi2.sf(statistic, df))


def _ratio(top: Array, bottom: Array) -> Floats:
    """0 where the bottom is not positive."""
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), 0.0)


def _log_rank(curves: list[KaplanMeier]) -> tuple[Floats, Floats]:
    """The scores and their covariance (Mantel 1966). At each time, the events are expected to fall
    on the groups as a draw without replacement from those at risk. Arrays are groups x times."""
    events = np.array([curve.n_events for curve in curves])
    at_risk = np.array([curve.n_at_risk for curve in curves])
    deaths = events.sum(axis=0)
    total = at_risk.sum(axis=0)
    share = at_risk / total
    spread = share * deaths * _ratio(total - deaths, total - 1)
    return (events - share * deaths).sum(axis=1), np.diag(spread.sum(axis=1)) - spread @ share.T


def _gray(curves: list[KaplanMeier]) -> tuple[Floats, Floats]:
    """The scores and their covariance (Gray 1988, Annals of Statistics 16:1141).

    Events are expected in proportion to those who have not had this one, whether or not they have
    had a competing one. Arrays are groups x times.
    """
    events = np.array([curve.n_events for curve in curves])
    others = np.array([curve.n_leaving for curve in curves]) - events
    at_risk = np.array([curve.n_at_risk for curve in curves])
    surviving = np.array([curve.steps for curve in curves])
    deaths = events.sum(axis=0)
    # How many each group would have under observation if nobody had had an event.
    observed = _ratio(at_risk, surviving[:, :-1])
    total = observed.sum(axis=0)
    open_to_event = observed * (1 - np.array([curve.incidence[:-1] for curve in curves]))
    score = (events - deaths * _ratio(open_to_event, open_to_event.sum(axis=0))).sum(axis=1)

    step = _ratio(deaths, total)
    pooled = np.cumsum(step)
    # Groups x groups x times: how one group's events move another's score, then and later on.
    direct = observed[:, None] * (np.eye(len(curves))[:, :, None] - _ratio(observed, total))
    carried = np.cumsum(direct * _ratio(step, 1 - pooled + step), axis=2)
    later = carried[:, :, -1:] - carried
    free = _ratio(1 - pooled, surviving[:, 1:])
    event_ties = 1 - _ratio(deaths - 1, total * surviving[:, :-1] - 1)
    other_ties = 1 - _ratio(others - 1, at_risk - 1)
    variance = np.zeros((len(curves), len(curves)))
    for effect, weight in (
        (direct + (1 - free) * later, event_ties * _ratio(step, observed)),
        (free * later, other_ties * _ratio(others, observed**2)),
    ):
        variance += np.einsum("ikt,jkt,kt->ij", effect, effect, weight)
    return score, variance
