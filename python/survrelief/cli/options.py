"""The commands' arguments and options. Each is named as its key in the config file is."""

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
Protocol = Annotated[str | None, _option("Run", "NAME", "added-value (the default).")]
Folds = Annotated[int | None, _option("Run", "K", "Cross-validation folds. Default: 5.")]
Repeats = Annotated[int | None, _option("Run", "R", "Repeats of the folds. Default: 3.")]
Seed = Annotated[int | None, _option("Run", "S", "The random seed. Default: 0.")]
Jobs = Annotated[int | None, _option("Run", "N", "Cores to use. Default: all.")]
