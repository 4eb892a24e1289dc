"""Whether some groups of patients differ in outcome."""

import numpy as np
from scipy import stats

from survrelief.base.types import Array, Floats
from survrelief.data.outcome import Outcome
from survrelief.metrics.kaplan_meier import KaplanMeier


def compare_groups(
    outcome: Outcome, groups: Array, variance_factor: float = 1
) -> tuple[float, float]:
    """The chi-square statistic and its p-value: Gray's test of the cumulative incidences if there
    are competing events, and otherwise the log-rank test. Both are NaN for a single group."""
    names = np.unique(groups)
    score = np.zeros(len(names))
    variance = np.zeros((len(names), len(names)))
    strata = np.zeros(len(outcome)) if outcome.strata is None else outcome.strata
    for stratum in np.unique(strata):
        own = outcome[strata == stratum]
        times = np.unique(own.time[own.event | own.competing])
        curves = [
            KaplanMeier.of_events(own[groups[strata == stratum] == name], times) for name in names
        ]
        parts = _gray(curves) if outcome.competing.any() else _log_rank(curves)
        score += parts[0]
        variance += parts[1]
    df = np.linalg.matrix_rank(variance, rtol=1e-9)
    if not df:
        return np.nan, np.nan
    statistic = float(score @ np.linalg.pinv(variance, rtol=1e-9) @ score) / variance_factor
    return statistic, float(stats.chi2.sf(statistic, df))


def _ratio(top: Array, bottom: Array) -> Floats:
    """0 where the bottom is not positive."""
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), 0.0)


def _log_rank(curves: list[KaplanMeier]) -> tuple[Floats, Floats]:
    events = np.array([curve.n_events for curve in curves])
    at_risk = np.array([curve.n_at_risk for curve in curves])
    deaths = events.sum(axis=0)
    total = at_risk.sum(axis=0)
    share = at_risk / total
    spread = share * deaths * _ratio(total - deaths, total - 1)
    return (events - share * deaths).sum(axis=1), np.diag(spread.sum(axis=1)) - spread @ share.T


def _gray(curves: list[KaplanMeier]) -> tuple[Floats, Floats]:
    """Gray 1988, Annals of Statistics 16:1141. Arrays are groups x times."""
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
