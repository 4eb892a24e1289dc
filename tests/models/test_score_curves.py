"""A saved model's scores: near training's steps, continuous, and no patient's own values."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_gene_ranks import awkward_genes

from survrelief import _core
from survrelief.models.gene_ranks import GeneRanks
from survrelief.models.score_curves import ScoreCurves
from survrelief.storage.format_2 import SteppedRanks


def curves_of(genes):
    return ScoreCurves.of(GeneRanks.fit(genes), genes)


def floored(n_rows, seed=0):
    values = np.random.default_rng(seed).standard_normal((n_rows, 50))
    return np.maximum(values, 0.263).round(3).astype(np.float32)


@pytest.mark.parametrize("n_rows", [1, 7, 40, 300])
@pytest.mark.parametrize("n_threads", [1, 3])
def test_the_core_draws_numpy_s_broken_lines(n_rows, n_threads):
    curves = curves_of(awkward_genes(n_rows, 0))
    new = np.asfortranarray(awkward_genes(500, 1) * 1.01)
    scores = _core.interpolate_columns(new, curves.values, curves.scores, n_threads)
    for j in np.flatnonzero(~np.isnan(curves.values[:, 0])):
        assert (np.diff(curves.values[j]) >= 0).all()
        assert (np.diff(curves.scores[j]) >= -1e-6).all()
        expected = np.interp(new[:, j], curves.values[j], curves.scores[j])
        assert_allclose(scores[:, j], np.where(np.isnan(new[:, j]), np.nan, expected), atol=1e-5)


def test_scores_follow_training_s_steps_and_codes_keep_theirs_exactly():
    genes = awkward_genes(600, 0)
    gaps = np.abs(curves_of(genes).of_values(genes) - GeneRanks.fit(genes).scores(genes))
    assert np.nanmean(gaps[:, :30]) < 0.04
    assert np.nanmax(gaps[:, 60:]) == 0
    assert np.nanmax(gaps[:, 30:60][genes[:, 30:60] <= 2]) == 0


@pytest.mark.parametrize("sign", [1, -1], ids=["floor", "ceiling"])
def test_rounding_hardly_moves_a_score_at_a_tie(sign):
    genes = sign * floored(140)
    curves = curves_of(genes)
    at, *near = curves.of_values(sign * np.tile([[0.263], [0.26], [0.266]], 50))
    assert_array_equal(at, GeneRanks.fit(genes).scores(np.full((1, 50), sign * 0.263, "f"))[0])
    assert np.abs(near - at).max() < 0.03


def test_no_point_is_one_patient_s_value():
    genes = np.random.default_rng(0).standard_normal((60, 30), dtype=np.float32)
    genes[:45, :10] = np.nan
    assert not np.isin(curves_of(genes).values, genes).any()


def test_an_older_model_s_scores_change_only_beside_a_tie():
    ranks = GeneRanks.fit(floored(140))
    new = np.vstack([floored(100, 1), np.full(50, 0.263034, "f")])
    scores = SteppedRanks(ranks.knots)(pd.DataFrame(new)).to_numpy()
    is_clear = (new > 0.35) | (new == np.float32(0.263))
    assert_array_equal(scores[is_clear], ranks.scores(new)[is_clear])
    assert_allclose(scores[-1], ranks.scores(np.full((1, 50), 0.263, "f"))[0], atol=0.01)
