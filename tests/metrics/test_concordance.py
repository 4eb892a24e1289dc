import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from lifelines.utils import concordance_index
from numpy.testing import assert_allclose
from sksurv.metrics import concordance_index_censored, concordance_index_ipcw

import twins
from helpers import simulate
from survrelief import DataError, compare_concordance, concordance


@st.composite
def tied_cohorts(draw):
    rows = draw(
        st.lists(
            st.tuples(st.integers(0, 6), st.booleans(), st.integers(-3, 3)), min_size=2, max_size=30
        )
    )
    time, event, risk = map(np.array, zip(*rows, strict=True))
    assume(twins.pair_credit(time, event, risk)[0].any())
    return time.astype(float), event, risk / 2


@given(tied_cohorts())
def test_counts_match_visiting_every_pair(cohort):
    comparable, credit = twins.pair_credit(*cohort)
    result = concordance(*cohort)
    expected = [np.sum(credit[comparable] == value) for value in (1, 0, 0.5)]
    assert [result.concordant, result.discordant, result.tied_risk] == expected


@given(tied_cohorts(), st.sampled_from(["harrell", "uno"]))
def test_estimate_and_influence_match_the_definition(cohort, method):
    result = concordance(*cohort, method=method)
    assert result.estimate == pytest.approx(twins.concordance(*cohort, method == "uno"))
    assert_allclose(result.influence, twins.influence(*cohort, method == "uno"), atol=1e-12)


@pytest.mark.parametrize("n_times", [None, 12])
def test_agrees_with_scikit_survival_and_lifelines(n_times):
    x, y = simulate(3000, n_times=n_times)
    risk = x[:, 0].round(1)
    result = concordance(y["time"], y["event"], risk)
    expected = concordance_index_censored(y["event"], y["time"], risk)
    assert (
        result.estimate,
        result.concordant,
        result.discordant,
        result.tied_risk,
    ) == pytest.approx(expected[:4])
    assert result.estimate == pytest.approx(concordance_index(y["time"], -risk, y["event"]))


def test_uno_agrees_with_scikit_survival_without_ties():
    x, y = simulate(500)
    result = concordance(y["time"], y["event"], x[:, 0], method="uno", tau=2)
    assert result.estimate == pytest.approx(concordance_index_ipcw(y, y, x[:, 0], tau=2)[0])


@pytest.mark.parametrize("n_times", [None, 3])
def test_a_cohort_large_enough_to_be_shared_among_threads(n_times):
    x, y = simulate(200_000, 2, n_times=n_times)
    risk = np.exp(20 * x[:, 0].round(3)) * np.sign(x[:, 1])
    results = [concordance(y["time"], y["event"], risk, n_jobs=n) for n in (1, 2, 5)]
    assert results[0] == results[1] == results[2]
    assert results[0].estimate == pytest.approx(
        concordance_index(y["time"], -risk, y["event"]), rel=1e-12
    )


def test_a_score_is_never_flipped():
    assert concordance([1, 2, 3], [1, 1, 1], [3, 2, 1]).estimate == 1
    assert concordance([1, 2, 3], [1, 1, 1], [1, 2, 3]).estimate == 0


def test_uno_weights_use_the_moment_before():
    assert concordance(
        [1, 1, 2, 3], [1, 0, 1, 0], [4, 1, 0, 2], method="uno"
    ).estimate == pytest.approx(4 / 7)


def test_uno_weights_are_finite_when_the_last_event_ties_with_a_censoring():
    result = concordance([1, 2, 3, 3], [1, 0, 1, 0], [4, 3, 1, 2], method="uno")
    assert result.estimate == pytest.approx(4 / 7)
    assert np.isfinite(result.se)


def test_both_zeros_are_one_time_and_one_risk():
    result = concordance([-0.0, 0.0, 1], [1, 1, 0], [0.0, -0.0, 0.0])
    assert (result.concordant, result.discordant, result.tied_risk) == (0, 0, 2)


def test_the_standard_error_survives_reuse_of_the_input():
    x, y = simulate()
    risk = x[:, 0].copy()
    expected, result = (
        concordance(y["time"], y["event"], risk).se,
        concordance(y["time"], y["event"], risk),
    )
    risk[:] = 0
    assert result.se == expected


def test_equivalent_scores_differ_by_exactly_nothing():
    x, y = simulate()
    result = compare_concordance(y["time"], y["event"], x[:, 0], 2 * x[:, 0] + 1)
    assert (result.delta, result.se, result.ci, result.p_value) == (0, 0, (0, 0), 1)


def test_the_paired_standard_error_matches_the_spread_over_cohorts():
    cohorts = (simulate(150, seed=seed) for seed in range(300))
    results = [
        compare_concordance(y["time"], y["event"], x[:, 0], x[:, 0] + x[:, 2]) for x, y in cohorts
    ]
    assert np.mean([r.delta for r in results]) > 0
    assert np.mean([r.se for r in results]) == pytest.approx(
        np.std([r.delta for r in results]), rel=0.12
    )


@pytest.mark.parametrize(
    ("time", "event", "risk", "message"),
    [
        ([1, 2], [1, 0], [np.nan, 1], "risk has 1 missing"),
        ([1, 2], [1, 0], [1], "one number per patient"),
        ([1, 2], [0, 0], [1, 2], "No pair is comparable"),
        ([], [], [], "No pair is comparable"),
    ],
)
def test_bad_input_is_refused(time, event, risk, message):
    with pytest.raises(DataError, match=message):
        concordance(time, event, risk)
