"""The models with competing events, late entry, strata and several horizons."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import twins_over_time as twins
from helpers import ORACLE, R, oracle_y
from survrelief import (
    CoxPH,
    DataError,
    FineGray,
    HybridEnsemble,
    RandomSurvivalForest,
    Surv,
    SurvivalReliefF,
    SurvivalTree,
    _core,
    load,
    save,
)
from survrelief.data.outcome import Outcome
from survrelief.metrics.kaplan_meier import KaplanMeier
from survrelief.models.cox.fine_gray import subdistribution_sets
from survrelief.models.cox.formula import FormulaCox

X = ORACLE[["x", "z"]]
MODELS = [
    CoxPH(),
    RandomSurvivalForest(100, min_samples_leaf=40, random_state=0),
    HybridEnsemble("all", 0, horizons=[0.5, 1, 50], n_estimators=50),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def assert_derivatives(sets, likelihood, x):
    """The value, gradient and Hessian at a point, against differences of the slow likelihood."""
    coef, step = np.array([0.4, -0.3]), 1e-4 * np.eye(2)
    sorted_x = sets.sorted(x)
    value, expected = sets.likelihood(sorted_x @ coef)
    assert value == pytest.approx(likelihood(x @ coef))

    def gradient(at):
        return np.array([likelihood(x @ (at + h)) - likelihood(x @ (at - h)) for h in step]) / 2e-4

    assert_allclose(sorted_x.T @ (sets.event - expected), gradient(coef), atol=1e-6)
    hessian = np.array([gradient(coef + h) - gradient(coef - h) for h in step]) / 2e-4
    assert_allclose(sets.information(sorted_x, sorted_x @ coef, expected), -hessian, atol=1e-4)


@given(twins.outcomes())
def test_risk_sets_match_their_definition(drawn):
    outcome, rng = drawn
    outcome = outcome.cut_at(5)  # Some then enter too late ever to be at risk.
    assert_derivatives(
        outcome.risk_sets(False),
        lambda p: twins.cox_likelihood(outcome, p),
        rng.standard_normal((len(outcome), 2)),
    )


@given(twins.outcomes(entry=False, strata=False))
def test_fine_and_gray_s_risk_sets_match_their_definition(drawn):
    outcome, rng = drawn
    assert_derivatives(
        subdistribution_sets(outcome, 1),
        lambda p: twins.fine_gray_likelihood(outcome, p),
        rng.standard_normal((len(outcome), 2)),
    )


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("design", ["plain", "entry", "strata", "both"])
def test_cox_agrees_with_r(ties, design):
    expected, strata = R["cox"][ties][design], "site" if design in ("strata", "both") else None
    table, y = (
        ORACLE[["x", "z", "grade", *filter(None, [strata])]],
        oracle_y(entry=design in ("entry", "both")),
    )
    model = CoxPH(ties=ties, strata=strata).fit(table, y)
    tests = model.check_proportional_hazards(table, y)
    assert (list(tests.index), list(tests)) == (["x", "z", "grade", "GLOBAL"], ["chisq", "df", "p"])
    for name, actual in {
        "coef": model.coef_,
        "se": model.standard_errors_,
        "martingale": model.martingale_residuals(table, y),
        "schoenfeld": (model.schoenfeld_residuals(table, y) ** 2).sum(),
        "zph": tests,
        "c": model.score(table, y),
    }.items():
        assert_allclose(actual, expected[name], rtol=1e-5, atol=1e-6, err_msg=name)
    survival = model.predict_survival_function(table[:4], times=R["times"])
    assert_allclose(survival.ravel() if strata else survival.T, expected["survival"], rtol=1e-5)


def test_incidences_agree_with_r():
    parted = oracle_y(True)
    parted["time"] -= np.arange(1, len(X) + 1) / 1000
    causes = CoxPH().fit(X, parted)
    assert_allclose(
        causes.predict_cumulative_incidence(X[:4], R["times"]).T, R["cause_specific"], rtol=1e-5
    )
    direct = FineGray().fit(X, oracle_y(True))
    assert_allclose(
        [direct.coef_, direct.standard_errors_],
        [R["fine_gray"]["coef"], R["fine_gray"]["se"]],
        rtol=1e-6,
    )
    assert_allclose(
        FineGray().fit(X, parted).predict_cumulative_incidence(X[:4], R["times"]).T,
        R["fine_gray"]["incidence"],
        rtol=1e-6,
    )


@pytest.mark.filterwarnings("ignore:No tree split")
@given(twins.outcomes(strata=False))
def test_an_unsplit_tree_gives_aalen_johansen_s_estimate(drawn):
    outcome, rng = drawn
    x, weight = np.zeros((len(outcome), 1)), rng.integers(1, 4, len(outcome))
    tree = SurvivalTree().fit(x, outcome.to_array(), weight)
    curves = (
        tree.predict_survival_function(x[:1], times=[5]),
        tree.predict_cumulative_incidence(x[:1], [5]),
    )
    assert_allclose(np.ravel(curves), twins.aalen_johansen(outcome, 5, weight), atol=1e-12)


@pytest.mark.parametrize("n_values", [4, 60])
@pytest.mark.parametrize("entry", [False, True])
def test_a_node_takes_the_strongest_cut_for_either_cause(instruction_set, entry, n_values):
    outcome = Outcome.of(oracle_y(True, entry))
    for seed in range(8):
        x = np.random.default_rng(seed).integers(n_values, size=(150, 2)).astype(float)

        def strength(is_left):
            return max(
                twins.log_rank(outcome, is_left, flags)
                for flags in (outcome.event, outcome.competing)
            )

        cuts = [column <= value for column in x.T for value in np.unique(column)]
        leaves = SurvivalTree(max_depth=1, min_samples_leaf=7).fit(x, outcome).apply(x)
        best = max(strength(cut) for cut in cuts if 7 <= cut.sum() <= 143)
        assert strength(leaves == leaves[0]) == pytest.approx(best)


def simulated(n, seed=0):
    """The event's hazard is exp(x0), and the competing one exp(x1) / 2. Column 2 is noise."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1.5, 1.5, (n, 3))
    hazards = np.exp(x[:, :2]) * [1, 0.5]
    ends = np.column_stack([rng.uniform(0, 4, n), rng.exponential(1 / hazards)])
    total = hazards.sum(axis=1)
    cause = ends.argmin(axis=1)
    return (
        x,
        Outcome(ends.min(axis=1), cause == 1, cause == 2),
        hazards[:, 0] / total * -np.expm1(-total),
    )


@every_model
def test_the_causes_and_survival_sum_to_one_and_the_incidence_is_right(model, tmp_path):
    x, outcome, truth = simulated(2500)
    model = clone(model).fit(x, outcome.to_array())
    times = [0, 0.3, 1, 2, 9]
    incidence, survival = (
        model.predict_cumulative_incidence(x, times),
        model.predict_survival_function(x, times=times),
    )
    assert np.abs(incidence[:, 2] - truth).mean() < 0.05
    assert incidence[:, 2].mean() == pytest.approx(truth.mean(), abs=0.015)
    other = 1 - survival - incidence
    assert min(np.diff(incidence).min(), np.diff(other).min(), other.min()) > -1e-12
    if "horizons" not in model.get_params():  # The causes are then treated alike.
        swapped = clone(model).fit(
            x, replace(outcome, event=outcome.competing, competing=outcome.event)
        )
        assert_allclose(swapped.predict_cumulative_incidence(x, times), other, atol=1e-9)
    grid = np.linspace(0, 1, 2001)
    assert_allclose(
        model.predict_rmst(x[:5], 1),
        model.predict_survival_function(x[:5], times=grid).mean(axis=1),
        atol=1e-3,
    )
    save(model, tmp_path / "m")
    assert_array_equal(load(tmp_path / "m").predict_cumulative_incidence(x, times), incidence)


@every_model
def test_with_late_entry_the_truth_is_recovered_where_ignoring_it_fails(model):
    x, outcome, truth = simulated(6000, 1)
    entry = np.random.default_rng(2).uniform(-0.4, 0.8, 6000).clip(0)
    seen = entry < outcome.time
    errors = [
        (
            clone(model)
            .fit(x[seen], follow_up[seen].to_array())
            .predict_cumulative_incidence(x, [1])[:, 0]
            - truth
        ).mean()
        for follow_up in (replace(outcome, entry=entry), outcome)
    ]
    assert abs(errors[0]) < 0.015
    assert errors[1] < -0.03


def test_residuals_for_relief_honour_late_entry():
    """Column 2 only delays entry, which looks like protection if the entry is ignored."""
    x, outcome, _ = simulated(3000)
    outcome, entry = outcome.cause_specific(), 0.6 * (x[:, 2] > 0)
    seen = entry < outcome.time
    weights = [
        SurvivalReliefF().fit(x[seen], follow_up[seen]).feature_importances_[2]
        for follow_up in (replace(outcome, entry=entry), outcome)
    ]
    assert weights[0] < weights[1]


def test_results_do_not_depend_on_threads_or_instruction_sets(monkeypatch):
    table, y, results = ORACLE[["x", "z", "grade"]], oracle_y(True, True), []
    for n_jobs, name in enumerate(_core.available_instruction_sets() * 2, 1):
        monkeypatch.setenv("SURVRELIEF_SIMD", name)
        results.append(
            RandomSurvivalForest(60, n_jobs=n_jobs, random_state=0)
            .fit(table, y)
            .predict_cumulative_incidence(table)
        )
    assert all(np.array_equal(result, results[0]) for result in results)


@pytest.mark.parametrize("model", [MODELS[0], MODELS[2]], ids=["Cox", "ensemble"])
def test_each_stratum_has_its_own_baseline(model, tmp_path):
    """One site's hazard is early and the other's late, and their patients differ in x."""
    rng = np.random.default_rng(0)
    site = rng.integers(2, size=2000)
    table = pd.DataFrame({"x": rng.standard_normal(2000) / 2 + site, "site": site}).rename(
        lambda k: f"P{k}"
    )
    shape = np.where(site, 3, 0.5)
    y = Surv.from_arrays(
        np.ones(2000), (rng.exponential(size=2000) / np.exp(table["x"])) ** (1 / shape)
    )
    save(clone(model).set_params(strata="site").fit(table, y), tmp_path / "m")
    model = load(tmp_path / "m")
    truth = np.exp(-(0.4**shape) * np.exp(table["x"]))
    assert np.abs(model.predict_survival_function(table, times=[0.4])[:, 0] - truth).mean() < 0.025
    with pytest.raises(DataError, match="Patient 'P3' has no value in the strata column 'site'"):
        clone(model).fit(table.assign(site=np.where(table.index == "P3", np.nan, site)), y)


def test_one_curve_follows_an_effect_that_reverses():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=(3000, 1)).astype(float)
    early, late = np.where(x[:, 0], 0.9, 0.3), np.where(x[:, 0], 0.3, 1.2)
    spent = rng.exponential(size=3000)
    y = Surv.from_arrays(
        np.ones(3000), np.where(spent < early, spent / early, 1 + (spent - early) / late)
    )
    model = HybridEnsemble("all", 0, horizons=[1, 2], n_estimators=30).fit(x, y)
    truth = np.exp(-np.column_stack([early, early + late]))
    assert_allclose(model.predict_survival_function(x, times=[1, 2]), truth, atol=0.04)
    assert (np.diff(model.predict_survival_function(x[:9], True)) <= 0).all()


def test_an_interval_with_hardly_any_events_borrows_the_earlier_risks():
    x, outcome, _ = simulated(300)
    last = np.sort(outcome.time[outcome.event])[-3]
    model = HybridEnsemble("all", 0, horizons=[last, 4], n_estimators=30).fit(
        x, outcome.cause_specific()
    )
    hazards = model.predict_cumulative_hazard_function(x, times=[last, 4])
    assert np.corrcoef(np.log(hazards[:, 0]), np.log(np.diff(hazards)[:, 0]))[0, 1] > 0.98


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: FineGray().fit(X, oracle_y(True, True)), "FineGray cannot honour late entry"),
        (lambda: FineGray().fit(X, oracle_y(True)).predict_survival_function(X), "only this event"),
        (
            lambda: SurvivalTree(min_weight_fraction_leaf=0.1).fit(X, oracle_y(entry=True)),
            "late entry",
        ),
        (
            lambda: (
                RandomSurvivalForest(5)
                .fit(X, oracle_y())
                .permutation_importance(X, oracle_y(entry=True))
            ),
            "late entry",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused(action, message):
    with pytest.raises(DataError, match=message):
        action()


def test_the_written_model_s_incidence_does_not_lag_between_its_steps():
    y = oracle_y(competing=True)
    at = 0.19 * y["time"].max()
    model = FormulaCox("all", evaluation_times=[at]).fit(X, y)
    coarse = FormulaCox("all").fit(X, y)
    observed = KaplanMeier.of_events(Outcome.of(y)).risk_by(at)[0]
    assert model.predict_cumulative_incidence(X, [at]).mean() == pytest.approx(observed, abs=0.01)
    assert coarse.predict_cumulative_incidence(X, [at]).mean() == pytest.approx(observed, abs=0.03)
    baseline = model.written([at]).query("kind == 'baseline' and cause == 'event'")
    assert_allclose(baseline["time"], model.baselines_[0][0].times)
