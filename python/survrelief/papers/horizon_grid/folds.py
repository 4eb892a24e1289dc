"""The grid's tasks: every setting on one split, and the rankings on all patients."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survrelief.base.records import Tables
from survrelief.base.types import Floats, Indices
from survrelief.metrics.horizons import Horizon
from survrelief.models.chained import ChainedModels
from survrelief.models.cox.model import CoxPH, light_ridge
from survrelief.models.curves import SurvivalModel
from survrelief.models.encoding import beside_genes, encode_levels
from survrelief.models.forest.model import RandomSurvivalForest
from survrelief.models.three_levels import (
    ChainedImputer,
    Preparation,
    binned,
    level_edges,
    shared_edges,
    three_levels,
)
from survrelief.papers.horizon_grid.options import GridOptions, HorizonGridOptions
from survrelief.prediction.model import StudyModel
from survrelief.prepare.cohort import Cohort
from survrelief.selection.labels import class_labels
from survrelief.selection.relief import ReliefF
from survrelief.study.scoring import FoldScores, predicted_curves
from survrelief.study.splits import Split

CLINICAL_ONLY = "Clinical_Only"
CLINICAL_GENE = "Clinical_Gene"


@dataclass(frozen=True)
class Grid:
    options: GridOptions
    horizons: list[Horizon]
    clinical_sets: dict[str, pd.DataFrame]
    """Clinical_Only, then each feature set of the config."""

    def added_genes(self) -> list[int]:
        """Method 2's number of genes at each size."""
        n_clinical = self.clinical_sets[CLINICAL_ONLY].shape[1]
        return self.options.added_genes or [
            max(1, size - n_clinical) for size in self.options.sizes
        ]


class Prepared:
    """All patients' features, prepared as the training rows dictate."""

    def __init__(self, cohort: Cohort, grid: Grid, train: Indices, n_threads: int) -> None:
        self.cohort = cohort
        self.grid = grid
        self.train = train
        self.n_threads = n_threads
        self.sets = {
            name: binned(ChainedImputer.fit(table.iloc[train])(table), grid.options.bins)
            for name, table in grid.clinical_sets.items()
        }
        self.clinical = self.sets[CLINICAL_ONLY]
        genes = cohort.expression.values
        self.genes = three_levels(genes, level_edges(genes, train))

    def weights(self, horizon: Horizon) -> dict[int, Floats]:
        """Relief weights by method: 1 weighs clinical variables and genes together, 2 genes
        alone."""
        labels = class_labels(self.cohort, horizon, learned_on=self.train)
        rows = self.train[~np.isnan(labels[self.train])]
        clinical, n_levels = encode_levels(self.clinical)
        genes = self.genes[rows]
        both = beside_genes(clinical[rows], genes)
        is_nominal = np.append(n_levels > 0, np.ones(genes.shape[1], dtype=bool))
        weights = {}
        for method, x in ((1, both), (2, genes)):
            selector = ReliefF(
                1, self.grid.options.neighbors, is_nominal[-x.shape[1] :], self.n_threads
            )
            weights[method] = selector.fit(x, labels[rows]).feature_importances_
        return weights

    def settings(self, horizon: Horizon) -> Iterator[tuple[dict[str, str | int], pd.DataFrame]]:
        """Each setting's labels and features. Method and size are 0 where no genes are selected."""
        for name, table in self.sets.items():
            if table.shape[1]:
                yield {"feature_set": name, "method": 0, "size": 0}, table
        together, alone = (np.argsort(-w, kind="stable") for w in self.weights(horizon).values())
        k = self.clinical.shape[1]
        for size, n_added in zip(self.grid.options.sizes, self.grid.added_genes(), strict=True):
            best = np.sort(together[:size])
            for method, clinical, genes in (
                (1, best[best < k], best[best >= k] - k),
                (2, np.arange(k), alone[:n_added]),
            ):
                levels = pd.DataFrame(
                    self.genes[:, genes].astype(float),
                    self.clinical.index,
                    self.cohort.expression.names[genes],
                )
                table = pd.concat([self.clinical.iloc[:, clinical], levels], axis="columns")
                yield {"feature_set": CLINICAL_GENE, "method": method, "size": size}, table


def _estimator(
    name: str, train: pd.DataFrame, options: GridOptions, seed: int, n_threads: int | None
) -> CoxPH | RandomSurvivalForest:
    if name == "cox":
        # The paper's Cox model has no shrinkage; this is only enough to keep it finite.
        return CoxPH(0.01 * light_ridge(train), n_jobs=n_threads)
    return RandomSurvivalForest(
        options.trees,
        min_samples_leaf=1,
        min_samples_split=2,
        min_deaths_leaf=options.min_deaths_leaf,
        n_jobs=n_threads,
        random_state=seed,
    )


def fit_split(cohort: Cohort, n_threads: int, grid: Grid, split: Split, is_inner: bool) -> Tables:
    prepared = Prepared(cohort, grid, split.train, n_threads)
    endpoint = cohort.endpoint
    scores = FoldScores(cohort, split, endpoint)
    for horizon in grid.horizons:
        outcome = endpoint.at(horizon, split.train)
        for labels, table in prepared.settings(horizon):
            train = table.iloc[split.train]
            test = table.iloc[split.test]
            for name in ("cox", "forest"):
                model = _estimator(name, train, grid.options, split.seed, n_threads)
                model.fit(train, outcome)
                # The area under survival would count competing events too.
                risk = (
                    model.predict(test)
                    if endpoint.has_competing_events
                    else -model.predict_rmst(test, horizon.time)
                )
                curves = None if is_inner else predicted_curves(model, test, [horizon], endpoint)[0]
                scores.add(horizon, {"model": name} | labels, risk, curves)
    return {"inner_scores": scores.tables()["scores"]} if is_inner else scores.tables()


def refit(
    cohort: Cohort, grid: Grid, options: HorizonGridOptions, choices: list[tuple[str, list[str]]]
) -> StudyModel:
    """On all patients, from each horizon's model name and features."""
    chosen = [name for _, names in choices for name in names]
    selected = cohort.with_genes(np.flatnonzero(pd.Index(cohort.expression.names).isin(chosen)))
    edges = shared_edges(selected.expression.values)
    preparation = Preparation(ChainedImputer.fit(cohort.clinical), dict(grid.options.bins), edges)
    table = preparation(selected.X)
    estimators: list[SurvivalModel] = []
    for horizon, (name, features) in zip(grid.horizons, choices, strict=True):
        model = _estimator(name, table[features], grid.options, options.seed, options.jobs)
        estimators.append(model.fit(table[features], cohort.endpoint.at(horizon)))
    chained = ChainedModels([horizon.time for horizon in grid.horizons], estimators)
    return StudyModel.of(cohort, grid.horizons, chained, preparation=preparation)


def rank_everyone(cohort: Cohort, n_threads: int, grid: Grid) -> Tables:
    """The top features on all patients, by horizon and method."""
    prepared = Prepared(cohort, grid, np.arange(len(cohort)), n_threads)
    names = np.append(prepared.clinical.columns.to_numpy(dtype=object), cohort.expression.names)
    lists = []
    for horizon in grid.horizons:
        for method, weights in prepared.weights(horizon).items():
            best = np.argsort(-weights, kind="stable")[
                : max(*grid.options.sizes, *grid.added_genes())
            ]
            column = best + len(names) - len(weights)
            kind = np.where(column < prepared.clinical.shape[1], "clinical", "gene")
            ranked = {
                "rank": np.arange(1, len(best) + 1),
                "feature": names[column],
                "kind": kind,
                "weight": weights[best],
            }
            lists.append(pd.DataFrame({"horizon": horizon.time, "method": method} | ranked))
    return {"top_features": pd.concat(lists, ignore_index=True)}
