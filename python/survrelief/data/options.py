"""How to read a cohort: which files, and what their columns mean."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from survrelief.errors import DataError


def as_list(value: Any) -> Any:
    """A list may be written as one comma-separated string, and its items as numbers."""
    if value is None:
        return None
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    items = value if hasattr(value, "__iter__") else [value]
    return [str(item).strip() for item in items]


Words = Annotated[list[str], BeforeValidator(as_list)]
OptionalWords = Annotated[list[str] | None, BeforeValidator(as_list)]
TimeUnit = Literal["days", "months", "years"]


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


class CohortOptions(Options):
    """Each field is a key of the config file, and an option of the commands."""

    clinical_file: Path | None = None
    expression_file: Path | None = None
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

    def input_files(self) -> list[Path]:
        return [path for path in (self.clinical_file, self.expression_file) if path]
