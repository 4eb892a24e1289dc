"""A whole study or validation in one call: read, check, run, save and report."""

import hashlib
import os
from pathlib import Path
from typing import Any

from survrelief.catalog import plan, run_protocol, study_identity
from survrelief.cohort import Cohort
from survrelief.errors import DataError, listing
from survrelief.execution.folder import claimed
from survrelief.execution.tasks import Progress, reproducibly
from survrelief.io.reading import cohort_from
from survrelief.prediction.model import StudyModel
from survrelief.prediction.new_patients import NewCohortOptions, study_model
from survrelief.protocols.external.protocol import validate, validation_cohort
from survrelief.report.page import write_report
from survrelief.settings.reading import CohortOptions
from survrelief.settings.study import load_config
from survrelief.storage.run_folder import StudyResult


def run_study(
    clinical_file: str | os.PathLike[str] | Cohort | None = None,
    expression_file: str | os.PathLike[str] | None = None,
    *,
    config: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> StudyResult:
    """What ``survrelief study`` does.

    Parameters
    ----------
    clinical_file, expression_file : path
        The two files, or in their place one `Cohort` from `read_cohort`.
    config : path, optional
        A TOML file of settings.
    progress : callable, optional
        Called with the number of fold tasks done, and their total.
    **options
        The command's options, with underscores; they override the file. Without ``out``, nothing
        is written. With it, an interrupted study resumes.
    """
    if isinstance(clinical_file, Cohort):
        cohort: Cohort | None = clinical_file
        own = {
            name: getattr(clinical_file.options, name)
            for name in CohortOptions.model_fields
            if name != "time_unit" or clinical_file.options.time_unit
        }
        if conflicts := [name for name in own if options.get(name, own[name]) != own[name]]:
            raise DataError(
                f"{listing(conflicts)} cannot change a Cohort that is already read. Give it to"
                " read_cohort."
            )
        options |= own
    else:
        cohort = None
        options |= {"clinical_file": clinical_file, "expression_file": expression_file}
    settings = load_config(None if config is None else Path(config), options)
    if cohort is None:
        cohort = cohort_from(settings)
    protocol = plan(cohort, settings)
    if settings.out is None:
        return run_protocol(protocol, cohort, settings, progress, None)
    with claimed(settings.out, study_identity(cohort, settings)) as checkpoints:
        return _written(
            run_protocol(protocol, cohort, settings, progress, checkpoints), settings.out
        )


def validate_model(
    model: StudyModel | str | os.PathLike[str],
    clinical_file: str | os.PathLike[str],
    expression_file: str | os.PathLike[str] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    **options: Any,
) -> StudyResult:
    """What ``survrelief validate`` does: score a study's model on patients that it never saw.

    ``model`` is the model, its file or its run folder. The options are the command's.
    """
    model = study_model(model)
    files = {"clinical_file": clinical_file, "expression_file": expression_file}
    cohort, overlap_checks = validation_cohort(model, NewCohortOptions.checked(files | options))
    with reproducibly():
        result = validate(model, cohort, overlap_checks)
    if out is None:
        return result
    risks = hashlib.sha256(result.predictions["risk"].to_numpy().tobytes()).hexdigest()
    with claimed(Path(out), [cohort.fingerprint(), risks]):
        return _written(result, Path(out))


def _written(result: StudyResult, folder: Path) -> StudyResult:
    result.save(folder)
    write_report(result, folder)
    return result
