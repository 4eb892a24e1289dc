"""Standardised genes, and the few directions in which a ridge fit needs them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from survrelief._types import Array, Floats
from survrelief.models.curves import row_sums
from survrelief.models.design import column_means, fill_missing_in_place
from survrelief.saved_state import saved

_LARGEST_Z = 5.0
"""A gene counts for at most this many standard deviations, so one faulty probe cannot rule a
risk."""

_MOST_EXACT = 2000
_N_COMPONENTS = 800
"""With more patients and more genes than the first, only that many principal components are
kept."""

_CELLS_PER_CHUNK = 2**22


@saved("gene_scaling", "means scales")
@dataclass(frozen=True)
class GeneScaling:
    means: Floats
    scales: Floats
    """Infinite for a constant gene."""

    @classmethod
    def fit(cls, genes: Array) -> Self:
        means = np.empty(genes.shape[1])
        scales = np.empty(genes.shape[1])
        step = 1 + _CELLS_PER_CHUNK // len(genes)
        for first in range(0, genes.shape[1], step):
            part = slice(first, first + step)
            block = genes[:, part].astype(float)
            varies = np.fmax.reduce(block) > np.fmin.reduce(block)
            means[part] = column_means(block)
            spread = fill_missing_in_place(block, means[part]).std(axis=0)
            scales[part] = np.where(varies & (spread > 0), spread, np.inf)
        return cls(means, scales)

    def __call__(self, genes: Array) -> Array:
        """Z-scores as float32. A missing value becomes the mean."""
        z = np.empty(genes.shape, dtype=np.float32)
        step = 1 + _CELLS_PER_CHUNK // (1 + genes.shape[1])
        for first in range(0, len(genes), step):
            block = (genes[first : first + step] - self.means) / self.scales
            z[first : first + step] = fill_missing_in_place(
                block.clip(-_LARGEST_Z, _LARGEST_Z, out=block), np.zeros(1)
            )
        return z

    def weighted_sum(self, genes: Array, coef: Floats) -> Floats:
        step = 1 + _CELLS_PER_CHUNK // (1 + genes.shape[1])
        return np.concatenate(
            [row_sums(self(genes[k : k + step]), coef) for k in range(0, len(genes), step)]
        )


class GeneSpace:
    """Scores on which a ridge gives the same fit as that ridge on all genes."""

    def __init__(self, z: Array) -> None:
        self._z = z
        self._dual: Floats | None = None
        """Patients x scores: the genes' loadings are ``z.T @ dual``."""
        n_rows, n_genes = z.shape
        if min(n_rows, n_genes) > _MOST_EXACT:
            # One power iteration from random directions (Halko, Martinsson and Tropp 2011).
            probe = np.random.default_rng(0).standard_normal((n_genes, _N_COMPONENTS), np.float32)
            basis = np.linalg.qr(z @ (z.T @ np.linalg.qr(z @ probe)[0]))[0]
            sketch = z.T @ basis
            values, vectors = _leading_eigenvectors(sketch.T @ sketch)
            rotation = vectors / np.sqrt(values)
            self._dual = basis @ rotation
            self.scores = (z @ sketch) @ rotation
        elif n_genes > n_rows:
            values, vectors = _leading_eigenvectors(z @ z.T)
            self._dual = vectors / np.sqrt(values)
            self.scores = vectors * np.sqrt(values)
        else:
            self.scores = z.astype(float)

    def gene_coef(self, score_coef: Floats) -> Floats:
        if self._dual is None:
            return score_coef.copy()
        return ((self._dual @ score_coef).astype(np.float32) @ self._z).astype(float)


def _leading_eigenvectors(gram: Array) -> tuple[Floats, Floats]:
    """Those that single-precision rounding cannot explain."""
    values, vectors = np.linalg.eigh(gram.astype(float))
    kept = values > max(values[-1] * 1e-6, 0)
    return values[kept], vectors[:, kept]
