"""A validated cohort: clinical variables, genes and outcomes, joined by patient id."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survrelief._types import Array, Flags, Floats, Indices
from survrelief.data.cells import without_missing
from survrelief.data.events import COMPETING, EVENT, Outcomes, read_outcomes
from survrelief.data.options import CohortOptions
from survrelief.data.predictors import typed_column
from survrelief.data.tables import Matrix, TextTable, read_matrix, read_table
from survrelief.errors import DataError, listing
from survrelief.outcome import Surv, censored_at


@dataclass(frozen=True)
class Cohort:
    """Patients are in order of id and genes in order of name, whatever their order in the files."""

    clinical: pd.DataFrame
    """Indexed by id. Numeric columns are floats and nominal ones categories."""
    genes: Array
    gene_names: Array
    time: Floats
    event: Flags
    competing: Flags
    """Patients whose follow-up a competing event ended. They count as censored."""
    status_values: dict[str, list[str]]
    excluded: pd.DataFrame
    """The ``id`` of each patient left out, and the ``reason``."""
    notes: tuple[str, ...]
    options: CohortOptions
    source: TextTable
    """These patients' rows of the clinical file, without the outcome columns."""

    def __len__(self) -> int:
        return len(self.time)

    @property
    def ids(self) -> Array:
        return self.clinical.index.to_numpy(dtype=object)

    @property
    def X(self) -> pd.DataFrame:
        """Clinical columns, then genes."""
        return self.features(np.arange(len(self)))

    @property
    def y(self) -> Array:
        return Surv.from_arrays(self.event, self.time)

    def features(self, rows: Indices, genes: Indices | slice = slice(None)) -> pd.DataFrame:
        clinical = self.clinical.iloc[rows]
        values = self.genes[:, genes][rows]
        expression = pd.DataFrame(values, clinical.index, self.gene_names[genes], copy=False)
        return pd.concat([clinical, expression], axis="columns")

    def outcome(self, rows: Indices, horizon: float) -> Array:
        """The survival ``y`` of some patients, censored at the horizon."""
        time, event = censored_at(self.time[rows], self.event[rows], horizon)
        return Surv.from_arrays(event, time)

    def column(self, name: str, wanted_by: str) -> pd.Series:
        """Any column of the clinical file but the outcome, typed as a predictor would be."""
        return _typed(self.source, self.source.find(name, wanted_by), self.options)

    def describe(self) -> dict[str, Any]:
        """The facts that every run reports."""
        return {
            "n_patients": len(self),
            "n_events": int(self.event.sum()),
            "n_genes": len(self.gene_names),
            "n_competing": int(self.competing.sum()),
            "n_excluded": len(self.excluded),
            "excluded": self.excluded["reason"].value_counts().sort_index().to_dict(),
            "status_values": self.status_values,
            "clinical": [_describe_column(column) for _, column in self.clinical.items()],
            "notes": list(self.notes),
        }

    def fingerprint(self) -> str:
        """A hash of everything that results depend on."""
        digest = hashlib.sha256((self.clinical.to_csv() + self.source.cells.to_csv()).encode())
        digest.update("\0".join(self.gene_names).encode())
        for array in (self.genes, self.time, self.event, self.competing):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def _describe_column(column: pd.Series) -> dict[str, Any]:
    facts = {"name": column.name, "n_missing": int(column.isna().sum())}
    if isinstance(column.dtype, pd.CategoricalDtype):
        return facts | {"type": "nominal", "levels": column.value_counts(sort=False).to_dict()}
    quartiles = column.dropna().quantile([0, 0.25, 0.5, 0.75, 1]).dropna().tolist()
    return facts | {"type": "numeric", "quartiles": quartiles}


def read_cohort(
    clinical_file: str | os.PathLike[str],
    expression_file: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Cohort:
    """Read, check and join a clinical table and an expression matrix.

    The options are those of ``survrelief study``, with underscores: ``time``, ``event`` and
    ``clinical`` are required. Raises `DataError` for input that could be misread.
    """
    files = {"clinical_file": clinical_file, "expression_file": expression_file}
    return cohort_from(CohortOptions.checked(files | options))


def cohort_from(options: CohortOptions) -> Cohort:
    if options.clinical_file is None:
        raise DataError(
            "Name the clinical table, as the first argument or as clinical_file in the config."
        )
    table = _indexed_by_id(read_table(options.clinical_file), options)
    outcomes, outcome_columns = _outcomes(table, options)
    predictors = _predictor_names(table, options, outcome_columns)
    ids = table.cells.index
    expression = _expression(options.expression_file, table, outcome_columns)

    reasons = pd.Series(None, index=ids, dtype=object)
    reasons[~ids.isin(expression.row_names)] = "not in the expression file"
    reasons[outcomes.time.isna() | outcomes.kind.isna()] = "no outcome"
    strangers = pd.Series(
        "not in the clinical file", pd.Index(expression.row_names).difference(ids), dtype=object
    )
    kept = ids[reasons.isna()]
    excluded = pd.concat([reasons.dropna(), strangers]).sort_index()
    if not (outcomes.kind[kept] == EVENT).any():
        raise DataError(
            f"None of the {len(kept)} usable patients in {table.name} has an event. Check --event"
            " and --event-values."
        )

    for name in options.categorical:
        table.find(name, "--categorical")
    source = TextTable(table.name, table.cells.loc[kept].drop(columns=outcome_columns))
    clinical = pd.DataFrame(
        {name: _typed(source, name, options) for name in predictors}, index=kept
    )
    order = np.argsort(expression.column_names)
    genes = expression.values[np.ix_(pd.Index(expression.row_names).get_indexer(kept), order)]
    gene_names = expression.column_names[order]
    if np.isinf(genes).any():
        patient, gene = np.argwhere(np.isinf(genes))[0]
        raise DataError(
            f"Gene {gene_names[gene]!r} in {expression.name} is {genes[patient, gene]} for patient "
            f"{kept[patient]!r}. If that is log(0), use log(x + 1), or leave the cell empty."
        )
    if not predictors and not len(gene_names):
        raise DataError(
            "There is nothing to predict from: name clinical columns or an expression file."
        )
    shared = pd.Index(gene_names).isin(predictors)
    notes = (
        [f"Genes named like a clinical column are marked '(gene)': {listing(gene_names[shared])}."]
        if shared.any()
        else []
    )
    gene_names[shared] += " (gene)"
    return Cohort(
        clinical,
        genes,
        gene_names,
        outcomes.time[kept].to_numpy(dtype=float),
        (outcomes.kind[kept] == EVENT).to_numpy(dtype=bool),
        (outcomes.kind[kept] == COMPETING).to_numpy(dtype=bool),
        outcomes.meanings,
        pd.DataFrame({"id": excluded.index, "reason": excluded.to_numpy()}),
        tuple(notes),
        options,
        source,
    )


def _column(table: TextTable, name: str, options: CohortOptions) -> pd.Series:
    return without_missing(table.cells[name], options.missing_values)


def _typed(table: TextTable, name: str, options: CohortOptions) -> pd.Series:
    is_categorical = name.casefold() in map(str.casefold, options.categorical)
    return typed_column(table.name, _column(table, name, options), is_categorical)


def _refuse_repeats(file: str, kind: str, names: Array) -> None:
    index = pd.Index(names)
    if not index.is_unique:
        raise DataError(
            f"{file} holds the {kind} {listing(index[index.duplicated()].unique())} more than once."
        )


def _indexed_by_id(table: TextTable, options: CohortOptions) -> TextTable:
    cells = table.cells
    ids = cells[table.find(options.id, "--id")] if options.id else cells.iloc[:, 0]
    if (ids == "").any():
        raise DataError(
            f"Column {ids.name!r} of {table.name} has no id in data row {np.argmax(ids == '') + 1}."
        )
    _refuse_repeats(table.name, "patient", ids.to_numpy())
    return TextTable(
        table.name, cells.set_axis(pd.Index(ids, dtype=object, name=ids.name)).sort_index()
    )


def _outcomes(table: TextTable, options: CohortOptions) -> tuple[Outcomes, list[str]]:
    if options.time is None or options.event is None:
        raise DataError(
            "Name the follow-up time with --time and the status with --event. "
            f"The columns of {table.name} are {listing(table.cells.columns, 60)}."
        )
    names = [table.find(options.time, "--time"), table.find(options.event, "--event")]
    if options.censored_time:
        names.append(table.find(options.censored_time, "--censored-time"))
    time, status, *second = (_column(table, name, options) for name in names)
    return read_outcomes(table.name, time, status, second[0] if second else None, options), names


def _predictor_names(
    table: TextTable, options: CohortOptions, outcome_columns: list[str]
) -> list[str]:
    if options.clinical is None:
        others = [
            c for c in table.cells.columns if c not in (*outcome_columns, table.cells.index.name)
        ]
        raise DataError(
            "Name the clinical predictors, or use --clinical none for genes only. Leave out every"
            " other "
            "outcome, such as vital status or time to relapse: it would leak the answer. "
            f'The candidates in {table.name} are:\n--clinical "{",".join(others)}"'
        )
    if [name.casefold() for name in options.clinical] == ["none"]:
        return []
    names = list(dict.fromkeys(table.find(name, "--clinical") for name in options.clinical))
    if leaks := [name for name in names if name in outcome_columns]:
        raise DataError(
            f"{listing(leaks)} in {table.name} is the outcome, so it cannot be in --clinical."
        )
    return names


def _expression(path: Path | None, table: TextTable, outcome_columns: list[str]) -> Matrix:
    ids = table.cells.index
    if path is None:
        return Matrix(
            "", ids.to_numpy(), np.empty(0, dtype=object), np.empty((len(ids), 0), np.float32)
        )
    matrix = read_matrix(path)
    if not ids.isin(matrix.row_names).any():
        raise DataError(
            f"No patient is in both files. {table.name} has {listing(ids, 3)}; {matrix.name} has "
            f"{listing(matrix.row_names, 3)}. Name the id column with --id."
        )
    _refuse_repeats(matrix.name, "patient", matrix.row_names)
    _refuse_repeats(matrix.name, "gene", matrix.column_names)
    if leaks := [name for name in outcome_columns if name in matrix.column_names]:
        raise DataError(
            f"{matrix.name} holds the outcome {listing(leaks)} among its genes. Remove it."
        )
    return matrix
