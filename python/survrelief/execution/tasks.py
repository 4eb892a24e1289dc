"""Runs any protocol's fold tasks: on one core, on many, or on a Dask cluster."""

import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import joblib
import pandas as pd
from threadpoolctl import threadpool_limits

from survrelief import limits
from survrelief._threads import thread_count
from survrelief.cohort import Cohort
from survrelief.errors import DataError, FitWarning, UnseenLevelWarning
from survrelief.execution.cluster import run_on_cluster
from survrelief.settings.study import StudyConfig
from survrelief.storage.archive import read_archive, write_archive

Tables: TypeAlias = dict[str, pd.DataFrame]
Progress: TypeAlias = Callable[[int, int], None]
"""Called with the number of tasks done, and their total."""

_ONE_TASK_AT_A_TIME = threading.RLock()
"""Warning filters and BLAS's thread count belong to the whole process."""


@dataclass(frozen=True)
class Task:
    """A call of ``function(cohort, n_threads, **arguments)``, which returns rows for some
    tables."""

    function: Callable[..., Tables]
    arguments: dict[str, Any] = field(default_factory=dict)

    def __call__(self, cohort: Cohort, n_threads: int) -> Tables:
        with reproducibly() as caught:
            tables = self.function(cohort, n_threads, **self.arguments)
        if messages := fit_warnings(caught):
            tables["warnings"] = pd.DataFrame({"message": messages})
        return tables


@dataclass(frozen=True)
class Findings:
    summary: dict[str, Any]
    tables: Tables
    models: dict[str, Any]


class StudyProtocol(Protocol):
    """A protocol is a list of fold tasks and a summary. Its constructor refuses what cannot
    work."""

    def __init__(self, cohort: Cohort, config: StudyConfig) -> None: ...

    def tasks(self) -> list[Task]: ...

    def summarize(self, tables: Tables) -> Findings:
        """From all tasks' rows, in task order, to what the study saves."""


@contextmanager
def reproducibly() -> Iterator[list[warnings.WarningMessage]]:
    """BLAS rounds differently for each number of threads; the native core does not."""
    with (
        _ONE_TASK_AT_A_TIME,
        threadpool_limits(1, user_api="blas"),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", FitWarning)
        warnings.simplefilter("ignore", UnseenLevelWarning)  # Rare levels miss some training folds.
        yield caught


def fit_warnings(caught: list[warnings.WarningMessage]) -> list[str]:
    """Without the remedies, which are the estimators' parameters and not a study's."""
    messages = (str(w.message) for w in caught if issubclass(w.category, FitWarning))
    return sorted(
        {
            "In some folds, a model reported: "
            + re.split(r": there are|; set ", message)[0].rstrip(".")
            + "."
            for message in messages
        }
    )


def task_memory(cohort: Cohort) -> int:
    """About the most that one task holds: several copies of the genes, and a forest."""
    n_rows, n_genes = cohort.genes.shape
    return 8 * cohort.genes.nbytes + 8000 * n_rows + 100 * min(n_rows, n_genes, 2000) ** 2


def run_tasks(
    tasks: list[Task],
    cohort: Cohort,
    config: StudyConfig,
    progress: Progress | None,
    checkpoints: Path | None,
) -> Tables:
    """Each finished task is saved in ``checkpoints``, and one found there is not run again."""
    outputs: dict[int, Tables] = {}
    for number in range(len(tasks)) if checkpoints else ():
        with suppress(DataError):  # Absent or damaged, so it is still to do.
            outputs[number] = read_archive(Path(checkpoints or "", f"{number}.safetensors"))
    report = progress or (lambda done, total: None)
    report(len(outputs), len(tasks))
    pending = {number: task for number, task in enumerate(tasks) if number not in outputs}
    # Tasks need only the named predictors, so the rest of the clinical file stays here.
    shared = replace(
        cohort, source=cohort.source.with_cells(pd.DataFrame()), excluded=pd.DataFrame(), aliases=()
    )
    if pending:
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore",
                ".*tasks (have been successfully executed|which were still being processed)",
            )
            for number, tables in (
                run_on_cluster(pending, shared, config.scheduler)
                if config.scheduler
                else _run_here(pending, shared, config)
            ):
                if checkpoints:
                    write_archive(tables, checkpoints / f"{number}.safetensors")
                outputs[number] = tables
                report(len(outputs), len(tasks))
    parts: dict[str, list[pd.DataFrame]] = {}
    for number in sorted(outputs):
        for name, table in outputs[number].items():
            parts.setdefault(name, []).append(table)
    return {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}


def _run_here(
    tasks: dict[int, Task], cohort: Cohort, config: StudyConfig
) -> Iterator[tuple[int, Tables]]:
    """Where memory allows fewer workers than cores, each worker gets more threads."""
    n_cores = thread_count(config.jobs)
    affordable = limits.free_memory(is_shared_with_workers=True) // (task_memory(cohort) + 2**28)
    n_workers = max(1, min(n_cores, len(tasks), affordable))
    parallel = joblib.Parallel(n_workers, return_as="generator_unordered", batch_size=1)
    return parallel(
        joblib.delayed(_numbered)(number, task, cohort, n_cores // n_workers)
        for number, task in tasks.items()
    )


def _numbered(number: int, task: Task, cohort: Cohort, n_threads: int) -> tuple[int, Tables]:
    return number, task(cohort, n_threads)
