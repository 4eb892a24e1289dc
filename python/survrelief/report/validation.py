"""The report of a saved model on another cohort."""

import pandas as pd

from survrelief.protocols.external.protocol import SAVED
from survrelief.report.absolute_risk import absolute_risk_sections
from survrelief.report.blocks import Block, Sections, Table, gain_table, intervals, numbers
from survrelief.report.cohort import patient_blocks
from survrelief.report.sentences import change, paragraph
from survrelief.storage.run_folder import StudyResult

TITLE = "How does the model do in new patients?"


def answer(result: StudyResult) -> list[str]:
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
    return [*sentences, paragraph("overlap", result)]


def sections(result: StudyResult) -> Sections:
    horizons = result.summary["horizons"]
    rows = pd.DataFrame(horizons)
    columns = {
        "Horizon": rows["label"],
        "Events": rows["n_events"],
        "C (95% interval)": intervals(rows["c"], rows["c_ci"].str[0], rows["c_ci"].str[1]),
        "Calibration slope": numbers(rows["calibration_slope"], ".2f"),
    }
    caption = "Harrell's C. A calibration slope under 1 means that the risks are spread too widely."
    blocks: list[Block] = [Table(caption, columns)]
    if "delta" in rows:
        blocks.append(gain_table("The model against its own form without genes.", horizons))
    return {
        "Patients": patient_blocks(result),
        "Discrimination": blocks,
        **absolute_risk_sections(result, SAVED),
        "Methods": [paragraph("validation", result)],
    }
