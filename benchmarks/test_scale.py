"""Large inputs, untidy inputs and one thread, each with survrelief alone."""

import numpy as np
import pandas as pd
import pytest

from survrelief import HybridEnsemble, RandomSurvivalForest, ReliefF, concordance, information_test
from workloads import LEAF, N_THREADS, labelled_cohort, survival_cohort, train_and_test


def untidy(x):
    """Twenty clinical columns, half of them nominal, and 1% of all values missing."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(np.where(rng.random(x.shape, np.float32) < 0.01, np.nan, x)).add_prefix(
        "x"
    )
    return table.assign(
        **{name: pd.cut(table[name], 5, labels=list("abcde")) for name in table.columns[10:20]}
    )


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "n_trees", "variant", "rounds"),
    [
        (2000, 150, 200, "mixed, 1% missing", 11),
        (20_000, 150, 200, "", 5),
        (2000, 1500, 200, "", 5),
        (100_000, 30, 50, "one thread", 7),
        (100_000, 30, 50, "two threads", 7),
        (1_000_000, 30, 100, "", 1),
    ],
)
def test_forest_survrelief(measure, n_rows, n_columns, n_trees, variant, rounds):
    x, y = survival_cohort(n_rows + 2000, n_columns)
    x = untidy(x) if "mixed" in variant else x
    forest = RandomSurvivalForest(
        n_trees,
        min_samples_leaf=LEAF,
        n_jobs=1 if variant == "one thread" else N_THREADS,
        random_state=0,
    )
    name = f"forest, {n_rows:,} x {n_columns:,}, {n_trees} trees, {variant}".rstrip(", ")
    measure.note(
        c=measure(
            "Scale",
            name,
            lambda: forest.fit(x[:n_rows], y[:n_rows]).score(x[n_rows:], y[n_rows:]),
            rounds,
        )
    )


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "variant", "rounds"),
    [
        (1981, 16_384, "mixed, 1% missing", 5),
        (1981, 16_384, "one thread", 7),
        (1981, 16_384, "two threads", 7),
        (1981, 163_840, "", 1),
        (5000, 200, "", 5),
        (50_000, 200, "", 1),
    ],
)
def test_relieff_survrelief(measure, n_rows, n_columns, variant, rounds):
    x, y = labelled_cohort(n_rows, n_columns, False)
    x = untidy(x) if "mixed" in variant else x
    selector = ReliefF(n_jobs=1 if variant == "one thread" else N_THREADS)
    measure(
        "Scale",
        f"ReliefF, {n_rows:,} x {n_columns:,}, {variant}".rstrip(", "),
        lambda: selector.fit(x, y),
        rounds,
    )


def test_concordance_survrelief(measure):
    x, y = survival_cohort(10_000_000, 6)
    data = y["time"].copy(), y["event"].copy(), 0.6 * x[:, 0].astype(float) - 0.5 * x[:, 1]
    measure.note(
        c=measure(
            "Scale",
            "concordance, ten million rows",
            lambda: concordance(*data, n_jobs=N_THREADS).estimate,
            3,
        )
    )


@pytest.mark.parametrize(("n_rows", "n_columns"), [(300, 60_000), (20_000, 5000)])
def test_default_learner_survrelief(measure, n_rows, n_columns):
    x, y, x_test, y_test = train_and_test(n_rows, n_columns)
    model = HybridEnsemble([3, 4, 5], 0, n_jobs=N_THREADS)
    measure.note(
        c=measure(
            "Scale",
            f"HybridEnsemble, {n_rows:,} x {n_columns:,}",
            lambda: model.fit(x, y).score(x_test, y_test),
        )
    )


def test_information_survrelief(measure):
    x, y = survival_cohort(2000, 20_000)
    name = "information test, 2,000 x 20,000"
    test = measure("Scale", name, lambda: information_test(x, y, [3, 4, 5], 0), 3)
    assert test.n_permutations == 1999
