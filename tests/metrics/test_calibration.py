"""Calibration figures and standard errors, beside riskRegression's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from helpers import ORACLE, R, oracle_y
from survrelief import brier_score, concordance, time_dependent_auc
from survrelief.data.outcome import Outcome
from survrelief.metrics.at_horizon import accuracy_with_influences
from survrelief.metrics.calibration import expected_risk, observed_risk
from survrelief.study.absolute_risk import AbsoluteRisks, calibration_groups

OUTCOME = Outcome.of(oracle_y(competing=True))
PREDICTED = special.expit(0.9 * ORACLE["x"] + 0.4 * ORACLE["z"] - 0.8).to_numpy()
AT = 10.5


def test_observed_over_expected_agrees_with_r():
    ratio = observed_risk(OUTCOME, AT)[0] / expected_risk(OUTCOME, PREDICTED, AT)
    assert ratio == pytest.approx(R["calibration"]["ratio"])


def test_the_groups_of_a_calibration_plot_agree_with_r():
    rows = list(calibration_groups(AbsoluteRisks(OUTCOME, PREDICTED, AT)))
    for name in ("predicted", "observed"):
        assert_allclose([row[name] for row in rows], R["calibration"][name], atol=1e-8)


@pytest.mark.parametrize("name", ["auc", "brier"])
def test_standard_errors_agree_with_r(name):
    measured = accuracy_with_influences(OUTCOME, ORACLE["risk"].to_numpy(), AT)[name]
    assert measured.estimate == pytest.approx(R[name], abs=1e-9)
    assert measured.se == pytest.approx(
        R[f"{name}_se"], rel=0.015
    )  # Tied times count a little otherwise.


def test_with_late_entry_true_risks_are_as_high_as_the_observed_one():
    rng = np.random.default_rng(0)
    rate = np.exp(rng.standard_normal(20_000)) / 70
    death, entry = rng.exponential(1 / rate), rng.uniform(-5, 48, 20_000).clip(0)
    time = np.minimum(death, entry + rng.uniform(20, 150, 20_000))
    outcome = Outcome(time, time == death, time < 0, entry)[entry < death]
    risk = -np.expm1(-60 * rate[entry < death])
    observed = observed_risk(outcome, 60)[0]
    assert observed / risk.mean() > 1.1
    assert observed / expected_risk(outcome, risk, 60) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("n_early", [1, 3])
def test_events_in_a_thin_early_risk_set_change_no_measure(n_early):
    time, event, risk = ORACLE["time"] + 1.0, ORACLE["cause"] == 1, PREDICTED

    def measures(time, event, risk, entry):
        outcome = Outcome.checked(time, event, entry=entry)
        return [
            *observed_risk(outcome, AT),
            expected_risk(outcome, risk, AT),
            brier_score(time, event, 1 - risk, AT, entry=entry),
            time_dependent_auc(time, event, risk, AT, entry=entry),
            concordance(time, event, risk, method="uno", entry=entry).estimate,
        ]

    columns = time, event, risk, np.ones(len(time))
    early = np.arange(1, n_early + 1) / 4, np.ones(n_early), np.arange(n_early) / 4, [0] * n_early
    assert_allclose(measures(*map(np.append, columns, early)), measures(*columns))


def test_a_patient_censored_at_the_horizon_is_a_control():
    time, event = np.arange(1.0, 9), np.array([1, 0, 1, 0, 1, 1, 0, 1])
    risk = np.array([5, 1, 3, 7, 2, 4, 0, 6])
    # Weights are 1 for the first case and 7/6 for the second, and for each of the five controls.
    auc = (3 + 7 / 6 * 2) / (13 / 6 * 5)
    brier = (0.5**2 + 7 / 6 * (0.7**2 + np.sum((risk[3:] / 10) ** 2))) / 8
    for times, events in ((time, event), (np.minimum(time, 4), event * (time <= 4))):
        assert time_dependent_auc(times, events, risk, 4) == pytest.approx(auc)
        assert brier_score(times, events, 1 - risk / 10, 4) == pytest.approx(brier)
