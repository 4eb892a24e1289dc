"""Information and gain: of the genes, in each cohort, of each block, and over published
signatures."""

from functools import partial
from typing import Any

import pandas as pd

from survrelief.evaluation.inference import LEVEL
from survrelief.io.cohorts import VALIDATION
from survrelief.report.blocks import Block, Plot, Table, gain_cells, numbers, p_text
from survrelief.report.forest_plot import Row, forest_plot
from survrelief.report.sentences import change, counted, interval_name, joined, p_phrase
from survrelief.storage.run_folder import Run

_MOST_SETS_SHOWN = 25


def _row(label: str, gain: dict[str, Any], is_summary: bool = False) -> Row:
    low, high = gain["delta_ci"]
    return Row(label, gain["delta"], low, high, is_summary)


def lead_figure(result: Run) -> Plot:
    """Every gain that the answer speaks of."""
    summary = result.summary
    rows = []
    for horizon in summary["horizons"]:
        own = [
            (entry, row)
            for entry in summary.get("cohorts", summary.get("groups", []))
            for row in entry["horizons"]
            if row["horizon"] == horizon["horizon"] and "delta" in row
        ]
        title = f"At {horizon['label']}"
        if not own:
            rows.append(_row(title, horizon, True))
            continue
        rows.append(Row(title))
        for entry, row in own:
            role = "" if entry.get("is_pooled", True) else ", own folds"
            rows.append(_row(f"{entry['name']} ({counted(row['n_events'], 'event')}{role})", row))
        pooled = [row for row in summary.get("pooled", []) if row["horizon"] == horizon["horizon"]]
        rows += (
            [_row("Pooled", row, True) for row in pooled]
            if "pooled" in summary
            else [_row("All groups", horizon, True)]
        )
    label = summary["horizons"][-1]["label"]
    if len(summary.get("blocks", [])) > 1:
        for key, title in (
            ("alone", "Each block alone"),
            ("given_others", "Each block given the others"),
        ):
            rows += [
                Row(f"{title}, at {label}"),
                *(_row(block["name"], block[key]) for block in summary["blocks"]),
            ]
    for known in summary.get("known", []):
        rows += [
            Row(f"Published signature {known['name']}, at {label}"),
            _row("Over the clinical variables", known["over_clinical"]),
        ]
        rows += (
            [_row("The genes, over both", known["genes_over_it"])]
            if "genes_over_it" in known
            else []
        )
    n_horizons = len(summary["horizons"])
    note = "Intervals are 95%."
    if n_horizons > 1:
        others = "Other intervals are each 95%." if len(rows) > n_horizons else ""
        note = f"The horizons' main intervals hold together at 95%. {others}"
    caption = f"The gain in held-out Harrell's C. {note}"
    return Plot("gain", caption, partial(forest_plot, rows, "Gain in C"))


def cohort_sentences(summary: dict[str, Any]) -> list[str]:
    validating = [
        entry["name"] for entry in summary.get("cohorts", []) if entry["role"] == VALIDATION
    ]
    if not validating or not summary["pooled"]:
        return []
    is_all = all(entry["is_pooled"] for entry in summary["cohorts"])
    where = (
        "Over all cohorts, with those for validation"
        if is_all
        else f"In {joined(validating)}, which had no part in training"
    )
    return [
        f"{where}, the {'pooled ' if row['n_cohorts'] > 1 else ''}gain at {row['label']} is"
        f" {change(row)}" + ("." if row["genes_add_value"] else ", so none is shown there.")
        for row in summary["pooled"]
    ]


def cohort_blocks(result: Run) -> list[Block]:
    summary = result.summary
    entries = summary.get("cohorts", summary.get("groups", []))
    rows = pd.DataFrame(
        [
            {key: entry.get(key) for key in ("name", "role", "is_pooled")} | row
            for entry in entries
            for row in entry["horizons"]
        ]
    )
    if "delta" not in rows:
        if "c" not in rows:
            return []
        rows = rows.dropna(subset="c")
        return [
            Table(
                "Harrell's C in the validation cohorts.",
                {"Cohort": rows["name"], "Horizon": rows["label"], "C": numbers(rows["c"])},
                2,
            )
        ]
    rows = rows.dropna(subset="delta")
    how = pd.Series("left out", rows.index)
    how[rows["is_pooled"].eq(False)] = "own folds"
    how[rows["role"] == VALIDATION] = "validation"
    columns = {
        "Cohort" if "cohorts" in summary else "Group": rows["name"],
        "Scored by": how,
        "Horizon": rows["label"],
        "Events": rows["n_events"].astype(int),
    }
    columns |= {
        "C, clinical": numbers(rows["c_clinical"]),
        "C, with genes": numbers(rows["c_combined"]),
        "Gain (95% interval)": gain_cells(rows.to_dict("records")),
    }
    if "c_formula" in rows:
        columns["C, written model"] = numbers(rows["c_formula"])
    blocks: list[Block] = [
        Table("Each by a model that was trained without its patients.", columns, 3)
    ]
    for entry in entries:
        blocks += [
            f"In {entry['name']}, too few events precede {label} to validate there."
            for label in entry.get("too_few_events", [])
        ]
        blocks += [
            f"Left out of {entry['name']}: {n:,} ({reason})."
            for reason, n in entry.get("excluded", {}).items()
        ]
        if not entry.get("has_comparable_risks", True):
            blocks.append(
                f"Absolute risks are not judged in {entry['name']}, since only it or only"
                f" development has competing events."
            )
    if pooled := [row for row in summary.get("pooled", []) if row["n_cohorts"] > 1]:
        table = pd.DataFrame(pooled).astype({"tau2": float, "i2": float})
        columns = {
            "Horizon": table["label"],
            "Cohorts": table["n_cohorts"],
            f"Pooled gain ({interval_name(pooled[0])})": gain_cells(pooled),
            "p": table["p_value"].map(p_text),
            "Tau": numbers(table["tau2"] ** 0.5),
            "I\N{SUPERSCRIPT TWO}": numbers(table["i2"], ".0%"),
            "Heterogeneity p": table["p_heterogeneity"].map(p_text),
            "95% prediction interval": [
                " to ".join(numbers(own, "+z.3f")) if own else numbers([None])[0]
                for own in table["prediction_interval"]
            ],
        }
        caption = (
            "Random-effects pooling. Tau is the standard deviation of the cohorts' true gains, and"
            " the prediction interval is for one more cohort. Few cohorts say little of either."
        )
        blocks.append(Table(caption, columns))
    return blocks


def block_sentences(summary: dict[str, Any]) -> list[str]:
    blocks = summary["blocks"]
    if len(blocks) < 2:
        return []
    informative = [
        block["name"] for block in blocks if block["p_information"] * len(blocks) < LEVEL
    ]
    needed = [
        block["name"]
        for block in blocks
        if block["given_others"]["delta"] > 0
        and block["given_others"]["p_value"] * len(blocks) < LEVEL
    ]
    return [
        f"Allowing for {len(blocks)} comparisons, information is shown in"
        f" {joined(informative) if informative else 'no block'}. A gain in C on top of the other"
        f" blocks is shown for {joined(needed) if needed else 'none'}."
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
    caption = (
        f"Each block beside the clinical variables, at {result.summary['horizons'][-1]['label']}."
        f" Gains are over all patients, and those who lack a block count as average in it."
        f" Elsewhere in this report,"
        ' "with genes" means with all blocks. Nothing here is adjusted for the number of blocks.'
    )
    return [Table(caption, columns)]


def known_sentences(summary: dict[str, Any]) -> list[str]:
    sentences = []
    for known in summary["known"]:
        verb = "carries" if known["p_information"] < LEVEL else "is not shown to carry"
        text = (
            f"The published signature {known['name']} {verb} information"
            f" ({p_phrase(known['p_information'])}), and changes C by"
            f" {change(known['over_clinical'])}."
        )
        if "genes_over_it" in known:
            text += f" On top of it, the genes change C by {change(known['genes_over_it'])}."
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
        "C, clinical": numbers(table["over_clinical"].str["c_clinical"]),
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
        " at a false discovery rate of 5%. Each is tested against the clinical variables, not"
        " against other genes. All are in gene_sets.csv."
    )
    return [Table(caption, columns)]
