"""What the ensemble asks of a learner, and the three that it has by default."""

from copy import copy
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import numpy as np
from scipy import special

from survrelief.base.errors import DataError, collected_warnings
from survrelief.base.saved_state import saved
from survrelief.base.threads import thread_count
from survrelief.base.types import Array, Flags, Floats, Indices, Seed
from survrelief.data.outcome import Outcome
from survrelief.data.response import Response
from survrelief.models.design import expand_levels, row_sums, some_columns, sums_by_column
from survrelief.models.ensemble.block_ridge import fit_block_ridge, fit_clinical
from survrelief.models.ensemble.clinical_basis import ClinicalBasis
from survrelief.models.ensemble.inner_folds import inner_folds
from survrelief.models.ensemble.spike_and_slab import JoinedBlocks, SparseFit, fit_spike_and_slab
from survrelief.models.forest.model import RandomSurvivalForest
from survrelief.models.forest.response import ResponseForest
from survrelief.models.forest.trees import FEWEST_LEAVES, SMALLEST_LEAF
from survrelief.models.gene_space import GeneScaling, GeneSpace
from survrelief.models.lazy_matrix import take_columns
from survrelief.models.parameters import native_seed

# Large leaves and few cuts keep the forest smooth. A rougher one overfits a few clinical columns,
# and noise genes would then seem to help by diluting it.
_N_CUTS = 4
_EVENTS_PER_LEAF = 0.4
"""Times the square root of the number of events, so that both leaves and their number grow."""
_MOST_GENES_TRIED = 48
"""At a node. On the public cohorts, more cost time and gain nothing."""
_N_GENES_SAMPLED = 2000
"""By one forest, as a random sample of a block with over twice as many. A node tries so few of such
a block that the forest finds only signals that many genes share, and a sample holds those too."""
_THINNING = 12
_FEW_USED = 0.2
"""If a smaller share of the genes has coefficients, gathering those is quicker than reading all."""
_CLINICAL_SHARE = 0.4
"""Of the clinical columns, tried at each node: enough that genes never crowd them out, and few
enough that the trees differ."""


@dataclass(frozen=True)
class Training:
    """What a learner is fitted on. Nominal columns hold codes 0, 1, ..., and NaN is missing."""

    matrix: Array
    outcome: Outcome
    """Cause-specific. It may have strata and late entry, which a learner must honour or refuse."""
    is_clinical: Flags
    n_levels: Array
    """By column; 0 for a numeric one."""
    block_of_column: Indices
    """From 0, and -1 for a clinical column."""
    blocks: list[GeneSpace]
    """Each block's columns, with an indicator for each level of a nominal one."""
    n_estimators: int
    random_state: Seed
    n_jobs: int | None
    shared: dict[object, Any] = field(default_factory=dict)
    """What a learner has prepared with no outcome, for its fits to other horizons and causes."""


class Learner(Protocol):
    """Its risks are log hazard ratios (log odds ratios for a `Response`), up to a constant and a
    factor. To be explained, it also needs ``contributions``, as `CoxLearner` has."""

    @classmethod
    def fit(cls, training: Training) -> tuple["Learner", Floats]:
        """The fitted learner, and each training row's risk as if that row had been held out."""

    def risk(self, matrix: Array, n_jobs: int | None) -> Floats: ...


@saved(None, "is_clinical gene_levels basis gene_scaling clinical_coef gene_coef")
@dataclass(frozen=True)
class CoxLearner:
    """A Cox model with smooth clinical terms, and a coefficient for each standardised gene."""

    is_clinical: Flags
    gene_levels: Array
    basis: ClinicalBasis
    gene_scaling: GeneScaling
    clinical_coef: Floats
    gene_coef: Floats

    def __post_init__(self) -> None:
        if np.maximum(self.gene_levels, 1).sum() != len(self.gene_coef):
            raise ValueError("its genes do not match their coefficients")

    @classmethod
    def of(
        cls,
        training: Training,
        basis: ClinicalBasis,
        clinical_coef: Floats,
        coef_by_block: list[Floats],
    ) -> Self:
        """From a fit's coefficients, with those of the blocks put in the order of the columns."""
        is_clinical = training.is_clinical
        levels = training.n_levels[~is_clinical]
        block_of_term = for_each_term(training.block_of_column[~is_clinical], levels)
        means, scales, coef = np.empty((3, len(block_of_term)))
        for k, block in enumerate(training.blocks):
            is_member = block_of_term == k
            means[is_member] = block.scaling.means
            scales[is_member] = block.scaling.scales
            coef[is_member] = coef_by_block[k]
        return cls(is_clinical, levels, basis, GeneScaling(means, scales), clinical_coef, coef)

    def risk(self, matrix: Array, n_jobs: int | None) -> Floats:
        clinical = row_sums(self.basis.expand(matrix[:, self.is_clinical]), self.clinical_coef)
        return clinical + self.gene_score(matrix, n_jobs)

    def gene_score(self, matrix: Array, n_jobs: int | None) -> Floats:
        """The genes' part of the risk."""
        scaling, coef = self.gene_scaling, self.gene_coef
        used = np.flatnonzero(coef)
        if len(used) < _FEW_USED * len(coef) and not self.gene_levels.any():
            genes = take_columns(matrix, np.flatnonzero(~self.is_clinical)[used])
            scaling, coef = GeneScaling(scaling.means[used], scaling.scales[used]), coef[used]
        else:
            genes = gene_terms(some_columns(matrix, ~self.is_clinical), self.gene_levels)
        return scaling.weighted_sum(genes, coef, thread_count(n_jobs))

    def contributions(self, matrix: Array, n_jobs: int | None) -> tuple[Floats, float]:
        """Rows x columns: the sum of each column's terms. They are centred, so count from 0."""
        clinical = self.basis.expand(matrix[:, self.is_clinical]) * self.clinical_coef
        genes = gene_terms(some_columns(matrix, ~self.is_clinical), self.gene_levels)
        parts = np.empty(matrix.shape)
        parts[:, self.is_clinical] = sums_by_column(
            clinical, self.basis.source, self.is_clinical.sum()
        )
        weighted = self.gene_scaling(genes) * self.gene_coef
        if self.gene_levels.any():
            source = for_each_term(np.arange(len(self.gene_levels)), self.gene_levels)
            weighted = sums_by_column(weighted, source, len(self.gene_levels))
        for row, of_genes in zip(parts, weighted, strict=True):  # Quicker than all rows at once.
            row[~self.is_clinical] = of_genes
        return parts, 0.0


@saved("ridge_learner")
@dataclass(frozen=True)
class RidgeLearner(CoxLearner):
    """For many weak genes: a light ridge on the clinical terms, and a heavy one on all genes."""

    @classmethod
    def fit(cls, training: Training) -> tuple[Learner, Floats]:
        sets = training.outcome.risk_sets(n_threads=thread_count(training.n_jobs))
        basis, terms = _clinical_terms(training)
        fit = fit_block_ridge(sets, terms, basis.is_bend, training.blocks)
        return cls.of(training, basis, fit.clinical_coef, fit.gene_coef), fit.held_out


@saved("sparse_learner")
@dataclass(frozen=True)
class SparseLearner(CoxLearner):
    """For a few strong genes: the same clinical terms, and a spike-and-slab prior on the genes.

    Choosing genes is no smooth function of the outcomes, so its held-out risks come from inner
    folds, each of which searches all genes anew.
    """

    @classmethod
    def fit(cls, training: Training) -> tuple[Learner, Floats]:
        if not training.blocks:
            raise DataError("A SparseLearner needs genes, but every column is clinical.")
        outcome = training.outcome
        sets = outcome.risk_sets()
        basis, terms = _clinical_terms(training)
        base, penalty = fit_clinical(sets, sets.sorted(terms), basis.is_bend)
        blocks = JoinedBlocks(training.blocks)

        def fit_among(rows: Indices) -> SparseFit:
            sets = outcome[rows].risk_sets(n_threads=thread_count(training.n_jobs))
            rows = sets.sorted(rows)
            return fit_spike_and_slab(sets, rows, terms[rows], penalty, blocks, base.coef)

        held_out = np.empty(len(terms))
        everyone = np.arange(len(terms))
        for test in inner_folds(sets):
            fit = fit_among(np.setdiff1d(everyone, test))
            gene_score = blocks.columns(test, fit.genes) @ fit.gene_coef
            held_out[test] = terms[test] @ fit.clinical_coef + gene_score
        fit = fit_among(everyone)
        coef = np.bincount(fit.genes, fit.gene_coef, len(blocks.block_size))
        return cls.of(training, basis, fit.clinical_coef, blocks.by_block(coef)), held_out


def _clinical_terms(training: Training) -> tuple[ClinicalBasis, Floats]:
    """The basis of the clinical columns, and the training patients' terms in it."""
    clinical = training.matrix[:, training.is_clinical]
    basis = ClinicalBasis.fit(clinical, training.n_levels[training.is_clinical] > 0)
    return basis, basis.expand(clinical)


def gene_terms(genes: Array, n_levels: Array) -> Array:
    """With an indicator for every level of a nominal column; no copy if there is none."""
    return expand_levels(genes, n_levels, 0)[0] if n_levels.any() else genes


def for_each_term(by_column: Array, n_levels: Array) -> Array:
    """Each column's value, repeated for each of its `gene_terms`."""
    return np.repeat(by_column, np.maximum(n_levels, 1))


def n_genes_in_forest(n_genes: int) -> int:
    return _N_GENES_SAMPLED if n_genes > 2 * _N_GENES_SAMPLED else n_genes


def _forest_columns(training: Training) -> tuple[Flags, Array]:
    """Which columns a forest sees, and their values."""
    is_used = training.block_of_column <= 0
    genes = np.flatnonzero(training.block_of_column == 0)
    if (n_seen := n_genes_in_forest(len(genes))) < len(genes):
        is_constant_term = np.isinf(training.blocks[0].scaling.scales)
        varying = np.unique(for_each_term(genes, training.n_levels[genes])[~is_constant_term])
        rng = np.random.default_rng(native_seed(training.random_state))
        # Constant genes come last, and so are drawn only if the others are too few.
        keys = rng.random(len(genes)) - np.isin(genes, varying, kind="table")
        is_used[genes[np.argsort(keys)[n_seen:]]] = False
    is_plain_gene = (~training.is_clinical & (training.n_levels == 0))[is_used]
    matrix = some_columns(training.matrix, is_used)
    return is_used, _with_absent_patients_filled(matrix, is_plain_gene)


def _with_absent_patients_filled(matrix: Array, is_gene: Flags) -> Array:
    """A patient who lacks all the genes gets those of a random other patient. Trees could single
    out missing values or means, and so learn who was assayed."""
    genes = some_columns(matrix, is_gene)
    if genes.shape[1] < 2:  # With one gene, a gap is an ordinary missing value.
        return matrix
    absent = np.flatnonzero(np.isnan(genes[:, 0]))  # Few rows are then left to read in full.
    absent = absent[np.isnan(genes[absent]).all(axis=1)]
    if 0 < len(absent) < len(matrix):
        present = np.setdiff1d(np.arange(len(matrix)), absent)
        donors = np.random.default_rng(0).choice(present, len(absent))
        matrix = matrix.copy()
        matrix[np.ix_(absent, is_gene)] = genes[donors]
    return matrix


@saved("forest_learner", "forest is_used")
@dataclass(frozen=True)
class ForestLearner:
    """A smooth forest that tries some clinical columns at every node."""

    forest: RandomSurvivalForest
    is_used: Flags
    """The clinical columns, and the first block's or a sample of them."""

    @classmethod
    def fit(cls, training: Training) -> tuple[Learner, Floats]:
        if cls not in training.shared:
            training.shared[cls] = _forest_columns(training)
        is_used, matrix = training.shared[cls]
        is_clinical = training.is_clinical[is_used]
        n_levels = training.n_levels[is_used]
        outcome = training.outcome
        kind = ResponseForest if isinstance(outcome, Response) else RandomSurvivalForest
        forest = kind(
            training.n_estimators,
            min_samples_leaf=_leaf_size(outcome),
            n_cuts=_N_CUTS,
            max_features=int(np.clip(np.sqrt(np.sum(~is_clinical)), 1, _MOST_GENES_TRIED)),
            categorical=np.flatnonzero(n_levels).tolist(),
            protected=np.flatnonzero(is_clinical).tolist(),
            max_protected=max(1, round(_CLINICAL_SHARE * is_clinical.sum())),
            n_jobs=training.n_jobs,
            random_state=training.random_state,
        )
        with collected_warnings():  # If no tree splits, the other learners carry the blend.
            forest.fit(matrix, outcome if outcome.is_plain else outcome.stacked())
        if not outcome.is_plain:
            leaf_risk = _adjusted_leaf_risks(forest, matrix, outcome)
            forest.trees_ = forest.trees_._replace(leaf_risk=leaf_risk)
        typical = forest.trees_.typical_risk
        out_of_bag = np.nan_to_num(forest.predict_oob(matrix), nan=typical)
        return cls(forest, is_used), forest.log_ratio(out_of_bag)

    def risk(self, matrix: Array, n_jobs: int | None) -> Floats:
        return self._with_jobs(n_jobs).predict_log_hazard_ratio(some_columns(matrix, self.is_used))

    def thinned(self) -> Self:
        """With fewer trees. That is precise enough for risks that are only summed."""
        forest = copy(self.forest)
        forest.trees_ = forest.trees_.first_trees(max(forest.trees_.n_trees // _THINNING, 1))
        return type(self)(forest, self.is_used)

    def contributions(self, matrix: Array, n_jobs: int | None) -> tuple[Floats, float]:
        parts = np.zeros(matrix.shape)
        columns = some_columns(matrix, self.is_used)
        parts[:, self.is_used], expected = self._with_jobs(n_jobs).log_hazard_contributions(columns)
        return parts, expected

    def count_background(self, matrix: Array) -> None:
        """As `SurvivalModel.shap_values` does for trees that lack their leaves' sizes."""
        columns = some_columns(matrix, self.is_used)
        self.forest.shap_values(columns[:1], background=columns)

    def _with_jobs(self, n_jobs: int | None) -> RandomSurvivalForest:
        forest = copy(self.forest)
        forest.n_jobs = n_jobs
        return forest


def _leaf_size(outcome: Outcome) -> int:
    """The rows that are expected to hold `_EVENTS_PER_LEAF` times the root of the events."""
    n_rows = outcome.is_ever_at_risk.sum()
    n_events = max(outcome.risk_sets().n_informative, 1)
    size = min(_EVENTS_PER_LEAF * np.sqrt(n_events) * n_rows / n_events, n_rows / FEWEST_LEAVES)
    return max(SMALLEST_LEAF, round(size))


def _adjusted_leaf_risks(forest: RandomSurvivalForest, matrix: Array, outcome: Outcome) -> Floats:
    """Each leaf's hazard ratio, as (observed + 1) / (expected + 1) events in its bootstrap sample.

    Expected events are those of a model with no terms. With strata or late entry a leaf's curve
    would say little, since its few patients are at risk at different times. The added event keeps
    a small leaf's ratio steady.

    For a yes or no, the leaf's odds ratio is that ratio for the yeses over that for the noes. Its
    risk is the probability which it gives in a stratum with the cohort's share of yeses.
    """
    sets = outcome.risk_sets(efron=False)
    expected = sets.unsorted(sets.likelihood(np.zeros(len(outcome)))[1])
    leaves = forest.trees_.leaf_numbers(forest.apply(matrix)).ravel()
    resampler = forest.resampling_.native()
    draws = np.column_stack([resampler.tree_weights(t) for t in range(forest.trees_.n_trees)])

    def ratios(observed: Array, expected: Floats) -> Floats:
        observed_in_leaf = np.bincount(leaves, (draws * observed[:, None]).ravel())
        expected_in_leaf = np.bincount(leaves, (draws * expected[:, None]).ravel())
        return (observed_in_leaf + 1) / (expected_in_leaf + 1)

    if not isinstance(outcome, Response):
        return ratios(outcome.event, expected)
    odds_ratios = ratios(outcome.event, expected) / ratios(~outcome.event, 1 - expected)
    return special.expit(special.logit(outcome.event.mean()) + np.log(odds_ratios))
