"""From an array or DataFrame to the numeric matrix that the core reads."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from survrelief import _core
from survrelief.base import limits
from survrelief.base.errors import DataError, UnseenLevelWarning, listing, warn
from survrelief.base.saved_state import saved
from survrelief.base.threads import thread_count
from survrelief.base.types import Array, Columns, Flags, Floats, Table
from survrelief.models.gene_space import BlocksBeside, BlockTable
from survrelief.models.lazy_matrix import Matrix

_NATIVE_TYPES = (np.float64, np.float32, np.int8, np.int64)
"""The core reads these without a copy."""
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_LABELS = {"string", "boolean", "categorical"}
"""The kinds of column, as pandas' ``infer_dtype`` names them, that are numeric and nominal."""

_MOST_NUMBERED_LEVELS = 10
_MOST_NUMBERED_SHARE = 0.8
"""A text column is a measurement that was read wrongly, and no set of codes, if the labels that
are numbers exceed both this count and this share."""
_SAMPLE_ROWS = 64
"""Enough rows to rule out nearly every column that needs no offset."""
_LARGEST_OFFSET = 2**12
"""In units of a column's range. The core's single precision leaves a column that is further from
zero fewer than 4,096 distinct values."""


@saved("encoding", "is_nominal levels offsets numbered_names")
@dataclass(frozen=True, eq=False)
class Encoding:
    """Which columns are nominal, and the labels behind their codes 0, 1, 2, ..."""

    is_nominal: Flags
    levels: dict[int, list[Any]]
    offsets: dict[int, float]
    """What is subtracted from each column that lies far from zero, such as a time stamp."""
    numbered_names: list[str]
    """A DataFrame's column names if they are not text, which scikit-learn does not check."""

    @property
    def n_levels(self) -> Array:
        """By column; 0 for a numeric one."""
        counts = np.zeros(len(self.is_nominal), dtype=np.int32)
        counts[list(self.levels)] = [len(labels) for labels in self.levels.values()]
        return counts


@saved(None, "n_features_in_ encoding_", optional="feature_names_in_")
class TableEstimator(BaseEstimator):
    """An estimator of mixed tables. Text, boolean and categorical columns are nominal, as are
    those named in ``categorical``; NaN is missing."""

    categorical: Columns
    n_jobs: int | None

    def _learn_encoding(
        self, X: Table, code_numbers: bool = True, also_nominal: Columns = None
    ) -> Array:
        """Record the columns of ``X`` and return its matrix.

        Without ``code_numbers``, nominal columns of numbers keep their values: a selector only asks
        whether two are equal. ``also_nominal`` adds to ``categorical``, as a strata column does.
        """
        if isinstance(X, BlockTable):
            return self._learn_block_encoding(X, also_nominal)
        table = _as_table(X, allow_labels=self.categorical is not None or also_nominal is not None)
        validate_data(self, X if hasattr(X, "columns") else table, skip_check_array=True)
        names = table.columns if isinstance(table, pd.DataFrame) else None
        is_named = np.zeros(table.shape[1], dtype=bool)
        is_named[column_positions(self.categorical, names, table.shape[1], "categorical")] = True
        is_named[column_positions(also_nominal, names, table.shape[1], "A parameter")] = True
        has_labels = _label_columns(table, is_named)
        coded = np.flatnonzero(has_labels | (is_named & code_numbers))
        levels = {j: _ordered_labels(_column(table, j)) for j in coded.tolist()}
        for j in np.flatnonzero(has_labels & ~is_named).tolist():
            _refuse_numbers_as_text(_column(table, j), levels[j])
        unchecked_names = [] if names is None or hasattr(self, "feature_names_in_") else names
        self.encoding_ = Encoding(
            is_named | has_labels,
            levels,
            _offsets(table, is_named | has_labels),
            list(map(str, unchecked_names)),
        )
        return _matrix(table, self.encoding_, self.n_jobs)

    def _learn_block_encoding(self, X: BlockTable, also_nominal: Columns) -> Array:
        """The same for a `BlockTable`, in which only the clinical columns need encoding."""
        self.encoding_ = Encoding(np.empty(0, bool), {}, {}, [])
        if X.clinical.size:
            self._learn_encoding(X.clinical, also_nominal=also_nominal)
        self.feature_names_in_ = X.columns
        self.n_features_in_ = len(X.columns)
        is_nominal = np.pad(self.encoding_.is_nominal, (0, len(X.columns) - X.clinical.shape[1]))
        self.encoding_ = replace(self.encoding_, is_nominal=is_nominal)
        return self._training_matrix(X)

    def _training_matrix(self, X: BlockTable) -> Any:
        """An estimator that reads only some columns of it may leave it lazy."""
        return self._block_matrix(X)

    def _lazy_matrix(self, X: BlockTable) -> Matrix:
        table = X.clinical
        clinical = _matrix(table, self.encoding_, 1) if table.size else np.empty(table.shape)
        return BlocksBeside(clinical, list(X.blocks.values())) if X.blocks else clinical

    def _block_matrix(self, X: BlockTable) -> Array:
        if self.encoding_ not in X.matrices:
            X.matrices[self.encoding_] = np.asarray(self._lazy_matrix(X))
        return X.matrices[self.encoding_]

    def _encode(self, X: Table) -> Array:
        """The matrix of new rows, whose columns must be those of training."""
        check_is_fitted(self)
        if isinstance(X, BlockTable):
            return self._block_matrix(X)
        table = _as_table(X, allow_labels=bool(self.encoding_.levels))
        validate_data(
            self, X if hasattr(X, "columns") else table, skip_check_array=True, reset=False
        )
        trained_names = self.encoding_.numbered_names
        if trained_names and hasattr(X, "columns") and list(map(str, X.columns)) != trained_names:
            raise DataError(
                f"X has the columns {listing(X.columns)}, but training had"
                f" {listing(trained_names)}. They must be the same, in the same order."
            )
        return _matrix(table, self.encoding_, self.n_jobs)

    def check_state(self) -> None:
        """Raise unless the fitted attributes agree with each other. Loading calls this."""
        n_columns = self.n_features_in_
        encoding = self.encoding_
        names = self._column_names()
        # Building the set also raises if a name or a level is not hashable.
        labels = {*names, *encoding.numbered_names, *chain(*encoding.levels.values())}
        if not isinstance(encoding.numbered_names, list) or len(labels) < n_columns:
            raise ValueError("its columns have no usable names")
        sizes_agree = len(encoding.n_levels) == n_columns == len(names)
        positions = [*encoding.levels, *encoding.offsets]
        if not sizes_agree or not all(0 <= j < n_columns for j in positions):
            raise ValueError("its columns do not match their encoding")

    def _column_names(self) -> Array:
        """Those of training, or x0, x1, ... if it had none."""
        if hasattr(self, "feature_names_in_"):
            return self.feature_names_in_
        return np.char.add("x", np.arange(self.n_features_in_).astype(str)).astype(object)

    def _positions(self, columns: Columns, argument: str) -> Array:
        names = getattr(self, "feature_names_in_", None)
        return column_positions(columns, names, self.n_features_in_, argument)

    def _mask(self, columns: Columns, argument: str) -> Flags:
        is_named = np.zeros(self.n_features_in_, dtype=bool)
        is_named[self._positions(columns, argument)] = True
        return is_named

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags


def encode_levels(table: pd.DataFrame) -> tuple[Floats, Array]:
    """A cohort's clinical table as numbers, and each column's number of levels (0 if numeric).

    Codes follow the declared categories, so that every fold has the same ones.
    """
    is_nominal = ~_is_plain_number(table).astype(bool)
    levels = {j: list(table.iloc[:, j].cat.categories) for j in np.flatnonzero(is_nominal).tolist()}
    encoding = Encoding(is_nominal, levels, {}, [])
    matrix = _matrix(table, encoding, 1) if table.size else np.empty(table.shape)
    return np.array(matrix, dtype=float, order="C"), encoding.n_levels


def beside_genes(clinical: Floats, genes: Array) -> Array:
    """One float32 matrix, in which a column that lies far from zero keeps its precision."""
    offsets = np.where(_is_far_from_zero(clinical), np.fmin.reduce(clinical), 0)
    return np.concatenate([clinical - offsets, genes], axis=1, dtype=np.float32)


def column_positions(columns: Columns, names: Any, n_columns: int, argument: str) -> Array:
    """The positions of columns given by name, by position, by mask or as ``"all"``.

    ``argument`` is the parameter that gave them, for messages.
    """
    if isinstance(columns, str):
        if columns == "all":
            return np.arange(n_columns)
        columns = [columns]
    chosen = np.atleast_1d([] if columns is None else columns)
    if chosen.size == 0:
        return np.empty(0, dtype=np.intp)
    if chosen.dtype == bool and chosen.shape == (n_columns,):
        return np.flatnonzero(chosen)
    if chosen.dtype.kind in "iu":
        outside = chosen[(chosen < -n_columns) | (chosen >= n_columns)]
        if outside.size:
            raise DataError(f"{argument} names column {outside[0]}, but X has {n_columns} columns.")
        return pd.unique(chosen % n_columns)
    if names is None:
        raise DataError(f"{argument} holds {listing(chosen)}, but X has no column names.")
    positions = pd.Index(names).get_indexer_for(chosen)
    if (positions < 0).any():
        absent = chosen[~np.isin(chosen, names)]
        raise DataError(f"{argument} names {listing(absent)}, which X does not have.")
    return pd.unique(positions)


def _as_table(X: Table, allow_labels: bool) -> Table:
    """A DataFrame or a numeric array, from anything that an estimator accepts as ``X``."""
    if isinstance(X, pd.DataFrame):
        if 0 in X.shape:
            raise DataError(f"X needs at least one row and one column, but has shape {X.shape}.")
        return X
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind == "f":
        return X
    if hasattr(X, "schema") and hasattr(X, "to_dict"):
        return _as_table(_from_polars(X), allow_labels)
    if sparse.issparse(X):
        limits.require_memory(8 * X.shape[0] * X.shape[1], "Making this sparse X dense")
        X = X.toarray()
    array = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    if array.dtype.kind in "OUS":
        return pd.DataFrame(array) if allow_labels else array.astype(float)
    return array


def _from_polars(frame: Any) -> pd.DataFrame:
    """Columns keep their types, and an ``Enum`` the order of its levels."""
    columns = frame.to_dict(as_series=False)
    for name, dtype in frame.schema.items():
        if type(dtype).__name__ == "Enum":
            columns[name] = pd.Categorical(columns[name], list(dtype.categories))
    return pd.DataFrame(columns)


def _column(table: Table, position: int) -> pd.Series:
    if isinstance(table, pd.DataFrame):
        return table.iloc[:, position]
    native = table.dtype.newbyteorder("=")  # pandas takes no other byte order.
    return pd.Series(table[:, position].astype(native, copy=False), name=int(position))


def _is_plain_number(table: pd.DataFrame) -> Flags:
    """Which columns have a numeric type."""
    return np.array([dtype.kind in "fiu" for dtype in table.dtypes.to_numpy()])


def _label_columns(table: Table, is_named: Flags) -> Flags:
    """Which columns hold labels and not numbers."""
    has_labels = np.zeros(table.shape[1], dtype=bool)
    if not isinstance(table, pd.DataFrame):
        return has_labels
    for j in np.flatnonzero(~_is_plain_number(table)):
        kind = pd.api.types.infer_dtype(table.iloc[:, j], skipna=True)
        if kind not in _NUMBERS | _LABELS and not is_named[j]:
            raise DataError(
                f"Column {table.columns[j]!r} holds {kind} values, not only numbers or only text. "
                "Convert it to numbers, or name it in `categorical`."
            )
        has_labels[j] = kind not in _NUMBERS
    return has_labels


def _refuse_numbers_as_text(column: pd.Series, labels: list[Any]) -> None:
    numbers = pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce")
    is_text = not isinstance(column.dtype, pd.CategoricalDtype)
    if is_text and numbers.count() > max(_MOST_NUMBERED_LEVELS, _MOST_NUMBERED_SHARE * len(labels)):
        raise DataError(
            f"Column {column.name!r} holds numbers as text, such as {listing(labels, 3)}. Convert"
            " it with pandas.to_numeric, or name it in `categorical` if they are codes."
        )


def _offsets(table: Table, is_nominal: Flags) -> dict[int, float]:
    """`Encoding.offsets`. A sample of the rows shows which columns to read in full. A column in
    single precision has nothing left to lose, and gets none."""
    step = 1 + len(table) // _SAMPLE_ROWS
    if isinstance(table, pd.DataFrame):
        is_double = np.array([dtype != np.float32 for dtype in table.dtypes.to_numpy()])
        columns = np.flatnonzero(is_double & ~is_nominal)
        sample = table.iloc[::step, columns].to_numpy(dtype=float, na_value=np.nan)
    else:
        columns = np.flatnonzero(~is_nominal & (table.itemsize > 4 or table.dtype.kind != "f"))
        sample = table[::step, columns].astype(float)
    offsets = {}
    for j in columns[_is_far_from_zero(sample)].tolist():
        values = _column(table, j).to_numpy(dtype=float, na_value=np.nan)
        if _is_far_from_zero(values) and np.nanmax(values) > np.nanmin(values):
            offsets[j] = _round_middle(np.nanmin(values), np.nanmax(values))
    return offsets


def _round_middle(low: float, high: float) -> float:
    """The middle of a range, rounded to the first power of two above its width.

    It is saved with the model, so it must give away no patient's value.
    """
    step = 2.0 ** np.ceil(np.log2(high - low))
    return float(step * np.round((low + (high - low) / 2) / step))


def _is_far_from_zero(values: Array) -> Flags:
    low = np.fmin.reduce(values)
    high = np.fmax.reduce(values)
    with np.errstate(invalid="ignore", over="ignore"):
        return np.abs(low) > _LARGEST_OFFSET * (high - low)


def _ordered_labels(column: pd.Series) -> list[Any]:
    """A column's distinct labels: in their declared order if they have one, and else sorted."""
    is_declared = isinstance(column.dtype, pd.CategoricalDtype)
    if is_declared:
        codes = np.unique(column.array.codes)
        distinct = column.dtype.categories[codes[codes >= 0]]
    else:
        distinct = column.dropna().unique()
    labels = [v.item() if isinstance(v, np.generic) else v for v in distinct.tolist()]
    if is_declared:
        return labels
    return sorted(labels, key=lambda v: (0, v) if isinstance(v, int | float) else (1, str(v)))


def _codes(column: pd.Series, labels: list[Any]) -> Array:
    """Each value's position among the ``labels``; NaN if it is missing or not among them."""
    if pd.api.types.is_float_dtype(column) and np.isinf(column).any():
        return column.to_numpy(dtype=float, na_value=np.nan)  # Refused with the other infinities.
    positions, distinct = pd.factorize(column)
    code_of = {label: code for code, label in enumerate(labels)}
    unseen = [label for label in distinct if label not in code_of]
    if unseen:
        problem = f"Column {column.name!r} holds {listing(unseen)}, which training never saw."
        warn(UnseenLevelWarning(f"{problem} They are treated as missing."), 5)
    codes = [code_of.get(label, np.nan) for label in distinct]
    return np.array([*codes, np.nan])[positions]  # A missing value has position -1.


def _matrix(table: Table, encoding: Encoding, n_jobs: int | None) -> Array:
    """Apply an encoding. The table is never changed, and is copied only if it must be."""
    levels = encoding.levels
    is_frame = isinstance(table, pd.DataFrame)
    matrix = _frame_numbers(table, levels) if is_frame else table
    for j, labels in levels.items():
        codes = _codes(_column(table, j), labels)
        if matrix is table and np.array_equal(codes, table[:, j], equal_nan=True):
            continue  # They are codes already, which spares a copy.
        if matrix is table:
            matrix = table.astype(np.result_type(table, np.float32))
        matrix[:, j] = codes
    if encoding.offsets:
        matrix = matrix.astype(float)
        matrix[:, list(encoding.offsets)] -= list(encoding.offsets.values())
    if matrix.dtype not in _NATIVE_TYPES or not matrix.flags.aligned:
        matrix = matrix.astype(np.float32 if matrix.itemsize <= 2 else np.float64)
    if _core.has_oversized_value(matrix, thread_count(n_jobs)):
        i, j = np.argwhere(np.abs(matrix) > np.finfo(np.float32).max)[0].tolist()
        row, column = (table.index[i], table.columns[j]) if is_frame else (i, j)
        raise DataError(
            f"Column {column!r} holds {matrix[i, j]} for sample {str(row)!r}. Values must be finite"
            " and below 3e38 in size; for log(0), use log(x + 1) or mark it missing with NaN."
        )
    return matrix


def _frame_numbers(frame: pd.DataFrame, levels: dict[int, list[Any]]) -> Array:
    """A matrix with the frame's numeric columns filled in, and those in ``levels`` left unset."""
    types = set(frame.dtypes.to_numpy())
    if not levels and len(types) == 1 and next(iter(types)) in _NATIVE_TYPES:
        return frame.to_numpy()
    is_plain = _is_plain_number(frame)
    is_plain[list(levels)] = False
    plain = frame.iloc[:, np.flatnonzero(is_plain)]
    is_single = plain.shape[1] > 0 and set(plain.dtypes.to_numpy()) == {np.dtype(np.float32)}
    matrix = np.empty(frame.shape, dtype=np.float32 if is_single else np.float64, order="F")
    matrix[:, is_plain] = plain.to_numpy(dtype=matrix.dtype, na_value=np.nan)
    for j in np.flatnonzero(~is_plain):
        if j in levels:
            continue
        column = frame.iloc[:, j].astype(object)
        numbers = pd.to_numeric(column, errors="coerce")
        if (is_text := numbers.isna() & column.notna()).any():
            raise DataError(
                f"Column {column.name!r} was numeric in training, but holds "
                f"{column[is_text].iloc[0]!r} for sample {str(is_text.idxmax())!r}."
            )
        matrix[:, j] = numbers.to_numpy(dtype=float, na_value=np.nan)
    return matrix
