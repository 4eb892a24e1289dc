"""Ways to rank genes. Each takes one training set and returns a weight per gene, larger first."""

import numpy as np
from scipy import linalg

from survrelief.base.errors import collected_warnings
from survrelief.base.types import Array, Floats, Indices
from survrelief.models.cox.solver import CoxFit, fit_cox
from survrelief.selection.irelief import IRelief
from survrelief.selection.survival_relief import default_neighbors
from survrelief.selection.training_genes import TrainingGenes

_RELIEFF_NEIGHBORS = 10
_MOST_PAIRS = 100_000
"""For `survival_relieff`. More hardly steady its weights."""
_MOST_FOR_IRELIEF = 300
_IRELIEF_GENES = 500
"""I-RELIEF weighs all pairs at every step, so it takes few patients, and ReliefF's best genes."""


def best_first(weights: Floats, length: int) -> Indices:
    """The places of the largest; ties go to the earlier one."""
    contenders = np.arange(len(weights))
    if length < len(weights):
        # Sorting is vectorised, and unlike partitioning it stays quick when most weights tie.
        contenders = np.flatnonzero(weights >= np.sort(weights)[-length])
    return contenders[np.argsort(-weights[contenders], kind="stable")[:length]]


def survival_relieff(data: TrainingGenes) -> Floats:
    """Proportional to the weights of `SurvivalReliefF`, adjusted for the clinical variables, but
    for rounding: genes and the gaps between residuals each get 64 levels."""
    coded = data.prepared.coded
    rows, residuals = coded.rows_with(data.places, data.residuals)
    n_neighbors = min(default_neighbors(len(rows)), _MOST_PAIRS // len(rows))
    return coded.genes.regression_relieff(rows, residuals, n_neighbors, data.n_threads)


def relieff(data: TrainingGenes) -> Floats:
    """Proportional to the weights of `ReliefF` on genes rounded to 64 levels, except that a small
    class limits the number of hits and misses alike."""
    if relieff not in data.weights:
        coded = data.prepared.coded
        patients, labels = data.labelled()
        rows, labels = coded.rows_with(data.places[patients], labels)
        data.weights[relieff] = coded.genes.relieff(
            rows, labels, _RELIEFF_NEIGHBORS, data.n_threads
        )
    return data.weights[relieff]


def irelief(data: TrainingGenes) -> Floats:
    known, labels = data.labelled()
    order = np.random.default_rng(data.seed).permutation(len(known))
    drawn = np.concatenate(
        [order[labels[order] == label][: _MOST_FOR_IRELIEF // 2] for label in (0, 1)]
    )
    genes = np.sort(best_first(relieff(data), _IRELIEF_GENES))
    weights = np.full(data.n_genes, -1.0)
    if len(np.unique(labels)) < 2:
        return weights
    selector = IRelief(max_iter=10, n_jobs=data.n_threads)
    # If no gene has a margin, all weights are 0 and the genes stay in order of name. That list
    # scores like a random one in the inner folds, so the user need not hear of it.
    with collected_warnings():
        weights[genes] = selector.fit(
            data.some_z(genes)[known[drawn]], labels[drawn]
        ).feature_importances_
    return weights


def _scores(data: TrainingGenes, terms: Floats, fit: CoxFit) -> Array:
    """Two rows: the Cox score for adding each gene to a fit, and its variance. A gene is centred
    once, on its mean over expected events, in place of once per risk set."""
    strata = data.sets.stratum_rows()
    weights = np.zeros((len(strata), len(terms)))
    for own, rows in zip(weights, strata, strict=True):
        own[rows] = fit.expected[rows] / np.sqrt(fit.expected[rows].sum() or 1)
    if terms.shape[1]:
        weighted = data.sets.centred(terms, fit.expected) * fit.expected[:, None]
        weights = np.vstack([weights, linalg.solve_triangular(fit.factor, weighted.T, lower=True)])
    residuals = data.sets.event - fit.expected
    sums, squares = data.sums_and_squares(np.vstack([residuals, weights]), fit.expected)
    parts = np.square(sums[1:])
    variance = squares - parts[: len(strata)].sum(axis=0)
    least = np.maximum(0.05 * variance, 1e-3)
    return np.vstack([sums[0], np.maximum(variance - parts[len(strata) :].sum(axis=0), least)])


def univariate_cox(data: TrainingGenes) -> Floats:
    nothing = np.empty((len(data.rows), 0))
    scores, variances = _scores(data, nothing, fit_cox(data.sets, nothing, np.empty(0)))
    return scores**2 / variances


def _adjusted_scores(data: TrainingGenes) -> Array:
    if _adjusted_scores not in data.weights:
        data.weights[_adjusted_scores] = _scores(data, data.clinical.terms, data.clinical.fit)
    return data.weights[_adjusted_scores]


def adjusted_cox(data: TrainingGenes) -> Floats:
    scores, variances = _adjusted_scores(data)
    return scores**2 / variances


def adjusted_cox_in_subsets(data: TrainingGenes, is_in: Array) -> Array:
    """For some subsets and then for their complements, all in one product. Each subset's residuals
    are those of the whole fit, less what a Newton step in its clinical coefficients would take
    out."""
    fit = data.clinical.fit
    terms = data.sets.centred(data.clinical.terms, fit.expected)
    residuals = is_in * data.residuals
    for rows in data.sets.stratum_rows():
        expected = is_in[:, rows] * fit.expected[rows]
        excess = residuals[:, rows].sum(axis=1) / np.maximum(expected.sum(axis=1), 1e-9)
        residuals[:, rows] -= expected * excess[:, None]
    if terms.shape[1]:
        steps = residuals @ terms @ fit.covariance() / is_in.mean()
        residuals -= is_in * fit.expected * (steps @ terms.T)
    first = data.sums(residuals)
    scores, variances = _adjusted_scores(data)
    weights = np.vstack([first, first])
    weights[len(first) :] -= scores
    weights *= weights
    weights /= variances
    return weights


def random_weights(data: TrainingGenes) -> Floats:
    return np.random.default_rng(data.seed).random(size=int(data.n_genes))
