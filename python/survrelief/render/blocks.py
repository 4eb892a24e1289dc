"""The parts that a report is made of."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from survrelief.render.sentences import interval_name, p_phrase, span


@dataclass(frozen=True)
class Table:
    caption: str
    columns: dict[str, Any]
    """Each heading, and the cells below it."""
    n_text_columns: int = 1
    """The leading columns, which are set flush left."""
    is_long: bool = False
    """A long table starts folded on screen."""

    @property
    def rows(self) -> list[tuple[Any, ...]]:
        return list(zip(*self.columns.values(), strict=True))


@dataclass(frozen=True)
class Plot:
    name: str
    """The stem of its SVG file."""
    caption: str
    figure: Figure | Callable[[], Figure]
    """One that is given as a function can be drawn on another core."""

    def drawn(self) -> Figure:
        return self.figure if isinstance(self.figure, Figure) else self.figure()


Block = str | Table | Plot
Sections = dict[str, list[Block]]
"""By title."""


def number(value: float | None, spec: str = ".3f") -> str:
    """A missing figure is a dash."""
    return "\N{EN DASH}" if value is None or value != value else format(value, spec)


def numbers(values: Iterable[float | None], spec: str = ".3f") -> list[str]:
    return [number(value, spec) for value in values]


def intervals(values: Any, lows: Any, highs: Any, spec: str = ".3f") -> list[str]:
    cells = zip(*(numbers(column, spec) for column in (values, lows, highs)), strict=True)
    return [
        value if number(None) in (value, low) else f"{value} ({low} to {high})"
        for value, low, high in cells
    ]


def p_text(p: float | None) -> str:
    return (
        number(None) if p is None or p != p else p_phrase(p).removeprefix("p ").removeprefix("= ")
    )


def gain_cells(gains: Iterable[dict[str, Any]]) -> list[str]:
    """A dash where a row has no gain."""
    return [
        f"{gain['delta']:+z.3f} ({span(gain['delta_ci'])})" if "delta" in gain else number(None)
        for gain in gains
    ]


def baseline_heading(summary: dict[str, Any]) -> str:
    return "C, clinical" if summary["clinical"] else "C, by chance"


def gain_table(
    caption: str, horizons: list[dict[str, Any]], baseline: str = "C, clinical"
) -> Table:
    """Where the interval is survrelief's own, the published one stands beside it."""
    rows = pd.DataFrame(horizons)
    columns = {
        "Horizon": rows["label"],
        "Events": rows["n_events"],
        baseline: numbers(rows["c_clinical"]),
        "C, with genes": numbers(rows["c_combined"]),
        f"Gain ({interval_name(horizons[0])})": gain_cells(horizons),
        "p": rows["p_value"].map(p_text),
    }
    published = [row.get("corrected_t") or row for row in horizons]
    if [test["delta_ci"] for test in published] != rows["delta_ci"].tolist():
        columns["Corrected t: interval"] = [span(test["delta_ci"]) for test in published]
        columns["Its p"] = [p_text(test["p_value"]) for test in published]
        caption += (
            " The gain's interval and p are survrelief's own; the last two columns give Nadeau and"
            " Bengio's corrected t test of the same folds."
        )
    if len(horizons) > 1:
        caption += " Intervals and p-values are adjusted so that all hold together at 95%."
    return Table(caption, columns)
