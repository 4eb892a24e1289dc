"""A whole study, prediction or validation in one call: read, check, run, save and report."""

import hashlib
import os
from contextlib import nullcontext
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

import survrelief
from survrelief.app.catalog import PROTOCOLS, chosen_protocol, config_model
from survrelief.app.results import StudyResult, report_of
from survrelief.base import limits
from survrelief.base.errors import DataError, listing
from survrelief.base.options import InMemory, Options
from survrelief.base.threads import thread_count
from survrelief.base.types import FileOrFrame
from survrelief.prediction.model import StudyModel
from survrelief.prediction.results import NewPatients
from survrelief.prepare.cohort import Cohort
from survrelief.prepare.cohorts import read_cohorts
from survrelief.readers.options import (
    PREDICT_OPTIONS,
    VALIDATE_OPTIONS,
    CohortOptions,
    NewCohortOptions,
    Source,
)
from survrelief.render.sentences import warning_sentences
from survrelief.sections import validate as external
from survrelief.selection.registry import SELECTORS
from survrelief.storage.folder_lock import lock_run_folder
from survrelief.storage.model_files import study_model, with_training_patients
from survrelief.storage.run_folder import plain
from survrelief.study.identity import extension_identity
from survrelief.study.learners import LEARNERS
from survrelief.study.protocol import Findings
from survrelief.study.table_one import table_one
from survrelief.study.tasks import Progress, reproducibly, run_tasks, task_memory
from survrelief.study.validation_cohort import overlap_counts, validation_cohort

File = str | os.PathLike[str]


def run_study(
    clinical_file: FileOrFrame | Cohort | None = None,
    expression_file: FileOrFrame | None = None,
    *,
    config: File | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> StudyResult:
    """What ``survrelief study`` does.

    Parameters
    ----------
    clinical_file, expression_file : path or DataFrame
        The two tables, or in their place one `Cohort`. A DataFrame is indexed by patient.
    config : path, optional
        A TOML file of settings.
    progress : callable, optional
        Called with the number of fold tasks done, and their total.
    **options
        The command's options, with underscores; they override the file. Without ``out``, nothing
        is written. With it, an interrupted study resumes.
    """
    config_file = None if config is None else Path(config)
    options["expression_file"] = expression_file
    if not isinstance(clinical_file, Cohort):
        settings = config_model().load(config_file, options | {"clinical_file": clinical_file})
        return study_cohort(read_for_study(settings), settings, progress)
    settings = config_model().load(config_file, options)
    reading = settings.part(CohortOptions)
    cohort = replace(clinical_file, time_unit=clinical_file.time_unit or reading.time_unit)
    _refuse_other_reading(cohort, reading, settings.model_fields_set)
    return study_cohort(cohort, settings, progress)


def _refuse_other_reading(cohort: Cohort, reading: CohortOptions, given: set[str]) -> None:
    """A keyword or a config may repeat how the cohort was read, but cannot change it."""
    read_as = _reading_settings(cohort)
    wanted = reading.scientific_settings()
    files = reading.files()
    conflicts = []
    for key in (key for key in CohortOptions.model_fields if key in given and key != "data_dir"):
        if key == "cohorts":
            names = [*cohort.cohort_names, *cohort.validation]
            is_same = sorted(names) == sorted(str(entry.get("name")) for entry in reading.cohorts)
        elif key in wanted:
            is_same = wanted[key] == read_as.get(key)
        else:
            is_same = key in files and _resolved(files[key]) == _resolved(
                cohort.origin.files.get(key, "")
            )
        if not is_same:
            conflicts.append(key)
    if conflicts:
        raise DataError(
            f"{listing(conflicts)} cannot change a Cohort that is already read. Give it to"
            " read_cohort."
        )


def _resolved(paths: str) -> list[Path]:
    return [Path(path).resolve() for path in paths.splitlines()]


def read_for_study(settings: Options) -> Cohort:
    further = settings.part(chosen_protocol(settings).options).further_columns()
    return Cohort.of(read_cohorts(settings.part(CohortOptions), further))


def study_cohort(cohort: Cohort, settings: Options, progress: Progress | None) -> StudyResult:
    entry = chosen_protocol(settings)
    options = settings.part(entry.options)
    limits.require_memory(task_memory(cohort), f"A study of these {len(cohort):,} patients")
    protocol = entry.protocol()(cohort, options)
    folder: Any = nullcontext()
    if options.out:
        folder = lock_run_folder(options.out, study_identity(cohort, options), protocol.tables)

    def advance(n_done: int, n_tasks: int) -> None:
        if progress:
            progress(n_done, n_tasks)
        if n_done == n_tasks - 1:  # A core has fallen idle, so loading the report costs nothing.
            entry.report()

    with folder as checkpoints:
        tables = run_tasks(protocol.tasks(), cohort, options, advance, checkpoints)
        in_folds = tables.pop("warnings", {"problem": []})["problem"]
        with reproducibly() as problems:
            findings = protocol.summarize(tables)
        facts = {
            "protocol": options.protocol,
            "warnings": warning_sentences({*in_folds, *problems}),
            "settings": _reading_settings(cohort) | options.scientific_settings(),
        }
        return _reported(findings, facts, cohort, options.out, options.jobs)


def study_identity(cohort: Cohort, options: Any) -> list[object]:
    """Everything that results depend on. Defaults are left out, so that adding an option changes no
    run's identity."""
    further = [cohort.column(name, "the config").to_csv() for name in options.further_columns()]
    further += [_content_digest(source) for source in options.further_files()]
    settings = cohort.origin.settings | options.scientific_settings(with_defaults=False)
    entry = PROTOCOLS[options.protocol]
    extensions = extension_identity([LEARNERS, SELECTORS, entry.protocol(), entry.options])
    return [cohort.fingerprint(), settings | {"time_unit": cohort.time_unit}, further, extensions]


def _content_digest(source: Source) -> str:
    content = (
        repr(source.frame.to_numpy().tolist()).encode()
        if isinstance(source, InMemory)
        else source.read_bytes()
    )
    return hashlib.sha256(content).hexdigest()


def predict_cohort(
    model: StudyModel | File,
    clinical_file: FileOrFrame,
    expression_file: FileOrFrame | None = None,
    **options: Any,
) -> pd.DataFrame:
    """What ``survrelief predict`` does: each patient's ``id``, ``risk``, survival at each horizon,
    the columns in which they are ``outside_training``, their ``gene_score``, their ``risk_group``
    and the columns in which they are ``missing``. A DataFrame may stand for any file.

    ``attrs["notes"]`` of the result lists whatever was unknown or left out, and ``attrs["plan"]``
    how the files were read.
    """
    return new_patients(model, clinical_file, expression_file, **options).predictions()


def explain_cohort(
    model: StudyModel | File,
    clinical_file: FileOrFrame,
    expression_file: FileOrFrame | None = None,
    *,
    background: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """What ``survrelief predict --explain`` writes: each patient's ``id``, ``risk`` and
    ``expected_value``, then each input's contribution to the difference between the two.

    With ``background``, a model saved by release 0.1.0 takes these patients as its background rows.
    """
    return new_patients(model, clinical_file, expression_file, **options).explanations(background)


def new_patients(
    model: StudyModel | File,
    clinical_file: FileOrFrame,
    expression_file: FileOrFrame | None = None,
    **options: Any,
) -> NewPatients:
    model = study_model(model)
    files = {"clinical_file": clinical_file, "expression_file": expression_file}
    reading = NewCohortOptions.among(PREDICT_OPTIONS, "a prediction", files | options)
    return NewPatients.read(model, reading)


def validate_model(
    model: StudyModel | File,
    clinical_file: FileOrFrame,
    expression_file: FileOrFrame | None = None,
    *,
    out: File | None = None,
    **options: Any,
) -> StudyResult:
    """What ``survrelief validate`` does: score a study's model on patients that it never saw.

    ``model`` is the model, its file or its run folder. The options are the command's.
    """
    model = study_model(model)
    files = {"clinical_file": clinical_file, "expression_file": expression_file}
    reading = NewCohortOptions.among(VALIDATE_OPTIONS, "a validation", files | options)
    if reading.training_patients:
        model = with_training_patients(model, reading.training_patients)
    read = validation_cohort(model, reading)
    cohort = read.cohort
    with reproducibly():
        findings = external.validate(model, cohort)
    settings = reading.scientific_settings() | cohort.origin.settings
    settings |= {"time_unit": cohort.time_unit, "standardize": bool(reading.standardize)}
    facts = {"protocol": "validation", "warnings": [], "settings": settings}
    facts["overlap"] = overlap_counts(read.overlap)
    if out is None:
        return _reported(findings, facts, cohort, None)
    risks = hashlib.sha256(findings.tables["predictions"]["risk"].to_numpy().tobytes()).hexdigest()
    identity = [cohort.fingerprint(), risks, facts["overlap"]]
    with lock_run_folder(Path(out), identity, external.TABLES):
        return _reported(findings, facts, cohort, Path(out))


def _reading_settings(cohort: Cohort) -> dict[str, Any]:
    defaults = CohortOptions().scientific_settings()
    return defaults | cohort.origin.settings | {"time_unit": cohort.time_unit}


def _reported(
    findings: Findings,
    facts: dict[str, Any],
    cohort: Cohort,
    folder: Path | None,
    jobs: int | None = None,
) -> StudyResult:
    """Findings with their answer, and with what every run records; written if there is a folder."""
    from survrelief.render.page import write_report

    report = report_of(facts["protocol"])
    libraries = {name: version(name) for name in ("numpy", "scipy", "pandas", "scikit-learn")}
    versions = {"survrelief": survrelief.__version__} | libraries
    summary = plain(findings.summary | cohort.describe() | facts | {"versions": versions})
    excluded = [
        cohort.excluded,
        *(own.excluded.assign(cohort=name) for name, own in cohort.validation.items()),
    ]
    tables = findings.tables | {
        "excluded": pd.concat(excluded, ignore_index=True),
        "plan": cohort.origin.plan,
        "table_one": table_one(cohort),
    }
    if len(cohort.origin.noted_patients):
        tables["noted_patients"] = cohort.origin.noted_patients
    result = StudyResult(summary, tables, findings.models)
    result = replace(result, summary={"answer": report.answer(result)} | summary)
    if folder is not None:
        result.save(folder)
        write_report(result, report, folder, thread_count(jobs))
    return result
