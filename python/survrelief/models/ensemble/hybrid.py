"""The default learner: a block-ridge Cox model blended with a forest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from survrelief._types import Array, Columns, Floats, Seed, Table
from survrelief.errors import DataError
from survrelief.models.cox.solver import fit_cox
from survrelief.models.ensemble.learners import ForestLearner, Learner, RidgeLearner, Training
from survrelief.models.hazards import ProportionalHazardsModel
from survrelief.outcome import Outcome
from survrelief.saved_state import saved

_BLEND_SD = 0.25
"""How far the data may be expected to move a weight from an even blend."""
_LEAST_SLOPE = 0.1
_LEAST_WEIGHT = 0.005
"""A held-out slope of zero or less is bad luck in a weak cohort. It must not reverse or erase the
order of the risks."""


_SLOPE_SD = 0.15
_DRIFT_SD = 0.7
"""Priors for an interval's predictor: about its own horizon's risk, and perhaps continuing how that
differs from the horizon's before. They decide it where the interval has few events."""


@saved("ensemble_stage", "learners blend")
@dataclass(frozen=True)
class Stage:
    """The learners of one horizon, fitted with follow-up cut there, and their weights."""

    learners: list[Learner]
    blend: Floats

    def risk(self, matrix: Array, n_jobs: int | None) -> Floats:
        parts = zip(self.blend, self.learners, strict=True)
        return np.sum([weight * learner.risk(matrix, n_jobs) for weight, learner in parts], axis=0)


@saved("hybrid_ensemble", "stages_ interval_weights_")
class HybridEnsemble(ProportionalHazardsModel):
    """Combines clinical variables with genes, without letting the genes dilute them.

    One half is a Cox model with a light ridge on smooth clinical terms and a heavy one on all
    genes, chosen by marginal likelihood. The other is a forest that tries clinical columns at every
    node. `predict` is their blend, as a log hazard ratio. The blend's weights and the baseline
    hazard come from each training patient's leave-one-out and out-of-bag risks, so the curves are
    calibrated for new patients. With few events, priors keep all of these choices near safe values.

    With ``horizons``, effects may change over time and each patient still has one curve. The blend
    is fitted up to each horizon, and the hazard between two horizons rests on both of their risks.

    Parameters
    ----------
    clinical : list of names or positions, or "all"
        The clinical columns. All others are genes; an empty list means genes only.
    random_state : int, optional
    horizons : list of times, optional
        Follow-up ends at the last one, and `predict` is the mean log hazard ratio until then.
    strata : name or position, optional
        A column whose levels each get a baseline hazard.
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
        horizons: Sequence[float] | None = None,
        strata: str | int | None = None,
        n_estimators: int = 300,
        learners: Sequence[type[Learner]] | None = None,
        categorical: Columns = None,
        n_jobs: int | None = None,
    ) -> None:
        self.clinical = clinical
        self.random_state = random_state
        self.horizons = horizons
        self.strata = strata
        self.n_estimators = n_estimators
        self.learners = learners
        self.categorical = categorical
        self.n_jobs = n_jobs

    def fit(self, X: Table, y: Any) -> Self:
        matrix, outcome = self._training_data(X, y)
        ends = self._ends()
        if not outcome.cut_at(ends[0]).event.any():
            raise DataError(f"Nobody has an event by the first horizon, {ends[0]:g}.")
        is_clinical = np.isin(
            np.arange(matrix.shape[1]), self._positions(self.clinical, "clinical")
        )
        is_clinical |= np.arange(matrix.shape[1]) == self.stratum_column_
        settings = (self.encoding_.n_levels, self.n_estimators, self.random_state, self.n_jobs)
        self.stages_ = []
        held_out = np.empty((len(matrix), len(ends)))
        for k, end in enumerate(ends):
            training = Training(
                matrix, outcome.cut_at(end).cause_specific(), is_clinical, *settings
            )
            fits = [kind.fit(training) for kind in self.learners or (RidgeLearner, ForestLearner)]
            risks = np.column_stack([risk for _, risk in fits])
            self.stages_.append(
                Stage([learner for learner, _ in fits], _blend(training.outcome, risks))
            )
            held_out[:, k] = risks @ self.stages_[k].blend
        self.interval_weights_ = _interval_weights(outcome, held_out, ends)
        self._learn_baselines(matrix, outcome, held_out @ self.interval_weights_, ends)
        others = outcome.cut_at(ends[-1]).of_competing()
        if others.event.any():
            self.competing_ = clone(self).set_params(horizons=None).fit(X, others)
        return self

    def predict_at_horizons(self, X: Table) -> Floats:
        """Rows x horizons: the mean log hazard ratio up to each."""
        return self._stage_risks(self._encode(X))

    @property
    def learners_(self) -> list[Learner]:
        return self.stages_[-1].learners

    @property
    def blend_(self) -> Floats:
        return self.stages_[-1].blend

    @property
    def gene_coef_(self) -> Floats:
        ridges = [learner for learner in self.learners_ if isinstance(learner, RidgeLearner)]
        if not ridges:
            raise AttributeError("gene_coef_ needs a RidgeLearner among the learners.")
        return ridges[0].gene_coef

    def shrink(self, slope: float, X: Table, y: Any) -> Self:
        """Scale the risks by a calibration slope from outside the training data ``X`` and ``y``."""
        self.stages_ = [replace(stage, blend=stage.blend * slope) for stage in self.stages_]
        matrix = self._encode(X)
        self._learn_baselines(matrix, Outcome.of(y), self._predictors(matrix), self._ends())
        return self

    def _ends(self) -> Floats:
        ends = np.asarray([np.inf] if self.horizons is None else self.horizons, dtype=float)
        if ends.ndim != 1 or not ends.size or not (np.diff(ends, prepend=0) > 0).all():
            raise ValueError(f"horizons must be increasing positive times, not {self.horizons!r}.")
        return ends

    def _risk(self, matrix: Array) -> Floats:
        return self.stages_[-1].risk(matrix, self.n_jobs)

    def _stage_risks(self, matrix: Array) -> Floats:
        return np.column_stack([stage.risk(matrix, self.n_jobs) for stage in self.stages_])

    def _predictors(self, matrix: Array) -> Floats:
        return np.einsum("ij,jk->ik", self._stage_risks(matrix), self.interval_weights_)


def _interval_weights(outcome: Outcome, held_out: Floats, ends: Floats) -> Floats:
    """Horizons x intervals: what each horizon's risk counts in each interval's log hazard ratio.

    A horizon's risk is about the mean effect until then, so the effect since the horizon before
    lies on the line through the two. A Cox fit of that interval alone says where.
    """
    weights = np.eye(len(ends))
    for k in range(1, len(ends)):
        rows = outcome.time > ends[k - 1]
        sets = outcome[rows].cut_at(ends[k]).risk_sets() if rows.any() else None
        if sets and sets.event.any():
            own, before = sets.sorted(held_out[rows][:, [k, k - 1]]).T
            x = np.column_stack([own, own - before])
            penalty = np.array([_SLOPE_SD, _DRIFT_SD]) ** -2
            slope, drift = fit_cox(sets, x - x.mean(axis=0), penalty, offset=own).coef
            weights[[k, k - 1], k] = 1 + slope + drift, -drift
    return weights


def _blend(outcome: Outcome, held_out: Floats) -> Floats:
    """A Cox fit of the learners' risks: a common slope, and a penalised departure for each."""
    sets = outcome.risk_sets()
    centred = sets.sorted(held_out) - held_out.mean(axis=0)
    x = np.column_stack([centred.mean(axis=1), centred])
    coef = fit_cox(sets, x, np.append(1, np.full(held_out.shape[1], _BLEND_SD**-2))).coef
    even = max(coef[0], _LEAST_SLOPE) / held_out.shape[1]
    return np.maximum(even + coef[1:], _LEAST_WEIGHT)
