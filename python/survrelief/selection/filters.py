"""Ways to rank genes. Each takes one training set and returns a weight per gene, larger first."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from survrelief._types import Array, Floats, Indices
from survrelief.cohort import Cohort
from survrelief.errors import FitWarning
from survrelief.horizons import Horizon
from survrelief.models.cox.solver import CoxFit, RiskSets, fit_cox
from survrelief.models.ensemble.block_ridge import fit_clinical
from survrelief.models.ensemble.clinical_basis import ClinicalBasis
from survrelief.models.ensemble.gene_space import GeneScaling
from survrelief.models.tabular import coded
from survrelief.outcome import status_at
from survrelief.selection.irelief import IRelief
from survrelief.selection.labels import labelling_time
from survrelief.selection.relief import ReliefF
from survrelief.selection.survival_relief import SurvivalReliefF

# Relief's cost grows with the square of the patients, so large cohorts are sampled.
_MOST_TARGETS, _MOST_FOR_IRELIEF = 2000, 300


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
        self.cohort, self.seed, self.n_threads = cohort, seed, n_threads
        self.horizon = horizon
        self.rows = rows[np.argsort(cohort.outcome(rows, horizon.time)["time"], kind="stable")]
        self.y = cohort.outcome(self.rows, horizon.time)
        self.sets = RiskSets(self.y["time"].copy(), self.y["event"].copy())
        self.genes = cohort.genes[self.rows]

    @cached_property
    def scaling(self) -> GeneScaling:
        return GeneScaling.fit(self.genes)

    @cached_property
    def z(self) -> Array:
        return self.scaling(self.genes)

    @cached_property
    def clinical(self) -> ClinicalModel:
        matrix, n_levels = coded(self.cohort.clinical.iloc[self.rows])
        basis = ClinicalBasis.fit(matrix, n_levels > 0)
        terms = basis.expand(matrix)
        return ClinicalModel(basis, terms, *fit_clinical(self.sets, terms, basis.is_bend))

    def labelled(self) -> tuple[Indices, Floats]:
        """The patients who have a class label, and that label."""
        time, event = self.sets.time, self.sets.event
        label = status_at(time, event, labelling_time(time, event, self.horizon))
        known = np.flatnonzero(~np.isnan(label))
        return known, label[known]


def survival_relieff(data: TrainingGenes) -> Floats:
    clinical, n_levels = coded(data.cohort.clinical.iloc[data.rows])
    k = len(n_levels)
    selector = SurvivalReliefF(
        adjust_for=np.arange(k),
        categorical=np.flatnonzero(n_levels),
        n_jobs=data.n_threads,
        n_samples=_MOST_TARGETS,
        random_state=data.seed,
    )
    return selector.fit(
        np.concatenate([clinical, data.genes], axis=1, dtype=np.float32), data.y
    ).feature_importances_[k:]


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
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)  # With no margin it ranks by name, and loses.
        selector = IRelief(max_iter=10, n_jobs=data.n_threads).fit(
            data.genes[known[drawn]], labels[drawn]
        )
    return selector.feature_importances_


def _score_statistics(data: TrainingGenes, terms: Floats, fit: CoxFit) -> Floats:
    """Cox score tests for adding each gene to a fit. Their variance centres a gene once, on its
    mean over expected events, in place of once per risk set."""
    z, expected = data.z, fit.expected.astype(np.float32)
    variance = np.einsum("i,ij,ij->j", expected, z, z) - (expected @ z) ** 2 / expected.sum()
    if terms.shape[1]:
        weighted = (terms - fit.expected @ terms / fit.expected.sum()) * fit.expected[:, None]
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


RANDOM = "random"
"""A control, which is never chosen."""

SELECTORS: dict[str, Callable[[TrainingGenes], Floats]] = {
    "adjusted Cox": adjusted_cox,
    "univariate Cox": univariate_cox,
    "SurvivalReliefF": survival_relieff,
    "ReliefF": relieff,
    "I-RELIEF": irelief,
    RANDOM: lambda data: np.random.default_rng(data.seed).random(len(data.genes.T)),
}


def best_genes(data: TrainingGenes, selector: str, length: int) -> Indices:
    """Genes that are constant in these patients come last."""
    weights = np.where(np.isfinite(data.scaling.scales), SELECTORS[selector](data), -np.inf)
    return np.argsort(-weights, kind="stable")[:length]
