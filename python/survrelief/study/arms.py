"""An arm is some blocks, perhaps a selector, and a learner. Each is fitted and scored by fold."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np

from survrelief.base.types import Floats, Indices, Table
from survrelief.metrics.horizons import Horizon
from survrelief.models.encoding import TableEstimator
from survrelief.models.gene_ranks import GeneRanks
from survrelief.models.gene_space import BlockTable, GeneSpace
from survrelief.models.hazards import ProportionalHazardsModel
from survrelief.prepare.cohort import Cohort
from survrelief.readers.blocks import GENES, Block
from survrelief.selection.training_genes import Prepared, TrainingGenes
from survrelief.study.scoring import FoldScores, Predicted, Tables
from survrelief.study.splits import Split, inner_splits

CLINICAL = "clinical"
COMBINED = "clinical+genes"
SIGNATURE = "clinical+signature"
_INNER_FOLDS = 3
_Part = TypeVar("_Part")


@dataclass(frozen=True)
class Fold:
    """What a learner or a selector may know of its task. It must use only ``split.train``."""

    cohort: Cohort
    split: Split
    horizons: list[Horizon]
    n_threads: int
    unranked: Cohort | None = None
    ranks: dict[str, GeneRanks] = field(default_factory=dict)
    _done: dict[Any, Any] = field(default_factory=dict)
    """Whatever one arm has prepared of the training patients, for the others."""

    @property
    def horizon(self) -> Horizon:
        return self.horizons[-1]

    def ranked(self) -> Self:
        """With everyone's blocks as normal scores of their ranks among the training patients."""
        cohort = self.cohort
        ranks = {}
        for name, block in self.cohort.blocks.items():
            ranks[name] = GeneRanks.fit(block.values, self.split.train)
            cohort = cohort.with_values(name, ranks[name].scores(block.values, self.n_threads))
        return replace(self, cohort=cohort, unranked=self.cohort, ranks=ranks, _done={})

    def joined(self, names: tuple[str, ...]) -> "Fold":
        """With those blocks side by side as the genes, for a selector to choose among them all."""

        def make() -> "Fold":
            blocks = [self.cohort.blocks[name] for name in names]
            values = np.hstack([block.values for block in blocks])
            genes = Block(values, np.concatenate([block.names for block in blocks]))
            cohort = replace(self.cohort, blocks={GENES: genes})
            return replace(self, cohort=cohort, unranked=None, ranks={}, _done={})

        return replace(self.once((Block, names), make), horizons=self.horizons)

    def once(self, key: Any, make: Callable[[], _Part]) -> _Part:
        if key not in self._done:
            self._done[key] = make()
        return self._done[key]

    def space(self, block: str) -> GeneSpace:
        """Of the training patients."""
        values = self.cohort.blocks[block].values
        return self.once(block, lambda: GeneSpace(values, self.n_threads, self.split.train))

    def training_genes(self) -> TrainingGenes:
        split = self.split
        prepared = self.once(
            Prepared,
            lambda: Prepared(
                self.cohort, split.train, self.space(GENES), split.seed, self.n_threads
            ),
        )
        return self.once(self.horizon, lambda: TrainingGenes(prepared, self.horizon))

    def inner(self) -> list[tuple[TrainingGenes, Indices]]:
        """Each inner fold's training patients, and its held-out rows. Ranks and scales are free of
        the outcome, so they are the outer fold's."""

        def make() -> list[tuple[TrainingGenes, Indices]]:
            splits = inner_splits(self.cohort, [self.horizon], self.split, _INNER_FOLDS)
            return [(self.training_genes().among(s.train, s.seed), s.test) for s in splits]

        return self.once((Split, self.horizon), make)


def _without_gaps(score: Floats, split: Split) -> Floats:
    """A learner would take who lacks a score for part of the signature. So a training patient who
    does gets a random other's, and a held-out one the training patients' median."""
    is_missing = np.isnan(score)
    known = score[split.train[~is_missing[split.train]]]
    if not len(known):
        return score
    filled = np.where(is_missing, np.median(known), score)
    gaps = split.train[is_missing[split.train]]
    filled[gaps] = np.random.default_rng(split.seed).choice(known, len(gaps))
    return filled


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
    """Chooses among the features of all its blocks, which it sees as one block of genes."""
    spans_horizons: bool = False
    """Whether one fit serves all of a fold's horizons. Otherwise there is one for each."""
    is_last_horizon_only: bool = False
    known: str | None = None
    """A published signature, which joins the clinical variables."""
    uses_ranks: bool = True

    @property
    def labels(self) -> dict[str, str]:
        return {"model": self.model, "feature_set": self.feature_set}

    def features(self, fold: Fold) -> Cohort:
        cohort = fold.cohort if self.uses_ranks or fold.unranked is None else fold.unranked
        cohort = cohort.only(self.blocks)
        if self.selector:
            cohort = cohort.with_genes(self.selector(fold))
        if self.known:
            score = _without_gaps(cohort.known[self.known].scores(fold.split.train), fold.split)
            cohort = replace(
                cohort, clinical=cohort.clinical.assign(**{f"known: {self.known}": score})
            )
        return cohort

    def fit(self, fold: Fold) -> tuple[Any, Callable[[Indices], Table]]:
        """The fitted model, and what gives its ``X`` for some rows. It is None if the arm has no
        features."""
        assert self.learner
        if self.selector and len(self.blocks) > 1:
            return replace(self, blocks=(GENES,)).fit(fold.joined(self.blocks))
        cohort = self.features(fold)
        if not len(cohort.feature_names()):
            return None, cohort.features
        model = self.learner(replace(fold, cohort=cohort))
        outcome = cohort.outcome.cut_at(fold.horizon.time)
        train = fold.split.train
        y: Any = outcome[train]
        if not isinstance(model, ProportionalHazardsModel):
            train = train[outcome.is_ever_at_risk[train]]
            knows_causes = hasattr(model, "predict_cumulative_incidence")
            y = (outcome if knows_causes else outcome.cause_specific())[train].to_array()

        def table(rows: Indices) -> Table:
            if not isinstance(model, TableEstimator) or model.categorical is not None:
                return cohort.features(rows)
            is_shared = rows is fold.split.train and self.uses_ranks and not self.selector
            blocks = {
                name: fold.space(name) if is_shared else GeneSpace(block.values, rows=rows)
                for name, block in cohort.blocks.items()
            }
            return BlockTable(cohort.clinical.iloc[rows], blocks, cohort.feature_names())

        return model.fit(table(train), y), table


def score_arms(fold: Fold, arms: Iterable[Arm]) -> Tables:
    scores = FoldScores(fold.cohort, fold.split)
    has_competing = bool(fold.cohort.outcome.competing.any())
    for arm in arms:
        wanted = fold.horizons[-1:] if arm.is_last_horizon_only else fold.horizons
        for horizons in [wanted] if arm.spans_horizons else [[horizon] for horizon in wanted]:
            model, table = arm.fit(replace(fold, horizons=horizons))
            predicted = Predicted.of(model, table(fold.split.test), horizons, has_competing)
            for k, horizon in enumerate(horizons):
                scores.add(horizon, arm.labels, *predicted.at(k))
    return scores.tables()
