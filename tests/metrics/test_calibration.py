"""Calibration figures and standard errors, beside riskRegression's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from helpers import ORACLE, R, oracle_y
from survrelief.evaluation.absolute_risk import _calibration
from survrelief.metrics.at_horizon import accuracy_with_errors
from survrelief.metrics.calibration import CalibrationFit, observed_over_expected
from survrelief.outcome import Outcome

OUTCOME = Outcome.of(oracle_y(competing=True))
PREDICTED = special.expit(0.9 * ORACLE["x"] + 0.4 * ORACLE["z"] - 0.8).to_numpy()
AT = 10.5


def test_the_ratio_and_the_slope_agree_with_r():
    ratio = observed_over_expected(OUTCOME, PREDICTED, AT)[0]
    slope = CalibrationFit.of(OUTCOME, PREDICTED, AT, False).slope()[0]
    assert_allclose([ratio, slope], [R["calibration"]["ratio"], R["calibration"]["slope"]], 1e-6)


def test_the_groups_of_a_calibration_plot_agree_with_r():
    rows = [row for _, row in _calibration(OUTCOME, PREDICTED, AT)]
    for name in ("predicted", "observed"):
        assert_allclose([row[name] for row in rows], R["calibration"][name], atol=1e-8)


@pytest.mark.parametrize("name", ["auc", "brier"])
def test_standard_errors_agree_with_r(name):
    value, se = accuracy_with_errors(OUTCOME, ORACLE["risk"].to_numpy(), AT)[name]
    assert value == pytest.approx(R[name], abs=1e-9)
    assert se == pytest.approx(R[f"{name}_se"], rel=0.015)  # Tied times count a little otherwise.


@pytest.mark.parametrize("stretch", [1, 2])
def test_a_known_miscalibration_is_recovered(stretch):
    rng = np.random.default_rng(0)
    predictor = rng.normal(-0.5, 0.6, 20_000)
    failure, censoring = rng.exponential([np.exp(-predictor), np.full(20_000, 3)])
    outcome = Outcome.checked(np.minimum(failure, censoring), failure <= censoring)
    claimed, true = (-np.expm1(-np.exp(k * predictor)) for k in (stretch, 1))
    parts = np.array_split(np.arange(20_000), 80)
    slopes = np.array([CalibrationFit.of(outcome[k], claimed[k], 1, False).slope() for k in parts])
    assert slopes[:, 0].mean() * stretch == pytest.approx(1, abs=0.06)
    assert 0.9 <= np.mean((slopes[:, 1] < 1 / stretch) & (1 / stretch < slopes[:, 2])) < 1
    curve = CalibrationFit.of(outcome, claimed, 1, True).observed(claimed)[0]
    assert np.abs(curve - true).mean() < 0.01
