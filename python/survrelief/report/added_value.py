"""The report of the added-value protocol."""

from survrelief.report.blocks import Plot, Section, gain_table
from survrelief.report.cohort import cohort_section
from survrelief.report.style import COLORS, panels
from survrelief.study.inference import corrected_mean
from survrelief.study.results import StudyResult

TITLE = "Do the genes improve prognosis?"


def sections(result: StudyResult) -> list[Section]:
    horizons, settings = result.summary["horizons"], result.summary["settings"]
    gain = gain_table("Held-out Harrell's C of the default learner.", horizons)
    figure, axes = panels([h["label"] for h in horizons], height=2.4, sharey=True, sharex=True)
    for panel, horizon in zip(axes, horizons, strict=True):
        scores = result.scores[result.scores["horizon"] == horizon["horizon"]]
        for (model, features), folds in scores.groupby(["model", "feature_set"], sort=False):
            c = corrected_mean(folds["c_harrell"], (settings["folds"] or 5))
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
        f"Each model was fitted on {settings['folds'] or 5} stratified folds, repeated"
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
