import numpy as np
import pandas as pd
import pytest
import skrebate
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import twins
from helpers import simulate
from survrelief import DataError, Relief, ReliefF


def random_columns(rng, n_rows, kinds, missing):
    draw = {
        "continuous": lambda: rng.normal(5, 3, n_rows),
        "score": lambda: rng.integers(-1, rng.integers(1, 8), n_rows),
        "nominal": lambda: rng.integers(0, rng.integers(2, 10), n_rows),
        "odd codes": lambda: rng.choice([-0.5, 0.25, 3, 1e6], n_rows),
        "constant": lambda: np.full(n_rows, 7),
    }
    x = np.column_stack([draw[kind]() for kind in kinds]).astype(float)
    x[rng.random(x.shape) < missing] = np.nan
    return x, np.isin(kinds, ["nominal", "odd codes"])


KINDS = ["continuous", "score", "nominal", "odd codes", "constant"]


@given(
    st.integers(0, 10**6),
    st.integers(8, 40),
    st.lists(st.sampled_from(KINDS), min_size=1, max_size=12),
    st.integers(2, 4),
    st.integers(1, 12),
    st.sampled_from([0, 0.15]),
)
def test_weights_match_the_definition(instruction_set, seed, n_rows, kinds, n_classes, k, missing):
    rng = np.random.default_rng(seed)
    # With a gap in a continuous column, rounding could part distances that are exactly equal.
    x, is_nominal = random_columns(
        rng, n_rows, kinds + ["continuous"] * 3 * ("continuous" in kinds), missing
    )
    labels = rng.permutation(
        np.append(np.arange(n_classes), rng.integers(0, n_classes, n_rows - n_classes))
    )
    weights = ReliefF(n_neighbors=k, categorical=is_nominal).fit(x, labels).feature_importances_
    assert_allclose(weights, twins.relieff(x, labels, k, is_nominal), atol=1e-12)
    assert (np.abs(weights) <= 1).all()


@pytest.mark.parametrize(
    ("n_rows", "kinds"),
    [(300, KINDS * 4), (40, KINDS * 300), (20, ["nominal"] * 9000), (20, ["score"] * 9000)],
)
@pytest.mark.parametrize("missing", [0, 0.02])
def test_tables_larger_than_a_tile_or_a_chunk(instruction_set, n_rows, kinds, missing):
    rng = np.random.default_rng(1)
    x, is_nominal = random_columns(rng, n_rows, kinds, missing)
    labels = np.arange(n_rows) % 3
    weights = ReliefF(n_neighbors=3, categorical=is_nominal).fit(x, labels).feature_importances_
    assert_allclose(weights, twins.relieff(x, labels, 3, is_nominal), atol=1e-12)


@pytest.mark.parametrize("m", [1, 40, 150])
def test_sampled_rows_find_their_neighbours_among_all_rows(m):
    x, y = simulate(300)
    targets = np.random.RandomState(3).permutation(300)[:m]
    weights = ReliefF(n_samples=m, random_state=3).fit(x, y["event"]).feature_importances_
    assert_allclose(weights, twins.relieff(x, y["event"], 10, [False] * 6, targets), atol=1e-12)


def test_agrees_with_skrebate():
    x, y = simulate(120, 15)
    labels = y["event"].astype(int)
    expected = skrebate.ReliefF(n_neighbors=7).fit(x, labels).feature_importances_
    assert_allclose(
        ReliefF(n_neighbors=7).fit(x, labels).feature_importances_, expected, atol=1e-12
    )


@pytest.mark.parametrize("selector", [Relief(), ReliefF(n_neighbors=1)])
def test_a_perfect_feature_scores_exactly_one(selector):
    assert selector.fit([[0], [0], [1], [1]], [0, 0, 1, 1]).feature_importances_.tolist() == [1]


def test_finds_an_interaction_that_no_single_column_shows():
    x = np.random.default_rng(0).integers(0, 2, (400, 20))
    assert set(ReliefF(2).fit(x, x[:, 4] ^ x[:, 9]).get_support(indices=True)) == {4, 9}


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.uint8, np.int32, np.int64, ">f8"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_storage_does_not_change_the_weights(dtype, order):
    x = np.random.default_rng(0).integers(0, 30, (60, 40))
    labels = x[:, 0] > 14
    stored = np.array(x[::-1, ::-1], dtype=dtype, order=order)[::-1, ::-1]
    assert_array_equal(
        ReliefF().fit(stored, labels).feature_importances_,
        ReliefF().fit(x * 1.0, labels).feature_importances_,
    )


def test_names_come_out_as_they_went_in_and_a_single_level_scores_zero():
    table = pd.DataFrame(
        {"HLA-A": [0, 0, 1, 1], "one level": "x", "1-Mar": list("aabb"), "NA": [0.1, 0, 1, 0.8]}
    )
    selector = ReliefF(3, n_neighbors=1).set_output(transform="pandas").fit(table, list("nnyy"))
    assert selector.feature_importances_[1] == 0
    assert list(selector.get_feature_names_out()) == ["HLA-A", "1-Mar", "NA"]
    pd.testing.assert_frame_equal(selector.transform(table), table[["HLA-A", "1-Mar", "NA"]])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1, np.nan, 1], "missing labels"),
        ([1] * 4, "one class"),
        ([0.1, 0.2, 0.3, 0.4], "continuous"),
        (simulate(4)[1], "survival outcome"),
    ],
)
def test_labels_that_are_not_classes_are_refused(labels, message):
    with pytest.raises(DataError, match=message):
        ReliefF().fit(np.eye(4), labels)
