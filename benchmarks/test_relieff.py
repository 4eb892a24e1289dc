"""ReliefF with ten neighbours, and MultiSURF, on a matrix the size of METABRIC's."""

import numpy as np
import pytest

from survrelief import MultiSURF, ReliefF
from workloads import N_THREADS, labelled_cohort

MULTISURF = "MultiSURF, 1,981 x 16,384"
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


def test_multisurf_survrelief(measure, ours):
    x, y = labelled_cohort(1981, 16_384, False)
    measure(MULTISURF, ours, lambda: MultiSURF(n_jobs=N_THREADS).fit(x, y), rounds=5)


def test_multisurf_fast_select(measure):
    peer = pytest.importorskip("fast_select").MultiSURF(10, backend="cpu", n_jobs=N_THREADS)
    x, y = labelled_cohort(1981, 16_384, False)
    peer.fit(x[:60, :20], y[:60])
    measure(MULTISURF, "fast-select", lambda: peer.fit(x, y))
    own = MultiSURF().fit(x, y).feature_importances_
    measure.note(agreement=float(np.corrcoef(own, peer.feature_importances_)[0, 1]))
