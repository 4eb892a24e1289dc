"""The ``survrelief`` command. The heavy modules load only once a command runs."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import survrelief
from survrelief.cli import options as o
from survrelief.cli.terminal import progress_display, say, show_cohort
from survrelief.errors import DataError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        say(f"survrelief {survrelief.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Do the genes improve prognosis beyond the clinical variables?"""


@app.command()
def study(
    clinical_file: o.ClinicalFile = None,
    expression_file: o.ExpressionFile = None,
    time: o.Time = None,
    event: o.Event = None,
    event_values: o.EventValues = None,
    censored_values: o.CensoredValues = None,
    competing_values: o.CompetingValues = None,
    censored_time: o.CensoredTime = None,
    time_unit: o.TimeUnit = None,
    horizons: o.Horizons = None,
    clinical: o.Clinical = None,
    categorical: o.Categorical = None,
    id: o.Id = None,
    missing_values: o.MissingValues = None,
    out: o.Out = None,
    config: o.Config = None,
    protocol: o.Protocol = None,
    folds: o.Folds = None,
    repeats: o.Repeats = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
) -> None:
    """Run a cross-validated study and write its report."""
    _study(**locals())


@app.command()
def demo(out: o.Out = Path("demo"), jobs: o.Jobs = None) -> None:
    """Write a simulated cohort and its study.toml, then run the study on them."""
    from survrelief.data.demo import write_demo

    assert out is not None
    _study(write_demo(out), out=out, jobs=jobs)


def _study(config: Path | None, **options: Any) -> None:
    from survrelief.data.cohort import cohort_from
    from survrelief.study.config import load_config
    from survrelief.workflow import run_study

    settings = load_config(config, options)
    cohort = cohort_from(settings)
    show_cohort(cohort.describe())
    if settings.out is None:
        raise DataError("Name a folder for the results with --out.")
    with progress_display() as progress:
        result = run_study(
            cohort,
            progress=progress,
            **settings.model_dump(exclude_unset=True, exclude={"clinical_file", "expression_file"}),
        )
    say()
    for line in (*result.summary["answer"], *result.summary["warnings"]):
        say(line)
    say(f"\nReport: {settings.out / 'report.html'}")


def main() -> None:
    try:
        app(prog_name="survrelief")
    except (DataError, OSError) as error:
        say(f"Error: {error}", sys.stderr)
        sys.exit(2)
