"""A study's results, and their files."""

import csv
import json
import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from survrelief.base.errors import DataError
from survrelief.base.files import write_if_absent
from survrelief.base.records import Json, Tables
from survrelief.base.types import Floats
from survrelief.models.design import chunks
from survrelief.prediction.model import StudyModel
from survrelief.storage import model_files
from survrelief.storage.archive import FORMAT_VERSION

# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
_FORMULA = re.compile(r"^(?='*[=+\-@\t\r])(?![+-]?\d+(?:\.\d+)?$)")
_QUOTED_FORMULA = re.compile(r"^'(?='*[=+\-@\t\r])")
_MANY_ROWS = 10_000
"""From so many, a table's cells are joined here, which takes a fraction of pandas' time."""
_NUMBERS = TypeAdapter(list[float])
_LEAST_PLAIN, _MOST_PLAIN = 1e-4, 1e15
"""Between these sizes, no number is written with an exponent."""


@dataclass(frozen=True, repr=False)
class Run:
    summary: Json
    """The content of ``summary.json``."""
    tables: Tables
    """The content of each CSV file, by its name without the ending."""
    models: dict[str, StudyModel] = field(default_factory=dict)
    """Likewise for each safetensors file: ``model``, ``signature_model`` and ``formula_model``."""

    @property
    def scores(self) -> pd.DataFrame:
        return self.tables["scores"]

    @property
    def predictions(self) -> pd.DataFrame:
        return self.tables["predictions"]

    def save(self, folder: Path) -> None:
        """Write the tables and models, and last the summary that lists them. A file that is
        already there is kept."""
        for name, table in self.tables.items():
            write_if_absent(folder / f"{name}.csv", csv_content(table))
        for name, model in self.models.items():
            if not (path := folder / f"{name}.safetensors").exists():
                model_files.save(model, path)
        model_files.save_companions(self.models.values(), folder)
        write_if_absent(folder / "summary.json", self.summary_content())

    def summary_content(self) -> bytes:
        text_columns = {name: _text_columns(table) for name, table in self.tables.items()}
        summary = (
            {"format_version": FORMAT_VERSION}
            | self.summary
            | {"tables": text_columns, "models": list(self.models)}
        )
        return json.dumps(plain(summary), indent=2).encode() + b"\n"

    @classmethod
    def load(cls, folder: str | os.PathLike[str], only: Collection[str] | None = None) -> Self:
        """Open a run folder written by this release or an earlier one. ``only`` names the tables
        and models to read, if not all."""
        try:
            summary = json.loads(Path(folder, "summary.json").read_bytes())
            if summary.pop("format_version") > FORMAT_VERSION:
                raise ValueError("a newer survrelief wrote it, so upgrade to open it")
            tables = {
                name: _read_csv(Path(folder, f"{Path(name).name}.csv"), text_columns)
                for name, text_columns in summary.pop("tables").items()
                if only is None or name in only
            }
            models = {
                name: model_files.load(Path(folder, f"{Path(name).name}.safetensors"))
                for name in summary.pop("models")
                if only is None or name in only
            }
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise DataError(f"Cannot open the run in {folder}: {error}.") from None
        return cls(summary, tables, models)


def plain(value: Any) -> Any:
    """The value in JSON's own types; a number that is not finite becomes null."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not np.isfinite(value) else value


def _text_columns(table: pd.DataFrame) -> list[str]:
    return [name for name, dtype in table.dtypes.items() if dtype.kind not in "biuf"]


def _substituted(
    table: pd.DataFrame, columns: list[str], pattern: re.Pattern[str], by: str
) -> pd.DataFrame:
    changed = table.copy()
    for name in columns:
        cells = table[name].astype(object)
        distinct = cells.dropna().unique().tolist()
        if set(map(type, distinct)) - {str} or any(map(pattern.match, distinct)):
            cells = cells.map({cell: pattern.sub(by, str(cell)) for cell in distinct})
        changed[name] = cells
    return changed.rename(columns=lambda name: pattern.sub(by, name))


def csv_content(table: pd.DataFrame) -> bytes:
    safe = _substituted(table, _text_columns(table), _FORMULA, "'")
    safe = safe.astype({name: "Int64" for name, column in safe.items() if _is_count(column)})
    if len(safe) < _MANY_ROWS or safe.shape[1] < 2:
        return safe.to_csv(index=False, lineterminator="\n").encode()
    header = safe[:0].to_csv(index=False, lineterminator="\n").encode()
    return b"".join([header, *(_csv_rows(safe.iloc[rows]) for rows in chunks(*safe.shape))])


def _csv_rows(table: pd.DataFrame) -> bytes:
    columns = [_cell_texts(column) for _, column in table.items()]
    return ("\n".join(map(",".join, zip(*columns, strict=True))) + "\n").encode()


def _is_count(column: pd.Series) -> bool:
    """Whether only its gaps make a column of whole numbers one of floats. They do so again when it
    is read, so it needs no decimal points."""
    if column.dtype != np.float64 or not column.hasnans:
        return False
    numbers = column.dropna().to_numpy()
    return bool(np.all((np.abs(numbers) < _MOST_PLAIN) & (numbers == numbers.round())))


def _cell_texts(column: pd.Series) -> list[str]:
    """As pandas writes them, but each distinct one only once, since many columns repeat a few."""
    if column.dtype == np.float64:
        codes, bits = pd.factorize(column.to_numpy().view(np.int64))  # -0.0 stays apart from 0.0.
        texts = _number_texts(bits.view(np.float64))
    else:
        codes, values = pd.factorize(column)
        lines: list[str] = []
        writer = csv.writer(SimpleNamespace(write=lines.append), lineterminator="\n")
        writer.writerows((str(value), "") for value in values.to_numpy())
        texts = [*(line.removesuffix(",\n") for line in lines), ""]  # A gap has the code -1.
    return np.array(texts, dtype=object)[codes].tolist()


def _number_texts(numbers: Floats) -> list[str]:
    """As `repr` gives them, and empty for NaN. Pydantic finds the same digits several times as
    fast, but has its own way with exponents."""
    texts = _NUMBERS.dump_json(numbers.tolist()).decode()[1:-1].split(",")
    is_plain = (np.abs(numbers) >= _LEAST_PLAIN) & (np.abs(numbers) < _MOST_PLAIN)
    for place in np.flatnonzero(~is_plain).tolist():
        texts[place] = "" if np.isnan(numbers[place]) else repr(float(numbers[place]))
    return texts


def _read_csv(path: Path, text_columns: list[str]) -> pd.DataFrame:
    written = [_FORMULA.sub("'", name) for name in text_columns]
    table = pd.read_csv(
        path,
        dtype=dict.fromkeys(written, object),
        keep_default_na=False,
        na_values=[""],
    )
    return _substituted(table, written, _QUOTED_FORMULA, "")
