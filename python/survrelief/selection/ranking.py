"""A ranking of all features on all patients, with no validation."""

import numpy as np
import pandas as pd

from survrelief.cohort import Cohort
from survrelief.errors import DataError, listing
from survrelief.horizons import parse_horizons
from survrelief.selection.irelief import IRelief
from survrelief.selection.labels import class_labels, labelled_horizon
from survrelief.selection.relief import Relief, ReliefF
from survrelief.selection.survival_relief import SurvivalReliefF
from survrelief.settings.study import StudyConfig

SELECTORS = {
    "relieff": ReliefF,
    "relief": Relief,
    "irelief": IRelief,
    "survival-relieff": SurvivalReliefF,
}


def rank_features(cohort: Cohort, config: StudyConfig, selector: str) -> pd.DataFrame:
    """A row per horizon and feature, best first, with the number of patients that the ranking
    used."""
    if selector not in SELECTORS:
        raise DataError(f"There is no selector {selector!r}. Choose from {listing(SELECTORS)}.")
    rankings = []
    for horizon in parse_horizons(config.horizons, config.time_unit, cohort.time):
        if SELECTORS[selector] is SurvivalReliefF:
            rows = np.flatnonzero(cohort.is_first_row)
            x, y = cohort.features(rows), cohort.outcome(rows, horizon.time)
            options = {
                "adjust_for": list(cohort.clinical.columns) if len(cohort.gene_names) else None
            }
        else:
            horizon = labelled_horizon(cohort, horizon, config.time_unit)
            labels = class_labels(cohort, horizon)
            rows = np.flatnonzero(~np.isnan(labels) & cohort.is_first_row)
            x, y, options = cohort.features(rows), labels[rows], {}
        fitted = SELECTORS[selector](n_jobs=config.jobs, **options).fit(x, y)
        best = fitted.top_features_
        ranked = {
            "feature": x.columns[best],
            "weight": fitted.feature_importances_[best],
            "rank": np.arange(1, len(best) + 1),
        }
        rankings.append(pd.DataFrame(ranked | {"horizon": horizon.time, "n_patients": len(rows)}))
    return pd.concat(rankings, ignore_index=True)
