"""One survival curve from several models, each of which was fitted up to a different horizon."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from survrelief.base.saved_state import saved
from survrelief.base.types import Array, Floats
from survrelief.models.curves import SurvivalModel
from survrelief.models.ensemble.hybrid import HybridEnsemble

_LEAST_SURVIVAL = 1e-300
"""Keeps conditional probabilities defined where survival has fallen to zero."""


@saved("chained_models", "ends models")
@dataclass(frozen=True)
class ChainedModels:
    """Model k describes the interval from ``ends[k - 1]`` to ``ends[k]``; the last has no end.

    Within an interval that starts at s, the chain's survival is multiplied by the model's
    S(t) / S(s). Its incidence rises by its survival at s times the model's (F(t) - F(s)) / S(s).
    """

    ends: list[float]
    models: list[SurvivalModel]

    @property
    def feature_names_in_(self) -> Array:
        return pd.unique(np.concatenate([model.feature_names_in_ for model in self.models]))

    def predict_at_horizons(self, X: pd.DataFrame) -> Floats:
        """Rows x horizons: each model's log hazard ratio."""
        risks = [
            model.predict_log_hazard_ratio(X[model.feature_names_in_]) for model in self.models
        ]
        return np.column_stack(risks)

    def gene_scores(self, X: pd.DataFrame) -> Floats | None:
        """Rows x horizons: the genes' part of each, or None unless all models have one."""
        if not all(isinstance(model, HybridEnsemble) for model in self.models):
            return None
        return np.hstack([model.gene_scores(X[model.feature_names_in_]) for model in self.models])

    def predict_survival_function(self, X: pd.DataFrame, *, times: Floats) -> Floats:
        return self._curves(X, times)[0]

    def predict_cumulative_incidence(self, X: pd.DataFrame, times: Floats) -> Floats:
        return self._curves(X, times)[1]

    def check_state(self) -> None:
        for _, model in zip(self.ends, self.models, strict=True):
            model.check_state()

    def _curves(self, X: pd.DataFrame, times: Floats) -> tuple[Floats, Floats]:
        """Survival and cumulative incidence, each as rows x times."""
        survival = np.ones((len(X), len(times)))
        incidence = np.zeros_like(survival)
        starts = [-1.0, *self.ends[:-1]]  # Before zero, so that events at time zero count.
        ends = [*self.ends[:-1], np.inf]
        for start, end, model in zip(starts, ends, self.models, strict=True):
            table = X[model.feature_names_in_]
            # The first column is the interval's start, and the others are the times held within it.
            grid = np.append(start, np.clip(times, start, end))
            model_survival = model.predict_survival_function(table, times=grid)
            model_survival = np.maximum(model_survival, _LEAST_SURVIVAL)
            model_incidence = model.predict_cumulative_incidence(table, grid)
            rise = model_incidence[:, 1:] - model_incidence[:, :1]
            incidence += survival * rise / model_survival[:, :1]
            survival *= model_survival[:, 1:] / model_survival[:, :1]
        return survival, incidence
