"""The competing-risk forest, its TreeSHAP, and Fine-Gray. C is Wolbers', of ten-year incidence."""

import itertools

import numpy as np
import pytest

from survrelief import FineGray, RandomSurvivalForest, brier_score, concordance
from workloads import LEAF, N_THREADS, train_and_test

FOREST = "Competing-risk forest, 2,000 x 150, 200 trees"
FINE_GRAY = "Fine-Gray, 20,000 x 20"
TREE_SHAP = "TreeSHAP, 200 rows, 200 trees"
TIMES = np.array([1826.0, 3652.0])
OPTIONS = {"n_estimators": 200, "min_samples_leaf": LEAF, "n_jobs": N_THREADS}


def causes(y):
    return {"time": y["time"], "event": y["event"] + 2 * y["competing"]}


def run(measure, workload, implementation, shape, incidence_of, rounds):
    x, y, x_test, y_test = train_and_test(*shape, competing=True)
    seeds, results = itertools.count(), []
    incidence_of(x[:200], y[:200], x_test[:5], 0)  # Compiles a peer's kernels, which is not timed.
    measure(
        workload,
        implementation,
        lambda: results.append(incidence_of(x, y, x_test, next(seeds))),
        rounds,
    )
    outcome, competing = (y_test["time"], y_test["event"]), y_test["competing"]
    c = [concordance(*outcome, risk[:, -1], competing=competing).estimate for risk in results]
    brier = [
        brier_score(*outcome, 1 - risk[:, -1], TIMES[-1], competing=competing) for risk in results
    ]
    measure.note(c=float(np.mean(c)), brier=float(np.mean(brier)))


def test_forest_survrelief(measure, ours):
    def incidence(x, y, x_test, seed):
        forest = RandomSurvivalForest(**OPTIONS, random_state=seed).fit(x, y)
        return forest.predict_cumulative_incidence(x_test, TIMES)

    run(measure, FOREST, ours, (2000, 150), incidence, 21)


def test_forest_comprisk(measure):
    forest_class = pytest.importorskip("comprisk").CompetingRiskForest

    def incidence(x, y, x_test, seed):
        forest = forest_class(**OPTIONS, random_state=seed).fit(x, **causes(y))
        return forest.predict_cif(x_test, TIMES)[:, 0]

    run(measure, FOREST, "comprisk", (2000, 150), incidence, 5)


def test_fine_gray_survrelief(measure):
    def incidence(x, y, x_test, _):
        return FineGray(n_jobs=N_THREADS).fit(x, y).predict_cumulative_incidence(x_test, TIMES)

    run(measure, FINE_GRAY, "survrelief", (20_000, 20), incidence, 11)


def test_fine_gray_comprisk(measure):
    """Without the sandwich standard errors, which survrelief's time includes."""
    model_class = pytest.importorskip("comprisk").FineGrayRegression

    def incidence(x, y, x_test, _):
        return model_class().fit(x, **causes(y)).predict_cumulative_incidence(x_test, TIMES)

    run(measure, FINE_GRAY, "comprisk", (20_000, 20), incidence, 11)


def test_tree_shap_survrelief(measure, ours):
    x, y, x_test, _ = train_and_test(2000, 150, competing=True)
    forest = RandomSurvivalForest(**OPTIONS, random_state=0).fit(x, y)
    measure(TREE_SHAP, ours, lambda: forest.shap_values(x_test[:200]), 11)


def test_tree_shap_comprisk(measure):
    """For one time, as survrelief explains one risk."""
    x, y, x_test, _ = train_and_test(2000, 150, competing=True)
    forest = pytest.importorskip("comprisk").CompetingRiskForest(**OPTIONS, random_state=0)
    forest.fit(x, **causes(y)).shap_values(x_test[:2], times=TIMES[-1:])  # Compiles its kernels.
    measure(TREE_SHAP, "comprisk", lambda: forest.shap_values(x_test[:200], times=TIMES[-1:]), 5)
