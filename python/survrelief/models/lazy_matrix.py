"""Matrices whose cells are computed when they are asked for, so that no whole copy is held."""

from abc import ABC, abstractmethod
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from survrelief.base.types import Array, Indices

Selection: TypeAlias = Indices | slice


class LazyMatrix(NDArrayOperatorsMixin, ABC):
    """Of float32. Indexing gives an array of just those cells, with two index arrays crossed as by
    `numpy.ix_`. Any other use by NumPy computes the whole matrix, and does not keep it."""

    shape: tuple[int, int]

    @abstractmethod
    def cells(self, rows: Selection, columns: Selection) -> Array: ...

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    def __getitem__(self, key: Any) -> Any:
        keys = key if isinstance(key, tuple) else (key, slice(None))
        cells = self.cells(*map(_selection, keys))
        return cells[tuple(0 if np.isscalar(part) else slice(None) for part in keys)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.cells(slice(None), slice(None)), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        arrays = (np.asarray(x) if isinstance(x, LazyMatrix) else x for x in inputs)
        return getattr(ufunc, method)(*arrays, **options)


Matrix: TypeAlias = Array | LazyMatrix


def _selection(key: Any) -> Selection:
    if isinstance(key, slice):
        return key
    places = np.ravel(key)
    return np.flatnonzero(places) if places.dtype == bool else places.astype(np.intp)


def take_columns(matrix: Matrix, columns: Selection) -> Array:
    """``matrix[:, columns]``, by the way that is quickest when rows are long."""
    if isinstance(matrix, LazyMatrix):
        return matrix.cells(slice(None), columns)
    if isinstance(columns, slice) or not matrix.flags.c_contiguous:  # Take would copy it whole.
        return matrix[:, columns]
    return np.take(matrix, columns, axis=1)
