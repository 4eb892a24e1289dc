"""Refuses predictors that are outcomes under another name.

The tests on values use only their order, so no change of scale defeats them. Each asks for a link
that is both closer than any prognostic factor's and beyond chance among so many columns.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy import stats

from survrelief.base.errors import DataError
from survrelief.base.types import Array, Flags, Floats, Indices
from survrelief.data.outcome import Outcome
from survrelief.models.gene_ranks import order_statistics
from survrelief.readers.cells import name_key, words_of

_MEASURE = r"\b(time|days?|months?|mo|years?|status|event|ind|date|censor\w*)\b"
_ENDPOINT = r"\b(os|rfs|dfs|pfs|dss|pfi|dfi|dmfs|efs)\b"
_CLINICAL_OUTCOME = re.compile(
    rf"^{_ENDPOINT}$|^event$|\b(survival|death|dead|died|deceased|alive|censored)\b"
)
"""EFS is also a gene, and a gene's description may speak of cell death."""
_ANY_OUTCOME = re.compile(
    rf"(?=.*{_MEASURE}).*({_ENDPOINT}|\b(vital|surv\w*|death|event\b.|last contact|follow ?up)"
    r"|\b(disease|relapse|recurrence|progression) free)"
    r"|(?=.*\b(time|days|months)\b).*\b(event|relapse|recurrence|progression)\b|^fu ?(time|stat)$"
)

_CHANCE = 1e-4
"""Of a false alarm from one test, over all columns."""
_SAMPLE_ROWS = 150
"""A copy shows in so many patients, and more would slow the reading of a wide matrix."""
_COLUMNS_PER_BLOCK = 4096
_CLOSEST_CORRELATION = 0.9
"""With the time. A hazard ratio of 7 per standard deviation gives 0.84."""
_STATUS_LIMITS = ((0.97, 0.7), (0.9, 0.9))
"""Pairs of specificity and sensitivity for the status; either takes an AUC above 0.95."""
_WINDOW = 10
_RECORDS_BY_CHANCE = 0.15
_RECORDS_OF_A_COPY = 0.33
"""The share of values that top the ten before them is 1/11 by chance, and a little more in a
strong predictor."""
_FEWEST_IN_A_LEVEL = 5
_MOST_LEVELS = 30


def refuse_outcomes(
    file: str,
    clinical: pd.DataFrame,
    genes: pd.DataFrame,
    outcome: Outcome,
    cleared: Sequence[str],
) -> None:
    time = outcome.time
    event = outcome.event
    competing = outcome.competing
    statuses = [event, event | competing] if competing.any() else [event]
    terms = _clinical_terms(clinical, event)
    findings = [
        *_by_values(terms, time, statuses),
        *_marks_later_events(terms, time, event),
        *_by_values(genes, time, statuses),
        *((name, "is named like an outcome") for name in _by_name(clinical, genes)),
    ]
    for name, reason in findings:
        if name_key(name) not in map(name_key, cleared):
            raise DataError(
                f"The predictor {name!r} in {file} {reason}, so it would leak the answer. Leave it"
                " out. If it really was known at the start of follow-up, name it in"
                " --not-outcomes."
            )


def _by_name(clinical: pd.DataFrame, genes: pd.DataFrame) -> Iterator[str]:
    for name in (*clinical.columns, *genes.columns):
        words = " ".join(words_of(name))
        if _ANY_OUTCOME.match(words) or (name in clinical and _CLINICAL_OUTCOME.search(words)):
            yield name


def _clinical_terms(clinical: pd.DataFrame, event: Flags) -> pd.DataFrame:
    """Numbers as they are, and an indicator for each level; named after their column."""
    terms = []
    for name, column in clinical.items():
        if column.dtype.kind == "f":
            terms.append(column.rank())
            continue
        counts = column.value_counts()
        levels = counts.index[counts >= _FEWEST_IN_A_LEVEL][:_MOST_LEVELS]
        event_share = pd.Series(event, column.index).groupby(column, observed=True).mean()
        # Several levels together may spell the status, as causes of death do.
        pooled = [levels.intersection(event_share.index[event_share > 0.9])]
        for members in [[level] for level in levels] + pooled:
            terms.append(column.isin(members).astype(float).where(column.notna()).rename(name))
    return pd.concat(terms, axis="columns") if terms else clinical


def _by_values(
    columns: pd.DataFrame, time: Floats, statuses: list[Flags]
) -> Iterator[tuple[str, str]]:
    level = _CHANCE / max(columns.shape[1], 1)
    for first in range(0, columns.shape[1], _COLUMNS_PER_BLOCK):
        block = columns.iloc[:, first : first + _COLUMNS_PER_BLOCK]
        values = block.to_numpy(dtype=np.float32)
        found = {"repeats the follow-up time": _repeats_time(values, time, statuses[0], level)}
        is_missing = np.isnan(values)
        for reason, tested in (
            ("repeats the status", values),
            ("is filled in for one status only", is_missing if is_missing.any() else None),
        ):
            if tested is not None:
                found[reason] = np.any(
                    [_repeats_status(tested, s, level) for s in statuses], axis=0
                )
        for reason, is_leak in found.items():
            yield from ((name, reason) for name in block.columns[is_leak])


def _spread_over_time(rows: Indices, time: Floats) -> Indices:
    ordered = rows[np.argsort(time[rows], kind="stable")]
    return ordered[:: 1 + (len(ordered) - 1) // _SAMPLE_ROWS] if len(rows) else rows


def _repeats_time(values: Array, time: Floats, event: Flags, level: float) -> Flags:
    everyone = _spread_over_time(np.arange(len(time)), time)
    events = _spread_over_time(np.flatnonzero(event), time)
    suspects = np.flatnonzero(_may_follow_time(values[everyone]) | _may_follow_time(values[events]))
    own = values[:, suspects]
    among_events, is_close_among_events = _rank_correlation(own[events], time[events], level)
    _, is_close = _rank_correlation(own[everyone], time[everyone], level)
    # The year of diagnosis follows the censored patients' times, but not those of the events.
    is_close &= ~(np.abs(among_events) < 0.7)
    distinct = _spread_over_time(np.unique(time, return_index=True)[1], time)
    is_repeat = _is_bounded_by_time(values[distinct], level)
    is_repeat[suspects] |= is_close | is_close_among_events
    return is_repeat


def _may_follow_time(values: Array) -> Flags:
    """A quick first look: whether the later half of the rows mostly lies on one side of the
    earlier."""
    half = len(values) // 2
    early = values[:half]
    late = values[len(values) - half :]
    n_up, n_down = (np.sum(a > b, axis=0) for a, b in ((late, early), (early, late)))
    return (3 * np.abs(n_up - n_down) >= n_up + n_down) | (n_up + n_down < 20)


def _rank_correlation(values: Array, time: Floats, level: float) -> tuple[Floats, Flags]:
    """Spearman's, as a share of the most that the column's ties allow, so that a time in bands
    reaches 1 too; and whether it is too close. Rows are in order of time."""
    is_known = ~np.isnan(values)
    n = is_known.sum(axis=0)
    ranks = pd.DataFrame(values).rank().to_numpy() - (n + 1) / 2
    time_ranks = np.where(is_known, is_known.cumsum(axis=0) - (n + 1) / 2, 0)
    if is_known.all():
        time_ranks = (stats.rankdata(time) - (len(time) + 1) / 2)[:, None]
    product = np.nansum(ranks * time_ranks, axis=0)
    own = np.nansum(ranks**2, axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        r = np.minimum(np.abs(product) / np.sqrt(own * np.sum(time_ranks**2, axis=0)), 1)
        t = r * np.sqrt((n - 2) / (1 - r**2))
        share = np.where(n >= 10, product / own, np.nan)
    # A small level can hold the very earliest events by being a strong risk factor.
    is_close = (np.abs(share) > _CLOSEST_CORRELATION) & (r > 0.6)
    is_close[is_close] = 2 * stats.t.sf(t[is_close], n[is_close] - 2) < level
    return share, is_close


def _is_bounded_by_time(values: Array, level: float) -> Flags:
    """Another end point's time equals this one's for many patients, and lies on one side of it for
    the rest. In order of time, each of the former then tops all the values just before it."""
    is_bounded = np.zeros(values.shape[1], dtype=bool)
    if len(values) <= 2 * _WINDOW:
        return is_bounded
    for oriented in (values, -values, values[::-1], -values[::-1]):
        earlier = np.fmax.reduce(sliding_window_view(oriented[:-1], _WINDOW, axis=0), axis=2)
        later = oriented[_WINDOW:]
        n_records = np.sum(later > earlier, axis=0)
        n_known = np.sum(~np.isnan(later), axis=0)
        # Gaps shorten the windows, which makes records more common.
        chance = np.minimum(_RECORDS_BY_CHANCE * len(later) / np.maximum(n_known, 1), 1)
        many = np.flatnonzero(n_records > _RECORDS_OF_A_COPY * n_known)
        is_bounded[many] |= stats.binom.sf(n_records[many] - 1, n_known[many], chance[many]) < level
    return is_bounded


def _repeats_status(values: Array, status: Flags, level: float) -> Flags:
    """Whether some cut holds most patients of one status and hardly any of the other."""
    is_leak = np.zeros(values.shape[1], dtype=bool)
    if min(status.sum(), np.sum(~status)) < _FEWEST_IN_A_LEVEL:
        return is_leak
    rows = np.flatnonzero(status), np.flatnonzero(~status)
    samples = [values[r[:: 1 + len(r) // _SAMPLE_ROWS]].astype(np.float32) for r in rows]
    shares = np.array([specificity for specificity, _ in _STATUS_LIMITS])
    for inside, outside in (samples, samples[::-1]):
        n_inside, n_outside = (np.sum(~np.isnan(part), axis=0) for part in (inside, outside))
        for sign in (1, -1):
            cuts = order_statistics(sign * outside, shares).T
            for cut, (_, sensitivity) in zip(cuts, _STATUS_LIMITS, strict=True):
                hits = np.sum(sign * inside > cut, axis=0)
                j = np.flatnonzero((hits >= sensitivity * n_inside) & (hits > 0))
                n_beyond = hits[j] + np.sum(sign * outside[:, j] > cut[j], axis=0)
                chance = stats.hypergeom.sf(
                    hits[j] - 1, (n_inside + n_outside)[j], n_inside[j], n_beyond
                )
                is_leak[j] |= chance < level / 8
    return is_leak


def _marks_later_events(
    terms: pd.DataFrame, time: Floats, event: Flags
) -> Iterator[tuple[str, str]]:
    """A stale status may miss many events. A risk factor so strong that nobody with it is censored
    would bring their events on earlier; a stale status does not."""
    for name, term in terms.items():
        for value in term.dropna().unique() if term.nunique() == 2 else ():
            holds = (term == value).to_numpy()
            hits = time[holds & event]
            others = time[~holds & event]
            if len(hits) < 0.98 * holds.sum() or len(others) < _FEWEST_IN_A_LEVEL:
                continue
            chance = stats.hypergeom.sf(len(hits) - 1, len(time), event.sum(), holds.sum())
            earlier = np.mean(np.searchsorted(np.sort(hits), others)) / len(hits)
            if chance < _CHANCE / 100 and earlier < 0.62:
                yield name, "repeats the status"
