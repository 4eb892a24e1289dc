"""The measures of a validation that need only a risk score: Uno's C and the calibration slope.

Each takes one model's rows of ``predictions.csv`` at one horizon, with one row per id.
"""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from survrelief.metrics.concordance import concordance_of
from survrelief.metrics.inference import Estimate
from survrelief.models.cox.solver import fit_cox
from survrelief.prepare.cohort import Cohort
from survrelief.study.contrasts import HeldOut

_RIDGE = 1e-6
_LARGEST_SE = 10
"""Per standard deviation of the score. Beyond it the slope is not determined."""
UNKNOWN = Estimate(np.nan, np.nan, np.inf)


@dataclass(frozen=True)
class ValidationMeasures:
    """With 95% intervals, under the names that ``summary.json`` has."""

    c_uno: float
    c_uno_ci: list[float]
    calibration_slope: float
    calibration_slope_ci: list[float]

    @classmethod
    def of(cls, cohort: Cohort, predictions: pd.DataFrame) -> Self:
        c = unos_c(cohort, predictions)
        slope = calibration_slope(cohort, predictions)
        return cls(c.value, np.clip(c.interval(), 0, 1).tolist(), slope.value, slope.interval())

    def fields(self) -> dict[str, Any]:
        return asdict(self)


def unos_c(cohort: Cohort, predictions: pd.DataFrame) -> Estimate:
    """Of one fitted model, up to the horizon. The standard error is the infinitesimal jackknife's,
    as in R's ``concordance``, and allows for groups and for patients with several rows."""
    rows = cohort.clinical.index.get_indexer(predictions["id"])
    outcome = cohort.outcome.cut_at(predictions["horizon"].iloc[0])
    c = concordance_of(outcome[rows], predictions["risk"], "uno")
    variance = HeldOut(cohort, outcome, predictions).jackknife_variance(rows, c.influence)
    return Estimate(c.estimate, float(np.sqrt(variance)), np.inf)


def calibration_slope(cohort: Cohort, predictions: pd.DataFrame) -> Estimate:
    """The coefficient of the predicted log hazard ratio in a Cox model, with follow-up cut at the
    horizon (McLernon et al. 2023). Under 1, the predictions are spread too widely.

    Like the prediction, it is cause-specific and within strata. Each fold is a stratum too, since
    each fit counts its risks from another zero. A patient with several rows counts by the first.
    """
    rows = cohort.clinical.index.get_indexer(predictions["id"])
    counted = predictions[cohort.is_first_row[rows]]
    outcome = cohort.outcome[rows[cohort.is_first_row[rows]]].cut_at(counted["horizon"].iloc[0])
    risk = counted["risk"].to_numpy()
    if np.ptp(risk) == 0:
        return UNKNOWN
    strata = pd.factorize(counted["fold"])[0]
    if outcome.strata is not None:
        strata = strata * (outcome.strata.max() + 1) + outcome.strata
    sets = replace(outcome, strata=strata).risk_sets()
    fit = fit_cox(sets, sets.sorted(risk - risk.mean())[:, None] / risk.std(), np.array([_RIDGE]))
    se = np.sqrt(fit.covariance()[0, 0])
    if se > _LARGEST_SE:
        return UNKNOWN
    return Estimate(float(fit.coef[0] / risk.std()), float(se / risk.std()), np.inf)
