"""Case-cohort samples: who is in them, who is not, and that risks stay the population's."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cohorts import plain, study
from rare_events import planned, rare
from survrelief import Cohort, CoxPH, DataError
from survrelief.data.response import Response
from survrelief.readers.blocks import GENES, Block
from survrelief.study import arms
from survrelief.study.final_fit import whole_fold
from survrelief.study.fold_tasks import fit_fold
from survrelief.study.learners import LEARNERS, StudyLearner
from survrelief.study.signature import Choice, Support, signature_table
from survrelief.study.subcohort import Sample, planned_subcohort, with_prentice_risk_sets


def first_fold(protocol, cohort=None, n_threads=1):
    arguments = protocol.splits[0], protocol.horizons, protocol.design.arms, protocol.search
    return fit_fold(cohort or protocol.cohort, n_threads, *arguments)


def test_a_sample_has_every_case_every_level_and_whole_patients():
    cohort, _ = rare(2000, "competing")
    cohort.clinical["site"] = pd.Categorical(["rare"] * 2 + ["a"] * 1998)
    protocol = planned(cohort, 50)
    cohort = replace(protocol.cohort, patients=np.arange(2000) // 2)
    horizon, train = protocol.horizons[0], np.arange(1500)
    sample = Sample.draw(cohort, train, horizon, 3)
    cases = np.flatnonzero(cohort.endpoint.at(horizon, train).event)
    assert set(cases) <= set(sample.rows) <= set(train)
    assert (np.bincount(sample.rows // 2) != 1).all()
    members = sample.rows[sample.is_in_subcohort]
    assert 0 in members
    assert len(members) // 2 - 2 * len(np.unique(cases // 2)) in (0, 1)
    assert np.isin(cases, members).mean() < 0.5


def test_where_noes_are_rare_they_are_the_cases():
    cohort, _ = rare(1000, "yes/no")
    protocol = planned(replace(cohort, outcome=Response.of_flags(~cohort.outcome.event)), 50)
    sample = Sample.draw(protocol.cohort, np.arange(1000), protocol.horizons[0], 0)
    assert set(np.flatnonzero(cohort.outcome.event)) < set(sample.rows)
    assert len(sample.rows) < 400


def test_only_a_large_wide_cohort_with_rare_events_is_sampled():
    cohort, _ = rare(10_000, n_genes=500)
    (horizon,) = planned(cohort, 0).horizons
    assert planned_subcohort(cohort, horizon, None) == 2000
    assert planned_subcohort(cohort, horizon, 0) is None
    seldom = Block(np.where(np.arange(10_000) < 900, 1.0, np.nan)[:, None], np.array(["m"]))
    for other in (
        cohort.take(np.arange(9999)),
        cohort.with_genes(np.arange(499)),
        replace(cohort, outcome=rare(10_000, rate=0.05)[0].outcome),
        replace(cohort, blocks=cohort.blocks | {"seldom": seldom}),
    ):
        assert planned_subcohort(other, horizon, None) is None


def test_each_case_is_compared_with_the_subcohort_then_at_risk():
    cohort, _ = rare(300, "late entry", rate=0.03)
    outcome, x = cohort.outcome, cohort.expression.values[:, 0].astype(float)
    is_member = np.arange(300) % 3 == 0
    by_definition = 0
    for case in np.flatnonzero(outcome.event):
        is_compared = is_member & (outcome.entry < outcome.time[case])
        is_compared &= outcome.time >= outcome.time[case]
        is_compared[case] = True
        by_definition += x[case] - np.log(np.exp(x[is_compared]).sum())
    sets = with_prentice_risk_sets(outcome, is_member).risk_sets()
    assert sets.likelihood(sets.sorted(x))[0] == pytest.approx(by_definition)


def test_a_subcohort_of_everyone_gives_the_results_of_no_sampling():
    cohort, _ = rare(300, "competing", rate=0.03)
    sampled, whole = (first_fold(planned(cohort, size)) for size in (300, 0))
    for name, table in whole.items():
        pd.testing.assert_frame_equal(sampled[name], table)


def test_neither_held_out_patients_nor_threads_nor_slabs_reach_the_sample_or_the_fit(monkeypatch):
    protocol = planned(rare(1600)[0], 100)
    cohort, (watched, *others) = protocol.cohort, protocol.splits[0].test
    expected = first_fold(protocol)["predictions"]
    rows = np.arange(len(cohort))
    rows[others] = np.roll(others, 1)
    genes, clinical = cohort.expression.values.copy(), cohort.clinical.copy()
    genes[others] = 3 * genes[others] + 1
    clinical.iloc[others, 0] += 2
    outcome = replace(cohort.outcome[rows], event=cohort.outcome.event.copy())
    outcome.event[others[::2]] = True
    changed = replace(cohort.with_values(GENES, genes), clinical=clinical, outcome=outcome)
    monkeypatch.setattr(arms, "_SLAB_CELLS", 77 * 500)
    found = first_fold(protocol, changed, n_threads=3)["predictions"]
    columns = ["model", "feature_set", "risk", "survival", "risk_group"]
    ours, theirs = (t.loc[t["id"] == cohort.ids[watched], columns] for t in (found, expected))
    assert len(ours) == len(protocol.design.arms) + 3
    pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


@pytest.mark.slow
@pytest.mark.parametrize("design", ["plain", "competing", "late entry", "strata", "yes/no"])
def test_every_arm_s_risks_are_those_of_the_population(design):
    """In the sample itself, a third are cases."""
    cohort, true_risk = rare(12_000, design, rate=0.004)
    protocol = planned(cohort, 100, ("5", "10"))
    predictions = first_fold(protocol)["predictions"]
    test = protocol.splits[0].test
    for (time, model, _), rows in predictions.groupby(["survival_time", "model", "feature_set"]):
        truth = true_risk(10 if design == "yes/no" else time)[test]
        assert rows["incidence"].mean() / truth.mean() == pytest.approx(1, abs=0.2)
        if model == "hybrid":
            is_high = (rows["risk_group"] == "high").to_numpy()
            assert is_high.mean() == pytest.approx(1 / 3, abs=0.06)
            high = rows["incidence"][is_high].mean() / truth[is_high].mean()
            assert high == pytest.approx(1, abs=0.2)


def test_the_signature_s_hazard_ratios_are_of_all_patients():
    cohort, _ = rare(1500)
    choice = Choice(np.array([1, 0]), Support.none(8), "given")
    protocols = planned(cohort, 100), planned(cohort, 0)
    tables = [signature_table(whole_fold(p.cohort, p.horizons, 0, 1), choice) for p in protocols]
    pd.testing.assert_frame_equal(*tables, rtol=1e-5)


def test_the_report_says_what_was_sampled_and_the_models_expect_the_cohort_s_events():
    clinical, genes = plain(700, n_genes=12)
    clinical["died"] *= np.arange(700) % 5 == 0
    result = study(clinical, genes, subcohort=60)
    sizes = result.summary["case_cohort"]
    is_case = (clinical["died"] == 1) & (clinical["months"] <= 60)
    assert sizes["n_subcohort"] == 2 * is_case.sum() < sizes["n_sampled"] <= 3 * is_case.sum()
    document = result.document()
    assert f"whose sample had {sizes['n_sampled']} patients" in document.words(document.methods)
    assert "slope was learned again with the sample weighted" in document.words(document.methods)
    assert result.summary["blocks"][0]["n_patients"] == 700
    assert (result.scores["n_train"] == 350).all()
    cohort = Cohort.from_frames(clinical, genes, time="months", event="died")
    seen = np.minimum(cohort.outcome.time, 60)
    for model in result.models.values():
        times = np.unique(seen)
        survival = model.predict_survival_function(cohort.X, times=times)
        expected = -np.log(survival[np.arange(700), np.searchsorted(times, seen)]).sum()
        assert expected == pytest.approx(is_case.sum(), rel=0.1)


def test_a_trial_refuses_a_subcohort():
    clinical, genes = plain()
    clinical["arm"] = np.resize(["old", "new"], len(clinical))
    with pytest.raises(DataError, match="--subcohort cannot go with --treatment"):
        study(clinical, genes, treatment="arm", control="old", randomised=True, subcohort=50)


@pytest.mark.slow
def test_a_true_sample_goes_with_blocks_known_scores_groups_and_a_learner_of_frames(monkeypatch):
    """In the pairs of features, events are so common that nearly everyone is drawn."""
    clinical, genes = plain(900, n_genes=12)
    clinical["died"] *= np.arange(900) % 5 == 0
    clinical = clinical.assign(family=np.arange(900) // 3, published=genes["G0"])
    protein = genes.iloc[100:, :4].add_prefix("P") + np.random.default_rng(1).normal(size=(800, 4))
    learner = StudyLearner("Frames", lambda _: CoxPH(1, categorical=[]))
    monkeypatch.setitem(LEARNERS, "frames", learner)
    options = {"block": {"protein": protein}, "known": "old=published", "group": "family"}
    sampled, whole = (
        study(clinical, genes, subcohort=size, permutations=1, **options) for size in (60, 0)
    )
    assert sampled.summary["case_cohort"]["n_sampled"] < 600
    assert [block["n_patients"] for block in sampled.summary["blocks"]] == [900, 800]
    risks = [r.predictions.groupby(["model", "feature_set"])["incidence"] for r in (sampled, whole)]
    np.testing.assert_allclose(risks[0].mean(), risks[1].mean(), rtol=0.15)
    frames = [r.scores.query("model == 'frames'")["c_harrell"] for r in (sampled, whole)]
    np.testing.assert_allclose(*frames, atol=0.02)
