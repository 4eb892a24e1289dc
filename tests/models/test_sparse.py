"""The default learner's sparse member."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from helpers import outcome
from survrelief import CoxPH, DataError, HybridEnsemble, Surv, concordance, load, save
from survrelief.data.outcome import Outcome
from survrelief.models.ensemble import spike_and_slab
from survrelief.models.ensemble.learners import SparseLearner, Training
from survrelief.models.gene_space import GeneSpace

N_TRAIN = 300
ACTING = np.arange(2, 8)
EFFECTS = np.resize([0.5, -0.5], len(ACTING))


def draw(seed=0, n_genes=1500, n_rows=N_TRAIN + 1500):
    """Two clinical columns and then genes, with the true log hazard."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n_rows, 2 + n_genes), dtype=np.float32)
    return x, 0.5 * x[:, 0] + x[:, ACTING] @ EFFECTS, rng


def ensemble(**options):
    return HybridEnsemble([0, 1], 0, n_estimators=30, n_jobs=1, **options)


def has_sparse_member(model):
    return all(isinstance(stage.learners[-1], SparseLearner) for stage in model.stages_)


def largest_genes(model):
    return set(2 + np.argsort(-model.gene_sizes().to_numpy())[: len(ACTING)])


@pytest.fixture(scope="module")
def fitted():
    x, log_hazard, rng = draw()
    y = outcome(log_hazard, rng)
    return ensemble().fit(x[:N_TRAIN], y[:N_TRAIN]), x[N_TRAIN:], y[N_TRAIN:], log_hazard[N_TRAIN:]


def test_it_takes_over_where_a_few_genes_act(fitted):
    model, x, y, log_hazard = fitted
    assert has_sparse_member(model)
    assert model.blend_[-1] > model.blend_[:-1].sum()
    assert model.score(x, y) > concordance(y["time"], y["event"], log_hazard).estimate - 0.025
    assert largest_genes(model) == set(ACTING)
    assert np.mean(model.gene_coef_[ACTING - 2] / EFFECTS) > 0.65


def test_its_risks_and_groups_hold_for_new_patients(fitted):
    model, x, y, _ = fitted
    risk = model.predict(x)
    assert CoxPH().fit(risk[:, None], y).coef_[0] == pytest.approx(1, abs=0.2)
    shares = np.bincount(np.searchsorted(model.risk_cuts_[0], risk)) / len(risk)
    assert_allclose(shares, 1 / 3, atol=0.07)


def test_scores_contributions_and_files_include_it(fitted, tmp_path):
    model, x, _, log_hazard = fitted
    x, log_hazard = x[:100], log_hazard[:100]
    assert np.corrcoef(model.gene_scores(x)[:, 0], log_hazard - 0.5 * x[:, 0])[0, 1] > 0.9
    contributions = np.asarray(model.shap_values(x))
    assert np.ptp(model.predict(x) - contributions.sum(axis=1)) < 1e-4
    assert set(np.argsort(-np.abs(contributions).mean(axis=0))[:7]) == {0, *ACTING}
    save(model, tmp_path / "model.safetensors")
    again = load(tmp_path / "model.safetensors")
    assert_array_equal(again.predict(x), model.predict(x))
    assert_array_equal(again.gene_scores(x), model.gene_scores(x))


def test_it_is_not_even_fitted_where_many_genes_share_the_signal(monkeypatch):
    x, _, rng = draw(n_rows=N_TRAIN)
    factor = rng.standard_normal(N_TRAIN)
    x[:, 2:] += np.outer(factor, rng.normal(0, 0.2, x.shape[1] - 2))
    monkeypatch.setattr(SparseLearner, "fit", None)
    assert len(ensemble().fit(x, outcome(factor, rng)).learners_) == 2


def test_it_honours_strata_late_entry_competing_events_horizons_and_blocks():
    x, log_hazard, rng = draw(n_genes=600, n_rows=900)
    x[:, 1] = x[:, 1] > 0
    x[:, 10] += 3 * x[:, 1]  # It marks the stratum with the higher hazard, and adds nothing to it.
    event_time = rng.exponential(np.exp(-log_hazard - 1.5 * x[:, 1]))
    other_time = rng.exponential(2 * np.exp(-x[:, 20]))
    time = np.minimum(event_time, other_time)
    entry = rng.exponential(0.05 * np.exp(x[:, 11]))  # Ignored, it would make a gene look good.
    seen = time > entry
    is_event = event_time < other_time
    y = Surv.from_arrays(is_event[seen], time[seen], competing=~is_event[seen], entry=entry[seen])
    blocks = {"further": [5, 6, 7, *range(500, 602)]}
    model = ensemble(strata=1, horizons=[0.5, 2], blocks=blocks).fit(x[seen], y)
    assert has_sparse_member(model)
    assert largest_genes(model) == set(ACTING)
    assert np.abs(model.gene_coef_[np.array([10, 11, 20]) - 2]).max() < 0.05
    assert 2 + np.abs(model.competing_.gene_coef_).argmax() == 20


def test_a_rare_marker_with_a_huge_effect_is_not_overshot():
    x, _, rng = draw(n_genes=100, n_rows=1500)
    x[:, 2] = rng.random(len(x)) < 0.05
    model = ensemble(learners=[SparseLearner]).fit(x, outcome(3.0 * x[:, 2], rng))
    assert model.gene_coef_[0] / x[:, 2].std() == pytest.approx(3, abs=0.4)


def test_no_outcome_takes_part_in_choosing_the_genes_that_score_it():
    x, _, rng = draw(n_rows=200)
    y = outcome(np.zeros(len(x)), rng)
    genes = x[:, 2:]
    block_of_column = np.zeros(genes.shape[1], int)
    training = Training(
        genes, Outcome.of(y), block_of_column < 0, block_of_column, block_of_column, [], 0, 0, 1
    )
    with pytest.raises(DataError, match="needs genes"):
        SparseLearner.fit(training)
    learner, held_out = SparseLearner.fit(replace(training, blocks=[GeneSpace(genes)]))
    assert concordance(y["time"], y["event"], learner.risk(genes, 1)).estimate > 0.7
    assert concordance(y["time"], y["event"], held_out).estimate < 0.57


def test_each_mean_is_that_of_its_gene_s_posterior_given_the_others():
    rng = np.random.default_rng(0)
    z = rng.standard_normal((150, 12)) + rng.standard_normal((150, 1))
    information = z.T @ z
    scores = z.T @ (0.5 * z[:, 0] - 0.25 * z[:, 1] + rng.standard_normal(150))
    start = rng.normal(0, 0.1, 12)
    means, probabilities = spike_and_slab.posterior_means(
        information, scores - information @ start, start, np.full(12, np.log(0.02))
    )
    grid, step = np.linspace(-3, 3, 6001, retstep=True)
    slabs = np.array([stats.norm.pdf(grid, 0, sd) * step for sd in spike_and_slab._SLAB_SDS])
    slabs *= 0.02 * spike_and_slab._SLAB_ODDS[:, None]
    for j in range(12):
        pull = scores[j] - information[j] @ means + information[j, j] * means[j]
        masses = slabs * np.exp(pull * grid - information[j, j] * grid**2 / 2)
        masses /= 1 + masses.sum()
        assert_allclose(probabilities[:, j], masses.sum(axis=1), atol=1e-6)
        assert means[j] == pytest.approx(masses.sum(axis=0) @ grid, abs=0.002)
