"""Does the gain hold in each cohort or group, and in the cohorts kept for validation?"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from survrelief.base.errors import DataError
from survrelief.base.types import Array
from survrelief.metrics.horizons import Horizon
from survrelief.metrics.inference import LEVEL
from survrelief.metrics.pooling import pool
from survrelief.models.gene_ranks import GeneRanks
from survrelief.prediction.absent_genes import MOST_IMPUTED
from survrelief.prediction.model import StudyModel
from survrelief.prepare.cohort import Cohort
from survrelief.prepare.schema import UNSEEN_LOSS
from survrelief.readers.cohorts import DEVELOPMENT, VALIDATION
from survrelief.sections.validate import validate
from survrelief.study.arms import Arm
from survrelief.study.contrasts import Contrast, Gain, HeldOut
from survrelief.study.crippled import why_crippled
from survrelief.study.final_fit import whole_fold
from survrelief.study.learners import HYBRID
from survrelief.study.scoring import Tables
from survrelief.study.validation_cohort import FEWEST_EVENTS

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
    key: str, contrast: Contrast, held_out: dict[Horizon, HeldOut], withheld: dict[str, str]
) -> list[dict[str, Any]]:
    """An entry for each cohort or group that was left out by itself, under ``key`` in the
    predictions. Those that are ``withheld`` have their C, and the reason for having no gain."""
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
        if name in withheld:
            rows = [
                horizon.describe()
                | {"c": row["c_combined"], "n_events": cohort.count(is_own & held.outcome.event)}
                for row, (horizon, held) in zip(rows, held_out.items(), strict=True)
            ]
        entries.append(
            {
                "name": name,
                "n_patients": cohort.count(is_own),
                "n_events": cohort.count(is_own & cohort.outcome.event),
                "horizons": rows,
                "gain_withheld": withheld.get(name),
            }
        )
    return entries


def crippled_cohorts(cohort: Cohort, model: StudyModel) -> dict[str, str]:
    """The development cohorts that can give no gain when they are left out, and why."""
    if not (cohort.is_merged and model.clinical_estimator):
        return {}
    clinical = cohort.clinical.drop(columns=[cohort.strata] if cohort.strata else [])
    reasons = {}
    for k, name in enumerate(cohort.cohort_names):
        left_out, training = clinical[cohort.groups == k], clinical[cohort.groups != k]
        losses = left_out.isna().mean()
        for column, values in left_out.select_dtypes("category").items():
            is_unseen = values.notna() & ~values.isin(training[column])
            losses[column] += UNSEEN_LOSS * is_unseen.mean()
        # A column that only this cohort has is as lost to it as one that only the others have.
        gaps = training.isna().mean()
        losses = losses.mask((gaps == 1) & (losses < 1), 1).to_dict()
        if reason := why_crippled(losses, gaps.mask(gaps == 1, 0).to_dict(), model.clinical_shares):
            reasons[name] = reason
    if len(reasons) == len(cohort.cohort_names):
        name, reason = next(iter(reasons.items()))
        raise DataError(
            f"No development cohort can be scored by a model of the others, as in {name!r}:"
            f" {reason} Code that column alike in all, or leave it out of the clinical predictors."
        )
    return reasons


def development_entries(
    contrast: Contrast, held_out: dict[Horizon, HeldOut], withheld: dict[str, str]
) -> list[dict[str, Any]]:
    cohort = next(iter(held_out.values())).cohort
    if cohort.is_merged:
        return [
            entry | {"role": DEVELOPMENT, "is_pooled": entry["name"] not in withheld}
            for entry in left_out_rows("cohort", contrast, held_out, withheld)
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
    name: str, cohort: Cohort, models: dict[str, StudyModel], refit: Callable[[Array], StudyModel]
) -> tuple[dict[str, Any], Tables]:
    """``refit`` gives the model that development has without some of its features."""
    assert cohort.marks
    absent = cohort.marks.absent_genes
    model = models["model"]
    absent_share = model.share_of(absent)
    is_refit = absent_share > MOST_IMPUTED
    findings = validate(
        refit(absent) if is_refit else model, cohort, HYBRID, FINAL_FIT, adjusts_for_horizons=False
    )
    rows = findings.summary["horizons"]
    if written := models.get("formula_model"):
        figures = [None] * len(rows)
        if written.share_of(absent) <= MOST_IMPUTED:
            figures = [row["c"] for row in validate(written, cohort).summary["horizons"]]
        rows = [row | {"c_formula": c} for row, c in zip(rows, figures, strict=True)]
    counts = {
        key: value
        for key, value in cohort.describe().items()
        if key in ("n_patients", "n_events", "n_excluded", "excluded")
    }
    n_found = len(model.inputs.genes) - len(absent)
    entry = findings.summary | counts
    entry |= {
        "name": name,
        "label": f"{name} (refit on {n_found:,} genes)" if is_refit else name,
        "role": VALIDATION,
        "is_pooled": not findings.summary["gain_withheld"],
        "is_refit": is_refit,
        "n_absent_genes": len(absent),
        "imputed_share": absent_share,
        "horizons": rows,
    }
    labels = {"cohort": name} | ({"is_refit": True} if is_refit else {})
    return entry, {key: table.assign(**labels) for key, table in findings.tables.items()}


def refit_without(
    absent: Array, cohort: Cohort, arm: Arm, model: StudyModel, horizons: list[Horizon], seed: int
) -> StudyModel:
    """The ``arm`` on all development patients, without some features."""
    blocks = {
        name: block.take(places)
        for name, block in cohort.blocks.items()
        if len(places := np.flatnonzero(~pd.Index(block.names).isin(absent)))
    }
    narrow = replace(cohort, blocks=blocks)
    fold = whole_fold(narrow, horizons, seed, 1)
    estimator, _ = replace(arm, blocks=tuple(blocks)).fit(fold)
    ranks = GeneRanks(np.vstack([block.knots for block in fold.ranks.values()]))
    return model.with_estimator(narrow, estimator, ranks)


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
