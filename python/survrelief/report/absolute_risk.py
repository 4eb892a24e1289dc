"""Risk groups, calibration and decision curves, for a study and for a validation."""

from typing import Any

import numpy as np
import pandas as pd

from survrelief.evaluation.absolute_risk import RISK_GROUPS, risk_groups
from survrelief.evaluation.scoring import CLINICAL
from survrelief.report.blocks import Block, Plot, Section, Table, number
from survrelief.report.style import COLORS, GREY, legend_below, panels
from survrelief.report.survival_plots import kaplan_meier, time_axis
from survrelief.storage.run_folder import StudyResult

FEATURE_SETS = {
    CLINICAL: "clinical",
    "clinical+genes": "with genes",
    "clinical+signature": "with signature",
}


def evaluation_label(horizon: dict[str, Any], unit: str | None) -> str:
    if horizon["evaluation_time"] == horizon["horizon"]:
        return horizon["label"]
    divisor, name = time_axis(unit, horizon["evaluation_time"])
    time = f"{horizon['evaluation_time'] / divisor:.3g}"
    return f"{time} {name.lower()}" if unit else f"time {time}"


def absolute_risk_sections(result: StudyResult, model: str) -> list[Section]:
    """``model`` names the rows of the scores and predictions to show."""
    horizons, unit = result.summary["horizons"], result.summary["settings"]["time_unit"]
    titles = [evaluation_label(h, unit) for h in horizons]
    accuracy: list[Block] = [
        _accuracy_table(result.scores[result.scores["model"] == model], horizons, titles)
    ]
    if titles != [h["label"] for h in horizons]:
        accuracy.append(
            "Where few patients are followed to a horizon, these measures are taken at the earlier"
            " time shown. It was set before any fitting."
        )
    if "calibration" not in result.tables:
        reason = (
            "With competing events, one minus survival would overstate the risk."
            if result.summary["n_competing"] or result.summary.get("has_competing_model")
            else "Too few patients are followed to the model's horizons."
        )
        withheld = (
            "Brier scores, Kaplan-Meier curves, calibration and decision curves are withheld."
        )
        return [Section("Accuracy at each horizon", [*accuracy, f"{reason} {withheld}"])]
    predictions = result.predictions
    calibration = result.tables["calibration"]
    shown = predictions[
        (predictions["model"] == model)
        & (predictions["repeat"] == 1)
        & (predictions["feature_set"] == calibration["feature_set"].max())
        & ~predictions["id"].isin(result.tables.get("further_rows", {"id": []})["id"])
    ]
    judged = [
        title
        for h, title in zip(horizons, titles, strict=True)
        if h["horizon"] in set(calibration["horizon"])
    ]
    return [
        Section("Accuracy at each horizon", accuracy),
        Section("Risk groups", [_risk_groups(shown, horizons, unit)]),
        Section("Calibration", [_calibration(calibration, judged)]),
        Section("Decision curves", [_decisions(result.tables["decision_curves"], judged)]),
    ]


def _accuracy_table(
    scores: pd.DataFrame, horizons: list[dict[str, Any]], titles: list[str]
) -> Table:
    title_of = {h["horizon"]: title for h, title in zip(horizons, titles, strict=True)}
    means = scores.groupby(["horizon", "feature_set"])[["auc", "brier"]].mean()
    rows = [
        [title_of[horizon], FEATURE_SETS[name], number(auc), number(brier, ".4f")]
        for (horizon, name), (auc, brier) in means.iterrows()
    ]
    return Table(
        "Time-dependent AUC (higher is better) and Brier score (lower is better), weighted for"
        " censoring.",
        ["Time", "Model", "AUC", "Brier score"],
        rows,
        2,
    )


def _risk_groups(
    predictions: pd.DataFrame, horizons: list[dict[str, Any]], unit: str | None
) -> Plot:
    figure, axes = panels([h["label"] for h in horizons], height=3.4)
    for panel, (horizon, rows) in zip(axes, predictions.groupby("horizon"), strict=True):
        group = risk_groups(rows)
        kaplan_meier(
            panel,
            {f"{name} risk": rows[group == name] for name in RISK_GROUPS},
            unit,
            min(horizon, rows["time"].max()),
        )
    legend_below(figure, axes[0])
    return Plot(
        "risk_groups",
        "Kaplan-Meier curves by third of held-out risk, with numbers at risk.",
        figure,
    )


def _calibration(table: pd.DataFrame, titles: list[str]) -> Plot:
    figure, axes = panels(titles, height=3.1)
    for panel, (_, at_horizon) in zip(axes, table.groupby("horizon"), strict=True):
        top = min(1, 1.05 * at_horizon[["predicted", "observed", "ci_high"]].max(axis=None))
        panel.plot([0, top], [0, top], ":", color=GREY)
        for name, rows in at_horizon.groupby("feature_set"):
            margins = np.abs(rows[["ci_low", "ci_high"]].to_numpy().T - rows["observed"].to_numpy())
            panel.errorbar(
                rows["predicted"],
                rows["observed"],
                margins,
                fmt="o",
                markersize=3.5,
                linewidth=0.8,
                color=COLORS[name != CLINICAL],
                label=FEATURE_SETS[name],
            )
        panel.set(xlabel="Predicted risk", ylabel="Observed risk")
    legend_below(figure, axes[0])
    return Plot(
        "calibration",
        "Held-out predicted risk against the Kaplan-Meier estimate, in groups of equal size, with"
        " 95% intervals. A calibrated model follows the dotted line.",
        figure,
    )


def _decisions(table: pd.DataFrame, titles: list[str]) -> Plot:
    figure, axes = panels(titles, height=3.1)
    for panel, (_, at_horizon) in zip(axes, table.groupby("horizon"), strict=True):
        for name, rows in at_horizon.groupby("feature_set"):
            panel.plot(
                rows["threshold"],
                rows["net_benefit"],
                color=COLORS[name != CLINICAL],
                label=FEATURE_SETS[name],
            )
        panel.plot(rows["threshold"], rows["treat_all"], "--", color=GREY, label="treat all")
        panel.axhline(0, color="black", linewidth=0.8, label="treat none")
        top = max(at_horizon[["net_benefit", "treat_all"]].max(axis=None), 0.02)
        panel.set(
            xlabel="Risk threshold",
            ylabel="Net benefit",
            ylim=(-0.12 * top, 1.08 * top),
            xlim=(0, min(0.9, 0.15 + 2.2 * top)),
        )
    legend_below(figure, axes[0])
    return Plot(
        "decision_curves",
        "Net benefit of treating the patients whose held-out risk exceeds each threshold. Higher is"
        " better.",
        figure,
    )
