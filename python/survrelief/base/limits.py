"""The largest input that is accepted, and whether a job fits in memory."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from survrelief.base.errors import DataError

MAX_ROWS = MAX_COLUMNS = 2_000_000
"""Patients or genes, whichever way the file is laid out."""
MAX_CELLS = 10_000_000_000
MAX_BYTES = 100 * 2**30
"""Of one file, unpacked."""
MAX_LINE = 64 * 2**20
MAX_LEVELS = 500
"""Of a clinical predictor. Each is a term of a Cox model, whose cost grows with their cube."""

_UNCHECKED_BYTES = 2**24
"""A job this small is assumed to fit, since finding the free memory means reading system files."""
_PROCESS = Path("/proc/self")
_CGROUP_NAMES = {
    "cgroup": ("memory.limit_in_bytes", ("total_rss", "total_shmem")),
    "cgroup2": ("memory.max", ("anon", "shmem")),
}
"""For each version's file system: the file of the limit, and the entries of ``memory.stat`` that
count against it. Cached files do not, since the kernel drops them before it kills a process."""


def free_memory(is_shared_with_workers: bool = False) -> int:
    """Bytes left under the tightest limit: the machine's, SLURM's, a cgroup's or this process's.

    Each worker has a separate address space, so the limit on this process's does not apply to
    memory that ``is_shared_with_workers``.
    """
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    if allocation := _slurm_allocation():
        room.append(allocation - used.rss)
    if psutil.LINUX:
        room += _room_in_cgroups()
        limit = process.rlimit(psutil.RLIMIT_AS)[0]
        if limit != psutil.RLIM_INFINITY and not is_shared_with_workers:
            room.append(limit - used.vms)
    return max(min(room), 0)


def _slurm_allocation() -> int:
    """Bytes on this node. It is 0 outside a job, and for ``--mem=0``, which asks for them all."""
    megabytes = _slurm_number("MEM_PER_NODE")
    if not megabytes:
        megabytes = _slurm_number("MEM_PER_CPU") * max(_slurm_number("CPUS_ON_NODE"), 1)
    return megabytes * 2**20


def _slurm_number(name: str) -> int:
    text = os.environ.get(f"SLURM_{name}", "")
    return int(text) if text.isdecimal() else 0


def _room_in_cgroups() -> Iterator[int]:
    """For each enclosing control group with a limit, that limit less what all its processes
    hold."""
    for version, folder in _enclosing_cgroups():
        limit_file, held_entries = _CGROUP_NAMES[version]
        limit = _kernel_text(folder / limit_file).strip()
        if limit.isdecimal():
            stat = dict(line.split() for line in _kernel_text(folder / "memory.stat").splitlines())
            yield int(limit) - sum(int(stat.get(entry, 0)) for entry in held_entries)


def _enclosing_cgroups() -> Iterator[tuple[str, Path]]:
    """The version and folder of this process's group, and of every ancestor that is mounted."""
    groups = {}
    for line in _kernel_text(_PROCESS / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in _kernel_text(_PROCESS / "mountinfo").splitlines():
        mount, _, file_system = line.partition(" - ")
        version = file_system.partition(" ")[0]
        if version not in groups:
            continue
        # A container mounts its own group as the top, and may still be told the host's full path.
        top, mount_point = mount.split()[3:5]
        if groups[version].is_relative_to(top):
            innermost = groups[version].relative_to(top)
            for group in (innermost, *innermost.parents):
                yield version, Path(mount_point, group)


def _kernel_text(path: Path) -> str:
    """Empty where the file is absent or hidden, as it is for a group with no memory controller."""
    with suppress(OSError):
        return os.fsdecode(path.read_bytes())
    return ""


def require_memory(n_bytes: float, job: str) -> None:
    """Raise if ``job`` needs more memory than is free, before the system would kill it."""
    if n_bytes > _UNCHECKED_BYTES and n_bytes > (free := free_memory()):
        raise DataError(
            f"{job} needs about {n_bytes / 2**30:.1f} GB of memory, but {free / 2**30:.1f} GB is"
            " free. Use a larger machine, or fewer genes or patients."
        )


def require_size(name: str, n_rows: float = 0, n_columns: int = 0, n_bytes: float = 0) -> None:
    """Raise if the file or table called ``name`` is past one of the limits above."""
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
