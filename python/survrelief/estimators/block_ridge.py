"""Cox regression with one ridge penalty per block of terms, chosen by marginal likelihood.

A ridge penalty is a normal prior on the coefficients, and the marginal likelihood says which prior
the training patients support. It uses each of them once, with no inner folds to add noise, and a
prior on the penalties takes over when events are few.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from survrelief._types import Flags, Floats
from survrelief.estimators.cox_solver import CoxFit, PatientSpace, RiskSets, fit_cox

_TOLERANCE = 1e-6

_PRIOR_SD = (0.25, 0.08)
"""The log hazard ratio expected of a main effect and of a bend, per standard deviation."""

_PRIOR_WEIGHT = 4.0
"""How many well-estimated coefficients that expectation is worth."""

_GENE_SPREADS = np.geomspace(0.02, 4.0, 40)
"""Candidates for the standard deviation of the log hazard that all genes together add."""


@dataclass(frozen=True)
class BlockRidge:
    clinical_coef: Floats
    gene_coef: Floats
    held_out: Floats
    """Each training patient's linear predictor, approximately as if they had been left out."""


def fit_block_ridge(sets: RiskSets, clinical: Floats, is_bend: Flags, genes: Floats) -> BlockRidge:
    """Fit centred clinical terms and standardised genes, with rows in the order of ``sets``."""
    fit, penalty = _fit_clinical(sets, clinical, is_bend)
    n_clinical, n_genes = clinical.shape[1], genes.shape[1]
    if n_genes == 0:
        return BlockRidge(fit.coef, np.empty(0), _held_out(sets, clinical, fit))
    space = PatientSpace.of(genes) if n_genes > len(genes) else None
    x = np.hstack([clinical, space.scores if space else genes])
    gene_penalty, start = _choose_gene_penalty(sets, x, fit, n_genes)
    penalty = np.append(penalty, np.full(x.shape[1] - n_clinical, gene_penalty))
    fit = fit_cox(sets, x, penalty, start, _TOLERANCE)
    gene_coef = fit.coef[n_clinical:]
    if space:
        gene_coef = genes.T @ (space.scores @ (gene_coef / space.singular_values**2))
    return BlockRidge(fit.coef[:n_clinical], gene_coef, _held_out(sets, x, fit))


def _fit_clinical(sets: RiskSets, x: Floats, is_bend: Flags) -> tuple[CoxFit, Floats]:
    """Alternate between the fit and MacKay's update of each block's penalty."""
    block = is_bend.astype(int)
    prior_variance = np.square(_PRIOR_SD)
    penalty = 1 / prior_variance[block]
    fit = fit_cox(sets, x, penalty, None, _TOLERANCE)
    for _ in range(4 if x.size else 0):
        determined = np.bincount(block, 1 - penalty * np.diag(fit.covariance()), 2)
        size = np.bincount(block, fit.coef**2, 2)
        penalty = ((determined + _PRIOR_WEIGHT) / (size + _PRIOR_WEIGHT * prior_variance))[block]
        fit = fit_cox(sets, x, penalty, fit.coef, _TOLERANCE)
    return fit, penalty


def _choose_gene_penalty(
    sets: RiskSets, x: Floats, clinical: CoxFit, n_genes: int
) -> tuple[float, Floats]:
    """The genes' penalty, and a starting point for the joint fit.

    Around the clinical fit the likelihood is nearly quadratic, so one eigendecomposition of what
    the genes add gives the marginal likelihood along the whole penalty path.
    """
    k = len(clinical.coef)
    information = sets.information(x, clinical.predictor, clinical.expected)
    shared = (
        linalg.solve_triangular(clinical.factor, information[:k, k:], lower=True)
        if k
        else information[:0]
    )
    values, vectors = np.linalg.eigh(information[k:, k:] - shared.T @ shared)
    values = np.maximum(values, 0)
    score = vectors.T @ (x[:, k:].T @ (sets.event - clinical.expected))
    path = (n_genes / _GENE_SPREADS**2)[:, None]
    evidence = np.sum(score**2 / (values + path) - np.log1p(values / path), axis=1) / 2
    posterior = special.softmax(evidence - _GENE_SPREADS / 0.5)
    penalty = n_genes / float(posterior @ _GENE_SPREADS**2)
    gene_start = vectors @ (score / (values + penalty))
    shift = linalg.solve_triangular(clinical.factor.T, shared @ gene_start) if k else clinical.coef
    return penalty, np.append(clinical.coef - shift, gene_start)


def _held_out(sets: RiskSets, x: Floats, fit: CoxFit) -> Floats:
    """One Newton step away from each patient's own contribution (approximate leave-one-out)."""
    if x.shape[1] == 0:
        return fit.predictor
    centred = x - fit.expected @ x / fit.expected.sum()
    whitened = linalg.solve_triangular(fit.factor, centred.T, lower=True, check_finite=False)
    variance = np.einsum("ji,ji->i", whitened, whitened)
    leverage = np.minimum(variance * fit.expected, 0.9)
    return fit.predictor - variance * (sets.event - fit.expected) / (1 - leverage)
