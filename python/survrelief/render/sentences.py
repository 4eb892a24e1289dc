"""The sentences that several reports share, made from the fields of a summary."""

from collections.abc import Iterable
from typing import Any

import jinja2

from survrelief.base.errors import listing
from survrelief.metrics.horizons import PER_YEAR, short_number
from survrelief.storage.run_folder import Run

_TEXTS = jinja2.Environment(loader=jinja2.PackageLoader("survrelief.render"))
_TEXTS.filters["listing"] = listing


def paragraph(name: str, result: Run) -> str:
    """One of those in ``templates/methods.txt``, as plain text."""
    macro = getattr(_TEXTS.get_template("methods.txt").module, name)
    return " ".join(macro(result.summary, result.tables).split())


def interval_name(gain: dict[str, Any]) -> str:
    return f"{100 * gain['confidence']:.3g}% interval"


def span(ends: list[float]) -> str:
    return f"{ends[0]:+z.3f} to {ends[1]:+z.3f}"


def change(gain: dict[str, Any]) -> str:
    return f"{gain['delta']:+z.3f} ({interval_name(gain)} {span(gain['delta_ci'])})"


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
