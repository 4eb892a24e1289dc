"""The models that a study leaves behind."""

from dataclasses import replace
from typing import Any

import numpy as np

from survrelief.metrics.horizons import Horizon
from survrelief.prediction.model import StudyModel
from survrelief.prepare.cohort import Cohort
from survrelief.study import signature
from survrelief.study.contrasts import HeldOut
from survrelief.study.final_fit import whole_fold
from survrelief.study.folds import Fold


def kept_models(
    cohort: Cohort, horizons: list[Horizon], seed: int, facts: dict[str, Any], held_out: HeldOut
) -> tuple[dict[str, StudyModel], Fold]:
    """With the fold of all patients and the signature's genes. ``facts`` are `fit_everyone`'s."""
    baseline = facts.get("baseline")
    model = StudyModel.of(cohort, horizons, facts["model"], baseline, facts.get("ranks"))
    genes = np.sort(facts.get("genes", np.empty(0, np.intp)))
    fold = whole_fold(cohort.with_genes(genes), horizons, seed, 1)
    blocks = tuple(fold.cohort.blocks)
    everyone = fold.split.train
    outcome = cohort.outcome[everyone].cut_at(horizons[-1].time)
    formula, table = replace(signature.FORMULA_ARM, blocks=blocks).fit(fold)
    models = {"model": model}
    if formula is None:
        return models, fold
    if cohort.blocks:
        short, ranked = replace(signature.ARM, blocks=blocks).fit(fold)
        # A refit cannot know that its genes were picked for looking good in these patients.
        if blocks:
            short.shrink(
                signature.calibration_slope(held_out, signature.ARM, "risk"),
                ranked(everyone),
                outcome,
            )
            formula.shrink(
                signature.calibration_slope(held_out, signature.FORMULA_ARM, "gene_score"),
                table(everyone),
                outcome,
            )
        ranks = next(iter(fold.ranks.values()), None)
        models["signature_model"] = model.with_estimator(cohort, short, ranks)
    # The written model is compared with a written one, so that its file holds no forest.
    clinical_formula = signature.CLINICAL_FORMULA_ARM.fit(fold)[0] if cohort.blocks else None
    models["formula_model"] = model.with_estimator(cohort, formula, None, clinical_formula)
    return models, fold
