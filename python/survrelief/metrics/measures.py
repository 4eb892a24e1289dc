"""Measures of how well predictions match outcomes. Each gives a value and its influence function,
from which a study takes every interval, difference and pool in one way."""

from typing import ClassVar, Protocol

import numpy as np

from survrelief.base.errors import DataError
from survrelief.base.types import Floats
from survrelief.data.outcome import Outcome
from survrelief.metrics.at_horizon import accuracy_with_influences, auc_of, brier_of
from survrelief.metrics.concordance import Concordance, Method, concordance_of

CHANCE = 0.5
"""The concordance of a score that knows nothing."""


class Measurement(Protocol):
    @property
    def estimate(self) -> float: ...

    @property
    def influence(self) -> Floats:
        """The estimate's derivative in each patient's case weight. The sum of its squares is the
        infinitesimal jackknife's variance."""


class Measure:
    name: ClassVar[str]
    """Its column in ``scores.csv``."""
    label: ClassVar[str]
    is_higher_better: ClassVar[bool] = True
    limits: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    chance: ClassVar[float | None] = None
    """Its value for a score that knows nothing, if that is the same in every cohort."""
    needs_absolute_risk: ClassVar[bool] = False
    """Whether ``predicted`` is the risk of the event by ``time``, and not just a score."""

    def of(self, outcome: Outcome, predicted: Floats, time: float) -> Measurement:
        """``outcome`` is cut at the horizon, and ``time`` is no later than that."""
        raise NotImplementedError

    def estimate(self, outcome: Outcome, predicted: Floats, time: float) -> float:
        """For a measure whose influence is slow to compute to override."""
        return self.of(outcome, predicted, time).estimate


class HarrellsC(Measure):
    """The share of comparable pairs that the score orders rightly (Harrell et al. 1982)."""

    name = "c_harrell"
    label = "Harrell's C"
    limits = (0.0, 1.0)
    chance = CHANCE
    method: ClassVar[Method] = "harrell"

    def of(self, outcome: Outcome, predicted: Floats, time: float) -> Concordance:
        return concordance_of(outcome, predicted, self.method)


class UnosC(HarrellsC):
    """The same with pairs weighted for censoring (Uno et al. 2011)."""

    name = "c_uno"
    label = "Uno's C"
    method = "uno"


class _Accuracy(Measure):
    limits = (0.0, 1.0)
    needs_absolute_risk = True

    def of(self, outcome: Outcome, predicted: Floats, time: float) -> Measurement:
        return accuracy_with_influences(outcome, predicted, time)[self.name]


class Auc(_Accuracy):
    """The cumulative/dynamic area under the ROC curve: see `time_dependent_auc`."""

    name = "auc"
    label = "AUC"
    chance = CHANCE

    def estimate(self, outcome: Outcome, predicted: Floats, time: float) -> float:
        return auc_of(outcome, predicted, time)


class BrierScore(_Accuracy):
    """The mean squared error of the risks: see `brier_score`."""

    name = "brier"
    label = "Brier score"
    is_higher_better = False

    def estimate(self, outcome: Outcome, predicted: Floats, time: float) -> float:
        return brier_of(outcome, predicted, time)


class ScaledBrierScore(_Accuracy):
    """One minus the ratio of the Brier score to that of giving everyone the observed risk. No
    single fold is scored by it, since a fold's own null score is too noisy."""

    name = "scaled_brier"
    label = "Scaled Brier score"
    limits = (-np.inf, 1.0)


HARRELL, UNO, AUC, BRIER, SCALED_BRIER = (
    HarrellsC(),
    UnosC(),
    Auc(),
    BrierScore(),
    ScaledBrierScore(),
)
_TAKEN_NAMES = {
    *(measure.name for measure in (HARRELL, UNO, AUC, BRIER)),
    *("horizon", "model", "feature_set", "repeat", "fold", "cohort", "group", "method", "size"),
    *("n_train", "n_test", "n_events", "concordant", "discordant", "tied_risk", "is_refit"),
}
FURTHER_MEASURES: dict[str, Measure] = {}
"""Those of `register_measure`, by name."""


def register_measure(measure: Measure) -> None:
    """Score every arm of every fold by a measure, and report the genes' gain in it."""
    if measure.name in _TAKEN_NAMES:
        raise DataError(f"scores.csv already has a column {measure.name!r}. Rename the measure.")
    FURTHER_MEASURES[measure.name] = measure
