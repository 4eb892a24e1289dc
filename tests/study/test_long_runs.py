"""Interrupted runs, shared folders and clusters."""

import fcntl
import resource
import signal
import subprocess

import distributed
import pandas as pd
import psutil
import pytest

from helpers import COMMAND, STUDY, STUDY_FLAGS, command, study_tables, write_tables
from survrelief import DataError, run_study, validate_model
from survrelief.app.catalog import PROTOCOLS
from survrelief.base import workers
from survrelief.sections.reports import VALIDATION
from survrelief.storage.folder_lock import output_patterns

SETTINGS = {"repeats": 2, "folds": 4}
FLAGS = [*STUDY_FLAGS, "--repeats", "2", "--folds", "4", "--jobs", "1"]


def contents(folder, pattern="*"):
    return {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob(pattern)
        if path.is_file()
    }


def results(folder):
    return contents(folder, "*.csv") | contents(folder, "*.json") | contents(folder, "*.html")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_tables(tmp_path_factory.mktemp("files"), *study_tables())


@pytest.fixture(scope="module")
def uninterrupted(files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    run_study(*files, **STUDY, **SETTINGS, jobs=1, out=folder)
    assert not (folder / ".tasks").exists()
    return results(folder)


def resume(files, folder):
    """Returns how many tasks were already done."""
    counts = []
    run_study(
        *files,
        **STUDY,
        **SETTINGS,
        jobs=1,
        out=folder,
        progress=lambda done, _: counts.append(done),
    )
    return counts[0]


@pytest.mark.parametrize(("how", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_run_resumes_to_identical_results(files, uninterrupted, tmp_path, how, status):
    with subprocess.Popen(
        [*COMMAND, "study", *files, *FLAGS, "--out", tmp_path],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not list(tmp_path.glob(".tasks/*/2.safetensors")):
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.01)
        process.send_signal(how)
    assert process.returncode == status
    next(tmp_path.glob(".tasks/*/1.safetensors")).write_bytes(b"half written")
    assert 2 <= resume(files, tmp_path) < 9
    assert results(tmp_path) == uninterrupted


@pytest.mark.slow
def test_a_run_that_cannot_write_loses_nothing(files, uninterrupted, tmp_path):
    done = command(
        "study",
        *files,
        *FLAGS,
        "--out",
        tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1_000, 1_000)),
    )
    assert done.returncode == 2
    assert str(tmp_path) in done.stderr
    assert not results(tmp_path)
    resume(files, tmp_path)
    assert results(tmp_path) == uninterrupted


@pytest.mark.slow
def test_workers_that_are_not_forked_give_the_same_results(
    files, uninterrupted, tmp_path, monkeypatch
):
    monkeypatch.setattr(workers, "CAN_FORK", False)
    run_study(*files, **STUDY, **SETTINGS, jobs=2, out=tmp_path)
    assert results(tmp_path) == uninterrupted


@pytest.mark.parametrize("can_fork", [True, False])
def test_workers_end_when_their_parent_is_killed(can_fork):
    script = (
        "import time; from survrelief.base import workers;"
        f"workers.CAN_FORK = {can_fork};"
        "calls = {0: abs, 1: time.sleep, 2: time.sleep, 3: time.sleep};"
        "workers.run_in_workers(calls, 600, 2, lambda *_: print(flush=True))"
    )
    with subprocess.Popen(
        [COMMAND[0], "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as parent:
        parent.stdout.readline()
        family = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
        parent.stdout.read()  # It ends only when every process that holds the pipe has.
    assert len(family) >= 2
    alive = psutil.wait_procs(family, timeout=0.5)[1]
    assert [worker for worker in alive if worker.status() != "zombie"] == []


def test_a_folder_in_use_is_left_untouched(files, tmp_path):
    with (tmp_path / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        before = contents(tmp_path)
        with pytest.raises(DataError, match="in use by another run"):
            resume(files, tmp_path)
    assert contents(tmp_path) == before


def test_a_user_s_own_table_is_not_overwritten(files, tmp_path):
    (tmp_path / "signature.csv").write_text("mine")
    with pytest.raises(DataError, match=r"already holds 'signature\.csv'"):
        resume(files, tmp_path)
    assert list(contents(tmp_path).values()) == [b"mine"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_file_that_a_run_writes_is_guarded(tmp_path, protocol):
    clinical, expression = study_tables(160, 10)
    twice = pd.concat([clinical[:80].assign(visit=k) for k in (1, 2)])
    options = {"permutations": 1} if protocol == "added-value" else {}
    run_study(
        *write_tables(tmp_path, twice, expression),
        **STUDY | {"clinical": "age,visit", "group": "id", "folds": 4, "repeats": 1, "jobs": 1},
        protocol=protocol,
        horizon_grid={"sizes": [4], "trees": 5},
        out=tmp_path / "run",
        **options,
    )
    new = write_tables(tmp_path, clinical[80:].assign(visit=1), expression)
    validate_model(tmp_path / "run", *new, time="months", event="dead", out=tmp_path / "check")
    for folder, tables in (
        ("run", PROTOCOLS[protocol].protocol().tables or PROTOCOLS[protocol].report().tables),
        ("check", VALIDATION.tables),
    ):
        written = {path for path in contents(tmp_path / folder) if str(path)[0] != "."}
        guarded = {path for path in written if any(map(path.match, output_patterns(tables)))}
        assert len(written) > 8
        assert guarded == written


def test_a_local_run_opens_no_socket(files):
    def check(done, total):
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        seen.extend(
            connection
            for process in processes
            if process.status() != "zombie"
            for connection in process.net_connections()
        )

    before, seen = psutil.Process().net_connections(), []
    run_study(*files, **STUDY, repeats=1, folds=2, jobs=2, progress=check)
    assert [connection for connection in seen if connection not in before] == []


@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_local_results(files, uninterrupted, tmp_path):
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", processes=True
    ) as cluster:
        start = [
            COMMAND[0],
            "-m",
            "distributed.cli.dask_worker",
            cluster.scheduler_address,
            "--nthreads",
            "2",
            "--no-nanny",
            "--no-dashboard",
            "--host",
            "127.0.0.1",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        processes = [
            subprocess.Popen(start, cwd=tmp_path, stderr=subprocess.DEVNULL) for _ in range(2)
        ]
        try:
            cluster.wait_for_workers(2, timeout=60)
            run_study(
                *files,
                **STUDY,
                **SETTINGS,
                scheduler=cluster.scheduler_address,
                out=tmp_path / "run",
                progress=lambda done, _: done == 3 and processes[0].kill(),
            )
            assert [worker.poll() for worker in processes] == [-9, None]
        finally:
            for worker in processes:
                worker.kill()
                worker.wait()
    assert results(tmp_path / "run") == uninterrupted
