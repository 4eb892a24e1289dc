"""A study's and a validation's statistics, worked out again from their own predictions."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from helpers import QUICK, case_tables
from survrelief import Cohort, CoxPH, Surv, compare_concordance, run_study, validate_model

OUTCOME = {"time": "months", "event": "dead", "time_unit": "months"}
N_FOLDS = 3
N_HORIZONS = 2
N_PERMUTATIONS = 4
Z_95 = stats.norm.ppf(0.975)


def tables(n_patients, seed):
    clinical, genes = case_tables(n_patients, seed=seed, gene_effect=1.0)
    clinical["kind"] = np.resize(["a", "b"], n_patients)
    return clinical, genes - genes.mean() + 8


@pytest.fixture(scope="module")
def study():
    return run_study(
        Cohort.from_frames(*tables(200, seed=0), **OUTCOME),
        horizons="1y,5y",
        folds=N_FOLDS,
        subgroups="kind",
        permutations=N_PERMUTATIONS,
        **QUICK,
    )


@pytest.fixture(scope="module")
def validation(study):
    renamed = (table.rename("V{}".format) for table in tables(150, seed=1))
    return validate_model(study.models["model"], *renamed, **OUTCOME)


def paired_predictions(result, model, horizon):
    """A row per patient, with the risks from the clinical variables alone and with the genes."""
    rows = result.tables["predictions"]
    rows = rows[(rows["model"] == model) & (rows["horizon"] == horizon)].set_index("id")
    clinical = rows.loc[rows["feature_set"] == "clinical", "risk"]
    return rows[rows["feature_set"] == "clinical+genes"].assign(clinical=clinical)


def gain_in(rows):
    return compare_concordance(rows["time"], rows["event"], rows["risk"], rows["clinical"])


def test_the_gain_s_errors_and_corrected_t_test(study):
    reported = study.summary["horizons"][-1]
    folds = [gain_in(rows) for _, rows in paired_predictions(study, "hybrid", 60).groupby("fold")]
    gains = np.array([fold.delta for fold in folds])
    correction = 1 / N_FOLDS + 1 / (N_FOLDS - 1)
    between = gains.var(ddof=1)
    within = np.mean([fold.se**2 for fold in folds])
    assert reported["delta"] == pytest.approx(gains.mean())
    assert reported["se"] ** 2 == pytest.approx(correction * (between + within) / 2)
    t = gains.mean() / np.sqrt(correction * between)
    assert reported["corrected_t"]["p_value"] == pytest.approx(
        N_HORIZONS * 2 * stats.t.sf(t, N_FOLDS - 1)
    )


def test_the_permutation_p_value_counts_the_observed_gain_too(study):
    means = (
        study.tables["scores"]
        .query("model == 'hybrid'")
        .pivot_table("c_harrell", "feature_set", "horizon")
    )
    permuted = study.tables["permutations"].pivot_table("c_harrell", "permutation", "horizon")
    largest = (permuted - means.loc["clinical"]).max(axis="columns")
    for reported in study.summary["horizons"]:
        n_as_large = np.sum(largest >= reported["delta"])
        assert reported["permutation_p_value"] == (1 + n_as_large) / (1 + N_PERMUTATIONS)


def test_a_subgroup_s_gain_has_the_paired_jackknife_interval(study):
    rows = paired_predictions(study, "hybrid", 60).join(tables(200, seed=0)[0]["kind"])
    rows = rows[rows["kind"] == "a"]
    time, event, fold = (rows[name].to_numpy() for name in ("time", "event", "fold"))
    outlasts = (time > time[:, None]) | ((time == time[:, None]) & (event == 0))
    is_pair = (event[:, None] == 1) & outlasts & (fold == fold[:, None])
    after, before = (
        np.sign(np.subtract.outer(rows[name].to_numpy(), rows[name].to_numpy())) / 2
        for name in ("risk", "clinical")
    )
    gain = (after - before)[is_pair].mean()
    deviations = is_pair * (after - before - gain) / is_pair.sum()
    se = np.linalg.norm(deviations.sum(axis=0) + deviations.sum(axis=1))
    reported = study.tables["subgroups"].iloc[0]
    assert [reported["delta_low"], reported["delta_high"]] == pytest.approx(
        [gain - Z_95 * se, gain + Z_95 * se]
    )


def test_subgroups_are_compared_by_a_likelihood_ratio_test(study):
    rows = paired_predictions(study, "hybrid", 60).join(tables(200, seed=0)[0]["kind"])
    scores = rows.groupby("fold")[["gene_score", "clinical"]].transform(
        lambda column: (column - column.mean()) / column.std()
    )
    is_a = rows["kind"] == "a"
    one_slope = pd.concat([scores, rows["kind"]], axis=1).assign(in_a=scores["clinical"] * is_a)
    two_slopes = one_slope.assign(genes_in_a=scores["gene_score"] * is_a)
    y = Surv.from_arrays(rows["event"], rows["time"])
    fewer, more = (CoxPH(strata="kind").fit(x, y).log_likelihood_ for x in (one_slope, two_slopes))
    assert study.tables["subgroups"]["p_interaction"][0] == pytest.approx(
        stats.chi2.sf(2 * (more - fewer), 1), rel=1e-3
    )


def test_a_validation_s_gain_is_the_paired_comparison(validation):
    reported = validation.summary["horizons"][-1]
    gain = gain_in(paired_predictions(validation, "saved", 60))
    assert [reported["delta"], reported["se"], reported["p_value"]] == pytest.approx(
        [gain.delta, gain.se, N_HORIZONS * gain.p_value]
    )


def test_the_scaled_brier_score_s_interval_is_the_delta_method_s(validation):
    rows = paired_predictions(validation, "saved", 12)  # Nobody is censored before a year.
    is_case, risk = rows["event"].to_numpy(), rows["incidence"].to_numpy()

    def scaled_brier(case_weight):
        observed = case_weight @ is_case / case_weight.sum()
        return 1 - case_weight @ (is_case - risk) ** 2 / (case_weight @ (is_case - observed) ** 2)

    complex_steps = 1 + 1e-20j * np.eye(len(rows))
    influence = [scaled_brier(step).imag / 1e-20 for step in complex_steps]
    margin = Z_95 * np.std(influence, ddof=1) * np.sqrt(len(rows))
    summary = validation.tables["calibration_summary"]
    reported = summary.query("horizon == 12 and feature_set == 'clinical+genes'").iloc[0]
    assert reported["scaled_brier"] == pytest.approx(scaled_brier(np.ones(len(rows))))
    assert reported["scaled_brier_high"] - reported["scaled_brier"] == pytest.approx(margin, 0.01)
