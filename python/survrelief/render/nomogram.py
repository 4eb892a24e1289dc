"""A linear model as scales of points, and from their total to a risk."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from survrelief.metrics.horizons import short_number
from survrelief.render.style import COLORS, Figure, new_figure, panels, round_ticks

_RISKS = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95])
_ROW_HEIGHT = 0.4
_POINTS_PER_LETTER = 0.95
_REACH = 0.42
"""The total's scale spans this share of all possible totals on either side of the mean patient, but
from 2 to 3.5 in the log hazard ratio. Nobody is at one end of every scale."""


@dataclass(frozen=True)
class Scale:
    name: str
    marks: list[tuple[str, float]]
    """Labels, each with what it adds to the linear predictor."""

    @classmethod
    def of_numbers(cls, name: str, low: float, high: float, part: Callable[[float], float]) -> Self:
        """The ends come first, so that they are labelled where there is little room."""
        is_whole = 0 in (low % 1, high % 1)  # A rare end of a code is a mean of several patients.
        ticks = np.asarray(round_ticks(low, high, 7, [1, 2, 5, 10], is_whole))
        ends = [(short_number(end, 3), part(end)) for end in (low, high)]
        return cls(
            name, ends + [(f"{tick:.6g}", part(tick)) for tick in ticks if low < tick < high]
        )

    @property
    def least(self) -> float:
        return min(part for _, part in self.marks)

    @property
    def span(self) -> float:
        return max(part for _, part in self.marks) - self.least


def _totals(scales: list[Scale]) -> tuple[Any, Any]:
    """A grid of total points, and the linear predictor at each."""
    least = sum(scale.least for scale in scales)
    whole = sum(scale.span for scale in scales)
    reach = min(max(_REACH * whole, 2), 3.5)
    predictors = np.linspace(max(least, -reach), min(least + whole, reach), 200)
    return 100 * (predictors - least) / max(scale.span for scale in scales), predictors


def nomogram(scales: list[Scale], risks: Mapping[str, Callable[[Any], Any]]) -> Figure:
    widest = max(scale.span for scale in scales)
    rows = [("Points", [(str(k), float(k)) for k in range(0, 101, 10)])]
    rows += [
        (scale.name, [(label, 100 * (part - scale.least) / widest) for label, part in scale.marks])
        for scale in scales
    ]
    totals, predictors = _totals(scales)
    place = np.linspace(0, 100, len(totals))
    ticks = [
        tick
        for tick in round_ticks(totals[0], totals[-1], 10, [1, 2, 5, 10])
        if totals[0] <= tick <= totals[-1]
    ]
    if risks:
        rows.append(
            ("Total points", [(f"{tick:g}", np.interp(tick, totals, place)) for tick in ticks])
        )
    for name, risk_of in risks.items():
        curve = risk_of(predictors)
        rows.append(
            (
                name,
                [
                    (f"{risk:.0%}", np.interp(risk, curve, place))
                    for risk in _RISKS
                    if curve[0] < risk < curve[-1]
                ],
            )
        )
    figure = new_figure(8.4, _ROW_HEIGHT * len(rows) + 0.1)
    panel = figure.add_axes((0, 0, 1, 1), xlim=(-36, 106), ylim=(len(rows) - 0.4, -0.7))
    panel.set_axis_off()
    lines: list[list[tuple[float, float]]] = []
    for y, (name, marks) in enumerate(rows):
        is_sum = y == 0 or y > len(scales)
        panel.text(-35.5, y, name[:28], va="center", weight="bold" if is_sum else None)
        places = [x for _, x in marks]
        lines += [[(min(places), y), (max(places), y)]] if marks else []
        for label, x, side in _placed(marks):
            lines.append([(x, y), (x, y + 0.1 * side)])
            panel.text(
                x, y + 0.13 * side, label, ha="center", va="bottom" if side < 0 else "top", size=7.5
            )
    from matplotlib.collections import LineCollection

    panel.add_collection(LineCollection(lines, colors=COLORS[0], linewidths=1))
    return figure


def _placed(marks: list[tuple[str, float]]) -> list[tuple[str, float, int]]:
    """Each label above the line (-1), or else below it; one that fits neither is left out."""
    placed: list[tuple[str, float, int]] = []
    for label, x in marks:
        text = label[:14]
        for side in (-1, 1):
            if all(
                abs(x - at) > _POINTS_PER_LETTER * (len(text) + len(other) + 2) / 2
                for other, at, other_side in placed
                if other_side == side
            ):
                placed.append((text, x, side))
                break
    return placed


def risk_chart(
    event: list[Scale], competing: list[Scale], risks: Mapping[str, Callable[[Any, Any], Any]]
) -> Figure:
    figure, axes = panels(list(risks), height=3.2)
    across, predictors = (part[::5] for part in _totals(event))
    up, other = (part[::5] for part in _totals(competing))
    for panel, risk_of in zip(axes, risks.values(), strict=True):
        lines = panel.contour(
            across,
            up,
            risk_of(*np.meshgrid(predictors, other)),
            _RISKS,
            colors=COLORS[0],
            linewidths=0.9,
        )
        panel.clabel(lines, fmt=lambda risk: f"{risk:.0%}", fontsize=7.5)
        panel.set(xlabel="Total points, event", ylabel="Total points, competing events")
    return figure
