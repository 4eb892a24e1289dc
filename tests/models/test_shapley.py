"""One patient explained: TreeSHAP, a linear model's terms, and their blend."""

import itertools
import math
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from helpers import ROOT, mixed_table, simulate
from survrelief import (
    Coxnet,
    CoxPH,
    DataError,
    FineGray,
    HybridEnsemble,
    RandomSurvivalForest,
    SurvivalTree,
    load,
)


def value_given(trees, tree, path_of_row, known):
    """The mean leaf risk if only the ``known`` columns are.
    ``path_of_row(nodes, node)`` says which child the row would take."""
    nodes = trees.one_tree(tree).nodes

    def walk(node):
        feature, _, first, _ = nodes[node]
        if feature < 0:
            return trees.leaf_risk[first], float(trees.leaf_weight[first])
        values, weights = zip(walk(first), walk(first + 1), strict=True)
        if feature in known:
            return values[path_of_row(nodes, node)], sum(weights)
        return np.average(values, weights=weights), sum(weights)

    return walk(0)[0]


def by_enumeration(trees, row):
    def side(nodes, node):
        feature, bits, _, rule = nodes[node]
        value = row[feature]
        if np.isnan(value):
            return 1 - (rule & 1)
        if rule < 2:
            return int(np.float32(value) > bits.view(np.float32))
        return 1 - (int(trees.level_sets[rule >> 1]) >> int(value) & 1)

    n = len(row)
    subsets = [frozenset(s) for k in range(n + 1) for s in itertools.combinations(range(n), k)]
    worth = {
        s: np.mean([value_given(trees, t, side, s) for t in range(trees.n_trees)]) for s in subsets
    }
    return [
        sum(
            (worth[s | {j}] - worth[s]) / n / math.comb(n - 1, len(s))
            for s in subsets
            if j not in s
        )
        for j in range(n)
    ]


@pytest.mark.parametrize("leaf", [2, 25])
def test_tree_shap_matches_enumerating_subsets(instruction_set, leaf):
    table, y = mixed_table(150)
    forest = RandomSurvivalForest(3, min_samples_leaf=leaf, random_state=0).fit(table, y)
    rows = table.isna().sum(axis=1).sort_values().index[[0, 1, -2, -1]]
    expected = [by_enumeration(forest.trees_, row) for row in forest._encode(table.loc[rows])]
    assert_allclose(forest.shap_values(table)[rows], expected, atol=1e-8)


def test_threads_and_other_rows_change_nothing():
    x, y = simulate(300, 8, missing=0.05)
    forest = RandomSurvivalForest(20, random_state=0, n_jobs=3).fit(x, y)
    values = forest.shap_values(x)
    assert_array_equal(forest.set_params(n_jobs=1).shap_values(x[40:43]), values[40:43])


@pytest.mark.parametrize(
    "model",
    [
        RandomSurvivalForest(10),
        SurvivalTree(),
        CoxPH(),
        FineGray(),
        Coxnet(n_alphas=5),
        HybridEnsemble(["age", "site"], 0, horizons=[0.5, 2], n_estimators=10),
    ],
    ids=lambda model: type(model).__name__,
)
def test_contributions_sum_to_the_risk_and_a_constant_has_none(model):
    table, y = mixed_table()
    table["same"] = 1.0
    with warnings.catch_warnings(action="ignore"):  # About the constant.
        values = model.fit(table, y).shap_values(table)
    assert_allclose(values.sum(axis=1) + model.expected_value_, model.predict(table), atol=1e-5)
    assert not values[:, -1].any()
    assert table.columns[np.abs(values).mean(axis=0).argmax()] in ("age", "site")


def test_a_forest_of_format_1_asks_for_background_rows():
    forest = load(ROOT / "tests/fixtures/format_1/RandomSurvivalForest.safetensors")
    table = mixed_table()[0]
    with pytest.raises(DataError, match="background"):
        forest.shap_values(table)
    values = forest.shap_values(table[:9], background=table)
    assert_allclose(values.sum(axis=1) + forest.expected_value_, forest.predict(table[:9]))
    assert forest.expected_value_ == pytest.approx(forest.predict(table).mean(), rel=1e-3)
