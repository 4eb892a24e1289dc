"""The short signature."""

from functools import partial
from itertools import cycle
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from survrelief.evaluation.inference import LEVEL
from survrelief.evaluation.scoring import RISK_GROUPS
from survrelief.report.blocks import Block, Plot, Table, intervals, number, numbers
from survrelief.report.sentences import change, counted
from survrelief.report.style import COLORS, GREY, legend_below, panels
from survrelief.report.survival_plots import heat_map
from survrelief.storage.run_folder import Run


def signature_sentence(summary: dict[str, Any]) -> str:
    about = summary["signature"]
    if not about["length"]:
        is_shown = summary["blocks"][0]["p_information"] <= LEVEL
        reason = (
            "no single gene is chosen reliably"
            if is_shown
            else "the genes are not shown to carry information"
        )
        return f"The signature is empty, since {reason}."
    nested = f"Chosen anew inside each fold, it changes C at {about['label']} by {change(about)}."
    size = f"A signature of {counted(about['length'], 'gene')}"
    if about["keeps_gain"]:
        return f"{size} keeps the gain. {nested}"
    if summary["horizons"][-1]["genes_add_value"]:
        return f"{size} is not shown to keep the gain. {nested}"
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
    text = (
        f"{signature_sentence(summary)} Genes were ranked by {about['selector']}. Single folds"
        f" kept {sizes}."
    )
    if about["length"]:
        text += (
            f" Signatures from two disjoint halves of the patients overlap by"
            f" {about['overlap_between_halves']:.0%} (Jaccard's index), which says how far"
            f" another cohort of that size would find the same genes. Between the folds, which"
            f" share most patients, Nogueira's index is {number(about['stability'], '.2f')}."
        )
    blocks: list[Block] = [text, _genes(result)] if about["length"] else [text]
    caption = (
        "Held-out C of each selector's best genes, in a ridge Cox model beside the clinical risk."
        " Random genes are a control. The best point here is optimistic; the text's figure is not."
    )
    blocks.append(Plot("signature_lengths", caption, partial(_lengths, result)))
    if "heat_map" in result.tables:
        names = [f"{name.capitalize()} risk" for name in RISK_GROUPS]
        caption = (
            "The signature's genes, with patients in their held-out risk groups. The genes were"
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
        "In folds' signatures": numbers(table["fold_frequency"], ".0%"),
        "Hazard ratio (95% interval)": intervals(table["adjusted_hazard_ratio"], *limits, ".2f"),
    }
    caption = (
        "The signature on all patients. Hazard ratios are per standard deviation of a gene's normal"
        " scores, each adjusted for the clinical variables. They were computed after selection, on"
        " the same patients: the ratios are too strong, and the intervals are not valid tests."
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
