import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import twins
from helpers import mixed_table, simulate
from survrelief import (
    DataError,
    FitWarning,
    RandomSurvivalForest,
    Surv,
    UnseenLevelWarning,
    _core,
    concordance,
)


def bags(forest):
    resampler = forest.resampling_.native()
    return [resampler.tree_weights(tree).astype(float) for tree in range(forest.n_estimators)]


def test_predictions_are_means_of_each_leaf_s_own_curves(instruction_set):
    table, y = mixed_table(90)
    forest = RandomSurvivalForest(8, min_samples_leaf=5, oob_score=True, random_state=0).fit(
        table, y
    )
    grid, leaves = forest.unique_times_, forest.apply(table)
    curves = np.array(
        [
            [twins.leaf_curves(y["time"], y["event"], bag * (leaf == node), grid) for node in leaf]
            for bag, leaf in zip(bags(forest), leaves.T, strict=True)
        ]
    )
    survival, hazard = curves.mean(axis=0).transpose(1, 0, 2)
    assert_allclose(
        forest.predict_survival_function(table, return_array=True), survival, atol=1e-12
    )
    assert_allclose(
        forest.predict_cumulative_hazard_function(table, return_array=True), hazard, atol=1e-12
    )
    assert_allclose(forest.predict(table), hazard[:, forest.is_event_time_].sum(axis=1))

    risks = curves[:, :, 1][:, :, forest.is_event_time_].sum(axis=2)
    expected = np.ma.array(risks, mask=np.array(bags(forest)) > 0).mean(axis=0).filled(np.nan)
    assert_allclose(forest.oob_prediction_, expected)


def leaf_by_definition(trees, tree, row):
    nodes = trees.nodes[trees.tree_start[tree] :]
    place = 0
    while nodes[place, 0] >= 0:
        feature, threshold_bits, left_child, rule = nodes[place]
        value, levels = row[feature], trees.level_sets[(rule >> 1) - 1 :].tolist()
        if np.isnan(value) or (rule > 1 and not 0 <= value < levels[0]):
            goes_left = rule & 1
        elif rule > 1:
            goes_left = levels[1 + int(value) // 32] >> int(value) % 32 & 1
        else:
            goes_left = value <= threshold_bits.view(np.float32)
        place = left_child + (not goes_left)
    return place


@pytest.mark.parametrize(("leaf", "n_levels"), [(20, 2), (20, 32), (20, 33), (1, 5)])
def test_rows_reach_their_leaves_in_small_trees_and_in_large(instruction_set, leaf, n_levels):
    rng = np.random.default_rng(n_levels)
    x = np.column_stack([rng.standard_normal((400, 3)), np.arange(400) % n_levels])
    y = Surv.from_arrays(rng.random(400) < 0.8, rng.exponential(np.exp(x[:, 0] + x[:, 3] % 2)))
    x[rng.random(x.shape) < 0.1] = np.nan
    forest = RandomSurvivalForest(4, min_samples_leaf=leaf, categorical=[3], random_state=0)
    trees = forest.fit(x, y).trees_
    new = x[:150].astype(np.float32)
    new[:3, 3] = -1, n_levels, 1e20
    expected = [[leaf_by_definition(trees, tree, row) for tree in range(4)] for row in new]
    for matrix in (new, np.asfortranarray(new, float), new[:5]):
        assert_array_equal(_core.apply(trees, matrix, 2), expected[: len(matrix)])


def test_a_curve_at_one_time_is_the_whole_curve_there():
    table, y = mixed_table(200)
    forest = RandomSurvivalForest(8, min_samples_leaf=20, random_state=0).fit(table, y)
    whole = forest.predict_survival_function(table, return_array=True)
    middle = len(forest.unique_times_) // 2
    at_one = forest.predict_survival_function(table, times=forest.unique_times_[[middle]])
    assert_allclose(at_one, whole[:, [middle]], atol=1e-12)


def test_rows_never_out_of_bag_are_left_out_of_the_score():
    x, y = simulate(100)
    forest = RandomSurvivalForest(3, oob_score=True, random_state=0).fit(x[:, 2:], y)
    known = ~np.isnan(forest.oob_prediction_)
    assert_array_equal(known, (np.array(bags(forest)) == 0).any(axis=0))
    assert 10 < np.sum(~known) < 45
    assert (
        forest.oob_score_
        == concordance(y["time"][known], y["event"][known], forest.oob_prediction_[known]).estimate
    )


def test_out_of_bag_scores_are_honest():
    x, y = simulate(1500)
    noise = RandomSurvivalForest(100, oob_score=True, random_state=0).fit(x[:, 2:], y)
    signal = RandomSurvivalForest(100, oob_score=True, random_state=0).fit(x, y)
    assert noise.oob_score_ == pytest.approx(0.5, abs=0.03)
    assert signal.oob_score_ == pytest.approx(signal.score(*simulate(3000, seed=1)), abs=0.02)
    assert signal.oob_score_ > 0.72


def test_a_bootstrap_draws_in_proportion_to_the_weights():
    x, y = simulate(90)
    counts = np.array(
        bags(RandomSurvivalForest(300, random_state=0).fit(x, y, np.tile([0, 0.5, 1.5], 30)))
    )
    assert (counts.sum(axis=1) == 60).all()
    assert_allclose(counts.reshape(-1, 3).mean(axis=0), [0, 0.5, 1.5], rtol=0.05)


def test_different_seeds_share_no_trees():
    x, y = simulate(50)
    drawn = [
        bag.tobytes()
        for seed in range(4)
        for bag in bags(RandomSurvivalForest(20, random_state=seed).fit(x, y))
    ]
    assert len(set(drawn)) == 80


def test_only_the_order_of_times_matters():
    x, y = simulate()
    stretched = Surv.from_arrays(y["event"], np.exp(y["time"]) + 5)
    risks = [
        RandomSurvivalForest(20, random_state=0).fit(x, outcome).predict(x)
        for outcome in (y, stretched)
    ]
    assert_array_equal(*risks)


def test_protected_columns_are_not_crowded_out():
    x, y = simulate(300, 2000)
    new = simulate(1000, 2000, seed=1)
    plain, protected = (
        RandomSurvivalForest(60, protected=p, random_state=0).fit(x, y).score(*new)
        for p in (None, [0, 1])
    )
    assert protected > plain + 0.04


def test_size_hardly_depends_on_the_number_of_distinct_times():
    sizes = [
        len(
            pickle.dumps(
                RandomSurvivalForest(100, random_state=0).fit(*simulate(5000, n_times=n_times))
            )
        )
        for n_times in (None, 10)
    ]
    assert sizes[0] < 1.7 * sizes[1]


def test_scoring_builds_no_array_of_rows_by_times():
    forest = RandomSurvivalForest(5, random_state=0).fit(*simulate(3000))
    x, y = simulate(200_000, seed=1)
    tracemalloc.start()
    score = forest.score(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score > 0.65
    assert peak < 20e6


def test_a_forest_that_cannot_split_says_so():
    x, y = simulate(20)
    with pytest.warns(FitWarning, match="No tree split"):
        forest = RandomSurvivalForest(10, min_samples_leaf=15).fit(x, y)
    assert len(set(forest.predict(x))) == 1


def test_an_array_s_byte_order_changes_nothing():
    x = np.column_stack([np.random.default_rng(0).standard_normal(60), np.arange(60) % 3])
    y = Surv.from_arrays(np.ones(60, bool), np.arange(1.0, 61))
    forest = RandomSurvivalForest(3, categorical=[1], random_state=0)
    assert_array_equal(*(forest.fit(a, y).predict(a) for a in (x, x.astype(">f8"))))


def test_a_column_with_one_level_is_ignored():
    table, y = mixed_table()
    forests = [
        RandomSurvivalForest(10, max_features=2, random_state=0).fit(t, y)
        for t in (table, table.assign(one="x"))
    ]
    assert_array_equal(forests[0].trees_.nodes, forests[1].trees_.nodes)


def test_an_unseen_level_is_missing_and_reported():
    table, y = mixed_table()
    forest = RandomSurvivalForest(20, random_state=0).fit(table, y)
    with pytest.warns(UnseenLevelWarning, match="'site' holds 'moon'"):
        risk = forest.predict(table.assign(site="moon"))
    assert_array_equal(risk, forest.predict(table.assign(site=None)))


@pytest.mark.parametrize(
    "options",
    [
        {"n_estimators": 0},
        {"min_samples_leaf": -1},
        {"max_features": "most"},
        {"n_cuts": 0},
        {"max_depth": 1.5},
        {"max_samples": 10**6},
        {"n_jobs": 0},
        {"min_weight_fraction_leaf": np.nan},
        {"bootstrap": False, "oob_score": True},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        RandomSurvivalForest(**options).fit(*simulate(30))


def test_a_cohort_with_no_events_is_refused():
    with pytest.raises(DataError, match="censored"):
        RandomSurvivalForest().fit(np.eye(3), Surv.from_arrays([0, 0, 0], [1, 2, 3]))
