"""Recognises a model's training patients without holding their ids or their expression values."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Protocol, Self

import numpy as np
import pandas as pd

from survrelief._types import Array, Flags
from survrelief.cohort import Cohort
from survrelief.io.checks.twin_profiles import informative_genes, squared_distances
from survrelief.io.ids import loosely
from survrelief.models.gene_ranks import order_statistics
from survrelief.saved_state import saved

FEWEST_TO_RESCALE = 20
_FEWEST_GENES = 8
_MOST_GENES = 256
_OCTILES = np.arange(1, 8) / 8
_MATCH_SHARE = 0.3
"""Of the squared distance between the closest strangers in training."""
_ROWS_PER_BLOCK = 500


class Profiles(Protocol):
    @property
    def genes(self) -> Array: ...

    def matches(self, values: Array) -> Flags | None:
        """Which rows are training samples; None if too few of the genes are at hand to tell.

        ``values`` has a column for each of `genes`, which is NaN if it is not at hand.
        """


@saved("profile_codes", "genes cuts codes n_patients")
@dataclass(frozen=True)
class ProfileCodes:
    """For some genes, the eighth of the cohort in which each training sample lies."""

    genes: Array
    cuts: Array
    codes: Array
    n_patients: int
    """So many leading rows are of different patients."""

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        genes = cohort.expression.take(informative_genes(cohort.expression.values, _MOST_GENES))
        values = genes.values
        cuts = order_statistics(values, _OCTILES)
        codes = _codes(values, cuts)
        order = np.lexsort((*codes.T, ~cohort.is_first_row))  # So that no row's place is its id's.
        return cls(genes.names, cuts, codes[order], cohort.count())

    def matches(self, values: Array) -> Flags | None:
        is_at_hand = ~np.isnan(values).all(axis=0)
        if is_at_hand.sum() < _FEWEST_GENES:
            return None
        values = values[:, is_at_hand]
        known = self.codes[:, is_at_hand].astype(np.float32)
        between = squared_distances(
            known[: min(self.n_patients, _ROWS_PER_BLOCK)], known[: self.n_patients]
        )
        np.fill_diagonal(between, np.inf)
        limit = _MATCH_SHARE * np.quantile(between.min(axis=1), 0.05, method="lower")
        if not 0 < limit < np.inf:
            return None
        cuts = [self.cuts[is_at_hand]]
        if len(values) >= FEWEST_TO_RESCALE:  # The same samples may have been normalised again.
            cuts.append(order_statistics(values, _OCTILES))
        is_known = np.zeros(len(values), dtype=bool)
        for own, first in product(cuts, range(0, len(values), _ROWS_PER_BLOCK)):
            rows = slice(first, first + _ROWS_PER_BLOCK)
            codes = _codes(values[rows], own).astype(np.float32)
            is_known[rows] |= squared_distances(codes, known).min(axis=1) <= limit
        return is_known & ~np.isnan(values).all(axis=1)


def _codes(values: Array, cuts: Array) -> Array:
    """From -7 to 7, with ties and gaps in the middle of their range."""
    is_above = values[:, :, None] > cuts
    is_below = values[:, :, None] < cuts
    return (is_above.sum(axis=2) - is_below.sum(axis=2)).astype(np.int8)


@saved("training_patients", "hashed_ids profiles")
@dataclass(frozen=True)
class TrainingPatients:
    hashed_ids: Array
    profiles: Profiles

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        names = [*cohort.ids, *cohort.origin.aliases]
        return cls(np.unique(_hashed(map(loosely, names))), ProfileCodes.of(cohort))

    def has_ids(self, ids: pd.Series) -> Flags:
        """Format 1 hashed an id as it was spelled."""
        hashes = [_hashed(map(spelling, ids)) for spelling in (loosely, str.casefold)]
        return np.isin(hashes, self.hashed_ids).any(axis=0) & (ids != "").to_numpy()


def _hashed(ids: Iterable[str]) -> Array:
    digests = (hashlib.sha256(name.encode()).digest()[:8] for name in ids)
    return np.frombuffer(b"".join(digests), dtype="<u8")
