"""Does the gain hold in each cohort or group, and in the cohorts kept for validation?"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from survrelief.cohort import Cohort
from survrelief.errors import DataError
from survrelief.evaluation.contrasts import Contrast, Gain, HeldOut
from survrelief.evaluation.inference import LEVEL
from survrelief.evaluation.learners import HYBRID
from survrelief.evaluation.pooling import pool
from survrelief.evaluation.scoring import Tables
from survrelief.horizons import Horizon
from survrelief.io.cohorts import DEVELOPMENT, VALIDATION
from survrelief.prediction.model import StudyModel
from survrelief.protocols.external.overlap import FEWEST_EVENTS
from survrelief.protocols.external.protocol import validate

FINAL_FIT = 0
"""The repeat and fold of predictions by the model that was fitted on all development patients."""


def refuse_small_validation_cohorts(cohort: Cohort, last: Horizon) -> None:
    for name, own in cohort.validation.items():
        if (n_events := own.count(own.outcome.cut_at(last.time).event)) < FEWEST_EVENTS:
            raise DataError(
                f"The cohort {name!r} has {n_events} events by {last.label}, but validation needs"
                f" {FEWEST_EVENTS}."
            )


def left_out_rows(
    key: str, contrast: Contrast, held_out: dict[Horizon, HeldOut]
) -> list[dict[str, Any]]:
    """An entry for each cohort or group that was left out by itself, under ``key`` in the
    predictions."""
    cohort = next(iter(held_out.values())).cohort
    entries = []
    for k, name in enumerate(cohort.group_names):
        is_own = cohort.groups == k
        rows = [
            contrast.verdict(
                replace(held, predictions=held.predictions[held.predictions[key] == name]),
                horizon,
                1,
            )
            for horizon, held in held_out.items()
        ]
        entries.append(
            {
                "name": name,
                "n_patients": cohort.count(is_own),
                "n_events": cohort.count(is_own & cohort.outcome.event),
                "horizons": rows,
            }
        )
    return entries


def development_entries(
    contrast: Contrast, held_out: dict[Horizon, HeldOut]
) -> list[dict[str, Any]]:
    cohort = next(iter(held_out.values())).cohort
    if cohort.is_merged:
        return [
            entry | {"role": DEVELOPMENT, "is_pooled": True}
            for entry in left_out_rows("cohort", contrast, held_out)
        ]
    rows = [contrast.verdict(held, horizon, 1) for horizon, held in held_out.items()]
    counts = {"n_patients": cohort.count(), "n_events": cohort.count(cohort.outcome.event)}
    # Its own folds say nothing of other cohorts.
    return [
        {
            "name": cohort.cohort_names[0],
            **counts,
            "horizons": rows,
            "role": DEVELOPMENT,
            "is_pooled": not cohort.validation,
        }
    ]


def validation_entry(
    name: str, cohort: Cohort, models: dict[str, StudyModel]
) -> tuple[dict[str, Any], Tables]:
    findings = validate(models["model"], cohort, HYBRID, FINAL_FIT, adjusts_for_horizons=False)
    rows = findings.summary["horizons"]
    if "formula_model" in models:
        written = validate(models["formula_model"], cohort).summary["horizons"]
        rows = [row | {"c_formula": own["c"]} for row, own in zip(rows, written, strict=True)]
    counts = {
        key: value
        for key, value in cohort.describe().items()
        if key in ("n_patients", "n_events", "n_excluded", "excluded")
    }
    entry = (
        findings.summary
        | counts
        | {"name": name, "role": VALIDATION, "is_pooled": True, "horizons": rows}
    )
    return entry, {key: table.assign(cohort=name) for key, table in findings.tables.items()}


def pooled_gain(rows: list[dict[str, Any]], n_horizons: int) -> dict[str, Any]:
    """From some cohorts' gains at one horizon. Its interval holds for all horizons at once."""
    table = pd.DataFrame(rows)
    pooled = pool(table["delta"].to_numpy(), table["se"].to_numpy())
    estimate = pooled.estimate
    confidence = 1 - LEVEL / n_horizons
    before, after = (float(pooled.weights @ table[key]) for key in ("c_clinical", "c_combined"))
    interval = np.clip(estimate.interval(confidence), -before, 1 - before).tolist()
    gain = Gain(
        before,
        after,
        estimate.value,
        interval,
        confidence,
        min(estimate.p_value * n_horizons, 1),
        estimate.se,
    )
    return gain.fields() | {
        "genes_add_value": gain.is_shown and after > 0.5,
        "n_cohorts": len(rows),
        "tau2": pooled.tau2,
        "i2": pooled.i2,
        "p_heterogeneity": pooled.p_heterogeneity,
        "prediction_interval": pooled.prediction_interval() if len(rows) > 2 else None,
    }


def pooled_rows(entries: list[dict[str, Any]], horizons: list[Horizon]) -> list[dict[str, Any]]:
    """For each horizon that any of the cohorts reaches."""
    pooled = []
    for horizon in horizons:
        rows = [
            row
            for entry in entries
            if entry["is_pooled"]
            for row in entry["horizons"]
            if row["horizon"] == horizon.time and "delta" in row
        ]
        if rows:
            uno = pooled_gain([row["uno"] for row in rows], len(horizons))
            pooled.append(horizon.describe() | pooled_gain(rows, len(horizons)) | {"uno": uno})
    return pooled
