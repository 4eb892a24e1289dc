"""One curve from models that were each fitted up to a horizon of their own."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from survrelief.base.saved_state import saved
from survrelief.base.types import Array, Floats
from survrelief.models.curves import SurvivalModel
from survrelief.models.ensemble.hybrid import HybridEnsemble


@saved("chained_models", "ends models")
@dataclass(frozen=True)
class ChainedModels:
    """Each model says what happens between the horizon before its own and its own, to a patient who
    is still free of events."""

    ends: list[float]
    models: list[SurvivalModel]

    @property
    def feature_names_in_(self) -> Array:
        return pd.unique(np.concatenate([model.feature_names_in_ for model in self.models]))

    def predict_at_horizons(self, X: pd.DataFrame) -> Floats:
        risks = [
            model.predict_log_hazard_ratio(X[model.feature_names_in_]) for model in self.models
        ]
        return np.column_stack(risks)

    def gene_scores(self, X: pd.DataFrame) -> Floats | None:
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
        survival = np.ones((len(X), len(times)))
        incidence = np.zeros_like(survival)
        for start, end, model in zip(
            [-1.0, *self.ends], [*self.ends[:-1], np.inf], self.models, strict=False
        ):
            table = X[model.feature_names_in_]
            at = np.append(start, np.clip(times, start, end))
            free = np.maximum(model.predict_survival_function(table, times=at), 1e-300)
            own = model.predict_cumulative_incidence(table, at)
            incidence += survival * (own[:, 1:] - own[:, :1]) / free[:, :1]
            survival *= free[:, 1:] / free[:, :1]
        return survival, incidence
