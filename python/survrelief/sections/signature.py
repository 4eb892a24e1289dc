"""The short signature."""

from functools import partial
from itertools import cycle
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from survrelief.metrics.inference import LEVEL
from survrelief.prediction.risk_groups import RISK_GROUPS
from survrelief.render.blocks import Block, Plot, Table, intervals, number, numbers
from survrelief.render.sentences import change, counted
from survrelief.render.style import COLORS, GREY, legend_below, panels
from survrelief.render.survival_plots import heat_map
from survrelief.storage.run_folder import Run


def _was_searched(summary: dict[str, Any]) -> bool:
    """A selector is run only if the genes are shown to carry information."""
    return bool(summary["signature"]["length"] or summary["blocks"][0]["p_information"] <= LEVEL)


def signature_sentence(summary: dict[str, Any]) -> str:
    about = summary["signature"]
    if not about["length"]:
        reason = (
            "no single gene is chosen reliably"
            if _was_searched(summary)
            else "the genes are not shown to carry information"
        )
        return f"The signature is empty, since {reason}."
    nested = f"Chosen anew inside each fold, it changes C at {about['label']} by {change(about)}."
    size = f"A signature of {counted(about['length'], 'gene')}"
    if about["keeps_gain"]:
        return f"{size} keeps three quarters of the gain or more. {nested}"
    if summary["horizons"][-1]["genes_add_value"]:
        return f"{size} is not shown to keep three quarters of the gain. {nested}"
    return f"{size} is only a lead, since no gain is shown. {nested}"


def signature_blocks(result: Run) -> list[Block]:
    summary = result.summary
    about = summary["signature"]
    fewest, most = about["lengths_in_folds"]
    sizes = (
        f"as few as {fewest} and as many as {counted(most, 'gene')}"
        if fewest < most
        else (counted(most, "gene") if most else "none")
    )
    text = signature_sentence(summary)
    if _was_searched(summary):
        text += f" In random halves of the patients, genes were ranked by {about['selector']}."
    text += f" Single folds kept {sizes}."
    if about["length"]:
        text += (
            f" Signatures from two disjoint halves of the patients overlap by"
            f" {about['overlap_between_halves']:.0%} on average (Jaccard's index), which says how"
            f" far two cohorts of half this size would find the same genes. Between the folds,"
            f" which share most patients, Nogueira's index is {number(about['stability'], '.2f')}."
        )
    blocks: list[Block] = [text, _genes(result)] if about["length"] else [text]
    beside = " beside the clinical risk" if summary["clinical"] else ""
    caption = (
        f"Mean held-out C of each selector's best genes, in a one-step approximation of a ridge Cox"
        f" model{beside}. Random genes are a control. The best point here is optimistic, since it"
        f" is picked after scoring."
    )
    blocks.append(Plot("signature_lengths", caption, partial(_lengths, result)))
    if "heat_map" in result.tables:
        names = [f"{name.capitalize()} risk" for name in RISK_GROUPS]
        caption = (
            "The signature's genes. Patients are in the held-out risk groups that the default"
            " learner gave them with all genes, in the first repeat. The signature was"
            " chosen with these outcomes, so the pattern is descriptive."
        )
        blocks.append(
            Plot(
                "signature_heat_map",
                caption,
                partial(heat_map, result.tables["heat_map"], result.tables["heat_map_tree"], names),
            )
        )
    return blocks


def _genes(result: Run) -> Table:
    table = result.tables["signature"]
    limits = table["ci_low_after_selection"], table["ci_high_after_selection"]
    columns = {
        "Gene": table["feature"],
        "Higher expression means": table["direction"],
        "Chosen in random halves": numbers(table["selection_frequency"], ".0%"),
    }
    caption = "The signature on all patients."
    if "large_effect_probability" in table:  # A run folder of release 0.2 has none.
        columns["Probability of a large effect"] = numbers(table["large_effect_probability"], ".0%")
        caption += (
            " A gene is in it if it is chosen in half of the random halves. If a sparse Cox model"
            " of all genes gives two or more a probability of 50% of a large effect, those with"
            " 25% are in it too. That probability depends on the model's prior."
        )
    columns["In folds' signatures"] = numbers(table["fold_frequency"], ".0%")
    columns["Hazard ratio (95% interval)"] = intervals(
        table["adjusted_hazard_ratio"], *limits, ".2f"
    )
    summary = result.summary
    adjusted = ", adjusted for the clinical variables" if summary["clinical"] else ""
    caption += (
        f" Hazard ratios are for one gene at a time{adjusted}, per standard deviation of its normal"
        f" scores, up to {summary['signature']['label']}. They were computed after selection, on"
        f" the same patients: the ratios tend to be too strong, and the intervals are not valid"
        f" tests."
    )
    return Table(caption, columns, 2)


def _lengths(result: Run) -> Figure:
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
    return figure
