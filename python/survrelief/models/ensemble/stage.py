"""The default learner at one horizon: which learners take part, and how they are blended."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from survrelief.base.saved_state import saved
from survrelief.base.types import Array, Floats
from survrelief.data.outcome import Outcome
from survrelief.data.response import Response
from survrelief.models.cox.solver import fit_cox
from survrelief.models.ensemble.learners import (
    CoxLearner,
    ForestLearner,
    Learner,
    RidgeLearner,
    SparseLearner,
    Training,
)
from survrelief.models.ensemble.spike_and_slab import JoinedBlocks, evidence_for_a_few_genes

_BLEND_SD = 0.25
"""The prior standard deviation of a learner's weight about an even blend."""
_HAZARD_SLOPE_PRIOR = (0.0, 1.0)
_ODDS_SLOPE_PRIOR = (1.0, 0.5)
"""The mean and standard deviation of the learners' common slope. A few dozen yeses and noes say
little of it, and a prior about 0 would then flatten log odds that their own priors have shrunk."""
_LEAST_SLOPE = 0.1
_LEAST_WEIGHT = 0.005
"""Floors for the common slope and for each weight. A held-out slope of zero or less is bad luck in
a weak cohort, and must not reverse or erase the order of the risks."""

_FEWEST_EVENTS = 15
"""For the sparse learner: with fewer, inner folds cannot tell whether it helps."""
_LEAST_EVIDENCE = np.log(1 / 2)
"""The sparse learner is fitted unless a first look gives odds of two to one against it."""
_LEAST_GAIN = 1.0
"""In held-out log likelihood, for it to join the blend: Akaike's price of one more weight."""


@saved("ensemble_stage", "learners blend")
@dataclass(frozen=True)
class Stage:
    """The learners of one horizon, fitted with follow-up cut there, and their weights."""

    learners: list[Learner]
    blend: Floats

    @classmethod
    def fit(
        cls, training: Training, kinds: Sequence[type[Learner]] | None, is_refitted: bool = False
    ) -> tuple["Stage", Floats]:
        """The stage, and each training patient's held-out risk under it.

        ``kinds`` replace the default learners. Among those, the sparse one is fitted only if a
        first look favours it, and joins only if it raises the held-out likelihood. One that
        ``is_refitted`` to more patients will be better than it looks here, and always joins.
        """
        fits = [kind.fit(training) for kind in kinds or (RidgeLearner, ForestLearner)]
        if is_refitted and not kinds and _has_enough_for_sparse(training):
            return cls._blended(training.outcome, [*fits, SparseLearner.fit(training)])
        stage, held_out = cls._blended(training.outcome, fits)
        if kinds or not _may_have_a_few_strong_genes(training, held_out):
            return stage, held_out
        fits.append(SparseLearner.fit(training))
        sparse_stage, sparse_held_out = cls._blended(training.outcome, fits)
        sets = training.outcome.risk_sets()
        without_sparse, _ = sets.likelihood(sets.sorted(held_out))
        with_sparse, _ = sets.likelihood(sets.sorted(sparse_held_out))
        if with_sparse - without_sparse > _LEAST_GAIN:
            return sparse_stage, sparse_held_out
        return stage, held_out

    @classmethod
    def _blended(
        cls, outcome: Outcome, fits: list[tuple[Learner, Floats]]
    ) -> tuple["Stage", Floats]:
        risks = np.column_stack([risk for _, risk in fits])
        blend = blend_weights(outcome, risks)
        return cls([learner for learner, _ in fits], blend), risks @ blend

    @property
    def cox_part(self) -> CoxLearner:
        """The Cox learners as one, with the mean of their coefficients by their weights."""
        members = [learner for learner in self.learners if isinstance(learner, CoxLearner)]
        if not members:
            raise AttributeError("The genes' coefficients need a Cox model among the learners.")
        weights = self.blend[[isinstance(learner, CoxLearner) for learner in self.learners]]
        shares = weights / weights.sum()
        return replace(
            members[0],
            clinical_coef=shares @ [member.clinical_coef for member in members],
            gene_coef=shares @ [member.gene_coef for member in members],
        )

    def thinned(self) -> "Stage":
        """Quicker, and nearly the same."""
        learners = [
            learner.thinned() if isinstance(learner, ForestLearner) else learner
            for learner in self.learners
        ]
        return replace(self, learners=learners)

    def risk(self, matrix: Array, n_jobs: int | None) -> Floats:
        parts = zip(self.blend, self.learners, strict=True)
        return np.sum([weight * learner.risk(matrix, n_jobs) for weight, learner in parts], axis=0)


@dataclass(frozen=True)
class RememberingStage(Stage):
    known: dict[int, tuple[Array, Floats]] = field(default_factory=dict)
    """By the identity of each matrix, which is held so that no other can take it."""

    def risk(self, matrix: Array, n_jobs: int | None) -> Floats:
        if id(matrix) not in self.known:
            self.known[id(matrix)] = matrix, super().risk(matrix, n_jobs)
        return self.known[id(matrix)][1]


def _has_enough_for_sparse(training: Training) -> bool:
    return bool(training.blocks) and training.outcome.risk_sets().n_informative >= _FEWEST_EVENTS


def _may_have_a_few_strong_genes(training: Training, held_out: Floats) -> bool:
    """A first look, which costs one pass over the genes where the sparse learner takes twenty."""
    if not _has_enough_for_sparse(training):
        return False
    sets = training.outcome.risk_sets()
    return evidence_for_a_few_genes(sets, held_out, JoinedBlocks(training.blocks)) > _LEAST_EVIDENCE


def blend_weights(outcome: Outcome, held_out: Floats) -> Floats:
    """The learners' weights, by stacking: a regression on their held-out risks.

    It has a slope for their mean, and a more heavily penalised departure from it for each learner.
    """
    n_learners = held_out.shape[1]
    sets = outcome.risk_sets()
    centred = sets.sorted(held_out) - held_out.mean(axis=0)
    x = np.column_stack([centred.mean(axis=1), centred])
    slope, slope_sd = _ODDS_SLOPE_PRIOR if isinstance(outcome, Response) else _HAZARD_SLOPE_PRIOR
    penalty = np.append(slope_sd, np.full(n_learners, _BLEND_SD)) ** -2
    coef = fit_cox(sets, x, penalty, offset=slope * x[:, 0]).coef
    even_weight = max(slope + coef[0], _LEAST_SLOPE) / n_learners
    weights = np.maximum(even_weight + coef[1:], _LEAST_WEIGHT)
    if n_learners == 1 or weights.min() > _LEAST_WEIGHT:
        return weights
    # The others had grown to make up for a negative weight, so their common slope is fitted again.
    shares = weights / weights.sum()
    return shares * blend_weights(outcome, held_out @ shares[:, None])
