"""The core's scaling of genes, and its sums over them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from survrelief import _core
from survrelief.models.gene_space import GeneScaling, GeneSpace

SHAPES = [(2, 1), (37, 70), (90, 2100)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("order", ["C", "F"])
def test_scaling_matches_the_definition(instruction_set, shape, order):
    rng = np.random.default_rng(0)
    genes = np.array(100 + rng.standard_t(2, shape), np.float32, order=order)
    genes[2:][rng.random(genes[2:].shape) < 0.1] = np.nan
    genes[:, 1:2] = 7
    means = np.nanmean(genes, axis=0, dtype=float)
    centred = np.nan_to_num(genes - means)
    scales = np.where(centred.any(axis=0), centred.std(axis=0), np.inf)
    expected = np.clip(centred / scales, -5, 5)
    weights = rng.standard_normal(shape[1])
    scaling = GeneScaling.fit(genes, 3)
    assert_allclose(scaling(genes, 3), expected, atol=1e-4)
    sums = scaling.weighted_sum(genes, weights, 3)
    assert_allclose(sums, expected @ weights, atol=1e-3)
    assert_array_equal(GeneScaling.fit(genes).weighted_sum(genes[:1], weights), sums[:1])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n_sums", [1, 2, 13])
def test_column_sums_match_the_definition(instruction_set, monkeypatch, shape, n_sums):
    rng = np.random.default_rng(0)
    z = rng.standard_normal(shape, np.float32)
    rows = rng.permutation(shape[0])[1:]
    weights = rng.standard_normal((n_sums, len(rows)))
    sums = _core.column_sums(z, rows, weights, 3)
    assert_allclose(sums[:-1], weights[:-1] @ z[rows], atol=1e-4)
    assert_allclose(sums[-1], weights[-1] @ z[rows] ** 2, atol=1e-4)
    monkeypatch.setenv("SURVRELIEF_SIMD", "baseline")
    assert_array_equal(_core.column_sums(z, rows, weights, 1), sums)


def test_a_space_of_some_rows_is_that_of_their_copy():
    genes = np.random.default_rng(0).standard_normal((40, 600), np.float32)
    rows = np.arange(1, 40, 3)
    space = GeneSpace(genes, 2, rows)
    assert_array_equal(space.z, GeneSpace(genes[rows]).z)
    assert_array_equal(space.narrowed([5, 2]).z, space.z[:, [5, 2]])
    assert_array_equal(space.values([3, 0]), genes[rows[[3, 0]]])
