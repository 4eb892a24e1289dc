"""One of a model's estimators, applied to patients who have passed through its schema."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from survrelief.base.types import Array, Floats
from survrelief.models.chained import ChainedModels
from survrelief.models.cox.formula import FormulaCox
from survrelief.models.curves import SurvivalModel
from survrelief.models.ensemble.hybrid import HybridEnsemble
from survrelief.prediction.risk_groups import scores_and_groups

Estimator = HybridEnsemble | FormulaCox | ChainedModels


def last_model(estimator: Estimator) -> SurvivalModel:
    """That of the last horizon."""
    return estimator.models[-1] if isinstance(estimator, ChainedModels) else estimator


@dataclass(frozen=True)
class Predictor:
    estimator: Estimator
    table: pd.DataFrame
    """The estimator's own columns, prepared."""
    grid: Floats | None
    """The times at which its curves are exact, if not at all times. They are straight between."""
    risk_cuts: Floats | None

    @cached_property
    def risks(self) -> Floats:
        """Patients x horizons."""
        return self.estimator.predict_at_horizons(self.table)

    def survival(self, times: Floats) -> Floats:
        """Patients x times."""
        at = self._grid_around(times)
        return _between(times, at, self.estimator.predict_survival_function(self.table, times=at))

    def incidence(self, times: Floats) -> Floats:
        at = self._grid_around(times)
        return _between(times, at, self.estimator.predict_cumulative_incidence(self.table, at))

    def scores_and_groups(self) -> dict[str, Array]:
        return scores_and_groups(self.estimator, self.table, self.risks.T, self.risk_cuts)

    def contributions(self, background: "Predictor | None") -> pd.DataFrame:
        """Of each column that the last horizon's model has."""
        model = last_model(self.estimator)
        names = model.feature_names_in_
        typical = background.table[names] if background else None
        return pd.DataFrame(
            model.log_hazard_contributions(self.table[names], typical)[0], columns=names
        )

    def _grid_around(self, times: Floats) -> Floats:
        if self.grid is None:
            return np.unique(times)
        places = np.searchsorted(self.grid, times, "right") - 1, np.searchsorted(self.grid, times)
        return self.grid[np.unique(np.clip(places, 0, len(self.grid) - 1))]


def _between(times: Floats, known: Floats, curves: Floats) -> Floats:
    """Straight lines between curves at the ``known`` times, which span the others."""
    times = times.clip(known[:1], known[-1:])
    before = np.searchsorted(known, times, "right") - 1
    after = np.searchsorted(known, times)
    share = (times - known[before]) / np.where(after > before, known[after] - known[before], 1)
    return curves[:, before] + share * (curves[:, after] - curves[:, before])
