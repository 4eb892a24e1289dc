"""A block of genes for some patients, and whatever can be prepared of it with no outcome."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from survrelief import _core
from survrelief.base.saved_state import saved
from survrelief.base.types import Array, Floats, Indices

_LARGEST_Z = 5.0
"""A gene counts for at most this many standard deviations, so one faulty probe cannot rule a
risk."""

_MOST_FEATURES = 2000
_N_COMPONENTS = 800
"""A wider block, of too many patients for their inner products, keeps that many components."""


def _rows_of(genes: Array, rows: Indices | None) -> Indices:
    return np.arange(len(genes)) if rows is None else rows


@saved("gene_scaling", "means scales")
@dataclass(frozen=True)
class GeneScaling:
    means: Floats
    scales: Floats
    """Infinite for a constant gene."""

    @classmethod
    def fit(cls, genes: Array, n_threads: int = 1, rows: Indices | None = None) -> Self:
        return cls(*_core.column_moments(genes, _rows_of(genes, rows), n_threads))

    def __call__(self, genes: Array, n_threads: int = 1, rows: Indices | None = None) -> Array:
        """Z-scores as float32. A missing value becomes the mean."""
        rows = _rows_of(genes, rows)
        return _core.z_scores(genes, rows, self.means, self.scales, _LARGEST_Z, n_threads)

    def weighted_sum(self, genes: Array, coef: Floats, n_threads: int = 1) -> Floats:
        return _core.weighted_z_sums(genes, self.means, self.scales, _LARGEST_Z, coef, n_threads)


class GeneSpace:
    """Each part is computed when first needed, and then serves every horizon, cause and arm."""

    def __init__(self, genes: Array, n_threads: int = 1, rows: Indices | None = None) -> None:
        """It stands for those ``rows`` of ``genes``, and keeps no copy of them."""
        self._genes = genes
        self._rows = _rows_of(genes, rows)
        self.n_genes = genes.shape[1]
        self._n_threads = n_threads

    def values(self, places: Indices) -> Array:
        return self._genes[self._rows[places]]

    def narrowed(self, genes: Indices) -> "GeneSpace":
        return GeneSpace(np.take(self._genes, genes, axis=1), rows=self._rows)

    def copy_to(self, target: Array) -> None:
        for own, row in zip(target, self._rows, strict=True):
            own[:] = self._genes[row]

    @cached_property
    def scaling(self) -> GeneScaling:
        return GeneScaling.fit(self._genes, self._n_threads, self._rows)

    @cached_property
    def z(self) -> Array:
        return self.scaling(self._genes, self._n_threads, self._rows)

    @cached_property
    def gram(self) -> Array:
        return self.z @ self.z.T

    @cached_property
    def loadings(self) -> Array | None:
        """Genes x leading components, by one power iteration from random directions (Halko,
        Martinsson and Tropp 2011). None if the genes are few enough to use as they are."""
        if self.n_genes <= _MOST_FEATURES:
            return None
        z = self.z
        probe = np.random.default_rng(0).standard_normal((self.n_genes, _N_COMPONENTS), np.float32)
        basis = np.linalg.qr(z @ (z.T @ np.linalg.qr(z @ probe)[0]))[0]
        return np.linalg.qr(z.T @ basis)[0]

    @cached_property
    def features(self) -> Array:
        return self.z if self.loadings is None else self.z @ self.loadings


@dataclass(frozen=True)
class BlockTable:
    """An ``X`` of clinical columns and then blocks, which spares a study a very wide DataFrame."""

    clinical: pd.DataFrame
    blocks: dict[str, GeneSpace]
    columns: Array
    matrices: dict[object, Array] = field(default_factory=dict)
    """Those that models have made of it, by their encoding, since each predicts several things."""

    def __len__(self) -> int:
        return len(self.clinical)

    def beside(self, clinical: Array) -> Array:
        """One matrix, from the encoded clinical columns."""
        if not self.blocks:
            return clinical
        matrix = np.empty((len(clinical), len(self.columns)), np.float32)
        first = clinical.shape[1]
        matrix[:, :first] = clinical
        for block in self.blocks.values():
            block.copy_to(matrix[:, first : first + block.n_genes])
            first += block.n_genes
        return matrix
