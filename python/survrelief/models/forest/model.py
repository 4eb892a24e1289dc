"""The random survival forest."""

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from survrelief import _core
from survrelief.base.errors import DataError
from survrelief.base.saved_state import saved
from survrelief.base.threads import thread_count
from survrelief.base.types import Array, Columns, Floats, Seed, Table
from survrelief.data.outcome import Outcome
from survrelief.metrics.concordance import concordance_of
from survrelief.models.curves import Curve
from survrelief.models.forest.single_tree import SurvivalTree
from survrelief.models.forest.trees import TreeModel, checked_weights, features_tried
from survrelief.models.parameters import native_seed, require_flag, whole_number

_MOST_DRAWS_PER_ROW = 100
"""Far fewer already put every row in every bag, so a larger request is a mistake."""
_CHECKED_ROWS = 2048
_CHECKED_COLUMNS = 8
"""The most that enter a checksum. Saved forests hold one, so these cannot change."""


@saved("resampling", "n_rows weights n_draws seed checksum")
@dataclass(frozen=True)
class Resampling:
    """What is needed to repeat each tree's draw of rows, so that the draws need not be stored."""

    n_rows: int
    weights: Floats
    n_draws: int
    """For each tree; 0 without a bootstrap."""
    seed: int
    checksum: int
    """Of the training matrix, to recognise it by."""

    def native(self) -> _core.Resampler:
        return _core.Resampler(self.n_rows, self.weights, self.n_draws, self.seed)


def _n_draws(max_samples: Any, n_rows: int) -> int:
    """The size of a bootstrap sample, from a count or a multiple of the rows."""
    if max_samples is None:
        return n_rows
    if isinstance(max_samples, Integral) or not isinstance(max_samples, Real):
        n_draws = float(whole_number(max_samples, "max_samples", 1))
    else:
        n_draws = float(max_samples) * n_rows
    if not 0 < n_draws <= _MOST_DRAWS_PER_ROW * n_rows:
        raise ValueError(
            f"max_samples must be above 0 and at most {_MOST_DRAWS_PER_ROW} times the {n_rows}"
            f" rows, not {max_samples!r}."
        )
    return max(1, math.floor(n_draws))


def _checksum(matrix: Array) -> int:
    """Of a lattice of cells, which is quick and still notices another table or order."""
    row_step = 1 + len(matrix) // _CHECKED_ROWS
    column_step = 1 + matrix.shape[1] // _CHECKED_COLUMNS
    cells = matrix[::row_step, ::column_step].astype(np.float32)
    return zlib.crc32(np.nan_to_num(cells).tobytes())


@saved("forest", "resampling_", optional="oob_prediction_ oob_score_")
class RandomSurvivalForest(TreeModel):
    """The random survival forest (Ishwaran et al. 2008, Annals of Applied Statistics 2:841), split
    on the exact log-rank statistic.

    `predict` is the mean cumulative hazard summed over the training event times. Survival is the
    mean of the leaves' Kaplan-Meier curves, and cumulative hazard that of their Nelson-Aalen
    curves. Bootstrap counts weight the statistic and the curves; size limits count distinct rows.

    With competing events, a node takes the stronger of the best splits for each cause's hazard, and
    incidence is the mean of the leaves' Aalen-Johansen curves. `predict` stays cause-specific. Late
    entry is honoured in the statistic and in the leaves.

    Each split learns which way missing values go. Where training had none, they follow the heavier
    child, as do levels that the node never held. Values are compared as float32.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    max_features : "sqrt", "log2", int, float or None
        Columns tried at each node.
    min_samples_leaf, min_samples_split : int or float
        The fewest distinct rows in a leaf, and in a node that may be split. By default a leaf has
        10, or an eighth of the rows if that is fewer, down to 3.
    min_deaths_leaf : int
        The fewest distinct rows with an event in a leaf.
    min_weight_fraction_leaf, max_depth, max_leaf_nodes
        Further limits on a tree, as in scikit-learn.
    bootstrap : bool
        Whether each tree draws its rows with replacement.
    max_samples : int, float or None
        How many it draws, or what multiple of the rows; by default, as many as there are.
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
        min_samples_leaf: int | float | None = None,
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
        for name in ("bootstrap", "oob_score", "warm_start"):
            require_flag(getattr(self, name), name)
        if not isinstance(self.verbose, bool | np.bool_):
            whole_number(self.verbose, "verbose", 0)
        n_estimators = whole_number(self.n_estimators, "n_estimators", 1)
        is_warm = self.warm_start and hasattr(self, "trees_")
        if is_warm and n_estimators < self.trees_.n_trees:
            raise ValueError(
                f"n_estimators is {n_estimators}, but the forest already has {self.trees_.n_trees}"
                " trees. Ask for more, or set warm_start=False."
            )
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            raise ValueError("oob_score and max_samples need bootstrap=True.")
        matrix = self._learn_encoding(X)
        n_rows, n_columns = matrix.shape
        outcome = Outcome.for_training(y, n_rows)
        weights = checked_weights(sample_weight, n_rows)
        n_draws = _n_draws(self.max_samples, int(np.count_nonzero(weights)) or n_rows)
        seed: int = self.resampling_.seed if is_warm else native_seed(self.random_state)
        self.resampling_: Resampling = Resampling(
            n_rows, weights, n_draws if self.bootstrap else 0, seed, _checksum(matrix)
        )
        resampler = self.resampling_.native()

        is_protected = self._mask(self.protected, "protected")
        n_protected = int(is_protected.sum())
        self._grow(
            matrix,
            outcome,
            weights,
            resampler,
            n_cuts=self.n_cuts,
            n_estimators=n_estimators,
            seed=seed,
            block_of_feature=is_protected.astype(int).tolist(),
            max_features=[
                features_tried(self.max_features, "max_features", n_columns - n_protected),
                features_tried(self.max_protected, "max_protected", n_protected),
            ],
        )
        for stale in ("oob_prediction_", "oob_score_"):
            self.__dict__.pop(stale, None)
        if self.oob_score:
            self.oob_prediction_ = self._risk(matrix, resampler)
            self.oob_score_ = self._out_of_bag_concordance(outcome)
        return self

    def _out_of_bag_concordance(self, outcome: Outcome) -> float:
        """Among the rows that some tree left out; NaN if no two of them can be compared."""
        has_risk = ~np.isnan(self.oob_prediction_)
        risk = self.oob_prediction_[has_risk]
        try:
            return concordance_of(outcome[has_risk], risk, n_jobs=self.n_jobs).estimate
        except DataError:
            return np.nan

    def apply(self, X: Table) -> Array:
        """The leaf that each row reaches in each tree, as rows x trees."""
        return self._leaves(X)

    def decision_path(self, X: Table) -> tuple[sparse.csr_matrix, Array]:
        """Rows x all nodes, with 1 where the row passes; and where each tree's nodes start."""
        return self._paths(X), self.trees_.tree_start

    @property
    def estimators_(self) -> list[SurvivalTree]:
        """Each tree as a model of its own. They share the forest's arrays."""
        check_is_fitted(self)
        fitted = (
            "n_features_in_",
            "feature_names_in_",
            "encoding_",
            "unique_times_",
            "is_event_time_",
        )
        names = [*SurvivalTree().get_params(), *fitted]
        shared = {name: value for name, value in vars(self).items() if name in names}
        trees = [SurvivalTree() for _ in range(self.trees_.n_trees)]
        for number, tree in enumerate(trees):
            tree.__dict__.update(shared, trees_=self.trees_.one_tree(number))
        return trees

    @property
    def estimators_samples_(self) -> list[Array]:
        """The rows that each tree drew, in order, with repeats."""
        check_is_fitted(self)
        resampler = self.resampling_.native()
        rows = np.arange(self.resampling_.n_rows)
        weights = map(resampler.tree_weights, range(self.trees_.n_trees))
        return [np.repeat(rows, w.astype(int)) if self.bootstrap else rows[w > 0] for w in weights]

    def predict_oob(self, X: Table) -> Floats:
        """Each training row's risk from the trees that did not draw it; NaN if there are none.

        The forest keeps no copy of its training table, so this takes it again, in the same order.
        """
        return self._risk(*self._out_of_bag(X))

    def predict_oob_curves(
        self, X: Table, times: ArrayLike | None = None, *, cumulative_hazard: bool = False
    ) -> Floats:
        """The same for survival or cumulative hazard, as rows x ``times`` (``unique_times_``)."""
        matrix, resampler = self._out_of_bag(X)
        grid, place = self._time_grid(times)
        kind: Curve = "hazard" if cumulative_hazard else "survival"
        return self._curves(matrix, grid, kind, resampler)[:, place]

    def permutation_importance(
        self, X: Table, y: Any, groups: Mapping[str, Columns] | None = None
    ) -> pd.DataFrame:
        """How far out-of-bag C falls when a column is shuffled among each tree's unseen rows.

        Parameters
        ----------
        X, y
            The training data, in the same order.
        groups : dict, optional
            Names for sets of columns, each shuffled together. By default, every column alone.

        Returns
        -------
        DataFrame
            ``importance``, and ``se``, its paired jackknife standard error over patients for this
            forest. A column that no tree uses gets exactly 0.
        """
        matrix, resampler = self._out_of_bag(X)
        outcome = Outcome.for_training(y, len(matrix))
        outcome.require_plain("permutation_importance")
        if groups is None:
            names = self._column_names().tolist()
            members = [[j] for j in range(matrix.shape[1])]
        else:
            names = list(groups)
            members = [self._positions(columns, "groups").tolist() for columns in groups.values()]
        importance, se = _core.permutation_importance(
            self.trees_,
            matrix,
            outcome.time,
            outcome.event,
            resampler,
            members,
            self.resampling_.seed,
            thread_count(self.n_jobs),
        )
        return pd.DataFrame({"importance": importance, "se": se}, pd.Index(names, name="feature"))

    def _out_of_bag(self, X: Table) -> tuple[Array, _core.Resampler]:
        """The matrix of ``X``, which must be the training table, and the trees' draws."""
        matrix = self._encode(X)
        resampling = self.resampling_
        if not resampling.n_draws:
            raise ValueError("Out-of-bag results need bootstrap=True.")
        if (len(matrix), _checksum(matrix)) != (resampling.n_rows, resampling.checksum):
            raise DataError(
                "Out-of-bag results need the training table, with its rows in the same order."
            )
        return matrix, resampling.native()
