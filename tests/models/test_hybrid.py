"""The default learner."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from helpers import outcome
from survrelief import CoxPH, HybridEnsemble, concordance
from survrelief.metrics.kaplan_meier import KaplanMeier
from survrelief.models.cox.solver import fit_cox
from survrelief.models.ensemble import gene_space
from survrelief.models.ensemble.block_ridge import _held_out
from survrelief.outcome import Outcome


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


def test_approximate_leave_one_out_matches_refitting():
    x, sets = ordered(120, 30)
    x, penalty = x.astype(float), np.full(30, 20.0)
    fit = fit_cox(sets, x, penalty)
    exact = [
        x[i]
        @ fit_cox(
            Outcome.checked(np.delete(sets.time, i), np.delete(sets.event, i)).risk_sets(),
            np.delete(x, i, axis=0),
            penalty,
        ).coef
        for i in range(120)
    ]
    assert (
        np.abs(_held_out(sets, x, fit) - exact).mean() < 0.2 * np.abs(fit.predictor - exact).mean()
    )


@pytest.mark.parametrize("is_large", [False, True])
def test_the_patients_space_gives_the_ridge_fit_of_all_genes(monkeypatch, is_large):
    z, sets = ordered(50, 200)
    if is_large:
        monkeypatch.setattr(gene_space, "_MOST_EXACT", 10)
        monkeypatch.setattr(gene_space, "_N_COMPONENTS", 50)
    space = gene_space.GeneSpace(z)
    reduced = fit_cox(sets, space.scores, np.full(space.scores.shape[1], 100.0))
    assert_allclose(
        space.gene_coef(reduced.coef),
        fit_cox(sets, z.astype(float), np.full(200, 100.0)).coef,
        atol=1e-5,
    )
