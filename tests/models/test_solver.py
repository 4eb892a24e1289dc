"""Fits reach their optimum or warn, even with predictors that span more than a float can."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from scipy import optimize, special

import twins_over_time as twins
from helpers import simulate
from survrelief import Coxnet, CoxPH, FineGray, FitWarning, Surv
from survrelief.models.cox import solver
from survrelief.models.cox.fine_gray import subdistribution_sets


def far_outliers():
    x = np.sort(np.random.default_rng(0).standard_cauchy(100) ** 3)[::-1]
    return x, Surv.from_arrays(np.arange(1, 101) % 5 > 0, np.arange(1, 101)), 1.0


def separation():
    time = np.sort(np.random.default_rng(0).exponential(size=300))
    return -time, Surv.from_arrays(np.arange(300) % 4 > 0, time), 1e-4


@pytest.mark.parametrize("kind", [CoxPH, FineGray])
@pytest.mark.parametrize(("case", "optimum"), [(far_outliers, 5.16), (separation, 560.9)])
def test_a_ridge_fit_reaches_its_optimum_and_gives_its_curves(kind, case, optimum):
    x, y, alpha = case()
    events = np.flatnonzero(y["event"])

    def gradient(coef):
        return sum(x[i] - special.softmax(coef * x[i:]) @ x[i:] for i in events) - alpha * coef

    model = kind(alpha).fit(x[:, None], y)
    (coef,) = model.coef_
    assert coef == pytest.approx(optimize.brentq(gradient, 1, 1000), rel=1e-6)
    assert coef == pytest.approx(optimum, rel=1e-3)
    assert 0 < model.standard_errors_[0] < coef
    log_steps = np.array([-special.logsumexp(coef * x[i:]) for i in events])
    log_hazards = coef * x[:, None] + np.logaddexp.accumulate(log_steps)
    survival = model.predict_survival_function(x[:, None], times=y["time"][events])
    assert_allclose(survival, np.exp(-np.exp(np.minimum(log_hazards, 9))), atol=1e-6)


@pytest.mark.parametrize("case", [far_outliers, separation])
def test_an_elastic_net_whose_steps_stall_warns(case):
    x, y, alpha = case()
    with pytest.warns(FitWarning, match="did not converge"):
        Coxnet(0, [alpha / len(x)], standardize=False).fit(x[:, None], y)


def test_a_fit_that_runs_out_of_steps_warns(monkeypatch):
    monkeypatch.setattr(solver, "_MAX_ITERATIONS", 3)
    x, y, alpha = far_outliers()
    with pytest.warns(FitWarning, match="short of its optimum after 3 steps"):
        CoxPH(alpha).fit(x[:, None], y)


def assert_sums(sets, weights, predictor, x):
    """Against each event's own softmax. ``weights`` is events x patients, in the sets' order."""
    log_risks = predictor + np.log(weights, where=weights > 0, out=np.full(weights.shape, -np.inf))
    shares = special.softmax(log_risks, axis=1)
    value, expected = sets.likelihood(predictor)
    exact = np.sum(predictor[sets.event] - special.logsumexp(log_risks, axis=1))
    assert value == pytest.approx(exact, abs=1e-6)
    assert_allclose(expected, shares.sum(axis=0), atol=1e-7)
    assert_allclose(sets.means(x, predictor)[::-1], shares @ x, atol=1e-7)


@given(twins.outcomes())
def test_sums_over_strata_and_entries_are_exact_on_any_scale(drawn):
    outcome, rng = drawn
    outcome = replace(outcome, strata=rng.integers(3, size=len(outcome)))
    sets = outcome.risk_sets(False)
    entry = sets.sorted(outcome.stacked().entry)
    at = sets.time[sets.event, None]
    predictor = rng.standard_normal(len(outcome)) + 1000 * sets.strata
    if outcome.entry is None:
        predictor += 1000 * rng.integers(3, size=len(outcome))
    else:
        predictor -= sets.sorted(outcome.time)
    weights = ((entry < at) & (at <= sets.time)).astype(float)
    assert_sums(sets, weights, predictor, rng.standard_normal((len(outcome), 2)))


@given(twins.outcomes(entry=False, strata=False))
def test_fine_and_gray_s_sums_are_exact_on_any_scale(drawn):
    outcome, rng = drawn
    sets = subdistribution_sets(outcome, 1)
    lingering = np.outer(sets.uncensored[sets.event], sets.lingering)
    weights = np.where(sets.time[sets.event, None] <= sets.time, 1, lingering)
    predictor = rng.standard_normal(len(outcome)) + 1000 * rng.integers(3, size=len(outcome))
    assert_sums(sets, weights, predictor, rng.standard_normal((len(outcome), 2)))


def test_fine_and_gray_s_fit_needs_no_censored_patient():
    x, y = simulate(100, 2)
    uncensored = Surv.from_arrays(y["event"], y["time"], competing=~y["event"])
    model = FineGray().fit(x, uncensored)
    # Those with a competing event then stay at risk throughout, with a weight of 1.
    staying = Surv.from_arrays(y["event"], np.where(y["event"], y["time"], y["time"].max() + 1))
    cox = CoxPH(ties="breslow").fit(x, staying)
    assert_allclose(model.coef_, cox.coef_)
    assert_allclose(model.standard_errors_, cox.standard_errors_, rtol=0.3)
