"""The report of the added-value protocol."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from survrelief.metrics.inference import corrected_mean
from survrelief.render.blocks import Block, Plot, Sections, baseline_heading, gain_table
from survrelief.render.sentences import p_phrase, paragraph
from survrelief.render.style import COLORS, panels
from survrelief.sections import effects, gains, other_cohorts
from survrelief.sections.absolute_risk import absolute_risk_sections
from survrelief.sections.checklist import checklist_blocks
from survrelief.sections.cohort import patient_blocks, plan_blocks
from survrelief.sections.formula import formula_blocks
from survrelief.sections.signature import signature_blocks, signature_sentence
from survrelief.sections.verdict import verdict_sentences
from survrelief.storage.run_folder import Run
from survrelief.study.arms import CLINICAL, COMBINED, SIGNATURE
from survrelief.study.contrasts import shows_information
from survrelief.study.learners import HYBRID, LEARNERS
from survrelief.study.signature import FORMULA

TITLE = "Do the genes improve prognosis?"
_FEATURE_SETS = {CLINICAL: "clinical", COMBINED: "with genes", SIGNATURE: "with signature"}
_MOST_USEFUL_REPEATS = 100


def answer(result: Run) -> list[str]:
    summary = result.summary
    sentences = verdict_sentences(summary)
    if not summary["n_genes"]:
        return sentences + gains.known_sentences(summary)
    if shows_information(summary["p_information"]):  # Otherwise no folds can turn the verdict.
        sentences += filter(None, map(_noise, summary["horizons"]))
    if n_permutations := summary["settings"]["permutations"]:
        figures = [
            f"{p_phrase(h['permutation_p_value'])} at {h['label']}" for h in summary["horizons"]
        ]
        sentences.append(
            f"Against {n_permutations:,} permutations of the genes: {'; '.join(figures)}."
        )
    further = [
        *other_cohorts.cohort_sentences(summary),
        *gains.block_sentences(summary),
        *gains.known_sentences(summary),
    ]
    return [*sentences, *further, signature_sentence(summary)]


def _noise(horizon: dict[str, Any]) -> str | None:
    noise = horizon["fold_noise"]
    if not noise or not noise["could_turn_verdict"]:
        return None
    needed = noise["repeats_to_settle"]
    remedy = (
        f"About {needed} repeats would settle it (--repeats)."
        if needed <= _MOST_USEFUL_REPEATS
        else "It is so close that only more patients would settle it."
    )
    return (
        f"At {horizon['label']}, the verdict is within the folds' own noise, so another seed could"
        f" turn it. {remedy}"
    )


def sections(result: Run) -> Sections:
    summary = result.summary
    has_genes = summary["n_genes"] > 0
    return {
        "": [gains.lead_figure(result)] if has_genes else [],
        "Patients": patient_blocks(result),
        "Model comparison": _comparison(result),
        "Other cohorts" if "cohorts" in summary else "Groups": other_cohorts.cohort_blocks(result),
        "Blocks": gains.block_blocks(result),
        "Published signatures": gains.known_blocks(result),
        "Gene sets": gains.gene_set_blocks(result),
        "Hazard ratios": effects.hazard_ratio_blocks(result),
        "Subgroups": effects.subgroup_blocks(result),
        **absolute_risk_sections(result, HYBRID),
        "The signature": signature_blocks(result) if has_genes else [],
        "The written model": formula_blocks(result),
        "What drives the model": effects.driver_blocks(result),
        "Methods": [*paragraph("added_value", result).split(" <p> "), *plan_blocks(result)],
        "Reporting checklists": checklist_blocks(result),
    }


def _comparison(result: Run) -> list[Block]:
    horizons = result.summary["horizons"]
    caption = (
        "Each model's held-out C: the plain mean over the folds, with Nadeau and Bengio's 95%"
        " interval. All share the same folds, so a difference between two is known more precisely"
        " than these suggest."
    )
    plot = Plot("models", caption, partial(_models, result))
    if not result.summary["n_genes"]:
        return [plot]
    uno = [horizon | horizon["uno"] for horizon in horizons]
    baseline = baseline_heading(result.summary)
    caption = "Held-out Harrell's C of the default learner, on which the answer rests."
    if "n_cohorts" in horizons[0]:
        caption += " The cohorts left out are weighted as in their random-effects pool."
    return [
        gain_table(caption, horizons, baseline),
        gain_table("The same for Uno's C, which is weighted for censoring.", uno, baseline),
        plot,
    ]


def _models(result: Run) -> Figure:
    labels = [horizon["label"] for horizon in result.summary["horizons"]]
    scores = result.scores.query("repeat > 0")
    scores = scores[scores["feature_set"].isin(_FEATURE_SETS)].assign(
        is_default=lambda rows: rows["model"] == HYBRID
    )
    arms = scores.groupby(["feature_set", "is_default", "model"])
    figure, axes = panels(labels, height=0.9 + 0.2 * len(arms), sharey=True, sharex=True)
    panel_of = dict(zip(sorted(scores["horizon"].unique()), axes, strict=True))
    names = {name: learner.label for name, learner in LEARNERS.items()} | {FORMULA: "Written model"}
    ticks = []
    for k, ((features, _, model), rows) in enumerate(arms):
        ticks.append(f"{names.get(model, model)}, {_FEATURE_SETS[features]}")
        color = COLORS[list(_FEATURE_SETS).index(features)]
        for horizon, folds in rows.groupby("horizon")["c_harrell"]:
            c = corrected_mean(folds, result.summary["n_folds"])
            panel_of[horizon].plot(
                [*np.clip(c.interval(), 0, 1), c.value], [k] * 3, "o-", markevery=[2], color=color
            )
    axes[0].set_yticks(range(len(ticks)), ticks)
    axes[0].invert_yaxis()
    for panel in axes:
        panel.set_xlabel("Harrell's C")
    return figure
