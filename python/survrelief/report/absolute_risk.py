"""Risk groups, calibration and decision curves, for a study and for a validation."""

from typing import Any

import numpy as np
import pandas as pd

from survrelief.evaluation.absolute_risk import RISK_GROUPS, risk_groups
from survrelief.evaluation.arms import CLINICAL, COMBINED, SIGNATURE
from survrelief.evaluation.scoring import outcome_of
from survrelief.metrics.group_tests import compare_groups
from survrelief.report.blocks import Block, Plot, Sections, Table, numbers, p_text
from survrelief.report.style import COLORS, GREY, legend_below, panels
from survrelief.report.survival_plots import kaplan_meier, time_axis
from survrelief.storage.run_folder import StudyResult

FEATURE_SETS = {CLINICAL: "clinical", COMBINED: "with genes", SIGNATURE: "with signature"}


def evaluation_label(horizon: dict[str, Any], unit: str | None) -> str:
    if horizon["evaluation_time"] == horizon["horizon"]:
        return horizon["label"]
    divisor, name = time_axis(unit, horizon["evaluation_time"])
    time = f"{horizon['evaluation_time'] / divisor:.3g}"
    return f"{time} {name.lower()}" if unit else f"time {time}"


def absolute_risk_sections(result: StudyResult, model: str) -> Sections:
    """``model`` names the rows of the scores and predictions to show."""
    summary = result.summary
    unit = summary["settings"]["time_unit"]
    labels = {h["horizon"]: h["label"] for h in summary["horizons"]}
    titles = {h["horizon"]: evaluation_label(h, unit) for h in summary["horizons"]}
    accuracy: list[Block] = [
        _accuracy_table(result.scores[result.scores["model"] == model], titles)
    ]
    if titles != labels:
        accuracy.append(
            "Where few patients are followed to a horizon, these measures are taken at the earlier"
            " time shown. It was set before any fitting."
        )
    if "calibration" not in result.tables:
        return {}
    shown = result.predictions.query("model == @model and repeat == 1")
    shown = shown[shown["feature_set"] == (COMBINED if summary["n_genes"] else CLINICAL)]
    shown = shown[~shown["id"].isin(result.tables.get("further_rows", {"id": []})["id"])]
    return {
        "Accuracy at each horizon": accuracy,
        "Risk groups": [_risk_groups(shown, list(labels.values()), unit)],
        "Calibration": [_calibration(result.tables["calibration"], titles)],
        "Decision curves": [_decisions(result.tables["decision_curves"], titles)],
    }


def _accuracy_table(scores: pd.DataFrame, titles: dict[float, str]) -> Table:
    means = scores.groupby(["horizon", "feature_set"], as_index=False)[["auc", "brier"]].mean()
    columns = {
        "Time": means["horizon"].map(titles),
        "Model": means["feature_set"].map(FEATURE_SETS),
        "AUC (higher is better)": numbers(means["auc"]),
        "Brier score (lower is better)": numbers(means["brier"], ".4f"),
    }
    return Table("Time-dependent AUC and Brier score, weighted for censoring.", columns, 2)


def _risk_groups(predictions: pd.DataFrame, labels: list[str], unit: str | None) -> Plot:
    figure, axes = panels(labels, height=3.6)
    has_competing = "competing" in predictions
    for panel, label, (horizon, rows) in zip(
        axes, labels, predictions.groupby("horizon"), strict=True
    ):
        group = risk_groups(rows)
        groups = {f"{name} risk": rows[group == name] for name in RISK_GROUPS}
        kaplan_meier(panel, groups, unit, min(horizon, rows["time"].max()))
        p_value = compare_groups(outcome_of(rows), group.to_numpy())[1]
        panel.set_title(f"{label}\n{'Gray' if has_competing else 'Log-rank'} p: {p_text(p_value)}")
    legend_below(figure, axes[0])
    curves = "Aalen-Johansen cumulative incidence" if has_competing else "Kaplan-Meier curves"
    caption = f"{curves} by third of held-out risk, with numbers at risk."
    return Plot("risk_groups", caption, figure)


def _line(feature_set: str) -> dict[str, Any]:
    return {"color": COLORS[feature_set != CLINICAL], "label": FEATURE_SETS[feature_set]}


def _calibration(table: pd.DataFrame, titles: dict[float, str]) -> Plot:
    figure, axes = panels([titles[horizon] for horizon in table["horizon"].unique()], height=3.1)
    for panel, (_, at_horizon) in zip(axes, table.groupby("horizon"), strict=True):
        top = min(1, 1.05 * at_horizon[["predicted", "observed", "ci_high"]].max(axis=None))
        panel.plot([0, top], [0, top], ":", color=GREY)
        for name, rows in at_horizon.groupby("feature_set"):
            margins = np.abs(rows[["ci_low", "ci_high"]].to_numpy().T - rows["observed"].to_numpy())
            panel.errorbar(rows["predicted"], rows["observed"], margins, fmt="o", **_line(name))
        panel.set(xlabel="Predicted risk", ylabel="Observed risk")
    legend_below(figure, axes[0])
    caption = (
        "Held-out predicted risk against the observed incidence, in groups of equal size, with"
        " 95% intervals. A calibrated model follows the dotted line."
    )
    return Plot("calibration", caption, figure)


def _decisions(table: pd.DataFrame, titles: dict[float, str]) -> Plot:
    figure, axes = panels([titles[horizon] for horizon in table["horizon"].unique()], height=3.1)
    for panel, (_, at_horizon) in zip(axes, table.groupby("horizon"), strict=True):
        for name, rows in at_horizon.groupby("feature_set"):
            panel.plot(rows["threshold"], rows["net_benefit"], **_line(name))
        panel.plot(rows["threshold"], rows["treat_all"], "--", color=GREY, label="treat all")
        panel.axhline(0, color="black", linewidth=0.8, label="treat none")
        top = max(at_horizon[["net_benefit", "treat_all"]].max(axis=None), 0.02)
        panel.set(xlabel="Risk threshold", xlim=(0, min(0.9, 0.15 + 2.2 * top)))
        panel.set(ylabel="Net benefit", ylim=(-0.12 * top, 1.08 * top))
    legend_below(figure, axes[0])
    caption = "Net benefit of treating those whose held-out risk exceeds each threshold."
    return Plot("decision_curves", f"{caption} Higher is better.", figure)
