"""Recognises a model's training patients without holding their ids or their expression values."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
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
_FEWEST_GENES, _MOST_GENES = 8, 256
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
        chosen = informative_genes(cohort.genes, _MOST_GENES)
        values = cohort.genes[:, chosen]
        cuts = order_statistics(values, _OCTILES)
        codes = _codes(values, cuts)
        order = np.lexsort((*codes.T, ~cohort.is_first_row))  # So that no row's place is its id's.
        return cls(cohort.gene_names[chosen], cuts, codes[order], cohort.count())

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
        nearest = [
            np.concatenate(
                [
                    squared_distances(block.astype(np.float32), known).min(axis=1)
                    for block in np.array_split(
                        _codes(values, own), 1 + len(values) // _ROWS_PER_BLOCK
                    )
                ]
            )
            for own in cuts
        ]
        return (np.min(nearest, axis=0) <= limit) & ~np.isnan(values).all(axis=1)


def _codes(values: Array, cuts: Array) -> Array:
    """From -7 to 7, with ties and gaps in the middle of their range."""
    is_above, is_below = values[:, :, None] > cuts, values[:, :, None] < cuts
    return (is_above.sum(axis=2) - is_below.sum(axis=2)).astype(np.int8)


@saved("training_patients", "hashed_ids profiles")
@dataclass(frozen=True)
class Roster:
    hashed_ids: Array
    profiles: Profiles

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        names = [*cohort.ids, *cohort.aliases]
        return cls(np.unique(_hashed(map(loosely, names))), ProfileCodes.of(cohort))

    def has_ids(self, ids: pd.Series) -> Flags:
        """Format 1 hashed an id as it was spelled."""
        hashes = [_hashed(map(spelling, ids)) for spelling in (loosely, str.casefold)]
        return np.isin(hashes, self.hashed_ids).any(axis=0) & (ids != "").to_numpy()


def _hashed(ids: Iterable[str]) -> Array:
    digests = (hashlib.sha256(name.encode()).digest()[:8] for name in ids)
    return np.frombuffer(b"".join(digests), dtype="<u8")
