"""From a status column and a time column to outcomes, refusing whatever could be misread."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from survrelief.base.errors import DataError, listing
from survrelief.data.outcome import Outcome
from survrelief.readers.cells import canonical, words_of
from survrelief.readers.tables import TextTable

EVENT = "event"
CENSORED = "censored"
COMPETING = "competing"
BLANK = "blank"
"""Stands for an empty cell in ``--censored-values``."""

_LABEL_OF_NO_EVENT = re.compile(r":\s*(alive|living|censor|not?\b)|free")
_NEGATION = re.compile(r"no[nt]?|without|never|neg|alive|living|ce?nsr?|censor.*|survi(ved|vor)")
_AN_EVENT = re.compile(
    r".*(event|death|dead|died|deceased|mortality|relaps|recur|metasta|progress).*|mets?"
)
_AN_INDICATOR = re.compile(
    r".*stat(us)?|outcome|endpoint|indicator|ind|failure|delta|[dey]|os|dss|[a-z]{1,3}f[si]"
)
_PLAINLY_EARLIER = 0.7
"""The share of pairs in which one status has the shorter time. In public cohorts, censored patients
are the earlier ones in at most 0.62."""


@dataclass(frozen=True)
class Outcomes:
    """By patient. ``kind`` is event, censored or competing; it and ``time`` may be missing."""

    time: pd.Series
    kind: pd.Series
    meanings: dict[str, list[str]]
    """The status values of each kind, as the file spells them."""
    columns: list[str]
    """Those that they came from."""
    entry: pd.Series | None

    @property
    def is_known(self) -> pd.Series:
        return self.time.notna() & self.kind.notna()

    def of(self, ids: pd.Index) -> Outcome:
        kind = self.kind[ids].to_numpy(dtype=object)
        entry = None if self.entry is None else self.entry[ids].to_numpy(dtype=float)
        time = self.time[ids].to_numpy(dtype=float)
        return Outcome(time, kind == EVENT, kind == COMPETING, entry).with_near_ties_merged()


def read_outcomes(table: TextTable) -> Outcomes:
    options = table.options
    if options.time is None or options.event is None:
        raise DataError(
            "Name the follow-up time with --time and the status with --event. The columns of"
            f" {table.name} are {listing(table.cells.columns, 60)}."
        )
    columns = [table.find(options.time, "--time"), table.find(options.event, "--event")]
    times = _times(table, table.labels(columns[0]))
    named = [*options.event_values, *options.censored_values, *options.competing_values]
    status = table.labels(columns[1], keep=named)
    if BLANK in map(canonical, named):
        status = status.mask(table.column_text(columns[1]) == "", BLANK)
    codes = status.map(canonical, na_action="ignore")
    spelling = dict(sorted(zip(codes.dropna(), status.dropna(), strict=True)))
    where = table.where(columns[1])
    if not spelling:
        raise DataError(f"{where} is empty.")
    kinds = _named_kinds(table, where, spelling)
    if not options.event_values:
        kinds = _kinds_of_flags(where, codes, spelling, times, kinds) | kinds
    kinds = _with_the_rest_censored(where, kinds, spelling)
    kind = codes.map(kinds)
    if options.censored_time:
        columns.append(table.find(options.censored_time, "--censored-time"))
        is_needed = times.isna() & (kind != EVENT)
        times = times.mask(is_needed, _times(table, table.labels(columns[2]).where(is_needed)))
    _refuse_blank_as_a_status(table, columns[1], kind, times)
    _refuse_selective_gaps(table.name, times, kind, bool(options.censored_time))
    meanings = {
        name: [spelling[code] for code in spelling if kinds[code] == name]
        for name in (EVENT, CENSORED, COMPETING)
    }
    entry = _entries(table, options.entry, times.where(kind.notna())) if options.entry else None
    return Outcomes(times, kind, meanings, columns, entry)


def _entries(table: TextTable, column: str, exits: pd.Series) -> pd.Series:
    name = table.find(column, "--entry")
    entries = _times(table, table.labels(name).where(exits.notna()))
    is_bad = exits.notna() & ~(entries < exits)
    if is_bad.any():
        patient = is_bad.idxmax()
        raise DataError(
            f"{table.where(name)} (from --entry) is {table.column_text(name)[patient]!r} for"
            f" patient {patient!r} (one of {is_bad.sum()}), whose exit is at {exits[patient]:g}. An"
            " entry must come before the exit, on the same clock: 0 for a patient who was followed"
            " from the start."
        )
    return entries


def _named_kinds(table: TextTable, where: str, spelling: dict[str, str]) -> dict[str, str]:
    kinds: dict[str, str] = {}
    for kind, named in (
        (EVENT, table.options.event_values),
        (CENSORED, table.options.censored_values),
        (COMPETING, table.options.competing_values),
    ):
        for value in named:
            codes = [code for code in spelling if canonical(value) in (code, *_label_parts(code))]
            if not codes and kind != CENSORED:
                raise DataError(
                    f"{where} never holds {value!r} (from --{kind}-values). It holds"
                    f" {listing(spelling.values(), 12)}."
                )
            if any(kinds.setdefault(code, kind) != kind for code in codes):
                raise DataError(
                    f"The status {value!r} is named in two of the --...-values options."
                )
    return kinds


def _kinds_of_flags(
    where: str, codes: pd.Series, spelling: dict[str, str], times: pd.Series, named: dict[str, str]
) -> dict[str, str]:
    """For 0/1, true/false and ``1:DECEASED``, where nothing suggests that 1 is no event."""
    values = listing(spelling.values(), 12)
    flags = {code: code not in named and _flag(code) for code in spelling}
    is_reversed = any(flags[code] and _LABEL_OF_NO_EVENT.search(code) for code in spelling)
    if None in flags.values() or is_reversed:
        raise DataError(
            f"{where} holds {values}. Say which of them mean that the event happened, with"
            " --event-values."
        )
    is_labelled = any(_label_parts(code) for code in spelling)
    if not is_labelled and not _is_one_the_event(str(codes.name), codes.map(flags), times):
        raise DataError(
            f"{where} holds {values}, and either could be the event. Say which marks it, with"
            f" {' or '.join(f'--event-values {own}' for own in spelling.values())}."
        )
    return {code: EVENT if flag else CENSORED for code, flag in flags.items()}


def _is_one_the_event(column: str, flags: pd.Series, times: pd.Series) -> bool:
    """The name must say so, or else the times: events tend to come before censorings."""
    words = words_of(column)
    is_negated = any(
        _NEGATION.fullmatch(word) or re.match("no[nt]?(ev|de|re)", word) for word in words
    )
    is_free_of = any("free" in word for word in words)
    if is_negated or (is_free_of and words[-1] not in ("event", "events")):
        return False
    if any(map(_AN_EVENT.fullmatch, words)):
        return True
    if any("surv" in word for word in words):
        return False
    ones, zeros = (times[flags == flag].dropna() for flag in (True, False))
    earlier = 0.5
    if min(len(ones), len(zeros)) >= 5:
        test = stats.mannwhitneyu(zeros, ones, method="asymptotic")
        earlier = test.statistic / len(ones) / len(zeros) if test.pvalue < 0.001 else 0.5
    if any(map(_AN_INDICATOR.fullmatch, words)):
        return earlier > 1 - _PLAINLY_EARLIER
    return earlier > _PLAINLY_EARLIER


def _with_the_rest_censored(
    where: str, kinds: dict[str, str], spelling: dict[str, str]
) -> dict[str, str]:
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


def _refuse_blank_as_a_status(
    table: TextTable, column: str, kind: pd.Series, times: pd.Series
) -> None:
    """Where only events were filled in, leaving out the rest would leave out the survivors."""
    is_blank = kind.isna() & (times.notna() | (not (kind == CENSORED).any()))
    if is_blank.sum() > (kind == CENSORED).sum() and not table.options.waives("blank-status"):
        word = table.column_text(column)[is_blank].mode()[0] or BLANK
        raise DataError(
            f"{table.where(column)} is {word} for {is_blank.sum()} patients (first:"
            f" {is_blank.idxmax()!r}), and only {(kind == CENSORED).sum()} are censored. If that"
            f" means no event, add --censored-values '{word}'. If their status is unknown, leave"
            " them out with --waive blank-status."
        )


def _times(table: TextTable, cells: pd.Series) -> pd.Series:
    column = str(cells.name)
    times = table.numbers(cells)
    # Under two time columns, a comparison would also drop everyone whose time is in the other.
    negatives = "|".join(cells[times < 0].unique())
    kept = f"{column}!={negatives}" if table.options.censored_time else f"{column}>=0"
    for is_bad, problem, remedy in (
        (
            cells.notna() & ~np.isfinite(times),
            "values that are not numbers",
            "Times must be lengths of follow-up, not dates or words.",
        ),
        (
            times < 0,
            "negative times",
            "Times must be counted from the start of follow-up. Leave these rows out with --where"
            f" '{kept}'.",
        ),
    ):
        if is_bad.any():
            raise DataError(
                f"{table.where(column)} has {is_bad.sum()} {problem} (first:"
                f" {cells[is_bad].iloc[0]!r}, patient {is_bad.idxmax()!r}). {remedy} If that value"
                f" means unknown, add --missing-values '{column}:{cells[is_bad].iloc[0]}'."
            )
    known = times.dropna()
    if len(known) and _look_like_dates(known) and not table.options.waives("dates"):
        raise DataError(
            f"{table.where(column)} seems to hold dates, such as {cells[known.index[0]]!r} for"
            f" patient {known.index[0]!r}. Times must be lengths of follow-up: subtract the day on"
            " which it started. If they are lengths, add --waive dates."
        )
    table.refuse_unnamed_code(times)
    return times


def _look_like_dates(times: pd.Series) -> bool:
    """Lengths of follow-up start near zero. Dates, whatever day they count from, do not."""
    early, late = times.quantile([0.05, 0.95])
    if early > max(1500, 1.5 * (late - early)) or early > max(7000, (late - early) / 2):
        return True
    digits = times.map("{:08.0f}".format)
    forms = (("%d%m%Y", digits), ("%m%d%Y", digits), ("%y%m%d", digits.str[2:]))
    return times.median() > 10_000 and any(
        pd.to_datetime(text, format=form, errors="coerce").notna().all() for form, text in forms
    )


def _refuse_selective_gaps(
    file: str, times: pd.Series, kind: pd.Series, has_second_column: bool
) -> None:
    """Leaving out patients of mostly one status would bias every estimate."""
    for name in kind.dropna().unique():
        own = times[kind == name].isna()
        others = times[kind.notna() & (kind != name)].isna()
        if others.empty or own.mean() <= 3 * others.mean():
            continue
        counts = [[gaps.sum(), (~gaps).sum()] for gaps in (own, others)]
        if own.mean() >= 0.5 or stats.fisher_exact(counts).pvalue < 0.01:
            remedy = (
                "Fill in those times."
                if name == EVENT or has_second_column
                else "If their follow-up is in a second time column, name it with --censored-time."
            )
            raise DataError(
                f"Column {times.name!r} of {file} has no time for {own.sum()} of the {len(own)}"
                f" {name} patients (first: {own.idxmax()!r}), but for only {others.sum()} of the"
                f" {len(others)} others. Leaving them out would bias the study. {remedy}"
            )
