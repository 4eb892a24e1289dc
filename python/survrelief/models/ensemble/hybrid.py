"""The default learner: a block-ridge Cox model blended with a forest."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from survrelief._types import Array, Columns, Floats, Seed, Table
from survrelief.models.cox.solver import fit_cox
from survrelief.models.curves import ProportionalHazardsModel
from survrelief.models.ensemble.learners import ForestLearner, Learner, RidgeLearner, Training
from survrelief.outcome import Outcome
from survrelief.saved_state import saved

_BLEND_SD = 0.25
"""How far the data may be expected to move a weight from an even blend."""
_LEAST_SLOPE = 0.1
_LEAST_WEIGHT = 0.005
"""A held-out slope of zero or less is bad luck in a weak cohort. It must not reverse or erase the
order of the risks."""


@saved("hybrid_ensemble", "learners_ blend_")
class HybridEnsemble(ProportionalHazardsModel):
    """Combines clinical variables with genes, without letting the genes dilute them.

    One half is a Cox model with a light ridge on smooth clinical terms and a heavy one on all
    genes, chosen by marginal likelihood. The other is a forest that tries clinical columns at every
    node. `predict` is their blend, as a log hazard ratio. The blend's weights and the baseline
    hazard come from each training patient's leave-one-out and out-of-bag risks, so the curves are
    calibrated for new patients. With few events, priors keep all of these choices near safe values.

    Parameters
    ----------
    clinical : list of names or positions, or "all"
        The clinical columns. All others are genes; an empty list means genes only.
    random_state : int, optional
    n_estimators : int
        Trees in the forest.
    learners : list of classes, optional
        What to blend in place of those two; each must fit the `Learner` protocol.
    categorical : list of names or positions
        Columns whose numbers are codes.
    n_jobs : int, optional
        Threads; by default, the cores that the process may use.

    Attributes
    ----------
    blend_ : ndarray
        The weight of each of ``learners_``: by default, the Cox half and the forest.
    gene_coef_ : ndarray
        The Cox half's log hazard ratio per standard deviation of each gene.
    """

    def __init__(
        self,
        clinical: Columns = (),
        random_state: Seed = None,
        *,
        n_estimators: int = 300,
        learners: Sequence[type[Learner]] | None = None,
        categorical: Columns = None,
        n_jobs: int | None = None,
    ) -> None:
        self.clinical = clinical
        self.random_state = random_state
        self.n_estimators = n_estimators
        self.learners = learners
        self.categorical = categorical
        self.n_jobs = n_jobs

    def fit(self, X: Table, y: Any) -> Self:
        matrix = self._learn_encoding(X)
        outcome = Outcome.for_training(y, len(matrix))
        training = Training(
            matrix,
            outcome,
            np.isin(np.arange(matrix.shape[1]), self._positions(self.clinical, "clinical")),
            self.encoding_.n_levels,
            self.n_estimators,
            self.random_state,
            self.n_jobs,
        )
        fits = [kind.fit(training) for kind in self.learners or (RidgeLearner, ForestLearner)]
        self.learners_ = [learner for learner, _ in fits]
        held_out = np.column_stack([risk for _, risk in fits])
        self.blend_ = _blend(outcome, held_out)
        self._learn_baseline(outcome, held_out @ self.blend_)
        return self

    @property
    def gene_coef_(self) -> Floats:
        ridges = [learner for learner in self.learners_ if isinstance(learner, RidgeLearner)]
        if not ridges:
            raise AttributeError("gene_coef_ needs a RidgeLearner among the learners.")
        return ridges[0].gene_coef

    def shrink(self, slope: float, X: Table, y: Any) -> Self:
        """Scale the risks by a calibration slope from outside the training data ``X`` and ``y``."""
        self.blend_ = self.blend_ * slope
        self._learn_baseline(Outcome.of(y), self.predict(X))
        return self

    def _risk(self, matrix: Array) -> Floats:
        parts = zip(self.blend_, self.learners_, strict=True)
        return np.sum(
            [weight * learner.risk(matrix, self.n_jobs) for weight, learner in parts], axis=0
        )


def _blend(outcome: Outcome, held_out: Floats) -> Floats:
    """A Cox fit of the learners' risks: a common slope, and a penalised departure for each."""
    sets = outcome.risk_sets()
    centred = sets.sorted(held_out) - held_out.mean(axis=0)
    x = np.column_stack([centred.mean(axis=1), centred])
    coef = fit_cox(sets, x, np.append(1, np.full(held_out.shape[1], _BLEND_SD**-2))).coef
    even = max(coef[0], _LEAST_SLOPE) / held_out.shape[1]
    return np.maximum(even + coef[1:], _LEAST_WEIGHT)
