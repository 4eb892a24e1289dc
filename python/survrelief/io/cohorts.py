"""Several cohorts from one config: each read by itself, checked against the others, and joined."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survrelief.errors import DataError, Problems, listing
from survrelief.io.agreement import in_one_coding
from survrelief.io.cells import name_key
from survrelief.io.checks.shared_patients import shared_patients
from survrelief.io.merging import merged, with_shared_genes
from survrelief.io.origin import Reading
from survrelief.io.reading import read_files
from survrelief.settings.reading import CohortOptions

DEVELOPMENT = "development"
VALIDATION = "validation"
_FEWEST_PATIENTS = 20
"""Each cohort's genes are ranked among its own patients."""


def read_cohorts(options: CohortOptions, further: list[str] | None = None) -> Reading:
    """The one cohort of the options, or all that their ``cohorts`` list."""
    if not options.cohorts:
        return read_files(options, further)
    entries, validating = _entries(options)
    problems = Problems()
    readings = {}
    for name, own in entries.items():
        with problems.noted(f"In the cohort {name!r}: "):
            readings[name] = read_files(own, further)
    problems.raise_all()
    readings = _without_shared_patients(in_one_coding(readings, entries, options.time_unit))
    for name, reading in readings.items():
        if len(reading.outcome) < _FEWEST_PATIENTS:
            left_out = reading.origin.excluded["reason"].value_counts().items()
            reasons = "".join(f" {n:,} are left out ({reason})." for reason, n in left_out)
            raise DataError(
                f"The cohort {name!r} has {len(reading.outcome)} patients, but each needs"
                f" {_FEWEST_PATIENTS}.{reasons}"
            )
    return merged(with_shared_genes(readings), validating, options)


def _entries(options: CohortOptions) -> tuple[dict[str, CohortOptions], list[str]]:
    """Each cohort's options, the development cohorts first; and the names of the others."""
    if options.clinical_file or options.expression_file:
        raise DataError("The config lists cohorts with their own files, so give no other files.")
    shared = options.model_dump(exclude_defaults=True, exclude={"cohorts"})
    entries: dict[str, CohortOptions] = {}
    validating = []
    problems = Problems()
    predictors = options.clinical
    if predictors is None:
        first = CohortOptions.checked({"clinical": options.cohorts[0].get("clinical")})
        predictors = first.clinical
    for entry in sorted(options.cohorts, key=lambda own: own.get("role") == VALIDATION):
        given = dict(entry)
        name = str(given.pop("name", ""))
        role = given.pop("role", DEVELOPMENT)
        if (
            not name
            or name in entries
            or role not in (DEVELOPMENT, VALIDATION)
            or "cohorts" in given
        ):
            raise DataError(
                f"Each of the cohorts needs a name of its own, and may have the role"
                f" {DEVELOPMENT!r} or {VALIDATION!r}. One has the name {name!r} and the role"
                f" {role!r}."
            )
        if role == VALIDATION:
            validating.append(name)
            given |= {"known": {}, "known_columns": {}}
        with problems.noted(f"In the cohort {name!r}: "):
            own = CohortOptions.checked(shared | given)
            entries[name] = _with_shared_names(own, predictors, options.strata)
            _require_files(own)
    problems.raise_all()
    if len(validating) == len(entries):
        raise DataError("Every cohort is for validation, so none is left to train on.")
    return entries, validating


def _require_files(options: CohortOptions) -> None:
    if options.clinical_file is None:
        raise DataError("There is no clinical_file.")
    named = [*dict(options).values(), *options.block.values(), *options.join]
    if absent := [path for path in named if isinstance(path, Path) and not path.exists()]:
        raise DataError(f"There is no file {listing(absent)}.")


def _with_shared_names(
    options: CohortOptions, predictors: list[str] | None, strata: str | None
) -> CohortOptions:
    """A cohort's own list of predictors stands for the shared one: equal names first, and the rest
    in order."""
    changes: dict[str, Any] = {"clinical": predictors}
    own = options.clinical or []
    wanted = [name for name in predictors or [] if name_key(name) not in map(name_key, own)]
    unknown = [name for name in own if name_key(name) not in map(name_key, predictors or [])]
    if len(wanted) != len(unknown):
        raise DataError(
            f"Its predictors are {listing(own, 30)}, but the study's are"
            f" {listing(predictors or [], 30)}. Every cohort needs the same ones."
        )
    pairs = list(zip(wanted, unknown, strict=True))
    if strata and options.strata and options.strata != strata:
        pairs.append((strata, options.strata))
        changes["strata"] = strata
    changes["rename"] = [*options.rename, *map("=".join, pairs)]
    changes["categorical"] = [
        *options.categorical,
        *(new for new, old in pairs if old in options.categorical),
    ]
    return options.model_copy(update=changes)


def _without_shared_patients(readings: dict[str, Reading]) -> dict[str, Reading]:
    """A patient stays in the first cohort that has them."""
    kept: dict[str, Reading] = {}
    for name, reading in readings.items():
        reasons = pd.Series(None, reading.clinical.index, dtype=object)
        notes = []
        for other, earlier in kept.items():
            by_id, by_profile, n_genes = shared_patients(reading, earlier)
            reasons[by_profile] = f"also in {other}, by expression profile"
            reasons[by_id] = f"also in {other}, by id"
            notes.append(f"{other} ({n_genes:,} genes)")
        if reading.patients is not None:
            reasons = reasons.groupby(reading.patients).transform("first")
        excluded = pd.concat(
            [reading.origin.excluded, reasons.dropna().rename_axis("id").reset_index(name="reason")]
        )
        sought = (
            f"Patients were sought by id and by profile in {', '.join(notes)}, and"
            f" {reasons.count():,} were found."
        )
        origin = replace(
            reading.origin,
            excluded=excluded,
            notes=(*reading.origin.notes, *([sought] if notes else [])),
        )
        kept[name] = replace(reading.take(np.flatnonzero(reasons.isna())), origin=origin)
    return kept
