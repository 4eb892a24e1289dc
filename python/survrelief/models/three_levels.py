"""The paper's preparation, learned on the training rows: imputation, bins and three-level genes."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from survrelief.base.rounding import nearest_multiple, round_step
from survrelief.base.saved_state import saved
from survrelief.base.types import Array, Flags, Floats, Indices
from survrelief.models.design import column_means, expand_levels, fill_missing_in_place
from survrelief.models.encoding import encode_levels
from survrelief.models.tails import tail_means

_ROUNDS = 5
_GENES_PER_BLOCK = 512


@saved("chained_imputer", "levels means scale steps")
@dataclass(frozen=True)
class ChainedImputer:
    """Fills each column's gaps from a ridge regression on all the others, in several rounds.

    A nominal column takes its most probable level. Its indicators are predicted together:
    scikit-learn's imputer would predict each from its siblings, which are missing with it.
    """

    levels: dict[str, list[str]]
    means: Floats
    scale: Floats
    steps: list[tuple[int, Floats, Floats, float, float]]
    """A column, the centre and coefficients of its regression, and the range of its values."""

    @classmethod
    def fit(cls, table: pd.DataFrame) -> Self:
        matrix, n_levels = encode_levels(table)
        design, source, level = expand_levels(matrix, n_levels, 0)
        means = column_means(design)
        spread = fill_missing_in_place(design, means).std(axis=0)
        scale = np.where((level < 0) & (spread > 0), spread, 1.0)
        design = (design - means) / scale
        is_missing = np.isnan(matrix)
        n_gaps = is_missing.sum(axis=0)
        steps = []
        # A column that training holds whole is needed only for new patients, and only once.
        for j in [
            *np.flatnonzero((n_gaps > 0) & (n_gaps < len(table))).tolist() * _ROUNDS,
            *np.flatnonzero(n_gaps == 0).tolist(),
        ]:
            own = source == j
            known = design[~is_missing[:, j]]
            centre = known.mean(axis=0)
            x = (known - centre)[:, ~own]
            target = (known - centre)[:, own]
            coef = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ target)
            steps.append((j, centre, coef, *tail_means(known[:, own].ravel())))
            _fill(design, own, is_missing[:, j], *steps[-1][1:])
        return cls(
            {
                name: list(column.cat.categories)
                for name, column in table.select_dtypes("category").items()
            },
            means,
            scale,
            steps,
        )

    def __call__(self, table: pd.DataFrame) -> pd.DataFrame:
        result = table.copy()
        for name, levels in self.levels.items():
            result[name] = (
                table[name].astype("category").cat.set_categories(pd.Index(levels, dtype=object))
            )
        matrix, n_levels = encode_levels(result)
        design, source, _ = expand_levels(matrix, n_levels, 0)
        design = (fill_missing_in_place(design, self.means) - self.means) / self.scale
        is_missing = np.isnan(matrix)
        for j, *step in self.steps:
            _fill(design, source == j, is_missing[:, j], *step)
        design = design * self.scale + self.means
        for j in {j for j, *_ in self.steps if is_missing[:, j].any()}:
            guess = design[np.ix_(is_missing[:, j], source == j)]
            name = table.columns[j]
            result.loc[is_missing[:, j], name] = (
                np.array(self.levels[name], dtype=object)[guess.argmax(axis=1)]
                if n_levels[j]
                else guess[:, 0]
            )
        return result


def _fill(design: Floats, own: Flags, gaps: Flags, *step: Any) -> None:
    centre, coef, low, high = step
    guess = np.einsum("ij,jk->ik", (design[gaps] - centre)[:, ~own], coef) + centre[own]
    design[np.ix_(gaps, own)] = guess.clip(low, high)


def binned(table: pd.DataFrame, bins: dict[str, list[float]]) -> pd.DataFrame:
    """Each edge is the top of its bin."""
    result = table.copy()
    for name in table.columns.intersection(list(bins)):
        edges = bins[name]
        inner = [f"over {low:g}, up to {high:g}" for low, high in pairwise(edges)]
        labels = [f"up to {edges[0]:g}", *inner, f"over {edges[-1]:g}"]
        result[name] = pd.cut(table[name], [-np.inf, *edges, np.inf], labels=labels)
    return result


def level_edges(genes: Array, train: Indices) -> Array:
    """3 x genes: the tops of the first two thirds of the training range, and the training mean."""
    edges = np.empty((3, genes.shape[1]), dtype=np.float32)
    for first in range(0, genes.shape[1], _GENES_PER_BLOCK):
        known = genes[train, first : first + _GENES_PER_BLOCK]
        low = np.fmin.reduce(known)
        high = np.fmax.reduce(known)
        means = known.mean(axis=0)
        means[np.isnan(means)] = column_means(known[:, np.isnan(means)])
        edges[:, first : first + _GENES_PER_BLOCK] = (
            low + (high - low) / 3,
            high - (high - low) / 3,
            means,
        )
    return edges


def shared_edges(genes: Array) -> Array:
    """The same for a model that is saved. Exact thirds of a range would give its extremes away, so
    they are rounded to about a fiftieth of it."""
    edges = level_edges(genes, np.arange(len(genes)))
    third = edges[1] - edges[0]
    varies = third > 0
    edges[:2, varies] = nearest_multiple(edges[:2, varies], round_step(third[varies] / 12))
    return edges


def three_levels(genes: Array, edges: Array) -> Array:
    """Low, medium and high (0, 1, 2). A gap takes the level of the training mean."""
    levels = (genes > edges[0]).view(np.int8) + (genes > edges[1])
    np.copyto(levels, (edges[2] > edges[:2]).sum(axis=0, dtype=np.int8), where=np.isnan(genes))
    return levels


@saved("grid_preparation", "imputer bins edges")
@dataclass(frozen=True)
class Preparation:
    """All three, for a saved model's table of clinical columns and then genes."""

    imputer: ChainedImputer
    bins: dict[str, list[float]]
    edges: Array

    def __call__(self, table: pd.DataFrame) -> pd.DataFrame:
        k = table.shape[1] - self.edges.shape[1]
        levels = pd.DataFrame(
            three_levels(table.iloc[:, k:].to_numpy(), self.edges),
            table.index,
            table.columns[k:],
            dtype=float,
        )
        return pd.concat(
            [binned(self.imputer(table.iloc[:, :k]), self.bins), levels], axis="columns"
        )
