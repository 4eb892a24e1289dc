"""Single trees, against the definition of the log-rank split and against scikit-survival."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sksurv.tree import SurvivalTree as ReferenceTree

import twins
from helpers import outcome, simulate
from survrelief import FitWarning, RandomSurvivalForest, Surv


def one_tree(**options):
    fixed = {
        "bootstrap": False,
        "max_features": None,
        "n_cuts": None,
        "min_samples_split": 2,
        "random_state": 0,
    }
    return RandomSurvivalForest(1, **fixed | {"min_samples_leaf": 1} | options)


@given(
    st.integers(0, 10**6),
    st.integers(6, 70),
    st.sampled_from([None, 4, 15]),
    st.sampled_from([0, 0.2]),
    st.integers(1, 5),
    st.integers(0, 3),
    st.sampled_from([1, 4]),
    st.booleans(),
)
def test_the_root_takes_the_best_of_all_cuts(
    instruction_set, seed, n_rows, n_times, missing, min_rows, min_deaths, max_weight, few_values
):
    x, y = simulate(n_rows, 3, seed, n_times, missing)
    x = x.round() if few_values else x.round(1)
    y["event"][0] = True
    weight = np.random.default_rng(seed).integers(1, max_weight + 1, n_rows).astype(float)
    tree = one_tree(
        max_depth=1,
        min_samples_leaf=min_rows,
        min_deaths_leaf=min_deaths,
        n_cuts=16 if few_values else None,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)
        left = tree.fit(x, y, weight).apply(x)[:, 0] == 1
    best = twins.best_log_rank(x, y["time"], y["event"], weight, min_rows, min_deaths)
    assert twins.log_rank(y["time"], y["event"], weight, left) == pytest.approx(
        best, rel=1e-5, abs=1e-9
    )


@pytest.mark.parametrize(
    ("n_rows", "n_times", "leaf"), [(300, None, 10), (600, 25, 15), (5000, 300, 150)]
)
def test_every_cut_predicts_as_scikit_survival_does(instruction_set, n_rows, n_times, leaf):
    x, y = simulate(n_rows, 5, n_times=n_times)
    new = simulate(200, 5, seed=1)[0]
    tree, reference = (
        one_tree(min_samples_leaf=leaf).fit(x, y),
        ReferenceTree(min_samples_leaf=leaf).fit(x, y),
    )
    assert_array_equal(tree.unique_times_, reference.unique_times_)
    assert_allclose(tree.predict(new), reference.predict(new), rtol=1e-12)
    for method in ("predict_survival_function", "predict_cumulative_hazard_function"):
        curves, expected = (getattr(m, method)(new, return_array=True) for m in (tree, reference))
        assert_allclose(curves, expected, atol=1e-12)


@pytest.mark.parametrize(
    "limit",
    [
        {"max_depth": 3},
        {"max_leaf_nodes": 7},
        {"min_weight_fraction_leaf": 0.1},
        {"min_samples_split": 0.3},
    ],
)
def test_limits_act_as_in_scikit_survival(limit):
    x, y = simulate(400, 4, n_times=60)
    # scikit-survival takes its weight fraction of the number of rows, not of their weight.
    weight = np.random.default_rng(0).integers(
        1, 2 if "min_weight_fraction_leaf" in limit else 4, 400
    )
    tree = one_tree(min_samples_leaf=12, **limit).fit(x, y, weight)
    assert_allclose(
        tree.predict(x), ReferenceTree(min_samples_leaf=12, **limit).fit(x, y, weight).predict(x)
    )


@pytest.mark.parametrize("n_cuts", [16, None])
def test_missing_is_split_from_present(n_cuts):
    x = np.array([[1], [2], [3], [np.nan], [np.nan], [np.nan]])
    y = Surv.from_arrays([1] * 6, [7, 8, 9, 1, 2, 3])
    risk = one_tree(max_depth=1, n_cuts=n_cuts).fit(x, y).predict([*x, [1e9]])
    assert len(set(risk[[0, 1, 2, 6]])) == len(set(risk[3:6])) == 1
    assert risk[3] > risk[0]


def test_informative_missingness_is_found_in_a_continuous_column():
    rng = np.random.default_rng(0)
    is_missing = rng.random(500) < 0.3
    x = np.where(is_missing, np.nan, rng.standard_normal(500))[:, None]
    leaf = one_tree(max_depth=1, n_cuts=16).fit(x, outcome(3.0 * is_missing, rng)).apply(x)[:, 0]
    assert_array_equal(leaf == 2, is_missing)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_first_missing_value_follows_the_heavier_child(sign):
    x = sign * np.array([[0.0]] * 2 + [[1.0]] * 4)
    tree = one_tree(max_depth=1).fit(x, Surv.from_arrays([1] * 6, range(6)))
    assert tree.predict([[np.nan]]) == tree.predict(x[-1:]) != tree.predict(x[:1])


def test_whole_weights_act_as_repeated_rows():
    x, weight = simulate(6, 2)[0], [2, 0, 1, 3, 1, 1]
    y = Surv.from_arrays([1, 1, 0, 1, 1, 1], [3, 1, 4, 2, 6, 5])
    weighted, repeated = (
        one_tree().fit(x, y, weight),
        one_tree().fit(x.repeat(weight, 0), y.repeat(weight)),
    )
    assert len(weighted.trees_.nodes) > 3
    assert_array_equal(weighted.trees_.nodes, repeated.trees_.nodes)
    assert_array_equal(weighted.predict(x), repeated.predict(x))
    assert_array_equal(
        weighted.predict_survival_function(x, True), repeated.predict_survival_function(x, True)
    )


def test_weights_under_one_are_scaled_up_together():
    x, y = simulate(60)
    weight = np.random.default_rng(0).integers(1, 4, 60)
    assert_array_equal(
        one_tree().fit(x, y, weight / 64).predict(x), one_tree().fit(x, y, weight).predict(x)
    )


@pytest.mark.parametrize("n_levels", [4, 12, 70])
def test_one_split_gathers_scattered_levels(n_levels):
    rng = np.random.default_rng(0)
    level = rng.integers(0, n_levels, 3000)
    table = pd.DataFrame({"site": [f"site {k}" for k in level], "noise": rng.standard_normal(3000)})
    leaf = one_tree(max_depth=1).fit(table, outcome(3.0 * (level % 2), rng)).apply(table)[:, 0]
    assert_array_equal(leaf == 2, level % 2 == 1)


def test_leaves_hold_the_least_number_of_deaths():
    x, y = simulate(400)
    leaf = one_tree(min_deaths_leaf=9, n_cuts=16).fit(x, y).apply(x)[:, 0]
    deaths = pd.Series(y["event"]).groupby(leaf).sum()
    assert len(deaths) > 10
    assert deaths.min() == 9


def test_neighbouring_floats_are_told_apart():
    low = np.float32(1.0000001)
    x = np.array([[low]] * 3 + [[np.nextafter(low, np.float32(2))]] * 3)
    assert one_tree().fit(x, Surv.from_arrays([1] * 6, range(6))).apply(x)[:, 0].tolist() == [
        1,
        1,
        1,
        2,
        2,
        2,
    ]
