"""Brier score, AUC, observed risk and net benefit."""

import numpy as np
import pytest
from lifelines import KaplanMeierFitter
from sksurv import metrics

from helpers import simulate
from survrelief import Surv, brier_score, time_dependent_auc
from survrelief.data.outcome import Outcome
from survrelief.metrics.at_horizon import net_benefit
from survrelief.metrics.kaplan_meier import KaplanMeier


@pytest.mark.parametrize("horizon", [0.1, 0.5, 1.5])
def test_brier_and_auc_agree_with_scikit_survival(horizon):
    x, y = simulate(600)
    is_test = (np.arange(600) >= 300) & (y["time"] < y["time"][:300].max())
    train, test, risk = y[:300], y[is_test], x[is_test, 0].round(1)
    survival = np.exp(-horizon * np.exp(risk))
    for y_train, theirs in ((train, train), (None, test)):
        assert brier_score(
            test["time"], test["event"], survival, horizon, y_train=y_train
        ) == pytest.approx(metrics.brier_score(theirs, test, survival, horizon)[1][0])
        assert time_dependent_auc(
            test["time"], test["event"], risk, horizon, y_train=y_train
        ) == pytest.approx(metrics.cumulative_dynamic_auc(theirs, test, risk, horizon)[1])


def test_a_test_time_beyond_training_only_means_beyond_the_horizon():
    train = Surv.from_arrays([1, 0, 1, 1], [1, 2, 3, 4])
    for last in (4, 9):
        assert brier_score(
            [1.5, 3, last], [1, 1, 1], [0.2, 0.6, 0.9], 2, y_train=train
        ) == pytest.approx((0.04 + 0.16 + 0.01) / 3)


def test_everyone_censored_at_the_horizon_is_a_survivor():
    time, event = [1, 2, 5, 5], [1, 0, 0, 0]
    assert brier_score(time, event, [0.5] * 4, 5) == pytest.approx(0.25)
    assert time_dependent_auc(time, event, [3, 9, 1, 4], 5) == 0.5


def test_the_edge_of_follow_up_gives_no_error():
    train = Surv.from_arrays([1, 0], [1, 2])
    assert np.isfinite(brier_score([3, 9], [1, 0], [0.5, 0.5], 5, y_train=train))
    assert np.isnan(time_dependent_auc([1, 2], [1, 0], [1, 2], 5))


def test_observed_risk_agrees_with_lifelines():
    _, y = simulate(n_times=30)
    fitted = KaplanMeierFitter().fit(y["time"], y["event"])
    expected = [fitted.predict(12), *fitted.confidence_interval_.loc[12][::-1]]
    assert KaplanMeier.of_events(Outcome.of(y)).risk_by(12) == pytest.approx(1 - np.array(expected))


def test_net_benefit_counts_true_and_false_positives():
    is_treated = np.array([True, True, True, False])
    assert net_benefit(
        Outcome.checked([1, 2, 9, 9], np.ones(4, bool)), is_treated, 5, 0.2
    ) == pytest.approx(2 / 4 - 1 / 4 * 0.25)
