"""A Parquet file as a sheet."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survrelief._types import Array, Flags
from survrelief.data import limits
from survrelief.data.cells import as_numbers, missing_words, tidy
from survrelief.data.sources import reading
from survrelief.errors import DataError, missing_extra


class ParquetSheet:
    delimiter = ","

    def __init__(self, path: Path) -> None:
        if not find_spec("pyarrow"):
            raise missing_extra(f"Reading {path}", "pyarrow", "parquet")
        from pyarrow import ArrowException, parquet

        self.name = str(path)
        self.preamble: list[list[str]] = []
        try:
            with reading(self.name), path.open("rb") as file:
                about = parquet.read_metadata(file)
                limits.require_size(self.name, about.num_rows, about.num_columns)
                limits.require_memory(24 * about.num_rows * about.num_columns, f"Reading {path}")
                frame = pd.read_parquet(file)
        except ArrowException as error:
            raise DataError(f"Cannot read {path}: {error}.") from None
        if frame.empty:
            raise DataError(f"{path} holds no table.")
        is_row_number = frame.index.name is None and frame.index.dtype.kind == "i"
        index = frame.index.to_frame(index=False).set_axis(
            [name or "" for name in frame.index.names], axis="columns"
        )
        self._frame = (
            frame
            if is_row_number
            else pd.concat([index, frame.reset_index(drop=True)], axis="columns")
        )
        self.header = [tidy(str(name)) for name in self._frame.columns]
        self.sample = _as_text(self._frame[:5]).to_numpy().tolist()

    def text(self) -> pd.DataFrame:
        return _as_text(self._frame)

    def split(self, is_number: Flags) -> tuple[pd.DataFrame, Array]:
        labels = _as_text(self._frame.iloc[:, ~is_number]).set_axis(
            np.flatnonzero(~is_number).tolist(), axis="columns"
        )
        numbers = self._frame.iloc[:, is_number]
        for j in np.flatnonzero([dtype.kind not in "fiub" for dtype in numbers.dtypes]):
            cells = _as_text(numbers.iloc[:, [j]])[0]
            values = as_numbers(cells)
            if (is_word := values.isna() & ~cells.str.casefold().isin(missing_words())).any():
                row = is_word.argmax()
                raise DataError(
                    f"{self.name} holds {cells[row]!r} in row {labels.iloc[row, 0]!r}, column"
                    f" {numbers.columns[j]!r}, where a number should be."
                )
            numbers = numbers.assign(**{numbers.columns[j]: values.to_numpy()})
        with np.errstate(over="ignore"):
            return labels, numbers.to_numpy(dtype=np.float32, na_value=np.nan)


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    def spelled(cell: Any) -> str:
        return repr(cell).removesuffix(".0") if type(cell) is float else tidy(str(cell))

    cells = frame.astype(object).to_numpy(na_value="")
    return pd.DataFrame([[spelled(cell) for cell in row] for row in cells], dtype=object)
