import numpy as np
import pytest
from numpy.testing import assert_allclose

import twins
from helpers import mixed_table, outcome, simulate
from survrelief import Surv, SurvivalReliefF


@pytest.mark.parametrize("k", [1, 12, 99])
def test_weights_match_the_definition(instruction_set, k):
    x, y = simulate(50, 20, n_times=12, missing=0.05)
    x[:, 2] = x[:, 2].round()
    hazard = twins.leaf_curves(y["time"], y["event"], np.ones(50), y["time"])[1]
    expected = twins.regression_relieff(x, y["event"] - hazard, k, np.arange(20) == 2)
    assert_allclose(
        SurvivalReliefF(n_neighbors=k, categorical=[2]).fit(x, y).feature_importances_,
        expected,
        atol=1e-9,
    )


@pytest.mark.parametrize("noise", ["binary", "normal"])
def test_an_exclusive_or_pair_is_found(noise):
    found = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = rng.integers(2, size=(800, 100)).astype(float)
        if noise == "normal":
            x[:, 2:] = rng.standard_normal((800, 98))
        failure, censoring = rng.exponential(size=(2, 800)) / [
            np.where(x[:, 0] != x[:, 1], 2, 0.5),
            np.ones(800),
        ]
        y = Surv.from_arrays(failure <= censoring, np.minimum(failure, censoring))
        found += SurvivalReliefF(5).fit(x, y).get_support()[:2].all()
    assert found >= 8


def test_adjusting_passes_over_a_gene_that_only_echoes():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1500, 8))
    x[:, 1] = x[:, 0] + 0.1 * x[:, 1]
    y = outcome(1.5 * x[:, 0] + 0.7 * x[:, 2], rng)
    assert SurvivalReliefF(1).fit(x[:, 1:], y).top_features_[0] == 0
    assert list(SurvivalReliefF(1, [0]).fit(x, y).get_feature_names_out()) == ["x2"]


def test_adjusted_columns_are_passed_on_only_on_request():
    table, y = mixed_table()
    selector = SurvivalReliefF(9, ["age", "site"]).set_output(transform="pandas")
    assert list(selector.fit_transform(table, y)) == ["grade", "smoker", "gene"]
    assert list(selector.set_params(keep_adjusted=True).fit_transform(table, y)) == list(table)
