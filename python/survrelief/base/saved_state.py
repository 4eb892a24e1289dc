"""What each class puts in a saved file.

A class declares its state under a tag. Tags and keys are the file format; the names of classes,
modules and attributes are not, and may change.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)
_PARAMETERS = "parameters"


@dataclass(frozen=True)
class DeclaredState:
    """One class's part of the file format."""

    tag: str | None
    attributes: dict[str, str]
    """From each key in the file to the attribute that holds it."""
    optional_keys: frozenset[str]


_STATES: dict[type, DeclaredState] = {}
_CLASSES: dict[str, type] = {}


def saved(tag: str | None, state: str = "", optional: str = "") -> Callable[[_Class], _Class]:
    """Declare a class's state, on top of that of its bases. A base class needs no tag.

    ``state`` and ``optional`` list attributes, apart by spaces. Each is stored under its name
    without outer underscores; ``key=attribute`` keeps a key when its attribute is renamed. An
    estimator's parameters are stored too, and one that a file lacks takes its default.
    """

    def declare(kind: _Class) -> _Class:
        attributes = _keys(state) | _keys(optional)
        optional_keys = set(_keys(optional))
        for inherited in filter(None, map(_STATES.get, kind.__mro__[1:])):
            attributes = inherited.attributes | attributes
            optional_keys |= inherited.optional_keys
        _STATES[kind] = DeclaredState(tag, attributes, frozenset(optional_keys))
        if tag is not None:
            _CLASSES[tag] = kind
        return kind

    return declare


def _keys(declaration: str) -> dict[str, str]:
    """From each key in the file to its attribute, for a declaration as `saved` takes it."""
    entries = (entry.rpartition("=") for entry in declaration.split())
    return {key or attribute.strip("_"): attribute for key, _, attribute in entries}


def tag_of(value: object) -> str | None:
    """The tag of the value's class, or None. Tags are not inherited."""
    declared = _STATES.get(type(value))
    return declared.tag if declared else None


def state_of(value: Any) -> dict[str, object]:
    """The declared attributes of an object, and an estimator's parameters, by their keys."""
    declared = _STATES[type(value)]
    state = {
        key: getattr(value, attribute)
        for key, attribute in declared.attributes.items()
        if key not in declared.optional_keys or hasattr(value, attribute)
    }
    if hasattr(value, "get_params"):
        state[_PARAMETERS] = value.get_params(deep=False)
    return state


def unfitted(tag: str, parameters: dict[str, object]) -> Any:
    """Rebuild an estimator that was saved as a parameter of another, and so has no fitted state."""
    if not hasattr(_CLASSES[tag], "get_params"):
        raise ValueError(f"its {tag} is no estimator")
    return _CLASSES[tag](**parameters)


def restore(tag: str, state: dict[str, Any]) -> Any:
    """The object that `state_of` described, from a file's decoded JSON. Only declared attributes
    can be set."""
    kind = _CLASSES[tag]
    declared = _STATES[kind]
    keys = state.keys() - {_PARAMETERS}
    if mismatched := (keys ^ declared.attributes.keys()) - declared.optional_keys:
        raise ValueError(f"the state of its {tag} has the wrong parts: {sorted(mismatched)}")
    attributes = {declared.attributes[key]: state[key] for key in keys}
    if not hasattr(kind, "get_params"):
        return kind(**attributes)
    estimator = kind(**state[_PARAMETERS])
    vars(estimator).update(attributes)
    return estimator
