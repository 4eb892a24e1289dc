"""An arm is some blocks, perhaps a selector, and a learner. Each is fitted and scored by fold."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

from survrelief._types import Indices
from survrelief.cohort import Cohort
from survrelief.evaluation.scoring import FoldScores, Tables
from survrelief.evaluation.splits import Split
from survrelief.horizons import Horizon
from survrelief.models.gene_ranks import GeneRanks
from survrelief.selection.filters import TrainingGenes

CLINICAL = "clinical"
COMBINED = "clinical+genes"
SIGNATURE = "clinical+signature"


@dataclass(frozen=True)
class Fold:
    """What a learner or a selector may know of its task. It must use only ``split.train``."""

    cohort: Cohort
    split: Split
    horizon: Horizon
    n_threads: int

    def ranked(self) -> Self:
        """With everyone's blocks as normal scores of their ranks among the training patients."""
        cohort = self.cohort
        for name, block in self.cohort.blocks.items():
            ranks = GeneRanks.fit(block.values[self.split.train])
            cohort = cohort.with_values(name, ranks.scores(block.values, self.n_threads))
        return replace(self, cohort=cohort)

    def training_genes(self) -> TrainingGenes:
        split = self.split
        return TrainingGenes(self.cohort, split.train, self.horizon, split.seed, self.n_threads)


@dataclass(frozen=True)
class Arm:
    """``model`` and ``feature_set`` name its rows in the scores and the predictions. The clinical
    variables are always among its features."""

    model: str
    feature_set: str
    learner: Callable[[Fold], Any] | None = None
    """Makes the unfitted estimator. None if the protocol has its own way of predicting."""
    blocks: tuple[str, ...] = ()
    selector: Callable[[Fold], Indices] | None = None
    """Chooses among the genes."""

    @property
    def labels(self) -> dict[str, str]:
        return {"model": self.model, "feature_set": self.feature_set}


def score_arms(fold: Fold, arms: Iterable[Arm]) -> Tables:
    split = fold.split
    horizon = fold.horizon
    outcome = fold.cohort.outcome[split.train].cut_at(horizon.time)
    scores = FoldScores(fold.cohort, split)
    for arm in arms:
        assert arm.learner
        cohort = fold.cohort.only(arm.blocks)
        if arm.selector:
            cohort = cohort.with_genes(arm.selector(fold))
        model = arm.learner(replace(fold, cohort=cohort))
        model.fit(cohort.features(split.train), outcome.to_array())
        test = cohort.features(split.test)
        survival = model.predict_survival_function(test, times=[horizon.evaluation_time])
        scores.add(horizon, arm.labels, model.predict(test), survival[:, 0])
    return scores.tables()
