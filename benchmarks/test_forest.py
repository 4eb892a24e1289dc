"""Fit and predict beside the fastest peers. Each round uses a new seed, and C is their mean."""

import itertools
import pickle

import numpy as np
import pytest

from survrelief import RandomSurvivalForest, concordance, save
from workloads import FOREST_SHAPES, LEAF, N_THREADS, train_and_test

SMALL = next(iter(FOREST_SHAPES))
EVERY_CUT = "Forest with every cut, 2,000 x 150, 200 trees"


def run_forest(measure, workload, implementation, shape, fit, predict, rounds):
    n_rows, n_columns, n_trees = shape
    x, y, x_test, y_test = train_and_test(n_rows, n_columns)
    seeds, risks = itertools.count(), []

    def work():
        model = fit(
            x,
            y,
            n_estimators=n_trees,
            min_samples_leaf=LEAF,
            n_jobs=N_THREADS,
            random_state=next(seeds),
        )
        risks.append(predict(model, x_test))
        return model if len(risks) == rounds else None

    model = measure(workload, implementation, work, rounds)
    scores = [concordance(y_test["time"], y_test["event"], risk).estimate for risk in risks]
    measure.note(c=float(np.mean(scores)))
    return model


def fit_with(forest_class, **fixed):
    return lambda x, y, **options: forest_class(**options, **fixed).fit(x, y)


def predict(model, x):
    return model.predict(x)


@pytest.mark.parametrize("workload", FOREST_SHAPES)
def test_survrelief(measure, ours, workload):
    rounds = 21 if workload == SMALL else 7
    run_forest(
        measure,
        workload,
        ours,
        FOREST_SHAPES[workload],
        fit_with(RandomSurvivalForest),
        predict,
        rounds,
    )


@pytest.mark.parametrize("workload", FOREST_SHAPES)
def test_comprisk(measure, workload):
    forest_class = pytest.importorskip("comprisk").CompetingRiskForest

    def fit(x, y, **options):
        return forest_class(**options).fit(x, y["time"], y["event"].astype(int))

    x, y, _, _ = train_and_test(200, 10)
    fit(x, y, n_estimators=2).predict_risk(x)  # Compiles its kernels, which is not timed.
    rounds = 5 if workload == SMALL else 2
    run_forest(
        measure,
        workload,
        "comprisk",
        FOREST_SHAPES[workload],
        fit,
        forest_class.predict_risk,
        rounds,
    )


def test_every_cut_survrelief(measure, ours, tmp_path):
    fit = fit_with(RandomSurvivalForest, n_cuts=None)
    save(
        run_forest(measure, EVERY_CUT, ours, FOREST_SHAPES[SMALL], fit, predict, 11),
        tmp_path / "forest",
    )
    measure.note(saved_mb=(tmp_path / "forest").stat().st_size / 2**20)


def test_every_cut_scikit_survival(measure):
    fit = fit_with(pytest.importorskip("sksurv.ensemble").RandomSurvivalForest)
    model = run_forest(measure, EVERY_CUT, "scikit-survival", FOREST_SHAPES[SMALL], fit, predict, 1)
    measure.note(saved_mb=len(pickle.dumps(model)) / 2**20)
