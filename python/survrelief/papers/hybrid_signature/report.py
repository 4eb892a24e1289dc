"""The report of the hybrid-signature protocol."""

from collections.abc import Iterator
from itertools import cycle

from sklearn.metrics import roc_curve

from survrelief.papers.hybrid_signature.options import SignatureOptions
from survrelief.papers.hybrid_signature.results import HybridResult
from survrelief.render.blocks import Block, Parts, Plot, Table, intervals, numbers, p_text
from survrelief.render.style import COLORS, GREY, legend_below, panels
from survrelief.render.survival_plots import kaplan_meier
from survrelief.sections.gain_text import change
from survrelief.sections.patients import outcome_methods, patient_blocks, plan_blocks
from survrelief.sections.run_view import RunView
from survrelief.storage.run_folder import Run

TITLE = "A hybrid signature by I-RELIEF"

_THRESHOLDS = {
    "inner": "the threshold set in the inner loop",
    "paper": (
        "the paper's threshold, which is set on the held-out outcomes and is therefore optimistic"
    ),
}


def answer(saved: Run) -> list[str]:
    run = RunView(saved)
    result = run.read(HybridResult)
    (headline,) = result.horizons
    label, gain = headline.horizon.label, headline.gain
    honest = result.headline_row("inner")
    sentences = [
        f"At {label}, with its length and threshold set in the inner loop, the hybrid signature"
        f" catches {honest['n_caught']} of {result.n_poor} patients with an event and spares"
        f" {honest['n_spared']} of {result.n_good} without one.",
        f"Its pooled AUC is {gain.after:.3f}, against {gain.before:.3f} for {run.baseline_name}: a"
        f" difference of {change(gain)}, treating the held-out scores as fixed.",
    ]
    if n_unknown := len(result.unlabelled):
        sentences.append(
            f"{n_unknown:,} patients whose status at {label} is unknown are left out, and listed in"
            " unlabelled.csv."
        )
    if not run.settings.horizons:
        sentences.append(
            f"No horizon was given, so status was taken at {label}, when it tells the most pairs of"
            " patients apart."
        )
    if run.has_further_rows:
        sentences.append(
            "This protocol takes one row of each patient: that of their event, or else the longest"
            " followed."
        )
    if len(run.settings.horizons) > 1:
        sentences.append("This protocol takes one horizon, so only the earliest was used.")
    return sentences


def sections(saved: Run) -> Parts:
    run = RunView(saved)
    result = run.read(HybridResult)
    options = SignatureOptions.model_validate(saved.summary["settings"]["hybrid_signature"])
    tables = [_performance(result, name, options.sensitivity) for name in _THRESHOLDS]
    return {
        "Classification": [*tables, _roc(result)],
        "Survival by predicted prognosis": [_curves(result, name, run) for name in _THRESHOLDS],
        "The signature": _signature(result),
        "Results by fixed length (not nested)": _by_length(result),
        "Patients": patient_blocks(saved),
        "Methods": [" ".join(_methods(result, options, run)), *plan_blocks(saved)],
    }


def _performance(result: HybridResult, threshold: str, sensitivity: float) -> Table:
    rows = result.performance.query("threshold == @threshold")
    columns = {
        "Model": rows["model"],
        f"Caught, of {result.n_poor}": rows["n_caught"],
        f"Spared, of {result.n_good}": rows["n_spared"],
    }
    for name, spec in (("specificity", ".0%"), ("odds_ratio", ".1f"), ("hazard_ratio", ".1f")):
        cells = intervals(rows[name], rows[f"{name}_low"], rows[f"{name}_high"], spec)
        columns[name.capitalize().replace("_", " ")] = cells
    caption = (
        f"Aiming at {sensitivity:.0%} sensitivity, with"
        f" {_THRESHOLDS[threshold]}. Intervals are 95%; a ratio with an empty cell is not given."
        " They and the log-rank test take the groups as given, though each patient helped to"
        " classify the others, so they can look too sure."
    )
    return Table(caption, columns | {"Log-rank p": rows["log_rank_p"].map(p_text)})


def _roc(result: HybridResult) -> Plot:
    figure, (panel,) = panels([""], height=4.4)
    areas = result.performance.groupby("model").first()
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


def _curves(result: HybridResult, threshold: str, run: RunView) -> Plot:
    rows = result.performance.query("threshold == @threshold")
    titles = [f"{row.model}\nlog-rank p: {p_text(row.log_rank_p)}" for row in rows.itertuples()]
    figure, axes = panels(titles, height=3.1)
    horizon = run.horizons[0].time
    for panel, model in zip(axes, rows["model"], strict=True):
        patients = result.predictions[result.predictions["model"] == model]
        is_poor = patients[f"poor_by_{threshold}_threshold"]
        groups = {"good prognosis": patients[~is_poor], "poor prognosis": patients[is_poor]}
        kaplan_meier(panel, groups, run.settings.time_unit, horizon)
    legend_below(figure, axes[0])
    caption = (
        f"Kaplan-Meier curves and numbers at risk, with {_THRESHOLDS[threshold]}. Only patients"
        " whose status is known are included, so the curves give no absolute risks."
    )
    return Plot(f"kaplan_meier_{threshold}", caption, figure)


def _signature(result: HybridResult) -> list[Block]:
    table = result.weights
    columns = {
        "Feature": table["feature"],
        "Weight": numbers(table["weight"]),
        "Selected in outer folds": numbers(table["selection_frequency"], ".0%"),
    }
    frequent = result.selection_frequency[:25]
    figure, (panel,) = panels([""], height=1 + 0.17 * len(frequent))
    names = frequent["feature"].str[:40]
    panel.barh(frequent.index, 100 * frequent["selection_frequency"], tick_label=names)
    panel.set(xlabel="Outer folds (%)", xlim=(0, 100), ylim=(len(frequent) - 0.4, -0.6))
    lengths = result.scores[result.scores["model"] == result.headline_model]["length"]
    caption = (
        f"How often each feature was selected. The inner loop chose {lengths.min()} to"
        f" {lengths.max()} features, with a median of {lengths.median():g}."
    )
    title = (
        "The signature on all patients of known status, at the length that scores best over the"
        " outer folds."
    )
    return [Table(title, columns), Plot("selection_frequency", caption, figure)]


def _by_length(result: HybridResult) -> list[Block]:
    table = result.by_length
    table = table.assign(specificity=table["n_spared"] / result.n_good)
    nested = result.headline_row("paper")
    figure, axes = panels(["Pooled AUC", "Specificity at the paper's threshold"])
    for panel, name in zip(axes, ("auc", "specificity"), strict=True):
        panel.plot(table["length"], table[name], "o-", color=COLORS[1], label="fixed length")
        panel.axhline(nested[name], color=COLORS[0], label="length chosen in the inner loop")
        panel.set_xlabel("Features")
        panel.locator_params(axis="x", integer=True)
    legend_below(figure, axes[0])
    caption = "Not nested: picking the best length here uses held-out outcomes, and overstates."
    columns = {
        "Features": table["length"],
        "AUC": numbers(table["auc"]),
        "Spared": table["n_spared"],
    }
    return [Plot("by_length", caption, figure), Table("The same figures.", columns, is_long=True)]


def _methods(result: HybridResult, options: SignatureOptions, run: RunView) -> Iterator[str]:
    yield from outcome_methods(run)
    competing = (
        ", which leaves out those with a competing event by then" if run.has_competing else ""
    )
    ranked = "the genes" if run.has_genes else "the clinical variables"
    if run.has_genes and run.has_clinical:
        ranked = "clinical variables and genes together"
    yield (
        f"This follows Sun et al. (2007), on the {result.n_labelled} patients whose status at"
        f" {run.horizons[0].label} is known{competing}. I-RELIEF (sigma = {options.sigma:g}) ranked"
        f" {ranked}, and linear discriminant analysis with equal priors classified on the first 1"
        f" to {len(result.by_length)} features."
    )
    if result.n_folds == result.n_labelled:
        yield "The outer and inner loops were leave-one-out."
    else:
        yield (
            f"The outer loop had {result.n_folds} folds, and each inner loop left out the other"
            f" {result.n_folds - 1} in turn."
        )
    yield (
        "Scaling, mean imputation and I-RELIEF were learned afresh in each of the"
        f" {result.n_fits} fits, of which {result.n_not_converged} did not converge."
    )
    if run.has_genes:
        yield "The correlation classifier chose its genes again in each fit."
    yield (
        "The difference in AUC has a paired infinitesimal jackknife interval. Specificity has"
        " Wilson's interval, and the odds ratio Woolf's. Hazard ratios come from Cox regression of"
        " the same patients, with follow-up cut at the horizon."
    )
