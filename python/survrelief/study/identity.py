"""What a registered learner, selector or protocol does, in a form that two runs can compare.

Its name is not enough: folds that one learner fitted must never be averaged with another's.
"""

import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import is_dataclass
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import joblib

_INSTALLED = tuple(sysconfig.get_path(place) for place in ("stdlib", "purelib", "platlib"))


def extension_identity(value: object) -> str:
    """A checksum of a user's code and of all that it refers to. A library's function or class
    counts by its name and the library's version."""
    return hashlib.sha256("\0".join(_described(value, {})).encode()).hexdigest()


def _described(value: Any, seen: dict[int, object]) -> Iterator[str]:
    if isinstance(value, str | bytes | int | float | None):
        yield repr(value)
    elif id(value) not in seen:
        seen[id(value)] = value  # Holding it keeps its id from being used again.
        label, parts = _label_and_parts(value)
        yield label
        for part in parts:
            yield from _described(part, seen)


def _label_and_parts(value: Any) -> tuple[str, list[Any]]:
    if isinstance(value, ModuleType):
        return value.__name__, [getattr(value, "__version__", None)]
    if isinstance(value, FunctionType | type) and _is_from_a_library(value):
        return value.__qualname__, [sys.modules.get(value.__module__.partition(".")[0])]
    if isinstance(value, FunctionType):
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        named = [value.__globals__.get(name) for name in _names_in(value.__code__)]
        return "function", [
            value.__code__,
            value.__defaults__,
            value.__kwdefaults__,
            closure,
            named,
        ]
    if isinstance(value, CodeType):
        return "code", [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, type):
        members = vars(value).items()
        is_code = (FunctionType, classmethod, staticmethod, property)
        parts = [item for name, item in members if isinstance(item, is_code) or name[0] != "_"]
        return value.__qualname__, [value.__bases__, parts]
    if isinstance(value, MethodType | classmethod | staticmethod):
        return "method", [value.__func__, getattr(value, "__self__", None)]
    if isinstance(value, property | partial):
        parts = (
            [value.fget]
            if isinstance(value, property)
            else [value.func, value.args, value.keywords]
        )
        return "wrapper", parts
    if isinstance(value, dict):
        return "dict", list(value.items())
    if isinstance(value, list | tuple):
        return "list", list(value)
    if isinstance(value, set | frozenset):
        return "set", sorted(value, key=repr)
    if hasattr(value, "__dict__") and (is_dataclass(value) or not _is_from_a_library(type(value))):
        return "object", [type(value), vars(value)]
    try:
        return joblib.hash(value), []
    except Exception:  # What cannot be pickled shows its address, and so never seems the same.
        return repr(value), []


def _is_from_a_library(value: FunctionType | type) -> bool:
    module = str(value.__module__)
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module.partition(".")[0] in ("survrelief", "builtins") or file.startswith(_INSTALLED)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
