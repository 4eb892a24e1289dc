"""Ways to rank genes. Each takes one training set and returns a weight per gene, larger first."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from survrelief._types import Array, Floats, Indices
from survrelief.cohort import Cohort
from survrelief.errors import collected_warnings
from survrelief.horizons import Horizon
from survrelief.models.cox.solver import CoxFit, fit_cox
from survrelief.models.encoding import beside_genes, encode_levels
from survrelief.models.ensemble.block_ridge import fit_clinical
from survrelief.models.ensemble.clinical_basis import ClinicalBasis
from survrelief.models.ensemble.gene_space import GeneScaling
from survrelief.selection.irelief import IRelief
from survrelief.selection.labels import labelling_time
from survrelief.selection.relief import ReliefF
from survrelief.selection.survival_relief import SurvivalReliefF

# Relief's cost grows with the square of the patients, so large cohorts are sampled.
_MOST_TARGETS = 2000
_MOST_FOR_IRELIEF = 300


@dataclass(frozen=True)
class ClinicalModel:
    basis: ClinicalBasis
    terms: Floats
    fit: CoxFit
    penalty: Floats


class TrainingGenes:
    """Some patients in order of time, and what the selectors share about them."""

    def __init__(
        self, cohort: Cohort, rows: Indices, horizon: Horizon, seed: int, n_threads: int
    ) -> None:
        self.cohort = cohort
        self.horizon = horizon
        self.seed = seed
        self.n_threads = n_threads
        outcome = cohort.outcome[rows].cut_at(horizon.time)
        self.sets = outcome.risk_sets()
        self.rows = self.sets.sorted(rows)
        self.outcome = outcome[self.sets.order]
        self.genes = cohort.expression.values[self.rows]

    @cached_property
    def scaling(self) -> GeneScaling:
        return GeneScaling.fit(self.genes)

    @cached_property
    def z(self) -> Array:
        return self.scaling(self.genes)

    @cached_property
    def clinical(self) -> ClinicalModel:
        matrix, n_levels = encode_levels(self.cohort.clinical.iloc[self.rows])
        basis = ClinicalBasis.fit(matrix, n_levels > 0)
        terms = basis.expand(matrix)
        return ClinicalModel(basis, terms, *fit_clinical(self.sets, terms, basis.is_bend))

    def labelled(self) -> tuple[Indices, Floats]:
        """The patients who have a class label, and that label."""
        self.outcome.require_plain("A selector of class labels")
        label = self.outcome.status_at(labelling_time(self.outcome, self.horizon))
        known = np.flatnonzero(~np.isnan(label))
        return known, label[known]


def survival_relieff(data: TrainingGenes) -> Floats:
    clinical, n_levels = encode_levels(data.cohort.clinical.iloc[data.rows])
    k = len(n_levels)
    selector = SurvivalReliefF(
        adjust_for=np.arange(k),
        categorical=np.flatnonzero(n_levels),
        n_jobs=data.n_threads,
        n_samples=_MOST_TARGETS,
        random_state=data.seed,
    )
    return selector.fit(beside_genes(clinical, data.genes), data.outcome).feature_importances_[k:]


def relieff(data: TrainingGenes) -> Floats:
    known, labels = data.labelled()
    selector = ReliefF(n_jobs=data.n_threads, n_samples=_MOST_TARGETS, random_state=data.seed)
    return selector.fit(data.genes[known], labels).feature_importances_


def irelief(data: TrainingGenes) -> Floats:
    known, labels = data.labelled()
    order = np.random.default_rng(data.seed).permutation(len(known))
    drawn = np.concatenate(
        [order[labels[order] == label][: _MOST_FOR_IRELIEF // 2] for label in (0, 1)]
    )
    selector = IRelief(max_iter=10, n_jobs=data.n_threads)
    # If no gene has a margin, all weights are 0 and the genes stay in order of name. That list
    # scores like a random one in the inner folds, so the user need not hear of it.
    with collected_warnings():
        return selector.fit(data.genes[known[drawn]], labels[drawn]).feature_importances_


def _score_statistics(data: TrainingGenes, terms: Floats, fit: CoxFit) -> Floats:
    """Cox score tests for adding each gene to a fit. Their variance centres a gene once, on its
    mean over expected events, in place of once per risk set."""
    z = data.z
    expected = fit.expected.astype(np.float32)
    variance = np.einsum("i,ij,ij->j", expected, z, z)
    for rows in data.sets.stratum_rows():
        variance -= (expected[rows] @ z[rows]) ** 2 / (expected[rows].sum() or 1)
    if terms.shape[1]:
        weighted = data.sets.centred(terms, fit.expected) * fit.expected[:, None]
        explained = (
            linalg.solve_triangular(fit.factor, weighted.T, lower=True).astype(np.float32) @ z
        )
        variance = np.maximum(
            variance - np.einsum("ij,ij->j", explained, explained), 0.05 * variance
        )
    return ((data.sets.event - expected) @ z) ** 2 / np.maximum(variance, 1e-6)


def univariate_cox(data: TrainingGenes) -> Floats:
    nothing = np.empty((len(data.rows), 0))
    return _score_statistics(data, nothing, fit_cox(data.sets, nothing, np.empty(0)))


def adjusted_cox(data: TrainingGenes) -> Floats:
    return _score_statistics(data, data.clinical.terms, data.clinical.fit)


def random_weights(data: TrainingGenes) -> Floats:
    return np.random.default_rng(data.seed).random(data.genes.shape[1:])
