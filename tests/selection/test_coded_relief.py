"""The study's Relief on genes of 64 levels, against its definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from survrelief import ReliefF, RReliefF, _core

SHAPES = [(12, 1), (37, 70), (90, 2100)]


def coded_table(shape):
    """Levels, and the core's rows of numbers that round to them. Few levels make distances tie."""
    rng = np.random.default_rng(0)
    levels = rng.integers(64, size=shape) if shape[1] > 1 else 21 * rng.integers(4, size=shape)
    levels[:2] = [[0], [63]]
    noise = rng.uniform(-0.4, 0.4, shape) * (levels % 63 > 0)
    values = ((levels + noise) / 8 - 3).astype(np.float32)
    return levels, _core.CodedRows(values, np.arange(shape[0]), 3), rng


def nearest(levels, target, candidates, k):
    others = [row for row in candidates if row != target]
    others.sort(key=lambda row: (np.abs(levels[row] - levels[target]).sum(), row))
    return sorted(others[:k])


def relieff_twin(levels, rows, labels, k):
    k = min(k, np.bincount(labels).min() - 1)
    weights = np.zeros(levels.shape[1])
    for row, label in zip(rows, labels, strict=True):
        hits = nearest(levels, row, rows[labels == label], k)
        misses = nearest(levels, row, rows[labels != label], k)
        weights += np.abs(levels[misses] - levels[row]).sum(axis=0)
        weights -= np.abs(levels[hits] - levels[row]).sum(axis=0)
    return weights


def regression_twin(levels, rows, response, k):
    pairs = np.array([(row, other) for row in rows for other in nearest(levels, row, rows, k)])
    gaps = np.abs(response[pairs[:, 0]] - response[pairs[:, 1]])
    pair_weights = np.clip(np.rint((gaps - gaps.mean()) / (3 * gaps.std()) * 31), -31, 30)
    excess = int(pair_weights.sum())
    evenly_spaced = np.arange(abs(excess)) * (len(pairs) - 1) // max(abs(excess) - 1, 1)
    pair_weights[evenly_spaced] -= np.sign(excess)
    assert pair_weights.sum() == 0
    return pair_weights @ np.abs(levels[pairs[:, 0]] - levels[pairs[:, 1]])


@pytest.mark.parametrize("shape", SHAPES)
def test_weights_in_a_subset_match_the_definitions(instruction_set, shape):
    levels, coded, rng = coded_table(shape)
    rows = np.delete(np.arange(shape[0]), [3, 7])
    labels = rng.permutation(np.arange(len(rows)) % 3 == 0).astype(int)
    response = rng.standard_t(3, shape[0])
    for k, n_threads in ((1, 1), (5, 3), (45, 1)):
        assert_array_equal(
            coded.relieff(rows, labels, k, n_threads), relieff_twin(levels, rows, labels, k)
        )
        assert_array_equal(
            coded.regression_relieff(rows, response[rows], k, n_threads),
            regression_twin(levels, rows, response, k),
        )


def test_weights_are_proportional_to_the_public_selectors():
    levels, coded, rng = coded_table((90, 40))
    rows = np.arange(90)
    labels = rows % 2
    assert_allclose(
        coded.relieff(rows, labels, 10, 1) / (90 * 10 * 63),
        ReliefF().fit(levels, labels).feature_importances_,
        atol=2e-3,  # The public distances break exact ties by their rounding.
    )
    response = levels[:, 5] / 63 + rng.random(90)
    weights = coded.regression_relieff(rows, response, 20, 1)
    exact = RReliefF(n_neighbors=20).fit(levels, response).feature_importances_
    assert weights.argmax() == 5
    assert np.corrcoef(weights, exact)[0, 1] > 0.995


def test_nothing_to_compare_gives_weights_of_zero():
    _, coded, _ = coded_table((37, 70))
    assert not coded.relieff([0, 1, 2], [0, 0, 1], 10, 1).any()
    assert not coded.relieff([], [], 10, 1).any()
    assert not coded.regression_relieff([0, 1, 2], [4, 4, 4], 10, 1).any()
    assert not coded.regression_relieff([0], [4], 10, 1).any()


@pytest.mark.parametrize(
    ("rows", "labels"), [([0, 99], [0, 1]), ([1, 1], [0, 1]), ([0, 1], [0]), ([0, 1], [0, 2])]
)
def test_the_core_checks_rows_and_labels(rows, labels):
    with pytest.raises(ValueError):
        coded_table((12, 1))[1].relieff(rows, labels, 1, 1)
