"""From a status column and a time column to outcomes, refusing whatever could be misread."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from survrelief.data.cells import as_numbers, canonical
from survrelief.data.options import CohortOptions
from survrelief.errors import DataError, listing

EVENT, CENSORED, COMPETING = "event", "censored", "competing"

_MEANS_NO_EVENT = re.compile(r"alive|living|cens|survived|survivor")
_LABEL_OF_NO_EVENT = re.compile(r":\s*(alive|living|censor|not?\b)|free")
_MAY_MEAN_NO_EVENT = re.compile(r"surv|free")
_MEANS_EVENT = re.compile(r"event(?!.?free)|death|dead|died")


@dataclass(frozen=True)
class Outcomes:
    """By patient. ``kind`` is event, censored or competing; it and ``time`` may be missing."""

    time: pd.Series
    kind: pd.Series
    meanings: dict[str, list[str]]
    """The status values of each kind, as the file spells them."""


def read_outcomes(
    file: str,
    time: pd.Series,
    status: pd.Series,
    censored_time: pd.Series | None,
    options: CohortOptions,
) -> Outcomes:
    """The columns are text indexed by patient id, with NaN where missing."""
    codes = status.map(canonical, na_action="ignore")
    spelling = dict(sorted(zip(codes.dropna(), status.dropna(), strict=True)))
    where = f"Column {status.name!r} of {file}"
    if not spelling:
        raise DataError(f"{where} is empty.")
    kinds = _kinds(where, str(status.name), spelling, options)
    kind = codes.map(kinds)
    times = _times(file, time)
    if censored_time is not None:
        times = times.mask(times.isna() & (kind != EVENT), _times(file, censored_time))
    _refuse_selective_gaps(file, times, kind)
    meanings = {
        name: [spelling[code] for code in spelling if kinds[code] == name]
        for name in (EVENT, CENSORED, COMPETING)
    }
    return Outcomes(times, kind, meanings)


def _kinds(
    where: str, column: str, spelling: dict[str, str], options: CohortOptions
) -> dict[str, str]:
    values = listing(spelling.values(), 12)
    kinds: dict[str, str] = {}
    for kind, named in (
        (EVENT, options.event_values),
        (CENSORED, options.censored_values),
        (COMPETING, options.competing_values),
    ):
        for value in named:
            codes = [code for code in spelling if canonical(value) in (code, *_label_parts(code))]
            if not codes and kind != CENSORED:
                raise DataError(
                    f"{where} never holds {value!r} (from --{kind}-values). It holds {values}."
                )
            if any(kinds.setdefault(code, kind) != kind for code in codes):
                raise DataError(
                    f"The status {value!r} is named in two of the --...-values options."
                )
    if not options.event_values:
        flags = {code: _flag(code) for code in spelling}
        is_reversed = any(flags[code] and _LABEL_OF_NO_EVENT.search(code) for code in spelling)
        if None in flags.values() or is_reversed:
            raise DataError(
                f"{where} holds {values}. Say which of them mean that the event happened, with"
                " --event-values."
            )
        if _could_be_reversed(column) and not any(_label_parts(code) for code in spelling):
            raise DataError(
                f"{where} holds {values}, and by its name either could be the event. Say which it"
                f" is: for example, --event-values {spelling[min(spelling)]} if that marks a death."
            )
        kinds = {code: EVENT if flag else CENSORED for code, flag in flags.items()} | kinds
    unnamed = [code for code in spelling if code not in kinds]
    n_others = sum(kinds.get(code) != EVENT for code in spelling)
    if unnamed and n_others > 1:
        raise DataError(
            f"{where} holds more than one value that is not an event. Name "
            f"{listing((spelling[code] for code in unnamed), 12)} in --censored-values (follow-up "
            "ended), --competing-values (another event ruled this one out) or --missing-values."
        )
    return kinds | dict.fromkeys(unnamed, CENSORED)


def _label_parts(code: str) -> tuple[str, ...]:
    """The two halves of a cBioPortal status such as ``1:DECEASED``."""
    match = re.fullmatch(r"([01]):\s*(\D.*)", code)
    return match.groups() if match else ()


def _flag(code: str) -> bool | None:
    digit = (_label_parts(code) or (code,))[0]
    return {"0": False, "1": True, "false": False, "true": True}.get(digit)


def _could_be_reversed(column: str) -> bool:
    name = column.casefold()
    is_unclear = _MAY_MEAN_NO_EVENT.search(name) and not _MEANS_EVENT.search(name)
    return bool(_MEANS_NO_EVENT.search(name) or is_unclear)


def _times(file: str, cells: pd.Series) -> pd.Series:
    times = as_numbers(cells)
    for is_bad, problem, remedy in (
        (
            cells.notna() & ~np.isfinite(times),
            "values that are not numbers",
            "Times must be lengths of follow-up, not dates or words.",
        ),
        (times < 0, "negative times", "Times must be counted from the start of follow-up."),
    ):
        if is_bad.any():
            raise DataError(
                f"Column {cells.name!r} of {file} has {is_bad.sum()} {problem} (first: "
                f"{cells[is_bad].iloc[0]!r}, patient {is_bad.idxmax()!r}). {remedy}"
            )
    return times


def _refuse_selective_gaps(file: str, times: pd.Series, kind: pd.Series) -> None:
    """Leaving out patients of mostly one status would bias every estimate."""
    for name in kind.dropna().unique():
        own, others = times[kind == name].isna(), times[kind.notna() & (kind != name)].isna()
        if others.empty or own.mean() <= 3 * others.mean():
            continue
        counts = [[gaps.sum(), (~gaps).sum()] for gaps in (own, others)]
        if own.mean() >= 0.5 or stats.fisher_exact(counts).pvalue < 0.01:
            remedy = (
                "Fill in those times."
                if name == EVENT
                else "If their follow-up is in a second time column, name it with --censored-time."
            )
            raise DataError(
                f"Column {times.name!r} of {file} has no time for {own.sum()} of the {len(own)}"
                f" {name} patients (first: {own.idxmax()!r}), but for only {others.sum()} of the"
                f" {len(others)} others. Leaving them out would bias the study. {remedy}"
            )
