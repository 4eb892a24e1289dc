"""The default learner: a block-ridge Cox model, a forest and, where it helps, a sparse model."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from survrelief.base.errors import DataError
from survrelief.base.saved_state import saved
from survrelief.base.threads import blas_threads_for
from survrelief.base.types import Array, Columns, Flags, Floats, Indices, Seed, Table
from survrelief.data.outcome import Outcome
from survrelief.data.response import Response
from survrelief.models.cox.solver import fit_cox
from survrelief.models.ensemble.block_model import BlockModel
from survrelief.models.ensemble.learners import (
    ForestLearner,
    Learner,
    SparseLearner,
    Training,
    for_each_term,
)
from survrelief.models.ensemble.population import N_REFITTED, Population, refit
from survrelief.models.ensemble.stage import RememberingStage, Stage, blend_weights
from survrelief.models.gene_space import BlockTable
from survrelief.models.hazards import risk_thirds
from survrelief.models.lazy_matrix import Matrix

_SLOPE_SD = 0.15
_DRIFT_SD = 0.7
"""Prior standard deviations for the two coefficients of `_interval_weights`. They keep an interval
with few events near the risk of the horizon at its end."""


@saved("hybrid_ensemble", "stages_ interval_weights_", optional="n_trained_strata_")
class HybridEnsemble(BlockModel):
    """Combines clinical variables with genes, without letting the genes dilute them.

    It blends a Cox model, with a light ridge on smooth clinical terms and a heavy one on all genes,
    and a forest that tries clinical columns at every node. A sparse Cox model, for a few strong
    genes among many, joins them if it improves their held-out risks, and can take nearly all the
    weight. `predict` is the blend, as a log hazard ratio. The weights and the baseline hazard come
    from each training patient's held-out risks (leave-one-out, out-of-bag and of inner folds), so
    the curves are calibrated for new patients. With few events, priors keep all of these choices
    near safe values.

    With ``horizons``, effects may change over time and each patient still has one curve. The blend
    is fitted up to each horizon, and the hazard between two horizons rests on both of their risks.

    Parameters
    ----------
    clinical : list of names or positions, or "all"
        The clinical columns. All others are genes; an empty list means genes only.
    random_state : int, optional
    blocks : dict, optional
        Names for sets of the other columns, such as mutations, that each get a penalty of their
        own. The rest are one more block, which comes first. The forest takes only the first block,
        since more dilute it. A patient may lack a whole block.
    horizons : list of times, optional
        Follow-up ends at the last one, and `predict` is the mean log hazard ratio until then.
    strata : name or position, optional
        A column whose levels each get a baseline hazard.
    n_estimators : int
        Trees in the forest.
    learners : list of classes, optional
        What to blend in place of those three; each must fit the `Learner` protocol.
    categorical : list of names or positions
        Columns whose numbers are codes.
    n_jobs : int, optional
        Threads; by default, the cores that the process may use.

    Attributes
    ----------
    blend_ : ndarray
        The weight of each of ``learners_``: by default, the ridge, the forest and, if it joined
        them, the sparse model.
    gene_coef_ : ndarray
        Each gene's log hazard ratio per standard deviation: the ridge's, or its mean with the
        sparse model's by their weights.
    risk_cuts_ : ndarray
        For each horizon, the two risks that part the training patients' held-out ones into thirds.
        With strata they are cumulative incidences, since a hazard ratio leaves out the stratum.
    """

    def __init__(
        self,
        clinical: Columns = (),
        random_state: Seed = None,
        *,
        blocks: Mapping[str, Columns] | None = None,
        horizons: Sequence[float] | None = None,
        strata: str | int | None = None,
        n_estimators: int = 300,
        learners: Sequence[type[Learner]] | None = None,
        categorical: Columns = None,
        n_jobs: int | None = None,
    ) -> None:
        self.clinical = clinical
        self.random_state = random_state
        self.blocks = blocks
        self.horizons = horizons
        self.strata = strata
        self.n_estimators = n_estimators
        self.learners = learners
        self.categorical = categorical
        self.n_jobs = n_jobs

    def fit(self, X: Table, y: Any) -> Self:
        training = self._checked_training(X, y)
        for model, outcome in self._causes(training.outcome):
            held_out = model._fit_stages(replace(training, outcome=outcome))
            model.interval_weights_ = _interval_weights(outcome, held_out, model._ends())
            model._calibrate(training.matrix, outcome, held_out, training.matrix)
        return self

    def fit_to_sample(self, X: BlockTable, population: Population) -> Self:
        """Fit to a case-cohort sample, with absolute risks that are those of the ``population``.

        A sample that is rich in cases orders patients as the population would, but flattens their
        hazard ratios. So the blend's slope is learned again with the sample weighted. The sparse
        learner's best genes are weighed again in everyone. The baselines come from everyone's
        held-out risks, which outside the sample are plain predictions.

        The slope cannot come from those too. It would set the cases' held-out risks, which use
        fewer genes, against the spread of the others' plain ones, and come out too low.
        """
        n_sampled = len(X)
        training = self._checked_training(X, population.outcome[:n_sampled])
        causes = self._causes(population.outcome)
        everyone = self._lazy_matrix(population.table)
        clinical = everyone[:, : X.clinical.shape[1]]
        is_refitted = len(X.columns) - X.clinical.shape[1] > N_REFITTED
        slabs = []
        for model, outcome in causes:
            seen = self._stratified(outcome[:n_sampled], training.matrix)
            rows = population.weighted_rows()
            if model is not self:  # Without those drawn for the event, the sample is a random one.
                seen = _never_at_risk(seen, training.outcome.event & ~population.is_in_subcohort)
                rows = np.arange(n_sampled)
            held_out = model._fit_stages(
                replace(training, outcome=seen), is_refitted and model is self
            )
            held_out *= model._rescale_stages(seen, held_out, rows)
            if is_refitted and model is self:
                held_out += self._refit_stages(
                    training, everyone, self._stratified(outcome, clinical)
                )
            model.interval_weights_ = _interval_weights(seen[rows], held_out[rows], model._ends())
            slabs.append([held_out])
        for places in population.slabs:
            matrix = everyone[places]
            for (model, _), of_cause in zip(causes, slabs, strict=True):
                risks = [stage.thinned().risk(matrix, self.n_jobs) for stage in model.stages_]
                of_cause.append(np.column_stack(risks))
        typical = np.flatnonzero(population.is_in_subcohort)
        for (model, outcome), of_cause in zip(causes, slabs, strict=True):
            model.unique_times_ = np.unique(outcome.time)
            held_out = np.vstack(of_cause)
            model._calibrate(clinical, outcome, held_out, training.matrix, typical)
        return self

    def _refit_stages(self, training: Training, everyone: Matrix, outcome: Outcome) -> Floats:
        """`refit` each stage's sparse learner. Returns the shift in each stage's mean risk."""
        shifts = np.zeros(len(self.stages_))
        for k, (stage, end) in enumerate(zip(self.stages_, self._ends(), strict=True)):
            *others, last = stage.learners
            if isinstance(last, SparseLearner):
                found = refit(last, training.blocks, everyone, outcome.cut_at(end).cause_specific())
                self.stages_[k] = replace(stage, learners=[*others, found.learner])
                shifts[k] = stage.blend[-1] * found.shift
        return shifts

    def _rescale_stages(self, outcome: Outcome, held_out: Floats, rows: Indices) -> Floats:
        """Multiply each blend by the slope of its held-out risks in these ``rows``, which may
        repeat, over their slope in all rows as they are. Returns those factors."""
        factors = np.empty(len(self.stages_))
        for k, (stage, end) in enumerate(zip(self.stages_, self._ends(), strict=True)):
            until_end = outcome.cut_at(end).cause_specific()
            mean_risk = held_out[:, [k]] / stage.blend.sum()
            (factors[k],) = blend_weights(until_end[rows], mean_risk[rows]) / blend_weights(
                until_end, mean_risk
            )
            self.stages_[k] = replace(stage, blend=stage.blend * factors[k])
        return factors

    def _training_matrix(self, X: BlockTable) -> Any:
        """The default learners find the genes in the blocks. A user's may need an array."""
        return self._block_matrix(X) if self.learners else self._lazy_matrix(X)

    def _checked_training(self, X: Table, y: Any) -> Training:
        matrix, outcome = self._training_data(X, y)
        ends = self._ends()
        if isinstance(outcome, Response) and len(ends) > 1:
            raise DataError("A yes/no outcome has no follow-up to divide at several horizons.")
        if not outcome.cut_at(ends[0]).event.any():
            raise DataError(f"Nobody has an event by the first horizon, {ends[0]:g}.")
        return self._training_set(X, matrix, outcome)

    def _causes(self, outcome: Outcome) -> list[tuple[Self, Outcome]]:
        """The model and the outcome of each cause. Any ``competing_`` one is made here, and comes
        first, since the event's incidence needs it."""
        competing_outcome = outcome.cut_at(self._ends()[-1]).of_competing()
        if not competing_outcome.event.any():
            return [(self, outcome)]
        self.competing_ = competing = copy(self).set_params(horizons=None)
        return [(competing, competing_outcome), (self, outcome)]

    def _fit_stages(self, training: Training, is_refitted: bool = False) -> Floats:
        """Fit a stage for each horizon. Returns the held-out risks, as rows x horizons."""
        ends = self._ends()
        self.stages_ = []
        held_out = np.empty((len(training.matrix), len(ends)))
        for k, end in enumerate(ends):
            until_end = replace(training, outcome=training.outcome.cut_at(end).cause_specific())
            with blas_threads_for(len(held_out)):
                stage, held_out[:, k] = Stage.fit(until_end, self.learners, is_refitted)
            self.stages_.append(stage)
        return held_out

    def _calibrate(
        self,
        clinical: Array,
        outcome: Outcome,
        held_out: Floats,
        matrix: Array,
        typical: Indices | None = None,
    ) -> None:
        """Learn the baselines and the risk groups from the ``held_out`` risks.

        Of every row, only the leading ``clinical`` columns are needed. ``matrix`` has all columns
        of the first rows, of which the ``typical`` ones, or else all, stand for everyone.
        """
        ends = self._ends()
        predictors = held_out @ self.interval_weights_
        self._learn_baselines(clinical, outcome, predictors, ends)
        self.risk_cuts_ = risk_thirds(held_out)
        if self.stratum_column_ is not None and typical is not None:
            matrix, predictors = matrix[typical], predictors[typical]
        self._cut_strata_by_incidence(matrix, outcome, predictors, ends)

    def for_one_table(self) -> Self:
        """A copy that finds the risks of a `BlockTable` once, for all that is predicted of it."""
        model = copy(self)
        model.stages_ = [RememberingStage(stage.learners, stage.blend) for stage in self.stages_]
        if isinstance(self.competing_, HybridEnsemble):
            model.competing_ = self.competing_.for_one_table()
        return model

    def gene_scores(self, X: Table) -> Floats | None:
        """Rows x horizons: the genes' terms by ``gene_coef_``, which no clinical value enters."""
        if not hasattr(self, "gene_coef_") or not self.gene_coef_.size:
            return None
        matrix = self._encode(X)
        return np.column_stack(
            [stage.cox_part.gene_score(matrix, self.n_jobs) for stage in self.stages_]
        )

    def gene_sizes(self) -> pd.Series:
        """The absolute values of ``gene_coef_``, by column."""
        cox = self.stages_[-1].cox_part
        names = for_each_term(self._column_names()[~cox.is_clinical], cox.gene_levels)
        return pd.Series(np.abs(cox.gene_coef), names)

    def _contributions(self, matrix: Array) -> tuple[Floats, float]:
        matrix = self._for_learners(matrix)
        parts = np.zeros(matrix.shape)
        expected = 0.0
        for weight, learner in zip(self.blend_, self.learners_, strict=True):
            if not hasattr(learner, "contributions"):
                raise DataError(f"The learner {type(learner).__name__} gives no contributions.")
            learner_parts, learner_expected = learner.contributions(matrix, self.n_jobs)
            parts += weight * learner_parts
            expected += weight * learner_expected
        return parts, expected

    def _count_background(self, matrix: Array) -> None:
        for learner in self.learners_:
            if isinstance(learner, ForestLearner):
                learner.count_background(matrix)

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
        return self.stages_[-1].cox_part.gene_coef

    def shrink(self, slope: float, X: Table, y: Any) -> Self:
        """Scale the risks by a calibration slope from outside the training data ``X`` and ``y``."""
        self.stages_ = [replace(stage, blend=stage.blend * slope) for stage in self.stages_]
        self.risk_cuts_ = self.risk_cuts_ * slope
        matrix = self._encode(X)
        outcome = Outcome.of(y)
        predictors = self._predictors(matrix)
        self._learn_baselines(matrix, outcome, predictors, self._ends())
        self._cut_strata_by_incidence(matrix, outcome, predictors, self._ends())
        return self

    def _ends(self) -> Floats:
        """The end of each interval of follow-up: the horizons, checked."""
        ends = np.asarray([np.inf] if self.horizons is None else self.horizons, dtype=float)
        if ends.ndim != 1 or not ends.size or not (np.diff(ends, prepend=0) > 0).all():
            raise ValueError(f"horizons must be increasing positive times, not {self.horizons!r}.")
        return ends

    def _risk(self, matrix: Array) -> Floats:
        return self.stages_[-1].risk(self._for_learners(matrix), self.n_jobs)

    def _for_learners(self, matrix: Array) -> Array:
        """A stratum that an update added has a baseline, but is as unknown to them as before."""
        is_added = self._strata(matrix) >= getattr(self, "n_trained_strata_", np.inf)
        if is_added.any():
            matrix = matrix.astype(np.result_type(matrix, np.float32))
            matrix[is_added, self.stratum_column_] = np.nan
        return matrix

    def _stage_risks(self, matrix: Array) -> Floats:
        matrix = self._for_learners(matrix)
        return np.column_stack([stage.risk(matrix, self.n_jobs) for stage in self.stages_])

    def _predictors(self, matrix: Array) -> Floats:
        # Unlike BLAS, einsum rounds a row alike whatever other rows come with it.
        return np.einsum("ij,jk->ik", self._stage_risks(matrix), self.interval_weights_)


def _never_at_risk(outcome: Outcome, is_left_out: Flags) -> Outcome:
    """With those patients censored as they enter."""
    entry = 0.0 if outcome.entry is None else outcome.entry
    time = np.where(is_left_out, entry, outcome.time)
    return replace(outcome, time=time, event=outcome.event & ~is_left_out, other_cause=None)


def _interval_weights(outcome: Outcome, held_out: Floats, ends: Floats) -> Floats:
    """Horizons x intervals: what each horizon's risk counts in each interval's log hazard ratio.

    A horizon's risk r[k] is about the mean effect until then, so the effect since the horizon
    before lies on the line through r[k - 1] and r[k]. A ridge Cox fit of that interval alone finds
    it as (1 + slope) r[k] + drift (r[k] - r[k - 1]).
    """
    weights = np.eye(len(ends))
    for k in range(1, len(ends)):
        is_followed = outcome.time > ends[k - 1]
        interval = outcome[is_followed].cut_at(ends[k])
        if not interval.event.any():
            continue
        sets = interval.risk_sets()
        risk, earlier_risk = sets.sorted(held_out[is_followed][:, [k, k - 1]]).T
        x = np.column_stack([risk, risk - earlier_risk])
        penalty = np.array([_SLOPE_SD, _DRIFT_SD]) ** -2
        slope, drift = fit_cox(sets, x - x.mean(axis=0), penalty, offset=risk).coef
        weights[k, k] = 1 + slope + drift
        weights[k - 1, k] = -drift
    return weights
