"""The report of the added-value protocol."""

from matplotlib.ticker import NullLocator

from survrelief.evaluation.absolute_risk import RISK_GROUPS
from survrelief.evaluation.inference import corrected_mean
from survrelief.protocols.added_value.folds import HYBRID
from survrelief.report.absolute_risk import FEATURE_SETS, absolute_risk_sections
from survrelief.report.blocks import (
    Block,
    Plot,
    Section,
    Table,
    folds_text,
    gain_table,
    number,
    outcome_text,
    with_interval,
)
from survrelief.report.cohort import cohort_section
from survrelief.report.style import COLORS, GREY, legend_below, panels
from survrelief.report.survival_plots import heat_map
from survrelief.selection.filters import RANDOM, SELECTORS
from survrelief.storage.run_folder import StudyResult

TITLE = "Do the genes improve prognosis?"
_MODELS = {
    "cox": "Cox",
    "forest": "Forest",
    "relieff+forest": "ReliefF and forest",
    HYBRID: "Default learner",
}


def sections(result: StudyResult) -> list[Section]:
    horizons = result.summary["horizons"]
    gains = [
        gain_table(
            "Held-out Harrell's C of the default learner, on which the answer rests.", horizons
        ),
        gain_table(
            "The same for Uno's C, which is weighted for censoring.",
            [h | h["uno"] for h in horizons],
        ),
    ]
    has_genes = result.summary["n_genes"] > 0
    return [
        cohort_section(result),
        Section("Model comparison", [*(gains if has_genes else []), _models(result)]),
        *absolute_risk_sections(result, HYBRID),
        *([Section("The signature", _signature(result))] if has_genes else []),
        Section("Methods", _methods(result)),
    ]


def _models(result: StudyResult) -> Plot:
    horizons = result.summary["horizons"]
    figure, axes = panels([h["label"] for h in horizons], height=2.5, sharey=True, sharex=True)
    for panel, horizon in zip(axes, horizons, strict=True):
        scores = result.scores[result.scores["horizon"] == horizon["horizon"]]
        for (model, features), folds in sorted(
            scores.groupby(["model", "feature_set"]),
            key=lambda item: (item[0][0] == HYBRID, *item[0][::-1]),
        ):
            c = corrected_mean(folds["c_harrell"], result.summary["n_folds"])
            label = f"{_MODELS.get(model, model)}, {FEATURE_SETS[features]}"
            panel.errorbar(
                c.value,
                label,
                xerr=c.interval()[1] - c.value,
                fmt="o",
                markersize=4,
                color=COLORS[list(FEATURE_SETS).index(features)],
            )
        panel.set_xlabel("Harrell's C")
    axes[0].invert_yaxis()
    caption = (
        "Every model's held-out C, with 95% intervals. All share the same folds, so a difference"
        " between two is known more precisely than these suggest."
    )
    return Plot("models", caption, figure)


def _signature(result: StudyResult) -> list[Block]:
    chosen = result.tables["signature_lengths"].query("is_chosen")["length"]
    about, table = result.summary["signature"], result.tables["signature"]
    rows = [
        [
            r.feature,
            r.direction,
            f"{r.selection_frequency:.0%}",
            with_interval(
                r.adjusted_hazard_ratio,
                (r.ci_low_after_selection, r.ci_high_after_selection),
                ".2f",
            ),
        ]
        for r in table.itertuples()
    ]
    figure = heat_map(
        result.tables["heat_map"],
        result.tables["heat_map_tree"],
        [f"{name.capitalize()} risk" for name in RISK_GROUPS],
    )
    return [
        (
            f"{result.summary['answer'][-1]} Single folds chose from {chosen.min()} to"
            f" {chosen.max()} genes. On average, the inner folds favoured {about['length']} genes"
            f" ranked by {about['selector']}. Their stability index is"
            f" {number(about['stability'], '.2f')}, where 1 is the same list in every fold and 0 is"
            " lists drawn at random. Folds share most of their patients, so an independent cohort"
            " would agree less."
        ),
        _lengths(result),
        Table(
            "The signature on all patients. Hazard ratios are per standard deviation of a gene's"
            " normal scores, each adjusted for the clinical variables. They were computed after"
            " selection, on the same patients: the ratios are too strong, and the intervals are not"
            " valid tests.",
            [
                "Gene",
                "Higher expression means",
                "Selected in folds",
                "Hazard ratio (95% interval after selection)",
            ],
            rows,
            2,
        ),
        Plot(
            "signature_heat_map",
            "The signature's genes, with patients grouped by third of held-out risk. The genes were"
            " chosen with these outcomes, so the pattern is descriptive.",
            figure,
        ),
    ]


def _lengths_tried(result: StudyResult) -> list[int]:
    return sorted(set(result.tables["signature_lengths"]["length"]) - {0})


def _lengths(result: StudyResult) -> Plot:
    means = result.tables["signature_lengths"].groupby(["selector", "length"])["c_harrell"].mean()
    figure, (panel,) = panels([result.summary["signature"]["label"]], height=3.6)
    for color, selector in zip(COLORS, SELECTORS, strict=False):
        panel.semilogx(
            means[selector],
            "o--" if selector == RANDOM else "o-",
            markersize=3.5,
            color=color,
            label=selector,
        )
    panel.axhline(means["none", 0], color=GREY, linestyle=":", label="no genes")
    panel.set_xticks(means[RANDOM].index, list(map(str, means[RANDOM].index)))
    panel.xaxis.set_minor_locator(NullLocator())
    panel.set(xlabel="Genes", ylabel="Held-out C")
    legend_below(figure, panel)
    caption = (
        "Held-out C by signature length, for a ridge Cox model of the clinical risk and the"
        " selected genes. Random genes are a control. The best point here is"
        " optimistic; the figure in the text is not."
    )
    return Plot("signature_lengths", caption, figure)


def _methods(result: StudyResult) -> list[Block]:
    summary = result.summary
    settings = summary["settings"]
    has_genes = summary["n_genes"] > 0
    cut = ", with follow-up cut at each horizon" if settings["horizons"] else ""
    text = (
        f"{outcome_text(summary)} Models were compared in {folds_text(summary)}{cut}. All"
        " scaling, imputation, selection and tuning was learned on the training folds, and each"
        " fold was scored alone. The default learner blends a Cox model and a random survival"
        " forest."
    )
    if summary["clinical"]:
        text += (
            " The clinical variables enter the Cox model as natural splines with a light ridge"
            " penalty, and some are tried at every node of the forest."
        )
    if has_genes:
        baseline = (
            "that learner with and without the genes"
            if summary["clinical"]
            else "that learner and chance"
        )
        adjustment = (
            ", and Bonferroni's adjustment across horizons" if len(summary["horizons"]) > 1 else ""
        )
        text += (
            " Each gene was turned into normal scores of its ranks among the training patients. In"
            " the Cox model the genes share a heavy ridge penalty, chosen by marginal likelihood."
            f" The gain is the mean difference in concordance between {baseline}. Its interval and"
            f" p-value use Nadeau and Bengio's corrected resampled variance{adjustment}. In each"
            " fold, three inner folds chose the signature's selector and its length"
            f" ({', '.join(map(str, _lengths_tried(result)))} genes). Stability is Nogueira's"
            f" index."
        )
    if "calibration" in result.tables:
        text += " Risk groups, calibration and decision curves use the first repeat"
        text += ", and one row of each patient." if "further_rows" in result.tables else "."
    if settings["permutations"]:
        text += (
            f" The permutation test repeated the first repeat's folds {settings['permutations']:,}"
            " times, after permuting what the clinical variables do not explain of the genes."
        )
    return [
        f"{text} The analysis used survrelief {summary['versions']['survrelief']} with seed"
        f" {settings['seed']}."
    ]
