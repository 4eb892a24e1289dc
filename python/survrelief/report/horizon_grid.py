"""The report of the horizon-grid protocol. Tables and figures are numbered as in the paper."""

from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from survrelief.evaluation.inference import interval_name
from survrelief.report.blocks import (
    Block,
    Plot,
    Section,
    Table,
    folds_text,
    gain_table,
    number,
    outcome_text,
    p_text,
    with_interval,
)
from survrelief.report.cohort import cohort_section
from survrelief.report.style import COLORS, legend_below, panels
from survrelief.report.survival_plots import heat_map
from survrelief.storage.run_folder import StudyResult

TITLE = "Relief, Cox and survival forests by horizon"

_SUBJECTS = {
    3: "Cox regression (A) and the forest (B), on each feature set",
    4: "The clinical variables alone (A) and each feature set (B), with the better model",
    5: "Cox regression on the clinical variables (A) and the forest with genes (B)",
}


def sections(result: StudyResult) -> list[Section]:
    horizons = result.summary["horizons"]
    labels = {h["horizon"]: h["label"] for h in horizons}
    headline = gain_table(
        "The headline: model, method and size are chosen by inner folds, and scored on patients"
        " that had no part in the choice.",
        horizons,
    )
    comparisons: list[Block] = [
        "The paper reports the best of many settings on the folds that chose it, which overstates"
        " C, and its chi-square test treats pairs of patients as independent, which makes almost"
        " any difference significant. Each table shows those figures beside valid ones: the setting"
        " chosen in an inner loop, and a corrected interval."
    ]
    for table, rows in result.tables["comparisons"].groupby("table"):
        comparisons += [
            _comparison_table(table, rows, labels),
            _comparison_chart(table, rows, labels),
        ]
    patients = cohort_section(result)
    return [
        Section("Gain from the genes", [headline]),
        Section("The paper's comparisons", comparisons),
        Section("The full grid", [_grid_table(result.tables["grid"], labels)]),
        Section("Features ranked on all patients", _rankings(result, labels)),
        Section("Heat maps", _heat_maps(result, labels)),
        Section(
            patients.title, [*patients.blocks, _status_counts(result.tables["censoring_table"])]
        ),
        Section("Methods", [_methods(result.summary)]),
    ]


def _with_size(c: float, size: int) -> str:
    return number(c) + (f" ({size})" if size else "")


def _comparison_table(table: int, rows: pd.DataFrame, labels: dict[float, str]) -> Table:
    header = [
        "Horizon",
        "Feature set",
        "Best of many: A",
        "B",
        "Chi-square p (not valid)",
        "Nested: A",
        "B",
        f"B - A ({interval_name(len(labels))})",
        "p",
    ]
    cells = [
        [
            labels[r.horizon],
            r.second.removesuffix("/forest"),
            _with_size(r.best_first, r.size_first),
            _with_size(r.best_second, r.size_second),
            p_text(r.chi_square_p),
            number(r.nested_first),
            number(r.nested_second),
            with_interval(r.delta, (r.delta_low, r.delta_high), "+z.3f"),
            p_text(r.p_value),
        ]
        for r in rows.itertuples()
    ]
    return Table(
        f"Table {table}. {_SUBJECTS[table]}. In brackets, the best number of features.",
        header,
        cells,
        2,
    )


def _comparison_chart(table: int, rows: pd.DataFrame, labels: dict[float, str]) -> Plot:
    figure, axes = panels(
        list(labels.values()), height=1.5 + 0.45 * len(rows) / len(labels), sharey=True, sharex=True
    )
    for panel, (_, at_horizon) in zip(axes, rows.groupby("horizon"), strict=True):
        points = {
            getattr(r, side).replace("/", " "): (
                getattr(r, f"best_{side}"),
                getattr(r, f"nested_{side}"),
            )
            for r in at_horizon.itertuples()
            for side in ("first", "second")
        }
        best, nested = np.transpose(list(points.values()))
        panel.plot(
            best,
            list(points),
            "o",
            color=COLORS[1],
            fillstyle="none",
            markersize=9,
            label="best of many (optimistic)",
        )
        panel.plot(nested, list(points), "o", color=COLORS[0], markersize=5, label="nested")
        panel.set(xlabel="C", ylim=(len(points) - 0.5, -0.5))
        panel.grid(axis="y", color="#EEEEEE")
    legend_below(figure, axes[0], 2)
    return Plot(f"figure_{table - 2}", f"Figure {table - 2}. {_SUBJECTS[table]}.", figure)


def _grid_table(grid: pd.DataFrame, labels: dict[float, str]) -> Table:
    wide = grid.pivot_table("c_harrell", ["method", "size", "feature_set"], ["horizon", "model"])
    rows = [
        [name, method or "", size or "", *map(number, c)]
        for (method, size, name), c in wide.iterrows()
    ]
    header = [
        "Feature set",
        "Method",
        "Features",
        *(f"{labels[h]}, {model}" for h, model in wide.columns),
    ]
    return Table(
        "Tables S1 to S4. Mean held-out C of every setting, ranking patients by the area under"
        " their survival curve.",
        header,
        rows,
    )


def _side_by_side(caption: str, lists: dict[str, list[str]], is_long: bool = False) -> Table:
    rows = [list(row) for row in zip_longest(*lists.values(), fillvalue="")]
    return Table(
        caption, list(lists), rows or [["none"] * len(lists)], len(lists), is_long or len(rows) > 25
    )


def _rankings(result: StudyResult, labels: dict[float, str]) -> list[Block]:
    top, shared = result.tables["top_features"], result.tables["shared_genes"]
    length = top["rank"].max()
    common = {
        f"{labels[a]} and {labels[b]}": (
            shared[(shared["horizon"] == a) & (shared["other_horizon"] == b)]["feature"].tolist()
        )
        for a in labels
        for b in labels
        if a < b
    }
    clinical = {
        label: [
            f"{r.rank}. {r.feature}"
            for r in top[(top["horizon"] == h) & (top["kind"] == "clinical")].itertuples()
        ]
        for h, label in labels.items()
    }
    lists = {"Rank": [str(k) for k in range(1, length + 1)]}
    lists |= {
        f"{labels[h]}, Method {m}": rows["feature"].tolist()
        for (h, m), rows in top.groupby(["horizon", "method"])
    }
    return [
        *(
            [
                _side_by_side(
                    f"Table 6. Genes that two horizons share among Method 2's top {length}.", common
                )
            ]
            if common
            else []
        ),
        _side_by_side(
            f"Table 7. The ranks of clinical variables among Method 1's top {length}.", clinical
        ),
        _side_by_side(
            f"Table S5. The top {length} features by horizon and method.", lists, is_long=True
        ),
    ]


def _heat_maps(result: StudyResult, labels: dict[float, str]) -> list[Block]:
    blocks: list[Block] = [
        "These genes were chosen with these patients' outcomes, so differences between the clusters"
        " are descriptive."
    ]
    for k, label in enumerate(labels.values(), 1):
        table, tree = result.tables[f"heat_map_{k}"], result.tables[f"heat_map_{k}_tree"]
        known = table[table["status"] != "unknown"]
        shares = (known["status"] == "dead").groupby(known["cluster"]).mean()
        caption = (
            f"Figure {k + 3}. The top {len(tree) + 1} genes at {label}, with patients in k-means"
            " clusters. Share with an event, of those whose status is known:"
            f" {', '.join(f'{share:.0%} in cluster {c}' for c, share in shares.items())}."
        )
        blocks.append(
            Plot(
                f"figure_{k + 3}",
                caption,
                heat_map(table, tree, ["Cluster 1", "Cluster 2", "Cluster 3"]),
            )
        )
    return blocks


def _status_counts(table: pd.DataFrame) -> Table:
    rows = [
        [name, (s == "alive").sum(), (s == "dead").sum(), s.isna().sum()]
        for name, s in table.iloc[:, 1:].items()
    ]
    return Table(
        "Table 2. Status over time; censoring_table.csv has it by patient.",
        ["Time", "Alive", "Dead", "Unknown"],
        rows,
    )


def _methods(summary: dict[str, Any]) -> str:
    grid = summary["settings"]["horizon_grid"]
    bins = "; ".join(
        f"{name} at {', '.join(f'{e:g}' for e in edges)}" for name, edges in grid["bins"].items()
    )
    when = (
        "each horizon"
        if summary["settings"]["horizons"]
        else "the time that tells the most pairs apart"
    )
    adjustment = ", adjusted across horizons" if len(summary["horizons"]) > 1 else ""
    return (
        f"{outcome_text(summary)} This follows Neapolitan and Jiang (2015). Clinical gaps were"
        f" filled by chained equations, and each gene was cut into three levels of equal width."
        f" {f'Clinical bins: {bins}. ' if bins else ''}ReliefF with {grid['neighbors']} neighbours"
        f" ranked features against status at {when}, leaving out patients censored earlier."
        " Method 1 ranks clinical variables and genes together; Method 2 keeps the clinical"
        f" variables and adds genes. Forests had {grid['trees']} trees and at least"
        f" {grid['min_deaths_leaf']} deaths per leaf. All of this was learned on the training part"
        f" of {folds_text(summary)}, and"
        f" nested settings were chosen by {grid['inner_folds']} inner folds. Intervals use Nadeau"
        f" and Bengio's corrected resampled t{adjustment}."
    )
