"""Calibration, risk groups and decision curves, for a study and for a validation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from survrelief.evaluation.arms import CLINICAL, COMBINED, SIGNATURE
from survrelief.evaluation.scoring import RISK_GROUPS
from survrelief.io.cohorts import DEVELOPMENT
from survrelief.report.blocks import Block, Plot, Sections, Table, intervals, numbers
from survrelief.report.sentences import p_phrase, time_label
from survrelief.report.style import COLORS, GREY, legend_below, panels
from survrelief.report.survival_plots import kaplan_meier
from survrelief.storage.run_folder import Run

_MODELS = {CLINICAL: "clinical", COMBINED: "with genes", SIGNATURE: "written model"}
_NOTABLE = 0.1
"""A smaller departure from perfect calibration is not put in words, even if it is beyond chance."""


class _View:
    """A run's tables, each with a ``cohort``, and a ``title`` for its cohort and time."""

    def __init__(self, result: Run) -> None:
        self.result = result
        summary = result.summary
        self.unit = summary["settings"]["time_unit"]
        self.main = COMBINED if summary["n_genes"] else CLINICAL
        self.development = [
            own["name"] for own in summary.get("cohorts", []) if own["role"] == DEVELOPMENT
        ]
        self._times = {("", row["horizon"]): row for row in summary["horizons"]}
        self._times |= {
            (own["name"], row["horizon"]): row
            for own in summary.get("cohorts", [])
            for row in own["horizons"]
        }

    def table(self, name: str) -> pd.DataFrame:
        table = self.result.tables[name]
        cohort = table.get("cohort", pd.Series("", table.index))
        if len(self.development) > 1:
            cohort = cohort.mask(cohort == ", ".join(self.development), "all left-out cohorts")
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
            f"{own}, {time}" if own else time for own, time in zip(cohort, times, strict=True)
        ]
        return table.assign(cohort=cohort, when=times, title=titles)


def calibration_sentences(result: Run) -> list[str]:
    """For the main model, wherever its risks are plainly off."""
    if "calibration_summary" not in result.tables:
        return []
    view = _View(result)
    sentences = []
    for row in view.table("calibration_summary").query("feature_set == @view.main").itertuples():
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
            where = f"In {row.cohort}, risks" if row.cohort else "Risks"
            sentences.append(f"{where} by {row.when} are {' and '.join(faults)}.")
    return sentences


def absolute_risk_sections(result: Run, model: str) -> Sections:
    """``model`` names the rows of the predictions to show."""
    view = _View(result)
    tables = result.tables
    calibration: list[Block] = []
    decisions: list[Block] = []
    if "calibration_summary" in tables:
        verdict = calibration_sentences(result) or [
            "The main model's risks are not plainly too high or too low, nor spread too widely or"
            " too narrowly."
        ]
        calibration += [" ".join(verdict), _accuracy(view)]
    if "calibration" in tables:
        caption = (
            "Held-out predicted risk against the observed incidence: in groups of equal size, and"
            " as a smooth curve, with 95% intervals. A calibrated model follows the dotted line."
        )
        curves = view.table("calibration_curves") if "calibration_curves" in tables else None
        calibration.append(
            Plot(
                "calibration",
                caption,
                partial(
                    _by_title, view.table("calibration"), partial(_calibration, view.main, curves)
                ),
            )
        )
        caption = (
            "Net benefit of treating those whose held-out risk exceeds each threshold. Higher is"
            " better."
        )
        decisions.append(
            Plot(
                "decision_curves",
                caption,
                partial(_by_title, view.table("decision_curves"), _decisions),
            )
        )
    if calibration and any(
        row["evaluation_time"] != row["horizon"] for row in result.summary["horizons"]
    ):
        calibration.append(
            "Where few patients are followed to a horizon, these measures are taken at the earlier"
            " time shown. It was set before any fitting."
        )
    groups = _risk_groups(view, model) if "risk_groups" in tables else []
    return {
        "Calibration and accuracy": calibration,
        "Risk groups": groups,
        "Decision curves": decisions,
    }


def _with_interval(table: pd.DataFrame, name: str, spec: str) -> list[str]:
    return intervals(table[name], table[f"{name}_low"], table[f"{name}_high"], spec)


def _accuracy(view: _View) -> Table:
    table = view.table("calibration_summary")
    columns = {
        "Cohort and time" if table["cohort"].any() else "Time": table["title"].mask(
            table["title"].duplicated(), ""
        ),
        "Model": table["feature_set"].map(_MODELS),
        "Observed / expected": _with_interval(table, "observed_over_expected", ".2f"),
        "Slope": _with_interval(table, "slope", ".2f"),
        "AUC": _with_interval(table, "auc", ".2f"),
        "Brier score": _with_interval(table, "brier", ".3f"),
    }
    caption = (
        "With 95% intervals. Observed / expected and the slope are ideally 1; a higher AUC and a"
        " lower Brier score are better. All allow for censoring."
    )
    return Table(caption, columns, 2)


def _risk_groups(view: _View, model: str) -> list[Block]:
    """At each cohort's last horizon."""
    table = view.table("risk_groups").query("feature_set == @view.main")
    table = table[table["horizon"] == table.groupby("cohort")["horizon"].transform("max")]
    if table.empty:
        return []
    observed = intervals(table["observed"], table["ci_low"], table["ci_high"], ".0%")
    ratios = pd.Series(_with_interval(table, "hazard_ratio", ".2f"), table.index).where(
        table["title"].duplicated(), "1 (reference)"
    )
    columns = {
        "Cohort and time" if table["cohort"].any() else "Time": table["title"].mask(
            table["title"].duplicated(), ""
        ),
        "Group": table["group"],
        "Patients": table["n_patients"],
        "Events": table["n_events"],
        "Predicted risk": numbers(table["predicted"], ".0%"),
        "Observed risk": observed,
        "Hazard ratio": ratios,
    }
    caption = (
        "Cuts at the thirds of risk were fixed in training, so held-out groups need not be equal."
        " Intervals are 95%, and take the groups as given. The test of cross-validated groups has"
        " its variance doubled, since folds share training patients."
    )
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
    plot = Plot(
        "risk_groups",
        f"{curves} by risk group, with 95% bands.",
        partial(_group_curves, view, table, shown),
    )
    return [plot, Table(caption, columns, 2)]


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
        test = f"{'Gray' if 'competing' in rows else 'Log-rank'} {p_phrase(first.p_value)}"
        panel.set_title(f"{first.cohort}: {test}" if first.cohort else test)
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
