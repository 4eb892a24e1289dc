"""Runs the benchmarks.

python benchmarks/run.py publish [pytest options]
    Everything, beside the peers. Writes results.json, and the performance page's table and chart.
    With -k, the workloads that ran replace their earlier rows.
python benchmarks/run.py compare [pytest options]
    survrelief alone. Exits with 1 if anything is slower, larger or less accurate than results.json.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from survrelief.render import style

HERE = Path(__file__).parent
SAVED, PAGE = HERE / "results.json", HERE.parent / "docs" / "performance.md"
SLOWER, LARGER, LESS_ACCURATE = 1.3, 1.3, 0.01


def measured(arguments):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "run.json")
        command = [sys.executable, "-m", "pytest", HERE, f"--benchmark-json={output}", *arguments]
        if subprocess.run(command, check=False).returncode:
            sys.exit("A benchmark failed, or none ran.")
        run = json.loads(output.read_text())
    rows = [
        {
            "workload": b["group"],
            "best_seconds": b["stats"]["min"],
            "seconds": b["stats"]["median"] * b["extra_info"].pop("multiplier", 1),
        }
        | b["extra_info"]
        for b in run["benchmarks"]
        if "implementation" in b["extra_info"]
    ]
    return pd.DataFrame(
        rows,
        columns=[
            "workload",
            "implementation",
            "seconds",
            "best_seconds",
            "was_stopped",
            "c",
            "brier",
            "peak_mb",
            "saved_mb",
            "agreement",
        ],
    )


def with_ratios(results):
    """``ratio`` is the fastest peer's time over each of ours, and ``relative`` any time over our
    best."""
    is_ours = results["implementation"].str.startswith("survrelief") | (
        results["workload"] == "Scale"
    )
    fastest_peer = results["workload"].map(results[~is_ours].groupby("workload")["seconds"].min())
    our_best = results["workload"].map(
        results[is_ours].groupby("workload")["seconds"].min().drop("Scale", errors="ignore")
    )
    return results.assign(
        is_ours=is_ours,
        relative=results["seconds"] / our_best,
        ratio=(fastest_peer / results["seconds"]).where(is_ours),
    )


def markdown(results):
    def cell(value, spec, ending=""):
        return "" if pd.isna(value) else format(value, spec) + ending

    lines = [
        "| Work | By | Seconds | Relative time | C | Peak MB |",
        "|---|---|--:|--:|--:|--:|",
    ]
    for workload, rows in sorted(
        results.groupby("workload", sort=False), key=lambda item: item[0] == "Scale"
    ):
        for k, r in enumerate(
            rows.sort_values("is_ours", ascending=False, kind="stable").itertuples()
        ):
            name = r.implementation + cell(r.saved_mb, " .1f", " MB saved").replace(" ", ", ", 1)
            name += cell(r.brier, " .4f").replace(" ", ", Brier score ")
            seconds = ("over " if r.was_stopped == 1 else "") + format(
                r.seconds, ".3g" if r.seconds < 100 else ",.0f"
            )
            ratio = ("over " if r.was_stopped == 1 else "") + cell(
                r.relative, ".1f" if r.relative < 20 else ",.0f"
            )
            lines.append(
                f"| {'' if k else workload} | {name} | {seconds} | {ratio} | {cell(r.c, '.3f')} |"
                f" {cell(r.peak_mb, ',.0f')} |"
            )
    return "\n".join(lines)


def chart(results):
    rows = results[results["implementation"].str.startswith("survrelief (")]
    ratios = rows.pivot_table("ratio", "workload", "implementation", sort=False)
    figure = Figure(figsize=(8.4, 5.6), layout="constrained")
    panel = ratios.plot.barh(
        ax=figure.subplots(),
        logx=True,
        width=0.8,
        color=style.COLORS,
        ylabel="",
        xlabel="Times as fast as the fastest peer",
    )
    for bars in panel.containers:
        panel.bar_label(bars, fmt="%.0fx", padding=2, fontsize=7)
    panel.set_xlim(1, 2 * ratios.max(axis=None))
    panel.xaxis.set_major_formatter("{x:g}")
    panel.invert_yaxis()
    panel.get_legend().remove()
    style.legend_below(figure, panel)
    return figure


def publish(arguments):
    results = measured(arguments).drop(columns="best_seconds")
    if arguments and SAVED.exists():
        saved = pd.read_json(SAVED)
        order = saved["workload"].unique().tolist() + results["workload"].tolist()
        results = pd.concat([saved, results]).drop_duplicates(
            ["workload", "implementation"], keep="last"
        )
        results = results.sort_values(
            "workload", key=lambda names: names.map(order.index), kind="stable"
        )
    results.to_json(SAVED, orient="records", indent=1, double_precision=4)
    results = with_ratios(results.reset_index(drop=True))
    PAGE.write_text(
        re.sub(
            "(?s)(<!-- results -->\n).*(<!-- end -->)",
            lambda m: f"{m[1]}{markdown(results)}\n{m[2]}",
            PAGE.read_text(),
        )
    )
    with rc_context(style.SETTINGS):
        chart(results).savefig(
            PAGE.parent / "images" / "performance.svg", metadata={"Date": None, "Creator": None}
        )


def compare(arguments):
    both = measured(["-k", "test_survrelief or _survrelief", *arguments]).merge(
        pd.read_json(SAVED), on=["workload", "implementation"], suffixes=("", "_saved")
    )
    # Noise only ever adds time, so the best round is held against the saved median.
    is_worse = (
        (both["best_seconds"] > SLOWER * both["seconds_saved"])
        | (both["peak_mb"] > LARGER * both["peak_mb_saved"] + 20)
        | (both["c"] < both["c_saved"] - LESS_ACCURATE)
    )
    shown = both[
        ["workload", "implementation", "best_seconds", "seconds_saved", "peak_mb", "peak_mb_saved"]
    ]
    print(
        shown.assign(verdict=is_worse.map({True: "REGRESSION", False: "ok"}))
        .round(3)
        .to_string(index=False)
    )
    return int(is_worse.any() or both.empty)


if __name__ == "__main__":
    actions = {"publish": publish, "compare": compare}
    sys.exit(
        actions[sys.argv[1]](sys.argv[2:])
        if sys.argv[1:2] in (["publish"], ["compare"])
        else __doc__
    )
