"""How many threads a native call gets."""

import os
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from numbers import Integral

import joblib
from threadpoolctl import ThreadpoolController

_MAX_THREADS = 1024
"""Far above any machine's cores, so that a mistyped ``n_jobs`` cannot exhaust the system."""
_FEWEST_ROWS_FOR_BLAS_THREADS = 2000
_thread_pools = cache(ThreadpoolController)


def thread_count(n_jobs: int | None) -> int:
    """The argument, else ``OMP_NUM_THREADS``, else every core that the process may use.

    A negative number counts back from all cores, as in scikit-learn.
    """
    if n_jobs is None:
        setting = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
        n_jobs = int(setting) if setting.isdecimal() and int(setting) > 0 else -1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    count = int(n_jobs) if n_jobs > 0 else joblib.cpu_count() + 1 + int(n_jobs)
    return min(max(count, 1), _MAX_THREADS)


def blas_threads_for(n_rows: int) -> AbstractContextManager[object]:
    """Holds BLAS to one thread for a small fit. NumPy and SciPy each have a pool of threads, which
    spin when idle, so many short calls to both would spend most of their time waiting."""
    if n_rows >= _FEWEST_ROWS_FOR_BLAS_THREADS:
        return nullcontext()
    return _thread_pools().limit(limits=1, user_api="blas")
