"""The opening of the answer: whether the genes add value, by how much, and how surely."""

from typing import Any

from survrelief.metrics.inference import LEVEL
from survrelief.render.sentences import (
    baseline_name,
    change,
    interval_name,
    joined,
    p_phrase,
    span,
    subject,
)
from survrelief.study.contrasts import CHANCE, shows_information

_FEW_GROUPS = 5


def raises_c(gain: dict[str, Any]) -> bool:
    """By the gain's own test. The verdict needs the test of information too."""
    return bool(gain["delta"] > 0 and gain["p_value"] < LEVEL and gain["c_combined"] > CHANCE)


def is_unconfirmed(verdict: dict[str, Any]) -> bool:
    """Whether C rises, and only the test of information stands against the verdict."""
    return raises_c(verdict) and not verdict["genes_add_value"]


def verdict_sentences(summary: dict[str, Any]) -> list[str]:
    """The answer in a sentence or two, then each horizon's figures, then what qualifies them."""
    rows = summary["horizons"]
    if summary["n_genes"]:
        sentences = [
            _headline(summary),
            *_figures(rows),
            _why_unconfirmed(summary),
            *map(_disagreement, rows),
            _bound(summary),
            _few_groups(summary),
        ]
    else:
        sentences = [
            f"At {row['label']}, the clinical variables reach C = {row['c_clinical']:.3f}. No genes"
            " were given."
            for row in rows
        ]
    if summary["n_competing"]:
        sentences.append(
            "With competing events, C is cause-specific and risks are cumulative incidences."
        )
    return list(filter(None, sentences))


def _labels(rows: list[dict[str, Any]]) -> str:
    return joined([row["label"] for row in rows])


def _headline(summary: dict[str, Any]) -> str:
    if "p_information" not in summary:  # The protocol has no such test.
        return _gain(summary)
    p_value = summary["p_information"]
    beyond = f" beyond {baseline_name(summary)}" if summary["clinical"] else ""
    if any(map(is_unconfirmed, summary["horizons"])):
        return (
            f"Whether {subject(summary)} carry prognostic information{beyond} is not settled"
            f" ({p_phrase(p_value)}), so no gain is claimed."
        )
    verb = "carry prognostic" if shows_information(p_value) else "are not shown to carry"
    return (
        f"{subject(summary).capitalize()} {verb} information{beyond} ({p_phrase(p_value)})."
        f" {_gain(summary)}"
    )


def _gain(summary: dict[str, Any]) -> str:
    baseline = baseline_name(summary)
    gained = [row for row in summary["horizons"] if row["genes_add_value"]]
    others = [row for row in summary["horizons"] if not row["genes_add_value"]]
    if not gained:
        floor = f"that of {baseline}" if summary["clinical"] else baseline
        return f"There is no evidence that {subject(summary)} raise C above {floor}."
    sizes = {f"{row['delta']:.3f}" for row in gained}
    size = joined([f"{row['delta']:.3f} at {row['label']}" for row in gained])
    if len(sizes) == 1:
        size = f"{sizes.pop()} at {_labels(gained)}"
    elsewhere = f" At {_labels(others)}, no gain is shown." if others else ""
    return f"In C, {subject(summary)} improve on {baseline} by {size}.{elsewhere}"


def _figures(rows: list[dict[str, Any]]) -> list[str]:
    sentences = []
    for row in rows:
        sentences.append(
            f"At {row['label']}, C goes from {row['c_clinical']:.3f} to {row['c_combined']:.3f}, a"
            f" change of {change(row)}."
        )
        if row["delta_ci"][0] > 0 and not raises_c(row):
            sentences[-1] += " The model with genes is not clearly better than chance."
    if len(rows) > 1:
        sentences[-1] += " The intervals hold together at 95%."
    if rows[0].get("n_cohorts") == 1:
        sentences[-1] += " These figures rest on one cohort, which was left out of training."
    elif "n_cohorts" in rows[0]:
        sentences[-1] += (
            f" These figures pool {rows[0]['n_cohorts']} cohorts, each left out of training in"
            f" turn."
        )
    return sentences


def _why_unconfirmed(summary: dict[str, Any]) -> str | None:
    rows = list(filter(is_unconfirmed, summary["horizons"]))
    if not rows:
        return None
    stand_in = (
        f" {subject(summary).capitalize()} can raise C merely by standing in for a pattern in the"
        " clinical variables that the learner missed, so the verdict needs both."
        if summary["clinical"]
        else " The verdict needs both."
    )
    return (
        f"The change in C passes its own test at {_labels(rows)}, but the test of information does"
        f" not confirm it.{stand_in} That test can miss genes that act only together, or only"
        " early."
    )


def _stance(gain: dict[str, Any]) -> str:
    low, high = gain["delta_ci"]
    return "includes" if low <= 0 <= high else "excludes"


def _disagreement(row: dict[str, Any]) -> str | None:
    """Where survrelief's score interval and the published one lie differently about zero."""
    published = row.get("corrected_t")
    if not published or _stance(row) == _stance(published):
        return None
    return (
        f"At {row['label']}, two methods disagree. The interval above is survrelief's own, and"
        f" {_stance(row)} zero. That of Nadeau and Bengio's corrected t test"
        f" {_stance(published)} it ({interval_name(row)} {span(published['delta_ci'])},"
        f" {p_phrase(published['p_value'])})."
    )


def _bound(summary: dict[str, Any]) -> str | None:
    rows = summary["horizons"]
    others = [row for row in rows if not row["genes_add_value"]]
    if not others:
        return None
    bound = max(row["delta_ci"][1] for row in others)
    size = f"A gain of up to {bound:.3f} in C" if bound > 0 else "Only a loss of C"
    when = f" at {_labels(others)}" if len(others) < len(rows) else ""
    caveat = "; it does not show that the genes carry nothing"
    if shows_information(summary.get("p_information")):
        caveat = ""
    return (
        f"{size} fits these data{when}. That bounds what this learner gains from"
        f" {summary['n_patients']:,} patients{caveat}."
    )


def _few_groups(summary: dict[str, Any]) -> str | None:
    rows = summary["horizons"]
    n_groups = summary["n_groups"]
    is_few = n_groups and n_groups < _FEW_GROUPS
    if not is_few or "n_cohorts" in rows[0] or all(map(raises_c, rows)):
        return None
    return (
        f"With only {n_groups} groups, the interval is wide whatever the genes do. A study without"
        " --group asks about new patients from the same sites."
    )
