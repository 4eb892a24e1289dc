"""The report of the hybrid-signature protocol."""

from itertools import cycle

from matplotlib.ticker import MaxNLocator
from sklearn.metrics import roc_curve

from survrelief.render.blocks import Block, Plot, Sections, Table, intervals, numbers, p_text
from survrelief.render.sentences import change, paragraph
from survrelief.render.style import COLORS, GREY, legend_below, panels
from survrelief.render.survival_plots import kaplan_meier
from survrelief.sections.cohort import patient_blocks, plan_blocks
from survrelief.storage.run_folder import Run

TITLE = "A hybrid signature by I-RELIEF"

_THRESHOLDS = {
    "inner": "the threshold set in the inner loop",
    "paper": (
        "the paper's threshold, which is set on the held-out outcomes and is therefore optimistic"
    ),
}


def answer(result: Run) -> list[str]:
    summary = result.summary
    (gain,) = summary["horizons"]
    performance = result.tables["performance"].set_index(["model", "threshold"])
    honest = performance.loc[summary["headline_model"], "inner"]
    baseline = "the clinical variables" if summary["clinical"] else "chance"
    sentences = [
        f"At {gain['label']}, with its length and threshold set in the inner loop, the hybrid"
        f" signature catches {honest['n_caught']} of {summary['n_poor']} patients with an event and"
        f" spares {honest['n_spared']} of {summary['n_labelled'] - summary['n_poor']} without one.",
        f"Its pooled AUC is {gain['auc_hybrid']:.3f}, against {gain['auc_clinical']:.3f} for"
        f" {baseline}: a difference of {change(gain)}, treating the held-out scores as fixed.",
    ]
    if n_unknown := len(result.tables["unlabelled"]):
        sentences.append(
            f"{n_unknown:,} patients whose status at {gain['label']} is unknown are left out, and"
            " listed in unlabelled.csv."
        )
    if not summary["settings"]["horizons"]:
        sentences.append(
            f"No horizon was given, so status was taken at {gain['label']}, when it tells the most"
            " pairs of patients apart."
        )
    if summary["n_rows"] > summary["n_patients"]:
        sentences.append("This protocol takes one row of each patient: the first by id.")
    if len(summary["settings"]["horizons"]) > 1:
        sentences.append("This protocol takes one horizon, so only the earliest was used.")
    return sentences


def sections(result: Run) -> Sections:
    return {
        "Classification": [*(_performance(result, name) for name in _THRESHOLDS), _roc(result)],
        "Survival by predicted prognosis": [_curves(result, name) for name in _THRESHOLDS],
        "The signature": _signature(result),
        "Results by fixed length (not nested)": _by_length(result),
        "Patients": patient_blocks(result),
        "Methods": [paragraph("hybrid_signature", result), *plan_blocks(result)],
    }


def _performance(result: Run, threshold: str) -> Table:
    summary = result.summary
    rows = result.tables["performance"].query("threshold == @threshold")
    columns = {
        "Model": rows["model"],
        f"Caught, of {summary['n_poor']}": rows["n_caught"],
        f"Spared, of {summary['n_labelled'] - summary['n_poor']}": rows["n_spared"],
    }
    for name, spec in (("specificity", ".0%"), ("odds_ratio", ".1f"), ("hazard_ratio", ".1f")):
        cells = intervals(rows[name], rows[f"{name}_low"], rows[f"{name}_high"], spec)
        columns[name.capitalize().replace("_", " ")] = cells
    caption = (
        f"Aiming at {summary['settings']['hybrid_signature']['sensitivity']:.0%} sensitivity, with"
        f" {_THRESHOLDS[threshold]}. Intervals are 95%; a ratio with an empty cell is not given."
        " They and the log-rank test take the groups as given, though each patient helped to"
        " classify the others, so they can look too sure."
    )
    return Table(caption, columns | {"Log-rank p": rows["log_rank_p"].map(p_text)})


def _roc(result: Run) -> Plot:
    figure, (panel,) = panels([""], height=4.4)
    areas = result.tables["performance"].groupby("model").first()
    for color, (model, rows) in zip(cycle(COLORS), result.predictions.groupby("model", sort=False)):
        if areas.at[model, "feature_set"] == "rule":
            shares = rows.groupby("event")["risk"].mean()
            panel.plot(shares[0], shares[1], "s", color=color, label=model, clip_on=False)
        else:
            false_rate, true_rate, _ = roc_curve(rows["event"], rows["risk"])
            label = (
                f"{model}: AUC {areas.at[model, 'auc']:.2f} (SE {areas.at[model, 'auc_se']:.2f})"
            )
            panel.plot(false_rate, true_rate, color=color, label=label)
    panel.plot([0, 1], [0, 1], ":", color=GREY)
    panel.set(xlabel="1 - specificity", ylabel="Sensitivity")
    panel.legend(loc="lower right")
    caption = (
        "ROC curves of the held-out scores, pooled over folds as in the paper. Pooling mixes scores"
        " from different fits, and under leave-one-out it tends to put pure noise below 0.5."
    )
    return Plot("roc", caption, figure)


def _curves(result: Run, threshold: str) -> Plot:
    rows = result.tables["performance"].query("threshold == @threshold")
    titles = [f"{row.model}\nlog-rank p: {p_text(row.log_rank_p)}" for row in rows.itertuples()]
    figure, axes = panels(titles, height=3.1)
    horizon = result.summary["horizons"][0]["horizon"]
    for panel, model in zip(axes, rows["model"], strict=True):
        patients = result.predictions[result.predictions["model"] == model]
        is_poor = patients[f"poor_by_{threshold}_threshold"]
        groups = {"good prognosis": patients[~is_poor], "poor prognosis": patients[is_poor]}
        kaplan_meier(panel, groups, result.summary["settings"]["time_unit"], horizon)
    legend_below(figure, axes[0])
    caption = (
        f"Kaplan-Meier curves and numbers at risk, with {_THRESHOLDS[threshold]}. Only patients"
        " whose status is known are included, so the curves give no absolute risks."
    )
    return Plot(f"kaplan_meier_{threshold}", caption, figure)


def _signature(result: Run) -> list[Block]:
    table = result.tables["signature"]
    columns = {
        "Feature": table["feature"],
        "Weight": numbers(table["weight"]),
        "Selected in outer folds": numbers(table["selection_frequency"], ".0%"),
    }
    frequent = result.tables["selection_frequency"][:25]
    figure, (panel,) = panels([""], height=1 + 0.17 * len(frequent))
    names = frequent["feature"].str[:40]
    panel.barh(frequent.index, 100 * frequent["selection_frequency"], tick_label=names)
    panel.set(xlabel="Outer folds (%)", xlim=(0, 100), ylim=(len(frequent) - 0.4, -0.6))
    lengths = result.scores[result.scores["model"] == result.summary["headline_model"]]["length"]
    caption = (
        f"How often each feature was selected. The inner loop chose {lengths.min()} to"
        f" {lengths.max()} features, with a median of {lengths.median():g}."
    )
    title = (
        "The signature on all patients of known status, at the length that scores best over the"
        " outer folds."
    )
    return [Table(title, columns), Plot("selection_frequency", caption, figure)]


def _by_length(result: Run) -> list[Block]:
    summary = result.summary
    table = result.tables["by_length"]
    table = table.assign(
        specificity=table["n_spared"] / (summary["n_labelled"] - summary["n_poor"])
    )
    performance = result.tables["performance"].set_index(["model", "threshold"])
    nested = performance.loc[summary["headline_model"], "paper"]
    figure, axes = panels(["Pooled AUC", "Specificity at the paper's threshold"])
    for panel, name in zip(axes, ("auc", "specificity"), strict=True):
        panel.plot(table["length"], table[name], "o-", color=COLORS[1], label="fixed length")
        panel.axhline(nested[name], color=COLORS[0], label="length chosen in the inner loop")
        panel.set_xlabel("Features")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend_below(figure, axes[0])
    caption = "Not nested: picking the best length here uses held-out outcomes, and overstates."
    columns = {
        "Features": table["length"],
        "AUC": numbers(table["auc"]),
        "Spared": table["n_spared"],
    }
    return [Plot("by_length", caption, figure), Table("The same figures.", columns, is_long=True)]
