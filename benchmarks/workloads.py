"""The simulated cohorts that every benchmark runs on."""

import numpy as np

from survrelief import Surv

N_TEST = 2000
N_THREADS = 2
LEAF = 15
FOREST_SHAPES = {
    "Forest, 2,000 x 150, 200 trees": (2000, 150, 200),
    "Forest, 100,000 x 30, 50 trees": (100_000, 30, 50),
    "Forest, 2,000 x 16,384, 200 trees": (2000, 16_384, 200),
}


def survival_cohort(n_rows, n_columns, seed=0, competing=False):
    """Normal features with three linear effects, an interaction and a step; Weibull times in
    days."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n_rows, n_columns), dtype=np.float32)
    log_hazard = (
        0.6 * x[:, 0]
        - 0.5 * x[:, 1]
        + 0.4 * x[:, 2]
        + 0.6 * x[:, 3] * x[:, 4]
        + 0.7 * (x[:, 5] > 0.5)
    )
    failure = 4500 * (rng.exponential(size=n_rows) / np.exp(log_hazard)) ** (1 / 1.3)
    censoring = rng.uniform(200, 9000, n_rows)
    other = rng.exponential(9000 * np.exp(-0.7 * x[:, 6])) if competing else np.inf
    time = np.minimum(np.minimum(failure, censoring), other)
    return x, Surv.from_arrays(failure == time, np.ceil(time), competing=other == time)


def train_and_test(n_rows, n_columns, seed=0, competing=False):
    x, y = survival_cohort(n_rows + N_TEST, n_columns, seed, competing)
    return x[:n_rows], y[:n_rows], x[n_rows:], y[n_rows:]


def labelled_cohort(n_rows, n_columns, three_levels, seed=0):
    """The same features, whole or cut into three equal-width levels, with the event as the
    label."""
    x, y = survival_cohort(n_rows, n_columns, seed)
    if three_levels:
        low = x.min(axis=0)
        x = np.minimum(np.floor(3 * (x - low) / (x.max(axis=0) - low)), 2)
    return x, y["event"].astype(int)
