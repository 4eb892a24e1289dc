"""Numbers and lists in words."""

from survrelief.metrics.horizons import PER_YEAR, short_number


def span(ends: list[float]) -> str:
    return f"{ends[0]:+z.3f} to {ends[1]:+z.3f}"


def interval_name(confidence: float) -> str:
    return f"{100 * confidence:.3g}% interval"


def p_phrase(p: float) -> str:
    if p != p:
        return "p not defined"
    if p < 0.001:
        return "p < 0.001"
    if p > 0.99:
        return "p > 0.99"
    return f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(items: list[str], word: str = "and") -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else items[0]


def time_axis(unit: str | None, longest: float) -> tuple[float, str]:
    """What to divide times by, and the axis label. Long follow-up is shown in years."""
    if unit and longest >= 2 * PER_YEAR[unit]:
        return PER_YEAR[unit], "Years"
    return 1.0, (unit or "time").capitalize()


def time_label(time: float, unit: str | None) -> str:
    divisor, name = time_axis(unit, 2 * time)
    number = short_number(time / divisor, 3)
    if not unit:
        return f"time {number}"
    return f"{number} {name.lower().removesuffix('s' if number == '1' else '')}"
