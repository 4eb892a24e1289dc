"""Cox regression with one ridge penalty per block of terms, chosen by marginal likelihood.

A ridge penalty is a normal prior on the coefficients, and the marginal likelihood says which prior
the training patients support. It uses each of them once, with no inner folds to add noise, and a
prior on the penalties takes over when events are few.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from survrelief.base.types import Array, Flags, Floats, Indices
from survrelief.data.likelihood import Likelihood
from survrelief.models.cox.learned_penalties import fit_with_learned_penalties
from survrelief.models.cox.solver import CoxFit, fit_cox
from survrelief.models.ensemble.inner_folds import inner_folds
from survrelief.models.ensemble.prior import Posterior, Prior, curvature_root, plus_products
from survrelief.models.ensemble.spectrum import eigenvalue_counts, spectral_weights
from survrelief.models.gene_space import GeneSpace

_TOLERANCE = 1e-6
"""Of the log likelihood per event: far below what changes the order of two patients."""

_MAIN_EFFECT_SD = 0.25
_BEND_SD = 0.08
"""The log hazard ratio expected of each kind of clinical term, per standard deviation. For log odds
ratios, these and the priors below are multiplied by `Likelihood.effect_scale`."""

_GENE_SPREADS = np.geomspace(0.02, 4.0, 40)
"""Candidates for the standard deviation of the log hazard that all genes together add."""

_MEAN_GENE_SPREAD = 0.5
"""The mean of an exponential prior on that: a hazard ratio of 1.65 per standard deviation, as good
published signatures have."""

_STRONG_SD = 0.4
"""The log hazard ratio expected of a gene that stands out: that of a major clinical factor."""

_N_CANDIDATES = 100
_MOST_STRONG = 50
"""The genes that are examined for standing out, and the most that may. These bound the cost; the
public cohorts have at most a few strong genes."""

_MOST_LEVERAGE = 0.9
"""Leverage is capped here, since one Newton step cannot approximate leaving out a patient who
nearly decides a coefficient."""

_MOST_FOR_GRAM = 6000
"""The most patients whose inner products are used. Those take memory in the square of their number,
and time in the cube."""

_BASELINE_SD = 3.0
"""The prior of a constant for each stratum. It stands for the baseline hazard, which absorbs any
constant, and so is wide."""

FURTHER_BLOCK_ODDS = 0.25
"""The prior odds that a block after the first adds anything: most further assays of a tumour do
not."""


@dataclass(frozen=True)
class BlockRidge:
    """The result of `fit_block_ridge`."""

    clinical_coef: Floats
    gene_coef: list[Floats]
    """By block."""
    held_out: Floats
    """Each training patient's linear predictor, approximately as if they had been left out."""


@dataclass(frozen=True)
class Family:
    """Blocks that may all carry the same information, which no other family does."""

    blocks: list[GeneSpace]
    odds: float = np.inf
    """The prior odds that the family adds anything."""
    largest_spread: float = np.inf
    """The largest of `_GENE_SPREADS` that is entertained for it."""


@dataclass(frozen=True)
class _StrongGene:
    """A gene that stands out from its block, and so gets a light penalty as well."""

    block: int
    place: int
    """Its column within the block."""
    chosen_with: Indices
    """The patients of the inner folds without which it would not have stood out."""


def uses_gram(n_rows: int, n_genes: int) -> bool:
    """Whether the fit works with the patients' inner products, and not with the genes' own."""
    return 2 * n_genes > n_rows and n_rows <= _MOST_FOR_GRAM


def fit_block_ridge(
    sets: Likelihood, clinical: Floats, is_bend: Flags, blocks: list[GeneSpace]
) -> BlockRidge:
    """Fit centred clinical terms and standardised genes, with rows in their original order."""
    base, penalty = fit_clinical(sets, sets.sorted(clinical), is_bend)
    return fit_families(sets, clinical, penalty, base, [Family(blocks)])


def fit_families(
    sets: Likelihood,
    clinical: Floats,
    penalty: Floats,
    base: CoxFit,
    families: list[Family],
    n_searches: int = 1,
) -> BlockRidge:
    """Add blocks to ``base``, which is the fit of the ``clinical`` terms with their ``penalty``.

    A block's genes share one heavy penalty. Any that stand out even then get a light one as well.
    Leaving one patient out does not undo that choice, so such a gene counts in a patient's held-out
    risk only if it also stands out without that patient's inner fold. Strong genes not yet found
    weaken the scores of others, so up to ``n_searches`` are made, each after a new fit.
    """
    blocks = [block for family in families for block in family.blocks]
    ridge = _Ridge(sets, families, clinical, penalty, base)
    strong_sd = _STRONG_SD * sets.effect_scale
    strong: list[_StrongGene] = []
    for _ in range(n_searches):
        if not (found := _strong_genes(ridge, blocks, inner_folds(sets), strong_sd)):
            break
        strong += found
        strong_columns = [blocks[gene.block].z[:, gene.place] for gene in strong]
        leading = np.column_stack([clinical, *strong_columns])
        penalty = np.append(penalty, np.full(len(found), strong_sd**-2))
        start = np.append(base.coef, np.zeros(len(found)))
        base = fit_cox(sets, sets.sorted(leading), penalty, start, _TOLERANCE)
        ridge = _Ridge(sets, families, leading, penalty, base)
    gene_coef = ridge.gene_coef()
    held_out = ridge.held_out()
    for gene, coef in zip(strong, ridge.leading_coef[clinical.shape[1] :], strict=True):
        gene_coef[gene.block][gene.place] += coef
        held_out[gene.chosen_with] -= coef * blocks[gene.block].z[gene.chosen_with, gene.place]
    return BlockRidge(ridge.leading_coef[: clinical.shape[1]], gene_coef, held_out)


class _Ridge:
    """The joint fit of the blocks and of some ``leading`` terms: clinical ones and strong genes.

    ``base`` is the fit of the leading terms alone, with their ridge ``penalty``. Patients are in
    their original order. `Prior` explains the dual form in which the fit is held.
    """

    def __init__(
        self,
        sets: Likelihood,
        families: list[Family],
        leading: Floats,
        penalty: Floats,
        base: CoxFit,
    ) -> None:
        self._sets = sets
        self._families = [family for family in families if family.blocks]
        self._blocks = [block for family in families for block in family.blocks]
        self._sorted_place = np.argsort(sets.order)
        self._event = sets.event[self._sorted_place]
        n_rows = len(leading)
        n_genes = sum(block.n_genes for block in self._blocks)
        self._uses_gram = uses_gram(n_rows, n_genes)

        # Each term is scaled so that its coefficient has a standard normal prior.
        scaled_leading = leading / np.sqrt(penalty)
        strata = np.zeros(n_rows, int) if sets.strata is None else sets.strata[self._sorted_place]
        in_stratum = strata[:, None] == np.unique(strata)
        self._adjusting_terms = np.hstack([scaled_leading, _BASELINE_SD * in_stratum])

        base_residuals = self._residuals(base.predictor[self._sorted_place])
        gene_prior, self._gene_variances = self._gene_prior(base_residuals)
        prior = gene_prior.with_features(scaled_leading)
        # With no genes the residuals are the dual. With them that start may overshoot, so it is
        # scaled down until no predictor exceeds 2.
        start = base_residuals / (1 + np.abs(prior.times(base_residuals)).max() / 2)
        # Conjugate gradients lack Newton's fast last step, so they get a tighter tolerance.
        tolerance = _TOLERANCE * self._event.sum() / 100
        self._dual, self._predictor = prior.fit(
            self._residuals, start, prior.times(start), tolerance
        )
        self.leading_coef = self._dual @ leading / penalty
        self.residuals = self._residuals(self._predictor)
        curvature = self._curvature(self.residuals)
        self.posterior = Posterior(gene_prior.with_features(self._adjusting_terms), curvature)
        self._baseline_variance = in_stratum @ (1 / (curvature @ in_stratum + _BASELINE_SD**-2))

    def _residuals(self, predictor: Floats) -> Floats:
        return self._sets.residuals(self._sets.sorted(predictor))[self._sorted_place]

    def _curvature(self, residuals: Floats) -> Floats:
        return self._sets.curvature(self._event - residuals)

    def _gene_prior(self, residuals: Floats) -> tuple[Prior, Floats]:
        """The prior of all the genes, and the variance of one gene's coefficient in each block."""
        if not self._blocks:
            return Prior(np.empty((len(residuals), 0), np.float32)), np.empty(0)
        priors, variances = zip(
            *(self._family_prior(family, residuals) for family in self._families), strict=True
        )
        return sum(priors[1:], priors[0]), np.concatenate(variances)

    def _family_prior(self, family: Family, residuals: Floats) -> tuple[Prior, Floats]:
        """The same for one family.

        Blocks are weighted by what each adds alone. Their sum is then scaled as a whole, since they
        may all carry the same information, and by the posterior chance that it adds anything.
        """
        no_features = np.empty((len(residuals), 0), np.float32)
        if self._uses_gram:
            priors = [Prior(no_features, block.gram) for block in family.blocks]
        else:
            priors = [Prior(block.features) for block in family.blocks]
        # At these variances each block would add a variance of 1 to the log hazard.
        variances = 1 / np.array([block.n_genes for block in family.blocks])
        alone = [
            self._added_variance(prior, variance, residuals, family.largest_spread)
            for prior, variance in zip(priors, variances, strict=True)
        ]
        weights, log_factors = np.transpose(alone)
        if len(priors) == 1:
            variances *= weights * special.expit(log_factors + np.log(family.odds))
            return priors[0].scaled(variances[0]), variances
        weights[1:] *= special.expit(log_factors[1:] + np.log(FURTHER_BLOCK_ODDS))
        variances *= weights / weights.sum()
        scaled = list(map(Prior.scaled, priors, variances))
        joint = sum(scaled[1:], scaled[0])
        total, log_factor = self._added_variance(joint, 1, residuals, family.largest_spread)
        total *= special.expit(log_factor + np.log(family.odds))
        return joint.scaled(total), variances * total

    def _added_variance(
        self, genes: Prior, unit: float, residuals: Floats, largest_spread: float
    ) -> tuple[float, float]:
        """The posterior mean of the variance that the genes add to the log hazard, and the log
        Bayes factor for their adding any. ``unit`` times their prior would add a variance of 1.

        Around the leading terms' fit the log likelihood is nearly quadratic in the genes, with
        score u and information A. At prior variance v the log marginal likelihood is then
        (v u' inv(I + v A) u - log det(I + v A)) / 2, so the spectrum of A gives it for every v.
        """
        information, values, weights = self._adjusted_information(genes, residuals)
        eigenvalues, counts = eigenvalue_counts(information)
        spreads = _GENE_SPREADS[_GENE_SPREADS / self._sets.effect_scale <= largest_spread]
        variances = unit * spreads[:, None] ** 2
        quadratic = variances / (1 + variances * values) @ weights
        log_determinant = np.log1p(variances * eigenvalues) @ counts
        log_prior = special.log_softmax(-spreads / (_MEAN_GENE_SPREAD * self._sets.effect_scale))
        log_joint = (quadratic - log_determinant) / 2 + log_prior
        mean_variance = special.softmax(log_joint) @ spreads**2
        return float(mean_variance), float(special.logsumexp(log_joint))

    def _adjusted_information(
        self, genes: Prior, residuals: Floats
    ) -> tuple[Array, Floats, Floats]:
        """The genes' information once the leading terms and the baseline are allowed for, and the
        `spectral_weights` of their score in it.

        With a Gram matrix, the result is the patients x patients matrix with the same spectrum.
        """
        root = curvature_root(self._curvature(residuals))
        # Allowing for those terms multiplies each of their directions by its `share_left`.
        directions, sizes, _ = np.linalg.svd(self._adjusting_terms * root, full_matrices=False)
        share_left = 1 / np.sqrt(1 + sizes**2)
        removed = (directions * (1 - share_left)).astype(np.float32)
        basis = directions.astype(np.float32)
        if genes.gram is None:
            adjusted = genes.features * root
            adjusted -= removed @ (basis.T @ adjusted)
            information = adjusted.T @ adjusted
            score = residuals.astype(np.float32) @ genes.features
            return information, *spectral_weights(information, score)
        # The same adjustment on both sides of the matrix, as one update of low rank.
        information = genes.gram * root
        information *= root.T
        image = information @ basis
        image -= removed @ (basis.T @ image) / 2
        sides = -np.hstack([removed, image]), np.hstack([image, removed])
        information = plus_products(information, *sides)
        # The genes' score is the adjusted genes' inner product with this vector.
        working = residuals / root[:, 0]
        working += directions @ ((1 / share_left - 1) * (working @ directions))
        values, weights = spectral_weights(information, working.astype(np.float32))
        return information, values, weights * values

    def gene_coef(self) -> list[Floats]:
        """By block: each gene's prior variance times its inner product with the dual."""
        coef = []
        for block, variance in zip(self._blocks, self._gene_variances, strict=True):
            products = self._dual.astype(np.float32) @ block.z
            if not self._uses_gram and block.loadings is not None:
                products = block.loadings @ (products @ block.loadings)
            coef.append(variance * products.astype(float))
        return coef

    def held_out(self) -> Floats:
        """Each patient's predictor after one Newton step towards the fit without them.

        This is approximate leave-one-out (Rahnama Rad and Maleki 2020, JRSS B 82:965): the
        predictor less its posterior variance times the residual, over one minus the leverage. The
        baseline's part of the variance is left out, since it is no part of the predictor.
        """
        variance = np.maximum(self.posterior.variances() - self._baseline_variance, 0)
        leverage = np.minimum(variance * self._curvature(self.residuals), _MOST_LEVERAGE)
        return self._predictor - variance * self.residuals / (1 - leverage)


def _strong_genes(
    ridge: _Ridge, blocks: list[GeneSpace], folds: list[Indices], strong_sd: float
) -> list[_StrongGene]:
    """The genes that stand out from the ridge's fit, among those with the largest scores.

    The choice is repeated without each fold. That needs no new fit: the fold's part of each score
    is subtracted, and its share of the information.
    """
    if not blocks:
        return []
    score = np.concatenate([ridge.residuals.astype(np.float32) @ block.z for block in blocks])
    n_genes = len(score)
    starts = np.cumsum([0] + [block.n_genes for block in blocks])
    chosen = np.argsort(-np.abs(score), kind="stable")[:_N_CANDIDATES]
    block_of_chosen = np.searchsorted(starts, chosen, side="right") - 1
    candidates = list(
        zip(block_of_chosen.tolist(), (chosen - starts[block_of_chosen]).tolist(), strict=True)
    )
    score = score[chosen].astype(float)
    columns = np.column_stack([blocks[block].z[:, place] for block, place in candidates])
    information = ridge.posterior.remaining_information(columns)
    strong = _stepwise(score, information, n_genes, strong_sd)
    if not strong:
        return []
    needs_patient = np.zeros((len(strong), len(columns)), bool)
    for rows in folds:
        score_without = score - ridge.residuals[rows] @ columns[rows]
        information_without = information * (1 - len(rows) / len(columns))
        strong_without = _stepwise(score_without, information_without, n_genes, strong_sd)
        needs_patient[:, rows] = ~np.isin(strong, strong_without)[:, None]
    return [
        _StrongGene(*candidates[k], chosen_with=np.flatnonzero(is_needed))
        for k, is_needed in zip(strong, needs_patient, strict=True)
    ]


def _stepwise(score: Floats, information: Floats, n_genes: int, strong_sd: float) -> list[int]:
    """Forward selection of candidates, while the best one's Bayes factor exceeds ``n_genes``.

    That outweighs prior odds of one in all genes. The factor is that of a normal prior of
    ``strong_sd`` against no effect, under a quadratic log likelihood. After each choice, the
    others' scores and information are adjusted for it.
    """
    score, information = score.copy(), information.copy()
    strong: list[int] = []
    while len(strong) < min(len(score), _MOST_STRONG):
        precision = np.maximum(np.diag(information), 0) + strong_sd**-2
        log_factor = (score**2 / precision - np.log(precision * strong_sd**2)) / 2
        log_factor[strong] = -np.inf
        best = int(np.argmax(log_factor))
        if log_factor[best] < np.log(n_genes):
            break
        strong.append(best)
        score -= information[best] * score[best] / precision[best]
        information -= np.outer(information[best], information[best]) / precision[best]
    return strong


def fit_clinical(sets: Likelihood, x: Floats, is_bend: Flags) -> tuple[CoxFit, Floats]:
    """The fit of the clinical terms alone, and their penalties: one is learned for the main effects
    and one for the bends."""
    first_penalty = 1 / np.square(sets.effect_scale * np.where(is_bend, _BEND_SD, _MAIN_EFFECT_SD))
    return fit_with_learned_penalties(sets, x, first_penalty, [~is_bend, is_bend], _TOLERANCE)
