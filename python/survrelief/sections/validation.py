"""The report of a saved model on another cohort."""

import pandas as pd

from survrelief.render.blocks import (
    Block,
    Plot,
    Sections,
    Table,
    baseline_heading,
    gain_table,
    intervals,
)
from survrelief.render.sentences import change, paragraph
from survrelief.sections.absolute_risk import absolute_risk_sections, calibration_sentences
from survrelief.sections.cohort import patient_blocks, plan_blocks
from survrelief.sections.validate import SAVED
from survrelief.storage.run_folder import Run

TITLE = "How does the model do in new patients?"


def answer(result: Run) -> list[str]:
    summary = result.summary
    sentences = [
        f"At {h['label']}, the model reaches C = {h['c']:.3f} (95% interval {h['c_ci'][0]:.3f} to"
        f" {h['c_ci'][1]:.3f}) in {summary['n_patients']:,} new patients"
        + (f"; its genes change C by {change(h)}." if "delta" in h else ".")
        for h in summary["horizons"]
    ]
    for label in summary["too_few_followed"]:
        sentences.append(f"Too few patients are followed to {label} to judge calibration there.")
    for label in summary["too_few_events"]:
        sentences.append(f"Too few events precede {label} to validate there.")
    if not summary["has_comparable_risks"]:
        reason = (
            "the model has no hazard for competing events. Run its study with --competing-values"
        )
        if summary["has_competing_model"] and not summary["n_competing"]:
            reason = "training had competing events. Name this cohort's with --competing-values"
        sentences.append(f"Absolute risks are not judged, since {reason}.")
    if summary.get("gain_withheld"):
        sentences.append(f"No gain is given for this cohort. {summary['gain_withheld']}")
    if start := summary.get("curve_start"):
        sentences.append(
            f"Its risks are for patients who are still free of events at time {start:g}: before"
            " then too few training patients were at risk."
        )
    if summary["imputed_share"]:
        sentences.append(
            f"Genes that carry {summary['imputed_share']:.0%} of the weight of its gene score are"
            f" absent, and count as average."
        )
    if not summary["has_risk_groups"]:
        sentences.append(
            "Release 0.1.0 fixed no risk groups in its models. Run the study again to have them."
        )
    return [*sentences, *calibration_sentences(result), paragraph("overlap", result)]


def sections(result: Run) -> Sections:
    horizons = result.summary["horizons"]
    rows = pd.DataFrame(horizons)
    columns = {
        "Horizon": rows["label"],
        "Events": rows["n_events"],
        "C (95% interval)": intervals(rows["c"], rows["c_ci"].str[0], rows["c_ci"].str[1]),
    }
    for heading, key, spec in (
        ("Uno's C", "c_uno", ".3f"),
        ("Calibration slope", "calibration_slope", "z.2f"),
    ):
        if f"{key}_ci" in rows:  # Runs of release 0.2.0 have none.
            ends = rows[f"{key}_ci"].str
            columns[heading] = intervals(rows[key], ends[0], ends[1], spec)
    blocks: list[Block] = [
        Table("Harrell's and Uno's C, and the Cox slope, with 95% intervals.", columns)
    ]
    if "delta" in rows:
        blocks.append(
            gain_table(
                "The model against its own form without genes.",
                horizons,
                baseline_heading(result.summary),
            )
        )
    absolute = absolute_risk_sections(result, SAVED)
    lead: list[Block] = [
        own for own in absolute["Calibration and accuracy"] if isinstance(own, Plot)
    ]
    absolute["Calibration and accuracy"] = [
        own for own in absolute["Calibration and accuracy"] if not isinstance(own, Plot)
    ]
    return {
        "": lead,
        "Patients": patient_blocks(result),
        "Discrimination": blocks,
        **absolute,
        "Methods": [paragraph("validation", result), *plan_blocks(result)],
    }
