"""How an option is declared. Its flag, config key, keyword and help all come from that."""

import csv
import os
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from survrelief.base.errors import DataError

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
    if isinstance(value, dict):
        raise ValueError("write a list in square brackets, not a table")
    if isinstance(value, str):
        items = next(csv.reader([" ".join(value.splitlines())], skipinitialspace=True), [])
        return [item.strip() for item in items if item.strip()]
    return [str(item).strip() for item in (value if hasattr(value, "__iter__") else [value])]


Words = Annotated[list[str], BeforeValidator(as_list)]
FILES = (
    "clinical_file",
    "expression_file",
    "samples_file",
    "exclude_file",
    "gene_map",
    "gene_sets",
)
PLACES = (*FILES, "join", "out", "data_dir", "training_patients")
_NAMED_SOURCES = ("block", "known")


class InMemory:
    """A DataFrame that is given in place of a file."""

    def __init__(self, frame: Any, name: str) -> None:
        self.frame = frame
        self.name = name

    def __str__(self) -> str:
        return self.name


def _is_frame(value: Any) -> bool:
    return hasattr(value, "columns") and hasattr(value, "shape")


def file_or_frame(role: str) -> BeforeValidator:
    """Lets an option take a DataFrame, which messages then call "the ``role`` frame"."""

    def named(value: Any) -> Any:
        if _is_frame(value):
            return InMemory(value, f"the {role} frame")
        if not isinstance(value, str | os.PathLike | InMemory | None):
            raise ValueError(f"give a file's path or a DataFrame, not a {type(value).__name__}")
        return value

    return BeforeValidator(named)


def as_pairs(value: Any) -> Any:
    """A table of names may be written as a list of ``NAME=VALUE``."""
    if isinstance(value, dict):
        return {name: _text_or_frame(name, item) for name, item in value.items()}
    pairs = [
        entry.partition("=") for entry in ([value] if isinstance(value, str) else as_list(value))
    ]
    names = [name.strip() for name, _, _ in pairs]
    if not all(name and own for name, _, own in pairs) or len(set(names)) < len(names):
        raise ValueError("each entry must be NAME=VALUE, with a name of its own")
    return {name.strip(): own.strip() for name, _, own in pairs}


def _text_or_frame(name: str, value: Any) -> str | InMemory:
    if _is_frame(value):
        return InMemory(value, f"the {name} frame")
    return value if isinstance(value, InMemory) else str(value)


def as_entries(value: Any) -> Any:
    """A list of ``A=B`` or ``A:B=C`` may be written as a table, or as a table of tables."""
    if not isinstance(value, dict):
        return [value] if isinstance(value, str) else as_list(value)
    return [
        entry
        for name, own in value.items()
        for entry in (
            [f"{name}:{old}={new}" for old, new in own.items()]
            if isinstance(own, dict)
            else [f"{name}={own}"]
        )
    ]


def as_column_entries(value: Any) -> Any:
    """A list of ``COLUMN:VALUE`` may be written as a table, of values or of lists."""
    if not isinstance(value, dict):
        return as_list(value)
    return [f"{name}:{item}" for name, own in value.items() for item in as_list(own)]


def as_files(value: Any) -> Any:
    return [value] if isinstance(value, str | Path | InMemory) or _is_frame(value) else value


def _with_underscores(values: dict[str, Any]) -> dict[str, Any]:
    return {key.replace("-", "_"): value for key, value in values.items()}


def _located(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A config's or a cohort's keys, with its files in a folder. What is malformed is left for the
    checks."""
    values = _with_underscores(values)
    located = values | {
        key: folder / values[key] for key in FILES if isinstance(values.get(key), str)
    }
    with suppress(ValueError, TypeError, AttributeError):
        if "cohorts" in values:
            located["cohorts"] = [_located(own, folder) for own in values["cohorts"]]
        if "join" in values:
            located["join"] = [folder / own for own in as_files(values["join"])]
        if "block" in values:
            located["block"] = {k: folder / own for k, own in as_pairs(values["block"]).items()}
        if "known" in values:
            pairs = as_pairs(values["known"]).items()
            located["known"] = {
                k: folder / own if (folder / own).is_file() else own for k, own in pairs
            }
        if "genes" in values:
            located["genes"] = [
                f"@{folder / own[1:]}" if own[:1] == "@" else own
                for own in as_list(values["genes"])
            ]
    return located


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, arbitrary_types_allowed=True)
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
        overrides = {key: value for key, value in overrides.items() if value is not None}
        if file is not None:
            try:
                written = tomllib.loads(file.read_text(encoding="utf-8-sig"))
            except (OSError, ValueError) as error:
                raise DataError(f"Cannot read {file}: {error}") from None
            values = _with_underscores(written)
            values |= {
                k: file.parent / values[k]
                for k in ("out", "data_dir")
                if isinstance(values.get(k), str)
            }
            values = _located(values, Path(str((values | overrides).get("data_dir", file.parent))))
        return cls.checked(values | overrides)

    def part(self, kind: type[_Part]) -> _Part:
        """The options that one of its bases declares."""
        return kind.model_construct(**{name: getattr(self, name) for name in kind.model_fields})

    def files(self) -> dict[str, str]:
        """The paths that each option names, one to a line."""
        files = {}
        for key in (*FILES, "join", *_NAMED_SOURCES, "genes"):
            value = getattr(self, key, None)
            given = list(value.values()) if isinstance(value, dict) else as_files(value) or []
            if key == "genes":
                given = [entry[1:] for entry in given if entry[:1] == "@"]
            if paths := [path for path in given if not isinstance(path, InMemory)]:
                files[key] = "\n".join(map(str, paths))
        return files

    def scientific_settings(self, with_defaults: bool = True) -> dict[str, Any]:
        """The settings that can change a result: not where files are, nor how work is shared."""
        exclude = {*PLACES, *_NAMED_SOURCES, "jobs", "scheduler", "cohorts"}
        settings = self.model_dump(mode="json", exclude=exclude, exclude_defaults=not with_defaults)
        for key in _NAMED_SOURCES:
            sources = getattr(self, key, None)
            if sources or (with_defaults and sources is not None):
                settings[key] = {name: Path(str(source)).name for name, source in sources.items()}
        if "genes" in settings:
            settings["genes"] = [
                f"@{Path(entry[1:]).name}" if entry[:1] == "@" else entry
                for entry in settings["genes"]
            ]
        return settings


def _explain(problem: Any) -> str:
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        return f"There is no setting called {key!r}."
    if problem["type"] == "missing":
        return f"The setting {key!r} is required."
    if problem["type"] == "value_error":
        return f"In {key!r}, {problem['ctx']['error']}."
    return f"Setting {key!r} is {problem['input']!r}: {problem['msg']}."
