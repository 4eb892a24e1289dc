"""Recognises a model's training patients without holding their ids or their expression."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from survrelief._types import Array, Flags
from survrelief.data.cohort import Cohort
from survrelief.data.patients import person_columns
from survrelief.estimators.gene_space import GeneScaling
from survrelief.saved_state import saved

_FEWEST_TO_RESCALE = 20

_N_BITS, _FEWEST_GENES, _MOST_GENES = 128, 10, 256


@saved("training_patients", "hashed_ids genes scaling directions sketches")
@dataclass(frozen=True)
class Roster:
    """Hashed ids, and for each patient the signs of random projections of some genes. Two
    profiles share most signs only if they are the same sample."""

    hashed_ids: Array
    genes: Array
    scaling: GeneScaling
    directions: Array
    sketches: Array

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        rng = np.random.default_rng(0)
        chosen = rng.permutation(len(cohort.gene_names))[:_MOST_GENES]
        genes = cohort.genes[:, chosen]
        scaling, directions = (
            GeneScaling.fit(genes),
            rng.standard_normal((len(chosen), _N_BITS), np.float32),
        )
        sketches = np.packbits(scaling(genes) @ directions > 0, axis=1)
        # Under --group, the rows of one id were numbered.
        ids = [re.sub(r"#\d+$", "", name) for name in cohort.ids] if cohort.options.group else []
        people = [
            name
            for column in person_columns(cohort.source, cohort.options)
            for name in column.dropna()
        ]
        return cls(
            np.unique(_hashed([*cohort.ids, *ids, *people])),
            cohort.gene_names[chosen],
            scaling,
            directions,
            sketches[np.lexsort(sketches.T)],
        )

    def has_ids(self, ids: Iterable[str]) -> Flags:
        return np.isin(_hashed(ids), self.hashed_ids)

    def has_profiles(self, genes: pd.DataFrame) -> Flags:
        """All false unless the table has the genes that the sketches were made of."""
        if (
            np.isfinite(self.scaling.scales).sum() < _FEWEST_GENES
            or not pd.Index(self.genes).isin(genes.columns).all()
        ):
            return np.zeros(len(genes), dtype=bool)
        values = genes[self.genes].to_numpy()
        is_known = self._has_sketches(self.scaling(values))
        if len(values) >= _FEWEST_TO_RESCALE:  # The same samples may have been normalised again.
            is_known |= self._has_sketches(GeneScaling.fit(values)(values))
        return is_known

    def _has_sketches(self, z: Array) -> Flags:
        sketches, known = (
            np.packbits(z @ self.directions > 0, axis=1).view(np.uint64),
            self.sketches.view(np.uint64),
        )
        # Ten differing signs is a correlation of 0.97, which few genes could reach by chance.
        most = 10 if len(self.genes) >= 100 else 1
        return np.array(
            [np.bitwise_count(known ^ sketch).sum(axis=1).min() <= most for sketch in sketches]
        ) & z.any(axis=1)


def _hashed(ids: Iterable[str]) -> Array:
    digests = (hashlib.sha256(name.casefold().encode()).digest()[:8] for name in ids)
    return np.frombuffer(b"".join(digests), dtype="<u8")
