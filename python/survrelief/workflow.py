"""A whole study in one call: read, validate, run, save and report."""

import os
from pathlib import Path
from typing import Any

from survrelief.data.cohort import Cohort, cohort_from
from survrelief.data.options import CohortOptions
from survrelief.report.page import write_report
from survrelief.study.config import load_config
from survrelief.study.folder import claim_folder
from survrelief.study.protocols import plan, run_protocol
from survrelief.study.results import StudyResult
from survrelief.study.runner import Progress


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
        is written.
    """
    if isinstance(clinical_file, Cohort):
        cohort: Cohort | None = clinical_file
        options |= {
            name: getattr(clinical_file.options, name)
            for name in CohortOptions.model_fields
            if name != "time_unit" or clinical_file.options.time_unit
        }
    else:
        cohort = None
        options |= {"clinical_file": clinical_file, "expression_file": expression_file}
    settings = load_config(None if config is None else Path(config), options)
    if cohort is None:
        cohort = cohort_from(settings)
    protocol = plan(cohort, settings)
    if settings.out is not None:
        claim_folder(settings.out, cohort, settings)
    result = run_protocol(protocol, cohort, settings, progress)
    if settings.out is not None:
        result.save(settings.out)
        write_report(result, settings.out)
    return result
