"""The report of the hybrid-signature protocol."""

from typing import Any

import pandas as pd
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import roc_curve

from survrelief.report.blocks import (
    Block,
    Plot,
    Section,
    Table,
    number,
    outcome_text,
    p_text,
    with_interval,
)
from survrelief.report.cohort import cohort_section
from survrelief.report.style import COLORS, GREY, legend_below, panels
from survrelief.report.survival_plots import kaplan_meier
from survrelief.storage.run_folder import StudyResult

TITLE = "A hybrid signature by I-RELIEF"

_THRESHOLDS = {
    "inner": "the threshold set in the inner loop",
    "paper": (
        "the paper's threshold, which is set on the held-out outcomes and is therefore optimistic"
    ),
}


def sections(result: StudyResult) -> list[Section]:
    tables = [_performance_table(result, threshold) for threshold in _THRESHOLDS]
    return [
        Section("Classification", [*tables, _roc(result)]),
        Section(
            "Survival by predicted prognosis",
            [_curves(result, threshold) for threshold in _THRESHOLDS],
        ),
        Section("The signature", _signature(result)),
        Section("Results by fixed length (not nested)", _by_length(result)),
        cohort_section(result),
        Section("Methods", [_methods(result.summary)]),
    ]


def _figure(row: pd.Series, name: str, spec: str) -> str:
    return with_interval(row[name], (row[f"{name}_low"], row[f"{name}_high"]), spec)


def _performance_table(result: StudyResult, threshold: str) -> Table:
    summary, table = result.summary, result.tables["performance"]
    n_poor, n_good = summary["n_poor"], summary["n_labelled"] - summary["n_poor"]
    rows = [
        [
            r["model"],
            f"{r['n_caught']}/{n_poor}",
            f"{r['n_spared']}/{n_good}",
            _figure(r, "specificity", ".0%"),
            _figure(r, "odds_ratio", ".1f"),
            _figure(r, "hazard_ratio", ".1f"),
            p_text(r["log_rank_p"]),
        ]
        for _, r in table[table["threshold"] == threshold].iterrows()
    ]
    aim = summary["settings"]["hybrid_signature"]["sensitivity"]
    caption = (
        f"Aiming at {aim:.0%} sensitivity, with {_THRESHOLDS[threshold]}. Intervals are 95%; a"
        " ratio with an empty cell is not given."
    )
    return Table(
        caption,
        ["Model", "Caught", "Spared", "Specificity", "Odds ratio", "Hazard ratio", "Log-rank p"],
        rows,
    )


def _roc(result: StudyResult) -> Plot:
    figure, (panel,) = panels([""], height=4.4)
    areas = result.tables["performance"].groupby("model")[["auc", "auc_se"]].first()
    for k, (model, rows) in enumerate(result.predictions.groupby("model", sort=False)):
        false_rate, true_rate, _ = roc_curve(rows["event"], rows["risk"])
        color = COLORS[k % len(COLORS)]
        if rows["feature_set"].iloc[0] == "rule":
            shares = rows.groupby("event")["risk"].mean()
            panel.plot(shares[0], shares[1], "s", color=color, label=model, clip_on=False)
        else:
            panel.plot(
                false_rate,
                true_rate,
                color=color,
                label=(
                    f"{model}: AUC {areas.at[model, 'auc']:.2f} (SE"
                    f" {areas.at[model, 'auc_se']:.2f})"
                ),
            )
    panel.plot([0, 1], [0, 1], ":", color=GREY)
    panel.set(xlabel="1 - specificity", ylabel="Sensitivity")
    panel.legend(loc="lower right")
    caption = (
        "ROC curves of the held-out scores, pooled over folds as in the paper. Pooling mixes scores"
        " from different fits, and under leave-one-out it tends to put pure noise below 0.5."
    )
    return Plot("roc", caption, figure)


def _curves(result: StudyResult, threshold: str) -> Plot:
    table = result.tables["performance"]
    rows = table[table["threshold"] == threshold]
    figure, axes = panels(
        [f"{r.model}\nlog-rank p: {p_text(r.log_rank_p)}" for r in rows.itertuples()], height=3.1
    )
    for panel, model in zip(axes, rows["model"], strict=True):
        patients = result.predictions[result.predictions["model"] == model]
        is_poor = patients[f"poor_by_{threshold}_threshold"]
        groups = {"good prognosis": patients[~is_poor], "poor prognosis": patients[is_poor]}
        kaplan_meier(
            panel,
            groups,
            result.summary["settings"]["time_unit"],
            result.summary["horizons"][0]["horizon"],
        )
    legend_below(figure, axes[0])
    caption = (
        f"Kaplan-Meier curves and numbers at risk, with {_THRESHOLDS[threshold]}. Only patients"
        " whose status is known are included, so the curves compare the groups but do not give"
        " absolute risks."
    )
    return Plot(f"kaplan_meier_{threshold}", caption, figure)


def _signature(result: StudyResult) -> list[Block]:
    rows = [
        [r.feature, number(r.weight), f"{r.selection_frequency:.0%}"]
        for r in result.tables["signature"].itertuples()
    ]
    frequent = result.tables["selection_frequency"][:25]
    figure, (panel,) = panels([""], height=1 + 0.17 * len(frequent))
    panel.barh(
        range(len(frequent)),
        100 * frequent["selection_frequency"],
        color=COLORS[0],
        tick_label=frequent["feature"].str[:40],
    )
    panel.set(xlabel="Outer folds (%)", xlim=(0, 100), ylim=(len(frequent) - 0.4, -0.6))
    lengths = result.scores[result.scores["model"] == result.summary["headline_model"]]["length"]
    caption = (
        f"How often each feature was selected. The inner loop chose {lengths.min()} to"
        f" {lengths.max()} features, with a median of {lengths.median():g}."
    )
    return [
        Table(
            "The signature on all patients, at the length that scores best over the outer folds.",
            ["Feature", "Weight", "Selected in outer folds"],
            rows,
        ),
        Plot("selection_frequency", caption, figure),
    ]


def _by_length(result: StudyResult) -> list[Block]:
    table, summary = result.tables["by_length"], result.summary
    specificity = table["n_spared"] / (summary["n_labelled"] - summary["n_poor"])
    nested = (
        result.tables["performance"]
        .set_index(["model", "threshold"])
        .loc[summary["headline_model"], "paper"]
    )
    figure, axes = panels(["Pooled AUC", "Specificity at the paper's threshold"])
    for panel, values, honest in zip(
        axes, (table["auc"], specificity), nested[["auc", "specificity"]], strict=True
    ):
        panel.plot(
            table["length"],
            values,
            "o-",
            color=COLORS[1],
            markersize=4,
            label="fixed length (not nested)",
        )
        panel.axhline(honest, color=COLORS[0], label="length chosen in the inner loop")
        panel.set_xlabel("Features")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend_below(figure, axes[0])
    rows = [[r.length, number(r.auc), r.n_spared] for r in table.itertuples()]
    return [
        Plot(
            "by_length",
            "Not nested: picking the best length from these curves uses the held-out outcomes, and"
            " overstates performance.",
            figure,
        ),
        Table(
            "The same figures, by fixed length (not nested).",
            ["Features", "AUC", "Spared"],
            rows,
            is_long=True,
        ),
    ]


def _methods(summary: dict[str, Any]) -> str:
    options = summary["settings"]["hybrid_signature"]
    loops = (
        "leave-one-out"
        if summary["n_folds"] == summary["n_labelled"]
        else f"{summary['n_folds']}-fold"
    )
    return (
        f"{outcome_text(summary)} This follows Sun et al. (2007), on the {summary['n_labelled']:,}"
        f" patients whose status at {summary['horizons'][0]['label']} is known. I-RELIEF (sigma ="
        f" {options['sigma']:g}) ranked clinical variables and genes together, and linear"
        f" discriminant analysis with equal priors classified on the first 1 to"
        f" {options['max_length']} features. The outer and inner loops were {loops}. Scaling, mean"
        f" imputation and I-RELIEF were learned afresh in each of the {summary['n_fits']:,} fits,"
        f" of which {summary['n_not_converged']:,} did not converge. The correlation classifier"
        f" chose its genes again in each fit. Hazard ratios come from Cox regression with follow-up"
        f" cut at the horizon."
    )
