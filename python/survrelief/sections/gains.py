"""Information and gain: of the genes, of each block and gene set, and over published
signatures."""

from functools import partial
from typing import Any

import pandas as pd

from survrelief.metrics.inference import LEVEL
from survrelief.render.blocks import (
    Block,
    Plot,
    Table,
    baseline_heading,
    gain_cells,
    numbers,
    p_text,
)
from survrelief.render.forest_plot import Row, forest_plot
from survrelief.render.sentences import baseline_name, change, counted, joined, p_phrase, subject
from survrelief.sections.other_cohorts import horizon_rows
from survrelief.sections.verdict import raises_c
from survrelief.storage.run_folder import Run
from survrelief.study.contrasts import shows_information

_MOST_SETS_SHOWN = 25


def lead_figure(result: Run) -> Plot:
    """The gain at each horizon, and by cohort, block and published signature."""
    summary = result.summary
    rows = [row for verdict in summary["horizons"] for row in horizon_rows(summary, verdict)]
    label = summary["horizons"][-1]["label"]
    if len(summary.get("blocks", [])) > 1:
        for key, title in (
            ("alone", "Each block alone"),
            ("given_others", "Each block given the others"),
        ):
            rows.append(Row(f"{title}, at {label}"))
            rows += [Row.of_gain(block["name"], block[key]) for block in summary["blocks"]]
    for known in summary.get("known", []):
        rows.append(Row(f"Published signature {known['name']}, at {label}"))
        rows.append(Row.of_gain(f"Over {baseline_name(summary)}", known["over_clinical"]))
        if "genes_over_it" in known:
            rows.append(Row.of_gain("The genes, on top of it", known["genes_over_it"]))
    note = "Intervals are 95%."
    if len(summary["horizons"]) > 1:
        note = "The diamonds' intervals are widened, so that they hold at all horizons at 95%."
        if any(row.value is not None and not row.is_summary for row in rows):
            note += " Other intervals are each 95%."
    caption = f"The change in held-out Harrell's C. {note}"
    return Plot("gain", caption, partial(forest_plot, rows, "Change in C"))


def block_sentences(summary: dict[str, Any]) -> list[str]:
    """As in the verdict, a block's gain counts only if the block also carries information."""
    blocks = summary["blocks"]
    if len(blocks) < 2:
        return []
    informative = []
    needed = []
    for block in blocks:
        if shows_information(block["p_information"] * len(blocks)):
            informative.append(block["name"])
            gain = block["given_others"]
            if raises_c(gain) and gain["p_value"] * len(blocks) < LEVEL:
                needed.append(block["name"])
    opening = f"Allowing for {len(blocks)} comparisons, information is shown in"
    if not informative:
        return [f"{opening} no single block."]
    return [
        f"{opening} {joined(informative)}. A gain in C on top of the other blocks is shown for"
        f" {joined(needed) if needed else 'none'}."
    ]


def block_blocks(result: Run) -> list[Block]:
    blocks = result.summary.get("blocks", [])
    if len(blocks) < 2:
        return []
    table = pd.DataFrame(blocks)
    columns = {
        "Block": table["name"],
        "Features": numbers(table["n_features"], ","),
        "Patients": numbers(table["n_patients"], ","),
        "Information p": table["p_information"].map(p_text),
        "Gain alone (95% interval)": gain_cells(table["alone"]),
        "Gain given the others (95% interval)": gain_cells(table["given_others"]),
    }
    beside = " beside the clinical variables" if result.summary["clinical"] else ""
    caption = (
        f"Each block{beside}, at {result.summary['horizons'][-1]['label']}. Its information is"
        " tested in the patients who have it. Gains are over all patients, and those who lack a"
        ' block count as average in it. Elsewhere in this report, "with genes" means with all'
        " blocks. Nothing here is adjusted for the number of blocks."
    )
    return [Table(caption, columns)]


def _qualified(gain: dict[str, Any], is_informative: bool) -> str:
    if raises_c(gain) and not is_informative:
        return f"{change(gain)}, which is not claimed as a gain unless information is shown too"
    return change(gain)


def known_sentences(summary: dict[str, Any]) -> list[str]:
    sentences = []
    for known in summary["known"]:
        is_informative = shows_information(known["p_information"])
        verb = "carries" if is_informative else "is not shown to carry"
        beyond = " beyond the clinical variables" if summary["clinical"] else ""
        text = (
            f"The published signature {known['name']} {verb} information{beyond}"
            f" ({p_phrase(known['p_information'])}). At {summary['horizons'][-1]['label']}, it"
            f" changes C by {_qualified(known['over_clinical'], is_informative)}."
        )
        if "genes_over_it" in known:
            gain = _qualified(known["genes_over_it"], shows_information(summary["p_information"]))
            text += f" On top of it, {subject(summary)} change C by {gain}."
        if known.get("n_genes_found") != known.get("n_genes_listed"):
            text += (
                f" Only {known['n_genes_found']} of its {known['n_genes_listed']} genes are at"
                f" hand, with {known['weight_share']:.0%} of its weight."
            )
        sentences.append(text)
    return sentences


def known_blocks(result: Run) -> list[Block]:
    summary = result.summary
    if not summary.get("known"):
        return []
    table = pd.DataFrame(summary["known"])
    last = summary["horizons"][-1]
    columns = {
        "Signature": table["name"],
        "Likelihood-ratio p": table["p_information"].map(p_text),
        baseline_heading(summary): numbers(table["over_clinical"].str["c_clinical"]),
        "C, with the signature": numbers(table["over_clinical"].str["c_combined"]),
    }
    if "genes_over_it" in table:
        columns["C, with genes"] = numbers([last["c_combined"]] * len(table))
        columns["C, with both"] = numbers(table["genes_over_it"].str["c_combined"])
    caveat = (
        "A signature that was derived from some of these patients looks better here than it is. One"
        " from a file is the weighted sum of its genes' normal scores, which need not be its"
        " authors' exact score."
    )
    return [Table(f"Held-out Harrell's C at {last['label']}.", columns), caveat]


def gene_set_blocks(result: Run) -> list[Block]:
    if "gene_sets" not in result.tables:
        return []
    table = result.tables["gene_sets"].dropna(subset="p_value")
    shown = table[:_MOST_SETS_SHOWN]
    columns = {
        "Set": shown["gene_set"],
        "Genes at hand": [
            f"{own} of {listed}"
            for own, listed in zip(shown["n_genes"], shown["n_listed"], strict=True)
        ],
        "p": shown["p_value"].map(p_text),
        "False discovery rate": shown["fdr"].map(p_text),
    }
    caption = (
        f"Information is shown in {(table['fdr'] < LEVEL).sum()} of {counted(len(table), 'set')},"
        f" at a false discovery rate of 5%. Each is tested against {baseline_name(result.summary)},"
        " not against other genes. All are in gene_sets.csv."
    )
    return [Table(caption, columns)]
