"""The gain in each cohort or group, and pooled over cohorts."""

from typing import Any

import pandas as pd

from survrelief.readers.cohorts import VALIDATION
from survrelief.render.blocks import (
    Block,
    Table,
    baseline_heading,
    gain_cells,
    number,
    numbers,
    p_text,
)
from survrelief.render.forest_plot import Row
from survrelief.render.sentences import change, counted, interval_name, joined, span
from survrelief.sections.verdict import is_unconfirmed
from survrelief.storage.run_folder import Run

Entry = dict[str, Any]
"""One of a summary's ``cohorts`` or ``groups``."""


def _entries(summary: dict[str, Any]) -> list[Entry]:
    return list(summary.get("cohorts", summary.get("groups", [])))


def _label(entry: Entry) -> str:
    """Its name, and whether a refit scored it."""
    return str(entry.get("label", entry["name"]))


def _is_validation(entry: Entry) -> bool:
    return entry.get("role") == VALIDATION


def _developing(summary: dict[str, Any]) -> list[Entry]:
    return [entry for entry in _entries(summary) if not _is_validation(entry)]


def _gains_at(summary: dict[str, Any], horizon: float) -> list[tuple[Entry, dict[str, Any]]]:
    """A cohort has none if too few events precede the horizon, or if it is withheld."""
    return [
        (entry, row)
        for entry in _entries(summary)
        for row in entry["horizons"]
        if row["horizon"] == horizon and "delta" in row
    ]


def horizon_rows(summary: dict[str, Any], verdict: dict[str, Any]) -> list[Row]:
    """One horizon's part of the lead figure. The verdict's gain is always in it."""
    title = f"At {verdict['label']}"
    developing = _developing(summary)
    development: list[Row] = []
    validation: list[Row] = []
    for entry, row in _gains_at(summary, verdict["horizon"]):
        label = f"{_label(entry)} ({counted(row['n_events'], 'event')})"
        (validation if _is_validation(entry) else development).append(Row.of_gain(label, row))
    if len(developing) > 1:
        name = "Development cohorts, pooled" if "cohorts" in summary else "All groups"
        rows = [*development, Row.of_gain(name, verdict, True)]
    elif validation:
        name = f"{_label(developing[0])} ({counted(verdict['n_events'], 'event')}, own folds)"
        rows = [Row.of_gain(name, verdict, True)]
    else:
        return [Row.of_gain(title, verdict, True)]
    rows += validation
    name = "With validation, pooled" if len(developing) > 1 else "Validation cohorts, pooled"
    for pooled in summary.get("pooled", []):
        if validation and pooled["horizon"] == verdict["horizon"] and pooled["n_cohorts"] > 1:
            rows.append(Row.of_gain(name, pooled, True))
    return [Row(title), *rows]


def cohort_sentences(summary: dict[str, Any]) -> list[str]:
    sentences = [_pooled_sentence(summary, pooled) for pooled in summary.get("pooled", [])]
    for entry in _entries(summary):
        sentences += [_absent_genes(entry), _withheld_gain(entry)]
    return list(filter(None, sentences))


def _pooled_sentence(summary: dict[str, Any], pooled: dict[str, Any]) -> str | None:
    """It names the cohorts that are in the pool at that horizon. None without a validation cohort,
    since the pool is then the verdict."""
    members = [entry for entry, _ in _gains_at(summary, pooled["horizon"]) if entry["is_pooled"]]
    validating = [_label(entry) for entry in members if _is_validation(entry)]
    if not validating:
        return None
    where = f"In {joined(validating)}, whose patients had no part in training"
    if len(validating) < len(members):
        developing = [_label(entry) for entry in members if not _is_validation(entry)]
        if len(developing) == len(_developing(summary)):
            developing = ["the development cohorts"]
        where = f"Over {joined([*developing, *validating])}"
    ending = ", so no gain is shown there."
    if pooled["genes_add_value"]:
        ending = "."
    elif is_unconfirmed(pooled):
        ending = (
            ". It is not claimed as a gain, since the test of information in the development"
            " patients does not confirm it."
        )
    kind = "pooled change" if len(members) > 1 else "change"
    return f"{where}, the {kind} in C at {pooled['label']} is {change(pooled)}{ending}"


def _absent_genes(entry: Entry) -> str | None:
    if not entry.get("n_absent_genes"):
        return None
    lacks = f"{_label(entry)} lacks {entry['n_absent_genes']:,} of the model's genes"
    if entry["is_refit"]:
        return (
            f"{lacks}, so it was scored by a model refitted on the development patients without"
            " them. Its figures are not those of the saved model."
        )
    share = f"{entry['imputed_share']:.0%}" if entry["imputed_share"] >= 0.01 else "under 1%"
    return f"{lacks}, with {share} of the gene score's weight. Absent genes count as average."


def _withheld_gain(entry: Entry) -> str | None:
    reason = entry.get("gain_withheld")
    return f"No gain is given for {_label(entry)}. {reason}" if reason else None


def cohort_blocks(result: Run) -> list[Block]:
    summary = result.summary
    entries = _entries(summary)
    if not entries:
        return []
    blocks: list[Block] = [_by_cohort(summary)]
    for entry in entries:
        blocks += _notes(entry)
    if pooled := [row for row in summary.get("pooled", []) if row["n_cohorts"] > 1]:
        blocks.append(_pooled_table(pooled))
    return blocks


def _by_cohort(summary: dict[str, Any]) -> Table:
    entries = _entries(summary)
    development = "left out" if len(_developing(summary)) > 1 else "own folds"
    pairs = [(entry, row) for entry in entries for row in entry["horizons"]]
    rows = [row for _, row in pairs]
    columns = {
        "Cohort" if "cohorts" in summary else "Group": [_label(entry) for entry, _ in pairs],
        "Scored by": ["validation" if _is_validation(entry) else development for entry, _ in pairs],
        "Horizon": [row["label"] for row in rows],
        "Events": [row["n_events"] for row in rows],
    }
    c_of_model = numbers(row.get("c_combined", row.get("c")) for row in rows)
    if summary["n_genes"]:
        columns[baseline_heading(summary)] = numbers(row.get("c_clinical") for row in rows)
        columns["C, with genes"] = c_of_model
        columns["Gain (95% interval)"] = gain_cells(rows)
    else:
        columns["C"] = c_of_model
    if any("c_formula" in row for row in rows):
        columns["C, written model"] = numbers(row.get("c_formula") for row in rows)
    return Table("Harrell's C, with each patient scored by a model trained on others.", columns, 3)


def _notes(entry: Entry) -> list[str]:
    label = _label(entry)
    notes = [_absent_genes(entry), _withheld_gain(entry)]
    for horizon in entry.get("too_few_events", []):
        notes.append(f"In {label}, too few events precede {horizon} to validate there.")
    for horizon in entry.get("too_few_followed", []):
        notes.append(f"In {label}, too few are followed to {horizon} to judge calibration there.")
    for reason, n_patients in entry.get("excluded", {}).items():
        notes.append(f"Left out of {label}: {n_patients:,} ({reason}).")
    if not entry.get("has_comparable_risks", True):
        notes.append(
            f"Absolute risks are not judged in {label}, since only it or only development has"
            " competing events."
        )
    return list(filter(None, notes))


def _pooled_table(pooled: list[dict[str, Any]]) -> Table:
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
            span(ends) if ends else number(None) for ends in table["prediction_interval"]
        ],
    }
    caption = (
        "Random-effects pooling. Tau is the standard deviation of the cohorts' true gains, and"
        " the prediction interval is for one more cohort. Few cohorts say little of either."
    )
    return Table(caption, columns)
