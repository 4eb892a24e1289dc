"""The whole METABRIC study, beside one scikit-survival forest on the same table."""

import pandas as pd
import pytest

from real_cohorts import real_cohort
from survrelief import run_study
from workloads import N_THREADS

WORKLOAD = "METABRIC: the whole study, beside one 500-tree forest"


def test_survrelief(measure, data_folder, tmp_path):
    options = {"horizons": "5y,10y,15y", "jobs": N_THREADS, "out": tmp_path}
    measure(
        WORKLOAD,
        "survrelief",
        lambda: run_study(real_cohort("metabric"), **options),
        with_children=True,
    )


def test_scikit_survival(measure, data_folder):
    ensemble = pytest.importorskip("sksurv.ensemble")
    cohort = real_cohort("metabric")
    x = pd.get_dummies(cohort.X, dtype=float)
    x = x.fillna(x.median())
    # Leaves of 15 and no stored curves make it faster than its defaults do.
    forest = ensemble.RandomSurvivalForest(
        500, min_samples_leaf=15, low_memory=True, n_jobs=N_THREADS
    )
    measure(WORKLOAD, "scikit-survival", lambda: forest.fit(x, cohort.y))
