"""The paper's preparation, learned on the training rows: imputation, bins and three-level genes."""

from itertools import pairwise

import numpy as np
import pandas as pd

from survrelief._types import Array, Indices
from survrelief.estimators.design import column_means, expand_levels, filled
from survrelief.study.tabular import coded

_ROUNDS = 5


def chained_imputation(table: pd.DataFrame, train: Indices) -> pd.DataFrame:
    """Fill each column's gaps from a ridge regression on all the others, in several rounds.

    A nominal column takes its most probable level. Its indicators are predicted together:
    scikit-learn's imputer would predict each from its siblings, which are missing with it.
    """
    matrix, n_levels = coded(table)
    design, source, level = expand_levels(matrix, n_levels, 0)
    is_missing = np.isnan(matrix)
    means = column_means(design[train])
    spread = filled(design, means)[train].std(axis=0)
    scale = np.where((level < 0) & (spread > 0), spread, 1.0)
    design = (design - means) / scale
    incomplete = [
        j for j in np.flatnonzero(is_missing.any(axis=0)) if not is_missing[train, j].all()
    ]
    # Columns that training holds whole go last, so a held-out gap cannot reorder the chain.
    incomplete.sort(key=lambda j: (not is_missing[train, j].any(), j))
    for _ in range(_ROUNDS):
        for j in incomplete:
            own, gaps = source == j, is_missing[:, j]
            known = design[train[~gaps[train]]]
            centre = known.mean(axis=0)
            x, target = (known - centre)[:, ~own], (known - centre)[:, own]
            coef = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ target)
            guess = np.einsum("ij,jk->ik", (design[gaps] - centre)[:, ~own], coef) + centre[own]
            if n_levels[j] == 0:
                guess = guess.clip(known[:, own].min(), known[:, own].max())
            design[np.ix_(gaps, own)] = guess
    design = design * scale + means
    result = table.copy()
    for j in incomplete:
        guess, name = design[np.ix_(is_missing[:, j], source == j)], table.columns[j]
        values = table[name].cat.categories[guess.argmax(axis=1)] if n_levels[j] else guess[:, 0]
        result.loc[is_missing[:, j], name] = values
    return result


def binned(table: pd.DataFrame, bins: dict[str, list[float]]) -> pd.DataFrame:
    """Each edge is the top of its bin."""
    result = table.copy()
    for name in table.columns.intersection(list(bins)):
        edges = bins[name]
        inner = [f"over {low:g}, up to {high:g}" for low, high in pairwise(edges)]
        labels = [f"up to {edges[0]:g}", *inner, f"over {edges[-1]:g}"]
        result[name] = pd.cut(table[name], [-np.inf, *edges, np.inf], labels=labels)
    return result


def three_levels(genes: Array, train: Indices) -> Array:
    """Low, medium and high (0, 1, 2): thirds of the training range. A gap takes the training
    mean."""
    levels = np.empty(genes.shape, dtype=np.int8)
    for first in range(0, genes.shape[1], 512):
        block = genes[:, first : first + 512]
        known = block[train]
        low, high = np.fmin.reduce(known), np.fmax.reduce(known)
        if np.isnan(block).any():
            block = filled(block.copy(), column_means(known))
        third = (high - low) / 3
        levels[:, first : first + 512] = (block > low + third).view(np.int8) + (
            block > high - third
        )
    return levels
