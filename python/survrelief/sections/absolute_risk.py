"""Calibration, risk groups and decision curves, for a study and for a validation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from survrelief.prediction.risk_groups import RISK_GROUPS
from survrelief.readers.cohorts import DEVELOPMENT
from survrelief.render.blocks import Block, Plot, Sections, Table, intervals, numbers
from survrelief.render.sentences import p_phrase, time_label
from survrelief.render.style import COLORS, GREY, legend_below, panels
from survrelief.render.survival_plots import kaplan_meier
from survrelief.storage.run_folder import Run
from survrelief.study.absolute_risk import FEWEST_EVENTS_FOR_A_CURVE
from survrelief.study.arms import CLINICAL, COMBINED, SIGNATURE
from survrelief.study.hazard_ratios import HELD_OUT_VARIANCE

_MODELS = {CLINICAL: "clinical", COMBINED: "with genes", SIGNATURE: "written model"}
_NOTABLE = 0.1
"""A smaller departure from perfect calibration is not put in words, even if it is beyond chance."""


class _View:
    """A run's tables, each with a ``cohort``, its ``label``, and a ``title`` for that and the
    time."""

    def __init__(self, result: Run) -> None:
        self.result = result
        summary = result.summary
        self.unit = summary["settings"]["time_unit"]
        self.main = COMBINED if summary["n_genes"] else CLINICAL
        self.development = [
            own["name"] for own in summary.get("cohorts", []) if own["role"] == DEVELOPMENT
        ]
        self.is_cross_validated = bool((result.tables["scores"]["n_train"] > 0).any())
        self._labels = {
            entry["name"]: entry.get("label", entry["name"]) for entry in summary.get("cohorts", [])
        }
        if len(self.development) > 1:
            self._labels[", ".join(self.development)] = "all left-out cohorts"
        self._times = {("", row["horizon"]): row for row in summary["horizons"]}
        self._times |= {
            (own["name"], row["horizon"]): row
            for own in summary.get("cohorts", [])
            for row in own["horizons"]
        }

    def table(self, name: str) -> pd.DataFrame:
        table = self.result.tables[name]
        if name == "risk_groups" and "test" not in table:
            table = self._with_tests(table)
        cohort = table.get("cohort", pd.Series("", table.index))
        labels = [self._labels.get(name, name) for name in cohort]
        rows = [
            self._times.get((own, horizon), self._times["", horizon])
            for own, horizon in zip(cohort, table["horizon"], strict=True)
        ]
        times = [
            row["label"]
            if row["evaluation_time"] == row["horizon"]
            else time_label(row["evaluation_time"], self.unit)
            for row in rows
        ]
        titles = [
            f"{label}, {time}" if label else time for label, time in zip(labels, times, strict=True)
        ]
        is_early = [row["evaluation_time"] != row["horizon"] for row in rows]
        return table.assign(
            cohort=cohort, label=labels, when=times, title=titles, is_early=is_early
        )

    def _with_tests(self, groups: pd.DataFrame) -> pd.DataFrame:
        """Release 0.2.0 ran the same tests, but did not name them."""
        cohorts = self.result.summary.get("cohorts", [])
        validating = [entry["name"] for entry in cohorts if entry["role"] != DEVELOPMENT]
        is_validating = groups.get("cohort", pd.Series("", groups.index)).isin(validating)
        return groups.assign(
            test="Gray" if "competing" in self.result.predictions else "log-rank",
            variance_factor=np.where(
                self.is_cross_validated & ~is_validating, HELD_OUT_VARIANCE, 1
            ),
        )

    def main_rows(self, name: str) -> pd.DataFrame:
        table = self.table(name)
        return table[table["feature_set"] == self.main]


def calibration_sentences(result: Run) -> list[str]:
    """For the main model: wherever its risks are plainly off, and whom they were not judged in."""
    if "calibration_summary" not in result.tables or _has_earlier_measures(result):
        return []
    view = _View(result)
    return [*_faults(view), *_limits(view)]


def _has_earlier_measures(result: Run) -> bool:
    """Release 0.2.0 defined the slope, the curve and the groups' intervals otherwise, so today's
    captions would be untrue of its tables."""
    newer_columns = {"calibration_summary": "ici", "risk_groups": "variance_factor"}
    return any(
        name in result.tables and column not in result.tables[name]
        for name, column in newer_columns.items()
    )


def _risks_of(row: Any) -> str:
    return f"In {row.label}, risks by {row.when}" if row.label else f"Risks by {row.when}"


def _faults(view: _View) -> list[str]:
    sentences = []
    for row in view.main_rows("calibration_summary").itertuples():
        faults = []
        ratio = row.observed_over_expected
        if abs(ratio - 1) > _NOTABLE and (
            row.observed_over_expected_high < 1 or row.observed_over_expected_low > 1
        ):
            faults.append(
                f"too {'low' if ratio > 1 else 'high'} ({row.expected:.0%} predicted,"
                f" {ratio * row.expected:.0%} observed)"
            )
        if abs(row.slope - 1) > _NOTABLE and (row.slope_high < 1 or row.slope_low > 1):
            faults.append(
                f"spread too {'narrowly' if row.slope > 1 else 'widely'} (slope {row.slope:.2f})"
            )
        if faults:
            sentences.append(f"{_risks_of(row)} are {' and '.join(faults)}.")
    return sentences


def _limits(view: _View) -> list[str]:
    sentences = []
    for row in view.main_rows("calibration_summary").itertuples():
        if row.n_without_risk:
            sentences.append(
                f"{_risks_of(row)} are judged in {row.n_patients:,} patients: the other"
                f" {row.n_without_risk:,} have none, since no training patient of their stratum"
                " was followed that long."
            )
        if row.start:
            sentences.append(
                f"{_risks_of(row)} are held against the risk of patients who were free of events at"
                f" {time_label(float(f'{row.start:.2g}'), view.unit)}, since very few had entered"
                " before."
            )
    return sentences


def _verdict(view: _View) -> str:
    """It clears the model only of the faults that every row could have shown."""
    sentences = _faults(view)
    rows = view.main_rows("calibration_summary")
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
    return " ".join([*sentences, *_limits(view)])


def absolute_risk_sections(result: Run, model: str) -> Sections:
    """``model`` names the rows of the predictions to show."""
    view = _View(result)
    if _has_earlier_measures(result):
        return _earlier_sections(view, model)
    is_judged = "calibration_summary" in result.tables
    return {
        "Calibration and accuracy": _calibration_blocks(view) if is_judged else [],
        "Risk groups": _risk_groups(view, model) if "risk_groups" in result.tables else [],
        "Decision curves": [_decision_plot(view)] if is_judged else [],
    }


def _earlier_sections(view: _View, model: str) -> Sections:
    """Its figures, which mean what they did. Its measures are in its own tables and report."""
    note = "Release 0.2.0 saved this run. Its own report.html has its measures of these."
    is_judged = "calibration_summary" in view.result.tables
    has_groups = "risk_groups" in view.result.tables
    return {
        "Calibration and accuracy": [note, _calibration_plot(view)] if is_judged else [],
        "Risk groups": _risk_groups(view, model)[:1] if has_groups else [],
        "Decision curves": [_decision_plot(view)] if is_judged else [],
    }


def _calibration_blocks(view: _View) -> list[Block]:
    table = view.table("calibration_summary")
    blocks: list[Block] = [verdict] if (verdict := _verdict(view)) else []
    blocks += [_calibration_table(view, table), _accuracy_table(view, table)]
    blocks.append(_calibration_plot(view))
    if table["is_early"].any():
        blocks.append(
            "Where few patients are followed to a horizon, absolute risks are judged at the earlier"
            " time shown, which depends on follow-up and on no prediction. The slope and Uno's C"
            " still use all follow-up to the horizon."
        )
    return blocks


def _calibration_plot(view: _View) -> Plot:
    caption = (
        "Observed against predicted risk. Points are the main model's, for groups of about equal"
        " size, with 95% intervals."
    )
    curves = None
    if "calibration_curves" in view.result.tables:
        curves = view.table("calibration_curves")
        caption += (
            " Smooth curves span the middle 98% of the predictions; the main model's has a"
            " pointwise 95% band."
        )
    draw = partial(_by_title, view.table("calibration"), partial(_calibration, view.main, curves))
    return Plot("calibration", f"{caption} The dotted line is perfect calibration.", draw)


def _decision_plot(view: _View) -> Plot:
    caption = (
        "Net benefit of treating those whose predicted risk reaches each threshold. Higher is"
        " better."
    )
    draw = partial(_by_title, view.table("decision_curves"), _decisions)
    return Plot("decision_curves", caption, draw)


def _with_interval(table: pd.DataFrame, name: str, spec: str) -> list[str]:
    return intervals(table[name], table[f"{name}_low"], table[f"{name}_high"], spec)


def _title_column(table: pd.DataFrame) -> dict[str, Any]:
    heading = "Cohort and time" if table["cohort"].any() else "Time"
    return {heading: table["title"].mask(table["title"].duplicated(), "")}


def _calibration_table(view: _View, table: pd.DataFrame) -> Table:
    columns = {
        **_title_column(table),
        "Model": table["feature_set"].map(_MODELS),
        "Observed / expected": _with_interval(table, "observed_over_expected", ".2f"),
        "Slope": _with_interval(table, "slope", "z.2f"),
        "ICI": _with_interval(table, "ici", ".3f"),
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


def _accuracy_table(view: _View, table: pd.DataFrame) -> Table:
    columns = {
        **_title_column(table),
        "Model": table["feature_set"].map(_MODELS),
        "Uno's C": _with_interval(table, "c_uno", ".2f"),
        "AUC": _with_interval(table, "auc", ".2f"),
        "Brier score": _with_interval(table, "brier", ".3f"),
        "Scaled Brier score": _with_interval(table, "scaled_brier", "z.0%"),
    }
    caption = (
        "Accuracy, with 95% intervals and weights for censoring. A lower Brier score is better, and"
        " for the others a higher value. The scaled score is the share by which the Brier score is"
        " below that of giving everyone the observed risk."
    )
    if view.is_cross_validated:
        caption += " Cross-validated figures are means over the folds."
    return Table(caption, columns, 2)


def _risk_groups(view: _View, model: str) -> list[Block]:
    """At each cohort's last horizon."""
    table = view.main_rows("risk_groups")
    table = table[table["horizon"] == table.groupby("cohort")["horizon"].transform("max")]
    if table.empty:
        return []
    observed = intervals(table["observed"], table["ci_low"], table["ci_high"], ".0%")
    ratios = pd.Series(_with_interval(table, "hazard_ratio", ".2f"), table.index).where(
        table["title"].duplicated(), "1 (reference)"
    )
    columns = {
        **_title_column(table),
        "Group": table["group"],
        "Patients": table["n_patients"],
        "Events": table["n_events"],
        "Predicted risk": numbers(table["predicted"], ".0%"),
        "Observed risk": observed,
        "Hazard ratio": ratios,
    }
    predictions = view.result.predictions
    shown = predictions[
        (predictions["model"] == model)
        & (predictions["feature_set"] == view.main)
        & (predictions["repeat"] <= 1)
    ]
    shown = shown[~shown["id"].isin(view.result.tables.get("further_rows", {"id": []})["id"])]
    curves = (
        "Aalen-Johansen cumulative incidence" if "competing" in shown else "Kaplan-Meier curves"
    )
    caption = f"{curves} by risk group, with pointwise 95% bands."
    if (table["variance_factor"] != 1).any():
        caption += (
            " Cross-validated groups share training patients, so their test is survrelief's"
            " adjustment of the usual one: its chi-square is halved."
        )
    if len(view.development) > 1:
        caption += " The test of the left-out cohorts is stratified by cohort."
    plot = Plot("risk_groups", caption, partial(_group_curves, view, table, shown))
    return [plot, Table(_groups_caption(view, table, shown), columns, 2)]


def _groups_caption(view: _View, table: pd.DataFrame, predictions: pd.DataFrame) -> str:
    sentences = [
        "Cuts at the thirds of risk were fixed in training, so these groups need not be equal."
        " Intervals are 95%."
    ]
    if (table["variance_factor"] != 1).any():
        sentences.append(
            "For cross-validated groups, from the first repeat, the hazard ratios' variance is"
            " doubled, as the test's is; the observed risks' intervals take the groups as given."
        )
    if (table["test"] == "Gray").any():
        sentences.append("Hazard ratios are cause-specific.")
    if len(view.development) > 1:
        sentences.append("Those of the left-out cohorts are stratified by cohort.")
    if table["is_early"].any():
        sentences.append("Events and hazard ratios count all follow-up to the horizon.")
    if predictions.loc[predictions["horizon"].isin(table["horizon"]), "risk_group"].isna().any():
        sentences.append("Patients whose stratum has no curve to that time are in no group.")
    return " ".join(sentences)


def _group_curves(view: _View, table: pd.DataFrame, predictions: pd.DataFrame) -> Figure:
    firsts = table.drop_duplicates("cohort")
    figure, axes = panels([""] * len(firsts), height=3.9, per_row=2)
    validating = predictions["repeat"] == 0
    for panel, first in zip(axes, firsts.itertuples(), strict=True):
        is_own = validating & (predictions.get("cohort") == first.cohort)
        rows = predictions[
            (is_own if is_own.any() else ~validating) & (predictions["horizon"] == first.horizon)
        ].dropna(axis="columns", how="all")
        groups = {f"{name} risk": rows[rows["risk_group"] == name] for name in RISK_GROUPS}
        kaplan_meier(
            panel, groups, view.unit, min(first.horizon, rows["time"].max()), has_bands=True
        )
        test = "Gray's test" if first.test == "Gray" else "Log-rank"
        if first.variance_factor != 1:
            test += ", variance doubled:"
        title = f"{test} {p_phrase(first.p_value)}"
        panel.set_title(f"{first.label}\n{title}" if first.label else title)
    return figure


def _by_title(table: pd.DataFrame, draw: Callable[[Axes, pd.DataFrame], None]) -> Figure:
    parts = [rows for _, rows in table.groupby(["cohort", "horizon"], sort=False)]
    figure, axes = panels(
        [rows["title"].iloc[0] for rows in parts], height=3.1 if len(parts) < 4 else 2.7
    )
    for panel, rows in zip(axes, parts, strict=True):
        draw(panel, rows)
    legend_below(figure, axes[0], 5)
    return figure


def _line(feature_set: str) -> dict[str, Any]:
    return {"color": COLORS[list(_MODELS).index(feature_set)], "label": _MODELS[feature_set]}


def _calibration(main: str, curves: pd.DataFrame | None, panel: Axes, table: pd.DataFrame) -> None:
    rows = table[table["feature_set"] == main]
    top = min(1, 1.1 * rows[["predicted", "observed", "ci_high"]].max(axis=None))
    panel.plot([0, 1], [0, 1], ":", color=GREY)
    panel.vlines(
        rows["predicted"],
        rows["ci_low"],
        rows["ci_high"],
        color=_line(main)["color"],
        linewidth=0.8,
    )
    panel.plot(rows["predicted"], rows["observed"], "o", **_line(main))
    smooth = (
        []
        if curves is None
        else curves[curves["title"] == table["title"].iloc[0]].groupby("feature_set")
    )
    for name, curve in smooth:
        style = _line(name) | ({"label": None} if name == main else {"linewidth": 0.8})
        panel.plot(curve["predicted"], curve["observed"], **style)
        if name == main:
            panel.fill_between(
                curve["predicted"],
                curve["ci_low"],
                curve["ci_high"],
                color=style["color"],
                alpha=0.15,
                linewidth=0,
            )
            top = min(1, max(top, np.max(curve["predicted"])))
    panel.set(xlabel="Predicted risk", ylabel="Observed risk", xlim=(0, top), ylim=(0, top))


def _decisions(panel: Axes, table: pd.DataFrame) -> None:
    for name, rows in table.groupby("feature_set"):
        panel.plot(rows["threshold"], rows["net_benefit"], **_line(name))
    panel.plot(rows["threshold"], rows["treat_all"], "--", color=GREY, label="treat all")
    panel.axhline(0, color="black", linewidth=0.8, label="treat none")
    top = max(table[["net_benefit", "treat_all"]].max(axis=None), 0.02)
    panel.set(xlabel="Risk threshold", xlim=(0, min(0.9, 0.15 + 2.2 * top)))
    panel.set(ylabel="Net benefit", ylim=(-0.12 * top, 1.08 * top))
