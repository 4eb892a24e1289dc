"""The default protocol: do the genes improve on the clinical variables?"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from survrelief._types import Array, Indices
from survrelief.data.cohort import Cohort
from survrelief.estimators.cox import CoxPH
from survrelief.estimators.forest import RandomSurvivalForest
from survrelief.estimators.hybrid import HybridEnsemble
from survrelief.estimators.relief import ReliefF
from survrelief.outcome import status_at
from survrelief.study.config import StudyConfig
from survrelief.study.horizons import Horizon, parse_horizons
from survrelief.study.reference import ReferenceModel, scikit_survival
from survrelief.study.runner import Tables, Task
from survrelief.study.scoring import FoldScores
from survrelief.study.splits import Split, survival_splits
from survrelief.study.tabular import light_ridge
from survrelief.study.verdict import gain_sentence, gain_summary

CLINICAL, COMBINED = "clinical", "clinical+genes"
_RELIEF_GENES = 50


class AddedValue:
    def __init__(self, cohort: Cohort, config: StudyConfig) -> None:
        self.cohort, self.config = cohort, config
        self.horizons = parse_horizons(config.horizons, config.time_unit, cohort.time)
        self.splits = survival_splits(cohort, self.horizons, config)
        if config.reference:
            scikit_survival("ensemble")

    def tasks(self) -> list[Task]:
        return [
            Task(fit_fold, {"split": s, "horizon": h, "reference": self.config.reference})
            for h in self.horizons
            for s in self.splits
        ]

    def summarize(self, tables: Tables) -> tuple[dict[str, Any], Tables]:
        scores = tables["scores"]
        rows = [self._compare(h, scores[scores["horizon"] == h.time]) for h in self.horizons]
        return {
            "horizons": rows,
            "answer": [gain_sentence(row, self.cohort) for row in rows],
        }, tables

    def _compare(self, horizon: Horizon, scores: pd.DataFrame) -> dict[str, Any]:
        hybrid = scores[scores["model"] == "hybrid"].groupby("feature_set")["c_harrell"]
        c = {name: folds.to_numpy() for name, folds in hybrid}
        clinical = c.get(CLINICAL, np.full(len(self.splits), 0.5))
        combined = c.get(COMBINED, clinical)
        return gain_summary(
            self.cohort, horizon, clinical, combined, self.config.n_folds, len(self.horizons)
        )


def fit_fold(
    cohort: Cohort, n_threads: int, split: Split, horizon: Horizon, reference: Sequence[str] = ()
) -> Tables:
    y = cohort.outcome(split.train, horizon.time)
    scores = FoldScores(cohort, split)
    everything = COMBINED if len(cohort.gene_names) else CLINICAL
    borrowed = [
        (
            f"scikit-survival {name}",
            everything,
            slice(None),
            ReferenceModel(name, split.seed, n_threads),
        )
        for name in reference
    ]
    for name, feature_set, genes, model in [*_models(cohort, split, y, n_threads), *borrowed]:
        model.fit(cohort.features(split.train, genes), y)
        test = cohort.features(split.test, genes)
        survival = model.predict_survival_function(test, times=[horizon.time])[:, 0]
        scores.add(
            horizon, {"model": name, "feature_set": feature_set}, model.predict(test), survival
        )
    return scores.tables()


def _models(
    cohort: Cohort, split: Split, y: Array, n_threads: int
) -> Iterator[tuple[str, str, Indices | slice, Any]]:
    """Each model's name, feature set, genes and unfitted estimator."""
    clinical = list(cohort.clinical.columns)
    common: dict[str, Any] = {"n_jobs": n_threads, "random_state": split.seed}
    leaf = int(np.clip(len(y) // 20, 3, 15))
    if clinical:
        alpha = light_ridge(cohort.clinical.iloc[split.train])
        yield "cox", CLINICAL, slice(0), CoxPH(alpha, n_jobs=n_threads)
        yield "forest", CLINICAL, slice(0), RandomSurvivalForest(min_samples_leaf=leaf, **common)
        yield "hybrid", CLINICAL, slice(0), HybridEnsemble(clinical, **common)
    if len(cohort.gene_names):
        best = _relieff_genes(cohort.genes[split.train], y, n_threads)
        yield (
            "relieff+forest",
            COMBINED,
            best,
            RandomSurvivalForest(min_samples_leaf=leaf, **common),
        )
        yield "hybrid", COMBINED, slice(None), HybridEnsemble(clinical, **common)


def _relieff_genes(genes: Array, y: Array, n_threads: int) -> Indices:
    """The best genes for status at the horizon, among the patients whose status is known.

    Where hardly anyone is followed that long, the median event time stands in for the horizon.
    """
    time, event = y["time"], y["event"]
    label = status_at(time, event, time.max())
    if np.sum(label == 0) < 10:
        label = status_at(time, event, float(np.median(time[event])))
    if not (label == 0).any():
        label = status_at(time, event, float(time[event].min()))
    known = ~np.isnan(label)
    return ReliefF(n_jobs=n_threads).fit(genes[known], label[known]).top_features_[:_RELIEF_GENES]
