"""Each expression profile's nearest neighbour, and whether the two are too alike for strangers."""

from dataclasses import dataclass

import numpy as np

from survrelief.base.types import Array, Flags, Floats, Indices
from survrelief.models.gene_ranks import normal_scores
from survrelief.models.gene_space import GeneScaling

_MOST_CANDIDATES = 4000
_MOST_GENES = 500
_ROWS_PER_BLOCK = 2500
"""Larger cohorts are searched in runs of similar follow-up, which keeps the cost linear."""
_FAR_NEIGHBOUR = 10
_TWIN_RATIO = 0.4
"""Of the distance to the nearest neighbour over that to the tenth."""
_CHANCE = 1e-3


@dataclass(frozen=True)
class NearestProfiles:
    pairs: Indices
    """A row, and the row nearest to it."""
    is_twin: Flags
    is_copy: Flags


def informative_genes(genes: Array, n_most: int) -> Indices:
    """Those that vary most, of an even sample of all."""
    candidates = np.arange(0, genes.shape[1], 1 + genes.shape[1] // _MOST_CANDIDATES)
    spread = GeneScaling.fit(genes[:: 1 + len(genes) // 500, candidates]).scales
    varying = np.flatnonzero(np.isfinite(spread))
    return np.sort(candidates[varying[np.argsort(-spread[varying], kind="stable")[:n_most]]])


def squared_distances(a: Array, b: Array) -> Array:
    lengths = np.einsum("ij,ij->i", a, a)[:, None] + np.einsum("ij,ij->i", b, b)
    return np.maximum(lengths - 2 * a @ b.T, 0)


def nearest_profiles(genes: Array, time: Floats) -> NearestProfiles:
    chosen = genes[:, informative_genes(genes, _MOST_GENES)]
    rows = np.flatnonzero(2 * np.isnan(chosen).sum(axis=1) < chosen.shape[1])
    if len(rows) <= 2 * _FAR_NEIGHBOUR:
        return NearestProfiles(np.empty((0, 2), np.intp), np.empty(0, bool), np.empty(0, bool))
    rows = rows[np.argsort(time[rows], kind="stable")]
    scores = np.nan_to_num(normal_scores(chosen[rows])).astype(float)
    pairs = []
    is_twin = []
    for block in np.array_split(np.arange(len(rows)), 1 + len(rows) // _ROWS_PER_BLOCK):
        nearest, is_close = _nearest(scores[block], len(rows))
        pairs.append(np.column_stack([rows[block], rows[block[nearest]]]))
        is_twin.append(is_close)
    first, second = np.vstack(pairs).T
    are_twins = np.concatenate(is_twin)
    is_copy = are_twins & np.isclose(chosen[first], chosen[second], 0, 0, equal_nan=True).all(
        axis=1
    )
    return NearestProfiles(np.vstack(pairs), are_twins, is_copy)


def _nearest(scores: Floats, n_rows: int) -> tuple[Indices, Flags]:
    squares = squared_distances(scores, scores)
    np.fill_diagonal(squares, np.inf)
    nearest = squares.argmin(axis=1)
    ranks = [0, _FAR_NEIGHBOUR - 1, 2 * _FAR_NEIGHBOUR - 1]
    first, tenth, twentieth = np.sqrt(np.partition(squares, ranks, axis=1)[:, ranks].T) + 1e-5
    # In d dimensions, twice as many neighbours lie within 2^(1/d) times the distance. In few,
    # some strangers are very close by chance.
    dimension = np.log(2) / max(np.median(np.log(twentieth / tenth)), 1e-3)
    ratio = first / tenth
    is_close = (ratio < _TWIN_RATIO) & (n_rows * _FAR_NEIGHBOUR * ratio**dimension < _CHANCE)
    # Sparse profiles, such as mutations, can be equal by having nothing in them.
    enough = 2 * np.log(n_rows**2 / _CHANCE)
    for row in np.flatnonzero(is_close):
        gaps = np.abs(scores[:: 1 + len(scores) // 200] - scores[row])
        as_near = np.sum(gaps <= np.abs(scores[nearest[row]] - scores[row]), axis=0)
        is_close[row] = -np.log(np.maximum(as_near, 1) / len(gaps)).sum() > enough
    return nearest, is_close
