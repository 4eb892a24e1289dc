"""The commands' arguments and options. Each is named as its key in the config file is."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer


def _option(kind: Any, panel: str, metavar: str, text: str, *flags: str) -> Any:
    is_list = kind is str and "," in metavar  # It may be given more than once.
    return Annotated[
        (list[str] if is_list else kind) | None,
        typer.Option(*flags, metavar=metavar, help=text, rich_help_panel=panel, show_default=False),
    ]


def _argument(metavar: str, text: str) -> Any:
    return Annotated[Path | None, typer.Argument(metavar=metavar, help=text, show_default=False)]


FILES = {
    "clinical_file": _argument("CLINICAL", "The clinical table."),
    "expression_file": _argument("[EXPRESSION]", "The expression matrix."),
    "id": _option(str, "Files", "COL", "The patient id. Default: the first column."),
    "genes": _option(
        str,
        "Files",
        "A:B,ENSG*",
        "The genes, by name, range or pattern. Needed if one table holds both blocks.",
    ),
    "where": _option(
        list[str],
        "Files",
        "COL=VALUE",
        "Use only these rows. Also COL!=VALUE, COL=A|B, COL>=50 and COL~PATTERN. Repeatable.",
    ),
    "exclude_file": _option(
        Path, "Files", "FILE", "A list or a table of ids to leave out.", "--exclude"
    ),
    "samples_file": _option(
        Path, "Files", "FILE", "cBioPortal's sample file, to join to its patient file.", "--samples"
    ),
    "missing_values": _option(
        str, "Files", "A,COL:B", "Further codes for a missing value; genes:B for the matrix."
    ),
    "expression_scale": _option(
        str, "Files", "SCALE", "log, linear, counts or log-counts. Default: judged from the values."
    ),
    "genes_in": _option(
        str, "Files", "WAY", "rows or columns. Default: settled by where the ids match."
    ),
    "decimal": _option(
        str, "Files", "MARK", "'.' or ',', for numbers such as 1,234 that could be either."
    ),
    "sheet": _option(str, "Files", "NAME", "The clinical workbook's sheet. Default: the first."),
    "expression_sheet": _option(str, "Files", "NAME", "The expression workbook's sheet."),
    "delimiter": _option(
        str, "Files", "MARK", "What parts a text file's cells, such as ';' or tab."
    ),
    "expression_delimiter": _option(
        str, "Files", "MARK", "The same, for the expression file alone."
    ),
    "header_row": _option(int, "Files", "N", "The clinical table's header, counting rows from 1."),
    "expression_header_row": _option(int, "Files", "N", "The expression file's header."),
    "expression_id": _option(
        str, "Files", "COL", "The expression file's column of gene names or patient ids."
    ),
    "waive": _option(
        str, "Files", "CHECK,CHECK:COL", "Checks to skip, as their messages name them."
    ),
}
OUTCOME = {
    "time": _option(str, "Outcome", "COL", "The follow-up time."),
    "event": _option(str, "Outcome", "COL", "The status at that time."),
    "event_values": _option(
        str, "Outcome", "A,B", "Statuses that are the event. Not needed for 0/1 or 1:DECEASED."
    ),
    "censored_values": _option(str, "Outcome", "A,B", "Statuses that end follow-up with no event."),
    "competing_values": _option(str, "Outcome", "A,B", "Statuses that rule the event out."),
    "censored_time": _option(
        str, "Outcome", "COL", "The time of patients with no event and no --time."
    ),
    "time_unit": _option(str, "Outcome", "UNIT", "The unit of time: days, months or years."),
}
COHORT = (
    FILES
    | OUTCOME
    | {
        "clinical": _option(str, "Predictors", "COL,...", "The clinical predictors, or 'none'."),
        "categorical": _option(str, "Predictors", "COL,...", "Columns whose numbers are codes."),
        "not_outcomes": _option(
            str, "Predictors", "COL,...", "Predictors that only look like outcomes."
        ),
        "group": _option(
            str,
            "Run",
            "COL",
            "Keep rows that share this value in one fold: a patient or a site. 'auto' finds"
            " patients from the values.",
        ),
        "config": _option(Path, "Run", "FILE", "A TOML file of settings; options override it."),
        "jobs": _option(int, "Run", "N", "Cores to use. Default: all."),
    }
)
HORIZONS = {
    "horizons": _option(str, "Outcome", "5y,10y", "Times to predict at. Default: all of follow-up.")
}
FOLDS = {
    "folds": _option(int, "Run", "K", "Cross-validation folds. Default: 5."),
    "seed": _option(int, "Run", "S", "The random seed. Default: 0."),
}
STUDY = (
    COHORT
    | HORIZONS
    | FOLDS
    | {
        "out": _option(
            Path, "Run", "DIR", "The folder for results. The same command resumes a run there."
        ),
        "protocol": _option(
            str, "Run", "NAME", "added-value (the default), horizon-grid or hybrid-signature."
        ),
        "repeats": _option(int, "Run", "R", "Repeats of the folds. Default: 3."),
        "signature_lengths": _option(str, "Run", "A,B", "Lengths to try. Default: 2,5,10,20,50."),
        "permutations": _option(int, "Run", "N", "Add a permutation test with this many reruns."),
        "reference": _option(
            str, "Run", "A,B", "scikit-survival models to add: forest, coxnet, boosting."
        ),
        "scheduler": _option(str, "Run", "ADDRESS", "Run the folds on this Dask scheduler."),
    }
)


def takes(shared: dict[str, Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these options. Those that the user sets arrive in its ``**options``."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        added = [
            inspect.Parameter(
                name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None, annotation=option
            )
            for name, option in shared.items()
        ]

        def call(**values: Any) -> None:
            values |= {
                name: ",".join(items)
                for name, items in values.items()
                if isinstance(items, list) and items and name != "where"
            }
            command(
                **{
                    name: value
                    for name, value in values.items()
                    if name not in shared or value not in (None, [])
                }
            )

        call.__name__, call.__doc__ = command.__name__, command.__doc__
        call.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
        return call

    return decorate
