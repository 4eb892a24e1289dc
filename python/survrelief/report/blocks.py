"""The parts that a report is made of."""

from dataclasses import dataclass, field
from typing import Any

from matplotlib.figure import Figure

from survrelief.errors import listing
from survrelief.evaluation.inference import interval_name


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: list[list[Any]]
    n_text_columns: int = 1
    """The leading columns, which are set flush left."""
    is_long: bool = False
    """A long table starts folded on screen."""


@dataclass(frozen=True)
class Plot:
    name: str
    """The stem of its SVG file."""
    caption: str
    figure: Figure


Block = str | Table | Plot


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block] = field(default_factory=list)


def number(value: float | None, spec: str = ".3f") -> str:
    """A missing figure is a dash."""
    return "\N{EN DASH}" if value is None or value != value else format(value, spec)


def with_interval(value: float | None, interval: Any, spec: str = ".3f") -> str:
    if value is None or value != value or interval is None:
        return number(value, spec)
    return f"{number(value, spec)} ({number(interval[0], spec)} to {number(interval[1], spec)})"


def gain_table(caption: str, horizons: list[dict[str, Any]]) -> Table:
    rows = [
        [
            h["label"],
            h["n_events"],
            number(h["c_clinical"]),
            number(h["c_combined"]),
            with_interval(h["delta"], h["delta_ci"], "+z.3f"),
            p_text(h["p_value"]),
        ]
        for h in horizons
    ]
    gain = f"Gain ({interval_name(len(horizons))})"
    header = ["Horizon", "Events", "C, clinical", "C, with genes", gain, "p"]
    if len(horizons) > 1:
        caption += " Intervals and p-values are adjusted so that all hold together at 95%."
    return Table(caption, header, rows)


def outcome_text(summary: dict[str, Any]) -> str:
    settings, values = summary["settings"], summary["status_values"]
    time = repr(settings["time"])
    if settings.get("censored_time"):
        time += f", or {settings['censored_time']!r} for censored patients without one"
    text = (
        f"Follow-up time was the column {time}. The event was {listing(values['event'], 12)} in"
        f" the column {settings['event']!r}."
    )
    if summary["n_competing"]:
        text += (
            f" {listing(values['competing'], 12)} was a competing event, and counted as censored."
        )
    if summary["n_rows"] > summary["n_patients"]:
        text += f" The {summary['n_patients']:,} patients had {summary['n_rows']:,} rows."
    return text


def folds_text(summary: dict[str, Any]) -> str:
    group, n_repeats = summary["settings"]["group"], summary["n_repeats"]
    kind = "folds stratified by outcome"
    if summary["n_groups"]:
        unit = "patient's rows" if group == "auto" else f"value of {group}"
        kind = f"folds that keep each {unit} together"
    return f"{summary['n_folds']} {kind}" + (
        f", repeated {n_repeats} times" if n_repeats > 1 else ""
    )


def p_text(p: float | None) -> str:
    return "< 0.001" if p is not None and p < 0.001 else number(p)
