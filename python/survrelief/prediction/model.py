"""The model that a study leaves behind: refitted on all patients, with one curve for each."""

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
from survrelief.models.chained import ChainedModels
from survrelief.models.ensemble.hybrid import HybridEnsemble
from survrelief.models.gene_ranks import GeneRanks
from survrelief.models.three_levels import Preparation
from survrelief.outcome import Outcome
from survrelief.prediction.inputs import Inputs
from survrelief.prediction.training_patients import TrainingPatients
from survrelief.saved_state import saved
from survrelief.settings.reading import checked_waivers
from survrelief.vectors import checked_vector

Estimator = HybridEnsemble | ChainedModels


@saved(
    "study_model",
    "horizons estimator clinical_estimator preparation inputs training_patients time_unit"
    " median_time has_competing_events gives_absolute_risk",
)
@dataclass(frozen=True, eq=False)
class StudyModel:
    """Its methods take a DataFrame of clinical columns and log-scale genes, such as ``Cohort.X``.
    Columns are matched by name. ``waive`` names checks to skip, as ``--waive`` does."""

    horizons: list[Horizon]
    estimator: Estimator
    clinical_estimator: Estimator | None
    """The same without genes, if the study has them; external validation compares the two."""
    preparation: Preparation | GeneRanks | None
    inputs: Inputs
    training_patients: TrainingPatients
    time_unit: str | None
    median_time: float
    has_competing_events: bool
    gives_absolute_risk: bool = True
    """Format 1 kept no hazard for competing events, so such a model only ranks."""

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        horizons: list[Horizon],
        estimator: Estimator,
        clinical_estimator: Estimator | None = None,
        preparation: Preparation | GeneRanks | None = None,
    ) -> Self:
        names = set(estimator.feature_names_in_)
        for own in filter(None, (estimator, clinical_estimator)):
            for model in own.models if isinstance(own, ChainedModels) else [own]:
                # The number of cores here says nothing about the machine that will load it.
                for part in filter(None, (model, getattr(model, "competing_", None))):
                    part.n_jobs = None
        return cls(
            # The folds' follow-up limited where the study was judged, but not what a model
            # predicts.
            [h if h.is_whole_follow_up else replace(h, evaluation_time=h.time) for h in horizons],
            estimator,
            clinical_estimator,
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

    @property
    def strata(self) -> str | None:
        return getattr(self.estimator, "strata", None)

    def predict(self, X: pd.DataFrame, *, waive: Sequence[str] = ()) -> Floats:
        """A log hazard ratio for the last horizon; larger means an earlier event."""
        return self.risks(X, waive=waive)[:, -1]

    def risks(
        self, X: pd.DataFrame, clinical_only: bool = False, *, waive: Sequence[str] = ()
    ) -> Floats:
        """Patients x horizons."""
        estimator, table = self._prepared(X, clinical_only, waive)
        return estimator.predict_at_horizons(table)

    def predict_survival_function(
        self,
        X: pd.DataFrame,
        *,
        times: ArrayLike | None = None,
        clinical_only: bool = False,
        waive: Sequence[str] = (),
    ) -> Floats:
        """Of staying free of any event, as patients x ``times``: by default, the horizons."""
        estimator, table = self._prepared(X, clinical_only, waive)
        return estimator.predict_survival_function(table, times=self._times(times))

    def predict_cumulative_incidence(
        self,
        X: pd.DataFrame,
        times: ArrayLike | None = None,
        *,
        clinical_only: bool = False,
        waive: Sequence[str] = (),
    ) -> Floats:
        """The same for having had the event."""
        estimator, table = self._prepared(X, clinical_only, waive)
        return estimator.predict_cumulative_incidence(table, self._times(times))

    def score(self, X: pd.DataFrame, y: Any) -> float:
        """Harrell's concordance of `predict`: cause-specific, and within any strata."""
        strata = None if self.strata is None else pd.factorize(X[self.strata])[0]
        return concordance_of(
            replace(Outcome.of(y, len(X)), strata=strata), self.predict(X)
        ).estimate

    def _times(self, times: ArrayLike | None) -> Floats:
        if not self.gives_absolute_risk:
            raise DataError(
                "This model was saved by release 0.1.0, with no hazard for its competing events, so"
                " it only ranks patients. Run its study again for absolute risks."
            )
        given = [h.evaluation_time for h in self.horizons] if times is None else times
        wanted = checked_vector(np.atleast_1d(given), "times")
        if wanted.max(initial=0) > (end := self.horizons[-1].time) * (1 + 1e-9):
            raise DataError(f"The model reaches to time {end:g}, not {wanted.max():g}.")
        return wanted

    def _prepared(
        self, X: pd.DataFrame, clinical_only: bool, waive: Sequence[str]
    ) -> tuple[Estimator, pd.DataFrame]:
        estimator = self.clinical_estimator if clinical_only else self.estimator
        if estimator is None:
            raise DataError("This model has no form without genes.")
        table = self.inputs.select(X, checked_waivers(waive))
        table = self.preparation(table) if self.preparation else table
        return estimator, table[estimator.feature_names_in_]

    def check_state(self) -> None:
        for estimator in filter(None, (self.estimator, self.clinical_estimator)):
            estimator.check_state()
        typical = dict.fromkeys(self.inputs.clinical, np.nan) | dict(
            zip(self.inputs.genes, self.inputs.gene_range.scaling.means, strict=True)
        )
        table = pd.DataFrame([list(typical.values())], columns=list(typical))
        if self.strata:
            table[self.strata] = self.inputs.levels[self.strata][0]
        if self.risks(table, waive=["scale"]).shape != (1, len(self.horizons)):
            raise ValueError("it needs one risk per horizon")
        self.inputs.marks(table)
        for gene_range in filter(None, (self.inputs.gene_range, self.inputs.panel)):
            gene_range.problem(pd.DataFrame([gene_range.scaling.means], columns=gene_range.genes))
        profiles = self.training_patients.profiles
        profiles.matches(np.zeros((1, len(profiles.genes)), dtype=np.float32))
