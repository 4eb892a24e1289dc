"""The report of the added-value protocol."""

from survrelief.report.blocks import Plot, Section, Table, number, p_text, with_interval
from survrelief.report.cohort import cohort_section
from survrelief.report.style import COLORS, panels
from survrelief.study.inference import corrected_mean
from survrelief.study.results import StudyResult

TITLE = "Do the genes improve prognosis?"


def sections(result: StudyResult) -> list[Section]:
    horizons, settings = result.summary["horizons"], result.summary["settings"]
    gain = Table(
        "Held-out Harrell's C of the default learner, without and with the genes. P-values are"
        " adjusted across horizons.",
        ["Horizon", "Events", "Clinical", "With genes", "Gain (95% interval)", "p"],
        [
            [
                h["label"],
                h["n_events"],
                number(h["c_clinical"]),
                number(h["c_combined"]),
                with_interval(h["delta"], h["delta_ci"], "+.3f"),
                p_text(h["p_value"]),
            ]
            for h in horizons
        ],
    )
    figure, axes = panels([h["label"] for h in horizons], height=2.4, sharey=True, sharex=True)
    for panel, horizon in zip(axes, horizons, strict=True):
        scores = result.scores[result.scores["horizon"] == horizon["horizon"]]
        for (model, features), folds in scores.groupby(["model", "feature_set"], sort=False):
            c = corrected_mean(folds["c_harrell"], settings["folds"])
            color = COLORS[features != "clinical"]
            panel.errorbar(
                c.value,
                f"{model}, {features}",
                xerr=c.interval()[1] - c.value,
                fmt="o",
                color=color,
            )
        panel.set_xlabel("Harrell's C")
    methods = (
        f"Each model was fitted on {settings['folds']} stratified folds, repeated"
        f" {settings['repeats']} times, with follow-up cut at each horizon. All preparation was"
        " learned on the training folds, and each fold was scored alone. Intervals use Nadeau and"
        " Bengio's corrected resampled t."
    )
    return [
        Section(
            "Models", [gain, Plot("models", "Held-out concordance, with 95% intervals.", figure)]
        ),
        cohort_section(result),
        Section("Methods", [methods]),
    ]
