"""Harrell's C of a million rows."""

import pytest

from survrelief import concordance
from workloads import N_THREADS, survival_cohort

WORKLOAD = "Concordance, a million rows"


@pytest.fixture(scope="module")
def scored():
    x, y = survival_cohort(1_000_000, 6)
    return y["time"].copy(), y["event"].copy(), 0.6 * x[:, 0].astype(float) - 0.5 * x[:, 1]


def test_survrelief(measure, ours, scored):
    result = measure(
        WORKLOAD, ours, lambda: concordance(*scored, n_jobs=N_THREADS).estimate, rounds=21
    )
    measure.note(c=result)


def test_fast_cindex(measure, scored):
    cindex = pytest.importorskip("fast_cindex").cindex
    time, event, risk = scored
    observed, survival_score = event.astype(int), -risk
    measure.note(
        c=measure(WORKLOAD, "fast-cindex", lambda: cindex(time, survival_score, observed), rounds=7)
    )
