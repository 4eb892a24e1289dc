"""Estimates and their intervals, one to a row."""

from typing import NamedTuple

import numpy as np

from survrelief.render.style import COLORS, GREY, Figure, new_figure

_ROW_HEIGHT = 0.235
_LONGEST_LABEL = 52
_RATIO_TICKS = np.array([0.1, 0.25, 0.5, 1, 2, 4, 10])


class Row(NamedTuple):
    """With no value, it is a heading."""

    label: str
    value: float | None = None
    low: float = np.nan
    high: float = np.nan
    is_summary: bool = False


def _shortened(label: str) -> str:
    """In the middle, since a label's end says what kind of row it is."""
    if len(label) <= _LONGEST_LABEL:
        return label
    half = _LONGEST_LABEL // 2
    return f"{label[: half - 1]}\N{HORIZONTAL ELLIPSIS}{label[-half:]}"


def forest_plot(rows: list[Row], axis: str, is_ratio: bool = False) -> Figure:
    height = 0.62 + _ROW_HEIGHT * len(rows)
    labels = [_shortened(row.label) for row in rows]
    left = 0.05 + 0.0083 * max(map(len, labels))
    figure = new_figure(8.4, height)
    panel = figure.add_axes((left, 0.52 / height, 0.75 - left, 1 - 0.6 / height))
    panel.axvline(int(is_ratio), color=GREY, linewidth=0.8)
    spec = ".2f" if is_ratio else "+z.3f"
    for k, (row, label) in enumerate(zip(rows, labels, strict=True)):
        y = (0.52 + (height - 0.6) * (1 - (k + 0.5) / len(rows))) / height
        is_bold = row.value is None or row.is_summary
        figure.text(
            0.005 if row.value is None else 0.02,
            y,
            label,
            va="center",
            weight="bold" if is_bold else None,
        )
        if row.value is not None:
            text = (
                f"{row.value:{spec}} ({row.low:{spec}} to {row.high:{spec}})"
                if np.isfinite(row.value)
                else "not estimable"
            )
            figure.text(0.995, y, text, va="center", ha="right")
    for is_summary, marker in ((False, "s"), (True, "D")):
        shown = [
            (k, *row[1:4])
            for k, row in enumerate(rows)
            if row.value is not None and row.is_summary == is_summary
        ]
        place, value, low, high = np.array(shown, dtype=float).reshape(-1, 4).T
        panel.hlines(place, low, high, color=COLORS[is_summary])
        panel.plot(value, place, marker, color=COLORS[is_summary], markersize=4.5)
    panel.set(ylim=(len(rows) - 0.5, -0.5), yticks=[], xlabel=axis)
    panel.spines["left"].set_visible(False)
    if is_ratio:
        ends = np.array([row[2:4] for row in rows], dtype=float)
        limits = np.clip(
            [np.nanmin(ends, initial=0.5) / 1.1, np.nanmax(ends, initial=2) * 1.1], 0.08, 12
        )
        panel.set_xscale("log")
        panel.set_xticks(_RATIO_TICKS, [f"{tick:g}" for tick in _RATIO_TICKS])
        panel.minorticks_off()
        panel.set_xlim(*limits)
    else:
        panel.locator_params(axis="x", nbins=6)
    return figure
