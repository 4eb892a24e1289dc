"""One survival tree."""

from typing import Any, Literal, Self

from numpy.typing import ArrayLike
from scipy import sparse

from survrelief import _core
from survrelief.base.saved_state import saved
from survrelief.base.types import Array, Columns, Floats, Seed, Table
from survrelief.data.outcome import Outcome
from survrelief.models.forest.trees import TreeModel, checked_weights, features_tried
from survrelief.models.parameters import native_seed


@saved("tree")
class SurvivalTree(TreeModel):
    """A tree on all rows, with the parameters and conventions of `RandomSurvivalForest`.

    ``splitter="best"`` tries every cut, and ``"random"`` one per column. ``check_input`` and
    ``low_memory`` are accepted for scikit-survival's scripts, and change nothing.
    """

    def __init__(
        self,
        *,
        splitter: Literal["best", "random"] = "best",
        max_features: str | int | float | None = None,
        min_samples_leaf: int | float = 3,
        min_samples_split: int | float = 6,
        min_deaths_leaf: int = 0,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        categorical: Columns = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        low_memory: bool = False,
    ) -> None:
        self.splitter = splitter
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.min_samples_split = min_samples_split
        self.min_deaths_leaf = min_deaths_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_depth = max_depth
        self.max_leaf_nodes = max_leaf_nodes
        self.categorical = categorical
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.low_memory = low_memory

    def fit(
        self, X: Table, y: Any, sample_weight: ArrayLike | None = None, check_input: bool = True
    ) -> Self:
        if self.splitter not in ("best", "random"):
            raise ValueError(f"splitter must be 'best' or 'random', not {self.splitter!r}.")
        matrix = self._learn_encoding(X)
        n_rows, n_columns = matrix.shape
        weights = checked_weights(sample_weight, n_rows)
        seed = native_seed(self.random_state)
        self._grow(
            matrix,
            Outcome.for_training(y, n_rows),
            weights,
            _core.Resampler(n_rows, weights, 0, seed),
            n_cuts=None if self.splitter == "best" else 1,
            n_estimators=1,
            seed=seed,
            block_of_feature=[0] * n_columns,
            max_features=[features_tried(self.max_features, "max_features", n_columns)],
        )
        return self

    def predict(self, X: Table, check_input: bool = True) -> Floats:
        return super().predict(X)

    def predict_survival_function(  # type: ignore[override]
        self,
        X: Table,
        check_input: bool = True,
        return_array: bool = False,
        *,
        times: ArrayLike | None = None,
    ) -> Array:
        return self._predict_curves(X, return_array, times, "survival")

    def predict_cumulative_hazard_function(  # type: ignore[override]
        self,
        X: Table,
        check_input: bool = True,
        return_array: bool = False,
        *,
        times: ArrayLike | None = None,
    ) -> Array:
        return self._predict_curves(X, return_array, times, "hazard")

    def apply(self, X: Table, check_input: bool = True) -> Array:
        """The leaf that each row reaches."""
        return self._leaves(X)[:, 0]

    def decision_path(self, X: Table, check_input: bool = True) -> sparse.csr_matrix:
        """Rows x nodes, with 1 where the row passes."""
        return self._paths(X)
