"""Results are frozen dataclasses. This turns them into a run's JSON and tables, and back.

A field is a key of the JSON, and one that holds a DataFrame is a table. A field whose default is
None is left out while it is None. In reading, a key that an earlier release did not write gives
the field's default, or None.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, Field, dataclass, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, TypeAlias, TypeVar, Union, get_args, get_origin, get_type_hints

import pandas as pd

Json: TypeAlias = dict[str, Any]
Tables: TypeAlias = dict[str, pd.DataFrame]
Record = TypeVar("Record")


@dataclass(frozen=True)
class SavedAs:
    """Annotates a field whose key is not its name; with None, one that is not saved."""

    key: str | None


_INLINE = "."
Inline = Annotated[Record, SavedAs(_INLINE)]
"""A record whose keys stand among those of the record that holds it."""


@cache
def _saved_fields(kind: type) -> list[tuple[Field[Any], str, Any, bool]]:
    """Each with its key, its type when it is not None, and whether it may be None."""
    hints = get_type_hints(kind, include_extras=True)
    found = []
    for part in fields(kind):
        hint, saved_as = hints[part.name], SavedAs(part.name)
        if get_origin(hint) is Annotated:
            hint, saved_as = get_args(hint)
        options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
        if saved_as.key:
            found.append((part, saved_as.key, options[0], NoneType in options))
    return found


def as_json(record: Any) -> Json:
    content = {}
    record_type: type = type(record)
    for part, key, kind, _ in _saved_fields(record_type):
        value = getattr(record, part.name)
        if key == _INLINE:
            content.update(as_json(value) if value else {})
        elif kind is not pd.DataFrame and not (value is None and part.default is None):
            content[key] = _json_value(value)
    return content


def _json_value(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_json_value(item) for item in value]
    if isinstance(value, dict | pd.Series):
        return {key: _json_value(item) for key, item in value.items()}
    return as_json(value) if is_dataclass(value) else value


def tables_of(record: Any) -> Tables:
    tables = {key: getattr(record, name) for name, key in _table_fields(type(record))}
    return {key: table for key, table in tables.items() if table is not None}


def json_keys(kind: type) -> Iterator[str]:
    """All that such a record may have, at its top level."""
    for _, key, hint, _ in _saved_fields(kind):
        if key == _INLINE:
            yield from json_keys(hint)
        elif hint is not pd.DataFrame:
            yield key


def table_names(kind: type) -> list[str]:
    """Of all the tables that such a record may have."""
    return [key for _, key in _table_fields(kind)]


def _table_fields(kind: type) -> Iterator[tuple[str, str]]:
    for part, key, hint, _ in _saved_fields(kind):
        if hint is pd.DataFrame:
            yield part.name, key


def from_json(kind: type[Record], content: Json, tables: Tables | None = None) -> Record | None:
    """None if anything that it must have is absent."""
    values = {}
    for part, key, hint, may_be_none in _saved_fields(kind):  # type: ignore[arg-type]
        source: Mapping[str, Any] = (tables or {}) if hint is pd.DataFrame else content
        if key == _INLINE:
            values[part.name] = from_json(hint, content)
            if values[part.name] is None and not may_be_none:
                return None
        elif key in source:
            is_none = may_be_none and source[key] is None
            values[part.name] = None if is_none else _typed(hint, source[key])
        elif part.default is MISSING and part.default_factory is MISSING:
            if not may_be_none:
                return None
            values[part.name] = None
    return kind(**values)


def _typed(hint: Any, value: Any) -> Any:
    if get_origin(hint) is list:
        return [_typed(get_args(hint)[0], item) for item in value]
    if get_origin(hint) is dict:
        return {key: _typed(get_args(hint)[1], item) for key, item in value.items()}
    if hint is float and value is None:  # JSON has no NaN.
        return math.nan
    return from_json(hint, value) if isinstance(hint, type) and is_dataclass(hint) else value
