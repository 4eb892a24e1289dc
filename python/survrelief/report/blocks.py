"""The parts that a report is made of."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from survrelief.report.sentences import interval_name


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
    figure: Figure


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
        value if value == number(None) else f"{value} ({low} to {high})"
        for value, low, high in cells
    ]


def p_text(p: float | None) -> str:
    return "< 0.001" if p is not None and p < 0.001 else number(p)


def gain_table(caption: str, horizons: list[dict[str, Any]]) -> Table:
    rows = pd.DataFrame(horizons)
    gains = intervals(rows["delta"], rows["delta_ci"].str[0], rows["delta_ci"].str[1], "+z.3f")
    columns = {
        "Horizon": rows["label"],
        "Events": rows["n_events"],
        "C, clinical": numbers(rows["c_clinical"]),
        "C, with genes": numbers(rows["c_combined"]),
        f"Gain ({interval_name(horizons[0])})": gains,
        "p": rows["p_value"].map(p_text),
    }
    if len(horizons) > 1:
        caption += " Intervals and p-values are adjusted so that all hold together at 95%."
    return Table(caption, columns)
