"""Cox regression with one ridge penalty per block of terms, chosen by marginal likelihood.

A ridge penalty is a normal prior on the coefficients, and the marginal likelihood says which prior
the training patients support. It uses each of them once, with no inner folds to add noise, and a
prior on the penalties takes over when events are few.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from survrelief.base.types import Flags, Floats, Indices
from survrelief.data.risk_sets import RiskSets
from survrelief.models.cox.learned_penalties import fit_with_learned_penalties
from survrelief.models.cox.solver import CoxFit, fit_cox
from survrelief.models.ensemble.inner_folds import inner_folds
from survrelief.models.ensemble.prior import Posterior, Prior, curvature_root
from survrelief.models.ensemble.spectrum import eigenvalue_counts, spectral_weights
from survrelief.models.gene_space import GeneSpace

_TOLERANCE = 1e-6
"""Of the log likelihood per event: far below what changes the order of two patients."""

_PRIOR_SD = (0.25, 0.08)
"""The log hazard ratio expected of a main effect and of a bend, per standard deviation."""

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

_MOST_LEVERAGE = 0.9
"""One Newton step is no guide to leaving out a patient who nearly decides a coefficient."""


_MOST_FOR_GRAM = 6000
"""Patients. Their inner products take memory in the square of their number, and time in the
cube."""

_BASELINE_SD = 3.0
"""A constant is absorbed by the baseline hazard, which a term with so wide a prior stands for."""

FURTHER_BLOCK_ODDS = 0.25
"""That a block after the first adds anything: most further assays of a tumour do not."""


@dataclass(frozen=True)
class BlockRidge:
    clinical_coef: Floats
    gene_coef: list[Floats]
    """By block."""
    held_out: Floats
    """Each training patient's linear predictor, approximately as if they had been left out."""


@dataclass(frozen=True)
class _StrongGene:
    block: int
    place: int
    chosen_with: Indices
    """The patients of the inner folds without which it would not have stood out."""


def fit_block_ridge(
    sets: RiskSets, clinical: Floats, is_bend: Flags, blocks: list[GeneSpace]
) -> BlockRidge:
    """Fit centred clinical terms and standardised genes, with rows in their original order.

    A block's genes share one heavy penalty. Any that stand out even then get a light one as well.
    Leaving one patient out does not undo that choice, so such a gene counts in a patient's held-out
    risk only if it also stands out without that patient's inner fold.
    """
    base, penalty = fit_clinical(sets, sets.sorted(clinical), is_bend)
    ridge = _Ridge(sets, blocks, clinical, penalty, base)
    if strong := _strong_genes(ridge, blocks, inner_folds(sets)):
        leading = np.column_stack(
            [clinical, *(blocks[gene.block].z[:, gene.place] for gene in strong)]
        )
        penalty = np.append(penalty, np.full(len(strong), _STRONG_SD**-2))
        start = np.append(base.coef, np.zeros(len(strong)))
        base = fit_cox(sets, sets.sorted(leading), penalty, start, _TOLERANCE)
        ridge = _Ridge(sets, blocks, leading, penalty, base)
    gene_coef = ridge.gene_coef()
    held_out = ridge.held_out()
    for gene, coef in zip(strong, ridge.leading_coef[clinical.shape[1] :], strict=True):
        gene_coef[gene.block][gene.place] += coef
        held_out[gene.chosen_with] -= coef * blocks[gene.block].z[gene.chosen_with, gene.place]
    return BlockRidge(ridge.leading_coef[: clinical.shape[1]], gene_coef, held_out)


class _Ridge:
    """The joint fit of some ``leading`` terms, whose own fit is ``base``, and of the blocks."""

    def __init__(
        self,
        sets: RiskSets,
        blocks: list[GeneSpace],
        leading: Floats,
        penalty: Floats,
        base: CoxFit,
    ) -> None:
        self._sets = sets
        self._blocks = blocks
        self._place = np.argsort(sets.order)
        self._event = sets.event[self._place]
        n_rows = len(leading)
        n_genes = sum(block.n_genes for block in blocks)
        self._is_dual = 2 * n_genes > n_rows and n_rows <= _MOST_FOR_GRAM
        strata = np.zeros(n_rows, int) if sets.strata is None else sets.strata[self._place]
        constants = strata[:, None] == np.unique(strata)
        unit = leading / np.sqrt(penalty)
        self._known = np.hstack([unit, _BASELINE_SD * constants])
        self.residuals = self._residuals(base.predictor[self._place])
        genes, self._variances = self._gene_prior()
        prior = genes.with_features(unit)
        # With no genes the residuals are the dual. With them, that start may overshoot.
        start = self.residuals / (1 + np.abs(prior.times(self.residuals)).max() / 2)
        tolerance = _TOLERANCE * self._event.sum() / 100
        self._dual, self._predictor = prior.fit(
            self._residuals, start, prior.times(start), tolerance
        )
        self.leading_coef = self._dual @ leading / penalty
        self.residuals = self._residuals(self._predictor)
        expected = self._event - self.residuals
        self.posterior = Posterior(genes.with_features(self._known), expected)
        self._baseline_variance = constants @ (1 / (expected @ constants + _BASELINE_SD**-2))

    def _residuals(self, predictor: Floats) -> Floats:
        return self._event - self._sets.likelihood(self._sets.sorted(predictor))[1][self._place]

    def _gene_prior(self) -> tuple[Prior, Floats]:
        """With each block's variance per gene. Blocks are weighed by what each adds alone, and
        their sum is then scaled, since they may all tell the same."""
        nothing = np.empty((len(self._event), 0), np.float32)
        if not self._blocks:
            return Prior(nothing), np.empty(0)
        parts = [
            Prior(nothing, b.gram) if self._is_dual else Prior(b.features) for b in self._blocks
        ]
        variances = 1 / np.array([block.n_genes for block in self._blocks])
        if len(parts) > 1:
            alone = [self._spread(*own) for own in zip(parts, variances, strict=True)]
            weights, log_factors = np.transpose(alone)
            weights[1:] *= special.expit(log_factors[1:] + np.log(FURTHER_BLOCK_ODDS))
            variances *= weights / weights.sum()
            scaled = list(map(Prior.scaled, parts, variances))
            joint = sum(scaled[1:], scaled[0])
            spread = self._spread(joint, 1)[0]
            return joint.scaled(spread), variances * spread
        variances *= self._spread(parts[0], variances[0])[0]
        return parts[0].scaled(variances[0]), variances

    def _spread(self, genes: Prior, unit: float) -> tuple[float, float]:
        """The expected variance of the log hazard that ``unit`` times this prior adds, and the log
        Bayes factor for its adding any.

        Around the leading terms' fit the likelihood is nearly quadratic, so the spectrum of what
        those terms leave of the genes gives the marginal likelihood along the whole path.
        """
        root = curvature_root(self._event - self.residuals)
        directions, sizes = np.linalg.svd(self._known * root, full_matrices=False)[:2]
        kept = 1 / np.sqrt(1 + sizes**2)
        removed = (directions * (1 - kept)).astype(np.float32)
        basis = directions.astype(np.float32)
        if genes.gram is None:
            left = genes.features * root
            left -= removed @ (basis.T @ left)
            matrix = left.T @ left
            values, weights = spectral_weights(
                matrix, self.residuals.astype(np.float32) @ genes.features
            )
        else:
            matrix = genes.gram * root
            matrix *= root.T
            image = matrix @ basis
            image -= removed @ (basis.T @ image) / 2
            matrix -= np.hstack([removed, image]) @ np.hstack([image, removed]).T
            scores = self.residuals / root[:, 0]
            scores += directions @ ((1 / kept - 1) * (scores @ directions))
            values, weights = spectral_weights(matrix, scores.astype(np.float32))
            weights *= values
        path = unit * _GENE_SPREADS[:, None] ** 2
        eigenvalues, counts = eigenvalue_counts(matrix)
        evidence = (
            path / (1 + path * values) @ weights - np.log1p(path * eigenvalues) @ counts
        ) / 2
        joint = evidence + special.log_softmax(-_GENE_SPREADS / _USUAL_GENE_SPREAD)
        return float(special.softmax(joint) @ _GENE_SPREADS**2), float(special.logsumexp(joint))

    def gene_coef(self) -> list[Floats]:
        coef = []
        for block, variance in zip(self._blocks, self._variances, strict=True):
            own = self._dual.astype(np.float32) @ block.z
            if not self._is_dual and block.loadings is not None:
                own = block.loadings @ (own @ block.loadings)
            coef.append(variance * own.astype(float))
        return coef

    def held_out(self) -> Floats:
        """One Newton step away from each patient's own contribution (approximate leave-one-out)."""
        variance = np.maximum(self.posterior.variances() - self._baseline_variance, 0)
        leverage = np.minimum(variance * (self._event - self.residuals), _MOST_LEVERAGE)
        return self._predictor - variance * self.residuals / (1 - leverage)


def _strong_genes(
    ridge: _Ridge, blocks: list[GeneSpace], folds: list[Indices]
) -> list[_StrongGene]:
    """Those that stand out from the ridge's fit. Without a fold, its patients' part of each score
    is taken away, and their share of the information."""
    if not blocks:
        return []
    score = np.concatenate([ridge.residuals.astype(np.float32) @ block.z for block in blocks])
    n_genes = len(score)
    starts = np.cumsum([0] + [block.n_genes for block in blocks])
    chosen = np.argsort(-np.abs(score), kind="stable")[:_N_CANDIDATES]
    owners = np.searchsorted(starts, chosen, side="right") - 1
    candidates = list(zip(owners.tolist(), (chosen - starts[owners]).tolist(), strict=True))
    score = score[chosen].astype(float)
    columns = np.column_stack([blocks[b].z[:, j] for b, j in candidates])
    information = ridge.posterior.remaining_information(columns)
    strong = _stepwise(score, information, n_genes)
    is_needed = np.zeros((len(strong), len(columns)), bool)
    for rows in folds if strong else []:
        score_without = score - ridge.residuals[rows] @ columns[rows]
        without = _stepwise(score_without, information * (1 - len(rows) / len(columns)), n_genes)
        is_needed[:, rows] = ~np.isin(strong, without)[:, None]
    return [
        _StrongGene(*candidates[k], np.flatnonzero(flags))
        for k, flags in zip(strong, is_needed, strict=True)
    ]


def _stepwise(score: Floats, information: Floats, n_genes: int) -> list[int]:
    """Candidates, taken one by one while the Bayes factor for an effect of their own outweighs
    prior odds of one in all genes."""
    score, information = score.copy(), information.copy()
    strong: list[int] = []
    while len(strong) < min(len(score), _MOST_STRONG):
        precision = np.maximum(np.diag(information), 0) + _STRONG_SD**-2
        log_factor = (score**2 / precision - np.log(precision * _STRONG_SD**2)) / 2
        log_factor[strong] = -np.inf
        best = int(np.argmax(log_factor))
        if log_factor[best] < np.log(n_genes):
            break
        strong.append(best)
        score -= information[best] * score[best] / precision[best]
        information -= np.outer(information[best], information[best]) / precision[best]
    return strong


def fit_clinical(sets: RiskSets, x: Floats, is_bend: Flags) -> tuple[CoxFit, Floats]:
    """The fit and its penalties, of which main effects share one and bends another."""
    first_penalty = 1 / np.square(_PRIOR_SD)[is_bend.astype(int)]
    return fit_with_learned_penalties(sets, x, first_penalty, [~is_bend, is_bend], _TOLERANCE)
