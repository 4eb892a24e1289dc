"""The report of a saved model on another cohort."""

from survrelief.report.absolute_risk import absolute_risk_sections
from survrelief.report.blocks import (
    Block,
    Section,
    Table,
    gain_table,
    number,
    outcome_text,
    with_interval,
)
from survrelief.report.cohort import cohort_section
from survrelief.storage.run_folder import StudyResult

TITLE = "How does the model do in new patients?"


def sections(result: StudyResult) -> list[Section]:
    horizons = result.summary["horizons"]
    rows = [
        [
            h["label"],
            h["n_events"],
            with_interval(h["c"], h["c_ci"]),
            number(h["calibration_slope"], ".2f"),
        ]
        for h in horizons
    ]
    blocks: list[Block] = [
        Table(
            "Harrell's C. A calibration slope under 1 means that the risks are spread too widely"
            " for this cohort.",
            ["Horizon", "Events", "C (95% interval)", "Calibration slope"],
            rows,
        )
    ]
    if "delta" in horizons[0]:
        blocks.append(gain_table("The model against its own form without genes.", horizons))
    applied = (
        "Each gene was given its training mean and spread within this cohort, and the saved model"
        " was then applied"
        if result.summary["settings"]["standardize"]
        else "The saved model was applied unchanged"
    )
    methods = (
        f"{outcome_text(result.summary)} {applied}, with follow-up cut at each of its horizons."
        f" {' '.join(result.summary['overlap_checks'])} Patients who matched were left out."
        " Intervals use the infinitesimal jackknife."
    )
    return [
        cohort_section(result),
        Section("Discrimination", blocks),
        *absolute_risk_sections(result, "saved"),
        Section("Methods", [methods]),
    ]
