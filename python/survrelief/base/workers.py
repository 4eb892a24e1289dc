"""Calls on several cores of this machine. The workers share one copy of their large argument, and
end as soon as their parent does."""

import ctypes
import gc
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from concurrent import futures
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import joblib
from joblib.externals import loky

CAN_FORK = sys.platform == "linux"
"""A forked worker starts at once, with its parent's memory. Elsewhere that is unsafe or impossible,
so the argument is mapped from a file."""

_MALLOC_SETTINGS = {-4: 0, -1: -1, -8: 1}
"""M_MMAP_MAX, M_TRIM_THRESHOLD and M_ARENA_MAX: one heap, which never shrinks."""

Calls = Mapping[Any, Callable[[Any], Any]]
_inherited: dict[str, Any] = {}


def run_in_workers(
    calls: Calls, argument: Any, n_workers: int, keep: Callable[[Any, Any], None]
) -> None:
    """Gives ``keep`` each call's key and result, in the order in which they finish."""
    if n_workers == 1:
        for key, call in calls.items():
            keep(key, call(argument))
        return
    lifeline, parent_end = multiprocessing.Pipe(duplex=False)
    with ExitStack() as stack:
        if CAN_FORK:
            inherited = (lifeline, parent_end, calls, argument)
            pool = futures.ProcessPoolExecutor(
                n_workers, multiprocessing.get_context("fork"), _start, inherited
            )
        else:
            file = Path(
                stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)),
                "shared",
            )
            joblib.dump(argument, file)
            pool = loky.ProcessPoolExecutor(
                n_workers, initializer=_start, initargs=(lifeline, None, {}, file)
            )
        stack.callback(pool.shutdown)
        stack.callback(lifeline.close)
        stack.callback(parent_end.close)  # This ends any worker that is still busy.
        keys = {
            pool.submit(_run, key, None if CAN_FORK else call): key for key, call in calls.items()
        }
        for future in futures.as_completed(keys):
            keep(keys.pop(future), future.result())
        pool.shutdown()


def _start(lifeline: Any, parent_end: Any, calls: Calls, argument: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if parent_end is None:
        argument = joblib.load(argument, mmap_mode="r")
    else:
        parent_end.close()
        gc.freeze()  # Collecting the parent's objects would copy every page that holds one.
        _keep_freed_memory()
    _inherited.update(calls=calls, argument=argument)
    threading.Thread(target=_end_with_parent, args=(lifeline, os.getppid()), daemon=True).start()


def _keep_freed_memory() -> None:
    """Every fold allocates the same large arrays, and glibc would hand each back to the system,
    which must then clear its pages again."""
    with suppress(AttributeError):
        for setting in _MALLOC_SETTINGS.items():
            ctypes.CDLL(None).mallopt(*setting)


def _end_with_parent(lifeline: Any, parent: int) -> None:
    """Nothing is ever sent, so the pipe is ready only once its other end has closed. Another
    study's workers may hold that end too, so the parent is also looked for."""
    with suppress(OSError):
        while not lifeline.poll(1) and os.getppid() == parent:
            pass
    os.kill(os.getpid(), signal.SIGTERM)


def _run(key: Any, call: Callable[[Any], Any] | None) -> Any:
    return (call or _inherited["calls"][key])(_inherited["argument"])
