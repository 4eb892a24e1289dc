"""scikit-survival's models, wrapped so that a study can score them beside its own."""

import warnings
from importlib import import_module
from types import ModuleType
from typing import Any, Self

import numpy as np
import pandas as pd

from survrelief._types import Array, Floats
from survrelief.errors import missing_extra
from survrelief.evaluation.splits import stratified_splits
from survrelief.metrics.concordance import concordance
from survrelief.models.curves import BaselineHazard, StepFunction
from survrelief.models.design import column_means, filled


def scikit_survival(module: str) -> ModuleType:
    try:
        return import_module(f"sksurv.{module}")
    except ImportError:
        raise missing_extra("This", "scikit-survival", "reference") from None


class NumericDesign:
    """Indicators, training means for gaps, and unit variance: what scikit-survival's models
    need."""

    def __init__(self, train: pd.DataFrame) -> None:
        x = self._numbers(train)
        self._varies = np.fmax.reduce(x) > np.fmin.reduce(x)
        self._means = column_means(x[:, self._varies])
        self._scales = filled(x[:, self._varies], self._means).std(axis=0)

    @staticmethod
    def _numbers(table: pd.DataFrame) -> Floats:
        return pd.get_dummies(table, drop_first=True).to_numpy(dtype=float, copy=True)

    def __call__(self, table: pd.DataFrame) -> Floats:
        return (
            filled(self._numbers(table)[:, self._varies], self._means) - self._means
        ) / self._scales


class ReferenceModel:
    """``forest``, ``coxnet`` (its penalty chosen by inner folds) or ``boosting``, on all
    features."""

    def __init__(self, name: str, seed: int, n_threads: int) -> None:
        self.name, self.seed, self.n_threads = name, seed, n_threads

    def fit(self, table: pd.DataFrame, y: Array) -> Self:
        self._design = NumericDesign(table)
        x = self._design(table)
        ensemble = scikit_survival("ensemble")
        if self.name == "forest":
            model = ensemble.RandomSurvivalForest(
                min_samples_leaf=15, n_jobs=self.n_threads, random_state=self.seed
            )
            self._model = model.fit(x, y)
            return self
        if self.name == "boosting":
            self._model = ensemble.GradientBoostingSurvivalAnalysis(
                max_features="sqrt", random_state=self.seed
            ).fit(x, y)
        else:
            self._model = _tuned_coxnet(x, y, self.seed)
        self._baseline = BaselineHazard.fit(y["time"], y["event"], self._model.predict(x))
        return self

    def predict(self, table: pd.DataFrame) -> Floats:
        return self._model.predict(self._design(table))

    def predict_survival_function(self, table: pd.DataFrame, *, times: Any) -> Floats:
        if self.name != "forest":
            return self._baseline.curves(self.predict(table), np.asarray(times), survival=True)
        curves = self._model.predict_survival_function(self._design(table), return_array=True)
        return np.array(
            [StepFunction(self._model.unique_times_, curve, 1.0)(times) for curve in curves]
        )


def _tuned_coxnet(x: Floats, y: Array, seed: int) -> Any:
    coxnet = scikit_survival("linear_model").CoxnetSurvivalAnalysis
    with warnings.catch_warnings():
        warnings.simplefilter(
            "ignore"
        )  # The heaviest penalties leave no coefficient, and it says so.
        path = coxnet(n_alphas=25, alpha_min_ratio=0.05).fit(x, y).alphas_
        total = np.zeros(len(path))
        for split in stratified_splits(~y["event"], 5, 1, seed):
            model, test = coxnet(alphas=path).fit(x[split.train], y[split.train]), y[split.test]
            for k, alpha in enumerate(path):
                risk = model.predict(x[split.test], alpha)
                total[k] += concordance(test["time"], test["event"], risk, n_jobs=1).estimate
        return coxnet(alphas=path[: np.argmax(total) + 1]).fit(x, y)
