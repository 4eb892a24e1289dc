"""Runs any protocol's fold tasks, on one core or many."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

import joblib
import pandas as pd
from threadpoolctl import threadpool_limits

from survrelief._threads import thread_count
from survrelief.data.cohort import Cohort
from survrelief.errors import FitWarning, UnseenLevelWarning
from survrelief.study.config import StudyConfig

Tables: TypeAlias = dict[str, pd.DataFrame]
Progress: TypeAlias = Callable[[int, int], None]
"""Called with the number of tasks done, and their total."""


@dataclass(frozen=True)
class Task:
    """A call of ``function(cohort, n_threads, **arguments)``, which returns rows for some
    tables."""

    function: Callable[..., Tables]
    arguments: dict[str, Any] = field(default_factory=dict)


class StudyProtocol(Protocol):
    """A protocol is a list of fold tasks and a summary. Its constructor refuses what cannot
    work."""

    def __init__(self, cohort: Cohort, config: StudyConfig) -> None: ...

    def tasks(self) -> list[Task]: ...

    def summarize(self, tables: Tables) -> tuple[dict[str, Any], Tables]:
        """From all tasks' rows, in task order, to the summary's entries and the tables to save."""


def run_tasks(
    tasks: list[Task], cohort: Cohort, config: StudyConfig, progress: Progress | None
) -> Tables:
    outputs: dict[int, Tables] = {}
    report = progress or (lambda done, total: None)
    report(0, len(tasks))
    for number, tables in _completed(dict(enumerate(tasks)), cohort, config):
        outputs[number] = tables
        report(len(outputs), len(tasks))
    parts: dict[str, list[pd.DataFrame]] = {}
    for number in sorted(outputs):
        for name, table in outputs[number].items():
            parts.setdefault(name, []).append(table)
    return {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}


def _completed(
    tasks: dict[int, Task], cohort: Cohort, config: StudyConfig
) -> Iterator[tuple[int, Tables]]:
    n_cores = thread_count(config.jobs)
    n_workers = max(1, min(n_cores, len(tasks)))
    parallel = joblib.Parallel(n_workers, return_as="generator_unordered", batch_size=1)
    return parallel(
        joblib.delayed(_run_task)(number, task, cohort, n_cores // n_workers)
        for number, task in tasks.items()
    )


def _run_task(number: int, task: Task, cohort: Cohort, n_threads: int) -> tuple[int, Tables]:
    # BLAS rounds differently for each number of threads; the native core does not.
    with threadpool_limits(1, user_api="blas"), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FitWarning)
        warnings.simplefilter("ignore", UnseenLevelWarning)  # Rare levels miss some training folds.
        tables = task.function(cohort, n_threads, **task.arguments)
    if caught:
        tables["warnings"] = pd.DataFrame({"message": sorted({str(w.message) for w in caught})})
    return number, tables
