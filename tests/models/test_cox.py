import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lifelines import CoxPHFitter
from numpy.testing import assert_allclose
from sksurv.linear_model import CoxPHSurvivalAnalysis

import twins
from helpers import mixed_table, simulate
from survrelief import CoxPH, DataError, FitWarning, Surv
from survrelief.data.outcome import Outcome


@given(st.integers(0, 10**6), st.integers(3, 25), st.sampled_from([None, 3]), st.booleans())
def test_likelihood_and_derivatives_match_the_definition(seed, n_rows, n_times, efron):
    x, y = simulate(n_rows, 2, seed, n_times)
    order = np.argsort(y["time"])
    x, time, event = x[order], y["time"][order], y["event"][order]
    coef, sets = np.array([0.4, -0.3]), Outcome.checked(time, event).risk_sets(efron)

    def gradient(at):
        return (
            np.array(
                [
                    twins.cox_log_likelihood(time, event, x @ (at + step), efron).imag
                    for step in 1e-20j * np.eye(2)
                ]
            )
            / 1e-20
        )

    value, expected = sets.likelihood(x @ coef)
    assert value == pytest.approx(twins.cox_log_likelihood(time, event, x @ coef, efron))
    assert_allclose(x.T @ (event - expected), gradient(coef), atol=1e-10)
    curvature = [
        (gradient(coef - step) - gradient(coef + step)) / 2e-5 for step in 1e-5 * np.eye(2)
    ]
    assert_allclose(sets.information(x, x @ coef, expected), curvature, atol=1e-6)


@pytest.mark.parametrize("penalizer", [0, 0.1])
@pytest.mark.parametrize("n_times", [None, 8])
def test_agrees_with_lifelines(n_times, penalizer):
    x, y = simulate(300, 4, n_times=n_times)
    table = pd.DataFrame(x * [1, 10, 0.1, 3] + 2, columns=list("abcd"))
    reference = CoxPHFitter(penalizer=penalizer).fit(
        table.assign(t=y["time"], e=y["event"]),
        "t",
        "e",
        fit_options={"precision": 1e-12, "r_precision": 1e-16},
    )
    model = CoxPH(alpha=300 * penalizer * table.var().to_numpy()).fit(table, y)
    expected = reference.summary[["coef", "se(coef)", "exp(coef) lower 95%", "p"]]
    assert_allclose(model.summary()[["coef", "se", "ci_low", "p_value"]], expected, rtol=1e-5)
    if n_times is None:  # At tied times its curves take Breslow's steps.
        assert_allclose(
            model.predict_survival_function(table, True),
            reference.predict_survival_function(table).T,
            atol=1e-6,
        )


@pytest.mark.parametrize("n_times", [None, 6])
def test_breslow_ties_and_a_ridge_agree_with_scikit_survival(n_times):
    x, y = simulate(200, 4, n_times=n_times)
    alpha = np.array([0, 3.0, 30, 300])
    model, reference = (
        CoxPH(alpha, "breslow").fit(x, y),
        CoxPHSurvivalAnalysis(alpha, tol=1e-14).fit(x, y),
    )
    assert_allclose(model.predict(x), reference.predict(x), atol=1e-7)
    if n_times is None:
        assert_allclose(
            model.predict_cumulative_hazard_function(x, True),
            reference.predict_cumulative_hazard_function(x, True),
            rtol=1e-6,
        )


def test_the_patients_space_gives_the_solution_of_the_full_problem():
    x, y = simulate(40, 150)
    alpha = np.append(0, np.linspace(5, 50, 149))
    model = CoxPH(alpha).fit(x, y)
    order = np.argsort(y["time"])
    x, sets = x[order], Outcome.checked(y["time"][order], y["event"][order]).risk_sets()
    expected = sets.likelihood(x @ model.coef_)[1]
    assert_allclose(x.T @ (sets.event - expected), alpha * model.coef_, atol=1e-8)
    covariance = np.linalg.inv(sets.information(x, x @ model.coef_, expected) + np.diag(alpha))
    assert_allclose(model.standard_errors_, np.sqrt(np.diag(covariance)), rtol=1e-5)


def test_twenty_thousand_genes():
    x, y = simulate(200, 20_000)
    model = CoxPH(np.append([0, 0], np.full(19_998, 1e5))).fit(x, y)
    assert model.score(*simulate(500, 20_000, seed=1)) > 0.72
    assert np.isfinite(model.standard_errors_).all()


def test_a_huge_gene_penalty_gives_the_clinical_fit():
    x, y = simulate(100, 501)
    both, clinical = CoxPH(np.append(0, np.full(500, 1e14))).fit(x, y), CoxPH().fit(x[:, :1], y)
    assert_allclose(both.predict(x), clinical.predict(x[:, :1]), atol=1e-8)
    assert both.standard_errors_[0] == pytest.approx(clinical.standard_errors_[0])


def test_redundant_columns_are_named_and_change_nothing():
    x, y = simulate(50)
    table = pd.DataFrame({"x": x[:, 0], "twice": 2 * x[:, 0], "one": 1.0})
    with pytest.warns(FitWarning, match="'twice', 'one' are redundant"):
        model = CoxPH().fit(table, y)
    assert_allclose(model.predict(table), CoxPH().fit(x[:, :1], y).predict(x[:, :1]))
    assert np.isnan(model.standard_errors_[1:]).all()


@pytest.mark.parametrize("x", [[1, 1, 0, 0], np.arange(400)[::-1]])
def test_a_diverging_column_is_named_and_predictions_stay_finite(x):
    table = pd.DataFrame({"marker": x})
    with pytest.warns(FitWarning, match="'marker' separate the outcomes"):
        model = CoxPH().fit(table, Surv.from_arrays(np.ones(len(x)), np.arange(1, len(x) + 1)))
    assert np.isfinite(model.predict(table)).all()
    assert np.isfinite(model.predict_survival_function(table, True)).all()
    assert model.predict(table)[0] > model.predict(table)[-1]


def test_levels_become_named_indicators_and_gaps_the_training_mean():
    table, y = mixed_table()
    by_hand = pd.get_dummies(
        table, columns=["site", "smoker"], prefix_sep="=", drop_first=True, dtype=float
    )
    by_hand.loc[table["site"].isna(), by_hand.columns.str.startswith("site")] = np.nan
    expected = CoxPH().fit(by_hand.fillna(by_hand.mean()), y).summary()
    pd.testing.assert_frame_equal(CoxPH().fit(table, y).summary(), expected, check_like=True)


def test_more_unpenalised_columns_than_patients_are_refused():
    with pytest.raises(DataError, match="ridge penalty"):
        CoxPH().fit(*simulate(20, 50))
