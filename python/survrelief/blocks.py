"""A block: one kind of molecular data, for all of a cohort's patients."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from survrelief._types import Array, Indices
from survrelief.saved_state import saved
from survrelief.settings.reading import Scale

GENES = "genes"
"""The name of the expression block."""
GENE_MARK = " (gene)"
"""Tells a gene from a clinical column of the same name."""


@dataclass(frozen=True)
class Block:
    values: Array
    """Patients x features, as float32 on a log scale."""
    names: Array
    scale: Scale = "log"
    """That of its file, which new patients' values are taken to have."""
    depth: "Depth | None" = None

    def take(self, columns: Indices) -> Self:
        return replace(self, values=self.values[:, columns], names=self.names[columns])


@saved("depth", "genes shares n_genes patterns")
@dataclass(frozen=True)
class Depth:
    """What a patient's total was taken over, so that a new patient's can be the same."""

    genes: Array
    """Empty if only their number is known."""
    shares: Array
    """Each gene's share of all counts."""
    n_genes: int
    patterns: list[str]
    """What named them in a table that holds both blocks, if their names are not known."""

    @classmethod
    def of(cls, genes: Array, counts: Array) -> Self:
        sums = counts.sum(axis=0, where=np.isfinite(counts), dtype=float)
        return cls(genes, (sums / max(sums.sum(), 1)).astype(np.float32), len(genes), [])
