"""How to read a cohort: which files, and what their columns mean."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt, ValidationError

from survrelief.errors import DataError, listing


def as_list(value: Any) -> Any:
    """A list may be written as one comma-separated string, and its items as numbers."""
    if value is None:
        return None
    if isinstance(value, str):
        return [
            item.strip()
            for item in next(csv.reader([" ".join(value.splitlines())], skipinitialspace=True), [])
            if item.strip()
        ]
    items = value if hasattr(value, "__iter__") else [value]
    return [str(item).strip() for item in items]


Words = Annotated[list[str], BeforeValidator(as_list)]
OptionalWords = Annotated[list[str] | None, BeforeValidator(as_list)]
TimeUnit = Literal["days", "months", "years"]


Scale = Literal["log", "linear", "counts", "log-counts"]

CHECKS = ("blank-status", "dates", "levels", "missing-codes", "repeats", "scale", "tissue", "units")
"""Those that a user can waive, everywhere or as ``CHECK:COLUMN``."""


def checked_waivers(value: Any) -> list[str]:
    waivers = as_list(value) or []
    for waiver in waivers:
        if waiver.partition(":")[0] not in CHECKS:
            raise DataError(f"{waiver!r} is no check; the checks are {listing(CHECKS, 20)}")
    return waivers


def is_waived(waivers: Sequence[str], check: str, column: str = "") -> bool:
    return not {check, f"{check}:{column}".casefold()}.isdisjoint(map(str.casefold, waivers))


def _as_delimiter(value: Any) -> Any:
    names = {"comma": ",", "semicolon": ";", "tab": "\t", r"\t": "\t", "bar": "|", "space": " "}
    return names.get(value, value)


Delimiter = Annotated[str | None, Field(min_length=1, max_length=1), BeforeValidator(_as_delimiter)]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @classmethod
    def checked(cls, values: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise DataError(" ".join(_explain(problem) for problem in error.errors())) from None


def _explain(problem: Any) -> str:
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        return f"There is no setting called {key!r}."
    if problem["type"] == "missing":
        return f"The setting {key!r} is required."
    if problem["type"] == "value_error":
        return f"In {key!r}, {problem['ctx']['error']}."
    return f"Setting {key!r} is {problem['input']!r}: {problem['msg']}."


FILE_KEYS = ("clinical_file", "expression_file", "samples_file", "exclude_file")


class CohortOptions(Options):
    """Each field is a key of the config file, and an option of the commands."""

    takes_groups: ClassVar[bool] = True
    clinical_file: Path | None = None
    expression_file: Path | None = None
    samples_file: Path | None = None
    exclude_file: Path | None = None
    sheet: str | None = None
    expression_sheet: str | None = None
    delimiter: Delimiter = None
    expression_delimiter: Delimiter = None
    header_row: PositiveInt | None = None
    expression_header_row: PositiveInt | None = None
    expression_id: str | None = None
    waive: Annotated[list[str], BeforeValidator(checked_waivers)] = []
    decimal: Literal[".", ","] | None = None
    genes: Words = []
    genes_in: Literal["rows", "columns"] | None = None
    expression_scale: Scale | None = None
    where: Words = []
    group: str | None = None
    not_outcomes: Words = []
    id: str | None = None
    time: str | None = None
    censored_time: str | None = None
    time_unit: TimeUnit | None = None
    event: str | None = None
    event_values: Words = []
    censored_values: Words = []
    competing_values: Words = []
    missing_values: Words = []
    clinical: OptionalWords = None
    categorical: Words = []

    def waives(self, check: str, column: str = "") -> bool:
        return is_waived(self.waive, check, column)

    def scientific_settings(self, with_defaults: bool = True) -> dict[str, Any]:
        """The settings that can change a result: not where files are, nor how work is shared."""
        return self.model_dump(
            mode="json",
            exclude={*FILE_KEYS, "out", "jobs", "scheduler"},
            exclude_defaults=not with_defaults,
        )
