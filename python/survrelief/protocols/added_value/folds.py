"""The task that scores every arm on a fold, and that of the permutation test."""

import numpy as np
import pandas as pd

from survrelief._types import Indices
from survrelief.cohort import Cohort
from survrelief.evaluation.arms import Arm, Fold, score_arms
from survrelief.evaluation.scoring import Tables
from survrelief.evaluation.splits import Split
from survrelief.horizons import Horizon
from survrelief.models.design import column_means, fill_missing_in_place
from survrelief.models.encoding import encode_levels
from survrelief.models.ensemble.clinical_basis import ClinicalBasis
from survrelief.models.gene_ranks import normal_scores

_SMALLEST_SITE = 10
"""Smaller groups are taken to be patients."""


def fit_fold(
    cohort: Cohort, n_threads: int, split: Split, horizons: list[Horizon], arms: list[Arm]
) -> Tables:
    return score_arms(Fold(cohort, split, horizons, n_threads).ranked(), arms)


def permuted_rows(groups: Indices, rng: np.random.Generator) -> Indices:
    """Rows change places within large groups, such as sites. Small groups, such as one patient's
    rows, change places whole with others of their size."""
    sizes = np.bincount(groups)
    rows = np.empty(len(groups), dtype=np.intp)
    if np.median(sizes[groups]) >= _SMALLEST_SITE:
        rows[np.argsort(groups, kind="stable")] = np.lexsort((rng.random(len(groups)), groups))
    else:
        shuffled = rng.permutation(len(sizes))[groups]
        rows[np.lexsort((groups, sizes[groups]))] = np.lexsort((shuffled, sizes[groups]))
    return rows


def fit_permuted(
    cohort: Cohort,
    n_threads: int,
    arm: Arm,
    splits: list[Split],
    horizons: list[Horizon],
    seed: int,
    number: int,
) -> Tables:
    """The arm's mean C at each horizon, with genes that cannot add anything.

    What the clinical variables explain of each gene stays with its patient, and the rest is dealt
    to other patients (Freedman and Lane). No outcome takes part.
    """
    matrix, n_levels = encode_levels(cohort.clinical)
    basis = ClinicalBasis.fit(matrix, n_levels > 0)
    terms = np.column_stack([np.ones(len(cohort)), basis.expand(matrix)])
    groups = np.zeros(len(cohort), dtype=np.intp) if cohort.groups is None else cohort.groups
    rows = permuted_rows(groups, np.random.default_rng([seed, 0, number]))
    for name, block in cohort.blocks.items():
        scores = normal_scores(block.values)
        whole = fill_missing_in_place(scores.copy(), column_means(scores))
        explained = (terms @ (np.linalg.pinv(terms, rcond=1e-8) @ whole)).astype(np.float32)
        cohort = cohort.with_values(name, explained + (scores - explained)[rows])
    table = pd.concat(
        fit_fold(cohort, n_threads, split, horizons, [arm])["scores"] for split in splits
    )
    means = table.groupby("horizon", as_index=False)["c_harrell"].mean()
    return {"permutations": means.assign(permutation=number)}
