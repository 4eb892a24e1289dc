"""The model that a study leaves behind: refitted on all patients, once per horizon."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survrelief._types import Floats
from survrelief.cohort import Cohort
from survrelief.errors import DataError
from survrelief.horizons import Horizon
from survrelief.metrics.concordance import concordance_of
from survrelief.models.curves import SurvivalModel
from survrelief.models.gene_ranks import GeneRanks
from survrelief.models.three_levels import Preparation
from survrelief.outcome import Outcome
from survrelief.prediction.inputs import Inputs
from survrelief.prediction.training_patients import TrainingPatients
from survrelief.saved_state import saved
from survrelief.settings.reading import checked_waivers
from survrelief.vectors import checked_vector


@saved(
    "study_model",
    "horizons estimators clinical_estimators preparation inputs training_patients time_unit"
    " median_time has_competing_events",
)
@dataclass(frozen=True, eq=False)
class StudyModel:
    """Its methods take a DataFrame of clinical columns and log-scale genes, such as ``Cohort.X``.
    Columns are matched by name. ``waive`` names checks to skip, as ``--waive`` does."""

    horizons: list[Horizon]
    estimators: list[SurvivalModel]
    """One per horizon, each fitted with follow-up cut there, as it was validated."""
    clinical_estimators: list[SurvivalModel]
    """The same without genes, if the study has them; external validation compares the two."""
    preparation: Preparation | GeneRanks | None
    inputs: Inputs
    training_patients: TrainingPatients
    time_unit: str | None
    median_time: float
    has_competing_events: bool

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        horizons: list[Horizon],
        estimators: list[Any],
        clinical_estimators: list[Any] | None = None,
        preparation: Preparation | GeneRanks | None = None,
    ) -> Self:
        names = {name for estimator in estimators for name in estimator.feature_names_in_}
        for estimator in (*estimators, *(clinical_estimators or [])):
            # The number of cores here says nothing about the machine that will load it.
            estimator.n_jobs = None
        return cls(
            # The folds' follow-up limited where the study was judged, but not what a model
            # predicts.
            [h if h.is_whole_follow_up else replace(h, evaluation_time=h.time) for h in horizons],
            estimators,
            clinical_estimators or [],
            preparation,
            Inputs.of(cohort, names | set(cohort.clinical.columns) if preparation else names),
            TrainingPatients.of(cohort),
            cohort.time_unit,
            float(np.median(cohort.outcome.time)),
            bool(cohort.outcome.competing.any()),
        )

    @property
    def feature_names_in_(self) -> Any:
        return np.array([*self.inputs.clinical, *self.inputs.genes], dtype=object)

    def predict(self, X: pd.DataFrame, *, waive: Sequence[str] = ()) -> Floats:
        """A log hazard ratio for the last horizon; larger means an earlier event."""
        model = self.estimators[-1]
        return model.predict_log_hazard_ratio(self._prepared(X, waive)[model.feature_names_in_])

    def risks(
        self, X: pd.DataFrame, clinical_only: bool = False, *, waive: Sequence[str] = ()
    ) -> Floats:
        """Patients x horizons."""
        table = self._prepared(X, waive)
        estimators = self.clinical_estimators if clinical_only else self.estimators
        return np.column_stack(
            [model.predict_log_hazard_ratio(table[model.feature_names_in_]) for model in estimators]
        )

    def predict_survival_function(
        self,
        X: pd.DataFrame,
        *,
        times: ArrayLike | None = None,
        clinical_only: bool = False,
        waive: Sequence[str] = (),
    ) -> Floats:
        """Patients x ``times``, by default the horizons.

        Each time is answered by the first horizon that reaches it, and never above survival at an
        earlier horizon.
        """
        if self.has_competing_events:
            raise DataError(
                "The study had competing events, so one minus survival would overstate the risk."
                " Only rankings are given."
            )
        wanted = checked_vector(
            np.atleast_1d([h.evaluation_time for h in self.horizons] if times is None else times),
            "times",
        )
        ends = [horizon.time for horizon in self.horizons]
        if wanted.max(initial=0) > ends[-1] * (1 + 1e-9):
            raise DataError(f"The model reaches to time {ends[-1]:g}, not {wanted.max():g}.")
        table = self._prepared(X, waive)
        place = np.searchsorted(ends[:-1], wanted)
        survival = np.empty((len(table), len(wanted)))
        ceiling = np.ones((len(table), 1))
        for k, model in enumerate(self.clinical_estimators if clinical_only else self.estimators):
            curves = model.predict_survival_function(
                table[model.feature_names_in_], times=np.append(wanted[place == k], ends[k])
            )
            curves = np.minimum(curves, ceiling)
            survival[:, place == k] = curves[:, :-1]
            ceiling = curves[:, -1:]
        return survival

    def score(self, X: pd.DataFrame, y: Any) -> float:
        """Harrell's concordance of `predict`."""
        return concordance_of(Outcome.of(y, len(X)), self.predict(X)).estimate

    def _prepared(self, X: pd.DataFrame, waive: Sequence[str]) -> pd.DataFrame:
        table = self.inputs.select(X, checked_waivers(waive))
        return self.preparation(table) if self.preparation else table

    def check_state(self) -> None:
        n = len(self.horizons)
        if len(self.estimators) != n or len(self.clinical_estimators) not in (0, n):
            raise ValueError("it needs one estimator per horizon")
        for estimator in (*self.estimators, *self.clinical_estimators):
            estimator.check_state()
        typical = dict.fromkeys(self.inputs.clinical, np.nan) | dict(
            zip(self.inputs.genes, self.inputs.gene_range.scaling.means, strict=True)
        )
        table = pd.DataFrame([list(typical.values())], columns=list(typical))
        self.risks(table, waive=["scale"])
        self.inputs.marks(table)
        for gene_range in filter(None, (self.inputs.gene_range, self.inputs.panel)):
            gene_range.problem(pd.DataFrame([gene_range.scaling.means], columns=gene_range.genes))
        profiles = self.training_patients.profiles
        profiles.matches(np.zeros((1, len(profiles.genes)), dtype=np.float32))
