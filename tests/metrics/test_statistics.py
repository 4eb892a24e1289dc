"""Terms of the measures and tests that the stored answers from R do not reach."""

import numpy as np
import pytest
from scipy import stats

from helpers import simulate
from survrelief import compare_concordance
from survrelief.data.outcome import Outcome
from survrelief.metrics.at_horizon import net_benefit
from survrelief.metrics.group_tests import compare_groups
from survrelief.metrics.pooling import pool


def test_the_comparison_of_two_scores_is_a_two_sided_wald_test():
    x, y = simulate(80)
    result = compare_concordance(y["time"], y["event"], x[:, 0], -x[:, 1], confidence=0.9)
    assert result.p_value == pytest.approx(stats.chi2.sf((result.delta / result.se) ** 2, 1))
    assert result.ci == pytest.approx(stats.norm.interval(0.9, result.delta, result.se))


def test_with_late_entry_net_benefit_is_that_of_the_whole_population():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(40_000)
    time, entry = rng.exponential(np.exp(-x)), rng.uniform(-0.3, 1, 40_000).clip(0)
    is_treated, is_case, is_seen = x > 0, time <= 1, entry < time
    truth = np.mean(is_treated & is_case) - np.mean(is_treated & ~is_case) * 0.3 / 0.7
    seen = Outcome(time, time > 0, time < 0, entry)[is_seen]
    assert net_benefit(seen, is_treated[is_seen], 1, 0.3) == pytest.approx(truth, abs=0.01)


def test_a_variance_factor_divides_the_statistic_between_groups():
    x, y = simulate(80)
    statistic, _ = compare_groups(Outcome.of(y), x[:, 0] > 0)
    assert compare_groups(Outcome.of(y), x[:, 0] > 0, 2) == pytest.approx(
        (statistic / 2, stats.chi2.sf(statistic / 2, 1))
    )


def test_the_pooled_error_is_hartung_and_knapp_s_where_that_is_larger():
    gains = np.array([0.02, 0.021, 0.019, 0.12])
    errors = np.array([0.005, 0.005, 0.005, 0.04])
    pooled = pool(gains, errors)
    weights = 1 / (errors**2 + pooled.tau2)
    inflation = weights @ (gains - pooled.estimate.value) ** 2 / 3
    assert inflation > 1.5
    assert pooled.estimate.se**2 == pytest.approx(inflation / weights.sum())
