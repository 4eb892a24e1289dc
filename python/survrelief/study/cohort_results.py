"""How a model does in one cohort or group that it never saw."""

from dataclasses import dataclass

from survrelief.base.records import Inline
from survrelief.metrics.horizons import Horizon
from survrelief.readers.cohorts import VALIDATION
from survrelief.study.gains import Verdict


@dataclass(frozen=True)
class CohortAtHorizon:
    """Each ``_ci`` is a 95% interval. Only a validation has them."""

    horizon: Inline[Horizon]
    n_events: int
    verdict: Inline[Verdict | None] = None
    """None if the model has no form without genes, or if its gain is withheld."""
    c: float | None = None
    """Harrell's, of the main model. A left-out cohort has it only in place of a verdict."""
    c_ci: list[float] | None = None
    c_uno: float | None = None
    c_uno_ci: list[float] | None = None
    calibration_slope: float | None = None
    calibration_slope_ci: list[float] | None = None
    c_formula: float | None = None
    """The written model's, in a study's validation cohort. NaN if that lacks its genes."""


@dataclass(frozen=True)
class Conditions:
    """What a saved model could and could not be judged on in a cohort."""

    too_few_followed: list[str]
    """The labels of the horizons at which absolute risks could not be judged."""
    too_few_events: list[str]
    """Of those at which nothing could."""
    has_competing_model: bool
    has_comparable_risks: bool
    """A risk with competing events and one without them are different quantities."""
    has_risk_groups: bool
    is_ranked_by_cohort: bool = False
    curve_start: float = 0.0
    is_standardized: bool = False
    imputed_share: float = 0.0
    """Of the weight of the gene score, for the mean patient."""


@dataclass(frozen=True)
class Refit:
    """Whether a study's validation cohort was scored without the genes that it lacks."""

    label: str
    """Its name, which says so."""
    is_refit: bool
    n_absent_genes: int


@dataclass(frozen=True)
class CohortResult:
    name: str
    n_patients: int
    n_events: int
    horizons: list[CohortAtHorizon]
    gain_withheld: str | None
    """Why it gives no gain."""
    role: str | None = None
    """This and ``is_pooled`` are None for a group."""
    is_pooled: bool | None = None
    n_excluded: int | None = None
    """This and the rest are for a validation cohort."""
    excluded: dict[str, int] | None = None
    conditions: Inline[Conditions | None] = None
    refit: Inline[Refit | None] = None

    @property
    def label(self) -> str:
        return self.refit.label if self.refit else self.name

    @property
    def is_validation(self) -> bool:
        return self.role == VALIDATION

    def verdict_at(self, horizon: Horizon) -> Verdict | None:
        """None also if too few events precede the horizon."""
        return next(
            (row.verdict for row in self.horizons if row.horizon.time == horizon.time), None
        )
