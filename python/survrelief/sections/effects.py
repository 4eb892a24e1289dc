"""Hazard ratios, subgroups, and what drives the model."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from survrelief.metrics.horizons import short_number
from survrelief.metrics.inference import LEVEL
from survrelief.render.blocks import Block, Plot, Table, intervals, p_text
from survrelief.render.forest_plot import Row, forest_plot
from survrelief.render.sentences import joined, p_phrase
from survrelief.render.style import COLORS
from survrelief.storage.run_folder import Run
from survrelief.study.final_fit import MOST_EXPLAINED_PATIENTS
from survrelief.study.hazard_ratios import FLEXIBLE_TERMS, GENE_SCORE

_MOST_TERMS_DRAWN = 45
_MOST_DRIVERS = 16
_RATIOS = ["hazard_ratio", "ci_low", "ci_high"]


def _term_label(row: pd.Series) -> str:
    if row["variable"] == GENE_SCORE:
        return "Gene score, per standard deviation"
    if pd.notna(row["level"]):
        return f"{row['variable']}: {row['level']} vs {row['reference']}"
    return f"{row['variable']}, per {short_number(row['unit'])}"


def hazard_ratio_blocks(result: Run) -> list[Block]:
    table = result.tables.get("hazard_ratios", [])
    if not len(table):
        return []
    if "adjusted_for" not in table:  # Runs of formats 1 and 2 hold each ratio per one.
        per_unit = table[_RATIOS].astype(float).pow(table["unit"], axis="index")
        table = table.assign(**per_unit, adjusted_for=None)
    alone, together = (
        table[table["analysis"] == name] for name in ("univariable", "multivariable")
    )
    labels = together.apply(_term_label, axis="columns")
    columns = {"Term": labels}
    for name, rows in (("Univariable", alone), ("Multivariable", together)):
        columns[f"{name} (95% interval)"] = intervals(
            rows["hazard_ratio"], rows["ci_low"], rows["ci_high"], ".2f"
        )
        columns["p" if rows is alone else "p, multivariable"] = rows["p_value"].map(p_text)
    columns["Proportional hazards p"] = together["p_proportional"].map(p_text)
    blocks: list[Block] = [Table(_hazard_ratio_caption(result.summary, together), columns)]
    if together["hazard_ratio"].isna().all():
        return [*blocks, "The patients who have every variable cannot support a multivariable fit."]
    if len(together) <= _MOST_TERMS_DRAWN:
        is_score = together["variable"] == GENE_SCORE
        rows = list(map(Row, labels, *together[_RATIOS].to_numpy().T, is_score))
        blocks.append(
            Plot(
                "hazard_ratios",
                "The multivariable hazard ratios, with 95% intervals.",
                partial(forest_plot, rows, "Hazard ratio", True),
            )
        )
    text = (
        f"In the multivariable fit, the global test of proportional hazards gives"
        f" {p_phrase(together['p_proportional_global'].max())}."
    )
    if changing := together.loc[together["p_proportional"] < LEVEL, "variable"].unique().tolist():
        text += (
            f" The effect of {joined(changing)} seems to change over time, so read such a ratio as"
            f" an average."
        )
    if (together["variable"] == GENE_SCORE).any():
        text += (
            " The gene score is the genes' part of the default learner's Cox model. Each patient's"
            " comes from models that never saw them. Those models share their training patients, so"
            " survrelief doubles its variance; the test of information is the one to quote."
        )
    if (together["adjusted_for"] == FLEXIBLE_TERMS).any():
        text += (
            " Its multivariable ratio is adjusted for the curves, steps and interactions of the"
            " clinical variables that the test of information allows for. The other multivariable"
            " ratios, and the tests of proportional hazards, come from one fit of straight lines."
        )
    return [*blocks, text]


def _hazard_ratio_caption(summary: dict[str, Any], together: pd.DataFrame) -> str:
    kind = "Cause-specific hazard ratios" if summary["n_competing"] else "Hazard ratios"
    strata = summary["settings"].get("strata")
    within = f", within each level of {strata}" if strata else ""
    first = together.iloc[0]
    return (
        f"{kind} up to {summary['horizons'][-1]['label']}{within}, with Wald tests. These are"
        f" associations, not causes. A treatment's ratio is not its effect unless the treatment was"
        f" randomised: patients at higher risk are often treated more, so one that helps can seem"
        f" to harm. Each fit takes the patients who have all of its variables:"
        f" {first['n_patients']:,} with {first['n_events']:,} events for the multivariable one. A"
        f" dash is a term that these patients cannot estimate."
    )


def subgroup_blocks(result: Run) -> list[Block]:
    if "subgroups" not in result.tables:
        return []
    table = result.tables["subgroups"]
    has_genes = result.summary["n_genes"] > 0
    is_later = table["variable"].duplicated()
    columns = {
        "Variable": table["variable"].mask(is_later, ""),
        "Subgroup": table["level"],
        "Events / patients": [
            f"{events:,} / {n:,}"
            for events, n in zip(table["n_events"], table["n_patients"], strict=True)
        ],
        "C": intervals(table["c_combined"], table["c_low"], table["c_high"], ".2f"),
        "Gain in C": intervals(table["delta"], table["delta_low"], table["delta_high"], "+z.3f"),
        "Hazard ratio": intervals(
            table["hazard_ratio"], table["hazard_ratio_low"], table["hazard_ratio_high"], ".2f"
        ),
        "Interaction p": table["p_interaction"].map(p_text).mask(is_later, ""),
    }
    if not has_genes:
        del columns["Gain in C"]
    score = "the gene score" if has_genes else "the risk"
    if has_genes and result.summary["clinical"]:
        score += ", adjusted only for the clinical model's risk"
    kind = "cause-specific hazard ratio" if result.summary["n_competing"] else "hazard ratio"
    caption = (
        f"The held-out predictions within each subgroup, at"
        f" {result.summary['horizons'][-1]['label']}, with 95% intervals. No model was fitted to a"
        f" subgroup, and the intervals of C take the fitted models as given. The {kind} is per"
        f" standard deviation, over all patients, of {score}; its variance is doubled. The"
        f" interaction test is the usual likelihood-ratio test of whether it differs. Subgroups"
        f" with under ten events are not judged, and nothing is adjusted for their number."
    )
    return [Table(caption, columns, 2)]


def driver_blocks(result: Run) -> list[Block]:
    caption = (
        f"The largest contributions to a patient's log hazard ratio, in the model that was fitted"
        f" on all patients: their mean size over up to {MOST_EXPLAINED_PATIENTS} of those patients."
        f' A bar marked "all together" is the size of a block\'s sum, and so includes its single'
        f" features. This describes the model, not causes."
    )
    return [Plot("drivers", caption, partial(_drivers, result.tables["drivers"][:_MOST_DRIVERS]))]


def _drivers(table: pd.DataFrame) -> Figure:
    labels = table["name"].str[:40].mask(table["kind"] == "block", table["name"] + ", all together")
    height = 0.6 + 0.2 * len(table)
    figure = Figure(figsize=(6.6, height))
    left = 0.04 + 0.0105 * labels.str.len().max()
    panel = figure.add_axes((left, 0.5 / height, 0.97 - left, 1 - 0.55 / height))
    colors = table["kind"].map({"clinical": COLORS[0], "block": COLORS[1], "feature": COLORS[4]})
    panel.barh(np.arange(len(table)), table["mean_absolute_contribution"], color=colors)
    panel.set_yticks(np.arange(len(table)), labels)
    panel.set(ylim=(len(table) - 0.4, -0.6), xlabel="Mean absolute contribution")
    return figure
