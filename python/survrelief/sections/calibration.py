"""The sentences, tables and figure of calibration and accuracy."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from survrelief.render.blocks import Block, Plot, Table
from survrelief.render.sentences import time_label
from survrelief.render.style import GREY, Axes
from survrelief.sections.risk_tables import (
    MODELS,
    RiskTables,
    by_title,
    color_of,
    title_column,
    with_interval,
)
from survrelief.study.absolute_risk import FEWEST_EVENTS_FOR_A_CURVE

_NOTABLE = 0.1
"""A smaller departure from perfect calibration is not put in words, even if it is beyond chance."""


def _risks_of(row: Any) -> str:
    return f"In {row.label}, risks by {row.when}" if row.label else f"Risks by {row.when}"


def faults(main_rows: pd.DataFrame) -> list[str]:
    sentences = []
    for row in main_rows.itertuples():
        found = []
        ratio = row.observed_over_expected
        if abs(ratio - 1) > _NOTABLE and (
            row.observed_over_expected_high < 1 or row.observed_over_expected_low > 1
        ):
            found.append(
                f"too {'low' if ratio > 1 else 'high'} ({row.expected:.0%} predicted,"
                f" {ratio * row.expected:.0%} observed)"
            )
        if abs(row.slope - 1) > _NOTABLE and (row.slope_high < 1 or row.slope_low > 1):
            found.append(
                f"spread too {'narrowly' if row.slope > 1 else 'widely'} (slope {row.slope:.2f})"
            )
        if found:
            sentences.append(f"{_risks_of(row)} are {' and '.join(found)}.")
    return sentences


def limits(main_rows: pd.DataFrame, unit: str | None) -> list[str]:
    sentences = []
    for row in main_rows.itertuples():
        if row.n_without_risk:
            sentences.append(
                f"{_risks_of(row)} are judged in {row.n_patients:,} patients: the other"
                f" {row.n_without_risk:,} have none, since no training patient of their stratum"
                " was followed that long."
            )
        if row.start:
            sentences.append(
                f"{_risks_of(row)} are predicted and observed for patients who were free of events"
                f" at {time_label(float(f'{row.start:.2g}'), unit)}. Before then, very few had"
                " entered, in this cohort, a part of it or training."
            )
    return sentences


def _verdict(rows: pd.DataFrame, unit: str | None) -> str:
    """It clears the model only of the faults that every row could have shown."""
    sentences = faults(rows)
    absent = [
        fault
        for column, fault in (
            ("observed_over_expected_low", "too high or too low"),
            ("slope_low", "spread too widely or too narrowly"),
        )
        if len(rows) and rows[column].notna().all()
    ]
    if absent and not sentences:
        sentences = [f"The main model's risks are not plainly {', nor '.join(absent)}."]
    return " ".join([*sentences, *limits(rows, unit)])


def calibration_blocks(summary: pd.DataFrame, plots: list[Block], view: RiskTables) -> list[Block]:
    table = view.titled(summary)
    verdict = _verdict(view.main_rows(summary), view.unit)
    blocks: list[Block] = [verdict] if verdict else []
    blocks += [_calibration_table(view, table), _accuracy_table(view, table), *plots]
    if table["is_early"].any():
        blocks.append(
            "Where few patients are followed to a horizon, absolute risks are judged at the earlier"
            " time shown, which depends on follow-up and on no prediction. The slope and Uno's C"
            " still use all follow-up to the horizon."
        )
    return blocks


def calibration_plot(groups: pd.DataFrame, curves: pd.DataFrame | None, view: RiskTables) -> Plot:
    caption = (
        "Observed against predicted risk. Points are the main model's, for groups of about equal"
        " size, with 95% intervals."
    )
    if curves is not None:
        curves = view.titled(curves)
        caption += (
            " Smooth curves span the middle 98% of the predictions; the main model's has a"
            " pointwise 95% band."
        )
    draw = partial(by_title, view.titled(groups), partial(_calibration, view.main, curves))
    return Plot("calibration", f"{caption} The dotted line is perfect calibration.", draw)


def _calibration_table(view: RiskTables, table: pd.DataFrame) -> Table:
    columns = {
        **title_column(table),
        "Model": table["feature_set"].map(MODELS),
        "Observed / expected": with_interval(table, "observed_over_expected", ".2f"),
        "Slope": with_interval(table, "slope", "z.2f"),
        "ICI": with_interval(table, "ici", ".3f"),
    }
    caption = (
        "Calibration, with 95% intervals. Observed / expected and the Cox slope are ideally 1. The"
        " integrated calibration index (ICI) is the mean distance of the predicted risks from the"
        " smooth curve, and is ideally 0."
    )
    if table["ici"].isna().any():
        caption += f" It needs {FEWEST_EVENTS_FOR_A_CURVE} events, and risks that differ."
    if view.is_cross_validated:
        caption += (
            " Cross-validated figures are from the first repeat, and their intervals take its"
            " predictions as given."
        )
    return Table(caption, columns, 2)


def _accuracy_table(view: RiskTables, table: pd.DataFrame) -> Table:
    columns = {
        **title_column(table),
        "Model": table["feature_set"].map(MODELS),
        "Uno's C": with_interval(table, "c_uno", ".2f"),
        "AUC": with_interval(table, "auc", ".2f"),
        "Brier score": with_interval(table, "brier", ".3f"),
        "Scaled Brier score": with_interval(table, "scaled_brier", "z.0%"),
    }
    caption = (
        "Accuracy, with 95% intervals and weights for censoring. A lower Brier score is better, and"
        " for the others a higher value. The scaled score is the share by which the Brier score is"
        " below that of giving everyone the observed risk."
    )
    if view.is_cross_validated:
        caption += " Cross-validated figures are means over the folds."
    return Table(caption, columns, 2)


def _calibration(main: str, curves: pd.DataFrame | None, panel: Axes, table: pd.DataFrame) -> None:
    rows = table[table["feature_set"] == main]
    top = min(1, 1.1 * rows[["predicted", "observed", "ci_high"]].max(axis=None))
    panel.plot([0, 1], [0, 1], ":", color=GREY)
    panel.vlines(
        rows["predicted"],
        rows["ci_low"],
        rows["ci_high"],
        color=color_of(main),
        linewidth=0.8,
    )
    panel.plot(rows["predicted"], rows["observed"], "o", color=color_of(main), label=MODELS[main])
    smooth = (
        []
        if curves is None
        else curves[curves["title"] == table["title"].iloc[0]].groupby("feature_set")
    )
    for name, curve in smooth:
        label, width = (None, None) if name == main else (MODELS[name], 0.8)
        panel.plot(
            curve["predicted"],
            curve["observed"],
            color=color_of(name),
            label=label,
            linewidth=width,
        )
        if name == main:
            panel.fill_between(
                curve["predicted"],
                curve["ci_low"],
                curve["ci_high"],
                color=color_of(name),
                alpha=0.15,
                linewidth=0,
            )
            top = min(1, max(top, np.max(curve["predicted"])))
    panel.set(xlabel="Predicted risk", ylabel="Observed risk", xlim=(0, top), ylim=(0, top))
