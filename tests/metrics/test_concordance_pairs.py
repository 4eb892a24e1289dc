"""Concordance against a visit to every pair, for each mix of weights, entry, strata and causes."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import twins_over_time as twins
from survrelief.data.outcome import Outcome
from survrelief.metrics.concordance import concordance_of
from survrelief.metrics.kaplan_meier import chance_observed

MIXES = list(itertools.product([False, True], repeat=3))


def tied_cohort(seed, has_entry, has_strata, has_competing, n_rows=80):
    rng = np.random.default_rng(seed)
    time = rng.integers(1, 9, n_rows).astype(float)
    cause = rng.integers(3, size=n_rows)
    outcome = Outcome(
        time,
        cause == 1,
        (cause == 2) & has_competing,
        np.floor(time * rng.random(n_rows)) if has_entry else None,
        rng.choice([0, 2, 7], n_rows) if has_strata else None,
    )
    return outcome, rng.integers(12, size=n_rows) / 4


def pair_weights(outcome, weight, tau):
    """Cases x partners; 0 where the two are not comparable."""
    pairs = np.zeros((len(outcome), len(outcome)))
    strata = np.zeros(len(outcome)) if outcome.strata is None else outcome.strata
    for case in np.flatnonzero(outcome.event & (outcome.time <= tau)):
        time = outcome.time[case]
        outlasts = twins.at_risk(outcome, time) & ~(outcome.event & (outcome.time == time))
        ruled_out = outcome.competing & (outcome.time < time)
        partners = outlasts * weight[case] + ruled_out * weight
        pairs[case] = weight[case] * partners * (strata == strata[case])
    return pairs


def assert_matches_every_pair(outcome, risk, method, tau):
    result = concordance_of(outcome, risk, method, tau, is_cause_specific=False)
    weight = np.ones(len(outcome))
    if method == "uno":
        outcome = outcome.without_thin_start()
        weight = 1 / chance_observed(outcome, outcome.time)
    pairs = pair_weights(outcome, weight, np.inf if tau is None else tau)
    credit = (np.sign(risk[:, None] - risk) + 1) / 2

    def index(case_weight):
        return case_weight @ (pairs * credit) @ case_weight / (case_weight @ pairs @ case_weight)

    counts = [np.sum(credit[pairs > 0] == value) for value in (1, 0, 0.5)]
    assert [result.concordant, result.discordant, result.tied_risk] == counts
    assert result.estimate == pytest.approx(index(np.ones(len(risk))), abs=1e-12)
    complex_steps = 1 + 1e-20j * np.eye(len(risk))
    slopes = [index(step).imag / 1e-20 for step in complex_steps]
    assert_allclose(result.influence, slopes, atol=1e-12)


@pytest.mark.parametrize("mix", MIXES)
@pytest.mark.parametrize("method", ["harrell", "uno"])
@pytest.mark.parametrize("tau", [None, 5])
def test_counts_estimate_and_influence_match_every_pair(mix, method, tau):
    for seed in range(3):
        assert_matches_every_pair(*tied_cohort(seed, *mix), method, tau)


def test_those_who_enter_after_the_horizon_are_in_no_pair():
    outcome, risk = tied_cohort(0, True, True, True)
    outcome = outcome.cut_at(3)
    assert not outcome.is_ever_at_risk.all()
    assert_matches_every_pair(outcome, risk, "harrell", None)


@pytest.mark.parametrize("has_strata", [False, True])
def test_wolbers_weights_come_from_the_censoring_curve(has_strata):
    outcome, risk = tied_cohort(0, False, has_strata, True)
    result = concordance_of(outcome, risk, "uno", is_cause_specific=False)
    assert result.estimate == pytest.approx(twins.wolbers(outcome, risk, True))


def test_competing_events_are_censorings_by_default():
    outcome, risk = tied_cohort(0, True, True, True)
    censored, _ = tied_cohort(0, True, True, False)
    assert concordance_of(outcome, risk) == concordance_of(censored, risk)


def test_threads_leave_a_large_stratified_cohort_identical():
    outcome, risk = tied_cohort(0, True, True, True, n_rows=220_000)
    one, three = (concordance_of(outcome, risk, n_jobs=n, is_cause_specific=False) for n in (1, 3))
    assert one == three
    assert_array_equal(one.influence, three.influence)


def test_the_standard_error_can_be_read_after_pickling():
    result = concordance_of(*tied_cohort(0, True, True, False))
    assert pickle.loads(pickle.dumps(result)).se == result.se
