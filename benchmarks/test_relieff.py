"""ReliefF on a matrix the size of METABRIC's, with ten neighbours."""

import numpy as np
import pytest

from survrelief import ReliefF
from workloads import N_THREADS, labelled_cohort

WORKLOADS = {
    "ReliefF, 1,981 x 16,384, three levels": True,
    "ReliefF, 1,981 x 16,384, continuous": False,
}


@pytest.mark.parametrize("workload", WORKLOADS)
def test_survrelief(measure, ours, workload):
    x, y = labelled_cohort(1981, 16_384, WORKLOADS[workload])
    selector = ReliefF(categorical="all" if WORKLOADS[workload] else None, n_jobs=N_THREADS)
    measure(workload, ours, lambda: selector.fit(x, y), rounds=7)


@pytest.mark.parametrize("workload", WORKLOADS)
def test_fast_select(measure, workload):
    peer = pytest.importorskip("fast_select").ReliefF(
        10, n_neighbors=10, backend="cpu", n_jobs=N_THREADS
    )
    x, y = labelled_cohort(1981, 16_384, WORKLOADS[workload])
    peer.fit(x[:60, :20], y[:60])  # Compiles its kernels, which is not timed.
    measure(workload, "fast-select", lambda: peer.fit(x, y))
    own = ReliefF(categorical="all" if WORKLOADS[workload] else None).fit(x, y)
    measure.note(
        agreement=float(np.corrcoef(own.feature_importances_, peer.feature_importances_)[0, 1])
    )
