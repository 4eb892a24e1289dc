"""Competing events, late entry and strata, straight from the definitions."""

import numpy as np
from hypothesis import strategies as st

from survrelief.data.outcome import Outcome


@st.composite
def outcomes(draw, entry=True, strata=True):
    """Small, with every kind of tie. Returns a generator too."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n = draw(st.integers(8, 30))
    time, cause = rng.integers(1, 8, n).astype(float), rng.integers(0, 3, n)
    time[:2], cause[:2] = (1, 7), (1, 0)
    entries = (
        np.floor(time * rng.random(n)) * (np.arange(n) > 1)
        if entry and draw(st.booleans())
        else None
    )
    codes = rng.integers(3, size=n) * (np.arange(n) > 1) if strata and draw(st.booleans()) else None
    return Outcome(time, cause == 1, cause == 2, entries, codes), rng


def at_risk(outcome, t, stratum=None):
    is_in = outcome.time >= t
    if outcome.entry is not None:
        is_in &= outcome.entry < t
    return is_in if stratum is None else is_in & (outcome.strata == stratum)


def beside(outcome, i):
    return at_risk(outcome, outcome.time[i], None if outcome.strata is None else outcome.strata[i])


def aalen_johansen(outcome, horizon, weight=1):
    """Survival, and the event's incidence."""
    survival, incidence = 1.0, 0.0
    for t in np.unique(outcome.time[outcome.time <= horizon]):
        if n := np.sum(weight * at_risk(outcome, t)):
            now = weight * (outcome.time == t)
            incidence += survival * np.sum(now * outcome.event) / n
            survival *= 1 - np.sum(now * (outcome.event | outcome.competing)) / n
    return survival, incidence


def uncensored_before(outcome, t, events_leave_first=True):
    is_censored = ~(outcome.event | outcome.competing)
    value = 1.0
    for s in np.unique(outcome.time[is_censored & (outcome.time < t)]):
        now = outcome.time == s
        value *= 1 - np.sum(now & is_censored) / np.sum(
            (outcome.time > s) | (now & (is_censored | (not events_leave_first)))
        )
    return value


def cox_likelihood(outcome, predictor):
    """Breslow's."""
    return sum(
        predictor[i] - np.log(np.exp(predictor[beside(outcome, i)]).sum())
        for i in np.flatnonzero(outcome.event)
    )


def fine_gray_likelihood(outcome, predictor):
    g = np.array([uncensored_before(outcome, t, False) for t in outcome.time])
    total = 0
    for i in np.flatnonzero(outcome.event):
        weight = np.where(outcome.time >= outcome.time[i], 1, outcome.competing * g[i] / g)
        total += predictor[i] - np.log(weight @ np.exp(predictor))
    return total


def wolbers(outcome, risk, is_weighted=False, case_weight=None):
    g = np.array([uncensored_before(outcome, t) if is_weighted else 1 for t in outcome.time])
    own = np.ones(len(risk)) if case_weight is None else case_weight
    credit = total = 0
    for i in np.flatnonzero(outcome.event):
        outlasts = beside(outcome, i) & ~(outcome.event & (outcome.time == outcome.time[i]))
        ruled_out = outcome.competing & (outcome.time < outcome.time[i])
        if outcome.strata is not None:
            ruled_out &= outcome.strata == outcome.strata[i]
        weight = own[i] * own * (outlasts / g[i] ** 2 + ruled_out / (g[i] * g))
        credit += weight @ ((risk[i] > risk) + (risk[i] == risk) / 2)
        total += weight.sum()
    return credit / total


def log_rank(outcome, is_left, flags):
    score = variance = 0
    for t in np.unique(outcome.time[flags]):
        here, deaths = at_risk(outcome, t), flags & (outcome.time == t)
        n, d, share = here.sum(), deaths.sum(), is_left[here].mean()
        score += np.sum(deaths & is_left) - d * share
        variance += d * share * (1 - share) * (n - d) / max(n - 1, 1)
    return score**2 / variance if variance > 1e-12 else -np.inf
