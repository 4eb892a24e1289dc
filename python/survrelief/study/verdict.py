"""The gain from genes at one horizon, in figures and in words."""

from typing import Any

import numpy as np

from survrelief._types import Floats
from survrelief.data.cohort import Cohort
from survrelief.study.horizons import Horizon
from survrelief.study.inference import corrected_mean


def gain_summary(
    cohort: Cohort,
    horizon: Horizon,
    clinical: Floats,
    combined: Floats,
    n_folds: int,
    n_horizons: int,
) -> dict[str, Any]:
    """From each fold's two scores. The interval and p-value hold for all horizons at once
    (Bonferroni)."""
    gain = corrected_mean(combined - clinical, n_folds)
    p_value = min(1.0, gain.p_value * n_horizons)
    return {
        "horizon": horizon.time,
        "label": horizon.label,
        "n_events": int(np.sum(cohort.event & (cohort.time <= horizon.time))),
        "c_clinical": float(clinical.mean()),
        "c_combined": float(combined.mean()),
        "delta": gain.value,
        "delta_ci": gain.interval(1 - 0.05 / n_horizons),
        "p_value": p_value,
        "genes_add_value": gain.value > 0 and p_value < 0.05,
    }


def gain_sentence(row: dict[str, Any], cohort: Cohort) -> str:
    if not len(cohort.gene_names):
        return (
            f"At {row['label']}, the clinical variables reach C = {row['c_clinical']:.3f}. No genes"
            " were given."
        )
    baseline = "the clinical variables" if cohort.clinical.shape[1] else "chance"
    verdict = (
        "the genes improve"
        if row["genes_add_value"]
        else "there is no evidence that the genes improve"
    )
    low, high = row["delta_ci"]
    return (
        f"At {row['label']}, {verdict} on {baseline}: C goes from {row['c_clinical']:.3f} to"
        f" {row['c_combined']:.3f}, a change of {row['delta']:+.3f} (95% interval {low:+.3f} to"
        f" {high:+.3f})."
    )
