"""Whether several cohorts code their predictors and outcomes alike."""

from dataclasses import replace

import numpy as np
import pandas as pd

from survrelief.errors import DataError, Problems, listing
from survrelief.horizons import in_unit
from survrelief.io.cells import canonical
from survrelief.io.checks.number_range import NumberRange
from survrelief.io.origin import Reading
from survrelief.settings.reading import CohortOptions

_MOST_FOLLOW_UP_RATIO = {True: 9, False: 4}
"""Between two cohorts' median times, by whether their units were given."""


def in_one_coding(
    readings: dict[str, Reading], options: dict[str, CohortOptions], unit: str | None
) -> dict[str, Reading]:
    """With times in one unit, and one spelling of each level. Lists all that cannot be mended."""
    problems = Problems()
    first = next(iter(readings))
    unit = unit or readings[first].time_unit
    for name, reading in readings.items():
        with problems.noted(f"In the cohort {name!r}: "):
            readings[name] = _in_unit(reading, unit)
            _check_outcome(readings[name], readings[first], first, options[name], options[first])
    problems.raise_all()
    tables = {name: reading.clinical.copy() for name, reading in readings.items()}
    for column in tables[first]:
        held = {
            name: table[column] for name, table in tables.items() if table[column].notna().any()
        }
        is_nominal = [own.dtype.kind != "f" for own in held.values()]
        for name in list(held)[1:]:
            with problems.noted(f"In the cohort {name!r}, {column!r} "):
                _check_column(name, held, options[name])
        if any(is_nominal):
            _share_levels(tables, column)
    problems.raise_all()
    return {name: replace(reading, clinical=tables[name]) for name, reading in readings.items()}


def _in_unit(reading: Reading, unit: str | None) -> Reading:
    if reading.time_unit == unit:
        return reading
    if not (unit and reading.time_unit):
        raise DataError("Some cohorts have a time_unit, so all need one.")
    outcome = reading.outcome
    time = in_unit(outcome.time, reading.time_unit, unit)
    entry = None if outcome.entry is None else in_unit(outcome.entry, reading.time_unit, unit)
    return replace(reading, outcome=replace(outcome, time=time, entry=entry), time_unit=unit)


def _check_outcome(
    reading: Reading,
    first: Reading,
    first_name: str,
    options: CohortOptions,
    first_options: CohortOptions,
) -> None:
    own, usual = (np.median(one.outcome.time) for one in (reading, first))
    most = _MOST_FOLLOW_UP_RATIO[bool(reading.time_unit)]
    if (
        usual
        and not 1 / most < own / usual < most
        and not options.waives("units", options.time or "")
    ):
        raise DataError(
            f"The median time comes to {own:.4g} {reading.time_unit or 'units'}, against"
            f" {usual:.4g} in"
            f" {first_name!r}. Check each cohort's time_unit. If it is right, add"
            f' waive = ["units:{options.time}"].'
        )
    if bool(reading.strata) != bool(first.strata):
        raise DataError("Some cohorts have strata, so all need them.")
    if bool(reading.blocks) != bool(first.blocks):
        raise DataError("Some cohorts have genes, so all need them.")


def _some_values(column: pd.Series) -> str:
    values = column.dropna().unique()
    return listing(map("{:.12g}".format, values) if column.dtype.kind == "f" else values, 6)


def _check_column(name: str, held: dict[str, pd.Series], options: CohortOptions) -> None:
    first_name, first = next(iter(held.items()))
    own = held[name]
    column = str(own.name)
    recode = f'recode = ["{column}:OLD=NEW"]'
    if (own.dtype.kind == "f") != (first.dtype.kind == "f"):
        raise DataError(
            f"holds {_some_values(own)}, but {_some_values(first)}"
            f" in {first_name!r}. Code them alike with {recode}."
        )
    if own.dtype.kind == "f":
        usual = NumberRange.of(first)
        values = own.to_numpy()
        is_other = usual.is_other_unit(values) or usual.is_implausible(values).mean() > 0.1
        if is_other and not options.waives("units", column):
            raise DataError(
                f"has a median of {own.median():.4g} ({own.min():.4g} to {own.max():.4g}), but"
                f" {usual.median:.4g} ({usual.low:.4g} to {usual.high:.4g}) in {first_name!r}."
                f" Convert it"
                f' with multiply = ["{column}:FACTOR"] or {recode}. If it is right, add waive ='
                f' ["units:{column}"].'
            )
        return
    others = {
        level for key, other in held.items() if key != name for level in other.dropna().astype(str)
    }
    is_new = ~own.dropna().astype(str).map(canonical).isin(list(map(canonical, others)))
    is_apart = (
        set(map(canonical, own.dropna())).isdisjoint(map(canonical, first.dropna().astype(str)))
        and own.nunique() > 1
    )
    if (is_new.mean() > 0.5 or is_apart) and not options.waives("levels", column):
        raise DataError(
            f"holds {listing(own.dropna().unique(), 8)}, but {listing(first.dropna().unique(), 8)}"
            f" in"
            f" {first_name!r}. Code them alike with {recode}. If they really differ, add waive ="
            f' ["levels:{column}"].'
        )


def _share_levels(tables: dict[str, pd.DataFrame], column: str) -> None:
    spelling: dict[str, str] = {}
    labels = {
        name: table[column].astype(object).map(str, na_action="ignore")
        for name, table in tables.items()
    }
    is_case_telling = any(
        own.nunique() > own.dropna().map(canonical).nunique() for own in labels.values()
    )
    key = str if is_case_telling else canonical
    for own in labels.values():
        spelling = {key(level): level for level in own.dropna().unique()} | spelling
    kind = pd.CategoricalDtype(
        pd.Index([spelling[code] for code in sorted(spelling)], dtype=object)
    )
    for name, own in labels.items():
        tables[name][column] = (
            own.map(lambda level: spelling[key(level)], na_action="ignore")
            .astype(object)
            .astype(kind)
        )
