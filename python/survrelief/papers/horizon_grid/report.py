"""The report of the horizon-grid protocol. Tables and figures are numbered as in the paper."""

from itertools import combinations

import pandas as pd

from survrelief.render.blocks import (
    Block,
    Plot,
    Sections,
    Table,
    baseline_heading,
    gain_table,
    intervals,
    numbers,
    p_text,
)
from survrelief.render.sentences import interval_name, paragraph, time_label
from survrelief.render.style import COLORS, legend_below, panels
from survrelief.render.survival_plots import heat_map
from survrelief.sections.cohort import patient_blocks, plan_blocks
from survrelief.sections.verdict import verdict_sentences
from survrelief.storage.run_folder import Run

TITLE = "Relief, Cox and survival forests by horizon"

_SUBJECTS = {
    3: "Cox regression (A) and the forest (B), on each feature set",
    4: "The clinical variables alone (A) and each feature set (B), with the better model",
    5: "Cox regression on the clinical variables (A) and the forest with genes (B)",
}


def answer(result: Run) -> list[str]:
    return verdict_sentences(result.summary)


def sections(result: Run) -> Sections:
    horizons = result.summary["horizons"]
    labels = {h["horizon"]: h["label"] for h in horizons}
    headline = "Model, method and size are chosen by inner folds, and scored on other patients."
    comparisons: list[Block] = [
        "The paper reports the best of many settings on the folds that chose it, which overstates"
        " C, and its chi-square test treats pairs of patients as independent, which makes almost"
        " any difference significant. Each table shows those figures beside valid ones: the setting"
        " chosen in an inner loop, and Nadeau and Bengio's corrected t interval. Nothing is"
        " adjusted for the number of comparisons at a horizon."
    ]
    for table, rows in result.tables["comparisons"].groupby("table"):
        comparisons.append(_comparison_table(table, rows, labels))
        comparisons.append(_comparison_chart(table, rows, labels))
    return {
        "Gain from the genes": [gain_table(headline, horizons, baseline_heading(result.summary))],
        "The paper's comparisons": comparisons,
        "The full grid": [_grid_table(result, labels)],
        "Features ranked on all patients": _rankings(result, labels),
        "Heat maps": _heat_maps(result),
        "Patients": [*patient_blocks(result), _status_counts(result.tables["censoring_table"])],
        "Methods": [paragraph("horizon_grid", result), *plan_blocks(result)],
    }


def _with_sizes(c: pd.Series, sizes: pd.Series) -> list[str]:
    return [f"{own} ({size})" if size else own for own, size in zip(numbers(c), sizes, strict=True)]


def _comparison_table(table: int, rows: pd.DataFrame, labels: dict[float, str]) -> Table:
    gains = intervals(rows["delta"], rows["delta_low"], rows["delta_high"], "+z.3f")
    columns = {
        "Horizon": rows["horizon"].map(labels),
        "Feature set": rows["second"].str.removesuffix("/forest"),
        "Best of many: A": _with_sizes(rows["best_first"], rows["size_first"]),
        "Best of many: B": _with_sizes(rows["best_second"], rows["size_second"]),
        "Chi-square p (not valid)": rows["chi_square_p"].map(p_text),
        "Nested: A": numbers(rows["nested_first"]),
        "Nested: B": numbers(rows["nested_second"]),
        f"B - A ({interval_name(rows.iloc[0])})": gains,
        "p": rows["p_value"].map(p_text),
    }
    caption = f"Table {table}. {_SUBJECTS[table]}. In brackets, the best number of features."
    return Table(caption, columns, 2)


def _comparison_chart(table: int, rows: pd.DataFrame, labels: dict[float, str]) -> Plot:
    height = 1.5 + 0.45 * len(rows) / len(labels)
    figure, axes = panels(list(labels.values()), height, sharey=True, sharex=True)
    for panel, (_, at_horizon) in zip(axes, rows.groupby("horizon"), strict=True):
        for side in ("first", "second"):
            names = at_horizon[side].str.replace("/", " ")
            best = panel.plot(
                at_horizon[f"best_{side}"], names, "o", color=COLORS[1], ms=9, mfc="none"
            )
            nested = panel.plot(at_horizon[f"nested_{side}"], names, "o", color=COLORS[0], ms=5)
        best[0].set_label("best of many (optimistic)")
        nested[0].set_label("nested")
        panel.set(xlabel="C", ymargin=0.15)
        panel.grid(axis="y", color="#EEEEEE")
    axes[0].invert_yaxis()
    legend_below(figure, axes[0], 2)
    return Plot(f"figure_{table - 2}", f"Figure {table - 2}. {_SUBJECTS[table]}.", figure)


def _grid_table(result: Run, labels: dict[float, str]) -> Table:
    grid = result.tables["grid"]
    wide = grid.pivot_table("c_harrell", ["method", "size", "feature_set"], ["horizon", "model"])
    methods, sizes, names = zip(*wide.index, strict=True)
    columns = {
        "Feature set": names,
        "Method": [method or "" for method in methods],
        "Features": [size or "" for size in sizes],
        **{f"{labels[horizon]}, {model}": numbers(c) for (horizon, model), c in wide.items()},
    }
    ranking = (
        "each model's risk of the event itself"
        if result.summary["n_competing"]
        else "the area under survival curves"
    )
    caption = f"Tables S1 to S4. Mean held-out C of every setting, by {ranking}."
    return Table(caption, columns)


def _side_by_side(caption: str, lists: dict[str, list[str]]) -> Table:
    length = max(1, *map(len, lists.values()))
    columns = {
        name: [*(items or ["none"]), *[""] * length][:length] for name, items in lists.items()
    }
    return Table(caption, columns, len(lists), is_long=length > 25)


def _rankings(result: Run, labels: dict[float, str]) -> list[Block]:
    top = result.tables["top_features"]
    length = top["rank"].max()
    shared = (
        result.tables["shared_genes"].groupby(["horizon", "other_horizon"])["feature"].agg(list)
    )
    common = {
        f"{labels[a]} and {labels[b]}": shared.get((a, b), []) for a, b in combinations(labels, 2)
    }
    ranks = {}
    for horizon, label in labels.items():
        rows = top[(top["horizon"] == horizon) & (top["kind"] == "clinical")]
        ranks[label] = [f"{row.rank}. {row.feature}" for row in rows.itertuples()]
    lists = {"Rank": [str(k) for k in range(1, length + 1)]}
    for (horizon, method), rows in top.groupby(["horizon", "method"]):
        lists[f"{labels[horizon]}, Method {method}"] = rows["feature"].tolist()
    tables = {
        f"Table 6. Genes that two horizons share among Method 2's top {length}.": common,
        f"Table 7. The ranks of clinical variables among Method 1's top {length}.": ranks,
        f"Table S5. The top {length} features by horizon and method.": lists,
    }
    return [_side_by_side(caption, columns) for caption, columns in tables.items() if columns]


def _heat_maps(result: Run) -> list[Block]:
    blocks: list[Block] = [
        "These genes were chosen with these outcomes, so the clusters only describe."
    ]
    for k, horizon in enumerate(result.summary["horizons"], 1):
        label = horizon["label"]
        when = time_label(horizon["evaluation_time"], result.summary["settings"]["time_unit"])
        table = result.tables[f"heat_map_{k}"]
        tree = result.tables[f"heat_map_{k}_tree"]
        known = table[table["status"] != "unknown"]
        shares = (known["status"] == "dead").groupby(known["cluster"]).mean()
        caption = (
            f"Figure {k + 3}. The top {len(tree) + 1} genes at {label}, with patients in k-means"
            f" clusters. Share with an event by {when}, of those whose status is then known:"
            f" {', '.join(f'{share:.0%} in cluster {c}' for c, share in shares.items())}."
        )
        figure = heat_map(table, tree, ["Cluster 1", "Cluster 2", "Cluster 3"])
        blocks.append(Plot(f"figure_{k + 3}", caption, figure))
    return blocks


def _status_counts(table: pd.DataFrame) -> Table:
    status = table.drop(columns="id").fillna("unknown")
    counts = {name.capitalize(): (status == name).sum() for name in sorted(set(status.stack()))}
    caption = "Table 2. Status over time; censoring_table.csv has it by patient."
    return Table(caption, {"Time": status.columns} | counts)
