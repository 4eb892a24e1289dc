"""Importance, out-of-bag results, partial dependence, and scikit-survival's interface."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sksurv import ensemble, tree

import twins
from helpers import mixed_table, outcome, simulate
from survrelief import DataError, RandomSurvivalForest, Surv, SurvivalTree


def test_importance_puts_the_cause_first_and_a_constant_at_zero():
    x, _ = simulate(200, 3)
    x[:, 1] = 7
    y = Surv.from_arrays(np.ones(200), np.exp(-x[:, 0]))
    table = RandomSurvivalForest(50, random_state=0).fit(x, y).permutation_importance(x, y)
    assert table["importance"].idxmax() == "x0"
    assert table.loc["x0", "importance"] > 10 * table.loc["x0", "se"] > 0
    assert table.loc["x1"].tolist() == [0, 0]


def test_importance_matches_shuffling_by_hand():
    x, y = simulate(600, 3)
    forest = RandomSurvivalForest(150, oob_score=True, random_state=0).fit(x, y)
    rng, total, count = np.random.default_rng(0), np.zeros(600), np.zeros(600)
    for model, drawn in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        unseen = np.setdiff1d(np.arange(600), drawn)
        shuffled = x[unseen]
        shuffled[:, 0] = rng.permutation(shuffled[:, 0])
        total[unseen] += model.predict(shuffled)
        count[unseen] += 1
    by_hand = forest.oob_score_ - twins.concordance(y["time"], y["event"], total / count)
    assert forest.permutation_importance(x, y)["importance"].iloc[0] == pytest.approx(
        by_hand, abs=0.015
    )


def test_a_group_matters_more_than_any_of_its_copies():
    x, y = simulate(400, 8)
    x[:, 2:] = x[:, :1] + 0.2 * x[:, 2:]
    forest = RandomSurvivalForest(100, random_state=0).fit(x, y)
    together = forest.permutation_importance(x, y, {"copies": [0, *range(2, 8)], "other": [1]})
    assert (
        together.loc["copies", "importance"]
        > 5 * forest.permutation_importance(x, y).drop("x1")["importance"].max()
    )


def test_importance_is_identical_for_any_threads():
    table, y = mixed_table(500)
    one, eight = (
        RandomSurvivalForest(40, n_jobs=n, random_state=0)
        .fit(table, y)
        .permutation_importance(table, y)
        for n in (1, 8)
    )
    pd.testing.assert_frame_equal(one, eight, check_exact=True)


def test_importance_does_not_favour_many_levels_on_null_data():
    importances = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x = np.column_stack([rng.integers(n, size=200) for n in (2, 10, 50)] + [rng.random(200)])
        y = outcome(np.zeros(200), rng)
        importances.append(
            RandomSurvivalForest(60, categorical=[0, 1, 2], random_state=seed)
            .fit(x, y)
            .permutation_importance(x, y)["importance"]
        )
    table = pd.DataFrame(importances)
    assert (table.mean().abs() < 3 * table.sem()).all()


def test_a_column_with_one_level_has_no_importance():
    table, y = mixed_table()
    table["site"] = "a"
    assert (
        RandomSurvivalForest(20)
        .fit(table, y)
        .permutation_importance(table, y)
        .loc["site", "importance"]
        == 0
    )


def test_out_of_bag_curves_average_the_trees_that_did_not_draw_the_row():
    table, y = mixed_table(80)
    forest = RandomSurvivalForest(25, oob_score=True, random_state=0).fit(table, y)
    is_unseen = np.array([~np.isin(np.arange(80), drawn) for drawn in forest.estimators_samples_])
    curves = np.array(
        [model.predict_survival_function(table, times=[1, 0.2]) for model in forest.estimators_]
    )
    assert_allclose(
        forest.predict_oob_curves(table, [1, 0.2]),
        curves.mean(axis=0, where=is_unseen[:, :, None]),
        atol=1e-12,
    )
    assert_array_equal(forest.predict_oob(table), forest.oob_prediction_)
    with pytest.raises(DataError, match="same order"):
        forest.predict_oob(table[::-1])


def test_partial_dependence_is_the_mean_prediction_with_a_column_replaced():
    table, y = mixed_table()
    forest = RandomSurvivalForest(30, random_state=0).fit(table, y)
    for column, values in (("site", None), ("age", [40, 80]), ("age", None)):
        for value, row in forest.partial_dependence(table, column, values, times=[0.5]).iterrows():
            changed = table.assign(**{column: value})
            assert_allclose(
                row,
                [
                    forest.predict(changed).mean(),
                    forest.predict_survival_function(changed, times=[0.5]).mean(),
                ],
            )


@pytest.mark.parametrize("library", [ensemble.RandomSurvivalForest, RandomSurvivalForest])
def test_a_scikit_survival_script_runs(library):
    x, y = simulate(120)
    defaults = ensemble.RandomSurvivalForest().get_params()
    forest = library(
        **defaults | {"n_estimators": 8, "max_samples": 0.8, "warm_start": True, "random_state": 0}
    )
    first = forest.fit(x, y, sample_weight=np.arange(120) % 3 + 1).apply(x)
    leaves = forest.set_params(n_estimators=12).fit(x, y, np.arange(120) % 3 + 1).apply(x)
    assert_array_equal(leaves[:, :8], first)
    paths, starts = forest.decision_path(x)
    assert paths[np.arange(120), leaves[:, 5] + starts[5]].all()
    assert_allclose(
        np.mean([model.predict(x) for model in forest.estimators_], axis=0), forest.predict(x)
    )
    function = forest.predict_cumulative_hazard_function(x[:1])[0]
    assert_array_equal(
        function(function.x), forest.predict_cumulative_hazard_function(x[:1], True)[0]
    )
    assert_array_equal(function.x, forest.unique_times_)
    assert forest.score(x, y) > 0.7


def test_one_tree_is_scikit_survival_s():
    x, y = simulate(150)
    ours, theirs = (
        library(min_samples_leaf=12).fit(x, y) for library in (SurvivalTree, tree.SurvivalTree)
    )
    assert_allclose(
        ours.predict_survival_function(x, True, True),
        theirs.predict_survival_function(x, True, True),
        atol=1e-12,
    )
    assert_array_equal(ours.decision_path(x).sum(axis=1), theirs.decision_path(x).sum(axis=1))
    assert SurvivalTree(splitter="random", random_state=0).fit(x, y).score(x, y) > 0.7
