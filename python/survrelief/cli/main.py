"""The ``survrelief`` command. The heavy modules load only once a command runs."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import survrelief
from survrelief.cli import options as o
from survrelief.cli.crosscheck import show_crosscheck
from survrelief.cli.terminal import progress_display, say, show_cohort, show_table
from survrelief.errors import DataError

if TYPE_CHECKING:
    from survrelief.data.cohort import Cohort
    from survrelief.data.options import CohortOptions
    from survrelief.study.config import StudyConfig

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
@o.reads_a_cohort
def study(
    horizons: o.Horizons = None,
    out: o.Out = None,
    protocol: o.Protocol = None,
    reference: o.Reference = None,
    folds: o.Folds = None,
    repeats: o.Repeats = None,
    seed: o.Seed = None,
    **options: Any,
) -> None:
    """Run a cross-validated study and write its report."""
    design = {
        "protocol": protocol,
        "reference": reference,
        "folds": folds,
        "repeats": repeats,
        "seed": seed,
    }
    _study(horizons=horizons, out=out, **design, **options)


@app.command()
def demo(out: o.Out = Path("demo"), jobs: o.Jobs = None) -> None:
    """Write a simulated cohort and its study.toml, then run the study on them."""
    from survrelief.data.demo import write_demo

    assert out is not None
    _study(config=write_demo(out), out=out, jobs=jobs)


@app.command()
@o.reads_a_cohort
def rank(
    selector: Annotated[
        str, typer.Option(metavar="NAME", help="relieff, relief or irelief.")
    ] = "relieff",
    horizons: o.Horizons = None,
    top: Annotated[int, typer.Option(metavar="N", min=0, help="How many features to print.")] = 20,
    out: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A CSV file, or a folder for ranking.csv.")
    ] = None,
    **options: Any,
) -> None:
    """Rank the features on all patients, and stop."""
    from survrelief.study.ranking import rank_features

    settings, cohort = _read(horizons=horizons, **options)
    ranking = rank_features(cohort, settings, selector)
    for horizon, rows in ranking.groupby("horizon"):
        n_used = rows["n_patients"].iloc[0]
        say(
            f"\nAt time {horizon:g}, on {n_used:,} patients ({len(cohort) - n_used:,} have no known"
            " status then):"
        )
        show_table(
            ["rank", "feature", "weight"],
            [[str(r.rank), r.feature, f"{r.weight:.4f}"] for r in rows[:top].itertuples()],
        )
    _save(ranking, out, "ranking.csv", settings)


@app.command()
@o.reads_a_cohort
def crosscheck(
    cohorts: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help=(
                "scikit-survival's cohorts to use when no file is given; also aids, breast-cancer,"
                " flchain."
            ),
        ),
    ] = "whas500,gbsg2,veterans",
    folds: o.Folds = None,
    seeds: Annotated[int, typer.Option(metavar="N", min=1, help="Forests per fold.")] = 5,
    trees: Annotated[int, typer.Option(metavar="N", min=1, help="Trees per forest.")] = 100,
    seed: o.Seed = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="A CSV file, or a folder for crosscheck.csv."),
    ] = None,
    **options: Any,
) -> None:
    """Run the native forest, Cox model and concordance beside scikit-survival's."""
    import pandas as pd

    from survrelief.study import crosscheck as check
    from survrelief.study.config import load_config

    check.scikit_survival("ensemble")
    options |= {"folds": folds, "seed": seed}
    if options["clinical_file"] or options["config"]:
        settings, cohort = _read(**options)
        data = {cohort.source.name: (cohort.X, cohort.y)}
    else:
        settings = load_config(options.pop("config"), options)
        data = {name: check.bundled_cohort(name.strip()) for name in cohorts.split(",")}
    results = {}
    for name, (table, y) in data.items():
        with progress_display() as progress:
            results[name] = check.crosscheck(
                table,
                y,
                folds=settings.n_folds,
                seeds=seeds,
                trees=trees,
                seed=settings.seed,
                n_jobs=settings.jobs,
                progress=progress,
            )
        show_crosscheck(name, results[name].to_dict("records"))
    _save(
        pd.concat(results, names=["cohort"]).reset_index("cohort"), out, "crosscheck.csv", settings
    )


def _read(config: Path | None, **options: Any) -> tuple["StudyConfig", "Cohort"]:
    from survrelief.data.cohort import cohort_from
    from survrelief.study.config import load_config

    settings = load_config(config, options)
    cohort = cohort_from(settings)
    show_cohort(cohort.describe())
    return settings, cohort


def _save(table: Any, out: Path | None, name: str, read: "CohortOptions") -> None:
    from survrelief.study.results import write_csv

    if out is None:
        return
    path = out if out.suffix.lower() == ".csv" else out / name
    if path.exists() and any(path.samefile(source) for source in read.input_files()):
        raise DataError(f"--out would overwrite the input file {path}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_csv(table, path)
    say(f"\nWritten: {path}")


def _study(**options: Any) -> None:
    from survrelief.workflow import run_study

    settings, cohort = _read(**options)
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
