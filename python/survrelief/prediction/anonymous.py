"""Takes the training patients' follow-up times out of a fitted estimator, so that it can be shared.

A fitted curve steps at each patient's event, and a forest's leaves list their patients' events. A
shared model has its curves on a grid of round times instead.
"""

import numpy as np

from survrelief.base.rounding import nearest_multiple, round_step
from survrelief.base.types import Floats
from survrelief.metrics.horizons import Horizon, yearly_times
from survrelief.models.chained import ChainedModels
from survrelief.models.cox.formula import FormulaCox
from survrelief.models.curves import SurvivalModel
from survrelief.models.ensemble.hybrid import HybridEnsemble
from survrelief.models.ensemble.learners import ForestLearner
from survrelief.models.forest.trees import TreeModel
from survrelief.models.hazards import ProportionalHazardsModel

_FEWEST_STEPS = 20
"""Enough that straight lines follow a curve, and too few to show when any one event was."""


def time_grid(horizons: list[Horizon], time_unit: str | None) -> Floats:
    """Even steps from 0 to the last horizon, with every horizon and every whole year."""
    end = horizons[-1].time
    step = float(round_step(end / _FEWEST_STEPS))
    named = [time for horizon in horizons for time in (horizon.time, horizon.evaluation_time)]
    even = nearest_multiple(np.arange(0, end, step), step)
    times = np.array([*even, *named, *yearly_times(horizons, time_unit).values()])
    return np.unique(times[times <= end])


def put_on_grid(estimator: SurvivalModel | ChainedModels, grid: Floats) -> None:
    """In place. Its curves stay exact at the grid's times."""
    if isinstance(estimator, ChainedModels):
        for model in estimator.models:
            put_on_grid(model, grid)
        return
    estimator.n_jobs = None  # The cores here say nothing of the machine that will load it.
    if isinstance(estimator, TreeModel):
        _put_leaves_on_grid(estimator, grid)
        return
    assert isinstance(estimator, ProportionalHazardsModel)
    grid = np.union1d(grid, getattr(estimator, "group_times_", []))
    if isinstance(estimator, FormulaCox) and estimator.competing_:
        grid = estimator.baselines_[0][0].times  # Its printed steps are round already.
    for cause in filter(None, (estimator, estimator.competing_)):
        cause.n_jobs = None
        cause.unique_times_ = grid
        cause.baselines_ = [[piece.on_grid(grid) for piece in part] for part in cause.baselines_]
        for stage in cause.stages_ if isinstance(cause, HybridEnsemble) else ():
            for learner in stage.learners:
                if isinstance(learner, ForestLearner):
                    _drop_leaf_curves(learner.forest)


def _put_leaves_on_grid(forest: TreeModel, grid: Floats) -> None:
    """Each step of a leaf's curve moves to the next time of the grid."""
    places = np.searchsorted(grid, forest.unique_times_[forest.is_event_time_])
    steps = places.clip(max=len(grid) - 1)[forest.trees_.step_time].astype(np.int32)
    forest.trees_ = forest.trees_._replace(step_time=steps)
    forest.unique_times_ = grid
    forest.is_event_time_ = np.ones(len(grid), dtype=bool)


def _drop_leaf_curves(forest: TreeModel) -> None:
    """The ensemble uses only each leaf's risk."""
    trees = forest.trees_
    forest.trees_ = trees._replace(
        leaf_start=np.zeros_like(trees.leaf_start),
        step_time=trees.step_time[:0].copy(),
        step_hazard=np.empty(0),
        step_competing=np.empty(0),
    )
    forest.unique_times_ = np.zeros(1)
    forest.is_event_time_ = np.zeros(1, dtype=bool)
    forest.n_jobs = None
