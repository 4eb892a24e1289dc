"""The default learner."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from helpers import outcome
from survrelief import CoxPH, DataError, HybridEnsemble, concordance
from survrelief.data.outcome import Outcome
from survrelief.metrics.kaplan_meier import KaplanMeier
from survrelief.models import gene_space
from survrelief.models.cox.solver import fit_cox
from survrelief.models.ensemble.block_ridge import fit_block_ridge, fit_clinical
from survrelief.models.ensemble.inner_folds import inner_folds
from survrelief.models.ensemble.prior import Posterior, Prior
from survrelief.models.ensemble.spectrum import eigenvalue_counts, spectral_weights
from survrelief.models.ensemble.stage import blend_weights


def draw(n_rows, n_columns, log_hazard, seed=0):
    """Training data, 3,000 test rows, and the true model's C on them."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n_rows + 3000, n_columns), dtype=np.float32)
    y = outcome(log_hazard(x), rng)
    best = concordance(y["time"][n_rows:], y["event"][n_rows:], log_hazard(x)[n_rows:]).estimate
    return (x[:n_rows], y[:n_rows]), (x[n_rows:], y[n_rows:]), best


def test_a_bent_clinical_effect_needs_no_hand_tuning():
    train, test, best = draw(400, 3, lambda x: 0.6 * x[:, 0] ** 2 + np.abs(x[:, 1]))
    assert HybridEnsemble("all", 0).fit(*train).score(*test) > best - 0.02
    assert CoxPH().fit(*train).score(*test) < 0.56


@pytest.mark.parametrize("n_rows", [60, 400])
def test_noise_genes_cost_little(n_rows):
    (x, y), (x_test, y_test), _ = draw(n_rows, 2000, lambda x: x[:, 0] - 0.5 * x[:, 1])
    alone = HybridEnsemble("all", 0).fit(x[:, :3], y).score(x_test[:, :3], y_test)
    assert HybridEnsemble([0, 1, 2], 0).fit(x, y).score(x_test, y_test) > alone - 0.02


def test_a_few_strong_genes_are_not_drowned_by_thousands():
    train, test, best = draw(300, 3000, lambda x: 0.8 * x[:, :3].sum(axis=1))
    model = HybridEnsemble([], 0).fit(*train)
    assert set(np.argsort(model.gene_coef_)[-3:]) == {0, 1, 2}
    assert model.score(*test) > best - 0.02


def test_curves_are_calibrated_for_new_patients():
    train, (x, y), _ = draw(800, 300, lambda x: 0.7 * x[:, 0] + 0.06 * x[:, 1:].sum(axis=1))
    risk = 1 - HybridEnsemble([0], 0).fit(*train).predict_survival_function(x, times=[0.7])[:, 0]
    for group in np.array_split(np.argsort(risk), 4):
        assert risk[group].mean() == pytest.approx(
            KaplanMeier.of_events(Outcome.of(y[group])).risk_by(0.7)[0], abs=0.06
        )


def ordered(n_rows, n_columns):
    (x, y), _, _ = draw(n_rows, n_columns, lambda x: x[:, 0])
    order = np.argsort(y["time"])
    return x[order] - x.mean(axis=0), Outcome.checked(
        y["time"][order], y["event"][order]
    ).risk_sets()


def fit_under(prior, sets):
    def residuals(predictor):
        return sets.event - sets.likelihood(predictor)[1]

    start = np.zeros(len(sets.event))
    return prior.fit(residuals, start, start, 1e-9)


@pytest.mark.parametrize("form", ["features", "gram", "components"])
def test_each_form_of_the_prior_gives_the_ridge_fit_of_all_genes(monkeypatch, form):
    z, sets = ordered(50, 200)
    if form == "components":
        monkeypatch.setattr(gene_space, "MOST_FEATURES", 10)
        monkeypatch.setattr(gene_space, "N_COMPONENTS", 50)
    space = gene_space.GeneSpace(z)
    prior = Prior(z[:, :0], space.gram) if form == "gram" else Prior(space.features)
    dual, _ = fit_under(prior.scaled(0.01), sets)
    exact = fit_cox(sets, np.asarray(space.z, float), np.full(200, 100.0))
    assert_allclose(0.01 * dual @ space.z, exact.coef, atol=1e-4)


@pytest.mark.parametrize("is_dual", [False, True])
def test_the_posterior_follows_its_definition(is_dual):
    z, _ = ordered(60, 25)
    curvature = np.random.default_rng(0).uniform(0.1, 2, 60)
    posterior = Posterior(
        Prior(z[:, :5], z[:, 5:] @ z[:, 5:].T) if is_dual else Prior(z), curvature
    )
    covariance = z @ np.linalg.inv(np.eye(25) + z.T * curvature @ z) @ z.T
    assert_allclose(posterior.variances(), np.diag(covariance), rtol=1e-3)
    columns = np.random.default_rng(1).standard_normal((60, 3), np.float32)
    left = np.diag(curvature) - curvature[:, None] * covariance * curvature
    assert_allclose(posterior.remaining_information(columns), columns.T @ left @ columns, atol=1e-3)


def test_a_blend_stays_calibrated_where_a_learner_would_get_a_negative_weight():
    rng = np.random.default_rng(0)
    truth, error = rng.standard_normal((2, 5000))
    outcome = Outcome(rng.exponential(np.exp(-truth)), np.ones(5000, bool), np.zeros(5000, bool))
    held_out = np.column_stack([truth + 0.2 * error, truth + 0.7 * error])
    weights = blend_weights(outcome, held_out)
    sets = outcome.risk_sets()
    (slope,) = fit_cox(sets, sets.sorted(held_out @ weights[:, None]), np.zeros(1)).coef
    assert 0 < weights[1] < 0.01
    assert slope == pytest.approx(1, abs=0.01)


def test_the_spectrum_gives_the_marginal_likelihood_s_two_terms():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((300, 2000)) + rng.standard_normal((300, 10)) @ rng.normal(
        0, 0.3, (10, 2000)
    )
    matrix, vector = (x @ x.T / 2000).astype(np.float32), rng.standard_normal(300, np.float32)
    for scale in (0.01, 0.25, 1):
        whole = np.eye(300) + scale * matrix
        values, weights = spectral_weights(matrix, vector)
        assert weights @ (1 / (1 + scale * values)) == pytest.approx(
            vector @ np.linalg.solve(whole, vector), rel=1e-4
        )
        values, counts = eigenvalue_counts(matrix)
        assert counts @ np.log1p(scale * values) == pytest.approx(
            np.linalg.slogdet(whole)[1], rel=0.02
        )


def test_approximate_leave_one_out_matches_refitting():
    x, sets = ordered(120, 12)
    x, is_bend = x.astype(float), np.zeros(12, bool)
    fit, penalty = fit_clinical(sets, x, is_bend)
    exact = []
    for i in range(120):
        others = Outcome.checked(np.delete(sets.time, i), np.delete(sets.event, i))
        exact.append(x[i] @ fit_cox(others.risk_sets(), np.delete(x, i, axis=0), penalty).coef)
    held_out = fit_block_ridge(sets, x, is_bend, []).held_out
    assert np.abs(held_out - exact).mean() < 0.3 * np.abs(fit.predictor - exact).mean()


def test_a_gene_that_stands_out_only_thanks_to_some_patients_does_not_score_them():
    (x, y), _, _ = draw(400, 200, lambda x: 0 * x[:, 0])
    sets = Outcome.of(y).risk_sets()
    lucky = inner_folds(sets)[0]
    residuals = sets.unsorted(sets.event - sets.likelihood(np.zeros(400))[1])
    x[lucky, 0] = 2.5 * residuals[lucky]
    space = gene_space.GeneSpace(x)
    fit = fit_block_ridge(sets, np.empty((400, 0)), np.empty(0, bool), [space])
    assert fit.gene_coef[0][0] > 0.25
    assert abs(np.polyfit(space.z[lucky, 0], fit.held_out[lucky], 1)[0]) < 0.05


def test_a_strong_gene_adds_to_a_factor_that_many_share():
    (x, y), (x_test, y_test), best = draw(400, 1000, lambda x: 0.6 * (x[:, 0] + x[:, 1]))
    loadings = np.random.default_rng(1).normal(0, 0.3, 998).astype(np.float32)
    train, test = (
        np.column_stack([rows[:, 0], rows[:, 2:] + np.outer(rows[:, 1], loadings)])
        for rows in (x, x_test)
    )
    assert HybridEnsemble([], 0, n_estimators=30).fit(train, y).score(test, y_test) > best - 0.015


def test_a_small_block_is_not_drowned_by_a_large_one():
    (x, y), (x_test, y_test), _ = draw(300, 2030, lambda x: 0.2 * x[:, :30].sum(axis=1))
    blocks = {"noise": np.arange(30, 2030)}
    pooled = HybridEnsemble([], 0).fit(x, y).score(x_test, y_test)
    assert HybridEnsemble([], 0, blocks=blocks).fit(x, y).score(x_test, y_test) > pooled + 0.08
    with pytest.raises(DataError, match="clinical or in another block"):
        HybridEnsemble([30], 0, blocks=blocks).fit(x, y)


def test_nothing_is_learned_from_who_lacks_a_block():
    (x, y), (x_test, y_test), _ = draw(400, 20, lambda x: 1.5 * (x[:, 0] > 0))
    train, test = (np.where(table[:, :1] > 0, np.nan, table[:, 1:]) for table in (x, x_test))
    assert HybridEnsemble([], 0).fit(train, y).score(test, y_test) < 0.56
