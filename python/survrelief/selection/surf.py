"""SURF and MultiSURF: Relief with a radius in place of a number of neighbours."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from survrelief import _core
from survrelief.base.saved_state import saved
from survrelief.base.threads import thread_count
from survrelief.base.types import Columns, Floats, Table
from survrelief.selection.relief import WeightSelector, class_codes, numeric_response

_MOST_CLASSES = 10
"""A numeric ``y`` with more values is continuous."""
_SAME_CLASS = 0.5
"""Class codes are whole numbers, so two that differ by less are equal."""
_MOST_DISTANCES = 2**23
"""Held at once, which keeps memory linear in the rows. Beyond 2,900 rows each is computed twice."""


@saved("surf")
class SURF(WeightSelector):
    """SURF (Greene et al. 2009): a row's neighbours are all those nearer than the mean distance.

    A column's weight is its mean difference to each row's near misses, less that to its near hits.
    All other classes are misses alike. If ``y`` holds more than ten different numbers it is
    continuous, and rows within one standard deviation of each other are hits. Distances and missing
    values are as in `ReliefF`. skrebate's mean distance also counts each row's zero to itself,
    which can leave the rows of a wide table with no neighbours; this one does not.

    Parameters
    ----------
    star : bool
        Whether far rows count too, the other way round. That finds pure interactions more often,
        and main effects less often.
    n_features_to_select, categorical, n_jobs, categorical_features, categorical_threshold, verbose
        As in `ReliefF`.
    """

    _has_own_radius: ClassVar[bool] = False
    _is_always_star: ClassVar[bool] = False

    def __init__(
        self,
        n_features_to_select: int | float = 10,
        *,
        star: bool = False,
        categorical: Columns = None,
        n_jobs: int | None = None,
        categorical_features: Columns = None,
        categorical_threshold: int = 0,
        verbose: bool = False,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.star = star
        self.categorical = categorical
        self.n_jobs = n_jobs
        self.categorical_features = categorical_features
        self.categorical_threshold = categorical_threshold
        self.verbose = verbose

    def fit(self, X: Table, y: Any) -> Self:
        matrix = self._training_matrix(X)
        response, tolerance = _response(y, len(matrix))
        options = _core.SurfOptions(
            has_own_radius=self._has_own_radius,
            uses_far=bool(self.star or self._is_always_star),
            hit_tolerance=tolerance,
            most_distances=_MOST_DISTANCES,
        )
        n_threads = thread_count(self.n_jobs)
        self.feature_importances_ = _core.surf(
            matrix, self.encoding_.is_nominal, response, options, n_threads
        )
        return self


def _response(y: Any, n_rows: int) -> tuple[Floats, float]:
    """Numbers, and the difference under which two are a hit."""
    values = np.asarray(y)
    if values.dtype.kind in "fiu" and len(pd.unique(values.ravel())) > _MOST_CLASSES:
        response = numeric_response(y, n_rows)
        return response, float(response.std(ddof=1))
    return class_codes(y, n_rows).astype(float), _SAME_CLASS


@saved("multisurf")
class MultiSURF(SURF):
    """MultiSURF (Urbanowicz et al. 2018): each row's radius is its mean distance to the others less
    half their standard deviation. Parameters are as in `SURF`."""

    _has_own_radius = True


@saved("surf_star")
class SURFstar(SURF):
    """skrebate's name for ``SURF(star=True)``."""

    _is_always_star = True


@saved("multisurf_star")
class MultiSURFstar(MultiSURF):
    """skrebate's name for ``MultiSURF(star=True)``."""

    _is_always_star = True
