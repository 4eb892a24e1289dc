"""Kaplan-Meier curves and clustered heat maps."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy

from survrelief.metrics.kaplan_meier import KaplanMeier
from survrelief.render.sentences import time_axis
from survrelief.render.style import COLORS, Axes, Figure, new_figure, round_ticks
from survrelief.study.heat_map import GENE_PREFIX
from survrelief.study.scoring import outcome_of

_STATUS = {
    "alive": ("#DDDDDD", "event-free"),
    "dead": ("#000000", "event"),
    "competing": ("#009E73", "competing event"),
    "unknown": ("#E69F00", "unknown"),
}


_BAND_POINTS = 40
"""A band is drawn through so many times, or along its curve's steps if those are fewer."""


def kaplan_meier(
    panel: Axes,
    groups: dict[str, pd.DataFrame],
    unit: str | None,
    horizon: float,
    has_bands: bool = False,
) -> None:
    """One curve per group of predictions, with the numbers at risk below it. With competing events
    it is the cumulative incidence. No curve counts the events of a thin early risk set."""
    divisor, label = time_axis(unit, horizon)
    end = horizon / divisor
    ticks = round_ticks(0, end, 5, [1, 2, 3, 5, 10])
    ticks = ticks[ticks <= end * (1 + 1e-9)]
    start = outcome_of(pd.concat(groups.values())).curve_start()
    for k, (name, rows) in enumerate(groups.items()):
        outcome = outcome_of(rows)
        has_competing = "competing" in rows
        color = COLORS[k if len(groups) < 3 else (0, 4, 1)[k]]
        if len(rows):
            curve = KaplanMeier.of_events(outcome.given_survival_to(start).without_thin_start())
            times = np.concatenate([[0], curve.times, [outcome.time.max()]]) / divisor
            values = curve.incidence if has_competing else curve.steps
            panel.step(times, np.append(values, values[-1]), where="post", color=color, label=name)
        if len(rows) and has_bands:
            last = min(horizon, outcome.time.max())
            is_stepped = len(curve.times) < _BAND_POINTS
            grid = (
                np.append(curve.times, last) if is_stepped else np.linspace(0, last, _BAND_POINTS)
            )
            band = np.array([curve.risk_by(time)[1:] for time in grid]).T
            first, second = band if has_competing else 1 - band
            panel.fill_between(
                grid / divisor,
                first,
                second,
                step="post" if is_stepped else None,
                color=color,
                alpha=0.15,
                linewidth=0,
            )
        offset = -53 - 10 * k
        panel.annotate(
            name.removesuffix(" prognosis"),
            (0, 0),
            (-16, offset),
            textcoords="offset points",
            ha="right",
            fontsize=7.5,
            color=color,
        )
        text: Any = {"textcoords": "offset points", "ha": "center", "fontsize": 7.5, "color": color}
        for tick in ticks:
            at_risk = outcome.n_at_risk(
                max(tick * divisor * (1 - 1e-12), 1e-12 * (outcome.entry is not None))
            )
            panel.annotate(str(at_risk), (tick, 0), (0, offset), **text)
    panel.annotate(
        "Number at risk", (0, 0), (-6, -42), textcoords="offset points", fontsize=7.5, weight="bold"
    )
    panel.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    panel.set(xlim=(0, end * 1.02), ylim=(0, 1.02), xlabel=label, ylabel="Event-free")
    if has_competing:
        top = max(np.max(line.get_ydata()) for line in panel.lines)
        panel.set(ylim=(0, min(1.02, 1.2 * top + 0.02)), ylabel="Cumulative incidence")


def heat_map(table: pd.DataFrame, tree: pd.DataFrame, cluster_names: list[str]) -> Figure:
    """Patients in rows, grouped by ``cluster`` and with their ``status`` marked; genes in their
    hierarchy. Clusters count from 1; 0 is for the patients who are in none."""
    genes = table.loc[:, table.columns.str.startswith(GENE_PREFIX)]
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    figure = new_figure(8.4, 5.6, layout="constrained")
    axes = figure.subplot_mosaic(
        [["tree", ".", "."], ["map", "status", "scale"]],
        width_ratios=[40, 1.5, 1],
        height_ratios=[1, 7],
    )
    if len(tree):
        drawn = hierarchy.dendrogram(
            tree.to_numpy(dtype=float),
            ax=axes["tree"],
            no_labels=True,
            link_color_func=lambda _: "#555555",
        )
        genes = genes.iloc[:, drawn["leaves"]]
        for lines in axes["tree"].collections:
            lines.set_linewidth(0.6)
    axes["tree"].set_axis_off()
    image = axes["map"].imshow(
        genes.to_numpy(), aspect="auto", cmap="RdBu_r", vmin=-2.5, vmax=2.5, interpolation="nearest"
    )
    names = [name.removeprefix(GENE_PREFIX)[:24] for name in genes.columns]
    axes["map"].set_xticks(range(len(names)), names, rotation=90, fontsize=min(8, 430 / len(names)))
    axes["map"].tick_params(length=0)
    sizes = table.groupby("cluster", sort=False).size()
    labels = ["no group", *cluster_names]
    axes["map"].set_yticks(
        sizes.cumsum() - sizes / 2, [f"{labels[k]}\n(n = {n})" for k, n in sizes.items()]
    )
    for edge in sizes.cumsum()[:-1]:
        axes["map"].axhline(edge - 0.5, color="black", linewidth=1)
    codes = table["status"].map({name: k for k, name in enumerate(_STATUS)}).to_numpy(dtype=float)
    colors = ListedColormap([color for color, _ in _STATUS.values()])
    axes["status"].imshow(
        codes[:, None], aspect="auto", cmap=colors, vmin=0, vmax=3, interpolation="nearest"
    )
    axes["status"].set_axis_off()
    figure.colorbar(image, cax=axes["scale"], label="Expression (z-score)", extend="both")
    shown = [style for name, style in _STATUS.items() if (table["status"] == name).any()]
    handles = [Patch(color=color, label=label) for color, label in shown]
    figure.legend(
        handles=handles, loc="outside lower center", ncols=4, title="Status at the horizon"
    )
    return figure
