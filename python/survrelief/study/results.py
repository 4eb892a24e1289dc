"""A study's results, and their files."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from survrelief.errors import DataError

FORMAT_VERSION = 1

# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
_FORMULA = re.compile(r"^(?='*[=+\-@\t\r])(?![+-]?\d+(?:\.\d+)?$)")
_QUOTED_FORMULA = re.compile(r"^'(?='*[=+\-@\t\r])")


@dataclass(frozen=True)
class StudyResult:
    summary: dict[str, Any]
    """The content of ``summary.json``."""
    tables: dict[str, pd.DataFrame]
    """The content of each CSV file, by its name without the ending."""

    @property
    def scores(self) -> pd.DataFrame:
        return self.tables["scores"]

    @property
    def predictions(self) -> pd.DataFrame:
        return self.tables["predictions"]

    def save(self, folder: Path) -> None:
        """Write the tables, and last the summary that lists them."""
        for name, table in self.tables.items():
            write_csv(table, folder / f"{name}.csv")
        text_columns = {name: _text_columns(table) for name, table in self.tables.items()}
        summary = {"format_version": FORMAT_VERSION} | self.summary | {"tables": text_columns}
        write_atomically(
            folder / "summary.json", json.dumps(plain(summary), indent=2).encode() + b"\n"
        )

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """Open a run folder written by this release or an earlier one."""
        try:
            summary = json.loads(Path(folder, "summary.json").read_bytes())
            if summary.pop("format_version") > FORMAT_VERSION:
                raise ValueError("a newer survrelief wrote it, so upgrade to open it")
            tables = {
                name: _read_csv(Path(folder, f"{Path(name).name}.csv"), text_columns)
                for name, text_columns in summary.pop("tables").items()
            }
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise DataError(f"Cannot open the run in {folder}: {error}.") from None
        return cls(summary, tables)


def plain(value: Any) -> Any:
    """The value in JSON's own types; a number that is not finite becomes null."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not np.isfinite(value) else value


def write_atomically(path: Path, content: bytes) -> None:
    """A reader, or a crash, sees the old file or the whole new one."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _text_columns(table: pd.DataFrame) -> list[str]:
    return [name for name, dtype in table.dtypes.items() if dtype.kind not in "biuf"]


def _substituted(
    table: pd.DataFrame, columns: list[str], pattern: re.Pattern[str], by: str
) -> pd.DataFrame:
    changed = table.copy()
    for name in columns:
        cells = table[name].astype(object)
        changed[name] = cells.map(
            {cell: pattern.sub(by, str(cell)) for cell in cells.dropna().unique()}
        )
    return changed.rename(columns=lambda name: pattern.sub(by, name))


def write_csv(table: pd.DataFrame, path: Path) -> None:
    safe = _substituted(table, _text_columns(table), _FORMULA, "'")
    write_atomically(path, safe.to_csv(index=False, lineterminator="\n").encode())


def _read_csv(path: Path, text_columns: list[str]) -> pd.DataFrame:
    written = [_FORMULA.sub("'", name) for name in text_columns]
    table = pd.read_csv(
        path,
        dtype=dict.fromkeys(written, object),
        keep_default_na=False,
        na_values=[""],
        float_precision="round_trip",
    )
    return _substituted(table, written, _QUOTED_FORMULA, "")
