"""How the horizon-grid protocol prepares its data, learned on the training rows: imputed and
binned clinical columns, and genes at three levels."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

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
"""Bounds the copy of the training rows."""
_STEPS_PER_THIRD = 12
"""A saved edge is rounded to a step of at most this fraction of a third of the range."""

_Regression = tuple[int, Floats, Floats, float, float]
"""The column that is predicted, the centre of all terms, the coefficients of the other columns'
terms, and the lowest and highest values that a prediction may take."""


@saved("chained_imputer", "levels means scale steps")
@dataclass(frozen=True)
class ChainedImputer:
    """Fills each column's gaps from a ridge regression on all the others, in several rounds.

    This is imputation by chained equations (van Buuren and Groothuis-Oudshoorn 2011, Journal of
    Statistical Software 45(3)), but single, and with predictions in place of random draws.

    A nominal column takes its most probable level. Its indicators are predicted together:
    scikit-learn's imputer would predict each from its siblings, which are missing with it.
    """

    levels: dict[str, list[str]]
    means: Floats
    scale: Floats
    steps: list[_Regression]
    """In the order in which they are applied."""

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
        incomplete = np.flatnonzero((n_gaps > 0) & (n_gaps < len(table))).tolist()
        # A column that is complete in training is needed only for new patients, and only once.
        complete = np.flatnonzero(n_gaps == 0).tolist()
        steps = []
        for j in incomplete * _ROUNDS + complete:
            is_target = source == j
            known = design[~is_missing[:, j]]
            centre = known.mean(axis=0)
            x = (known - centre)[:, ~is_target]
            target = (known - centre)[:, is_target]
            coef = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ target)
            steps.append((j, centre, coef, *tail_means(known[:, is_target].ravel())))
            _impute_in_place(design, source, is_missing, steps[-1])
        nominal = table.select_dtypes("category")
        levels = {name: list(column.cat.categories) for name, column in nominal.items()}
        return cls(levels, means, scale, steps)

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
        for step in self.steps:
            _impute_in_place(design, source, is_missing, step)
        design = design * self.scale + self.means
        for j in {j for j, *_ in self.steps if is_missing[:, j].any()}:
            guess = design[np.ix_(is_missing[:, j], source == j)]
            name = table.columns[j]
            if n_levels[j]:
                filling = np.array(self.levels[name], dtype=object)[guess.argmax(axis=1)]
            else:
                filling = guess[:, 0]
            result.loc[is_missing[:, j], name] = filling
        return result


def _impute_in_place(design: Floats, source: Indices, is_missing: Flags, step: _Regression) -> None:
    """Overwrite one column's terms with their predictions, in the rows where it was missing."""
    j, centre, coef, low, high = step
    is_target = source == j
    predictors = (design[is_missing[:, j]] - centre)[:, ~is_target]
    # Unlike BLAS, einsum rounds a row alike whatever other rows come with it.
    guess = np.einsum("ij,jk->ik", predictors, coef) + centre[is_target]
    design[np.ix_(is_missing[:, j], is_target)] = guess.clip(low, high)


def binned(table: pd.DataFrame, bins: dict[str, list[float]]) -> pd.DataFrame:
    """With each column named in ``bins`` cut into ordered levels. An edge is the top of its bin."""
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
        block = slice(first, first + _GENES_PER_BLOCK)
        values = genes[train, block]
        low = np.fmin.reduce(values)
        high = np.fmax.reduce(values)
        means = values.mean(axis=0)
        means[np.isnan(means)] = column_means(values[:, np.isnan(means)])
        third = (high - low) / 3
        edges[:, block] = low + third, high - third, means
    return edges


def shared_edges(genes: Array) -> Array:
    """The same for a model that is saved. Exact thirds of a range would give its extremes away, so
    they are rounded to about a fiftieth of it."""
    edges = level_edges(genes, np.arange(len(genes)))
    third = edges[1] - edges[0]
    varies = third > 0
    step = round_step(third[varies] / _STEPS_PER_THIRD)
    edges[:2, varies] = nearest_multiple(edges[:2, varies], step)
    return edges


def three_levels(genes: Array, edges: Array) -> Array:
    """Low, medium and high (0, 1, 2). A gap takes the level of the training mean."""
    levels = (genes > edges[0]).view(np.int8) + (genes > edges[1])
    np.copyto(levels, (edges[2] > edges[:2]).sum(axis=0, dtype=np.int8), where=np.isnan(genes))
    return levels


@saved("grid_preparation", "imputer bins edges")
@dataclass(frozen=True)
class Preparation:
    """Imputation, bins and gene levels, for a saved model's table of clinical columns and then
    genes."""

    imputer: ChainedImputer
    bins: dict[str, list[float]]
    edges: Array

    def __call__(self, table: pd.DataFrame) -> pd.DataFrame:
        n_clinical = table.shape[1] - self.edges.shape[1]
        clinical = binned(self.imputer(table.iloc[:, :n_clinical]), self.bins)
        genes = table.iloc[:, n_clinical:]
        levels = three_levels(genes.to_numpy(), self.edges)
        levels_table = pd.DataFrame(levels, genes.index, genes.columns, dtype=float)
        return pd.concat([clinical, levels_table], axis="columns")
