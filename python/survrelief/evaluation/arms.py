"""An arm is some blocks, perhaps a selector, and a learner. Each is fitted and scored by fold."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from survrelief._types import Floats, Indices
from survrelief.cohort import Cohort
from survrelief.evaluation.scoring import FoldScores, Tables, predicted_curves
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
    horizons: list[Horizon]
    n_threads: int

    @property
    def horizon(self) -> Horizon:
        return self.horizons[-1]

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
    spans_horizons: bool = False
    """Whether one fit serves all of a fold's horizons. Otherwise there is one for each."""

    @property
    def labels(self) -> dict[str, str]:
        return {"model": self.model, "feature_set": self.feature_set}


def score_arms(fold: Fold, arms: Iterable[Arm]) -> Tables:
    scores = FoldScores(fold.cohort, fold.split)
    for arm in arms:
        for horizons in [fold.horizons] if arm.spans_horizons else [[h] for h in fold.horizons]:
            risks, curves = _predictions(replace(fold, horizons=horizons), arm)
            for horizon, risk, own in zip(horizons, risks, curves, strict=True):
                scores.add(horizon, arm.labels, risk, own)
    return scores.tables()


def _predictions(fold: Fold, arm: Arm) -> tuple[Floats, Floats]:
    assert arm.learner
    cohort = fold.cohort.only(arm.blocks)
    if arm.selector:
        cohort = cohort.with_genes(arm.selector(fold))
    outcome = cohort.outcome.cut_at(fold.horizon.time)
    train = fold.split.train[outcome.is_ever_at_risk[fold.split.train]]
    model = arm.learner(replace(fold, cohort=cohort))
    has_competing = bool(cohort.outcome.competing.any())
    knows_causes = hasattr(model, "predict_cumulative_incidence")
    y = (outcome if knows_causes else outcome.cause_specific())[train].to_array()
    model.fit(cohort.features(train), y)
    test = cohort.features(fold.split.test)
    risks = model.predict_at_horizons(test).T if arm.spans_horizons else model.predict(test)[None]
    if has_competing and not knows_causes:  # One minus its survival would overstate the risk.
        return risks, np.full((len(risks), 2, len(test)), np.nan)
    return risks, predicted_curves(model, test, fold.horizons, has_competing)
