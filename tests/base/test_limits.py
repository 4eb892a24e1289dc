"""Free memory under SLURM and cgroups, on mock trees."""

from types import SimpleNamespace

import psutil
import pytest

from survrelief import DataError
from survrelief.base import limits

GB = 2**30
MACHINE = 64 * GB
RESIDENT = GB // 2
linux_only = pytest.mark.skipif(not psutil.LINUX, reason="Only Linux has cgroups.")


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE"):
        monkeypatch.delenv(f"SLURM_{name}", raising=False)
    monkeypatch.setattr(limits, "_PROCESS", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=MACHINE))
    monkeypatch.setattr(
        psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=RESIDENT, vms=GB)
    )


def mount(root, version, process_group, groups, top="/"):
    """``groups`` maps a folder to its limit and the bytes that it holds, both in GB."""
    is_first = version == 1
    kind = "cgroup cgroup rw,memory" if is_first else "cgroup2 cgroup2 rw"
    with (root / "cgroup").open("a") as file:
        file.write(
            f"5:cpu,cpuacct:/other\n4:memory:{process_group}\n"
            if is_first
            else f"0::{process_group}\n"
        )
    with (root / "mountinfo").open("a") as file:
        file.write("21 1 8:1 / / rw - ext4  rw\n")
        file.write(f"30 21 0:26 {top} {root}/v{version} rw shared:4 - {kind}\n")
    for name, (limit, held) in groups.items():
        folder = root / f"v{version}" / name
        folder.mkdir(parents=True, exist_ok=True)
        no_limit = 2**63 - 4096 if is_first else "max"
        limit_file = folder / ("memory.limit_in_bytes" if is_first else "memory.max")
        limit_file.write_text(f"{limit * GB if limit else no_limit}\n")
        names = "total_rss total_shmem total_cache" if is_first else "anon shmem file"
        sizes = zip(names.split(), (held * GB // 2, held * GB // 2, 3 * GB), strict=True)
        (folder / "memory.stat").write_text("".join(f"{key} {size}\n" for key, size in sizes))


@linux_only
@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ({"job": (None, 1), "job/step": (None, 1)}, 64),
        ({"job": (16, 1), "job/step": (4, 1)}, 3),
        ({"job": (4, 1), "job/step": (16, 1)}, 3),
        ({"job": (8, 7), "job/step": (4, 1)}, 1),
        ({"": (6, 1), "job/step": (None, 1), "neighbour": (1, 0)}, 5),
        ({"job/step": (4, 5)}, 0),
    ],
    ids=["no limit", "own", "ancestor", "filled by a sibling", "top", "overdrawn"],
)
def test_the_enclosing_group_with_least_room_counts(tmp_path, version, groups, expected):
    mount(tmp_path, version, "/job/step", groups)
    assert limits.free_memory() == expected * GB


@linux_only
@pytest.mark.parametrize("version", [1, 2])
def test_a_container_s_groups_are_found_under_the_host_s_path(tmp_path, version):
    mount(tmp_path, version, "/pods/a/job", {"": (8, 1), "job": (3, 1)}, top="/pods/a")
    assert limits.free_memory() == 2 * GB


@linux_only
def test_both_versions_may_be_mounted(tmp_path):
    mount(tmp_path, 1, "/job", {"job": (4, 1)})
    mount(tmp_path, 2, "/user", {})
    assert limits.free_memory() == 3 * GB


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, MACHINE),
        ({"MEM_PER_NODE": "4096"}, 4 * GB - RESIDENT),
        ({"MEM_PER_CPU": "1024", "CPUS_ON_NODE": "6"}, 6 * GB - RESIDENT),
        ({"MEM_PER_CPU": "1024"}, GB - RESIDENT),
        ({"MEM_PER_NODE": "0", "CPUS_ON_NODE": "6"}, MACHINE),
        ({"MEM_PER_NODE": "plenty"}, MACHINE),
    ],
)
def test_slurm_s_allocation_counts(monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert limits.free_memory(is_shared_with_workers=True) == expected


@linux_only
def test_a_cap_on_address_space_binds_one_process_and_not_its_workers(monkeypatch):
    monkeypatch.setattr(psutil.Process, "rlimit", lambda *_: (3 * GB, 3 * GB))
    assert limits.free_memory() == 2 * GB
    assert limits.free_memory(is_shared_with_workers=True) == MACHINE


def test_a_job_that_does_not_fit_is_refused_on_any_system(monkeypatch):
    monkeypatch.setattr(psutil, "LINUX", False)
    monkeypatch.delattr(psutil.Process, "rlimit", raising=False)
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "2048")
    with pytest.raises(DataError, match=r"Reading needs about 3\.0 GB of memory, but 1\.5 GB is"):
        limits.require_memory(3 * GB, "Reading")
