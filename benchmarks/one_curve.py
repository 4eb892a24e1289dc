"""One curve for all horizons, against a separate fit at each.

Usage: python benchmarks/one_curve.py

Besides METABRIC's own, the horizons are the times by which a third, two thirds and nine tenths of a
cohort's events have come. "curve" is the C of the curve's value at the horizon.
"""

from dataclasses import replace

import joblib
import numpy as np
import pandas as pd

from real_cohorts import OPTIONS, real_cohort
from survrelief.base.errors import collected_warnings
from survrelief.metrics.concordance import concordance_of
from survrelief.study.arms import COMBINED, Arm, score_arms
from survrelief.study.folds import Fold
from survrelief.study.learners import default_learner
from survrelief.study.options import StudyOptions
from survrelief.study.scoring import outcome_of
from survrelief.study.splits import planned_splits

SEPARATE = Arm("separate", COMBINED, default_learner, ("genes",))
ARMS = [SEPARATE, replace(SEPARATE, model="one curve", spans_horizons=True)]


def scores(name, cohort, split, horizons):
    with collected_warnings():
        tables = score_arms(Fold.of(cohort, split, horizons, 1).ranked(), ARMS)
    by_arm = tables["predictions"].groupby(["model", "horizon"], sort=False)
    curve = [concordance_of(outcome_of(rows), rows["incidence"]).estimate for _, rows in by_arm]
    return tables["scores"].assign(cohort=name, curve=curve, place=[1, 2, 3] * 2)


def calls():
    for name in OPTIONS:
        cohort = real_cohort(name)
        times = np.quantile(cohort.outcome.time[cohort.outcome.event], [1 / 3, 2 / 3, 0.9])
        if len(cohort) >= 75:
            given = "5y,10y,15y" if name == "metabric" else times.round(2)
            horizons, splits = planned_splits(cohort, StudyOptions(horizons=given, repeats=2))
            yield from (joblib.delayed(scores)(name, cohort, split, horizons) for split in splits)


if __name__ == "__main__":
    table = pd.concat(joblib.Parallel(-1)(calls()))
    table["cohort"] = table["cohort"].where(table["cohort"] == "metabric", "mean of the others")
    print(
        table.pivot_table(["c_harrell", "curve", "brier"], ["cohort", "place"], "model")
        .round(4)
        .to_string()
    )
