"""Hazard ratios, subgroups and Table 1."""

import lifelines
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from helpers import ORACLE, QUICK, R, case_tables, oracle_y
from survrelief import Cohort, run_study
from survrelief.data.outcome import Outcome
from survrelief.study.hazard_ratios import GENE_SCORE, hazard_ratios
from survrelief.study.table_one import table_one


def test_hazard_ratios_and_their_checks_agree_with_r():
    variables = ORACLE[["x", "z", "grade"]].astype({"z": float, "grade": "category"})
    table = hazard_ratios(variables, Outcome.of(oracle_y(entry=True)))
    joint, expected = table[table["analysis"] == "multivariable"], R["cox"]["efron"]["entry"]
    assert_allclose(np.log(joint["hazard_ratio"]), expected["coef"], atol=1e-5)
    margins = np.log(joint["ci_high"] / joint["hazard_ratio"])
    assert_allclose(margins, 1.959964 * np.array(expected["se"]), atol=1e-5)
    p_values = np.array(expected["zph"])[:, 2]
    assert_allclose(joint["p_proportional"], p_values[[0, 1, 2, 2]], atol=1e-4)
    assert_allclose(joint["p_proportional_global"], p_values[3], atol=1e-4)


def test_a_score_that_acts_in_one_subgroup_only_shows_an_interaction():
    parts = [case_tables(200, seed=k, gene_effect=effect) for k, effect in enumerate([1.5, 0])]
    clinical, genes = (
        pd.concat(own).set_axis([f"P{k}" for k in range(400)]) for own in zip(*parts, strict=True)
    )
    clinical["kind"] = np.repeat(["acts", "idle"], 200)
    cohort = Cohort.from_frames(clinical, genes, time="months", event="dead")
    table = run_study(cohort, subgroups="kind,age", folds=3, **QUICK).tables["subgroups"]
    acts, idle, *ages = table.itertuples()
    assert acts.p_interaction < 0.001 < ages[0].p_interaction
    assert acts.hazard_ratio_low > 1.5 > idle.hazard_ratio_high
    assert acts.delta_low > 0 > idle.delta_low
    assert sum(row.n_patients for row in ages) == 400


def test_table_one_counts_gaps_and_gives_the_reverse_kaplan_meier_follow_up():
    clinical, _ = case_tables(100)
    clinical.loc[clinical.index[:7], "size"] = np.nan
    table = table_one(Cohort.from_frames(clinical, time="months", event="dead"))
    cells = table.set_index(["variable", "level"])["All patients"]
    assert cells["size", "(missing)"] == "7 (7%)"
    assert cells["grade", "2"] == "{0} ({0}%)".format(sum(clinical["grade"] == 2))
    reverse = lifelines.KaplanMeierFitter().fit(clinical["months"], 1 - clinical["dead"])
    assert float(cells["Follow-up", "median"]) == pytest.approx(
        reverse.median_survival_time_, abs=0.5
    )


def test_the_held_out_gene_score_has_twice_the_usual_variance():
    variables = ORACLE[["x", "z"]].astype(float)
    usual, held_out = (
        hazard_ratios(own, Outcome.of(oracle_y()))
        for own in (variables, variables.rename(columns={"z": GENE_SCORE}))
    )
    # The last row is the gene score's, which is adjusted for curves too.
    assert_allclose(held_out["hazard_ratio"][:3], usual["hazard_ratio"][:3])
    wide, narrow = (np.log(own["ci_high"] / own["ci_low"]) for own in (held_out, usual))
    assert_allclose((wide / narrow) ** 2, [1, 2, 1, 2], rtol=0.2)
    assert (wide[1] / narrow[1]) ** 2 == pytest.approx(2)
