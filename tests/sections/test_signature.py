"""Which genes a study's signature holds, and what its comparators are shown."""

import re

import numpy as np
import pandas as pd
import pytest

from cohorts import listed, plain, study
from helpers import QUICK, case_tables, outcome
from survrelief import Cohort, run_study, save
from survrelief.metrics.horizons import parse_horizons
from survrelief.sections.reports import STUDY
from survrelief.selection.registry import Selector
from survrelief.selection.stability import Support
from survrelief.study.final_fit import whole_fold
from survrelief.study.signature import Search

ACTING = {f"G{j}": 0.5 * (-1) ** j for j in range(8)}


def cohort_with(log_hazard_of, n_patients, n_genes, **options):
    rng = np.random.default_rng(0)
    ids = pd.Index([f"P{i}" for i in range(n_patients)], name="id")
    genes = pd.DataFrame(rng.normal(8, 1, (n_patients, n_genes)), ids).add_prefix("G")
    clinical = pd.DataFrame({"age": rng.normal(60, 10, n_patients)}, ids)
    y = outcome(np.asarray(log_hazard_of(genes - 8)), rng)
    clinical = clinical.assign(months=40 * y["time"], dead=y["event"].astype(int))
    return Cohort.from_frames(clinical, genes, time="months", event="dead", **options)


@pytest.fixture(scope="module")
def sparse_study():
    cohort = cohort_with(lambda genes: genes[list(ACTING)] @ pd.Series(ACTING), 300, 1500)
    return run_study(cohort, **QUICK)


def test_the_signature_finds_genes_that_stand_out_only_beside_the_others(sparse_study):
    table = sparse_study.tables["signature"].set_index("feature")
    is_acting = table.index.isin(ACTING)
    assert is_acting.sum() >= 6
    assert is_acting.mean() > 2 / 3
    is_unstable = table["selection_frequency"] < 0.5
    assert (is_unstable & is_acting).any()
    assert (table["large_effect_probability"][is_unstable] >= 0.25).all()
    assert sparse_study.summary["horizons"][-1]["genes_add_value"]


def test_the_sparse_model_has_a_say_only_where_it_finds_several_genes():
    frequency = np.array([0.6, 0.0, 0.1, 0.4, 0.9])
    assert Support(frequency, np.array([0, 0.95, 0.3, 0.2, 0])).genes(50).tolist() == [4, 0]
    several = Support(frequency, np.array([0.7, 0.95, 0.3, 0.2, 0]))
    assert several.genes(50).tolist() == [1, 4, 0, 2]
    assert several.genes(2).tolist() == [1, 4]


def test_the_written_model_s_file_is_small(sparse_study, tmp_path):
    model = sparse_study.models["formula_model"]
    assert model.clinical_estimator.feature_names_in_.tolist() == ["age"]
    save(model, tmp_path / "formula.safetensors")
    assert (tmp_path / "formula.safetensors").stat().st_size < 100_000


def test_the_written_model_keeps_most_of_their_size(sparse_study):
    written = sparse_study.tables["formula"].query("kind == 'gene'").set_index("column")
    shares = written["coefficient"] / written["scale"] / pd.Series(ACTING)
    assert 0.65 < shares.mean() < 1.1


def test_comparators_get_the_same_blocks_as_the_default_learner():
    ids = pd.Index([f"P{i}" for i in range(200)], name="id")
    is_mutated = np.random.default_rng(1).random((200, 12)) < [0.35, *[0.2] * 11]
    mutations = pd.DataFrame(is_mutated.astype(int), ids).add_prefix("M")
    cohort = cohort_with(lambda _: 1.8 * mutations["M0"], 200, 300, blocks={"mut": mutations})
    scores = run_study(cohort, **QUICK).tables["scores"].query("feature_set == 'clinical+genes'")
    means = scores.groupby("model")["c_harrell"].mean()
    assert set(means.index) == {"hybrid", "lasso", "relieff+forest"}
    assert means.min() > 0.62


def test_the_written_model_gives_no_risk_past_a_stratum_s_follow_up():
    clinical, _ = case_tables(160)
    clinical["site"] = np.resize(["A", "B"], 160)
    is_cut = (clinical["site"] == "A") & (clinical["months"] > 12)
    clinical.loc[is_cut, ["months", "dead"]] = 12, 0
    cohort = Cohort.from_frames(
        clinical, time="months", time_unit="months", event="dead", strata="site"
    )
    _, _, baselines, worked, plot = STUDY.sections(run_study(cohort, horizons="5y", **QUICK))[
        "The written model"
    ]
    assert baselines.columns["H"][0] == "\N{EN DASH}"
    assert re.search(r"in the stratum B, whose risk is \d+\.\d% by 5 years", worked.caption)
    labels = [text.get_text() for text in plot.drawn().axes[0].texts]
    assert [label for label in labels if label.startswith("Risk")] == ["Risk by 5 years, B"]


def test_a_selector_that_wins_by_echoing_an_interaction_gives_no_signature():
    rng = np.random.default_rng(0)
    clinical = pd.DataFrame(rng.standard_normal((400, 2)), columns=["age", "size"]).rename(
        "P{}".format
    )
    product = clinical["age"] * clinical["size"]
    genes = pd.DataFrame(rng.normal(8, 1, (400, 30)), clinical.index).add_prefix("G")
    genes[["G0", "G1"]] += np.outer(product, [1, 1])
    y = outcome(0.8 * product.to_numpy(), rng)
    clinical = clinical.assign(months=40 * y["time"], dead=y["event"].astype(int))
    cohort = Cohort.from_frames(clinical, genes, time="months", event="dead")
    selectors = {
        "last": Selector("last", lambda data: np.arange(data.n_genes)),
        "first": Selector("first", lambda data: -np.arange(data.n_genes)),
    }
    fold = whole_fold(cohort, parse_horizons([], None, cohort.outcome.time), 0, 1)
    choice = Search(selectors, [2]).choose(fold)
    assert (choice.selector, len(choice.genes)) == ("first", 0)


def test_over_several_cohorts_a_signature_keeps_only_a_gain_that_is_shown():
    cohorts = [listed(name, *plain(90, 90 + k, name, 15)) for k, name in enumerate("ABC")]
    summary = study(cohorts=cohorts, horizons="2y,5y").summary
    verdict, signature = summary["horizons"][-1], summary["signature"]
    assert signature["confidence"] == verdict["confidence"]
    assert signature["keeps_gain"] <= verdict["genes_add_value"]
