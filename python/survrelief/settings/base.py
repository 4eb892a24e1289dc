"""How an option is declared. Its flag, config key, keyword and help all come from that."""

import csv
import tomllib
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from survrelief.errors import DataError

_Part = TypeVar("_Part", bound="Options")


def option(metavar: str, text: str, default: Any = None, flag: str = "", **limits: Any) -> Any:
    """A field that is also on the command line. A comma in ``metavar`` marks a list, and ``...`` at
    its end an option that is repeated. A ``flag`` with no dashes is an argument."""
    extra: Any = {"metavar": metavar, "flag": flag}
    return Field(default, description=text, json_schema_extra=extra, **limits)


def as_list(value: Any) -> Any:
    """A list may be written as one comma-separated string, and its items as numbers."""
    if value is None:
        return None
    if isinstance(value, str):
        items = next(csv.reader([" ".join(value.splitlines())], skipinitialspace=True), [])
        return [item.strip() for item in items if item.strip()]
    return [str(item).strip() for item in (value if hasattr(value, "__iter__") else [value])]


Words = Annotated[list[str], BeforeValidator(as_list)]
PLACES = ("clinical_file", "expression_file", "samples_file", "exclude_file", "out")


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
    panel: ClassVar[str] = "Run"
    """The heading in ``--help`` of the options that this class declares."""

    @classmethod
    def checked(cls, values: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise DataError(" ".join(_explain(problem) for problem in error.errors())) from None

    @classmethod
    def load(cls, file: Path | None, overrides: dict[str, Any]) -> Self:
        """Overrides that are not None replace a TOML file's keys. Its paths are relative to it."""
        values: dict[str, Any] = {}
        if file is not None:
            try:
                written = tomllib.loads(file.read_text(encoding="utf-8-sig"))
            except (OSError, ValueError) as error:
                raise DataError(f"Cannot read {file}: {error}") from None
            values = {key.replace("-", "_"): value for key, value in written.items()}
            values |= {k: file.parent / values[k] for k in PLACES if isinstance(values.get(k), str)}
        return cls.checked(values | {k: v for k, v in overrides.items() if v is not None})

    def part(self, kind: type[_Part]) -> _Part:
        """The options that one of its bases declares."""
        return kind.model_construct(**{name: getattr(self, name) for name in kind.model_fields})

    def scientific_settings(self, with_defaults: bool = True) -> dict[str, Any]:
        """The settings that can change a result: not where files are, nor how work is shared."""
        exclude = {*PLACES, "jobs", "scheduler"}
        return self.model_dump(mode="json", exclude=exclude, exclude_defaults=not with_defaults)


def _explain(problem: Any) -> str:
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        return f"There is no setting called {key!r}."
    if problem["type"] == "missing":
        return f"The setting {key!r} is required."
    if problem["type"] == "value_error":
        return f"In {key!r}, {problem['ctx']['error']}."
    return f"Setting {key!r} is {problem['input']!r}: {problem['msg']}."
