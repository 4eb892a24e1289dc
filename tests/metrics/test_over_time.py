"""The measures with competing events, late entry and strata."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

import twins_over_time as twins
from helpers import ORACLE, R, oracle_y
from survrelief import DataError, Surv, brier_score, concordance, time_dependent_auc
from survrelief.data.outcome import Outcome
from survrelief.metrics.at_horizon import auc_of, brier_of
from survrelief.metrics.group_tests import compare_groups
from survrelief.metrics.kaplan_meier import KaplanMeier


@given(twins.outcomes(strata=False))
def test_aalen_johansen_matches_its_definition(drawn):
    curve = KaplanMeier.of_events(drawn[0])
    assert (curve.before(4.5), curve.risk_by(4)[0]) == pytest.approx(
        twins.aalen_johansen(drawn[0], 4)
    )


@given(twins.outcomes(entry=False, strata=False))
def test_a_competing_event_is_an_observed_non_case(drawn):
    outcome, rng = drawn
    risk, time = rng.random(len(outcome)).round(1), outcome.time
    is_case = outcome.event & (time <= 4)
    is_known = outcome.event | outcome.competing | (time >= 4)
    weight = is_known / np.array([twins.uncensored_before(outcome, min(t, 4)) for t in time])
    assert brier_of(outcome, risk, 4) == pytest.approx(np.mean(weight * (is_case - risk) ** 2))
    pairs = np.outer(weight * is_case, weight * ~is_case)
    credit = np.greater.outer(risk, risk) + np.equal.outer(risk, risk) / 2
    assert auc_of(outcome, risk, 4) == pytest.approx(np.sum(pairs * credit) / pairs.sum())


@given(twins.outcomes(strata=False))
def test_the_log_rank_test_matches_its_definition(drawn):
    outcome = drawn[0].cause_specific()
    groups = np.arange(len(outcome)) % 2 == 0
    assert compare_groups(outcome, groups)[0] == pytest.approx(
        twins.log_rank(outcome, groups, outcome.event)
    )


def test_incidence_agrees_with_r():
    for name, entry in (("aalen_johansen", False), ("aalen_johansen_entry", True)):
        curve = KaplanMeier.of_events(Outcome.of(oracle_y(True, entry)))
        assert_allclose(
            [curve.risk_by(t)[0] for t in R["times"]], np.array(R[name]["pstate"])[:, 1]
        )
    curve = KaplanMeier.of_events(Outcome.of(oracle_y(True)))
    errors = [curve.variance(np.searchsorted(curve.times, t, "right")) ** 0.5 for t in R["times"]]
    assert_allclose(errors, np.array(R["aalen_johansen"]["std.err"])[:, 1])


def test_the_tests_between_groups_agree_with_r():
    outcome, grade = Outcome.of(oracle_y(True)), ORACLE["grade"].to_numpy()
    by_site = replace(outcome, strata=(ORACLE["site"] == "north").to_numpy().astype(int))
    statistics = [
        compare_groups(own, grade)[0] for own in (outcome, by_site, by_site.cause_specific())
    ]
    assert_allclose(statistics, [R["gray"], R["gray_strata"], R["log_rank"]])


def test_brier_score_and_auc_agree_with_riskregression():
    time, event, competing = ORACLE["time"], ORACLE["cause"] == 1, ORACLE["cause"] == 2
    assert brier_score(time, event, 1 - ORACLE["risk"], 10.5, competing=competing) == pytest.approx(
        R["brier"]
    )
    assert time_dependent_auc(
        time, event, ORACLE["risk"], 10.5, competing=competing
    ) == pytest.approx(R["auc"])


def test_with_late_entry_the_measures_recover_those_of_the_whole_population():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(40_000)
    time, entry, event = (
        rng.exponential(np.exp(-x)),
        rng.uniform(-0.3, 1, 40_000).clip(0),
        np.ones(40_000, bool),
    )
    survival, seen = np.exp(-np.exp(x)), entry < time

    def measures(rows, **options):
        own = time[rows], event[rows]
        return np.array(
            [
                brier_score(*own, survival[rows], 1, **options),
                time_dependent_auc(*own, x[rows], 1, **options),
                concordance(*own, x[rows], method="uno", tau=1, **options).estimate,
            ]
        )

    truth = measures(slice(None))
    assert_allclose(measures(seen, entry=entry[seen]), truth, atol=0.006)
    assert np.abs(measures(seen) - truth).max() > 0.02


def test_an_impossible_outcome_names_the_patient():
    table = ORACLE.rename(lambda k: f"P{k}")
    with pytest.raises(DataError, match="'P7' enters at or after"):
        Surv.from_arrays(table["z"], table["time"], entry=table["time"] * (table.index == "P7"))
    with pytest.raises(DataError, match="row 1 has both"):
        Surv.from_arrays([0, 1], [1, 2], competing=[1, 1])
