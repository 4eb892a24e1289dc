"""Cox regression with one ridge penalty per block of terms, chosen by marginal likelihood.

A ridge penalty is a normal prior on the coefficients, and the marginal likelihood says which prior
the training patients support. It uses each of them once, with no inner folds to add noise, and a
prior on the penalties takes over when events are few.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from survrelief._types import Array, Flags, Floats
from survrelief.models.cox.solver import CoxFit, fit_cox
from survrelief.models.ensemble.gene_space import GeneSpace
from survrelief.risk_sets import RiskSets

_TOLERANCE = 1e-6
"""Of the log likelihood per event: far below what changes the order of two patients."""

_PRIOR_SD = (0.25, 0.08)
"""The log hazard ratio expected of a main effect and of a bend, per standard deviation."""

_PRIOR_WEIGHT = 4.0
"""How many well-estimated coefficients that expectation is worth."""

_GENE_SPREADS = np.geomspace(0.02, 4.0, 40)
"""Candidates for the standard deviation of the log hazard that all genes together add."""

_USUAL_GENE_SPREAD = 0.5
"""The mean of an exponential prior on that: a hazard ratio of 1.65 per standard deviation, as good
published signatures have."""

_STRONG_SD = 0.4
"""The log hazard ratio expected of a gene that stands out: that of a major clinical factor."""

_N_CANDIDATES = 100
_MOST_STRONG = 50
"""These bound the cost. The public cohorts have at most a few strong genes."""

_N_PENALTY_UPDATES = 4
"""MacKay's update has all but settled by then."""

_MOST_LEVERAGE = 0.9
"""One Newton step is no guide to leaving out a patient who nearly decides a coefficient."""


@dataclass(frozen=True)
class BlockRidge:
    clinical_coef: Floats
    gene_coef: Floats
    held_out: Floats
    """Each training patient's linear predictor, approximately as if they had been left out."""


def fit_block_ridge(sets: RiskSets, clinical: Floats, is_bend: Flags, genes: Array) -> BlockRidge:
    """Fit centred clinical terms and standardised genes, with rows in the order of ``sets``.

    All genes share one heavy penalty. Any that stand out even then get a light one as well.
    """
    base, penalty = fit_clinical(sets, clinical, is_bend)
    n_clinical = clinical.shape[1]
    n_genes = genes.shape[1]
    if not genes.any():
        return BlockRidge(base.coef, np.zeros(n_genes), _held_out(sets, clinical, base))
    space = GeneSpace(genes)
    x = np.hstack([clinical, space.scores])
    fit = _fit_with_genes(sets, x, base, penalty, n_genes)
    strong = _strong_genes(sets, x, fit, genes)
    if strong:
        leading = np.hstack([clinical, genes[:, strong]])
        penalty = np.append(penalty, np.full(len(strong), _STRONG_SD**-2))
        base = fit_cox(
            sets, leading, penalty, np.append(base.coef, np.zeros(len(strong))), _TOLERANCE
        )
        x = np.hstack([leading, space.scores])
        fit = _fit_with_genes(sets, x, base, penalty, n_genes)
    gene_coef = space.gene_coef(fit.coef[len(penalty) :])
    gene_coef[strong] += fit.coef[n_clinical : len(penalty)]
    return BlockRidge(fit.coef[:n_clinical], gene_coef, _held_out(sets, x, fit))


def _fit_with_genes(
    sets: RiskSets, x: Floats, base: CoxFit, base_penalty: Floats, n_genes: int
) -> CoxFit:
    gene_penalty, start = _choose_gene_penalty(sets, x, base, n_genes)
    penalty = np.append(base_penalty, np.full(x.shape[1] - len(base_penalty), gene_penalty))
    return fit_cox(sets, x, penalty, start, _TOLERANCE)


def _strong_genes(sets: RiskSets, x: Floats, fit: CoxFit, genes: Array) -> list[int]:
    """Genes taken one by one while the Bayes factor for an effect of their own outweighs prior odds
    of one in all genes."""
    score = (sets.event - fit.expected).astype(np.float32) @ genes
    candidates = np.argsort(-np.abs(score), kind="stable")[:_N_CANDIDATES]
    score = score[candidates].astype(float)
    z = genes[:, candidates].astype(float)
    # The information that each candidate holds beyond the fitted model.
    explained = linalg.solve_triangular(
        fit.factor,
        sets.cross_information(x, z, fit.predictor, fit.expected),
        lower=True,
        check_finite=False,
    )
    information = sets.information(z, fit.predictor, fit.expected) - explained.T @ explained
    strong: list[int] = []
    while len(strong) < min(len(candidates), _MOST_STRONG):
        precision = np.maximum(np.diag(information), 0) + _STRONG_SD**-2
        log_factor = (score**2 / precision - np.log(precision * _STRONG_SD**2)) / 2
        log_factor[strong] = -np.inf
        best = int(np.argmax(log_factor))
        if log_factor[best] < np.log(genes.shape[1]):
            break
        strong.append(best)
        score -= information[best] * score[best] / precision[best]
        information -= np.outer(information[best], information[best]) / precision[best]
    return candidates[strong].tolist()


def fit_clinical(sets: RiskSets, x: Floats, is_bend: Flags) -> tuple[CoxFit, Floats]:
    """Alternate between the fit and MacKay's update of each block's penalty."""
    block = is_bend.astype(int)
    prior_variance = np.square(_PRIOR_SD)
    penalty = 1 / prior_variance[block]
    fit = fit_cox(sets, x, penalty, None, _TOLERANCE)
    for _ in range(_N_PENALTY_UPDATES if x.size else 0):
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
    posterior = special.softmax(evidence - _GENE_SPREADS / _USUAL_GENE_SPREAD)
    penalty = n_genes / float(posterior @ _GENE_SPREADS**2)
    gene_start = vectors @ (score / (values + penalty))
    shift = linalg.solve_triangular(clinical.factor.T, shared @ gene_start) if k else clinical.coef
    return penalty, np.append(clinical.coef - shift, gene_start)


def _held_out(sets: RiskSets, x: Floats, fit: CoxFit) -> Floats:
    """One Newton step away from each patient's own contribution (approximate leave-one-out)."""
    if x.shape[1] == 0:
        return fit.predictor
    centred = sets.centred(x, fit.expected)
    whitened = linalg.solve_triangular(fit.factor, centred.T, lower=True, check_finite=False)
    variance = np.einsum("ji,ji->i", whitened, whitened)
    leverage = np.minimum(variance * fit.expected, _MOST_LEVERAGE)
    return fit.predictor - variance * (sets.event - fit.expected) / (1 - leverage)
