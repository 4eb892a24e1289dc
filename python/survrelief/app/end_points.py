"""Several end points from one reading: an ordinary study of each, and an overview of all."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from survrelief.app.catalog import config_model
from survrelief.app.finishing import answered, described
from survrelief.app.reporting import report_contents
from survrelief.app.results import END_POINTS, StudyResult
from survrelief.app.studying import PlannedStudy
from survrelief.base import limits, workers
from survrelief.base.errors import DataError, Problems, listing
from survrelief.base.files import refuse_to_replace, write_outputs
from survrelief.base.options import Options
from survrelief.base.threads import thread_count
from survrelief.prepare.cohort import Cohort
from survrelief.prepare.shared_folds import SharedFolds
from survrelief.readers.end_points import SharedReading
from survrelief.readers.options import CohortOptions, OutcomeOptions
from survrelief.sections.end_points import TOO_FEW, end_point_row, overview_tables
from survrelief.storage.folder_lock import is_run_folder
from survrelief.storage.run_folder import csv_content
from survrelief.study.cluster import sent_once
from survrelief.study.default_options import AddedValueOptions
from survrelief.study.fold_sharing import shared_folds
from survrelief.study.memory import MOST_COPIES, WORKER_BYTES, task_memory
from survrelief.study.splits import FEWEST_EVENTS, TooFewEvents
from survrelief.study.subcohort import n_to_be_sampled
from survrelief.study.tasks import Progress

_OF_TIME = ("horizons", "primary_horizon")
_OWN_OPTIONS = (*OutcomeOptions.model_fields, *_OF_TIME, "outcome_is", "where")
_OVERVIEW_FILES = (
    *("endpoints.csv", "recurring_genes.csv", "summary.json", "report.html", "manuscript.docx"),
    "figures/gains.svg",
)
_FOLDER_NAME = re.compile(r"""[^\x00-\x1f/\\:*?"<>|. ][^\x00-\x1f/\\:*?"<>|]{0,99}(?<![. ])""")
"""What every system takes as the name of a visible folder."""
_OF_OTHERS = "the end points of other patients"
_REFUSED = "its data were refused"


@dataclass(frozen=True)
class _Shared:
    reading: SharedReading
    folds: SharedFolds


@dataclass(frozen=True)
class _Outcome:
    """What became of one end point."""

    row: dict[str, object]
    signature: pd.DataFrame = field(default_factory=pd.DataFrame)
    result: StudyResult | None = None
    """Kept only if it has no folder."""


def study_end_points(settings: Options, progress: Progress | None) -> StudyResult:
    """``progress`` counts end points. Each that is finished in its folder is not run again."""
    options = settings.part(AddedValueOptions)
    end_points = _listed(settings)
    no_outcome = {key: entry.default for key, entry in OutcomeOptions.model_fields.items()}
    reading = SharedReading.of(
        settings.part(CohortOptions).model_copy(update=no_outcome),
        {name: own.part(CohortOptions) for name, own in end_points.items()},
    )
    subjects = [hashlib.sha256("\0".join(map(str, reading.assays.ids)).encode()).hexdigest()]
    if options.out:
        _refuse_to_replace(options.out, subjects)
    shared = _Shared(reading, shared_folds(reading.assays, reading.groups(), options))
    outcomes = _run_all(shared, end_points, options, progress or (lambda done, total: None))
    rows = [{"name": name, **outcomes[name].row} for name in end_points]
    if all("skipped" in row for row in rows):
        reasons = (f"In {row['name']!r}: {row['message']}" for row in rows[:3])
        raise DataError(f"No end point could be studied. {' '.join(reasons)}")
    tables = overview_tables(rows, {name: outcomes[name].signature for name in end_points})
    is_refused = any(row.get("skipped") == _REFUSED for row in rows)
    warnings = ["endpoints.csv says why an end point's data were refused."] * is_refused
    used = reading.frames.plan.shown_settings() | options.scientific_settings()
    overview = answered(described(StudyResult({"warnings": warnings}, tables), END_POINTS, used))
    if options.out:
        _write(overview, options.out, subjects, options.jobs)
        return overview
    runs = {name: outcome.result for name, outcome in outcomes.items() if outcome.result}
    return replace(overview, end_points=runs)


def _listed(settings: Options) -> dict[str, Options]:
    """Each end point's settings, by name. Those at the top apply to each that does not set them;
    a yes/no outcome takes none that concern time."""
    reading, options = settings.part(CohortOptions), settings.part(AddedValueOptions)
    if reading.cohorts or options.protocol != AddedValueOptions().protocol:
        other = "[[cohorts]]" if reading.cohorts else f"the protocol {options.protocol}"
        raise DataError(f"[[endpoints]] cannot go with {other}. Run those one end point at a time.")
    defaults = config_model()()
    end_points: dict[str, Options] = {}
    problems = Problems()
    kinds = {_is_response(entry, reading) for entry in reading.endpoints}
    if reading.outcome_is and len(kinds) > 1:
        # That a response is good must not make a death so.
        raise DataError(
            "outcome_is cannot be shared by yes/no end points and those with a time. Give it to"
            " each end point that needs it."
        )
    for entry in reading.endpoints:
        given = {key.replace("-", "_"): value for key, value in entry.items()}
        name = _checked_name(str(given.pop("name", "")), end_points)
        end_points[name] = settings
        with problems.noted(f"In the end point {name!r}: "):
            if strangers := [key for key in given if key not in _OWN_OPTIONS]:
                raise DataError(
                    f"{listing(strangers)} cannot differ between end points. Each may have"
                    f" {listing(_OWN_OPTIONS, 30)}."
                )
            own = config_model().checked(given)
            changes = {key: getattr(own, key) for key in given}
            is_response = _is_response(given, reading)
            for key in (*OutcomeOptions.model_fields, *_OF_TIME):
                if ("response" in key) != is_response and key != "not_outcomes":
                    changes.setdefault(key, getattr(defaults, key))
            changes.setdefault("incident", True)
            changes["where"] = [*reading.where, *own.part(CohortOptions).where]
            changes |= {"endpoints": [], "out": options.out and options.out / name}
            end_points[name] = settings.model_copy(update=changes)
            end_points[name].part(CohortOptions).refuse_mixed_outcomes()
    problems.raise_all()
    return end_points


def _is_response(entry: Mapping[str, object], shared: CohortOptions) -> bool:
    return bool(entry.get("response") or (shared.response and "time" not in entry))


def _checked_name(name: str, earlier: Mapping[str, object]) -> str:
    taken = {other.casefold().partition("/")[0] for other in (*earlier, *_OVERVIEW_FILES)}
    if not _FOLDER_NAME.fullmatch(name) or name.casefold() in taken:
        raise DataError(
            f"Each end point needs a name of its own that can name a folder. One has {name!r}."
        )
    return name


def _run_all(
    shared: _Shared, end_points: dict[str, Options], options: AddedValueOptions, progress: Progress
) -> dict[str, _Outcome]:
    """Several run side by side, which keeps every core busy through their reports too. On a
    cluster they take turns, and the folds of each are spread."""
    n_cores = thread_count(options.jobs)
    n_workers = 1
    if workers.CAN_FORK and not options.scheduler:
        each = max(_memory_of(name, shared.reading, options) for name in end_points) + WORKER_BYTES
        affordable = limits.free_memory(is_shared_with_workers=True) // each
        n_workers = max(1, min(n_cores, len(end_points), affordable))
    calls = {
        name: partial(_run_one, name, own.model_copy(update={"jobs": n_cores // n_workers}))
        for name, own in end_points.items()
    }
    outcomes: dict[str, _Outcome] = {}

    def keep(name: str, outcome: _Outcome) -> None:
        outcomes[name] = outcome
        progress(len(outcomes), len(calls))

    progress(0, len(calls))
    with sent_once(shared.reading.assays):
        workers.run_in_workers(calls, shared, n_workers, keep)
    return outcomes


def _memory_of(name: str, reading: SharedReading, options: AddedValueOptions) -> int:
    """An end point that lacks some patients has its own copy of the others' rows."""
    blocks = reading.assays.blocks
    n_patients, n_events = reading.counts[name]
    n_sampled = None
    is_trial = bool(reading.end_points[name].treatment)
    n_copies = MOST_COPIES if is_trial or options.reference else int(len(blocks) > 1)
    if not is_trial:
        n_sampled = n_to_be_sampled(n_patients, n_events, blocks, options.subcohort)
    n_copied = n_patients if n_patients < len(reading.assays.ids) else 0
    own_copy = sum(block.values[:n_copied].nbytes for block in blocks.values())
    return task_memory(n_patients, blocks, n_sampled, n_copies) + own_copy


def _run_one(name: str, settings: Options, shared: _Shared) -> _Outcome:
    """One that is refused is listed with its message, so that it does not stop the others."""
    options = settings.part(AddedValueOptions)
    n_patients, n_events = shared.reading.counts[name]

    def skipped(reason: str, message: str) -> _Outcome:
        counts = {"n_patients": n_patients, "n_events": n_events}
        return _Outcome({**counts, "skipped": reason, "message": message})

    if n_events < FEWEST_EVENTS:
        return skipped(TOO_FEW, f"It has {n_events} events, and a study needs {FEWEST_EVENTS}.")
    try:
        # Idle BLAS threads spin, and would take the core of the end point beside this one.
        with threadpool_limits(options.jobs, user_api="blas"):
            cohort = Cohort.of(shared.reading.reading(name, options.further_columns()))
        study = PlannedStudy.of(replace(cohort, shared_folds=shared.folds), settings)
    except DataError as error:
        return skipped(TOO_FEW if isinstance(error, TooFewEvents) else _REFUSED, str(error))
    if options.out and study.is_finished:
        result = StudyResult.load(options.out, only=["signature"])
    else:
        result = study.run()
    return _Outcome(
        end_point_row(result), result.tables["signature"], None if options.out else result
    )


def _refuse_to_replace(folder: Path, subjects: list[str]) -> None:
    """Only an unedited overview of the same patients may be, as when an end point is added."""
    if is_run_folder(folder):
        raise DataError(f"{folder} holds a study of one end point. Choose another --out folder.")
    refuse_to_replace(folder, _OVERVIEW_FILES, subjects, _OF_OTHERS)


def _write(overview: StudyResult, folder: Path, subjects: list[str], jobs: int | None) -> None:
    files = {f"{name}.csv": csv_content(table) for name, table in overview.tables.items()}
    files |= report_contents(overview, jobs)
    files["summary.json"] = overview.summary_content()
    write_outputs(folder, files, subjects, _OF_OTHERS)
