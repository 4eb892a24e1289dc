"""The models that each fold compares, and the fold of the permutation test."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from survrelief._types import Indices
from survrelief.cohort import Cohort
from survrelief.evaluation.scoring import CLINICAL, COMBINED, FoldScores
from survrelief.evaluation.splits import Split
from survrelief.execution.tasks import Tables
from survrelief.horizons import Horizon
from survrelief.models.cox.model import CoxPH
from survrelief.models.design import column_means, filled
from survrelief.models.ensemble.clinical_basis import ClinicalBasis
from survrelief.models.ensemble.hybrid import HybridEnsemble
from survrelief.models.forest.model import RandomSurvivalForest
from survrelief.models.gene_ranks import GeneRanks, normal_scores
from survrelief.models.tabular import coded, light_ridge
from survrelief.reference.models import ReferenceModel
from survrelief.selection.filters import TrainingGenes, relieff

HYBRID = "hybrid"
_SMALLEST_SITE = 10
_RELIEF_GENES, _COMPARATOR_TREES = 50, 200

Candidate = tuple[str, str, Indices | slice, Any]
"""A model's name, feature set, genes and unfitted estimator."""


def ranked(cohort: Cohort, train: Indices, n_threads: int) -> Cohort:
    """With everyone's genes as normal scores of their ranks among the training patients."""
    scores = GeneRanks.fit(cohort.genes[train]).scores(cohort.genes, n_threads)
    return replace(cohort, genes=scores)


def hybrid_pair(cohort: Cohort, seed: int, n_threads: int) -> Iterator[Candidate]:
    clinical = list(cohort.clinical.columns)
    for feature_set, genes, is_possible in (
        (CLINICAL, slice(0), clinical),
        (COMBINED, slice(None), len(cohort.gene_names)),
    ):
        if is_possible:
            yield HYBRID, feature_set, genes, HybridEnsemble(clinical, seed, n_jobs=n_threads)


def _comparators(
    cohort: Cohort, split: Split, horizon: Horizon, reference: Sequence[str], n_threads: int
) -> Iterator[Candidate]:
    leaf = int(np.clip(len(split.train) // 20, 3, 15))
    forest = RandomSurvivalForest(
        _COMPARATOR_TREES, min_samples_leaf=leaf, n_jobs=n_threads, random_state=split.seed
    )
    if cohort.clinical.shape[1]:
        yield (
            "cox",
            CLINICAL,
            slice(0),
            CoxPH(light_ridge(cohort.clinical.iloc[split.train]), n_jobs=n_threads),
        )
        yield "forest", CLINICAL, slice(0), forest
    if len(cohort.gene_names):
        weights = relieff(TrainingGenes(cohort, split.train, horizon, split.seed, n_threads))
        yield (
            "relieff+forest",
            COMBINED,
            np.argsort(-weights, kind="stable")[:_RELIEF_GENES],
            forest,
        )
    for name in reference:
        yield (
            f"scikit-survival {name}",
            COMBINED if len(cohort.gene_names) else CLINICAL,
            slice(None),
            ReferenceModel(name, split.seed, n_threads),
        )


def score_models(
    cohort: Cohort, split: Split, horizon: Horizon, candidates: list[Candidate]
) -> Tables:
    y, scores, clinical_risk = (
        cohort.outcome(split.train, horizon.time),
        FoldScores(cohort, split),
        None,
    )
    for name, feature_set, genes, model in candidates:
        model.fit(cohort.features(split.train, genes), y)
        test = cohort.features(split.test, genes)
        risk, survival = (
            model.predict(test),
            model.predict_survival_function(test, times=[horizon.evaluation_time])[:, 0],
        )
        scores.add(
            horizon,
            {"model": name, "feature_set": feature_set},
            risk,
            survival,
            clinical_risk if name == HYBRID else None,
        )
        if (name, feature_set) == (HYBRID, CLINICAL):
            clinical_risk = risk
    return scores.tables()


def fit_fold(
    cohort: Cohort, n_threads: int, split: Split, horizon: Horizon, reference: Sequence[str] = ()
) -> Tables:
    cohort = ranked(cohort, split.train, n_threads)
    candidates = [
        *_comparators(cohort, split, horizon, reference, n_threads),
        *hybrid_pair(cohort, split.seed, n_threads),
    ]
    return score_models(cohort, split, horizon, candidates)


def _donors(groups: Indices, rng: np.random.Generator) -> Indices:
    """Rows change places within large groups, such as sites. Small groups, such as one patient's
    rows, change places whole with others of their size."""
    sizes, donor = np.bincount(groups), np.empty(len(groups), dtype=np.intp)
    if np.median(sizes[groups]) >= _SMALLEST_SITE:
        donor[np.argsort(groups, kind="stable")] = np.lexsort((rng.random(len(groups)), groups))
    else:
        donor[np.lexsort((groups, sizes[groups]))] = np.lexsort(
            (rng.permutation(len(sizes))[groups], sizes[groups])
        )
    return donor


def fit_permuted(
    cohort: Cohort,
    n_threads: int,
    splits: list[Split],
    horizons: list[Horizon],
    seed: int,
    number: int,
) -> Tables:
    """The default learner's mean C at each horizon, with genes that cannot add anything.

    What the clinical variables explain of each gene stays with its patient, and the rest is dealt
    to other patients (Freedman and Lane). No outcome takes part.
    """
    cohort = replace(cohort, genes=normal_scores(cohort.genes))
    matrix, n_levels = coded(cohort.clinical)
    terms = np.column_stack(
        [np.ones(len(cohort)), ClinicalBasis.fit(matrix, n_levels > 0).expand(matrix)]
    )
    genes = filled(cohort.genes.copy(), column_means(cohort.genes))
    explained = (terms @ (np.linalg.pinv(terms, rcond=1e-8) @ genes)).astype(np.float32)
    donor = _donors(
        np.zeros(len(cohort), dtype=np.intp) if cohort.groups is None else cohort.groups,
        np.random.default_rng([seed, 0, number]),
    )
    permuted = replace(cohort, genes=explained + (cohort.genes - explained)[donor])
    scores = pd.concat(
        score_models(
            ranked(permuted, split.train, n_threads),
            split,
            horizon,
            list(hybrid_pair(cohort, split.seed, n_threads))[-1:],
        )["scores"]
        for horizon in horizons
        for split in splits
    )
    return {
        "permutations": scores.groupby("horizon", as_index=False)["c_harrell"]
        .mean()
        .assign(permutation=number)
    }
