"""The commands' arguments and options. Each is named as its key in the config file is."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer


def _option(panel: str, metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


ClinicalFile = Annotated[
    Path | None, typer.Argument(metavar="CLINICAL", help="The clinical table.", show_default=False)
]
ExpressionFile = Annotated[
    Path | None,
    typer.Argument(metavar="[EXPRESSION]", help="The expression matrix.", show_default=False),
]

Time = Annotated[str | None, _option("Outcome", "COL", "The follow-up time.")]
Event = Annotated[str | None, _option("Outcome", "COL", "The status at that time.")]
EventValues = Annotated[
    str | None,
    _option("Outcome", "A,B", "Statuses that are the event. Not needed for 0/1 or 1:DECEASED."),
]
CensoredValues = Annotated[
    str | None, _option("Outcome", "A,B", "Statuses that end follow-up with no event.")
]
CompetingValues = Annotated[
    str | None, _option("Outcome", "A,B", "Statuses that rule the event out.")
]
CensoredTime = Annotated[
    str | None, _option("Outcome", "COL", "The time of patients with no event and no --time.")
]
TimeUnit = Annotated[
    str | None, _option("Outcome", "UNIT", "The unit of time: days, months or years.")
]
Horizons = Annotated[
    str | None, _option("Outcome", "5y,10y", "Times to predict at. Default: all of follow-up.")
]

Clinical = Annotated[
    str | None, _option("Columns", "COL,...", "The clinical predictors, or 'none'.")
]
Categorical = Annotated[
    str | None, _option("Columns", "COL,...", "Columns whose numbers are codes.")
]
Id = Annotated[str | None, _option("Columns", "COL", "The patient id. Default: the first column.")]
MissingValues = Annotated[
    str | None, _option("Columns", "A,B", "Further spellings of a missing value.")
]

Config = Annotated[
    Path | None, _option("Run", "FILE", "A TOML file of settings; options override it.")
]
Out = Annotated[Path | None, _option("Run", "DIR", "The folder for results.")]
Protocol = Annotated[
    str | None,
    _option("Run", "NAME", "added-value (the default), horizon-grid or hybrid-signature."),
]
Reference = Annotated[
    str | None, _option("Run", "A,B", "scikit-survival models to add: forest, coxnet, boosting.")
]
Folds = Annotated[int | None, _option("Run", "K", "Cross-validation folds. Default: 5.")]
Repeats = Annotated[int | None, _option("Run", "R", "Repeats of the folds. Default: 3.")]
Seed = Annotated[int | None, _option("Run", "S", "The random seed. Default: 0.")]
Jobs = Annotated[int | None, _option("Run", "N", "Cores to use. Default: all.")]

_COHORT = {
    "clinical_file": ClinicalFile,
    "expression_file": ExpressionFile,
    "time": Time,
    "event": Event,
    "event_values": EventValues,
    "censored_values": CensoredValues,
    "competing_values": CompetingValues,
    "censored_time": CensoredTime,
    "time_unit": TimeUnit,
    "clinical": Clinical,
    "categorical": Categorical,
    "id": Id,
    "missing_values": MissingValues,
    "config": Config,
    "jobs": Jobs,
}


def reads_a_cohort(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that describe a cohort. They arrive in its ``**options``."""
    own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    shared = [
        inspect.Parameter(name, kind, default=None, annotation=option)
        for name, option in _COHORT.items()
    ]
    command.__signature__ = inspect.Signature(own + shared)  # type: ignore[attr-defined]
    return command
