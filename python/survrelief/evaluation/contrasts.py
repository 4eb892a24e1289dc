"""The gain from genes at one horizon, in figures and in words."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from survrelief.cohort import Cohort
from survrelief.evaluation.inference import Estimate, NestedGain, corrected_mean, interval_name
from survrelief.horizons import Horizon

_FEW_GROUPS = 5


def gain_figures(
    cohort: Cohort,
    before: pd.DataFrame | None,
    after: pd.DataFrame,
    n_horizons: int,
    measure: str = "harrell",
) -> dict[str, Any]:
    """From two models' rows of scores, fold by fold; with no ``before``, against chance.

    The interval and p-value hold for all horizons at once (Bonferroni).
    """
    n_folds, combined = int(after["fold"].max()), after[f"c_{measure}"].to_numpy()
    clinical = np.full(len(after), 0.5) if before is None else before[f"c_{measure}"].to_numpy()
    gain: Estimate = corrected_mean(combined - clinical, n_folds)
    jackknife = after.get(f"gain_se_{measure}")
    if before is not None and jackknife is not None and jackknife.notna().all():
        # Few folds give a noisy variance, so it is averaged with the jackknife's within each fold.
        # Whole sites differ by more than the jackknife can see.
        between, within = np.var(combined - clinical, ddof=1), np.mean(jackknife**2)
        variance = (between + within) / 2 if cohort.groups is None else max(between, within)
        gain = NestedGain(**vars(corrected_mean(combined - clinical, n_folds, variance)))
    p_value = gain.p_value
    if gain.value > 0:
        # Improving on a baseline that fell below chance by luck is no gain.
        # The gain's own test already pays for having few folds, so this one does not pay again.
        above_chance = replace(corrected_mean(combined - 0.5, n_folds), df=max(len(after) - 1, 14))
        p_value = max(p_value, above_chance.p_value if above_chance.value > 0 else 1.0)
    return {
        "c_clinical": float(clinical.mean()),
        "c_combined": float(combined.mean()),
        "delta": gain.value,
        "delta_ci": (
            np.clip(
                gain.interval(1 - 0.05 / n_horizons), -clinical.mean(), 1 - clinical.mean()
            ).tolist()
        ),
        "confidence": 1 - 0.05 / n_horizons,
        "p_value": min(1.0, p_value * n_horizons),
    }


def gain_summary(
    cohort: Cohort,
    horizon: Horizon,
    before: pd.DataFrame | None,
    after: pd.DataFrame,
    n_horizons: int,
) -> dict[str, Any]:
    """The verdict rests on Harrell's C; Uno's stands beside it."""
    gain = gain_figures(cohort, before, after, n_horizons)
    return (
        horizon.describe()
        | {"n_events": cohort.count(cohort.event & (cohort.time <= horizon.time))}
        | gain
        | {
            "genes_add_value": gain["delta"] > 0 and gain["p_value"] < 0.05,
            "uno": gain_figures(cohort, before, after, n_horizons, "uno"),
        }
    )


def gain_sentences(rows: list[dict[str, Any]], cohort: Cohort) -> list[str]:
    """The answer in a sentence, then each horizon's figures."""
    if not len(cohort.gene_names):
        return [
            f"At {row['label']}, the clinical variables reach C = {row['c_clinical']:.3f}. No genes"
            " were given."
            for row in rows
        ]
    baseline = "the clinical variables" if cohort.clinical.shape[1] else "chance"
    gained = [row["label"] for row in rows if row["genes_add_value"]]
    others = [row for row in rows if not row["genes_add_value"]]
    if not gained:
        lead = f"There is no evidence that the genes improve on {baseline}."
    else:
        rest = (
            f", with no evidence of a gain at {_joined([row['label'] for row in others], 'or')}"
            if others
            else ""
        )
        sizes = sorted(row["delta"] for row in rows if row["genes_add_value"])
        size = " to ".join(dict.fromkeys(f"{gain:.3f}" for gain in (sizes[0], sizes[-1])))
        lead = (
            f"At {_joined(gained, 'and')}, the genes improve on {baseline}, by {size} in C{rest}."
        )
    sentences = [lead]
    for row in rows:
        low, high = row["delta_ci"]
        sentences.append(
            f"At {row['label']}, C goes from {row['c_clinical']:.3f} to {row['c_combined']:.3f}, a"
            f" change of {row['delta']:+z.3f} ({interval_name(len(rows))} {low:+z.3f} to"
            f" {high:+z.3f})."
            + (
                " The model with genes is not clearly better than chance."
                if low > 0 and not row["genes_add_value"]
                else ""
            )
        )
    if len(rows) > 1:
        sentences.append(
            f"These intervals are widened so that all {len(rows)} hold together at 95%."
        )
    if others:
        bound = max(row["delta_ci"][1] for row in others)
        sentences.append(
            f"{'Where there is no evidence, a' if gained else 'A'} gain of up to"
            f" {max(bound, 0):.3f} in C fits these data. That bounds what this learner gains from"
            f" {cohort.count():,} patients; it does not show that the genes carry nothing."
        )
    if others and cohort.groups is not None and (n_groups := cohort.groups.max() + 1) < _FEW_GROUPS:
        sentences.append(
            f"Leaving out only {n_groups} groups gives a wide interval whatever the genes do. A"
            " study without --group asks about new patients from the same sites."
        )
    if cohort.competing.any():
        sentences.append(
            "There are competing events, so rankings are cause-specific and absolute risks are"
            " withheld."
        )
    return sentences


def _joined(items: list[str], word: str) -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else items[0]
