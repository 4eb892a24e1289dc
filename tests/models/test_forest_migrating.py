"""The inputs and settings that docs/migrating.md promises to take, or to refuse."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from helpers import simulate
from survrelief import RandomSurvivalForest, SurvivalTree

X, Y = simulate(80, 4)


def risks(table, **settings):
    return RandomSurvivalForest(10, random_state=0, **settings).fit(table, Y).predict(table)


def test_a_polars_frame_with_text_gives_what_its_pandas_twin_does():
    stage = np.array(["I", "II", "III"])[np.digitize(X[:, 0], [-0.5, 0.5])]
    frame = pl.DataFrame({"stage": [None, *stage[1:].tolist()], "age": X[:, 1]})
    assert_array_equal(risks(frame), risks(frame.to_pandas()))
    assert (risks(frame) != risks(frame.drop("stage"))).any()


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_a_sparse_matrix_gives_what_the_dense_one_does(layout):
    dense = np.maximum(X, 0)
    assert_array_equal(risks(layout(dense)), risks(dense))


def test_a_bootstrap_may_draw_more_rows_than_there_are():
    forest = RandomSurvivalForest(3, max_samples=1.5).fit(X, Y)
    assert [len(rows) for rows in forest.estimators_samples_] == [120] * 3
    assert_array_equal(risks(X, max_samples=1.5), risks(X, max_samples=120))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("bootstrap", "False"),
        ("oob_score", 1),
        ("warm_start", None),
        ("low_memory", "yes"),
        ("verbose", -1),
        ("max_features", 5),
        ("max_features", "auto"),
        ("min_samples_leaf", 1.0),
        ("min_samples_split", 1.0),
        ("min_weight_fraction_leaf", None),
        *(("max_samples", value) for value in (0, 0.0, -1.5, np.nan, np.inf, 101.0, "all")),
    ],
)
def test_an_invalid_setting_is_refused_by_name(name, value):
    for model in (RandomSurvivalForest(2), SurvivalTree()):
        if name in model.get_params():
            with pytest.raises(ValueError, match=name):
                model.set_params(**{name: value}).fit(X, Y)


def test_a_warm_start_cannot_drop_trees():
    forest = RandomSurvivalForest(5, warm_start=True).fit(X, Y)
    with pytest.raises(ValueError, match="already has 5 trees"):
        forest.set_params(n_estimators=3).fit(X, Y)
