"""The tables of absolute risks, with the titles that a report gives their rows."""

from collections.abc import Callable

import pandas as pd

from survrelief.render.blocks import intervals
from survrelief.render.sentences import time_label
from survrelief.render.style import COLORS, Axes, Figure, legend_below, panels
from survrelief.sections.run_view import RunView
from survrelief.study.arms import CLINICAL, COMBINED, SIGNATURE

MODELS = {CLINICAL: "clinical", COMBINED: "with genes", SIGNATURE: "written model"}


class RiskTables:
    def __init__(self, run: RunView) -> None:
        self.run = run
        self.unit = run.settings.time_unit
        self.main = COMBINED if run.has_genes else CLINICAL
        self.is_cross_validated = bool((run.saved.scores["n_train"] > 0).any())
        self._labels = {cohort.name: cohort.label for cohort in run.cohorts}
        if run.is_merged:
            self._labels[", ".join(c.name for c in run.development)] = "all left-out cohorts"
        self._horizons = {("", horizon.time): horizon for horizon in run.horizons}
        for cohort in run.cohorts:
            self._horizons.update(
                {(cohort.name, r.horizon.time): r.horizon for r in cohort.horizons}
            )

    def titled(self, table: pd.DataFrame) -> pd.DataFrame:
        """With each row's ``cohort`` and its ``label``, ``when`` it is judged, whether that
        ``is_early``, and a ``title`` of the label and the time."""
        cohorts = table.get("cohort", pd.Series("", table.index))
        rows = []
        for cohort, time in zip(cohorts, table["horizon"], strict=True):
            horizon = self._horizons.get((cohort, time), self._horizons["", time])
            is_early = horizon.evaluation_time != horizon.time
            when = time_label(horizon.evaluation_time, self.unit) if is_early else horizon.label
            label = self._labels.get(cohort, cohort)
            rows.append((cohort, label, when, f"{label}, {when}" if label else when, is_early))
        names = ["cohort", "label", "when", "title", "is_early"]
        return table.assign(**pd.DataFrame(rows, table.index, names))

    def main_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        return self.titled(table[table["feature_set"] == self.main])


def with_interval(table: pd.DataFrame, name: str, spec: str) -> list[str]:
    return intervals(table[name], table[f"{name}_low"], table[f"{name}_high"], spec)


def title_column(table: pd.DataFrame) -> dict[str, pd.Series]:
    heading = "Cohort and time" if table["cohort"].any() else "Time"
    return {heading: table["title"].mask(table["title"].duplicated(), "")}


def by_title(table: pd.DataFrame, draw: Callable[[Axes, pd.DataFrame], None]) -> Figure:
    parts = [rows for _, rows in table.groupby(["cohort", "horizon"], sort=False)]
    figure, axes = panels(
        [rows["title"].iloc[0] for rows in parts], height=3.1 if len(parts) < 4 else 2.7
    )
    for panel, rows in zip(axes, parts, strict=True):
        draw(panel, rows)
    legend_below(figure, axes[0], 5)
    return figure


def color_of(feature_set: str) -> str:
    return COLORS[list(MODELS).index(feature_set)]
