"""Turns declared options into a command's arguments and flags."""

import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, TypedDict, get_args

import typer

from survrelief.base.options import Options

Command = Callable[..., None]


class _Help(TypedDict):
    metavar: str | None
    help: str
    show_default: bool


def takes(model: type[Options], *names: str) -> Callable[[Command], Command]:
    """Give a command these of a model's options, or else all. Those that the user sets arrive in
    its ``**options``."""
    shared = _parameters(model, names or model.model_fields)

    def decorate(command: Command) -> Command:
        declared = [
            p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD
        ]
        either_way = inspect.Parameter.POSITIONAL_OR_KEYWORD
        added = [
            inspect.Parameter(
                name,
                either_way,
                default=False if kind is bool else None,
                annotation=Annotated[kind, info],
            )
            for name, (kind, info) in shared.items()
        ]

        def call(**values: Any) -> None:
            for name, (_, info) in shared.items():
                if not values.get(name):
                    values.pop(name, None)
                elif "," in (info.metavar or ""):
                    values[name] = ",".join(values[name])
            command(**values)

        call.__name__ = command.__name__
        call.__doc__ = command.__doc__
        call.__signature__ = inspect.Signature(declared + added)  # type: ignore[attr-defined]
        return call

    return decorate


def _parameters(model: type[Options], names: Collection[str]) -> dict[str, tuple[Any, Any]]:
    """Values stay text, which the model then checks."""
    parameters: dict[str, tuple[Any, Any]] = {}
    for name in names:
        field = model.model_fields[name]
        if not isinstance(field.json_schema_extra, dict):
            continue  # It is only for config files.
        metavar, flag = (str(field.json_schema_extra[key]) for key in ("metavar", "flag"))
        kind: Any = (Path if Path in get_args(field.annotation) else str) | None
        if "," in metavar or metavar.endswith("..."):
            kind = list[str] | None
        text = field.description or ""
        if field.default:
            shown = field.default if isinstance(field.default, list) else [field.default]
            text += f" Default: {','.join(map(str, shown))}."
        about: _Help = {"metavar": metavar or None, "help": text, "show_default": False}
        owner = next(k for k in model.__mro__ if name in vars(k).get("__annotations__", {}))
        panel = getattr(owner, "panel", None)
        info = typer.Option(flag or "--" + name.replace("_", "-"), rich_help_panel=panel, **about)
        parameters[name] = (
            bool if field.default is False else kind,
            typer.Argument(**about) if flag == "argument" else info,
        )
    return parameters
