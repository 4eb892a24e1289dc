"""The answer's sentences, from summaries that are written out by hand."""

import itertools

import pytest

from helpers import run_view
from survrelief.base.records import as_json, from_json
from survrelief.sections.blocks import BlocksSection
from survrelief.sections.cohorts import CohortsSection
from survrelief.sections.lead_figure import lead_figure
from survrelief.sections.verdict import verdict_sentences
from survrelief.study.cohort_results import Conditions
from survrelief.study.gains import Verdict

RISE = (0.004, 0.05)
NO_RISE = (-0.01, 0.04)


def gain(ends=RISE, published=None, label="5 years", p_information=0.01):
    rises = ends[0] > 0
    row = {
        "horizon": float(label.split()[0]),
        "label": label,
        "evaluation_time": float(label.split()[0]),
        "n_events": 80,
        "se": 0.01,
        "c_clinical": 0.7,
        "c_combined": 0.7 + sum(ends) / 2,
        "delta": sum(ends) / 2,
        "delta_ci": list(ends),
        "confidence": 0.95,
        "p_value": 0.02 if rises else 0.3,
        "genes_add_value": rises,
        "corrected_t": published and {"delta_ci": list(published), "p_value": 0.13, "se": 0.02},
    }
    return as_json(from_json(Verdict, row | {"uno": row}).confirmed(p_information))


def study(*rows, **changes):
    summary = {"horizons": list(rows), "p_information": 0.01, "blocks": [], "known": []}
    return run_view(**summary | changes)


def answer(run):
    return " ".join(verdict_sentences(run.verdicts, run))


def sentences(section, run):
    return list(section.answer(run.read(section.result_type), run))


def figure_labels(run):
    return [row.label for row in lead_figure(run.verdicts, run).figure.args[0]]


@pytest.mark.parametrize(("ends", "p"), list(itertools.product([RISE, NO_RISE], [0.05, 0.053])))
def test_a_gain_is_claimed_only_with_information(ends, p):
    row = gain(ends, p_information=p)
    text = answer(study(row, p_information=p))
    assert row["genes_add_value"] == (ends == RISE and p == 0.05)
    assert ("improve on" in text) == row["genes_add_value"]
    assert ("are not shown to carry" in text) == (ends == NO_RISE and p > 0.05)
    assert ("is not settled (p = 0.053)" in text) == (ends == RISE and p > 0.05)
    assert ("no evidence" in text) == (ends == NO_RISE)
    assert "better than chance" not in text


@pytest.mark.parametrize(("ours", "published"), list(itertools.product([RISE, NO_RISE], repeat=2)))
def test_the_answer_says_when_the_published_test_disagrees(ours, published):
    text = answer(study(gain(ours, published)))
    assert ("two methods disagree" in text) == (ours != published)
    if (ours, published) == (RISE, NO_RISE):
        assert "survrelief's own, and excludes zero" in text
        assert "t test includes it (95% interval -0.010 to +0.040, p = 0.13)" in text


def test_an_interval_below_zero_admits_no_gain():
    assert "Only a loss of C fits these data." in answer(study(gain((-0.03, -0.01))))


def test_a_block_gains_only_if_it_carries_information():
    blocks = [
        {"name": name, "n_features": 9, "n_patients": 99, "p_information": p}
        | dict.fromkeys(["alone", "given_others"], gain())
        for name, p in (("genes", 0.001), ("mutations", 0.04))
    ]
    (sentence,) = sentences(BlocksSection(), study(gain(), blocks=blocks))
    assert "mutations" not in sentence
    assert sentence.endswith("is shown for genes.")


def cohort(name, rows, role="validation", **changes):
    is_pooled = role == "validation"
    entry = {"name": name, "label": name, "n_patients": 99, "n_events": 80, "horizons": rows}
    conditions = Conditions([], [], False, True, True, False)
    return entry | {"role": role, "is_pooled": is_pooled} | as_json(conditions) | changes


def with_validation(*validating, pooled=()):
    rows = [gain(), gain(label="10 years")]
    entries = [cohort("Home", rows, "development"), *validating]
    return study(*rows, cohorts=entries, pooled=list(pooled))


def test_a_pool_names_only_the_cohorts_that_are_in_it():
    pool = {"tau2": 0.0, "i2": 0.0, "p_heterogeneity": 0.5, "prediction_interval": None}
    run = with_validation(
        cohort("Short", [gain()], label="Short (refit)", is_refit=True, n_absent_genes=30),
        cohort(
            "Long",
            [gain(), gain(label="10 years")],
            is_refit=False,
            n_absent_genes=2,
            imputed_share=0.04,
        ),
        pooled=[gain() | pool | {"n_cohorts": 2}, gain(label="10 years") | pool | {"n_cohorts": 1}],
    )
    early, late, refitted, filled = sentences(CohortsSection(), run)
    assert early.startswith("In Short (refit) and Long, ")
    assert late.startswith("In Long, ")
    assert "pooled" in early
    assert "pooled" not in late
    assert "lacks 30 of the model's genes, so it was scored by a model refitted" in refitted
    assert "lacks 2 of the model's genes, with 4% of" in filled
    labels = figure_labels(run)
    assert labels[2:5] == [
        "Short (refit) (80 events)",
        "Long (80 events)",
        "Validation cohorts, pooled",
    ]
    assert labels[5:] == ["At 10 years", "Home (80 events, own folds)", "Long (80 events)"]


def test_a_withheld_gain_is_explained_and_the_cohort_keeps_its_c():
    row = {"horizon": 5.0, "label": "5 years", "evaluation_time": 5.0, "n_events": 40, "c": 0.66}
    run = with_validation(cohort("Away", [row], gain_withheld="Everyone lacks age."))
    assert sentences(CohortsSection(), run) == ["No gain is given for Away. Everyone lacks age."]
    section = CohortsSection()
    table = section.parts(run.read(section.result_type), run)["Other cohorts"][0]
    dash = "\N{EN DASH}"
    assert table.rows[-1] == ("Away", "validation", "5 years", "40", dash, "0.660", dash)
    assert figure_labels(run) == ["At 5 years", "At 10 years"]
