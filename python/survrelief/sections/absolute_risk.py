"""Are the predicted risks right, and would they improve decisions? A study and a validation share
this section."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pandas as pd

from survrelief.render.blocks import Block, Parts, Plot
from survrelief.render.style import (
    GREY,
    Axes,
)
from survrelief.sections.calibration import calibration_blocks, calibration_plot, faults, limits
from survrelief.sections.risk_groups import risk_group_blocks
from survrelief.sections.risk_tables import (
    MODELS,
    RiskTables,
    by_title,
    color_of,
)
from survrelief.sections.run_view import RunView
from survrelief.sections.section import Section
from survrelief.study.absolute_risk import absolute_risk_tables
from survrelief.study.evidence import Evidence


@dataclass(frozen=True)
class AbsoluteRisk:
    """The tables of calibration and decisions are None if no patient has a predicted risk."""

    calibration_summary: pd.DataFrame | None = None
    calibration: pd.DataFrame | None = None
    calibration_curves: pd.DataFrame | None = None
    decision_curves: pd.DataFrame | None = None
    risk_groups: pd.DataFrame | None = None
    further_rows: pd.DataFrame | None = None
    """The ids of the rows that do not count, since another stands for their patient."""

    @property
    def has_earlier_measures(self) -> bool:
        """Release 0.2.0 defined the slope, the curve and the groups' intervals otherwise, so
        today's captions would be untrue of its tables."""
        newer_columns = ((self.calibration_summary, "ici"), (self.risk_groups, "variance_factor"))
        return any(table is not None and name not in table for table, name in newer_columns)


class AbsoluteRiskSection(Section[Evidence, AbsoluteRisk]):
    result_type = AbsoluteRisk

    def compute(self, evidence: Evidence) -> AbsoluteRisk:
        pieces = defaultdict(list)
        for part in evidence.prediction_sets():
            tables = absolute_risk_tables(part.cohort, part.predictions, part.fold_scores)
            for name, table in tables.items():
                if name == "calibration_summary" or not part.is_part:
                    pieces[name].append(table.assign(**part.labels))
        cohort = evidence.cohort
        if cohort.patients is not None:
            pieces["further_rows"] = [pd.DataFrame({"id": cohort.ids[~cohort.is_first_row]})]
        return AbsoluteRisk(
            **{name: pd.concat(tables, ignore_index=True) for name, tables in pieces.items()}
        )

    def answer(self, result: AbsoluteRisk, run: RunView) -> list[str]:
        """For a validation: wherever the risks are plainly off, and whom they were not judged
        in."""
        view = RiskTables(run)
        summary = result.calibration_summary
        if summary is None or view.is_cross_validated or result.has_earlier_measures:
            return []
        return [*faults(view.main_rows(summary)), *limits(view.main_rows(summary), view.unit)]

    def parts(self, result: AbsoluteRisk, run: RunView) -> Parts:
        """A validation leads with its calibration plot. An earlier release's run has only its
        figures, which mean what they did."""
        view = RiskTables(run)
        parts: Parts = {}
        if result.calibration_summary is not None:
            plots: list[Block] = [
                calibration_plot(result.calibration, result.calibration_curves, view)
            ]
            if not view.is_cross_validated:
                parts[""], plots = plots, []
            note = "Release 0.2.0 saved this run. Its own report.html has its measures of these."
            parts["Calibration and accuracy"] = (
                [note, *plots]
                if result.has_earlier_measures
                else calibration_blocks(result.calibration_summary, plots, view)
            )
        if result.risk_groups is not None:
            blocks = risk_group_blocks(result.risk_groups, result.further_rows, view)
            parts["Risk groups"] = blocks[:1] if result.has_earlier_measures else blocks
        if result.decision_curves is not None:
            caption = (
                "Net benefit of treating those whose predicted risk reaches each threshold. Higher"
                " is better."
            )
            draw = partial(by_title, view.titled(result.decision_curves), _decisions)
            parts["Decision curves"] = [Plot("decision_curves", caption, draw)]
        return parts

    def methods(self, result: AbsoluteRisk, run: RunView) -> Iterator[str]:
        if result.calibration is None:
            return
        if RiskTables(run).is_cross_validated:
            rows = ", and one row of each patient" if run.has_further_rows else ""
            yield (
                f"Risk groups, calibration and decision curves use the first repeat{rows}. Uno's C,"
                " the AUC and the Brier score are means over all folds. In the table of calibration"
                " and accuracy, each has the wider of Nadeau and Bengio's interval and that of its"
                " influence function in the first repeat."
            )
        if run.has_competing:
            yield (
                "Absolute risks are cumulative incidences from a model of each cause's hazard, and"
                " are held against Aalen-Johansen estimates; in the Brier score and AUC a competing"
                " event is an observed non-case."
            )
        yield (
            "The calibration slope is the coefficient of the predicted log hazard ratio in a Cox"
            " model."
        )
        if result.calibration_curves is not None:
            model, source = "Cox", "McLernon et al. 2023"
            if run.has_competing:
                model, source = "Fine-Gray", "Austin et al. 2022"
            yield (
                f"The smooth curve is a {model} model of a three-knot restricted cubic spline of"
                " the predicted risk on the complementary log-log scale, and the integrated"
                f" calibration index (ICI) is its mean distance from the predictions ({source});"
                " the ICI's interval is survrelief's own."
            )
        yield (
            "The scaled Brier score compares the Brier score with that of giving every patient the"
            " observed risk."
        )
        if "entry" in run.saved.predictions:
            yield (
                "With late entry, mean predicted risks are weighted by the inverse probability of"
                " being observed."
            )


def _decisions(panel: Axes, table: pd.DataFrame) -> None:
    for name, rows in table.groupby("feature_set"):
        panel.plot(rows["threshold"], rows["net_benefit"], color=color_of(name), label=MODELS[name])
    panel.plot(rows["threshold"], rows["treat_all"], "--", color=GREY, label="treat all")
    panel.axhline(0, color="black", linewidth=0.8, label="treat none")
    top = max(table[["net_benefit", "treat_all"]].max(axis=None), 0.02)
    panel.set(xlabel="Risk threshold", xlim=(0, min(0.9, 0.15 + 2.2 * top)))
    panel.set(ylabel="Net benefit", ylim=(-0.12 * top, 1.08 * top))
