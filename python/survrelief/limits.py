"""The largest input that is accepted, and whether a job fits in memory."""

import resource
from pathlib import Path

import psutil

from survrelief.errors import DataError

MAX_ROWS = MAX_COLUMNS = 2_000_000
"""Patients or genes, whichever way the file is laid out."""
MAX_CELLS = 10_000_000_000
MAX_BYTES = 100 * 2**30
"""Of one file, unpacked."""
MAX_LINE = 64 * 2**20
MAX_LEVELS = 500
"""Of a clinical predictor. Each is a term of a Cox model, whose cost grows with their cube."""

_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")


def free_memory(is_shared_with_workers: bool = False) -> int:
    """Bytes left under the machine's, the container's and this process's limits."""
    used = psutil.Process().memory_info()
    room = [psutil.virtual_memory().available]
    if _CGROUP_LIMIT.exists() and (text := _CGROUP_LIMIT.read_text().strip()).isdecimal():
        room.append(int(text) - used.rss)
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit != resource.RLIM_INFINITY and not is_shared_with_workers:
        room.append(limit - used.vms)
    return max(min(room), 0)


def require_memory(n_bytes: float, job: str) -> None:
    if n_bytes > 2**24 and n_bytes > (free := free_memory()):
        raise DataError(
            f"{job} needs about {n_bytes / 2**30:.1f} GB of memory, but {free / 2**30:.1f} GB is"
            " free. Use a larger machine, or fewer genes or patients."
        )


def require_size(name: str, n_rows: float = 0, n_columns: int = 0, n_bytes: float = 0) -> None:
    for size, limit, unit in (
        (n_bytes / 2**30, MAX_BYTES // 2**30, "GB unpacked"),
        (n_rows, MAX_ROWS, "rows"),
        (n_columns, MAX_COLUMNS, "columns"),
        (n_rows * n_columns, MAX_CELLS, "cells"),
    ):
        if size > limit:
            raise DataError(
                f"{name} is past the limit of {limit:,} {unit}: it has about {size:,.0f}."
            )
