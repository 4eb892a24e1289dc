"""The whole METABRIC study, beside one scikit-survival forest on the same table."""

from pathlib import Path

import pandas as pd
import pytest

from survrelief import read_cohort, run_study
from survrelief.data.options import CohortOptions
from survrelief.study.config import load_config
from workloads import N_THREADS

WORKLOAD = "METABRIC: the whole study, beside one 500-tree forest"
CONFIG = Path(__file__).parents[1] / "examples" / "metabric.toml"


@pytest.fixture
def files(data_folder):
    return data_folder / "metabric" / "clinical.csv", data_folder / "metabric" / "expression.csv.gz"


def test_survrelief(measure, files, tmp_path):
    options = {"config": CONFIG, "protocol": "added-value", "jobs": N_THREADS, "out": tmp_path}
    measure(WORKLOAD, "survrelief", lambda: run_study(*files, **options))


def test_scikit_survival(measure, files):
    ensemble = pytest.importorskip("sksurv.ensemble")
    keys = set(CohortOptions.model_fields) - {"clinical_file", "expression_file"}
    cohort = read_cohort(*files, **load_config(CONFIG, {}).model_dump(include=keys))
    x = pd.get_dummies(cohort.X, dtype=float)
    x = x.fillna(x.median())
    # Leaves of 15 and no stored curves make it faster than its defaults do.
    forest = ensemble.RandomSurvivalForest(
        500, min_samples_leaf=15, low_memory=True, n_jobs=N_THREADS
    )
    measure(WORKLOAD, "scikit-survival", lambda: forest.fit(x, cohort.y))
