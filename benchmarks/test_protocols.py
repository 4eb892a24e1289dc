"""The two papers' protocols, beside the plain way to run them."""

import numpy as np
import pandas as pd
import pytest

from real_cohorts import EXAMPLES, real_cohort
from simulated_cohorts import as_cohort
from survrelief import IRelief, concordance, run_study
from survrelief.papers.horizon_grid.folds import Prepared
from survrelief.papers.horizon_grid.options import HorizonGridOptions
from survrelief.papers.horizon_grid.protocol import HorizonGrid
from survrelief.selection.labels import class_labels
from survrelief.study.reference_models import NumericDesign
from workloads import N_THREADS, survival_cohort

NESTED = "Nested I-RELIEF on van 't Veer, 4,753 fits"
FOLD = "One fold of the grid at one horizon, 1,981 x 16,384"
PEER_LEAF = 8
"""scikit-survival has no least number of deaths per leaf. This gives trees of about equal size."""
N_NESTED_FITS = 97 + 97 * 96 // 2


def test_nested_survrelief(measure, data_folder):
    cohort = real_cohort("vantveer")
    measure(
        NESTED,
        "survrelief",
        lambda: run_study(cohort, config=EXAMPLES / "vantveer.toml", jobs=N_THREADS),
        with_children=True,
    )


def test_nested_numpy(measure, data_folder):
    """One fit over a stored float32 difference matrix is timed, and multiplied."""
    cohort = real_cohort("vantveer")
    table, labels = cohort.X[2:], cohort.outcome.event[2:]
    x = table.fillna(table.mean()).fillna(0).to_numpy(dtype=np.float32)
    x = (x - x.min(axis=0)) / np.maximum(np.ptp(x, axis=0), 1e-9)
    is_hit, is_miss = (
        (labels[:, None] == labels) & ~np.eye(len(x), dtype=bool),
        labels[:, None] != labels,
    )

    def fit():
        first, second = np.triu_indices(len(x), 1)
        differences = np.abs(x[first] - x[second])
        weights = np.full(x.shape[1], x.shape[1] ** -0.5, dtype=np.float32)
        while True:
            distance = np.zeros((len(x), len(x)))
            distance[first, second] = distance[second, first] = differences @ weights
            share = np.zeros_like(distance)
            for sign, side in ((1, is_miss), (-1, is_hit)):
                kernel = side * np.exp(
                    (distance.min(axis=1, where=side, initial=np.inf, keepdims=True) - distance) / 2
                )
                share += sign * kernel / kernel.sum(axis=1, keepdims=True)
            margin = ((share + share.T)[first, second].astype(np.float32) @ differences).clip(0)
            previous, weights = weights, margin / np.linalg.norm(margin)
            if np.linalg.norm(weights - previous) < 0.01:
                return weights

    weights = measure(NESTED, "NumPy, one fit x 4,753", fit, rounds=5)
    assert np.abs(weights - IRelief().fit(table, labels).feature_importances_).max() < 1e-3
    measure.note(multiplier=N_NESTED_FITS)


@pytest.fixture(scope="module")
def cohort():
    x, y = survival_cohort(1981, 20 + 16_384)
    table = pd.DataFrame(x).add_prefix("x")
    return as_cohort(table, y, list(table.columns[2:22]))


def test_grid_survrelief(measure, cohort):
    options = {
        "protocol": "horizon-grid",
        "horizons": "5y,10y,15y",
        "time_unit": "days",
        "repeats": 1,
        "jobs": N_THREADS,
    }
    result = measure(
        "Scale",
        "the whole grid, 1,981 x 16,384, five folds",
        lambda: run_study(cohort, **options),
        with_children=True,
    )
    measure.note(c=result.summary["horizons"][0]["c_combined"])


@pytest.fixture(scope="module")
def grid(cohort):
    return HorizonGrid(cohort, HorizonGridOptions(horizons=["1826"]))


def test_fold_survrelief(measure, cohort, grid):
    tables = measure(
        FOLD,
        "survrelief",
        lambda: grid.tasks()[0](cohort, N_THREADS),
        5,
    )
    measure.note(c=tables["scores"]["c_harrell"].mean())


def test_fold_peers(measure, cohort, grid):
    """The peers are given the prepared features, which survrelief's time includes making."""
    relieff = pytest.importorskip("fast_select").ReliefF(
        10, n_neighbors=10, backend="cpu", n_jobs=N_THREADS
    )
    forest = pytest.importorskip("sksurv.ensemble").RandomSurvivalForest(
        grid.grid.options.trees, min_samples_leaf=PEER_LEAF, n_jobs=N_THREADS, random_state=0
    )
    cox = pytest.importorskip("sksurv.linear_model").CoxPHSurvivalAnalysis(0.01, ties="efron")
    split, (horizon,) = grid.splits[0], grid.grid.horizons
    prepared, labels = (
        Prepared(cohort, grid.grid, split.train, N_THREADS),
        class_labels(cohort, horizon),
    )
    rows = split.train[~np.isnan(labels[split.train])]
    both = np.concatenate([prepared.clinical, prepared.genes], axis=1, dtype=np.float32)[rows]
    y, y_test = (
        cohort.outcome[part].cut_at(horizon.time).to_array() for part in (split.train, split.test)
    )
    relieff.fit(both[:60, :40], labels[rows][:60])  # Compiles its kernels, which is not timed.

    def fold():
        weights = {
            method: relieff.fit(x, labels[rows]).feature_importances_
            for method, x in ((1, both), (2, both[:, 20:]))
        }
        prepared.weights = lambda _: weights
        scores = []
        for _, table in prepared.settings(horizon):
            x = NumericDesign(table.iloc[split.train])(table)
            for model in (cox, forest):
                curves = model.fit(x[split.train], y).predict_survival_function(
                    x[split.test], return_array=True
                )
                area = curves[:, :-1] @ np.diff(model.unique_times_)
                scores.append(concordance(y_test["time"], y_test["event"], -area).estimate)
        return np.mean(scores)

    measure.note(c=measure(FOLD, "fast-select and scikit-survival", fold))
