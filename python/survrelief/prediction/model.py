"""The model that a study leaves behind: refitted on all patients, with one curve for each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survrelief._types import Array, Floats
from survrelief.blocks import GENES
from survrelief.cohort import Cohort
from survrelief.errors import DataError
from survrelief.evaluation.scoring import scores_and_groups
from survrelief.horizons import Horizon
from survrelief.metrics.concordance import concordance_of
from survrelief.models.chained import ChainedModels
from survrelief.models.cox.formula import FormulaCox
from survrelief.models.curves import SurvivalModel
from survrelief.models.ensemble.hybrid import HybridEnsemble
from survrelief.models.gene_ranks import GeneRanks
from survrelief.models.hazards import risk_thirds
from survrelief.models.three_levels import Preparation
from survrelief.outcome import Outcome
from survrelief.prediction.inputs import Inputs
from survrelief.prediction.training_patients import TrainingPatients
from survrelief.saved_state import saved
from survrelief.settings.reading import checked_waivers
from survrelief.vectors import checked_vector

Estimator = HybridEnsemble | FormulaCox | ChainedModels


@saved(
    "study_model",
    "horizons estimator clinical_estimator preparation inputs training_patients time_unit"
    " median_time has_competing_events gives_absolute_risk risk_cuts",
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
    risk_cuts: Floats | None = None
    """For each horizon, the two risks that part the low, middle and high groups. Format 1 has
    none."""

    def __repr__(self) -> str:
        return (
            f"StudyModel({type(self.estimator).__name__}, clinical={self.inputs.clinical},"
            f" n_genes={len(self.inputs.genes)}, horizons={[h.label for h in self.horizons]})"
        )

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
        _forget_cores(estimator, clinical_estimator)
        model = cls(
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
        if isinstance(estimator, ChainedModels):
            return replace(
                model, risk_cuts=risk_thirds(model.risks(cohort.X, waive=["units", "scale"]))
            )
        return replace(model, risk_cuts=estimator.risk_cuts_)

    def with_estimator(
        self, cohort: Cohort, estimator: HybridEnsemble | FormulaCox, preparation: GeneRanks | None
    ) -> Self:
        """Another model of the same training patients."""
        _forget_cores(estimator)
        inputs = Inputs.of(cohort, set(estimator.feature_names_in_))
        return replace(
            self,
            estimator=estimator,
            preparation=preparation,
            inputs=inputs,
            risk_cuts=estimator.risk_cuts_,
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

    def scores_and_groups(self, X: pd.DataFrame, *, waive: Sequence[str] = ()) -> dict[str, Array]:
        """As horizons x patients: ``gene_score``, the genes' part of the Cox model, and
        ``risk_group``, by cuts that training fixed. Either is absent if the model has none."""
        estimator, table = self._prepared(X, False, waive)
        return scores_and_groups(
            estimator, table, estimator.predict_at_horizons(table).T, self.risk_cuts
        )

    def shap_values(
        self, X: pd.DataFrame, background: pd.DataFrame | None = None, *, waive: Sequence[str] = ()
    ) -> Floats:
        """Patients x ``feature_names_in_``, as for any estimator. A row sums to `predict` less
        ``expected_value_``."""
        last = self._last_estimator
        rows, typical = (
            None if own is None else self._prepared(own, False, waive)[1][last.feature_names_in_]
            for own in (X, background)
        )
        parts = pd.DataFrame(
            last.log_hazard_contributions(rows, typical)[0], columns=last.feature_names_in_
        )
        return parts.reindex(columns=self.feature_names_in_, fill_value=0.0).to_numpy()

    @property
    def expected_value_(self) -> float:
        return self._last_estimator.expected_log_hazard_ratio()

    @property
    def _last_estimator(self) -> SurvivalModel:
        return (
            self.estimator.models[-1]
            if isinstance(self.estimator, ChainedModels)
            else self.estimator
        )

    def gene_shares(self) -> pd.Series:
        """Each gene's share of the sum of the sizes of the genes' standardised coefficients. They
        are equal in a model that has none."""
        sizes = pd.Series(1.0, self.inputs.genes)
        if hasattr(self._last_estimator, "gene_sizes"):
            sizes = self._last_estimator.gene_sizes().reindex(self.inputs.genes, fill_value=0.0)
        return sizes / (sizes.sum() or 1)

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
        blocks = self.inputs.blocks.values()
        means = np.concatenate([block.gene_range.scaling.means for block in blocks])
        typical = dict.fromkeys(self.inputs.clinical, np.nan) | dict(
            zip(self.inputs.genes, means, strict=True)
        )
        table = pd.DataFrame([list(typical.values())], columns=list(typical))
        if self.strata:
            table[self.strata] = self.inputs.levels[self.strata][0]
        if self.risks(table, waive=["scale"]).shape != (1, len(self.horizons)):
            raise ValueError("it needs one risk per horizon")
        self.inputs.marks(table)
        self.scores_and_groups(table, waive=["scale"])
        if next(iter(self.inputs.blocks)) != GENES:
            raise ValueError("its first block must be the genes")
        for gene_range in (
            own for block in blocks for own in (block.gene_range, block.panel) if own
        ):
            gene_range.problem(pd.DataFrame([gene_range.scaling.means], columns=gene_range.genes))
        profiles = self.training_patients.profiles
        profiles.matches(np.zeros((1, len(profiles.genes)), dtype=np.float32))


def _forget_cores(*estimators: Estimator | None) -> None:
    """The number of cores here says nothing about the machine that will load them."""
    for own in filter(None, estimators):
        for model in own.models if isinstance(own, ChainedModels) else [own]:
            for part in filter(None, (model, getattr(model, "competing_", None))):
                part.n_jobs = None
