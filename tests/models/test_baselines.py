"""Absolute risks with coarse times, near ties, thin early risk sets and strata."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import twins_over_time as twins
from helpers import R
from survrelief import (
    Coxnet,
    CoxPH,
    DataError,
    FineGray,
    FitWarning,
    HybridEnsemble,
    RandomSurvivalForest,
    Surv,
    UnseenLevelWarning,
    concordance,
    load,
    save,
)
from survrelief.data.outcome import Outcome
from survrelief.metrics.kaplan_meier import KaplanMeier
from survrelief.models.cox.formula import FormulaCox
from survrelief.models.hazards import BaselineHazard

HAZARD_MODELS = [
    CoxPH(),
    Coxnet(alphas=[0.001]),
    HybridEnsemble("all", 0, horizons=[2, 5], n_estimators=20),
    FormulaCox("all", horizons=[2, 5]),
]


def each(models):
    return pytest.mark.parametrize("model", models, ids=lambda model: type(model).__name__)


def observed_risk(outcome, horizon):
    return KaplanMeier.of_events(outcome).risk_by(horizon)[0]


@given(twins.outcomes(strata=False))
def test_the_baseline_matches_its_definition(drawn):
    outcome, rng = drawn
    predictor = rng.standard_normal(len(outcome))
    entry = -1 if outcome.entry is None else outcome.entry
    expected = []
    for time in range(1, 10):
        at_risk = np.exp(predictor[(entry < time) & (time <= outcome.time)]).sum()
        is_tied = outcome.has_any_event & (outcome.time == time)
        n_tied, tied = is_tied.sum(), np.exp(predictor[is_tied]).sum()
        share = outcome.event[is_tied].sum() / max(n_tied, 1)
        expected.append(sum(share / (at_risk - k / n_tied * tied) for k in range(n_tied)))
    baseline = BaselineHazard.fit(outcome.risk_sets(), predictor, outcome.has_any_event)
    assert_allclose(baseline.hazards(np.zeros(1), np.arange(1, 10))[0], np.cumsum(expected))


def whole_years(has_competing, n_rows=2000):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.standard_normal(n_rows), "site": np.arange(n_rows) % 2})
    death = rng.exponential(2 * np.exp(-0.5 * table["x"] + 0.5 * table["site"]))
    other = rng.exponential(3, n_rows) if has_competing else np.inf
    time, last_seen = np.ceil(np.minimum(death, other)), rng.integers(1, 7, n_rows)
    is_seen = time <= last_seen
    return table, Outcome.checked(
        np.minimum(time, last_seen), is_seen & (death < other), is_seen & (other < death)
    )


@each([*HAZARD_MODELS, FineGray()])
@pytest.mark.parametrize("has_competing", [False, True])
def test_with_whole_years_the_mean_risk_is_the_observed_one(model, has_competing):
    table, outcome = whole_years(has_competing)
    risk = clone(model).fit(table, outcome).predict_cumulative_incidence(table, [2, 5])
    errors = np.abs(risk.mean(axis=0) - [observed_risk(outcome, time) for time in (2, 5)])
    # Ties also shrink the coefficients, most under Breslow's rule, and that error builds up.
    assert (errors < [0.01, 0.015]).all()


@each(HAZARD_MODELS)
def test_with_whole_years_each_stratum_s_mean_risk_is_its_observed_one(model):
    table, outcome = whole_years(True)
    fitted = clone(model).set_params(strata="site").fit(table, outcome)
    for site in (0, 1):
        rows = (table["site"] == site).to_numpy()
        risk = fitted.predict_cumulative_incidence(table[rows], [2]).mean()
        assert risk == pytest.approx(observed_risk(outcome[rows], 2), abs=0.01)


def test_times_that_differ_by_rounding_are_tied_as_in_r():
    time = np.array([0.1 + 0.2, 0.3, 0.3, 0.5, 0.1 + 0.7, 0.8, 0.9, 1.2])
    event, x = [1, 1, 0, 1, 1, 1, 0, 1], np.array([[2, 0, 1, 1.5, -1, 0.5, 0, -0.5]]).T
    for unit in (1, 2.0**-40, 2.0**40):
        model = CoxPH().fit(x, Surv.from_arrays(event, time * unit))
        assert model.coef_[0] == pytest.approx(R["near_ties"]["coef"])
        assert concordance(time * unit, event, x[:, 0]).estimate == R["near_ties"]["c"]


def test_entries_and_horizons_tie_with_times_that_differ_by_rounding():
    outcome = Outcome.checked([0.1 + 0.2, 1, 0.1 + 0.7, 1e300], [1, 0, 0, 0], entry=[0, 0.3, 0, 0])
    assert outcome.n_at_risk(outcome.time[:1]) == 3
    assert_array_equal(Outcome.checked([0.1 + 0.2, 1], [1, 0]).status_at(0.3), [1, 0])
    assert_array_equal(outcome.status_at(0.8), [1, 0, 0, 0])
    with pytest.raises(DataError, match="enters at or after"):
        Outcome.checked([0.1 + 0.2, 1], [1, 0], entry=[0.3, 0])


def late_entrants(early_x):
    """300 patients enter from time 1 to 3. Any others enter at 0, and die before them."""
    rng = np.random.default_rng(0)
    x, entry = rng.standard_normal(300), rng.uniform(1, 3, 300)
    time = np.append(entry + rng.exponential(10 * np.exp(-0.5 * x)), np.full(len(early_x), 0.5))
    outcome = Outcome.checked(
        np.minimum(time, 15), time < 15, entry=np.append(entry, np.zeros(len(early_x)))
    )
    return pd.DataFrame({"x": np.append(x, early_x)}), outcome


@each([*HAZARD_MODELS, RandomSurvivalForest(30, min_samples_leaf=40, random_state=0)])
@pytest.mark.parametrize("early_x", [[0], [-2], [0, 1, -1]], ids=str)
def test_an_event_in_a_thin_early_risk_set_does_not_drag_the_curves_down(model, early_x):
    table, outcome = late_entrants([])
    expected = clone(model).fit(table, outcome).predict_survival_function(table, times=[5]).mean()
    with pytest.warns(FitWarning, match=r"conditional on being free of events at time 1\.1"):
        fitted = clone(model).fit(*late_entrants(early_x))
    survival = fitted.predict_survival_function(table, times=[5])
    assert survival.mean() == pytest.approx(expected, abs=0.02)


def test_curves_start_when_ten_have_entered_and_a_saved_model_knows_it(tmp_path):
    table, outcome = late_entrants([0])
    with pytest.warns(FitWarning):
        save(CoxPH().fit(table, outcome), tmp_path / "m")
    assert load(tmp_path / "m").curve_start_ == np.sort(outcome.entry[:300])[9]
    without_early_events = late_entrants([])[1]
    assert without_early_events.curve_start() == without_early_events.entry.min()


def short_site(has_competing):
    """Site B is followed only to time 2."""
    table, outcome = whole_years(has_competing, 300)
    is_short = table["site"].to_numpy() == 1
    limit = np.where(is_short, 2, 6)
    is_seen = outcome.time <= limit
    time = np.minimum(outcome.time, limit)
    outcome = Outcome(time, outcome.event & is_seen, outcome.competing & is_seen)
    return table.assign(site=np.where(is_short, "B", "A")), outcome, is_short


@each(HAZARD_MODELS)
@pytest.mark.parametrize("has_competing", [False, True])
def test_nothing_is_extrapolated_past_a_stratum_s_follow_up(model, has_competing, tmp_path):
    table, outcome, is_short = short_site(has_competing)
    save(clone(model).set_params(strata="site").fit(table, outcome), tmp_path / "m")
    fitted = load(tmp_path / "m")
    for curves in (
        fitted.predict_survival_function(table, times=[2, 3]),
        fitted.predict_cumulative_incidence(table, [2, 3]),
        fitted.predict_cumulative_hazard_function(table, times=[2, 3]),
        np.column_stack([fitted.predict_rmst(table, horizon) for horizon in (2, 3)]),
    ):
        assert_array_equal(np.isnan(curves), np.outer(is_short, [False, True]))


@each(HAZARD_MODELS)
@pytest.mark.parametrize("has_competing", [False, True])
def test_a_patient_of_a_new_or_missing_stratum_has_a_risk_and_no_curve(model, has_competing):
    table, outcome, _ = short_site(has_competing)
    fitted = clone(model).set_params(strata="site").fit(table, outcome)
    new = table[:3].assign(site=["A", "C", None])
    with pytest.warns(UnseenLevelWarning, match="'C'"):
        risks, parts, survival, incidence = (
            fitted.predict(new),
            fitted.shap_values(new),
            fitted.predict_survival_function(new, times=[0.5, 2]),
            fitted.predict_cumulative_incidence(new, [0.5, 2]),
        )
    assert_allclose(parts.sum(axis=1) + fitted.expected_value_, risks, atol=1e-5, equal_nan=False)
    assert np.isnan([survival[1:], incidence[1:]]).all()
    assert_array_equal(survival[:1], fitted.predict_survival_function(table[:1], times=[0.5, 2]))


def test_a_baseline_on_a_grid_keeps_no_time_of_a_patient():
    baseline = BaselineHazard(np.array([1.37, 2.91]), np.array([0.1, 0.3]), 0.0, 1.0731, 3.42)
    gridded = baseline.on_grid(np.arange(1.0, 6))
    assert (gridded.start, gridded.end) == (1.1, 3)
    hazards = gridded.hazards(np.zeros(1), np.arange(1.0, 6))[0]
    assert_array_equal(hazards, [0, 0.1, 0.3, np.nan, np.nan])
