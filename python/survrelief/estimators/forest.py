"""The random survival forest."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from survrelief import _core
from survrelief._types import Array, Columns, Floats, Seed, Table
from survrelief.errors import DataError
from survrelief.estimators.parameters import count_or_share, native_seed, whole_number
from survrelief.estimators.trees import TreeModel, checked_weights, features_tried
from survrelief.metrics.concordance import concordance
from survrelief.outcome import training_outcome


@dataclass(frozen=True)
class Resampling:
    """What it takes to draw each tree's rows again."""

    n_rows: int
    weights: Floats
    n_draws: int
    seed: int

    def native(self) -> _core.Resampler:
        return _core.Resampler(self.n_rows, self.weights, self.n_draws, self.seed)


class RandomSurvivalForest(TreeModel):
    """Ishwaran's random survival forest, split on the exact log-rank statistic.

    `predict` is the mean cumulative hazard summed over the training event times. Survival is the
    mean of the leaves' Kaplan-Meier curves, and cumulative hazard that of their Nelson-Aalen
    curves. Bootstrap counts weight the statistic and the curves; size limits count distinct rows.

    Each split learns which way missing values go. Where training had none, they follow the heavier
    child, as do levels that the node never held. Values are compared as float32.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    max_features : "sqrt", "log2", int, float or None
        Columns tried at each node.
    min_samples_leaf, min_samples_split : int or float
        The fewest distinct rows in a leaf, and in a node that may be split.
    min_deaths_leaf : int
        The fewest distinct rows with an event in a leaf.
    min_weight_fraction_leaf, max_depth, max_leaf_nodes
        Further limits on a tree, as in scikit-learn.
    bootstrap : bool
        Whether each tree draws its rows with replacement.
    max_samples : int, float or None
        How many it draws; by default, as many as there are.
    oob_score : bool
        Whether to compute ``oob_prediction_`` (NaN for a row that was in every bag) and its
        concordance ``oob_score_``.
    n_cuts : int or None
        Cuts tried per column and node, at the values of random rows. A column with few distinct
        values gets all of its cuts. None tries every cut.
    categorical : list of names or positions, or "all"
        Columns whose numbers are codes.
    protected : list of names or positions
        Columns drawn apart from the rest, so that many genes cannot crowd out a few clinical
        variables. Each node tries ``max_protected`` of them and ``max_features`` of the others.
    n_jobs : int, optional
        Threads; by default, the cores that the process may use. Results do not depend on it.
    random_state : int, optional
    warm_start : bool
        Whether another `fit` keeps the seed, so that the same data gives the same first trees.
    verbose, low_memory
        Accepted for scikit-survival's scripts; they change nothing.
    """

    def __init__(
        self,
        n_estimators: int = 500,
        *,
        max_features: str | int | float | None = "sqrt",
        min_samples_leaf: int | float = 3,
        min_samples_split: int | float = 6,
        min_deaths_leaf: int = 0,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        oob_score: bool = False,
        n_cuts: int | None = 16,
        categorical: Columns = None,
        protected: Columns = None,
        max_protected: str | int | float | None = "sqrt",
        n_jobs: int | None = None,
        random_state: Seed = None,
        warm_start: bool = False,
        verbose: int = 0,
        low_memory: bool = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.min_samples_split = min_samples_split
        self.min_deaths_leaf = min_deaths_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_depth = max_depth
        self.max_leaf_nodes = max_leaf_nodes
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.oob_score = oob_score
        self.n_cuts = n_cuts
        self.categorical = categorical
        self.protected = protected
        self.max_protected = max_protected
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.low_memory = low_memory

    def fit(self, X: Table, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the trees.

        A bootstrap draws rows in proportion to ``sample_weight``. Without one, a whole-number
        weight acts as that many copies of the row; weights under 1 are first scaled up together.
        """
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            raise ValueError("oob_score and max_samples need bootstrap=True.")
        matrix = self._learn_encoding(X)
        n_rows, n_columns = matrix.shape
        time, event = training_outcome(y, n_rows)
        weights = checked_weights(sample_weight, n_rows)
        n_draws = int(np.count_nonzero(weights)) or n_rows
        if self.max_samples is not None:
            n_draws = count_or_share(self.max_samples, "max_samples", n_draws, 1)
            if n_draws > n_rows:
                raise ValueError(f"max_samples is {n_draws}, but X has only {n_rows} rows.")
        is_warm = self.warm_start and hasattr(self, "resampling_")
        seed: int = self.resampling_.seed if is_warm else native_seed(self.random_state)
        self.resampling_: Resampling = Resampling(
            n_rows, weights, n_draws if self.bootstrap else 0, seed
        )
        resampler = self.resampling_.native()

        block = np.zeros(n_columns, dtype=int)
        block[self._positions(self.protected, "protected")] = 1
        n_protected = int(block.sum())
        self._grow(
            matrix,
            time,
            event,
            weights,
            resampler,
            self.n_cuts,
            n_estimators=whole_number(self.n_estimators, "n_estimators", 1),
            seed=seed,
            block_of_feature=block.tolist(),
            max_features=[
                features_tried(self.max_features, "max_features", n_columns - n_protected),
                features_tried(self.max_protected, "max_protected", n_protected),
            ],
        )
        for stale in ("oob_prediction_", "oob_score_"):
            self.__dict__.pop(stale, None)
        if self.oob_score:
            self.oob_prediction_ = self._risk(matrix, resampler)
            known = ~np.isnan(self.oob_prediction_)
            try:
                result = concordance(
                    time[known], event[known], self.oob_prediction_[known], n_jobs=self.n_jobs
                )
                self.oob_score_ = result.estimate
            except DataError:
                self.oob_score_ = np.nan
        return self

    def apply(self, X: Table) -> Array:
        """The leaf that each row reaches in each tree, as rows x trees."""
        return self._leaves(X)
