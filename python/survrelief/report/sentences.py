"""The sentences that several reports share, made from the fields of a summary."""

from collections.abc import Iterable
from typing import Any

import jinja2

from survrelief.errors import listing
from survrelief.evaluation.inference import LEVEL
from survrelief.horizons import PER_YEAR, short_number
from survrelief.storage.run_folder import Run

_FEW_GROUPS = 5
_TEXTS = jinja2.Environment(loader=jinja2.PackageLoader("survrelief.report"))
_TEXTS.filters["listing"] = listing


def paragraph(name: str, result: Run) -> str:
    """One of those in ``templates/methods.txt``, as plain text."""
    macro = getattr(_TEXTS.get_template("methods.txt").module, name)
    return " ".join(macro(result.summary, result.tables).split())


def interval_name(gain: dict[str, Any]) -> str:
    return f"{100 * gain['confidence']:.3g}% interval"


def change(gain: dict[str, Any]) -> str:
    low, high = gain["delta_ci"]
    return f"{gain['delta']:+z.3f} ({interval_name(gain)} {low:+z.3f} to {high:+z.3f})"


def p_phrase(p: float) -> str:
    if p != p:
        return "p not defined"
    return (
        "p < 0.001"
        if p < 0.001
        else "p > 0.99"
        if p > 0.99
        else f"p = {p:.3f}"
        if p < 0.1
        else f"p = {p:.2f}"
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def time_axis(unit: str | None, longest: float) -> tuple[float, str]:
    """What to divide times by, and the axis label. Long follow-up is shown in years."""
    if unit and longest >= 2 * PER_YEAR[unit]:
        return PER_YEAR[unit], "Years"
    return 1.0, (unit or "time").capitalize()


def time_label(time: float, unit: str | None) -> str:
    divisor, name = time_axis(unit, 2 * time)
    number = short_number(time / divisor, 3)
    return (
        f"{number} {name.lower().removesuffix('s' if number == '1' else '')}"
        if unit
        else f"time {number}"
    )


def subject(summary: dict[str, Any]) -> str:
    return "the molecular data" if len(summary.get("blocks", [])) > 1 else "the genes"


def baseline_name(summary: dict[str, Any]) -> str:
    return "the clinical variables" if summary["clinical"] else "chance"


def joined(items: list[str], word: str = "and") -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else items[0]


def warning_sentences(problems: Iterable[str]) -> list[str]:
    """Without the remedies, which are the estimators' parameters and not a study's."""
    return [f"In some folds, a model reported: {problem}" for problem in sorted(problems)]


def gain_sentences(summary: dict[str, Any]) -> list[str]:
    """The answer in a sentence, then each horizon's figures."""
    rows = summary["horizons"]
    if not summary["n_genes"]:
        return [
            f"At {row['label']}, the clinical variables reach C = {row['c_clinical']:.3f}. No genes"
            " were given."
            for row in rows
        ]
    baseline = baseline_name(summary)
    floor = f"that of {baseline}" if summary["clinical"] else baseline
    gained = [row for row in rows if row["genes_add_value"]]
    others = [row for row in rows if not row["genes_add_value"]]
    sentences = [f"There is no evidence that {subject(summary)} raise C above {floor}."]
    if gained:
        sizes = {f"{row['delta']:.3f}" for row in gained}
        size = joined([f"{row['delta']:.3f} at {row['label']}" for row in gained])
        if len(sizes) == 1:
            size = f"{sizes.pop()} at {joined([row['label'] for row in gained])}"
        sentences = [f"In C, {subject(summary)} improve on {baseline} by {size}."]
        if others:
            sentences[0] += f" At {joined([row['label'] for row in others])}, no gain is shown."
    for row in rows:
        sentences.append(
            f"At {row['label']}, C goes from {row['c_clinical']:.3f} to {row['c_combined']:.3f}, a"
            f" change of {change(row)}."
        )
        if row["delta_ci"][0] > 0 and not row["genes_add_value"]:
            sentences[-1] += " The model with genes is not clearly better than chance."
    if len(rows) > 1:
        sentences[-1] += " The intervals hold together at 95%."
    if "tau2" in rows[0]:
        sentences[-1] += (
            f" These figures pool {rows[0]['n_cohorts']} cohorts, each left out of training in"
            f" turn."
        )
    if others:
        bound = max(0, *(row["delta_ci"][1] for row in others))
        is_informative = summary.get("p_information", 1) <= LEVEL
        caveat = "" if is_informative else "; it does not show that the genes carry nothing"
        sentences.append(
            f"{'Where there is no evidence, a' if gained else 'A'} gain of up to {bound:.3f} in C"
            f" fits these data. That bounds what this learner gains from {summary['n_patients']:,}"
            f" patients{caveat}."
        )
    if others and (summary["n_groups"] or _FEW_GROUPS) < _FEW_GROUPS and "tau2" not in rows[0]:
        sentences.append(
            f"Leaving out only {summary['n_groups']} groups gives a wide interval whatever the"
            f" genes do. A study without --group asks about new patients from the same sites."
        )
    if summary["n_competing"]:
        sentences.append(
            "With competing events, C is cause-specific and risks are cumulative incidences."
        )
    return sentences
