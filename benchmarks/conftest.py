"""Shared measuring: two threads for everyone, and peak memory beside each time."""

import contextlib
import ctypes
import gc
import os
import re
import threading
from pathlib import Path

import psutil
import pytest
from joblib.externals.loky import get_reusable_executor
from threadpoolctl import threadpool_limits

from survrelief import _core
from workloads import N_THREADS

os.environ.setdefault("NUMBA_NUM_THREADS", str(N_THREADS))
os.environ.setdefault("RAYON_NUM_THREADS", str(N_THREADS))

_STATUS = Path("/proc/self/status")


def _megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+) kB", _STATUS.read_text())[1]) / 1024


def _with_peak_memory(work):
    """The result, and how far the work raised resident memory. Only Linux can tell."""
    if not _STATUS.exists():
        return work(), None
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _megabytes("VmRSS")
    result = work()
    return result, _megabytes("VmHWM") - before


def _with_total_memory(work):
    """The result, and the most that the work added here and in child processes together."""
    process, peak, is_done = psutil.Process(), 0, threading.Event()
    before = _with_peak_memory(process.memory_info)[0].rss

    def watch():
        nonlocal peak
        while not is_done.wait(0.1):
            with contextlib.suppress(psutil.Error):
                peak = max(
                    peak, sum(p.memory_info().rss for p in (process, *process.children(True)))
                )

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = work()
    finally:
        is_done.set()
        watcher.join()
        get_reusable_executor().shutdown()
    return result, (peak - before) / 2**20


@pytest.fixture
def measure(benchmark):
    """Time ``work`` and return its result. ``measure.note`` records figures beside the time."""

    def run(workload, implementation, work, rounds=1, with_children=False):
        benchmark.group = workload
        watched = _with_total_memory if with_children else _with_peak_memory
        with threadpool_limits(N_THREADS):
            result, peak = watched(lambda: benchmark.pedantic(work, rounds=rounds))
        benchmark.extra_info.update(implementation=implementation, peak_mb=peak)
        return result

    run.note = benchmark.extra_info.update
    return run


@pytest.fixture(params=_core.available_instruction_sets())
def ours(request, monkeypatch):
    """Runs a benchmark under each instruction set, and names the implementation."""
    monkeypatch.setenv("SURVRELIEF_SIMD", request.param)
    return f"survrelief ({request.param})"


@pytest.fixture
def data_folder():
    if "SURVRELIEF_DATA" not in os.environ:
        pytest.skip("SURVRELIEF_DATA does not name a folder of real cohorts")
    return Path(os.environ["SURVRELIEF_DATA"])
