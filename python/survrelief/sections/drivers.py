"""What drives the model?"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from survrelief.render.blocks import Parts, Plot
from survrelief.render.style import COLORS, Figure, new_figure
from survrelief.sections.run_view import RunView
from survrelief.sections.section import Section
from survrelief.study.final_fit import MOST_EXPLAINED_PATIENTS
from survrelief.study.study_evidence import StudyEvidence

_MOST_DRAWN = 16


@dataclass(frozen=True)
class Drivers:
    drivers: pd.DataFrame


class DriversSection(Section[StudyEvidence, Drivers]):
    result_type = Drivers

    def compute(self, evidence: StudyEvidence) -> Drivers:
        return Drivers(evidence.tables["drivers"])

    def parts(self, result: Drivers, run: RunView) -> Parts:
        caption = (
            "The largest contributions to a patient's log hazard ratio, in the model that was"
            f" fitted on all patients: their mean size over up to {MOST_EXPLAINED_PATIENTS} of"
            " those"
            ' patients. A bar marked "all together" is the size of a block\'s sum, and so includes'
            " its single features. This describes the model, not causes."
        )
        plot = Plot("drivers", caption, partial(_bars, result.drivers[:_MOST_DRAWN]))
        return {"What drives the model": [plot]}


def _bars(table: pd.DataFrame) -> Figure:
    labels = table["name"].str[:40].mask(table["kind"] == "block", table["name"] + ", all together")
    height = 0.6 + 0.2 * len(table)
    figure = new_figure(6.6, height)
    left = 0.04 + 0.0105 * labels.str.len().max()
    panel = figure.add_axes((left, 0.5 / height, 0.97 - left, 1 - 0.55 / height))
    colors = table["kind"].map({"clinical": COLORS[0], "block": COLORS[1], "feature": COLORS[4]})
    panel.barh(np.arange(len(table)), table["mean_absolute_contribution"], color=colors)
    panel.set_yticks(np.arange(len(table)), labels)
    panel.set(ylim=(len(table) - 0.4, -0.6), xlabel="Mean absolute contribution")
    return figure
