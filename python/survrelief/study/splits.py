"""Cross-validation folds."""

from dataclasses import dataclass, replace

import numpy as np

from survrelief._types import Array, Indices
from survrelief.data.cohort import Cohort
from survrelief.errors import DataError
from survrelief.outcome import censored_at
from survrelief.study.config import StudyConfig
from survrelief.study.horizons import Horizon

_FEWEST_EVENTS = 10


@dataclass(frozen=True)
class Split:
    repeat: int
    fold: int
    train: Indices
    test: Indices
    seed: int
    """For the models fitted on this split."""


def deal(strata: Array, n_folds: int, rng: np.random.Generator) -> Indices:
    """A fold for each patient. Dealing them out like cards, stratum after stratum, balances not
    only each stratum but also every run of leading strata."""
    fold = np.empty(len(strata), dtype=np.intp)
    fold[np.lexsort((rng.random(len(strata)), strata))] = np.arange(len(strata)) % n_folds
    return fold


def stratified_splits(strata: Array, n_folds: int, n_repeats: int, seed: int) -> list[Split]:
    splits = []
    for repeat in range(1, n_repeats + 1):
        rng = np.random.default_rng([seed, repeat])
        fold = deal(strata, n_folds, rng)
        for k in range(n_folds):
            train, test = np.flatnonzero(fold != k), np.flatnonzero(fold == k)
            splits.append(Split(repeat, k + 1, train, test, int(rng.integers(2**31))))
    return splits


def survival_splits(cohort: Cohort, horizons: list[Horizon], config: StudyConfig) -> list[Split]:
    """One set of folds, balanced in events at every horizon. Refuses folds that cannot be
    scored."""
    first = horizons[0]
    n_events = int(censored_at(cohort.time, cohort.event, first.time)[1].sum())
    if n_events < max(_FEWEST_EVENTS, 2 * config.n_folds):
        remedy = (
            f"Use --folds {n_events // 2} or fewer, or"
            if n_events >= _FEWEST_EVENTS
            else "Use more patients or"
        )
        raise DataError(
            f"Only {n_events} patients have an event by {first.label}. A study needs"
            f" {_FEWEST_EVENTS}, and two for each of its {config.n_folds} folds. {remedy} a later"
            " horizon."
        )
    splits = stratified_splits(
        _strata(cohort, horizons), config.n_folds, config.repeats, config.seed
    )
    return _scorable(splits, cohort, first)


def inner_splits(
    cohort: Cohort, horizons: list[Horizon], outer: Split, n_folds: int
) -> list[Split]:
    """Folds of one split's training patients. They carry the outer split's numbers."""
    within = stratified_splits(_strata(cohort, horizons)[outer.train], n_folds, 1, outer.seed)
    splits = [
        replace(outer, train=outer.train[s.train], test=outer.train[s.test], seed=s.seed)
        for s in within
    ]
    return _scorable(splits, cohort, horizons[0])


def _strata(cohort: Cohort, horizons: list[Horizon]) -> Array:
    """Events by the first horizon that they precede, then everyone else, the longest followed
    last."""
    interval = np.searchsorted([horizon.time for horizon in horizons], cohort.time)
    return np.where(cohort.event & (interval < len(horizons)), interval, len(horizons) + interval)


def _scorable(splits: list[Split], cohort: Cohort, first: Horizon) -> list[Split]:
    for split in splits:
        time, event = censored_at(cohort.time[split.test], cohort.event[split.test], first.time)
        earliest = time[event].min(initial=np.inf)
        if not ((time > earliest) | ((time == earliest) & ~event)).any():
            raise DataError(
                f"In fold {split.fold}, nobody is followed beyond another patient's event by"
                f" {first.label}, so it cannot be scored. Use fewer --folds or a later horizon, and"
                " check --time."
            )
    return splits
