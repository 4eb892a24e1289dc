"""The report of the added-value protocol."""

from itertools import cycle
from typing import Any

from matplotlib.ticker import NullLocator

from survrelief.evaluation.absolute_risk import RISK_GROUPS
from survrelief.evaluation.inference import corrected_mean
from survrelief.evaluation.learners import HYBRID, LEARNERS
from survrelief.report.absolute_risk import FEATURE_SETS, absolute_risk_sections
from survrelief.report.blocks import Block, Plot, Sections, Table, gain_table, intervals, numbers
from survrelief.report.cohort import patient_blocks
from survrelief.report.sentences import change, gain_sentences, paragraph
from survrelief.report.style import COLORS, GREY, legend_below, panels
from survrelief.report.survival_plots import heat_map
from survrelief.storage.run_folder import StudyResult

TITLE = "Do the genes improve prognosis?"


def answer(result: StudyResult) -> list[str]:
    summary = result.summary
    sentences = gain_sentences(summary)
    if n_permutations := summary["settings"]["permutations"]:
        figures = [
            f"p = {h['permutation_p_value']:.3g} at {h['label']}" for h in summary["horizons"]
        ]
        sentences.append(
            f"Against {n_permutations:,} permutations of the genes: {'; '.join(figures)}."
        )
    return sentences + ([_signature_sentence(summary)] if "signature" in summary else [])


def _signature_sentence(summary: dict[str, Any]) -> str:
    about = summary["signature"]
    nested = f"At {about['label']}, one chosen inside the folds changes C by {change(about)}."
    if about["keeps_gain"]:
        size = f"On all patients it has {about['length']} genes."
        return f"A short signature keeps the gain. {nested} {size}"
    lead = "With no gain shown, no short signature can be said to keep one"
    if summary["horizons"][-1]["genes_add_value"]:
        lead = "No short signature is shown to keep the gain"
    return f"{lead}, so the {about['length']} genes listed are only leads. {nested}"


def sections(result: StudyResult) -> Sections:
    horizons = result.summary["horizons"]
    has_genes = result.summary["n_genes"] > 0
    uno = [horizon | horizon["uno"] for horizon in horizons]
    gains = [
        gain_table(
            "Held-out Harrell's C of the default learner, on which the answer rests.", horizons
        ),
        gain_table("The same for Uno's C, which is weighted for censoring.", uno),
    ]
    return {
        "Patients": patient_blocks(result),
        "Model comparison": [*(gains if has_genes else []), _models(result)],
        **absolute_risk_sections(result, HYBRID),
        "The signature": _signature(result) if has_genes else [],
        "Methods": [paragraph("added_value", result)],
    }


def _models(result: StudyResult) -> Plot:
    labels = [horizon["label"] for horizon in result.summary["horizons"]]
    figure, axes = panels(labels, height=2.5, sharey=True, sharex=True)
    scores = result.scores.assign(is_default=result.scores["model"] == HYBRID)
    for panel, (_, rows) in zip(axes, scores.groupby("horizon"), strict=True):
        for (_, features, model), folds in rows.groupby(["is_default", "feature_set", "model"]):
            c = corrected_mean(folds["c_harrell"], result.summary["n_folds"])
            name = LEARNERS[model].label if model in LEARNERS else model
            label = f"{name}, {FEATURE_SETS[features]}"
            color = COLORS[list(FEATURE_SETS).index(features)]
            panel.errorbar(c.value, label, xerr=c.interval()[1] - c.value, fmt="o", color=color)
        panel.set_xlabel("Harrell's C")
    axes[0].invert_yaxis()
    caption = (
        "Every model's held-out C, with 95% intervals. All share the same folds, so a difference"
        " between two is known more precisely than these suggest."
    )
    return Plot("models", caption, figure)


def _signature(result: StudyResult) -> list[Block]:
    chosen = result.tables["signature_lengths"].query("is_chosen")["length"]
    about = result.summary["signature"]
    text = (
        f"{_signature_sentence(result.summary)} Single folds chose from {chosen.min()} to"
        f" {chosen.max()} genes. On average, the inner folds favoured {about['length']} genes"
        f" ranked by {about['selector']}. The stability index is"
        f" {numbers([about['stability']], '.2f')[0]}, where 1 is the same list in every fold and 0"
        f" is lists drawn at random. Folds share most of their patients, so an independent cohort"
        f" would agree less."
    )
    return [text, _lengths(result), _genes(result), _heat_map(result)]


def _genes(result: StudyResult) -> Table:
    table = result.tables["signature"]
    limits = table["ci_low_after_selection"], table["ci_high_after_selection"]
    columns = {
        "Gene": table["feature"],
        "Higher expression means": table["direction"],
        "Selected in folds": numbers(table["selection_frequency"], ".0%"),
        "Hazard ratio (95% interval)": intervals(table["adjusted_hazard_ratio"], *limits, ".2f"),
    }
    caption = (
        "The signature on all patients. Hazard ratios are per standard deviation of a gene's normal"
        " scores, each adjusted for the clinical variables. They were computed after selection, on"
        " the same patients: the ratios are too strong, and the intervals are not valid tests."
    )
    return Table(caption, columns, 2)


def _heat_map(result: StudyResult) -> Plot:
    names = [f"{name.capitalize()} risk" for name in RISK_GROUPS]
    figure = heat_map(result.tables["heat_map"], result.tables["heat_map_tree"], names)
    caption = (
        "The signature's genes, with patients grouped by third of held-out risk. The genes were"
        " chosen with these outcomes, so the pattern is descriptive."
    )
    return Plot("signature_heat_map", caption, figure)


def _lengths(result: StudyResult) -> Plot:
    table = result.tables["signature_lengths"]
    means = table.pivot_table("c_harrell", "length", "selector", sort=False)
    curves = means.drop(index=0, columns="none")
    figure, (panel,) = panels([result.summary["signature"]["label"]], height=3.6)
    for color, (name, curve) in zip(cycle(COLORS), curves.items()):
        panel.semilogx(curve, "o--" if name == "random" else "o-", color=color, label=name)
    panel.axhline(means.at[0, "none"], color=GREY, linestyle=":", label="no genes")
    panel.set_xticks(curves.index, list(map(str, curves.index)))
    panel.xaxis.set_minor_locator(NullLocator())
    panel.set(xlabel="Genes", ylabel="Held-out C")
    legend_below(figure, panel)
    caption = (
        "Held-out C by signature length, for a ridge Cox model of the clinical risk and the genes."
        " Random genes are a control. The best point here is optimistic; the text's figure is not."
    )
    return Plot("signature_lengths", caption, figure)
