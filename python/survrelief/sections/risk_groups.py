"""The table and the curves of the risk groups."""

from functools import partial

import numpy as np
import pandas as pd

from survrelief.prediction.risk_groups import RISK_GROUPS
from survrelief.render.blocks import Block, Plot, Table, intervals, numbers
from survrelief.render.sentences import p_phrase
from survrelief.render.style import Figure, panels
from survrelief.render.survival_plots import kaplan_meier
from survrelief.sections.risk_tables import (
    RiskTables,
    title_column,
    with_interval,
)
from survrelief.study.hazard_ratios import HELD_OUT_VARIANCE
from survrelief.study.learners import HYBRID
from survrelief.study.validation import SAVED


def risk_group_blocks(
    groups: pd.DataFrame, further_rows: pd.DataFrame | None, view: RiskTables
) -> list[Block]:
    """At each cohort's last horizon."""
    table = view.main_rows(groups if "test" in groups else _with_tests(groups, view))
    table = table[table["horizon"] == table.groupby("cohort")["horizon"].transform("max")]
    if table.empty:
        return []
    observed = intervals(table["observed"], table["ci_low"], table["ci_high"], ".0%")
    ratios = pd.Series(with_interval(table, "hazard_ratio", ".2f"), table.index).where(
        table["title"].duplicated(), "1 (reference)"
    )
    columns = {
        **title_column(table),
        "Group": table["group"],
        "Patients": table["n_patients"],
        "Events": table["n_events"],
        "Predicted risk": numbers(table["predicted"], ".0%"),
        "Observed risk": observed,
        "Hazard ratio": ratios,
    }
    predictions = view.run.saved.predictions
    shown = predictions[
        (predictions["model"] == (HYBRID if view.is_cross_validated else SAVED))
        & (predictions["feature_set"] == view.main)
        & (predictions["repeat"] <= 1)
    ]
    if further_rows is not None:
        shown = shown[~shown["id"].isin(further_rows["id"])]
    curves = (
        "Aalen-Johansen cumulative incidence" if "competing" in shown else "Kaplan-Meier curves"
    )
    caption = f"{curves} by risk group, with pointwise 95% bands."
    if (table["variance_factor"] != 1).any():
        caption += (
            " Cross-validated groups share training patients, so their test is survrelief's"
            " adjustment of the usual one: its chi-square is halved."
        )
    if view.run.is_merged:
        caption += " The test of the left-out cohorts is stratified by cohort."
    plot = Plot("risk_groups", caption, partial(_group_curves, view, table, shown))
    return [plot, Table(_groups_caption(view, table, shown), columns, 2)]


def _groups_caption(view: RiskTables, table: pd.DataFrame, predictions: pd.DataFrame) -> str:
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
    if view.run.is_merged:
        sentences.append("Those of the left-out cohorts are stratified by cohort.")
    if table["is_early"].any():
        sentences.append("Events and hazard ratios count all follow-up to the horizon.")
    if predictions.loc[predictions["horizon"].isin(table["horizon"]), "risk_group"].isna().any():
        sentences.append("Patients whose stratum has no curve to that time are in no group.")
    return " ".join(sentences)


def _group_curves(view: RiskTables, table: pd.DataFrame, predictions: pd.DataFrame) -> Figure:
    firsts = table.drop_duplicates("cohort")
    figure, axes = panels([""] * len(firsts), height=3.9, per_row=2)
    validating = predictions["repeat"] == 0
    for panel, first in zip(axes, firsts.itertuples(), strict=True):
        is_member = validating & (predictions.get("cohort") == first.cohort)
        rows = predictions[
            (is_member if is_member.any() else ~validating)
            & (predictions["horizon"] == first.horizon)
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


def _with_tests(groups: pd.DataFrame, view: RiskTables) -> pd.DataFrame:
    """Release 0.2.0 ran the same tests, but did not name them."""
    validating = [cohort.name for cohort in view.run.cohorts if cohort.is_validation]
    is_validating = groups.get("cohort", pd.Series("", groups.index)).isin(validating)
    return groups.assign(
        test="Gray" if view.run.has_competing else "log-rank",
        variance_factor=np.where(view.is_cross_validated & ~is_validating, HELD_OUT_VARIANCE, 1),
    )
