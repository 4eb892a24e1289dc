"""A validated cohort: clinical variables, genes and outcomes, joined by patient id."""

import hashlib
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survrelief._types import Array, Flags, Floats, Indices
from survrelief.data.cells import canonical
from survrelief.data.events import COMPETING, EVENT, Outcomes, read_outcomes
from survrelief.data.leaks import refuse_outcomes
from survrelief.data.options import CohortOptions, Scale
from survrelief.data.patients import read_patients
from survrelief.data.predictors import typed_column
from survrelief.data.tables import TextTable
from survrelief.errors import DataError, listing
from survrelief.outcome import Surv, censored_at

GENE_MARK = " (gene)"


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
    scale: Scale
    """That of the genes in their file. Here they are always on a log scale."""
    groups: Indices | None
    """Codes for the sets of rows that must share a fold."""
    n_genes_in_file: int = 0
    """Before ``--genes`` chose among them."""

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
        return typed_column(self.source, self.source.find(name, wanted_by), self.options)

    def describe(self) -> dict[str, Any]:
        """The facts that every run reports."""
        return {
            "n_patients": len(self),
            "n_events": int(self.event.sum()),
            "n_genes": len(self.gene_names),
            "n_groups": None if self.groups is None else int(self.groups.max()) + 1,
            "n_competing": int(self.competing.sum()),
            "n_excluded": len(self.excluded),
            "excluded": self.excluded["reason"].value_counts().sort_index().to_dict(),
            "status_values": self.status_values,
            "clinical": [_describe_column(column) for _, column in self.clinical.items()],
            "notes": list(self.notes),
        }

    def fingerprint(self) -> str:
        """A hash of the patients, predictors and outcomes."""
        digest = hashlib.sha256(self.clinical.to_csv(header=False).encode())
        digest.update(b"" if self.groups is None else self.groups.tobytes())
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
    named = [] if _is_none(options.clinical) else options.clinical or []
    patients = read_patients(
        options, [name for name in (options.time, options.event, *named, options.group) if name]
    )
    table = patients.table
    outcomes, outcome_columns = outcomes_of(table, options)
    predictors = _predictor_names(table, options, outcome_columns)
    has_genes, has_outcome = patients.matrix_row >= 0, outcomes.time.notna() & outcomes.kind.notna()
    kept = table.cells.index[has_genes & has_outcome]
    excluded = pd.concat(
        [
            patients.excluded,
            pd.Series("no outcome", table.cells.index[has_genes & ~has_outcome], dtype=object),
        ]
    ).sort_index(kind="stable")
    time, kind = (
        outcomes.time[kept].to_numpy(dtype=float),
        outcomes.kind[kept].to_numpy(dtype=object),
    )
    if not (kind == EVENT).any():
        raise DataError(
            f"None of the {len(kept)} usable patients in {table.name} has an event. Check --event"
            " and --event-values."
        )
    if len(time) > 1 and np.ptp(time) == 0:
        raise DataError(
            f"Column {options.time!r} of {table.name} is {time[0]:g} for every patient. Check"
            " --time."
        )
    patients.refuse_repeated_people(kept)

    for name in options.categorical:
        table.find(name, "--categorical")
    source = table.with_cells(table.cells.loc[kept].drop(columns=outcome_columns))
    # Predictors keep the spelling that the user gave them, whatever the header's letter case.
    clinical = pd.DataFrame(
        {given: typed_column(source, name, options) for name, given in predictors.items()},
        index=kept,
    )
    matrix, scale, notes = patients.expression(kept, options.expression_scale)
    gene_names = matrix.genes
    if not predictors and not len(gene_names):
        raise DataError(
            "There is nothing to predict from: name clinical columns or an expression file."
        )
    if leaks := pd.Index(gene_names).intersection(outcome_columns).tolist():
        raise DataError(
            f"{matrix.name} holds the outcome {listing(leaks)} among its genes. Remove it, or name"
            " the genes with --genes."
        )
    files = " or ".join(dict.fromkeys(filter(None, (table.name, matrix.name))))
    refuse_outcomes(
        files, clinical, matrix.values, gene_names, time, kind == EVENT, options.not_outcomes
    )
    if (is_shared := pd.Index(gene_names).isin(clinical.columns)).any():
        notes.append(
            f"Genes named like a clinical column are marked{GENE_MARK}:"
            f" {listing(gene_names[is_shared])}."
        )
        gene_names[is_shared] += GENE_MARK
    return Cohort(
        clinical,
        matrix.values,
        gene_names,
        time,
        kind == EVENT,
        kind == COMPETING,
        outcomes.meanings,
        pd.DataFrame({"id": excluded.index, "reason": excluded.to_numpy()}),
        (*patients.notes, *notes),
        options,
        source,
        scale,
        _groups(source, options),
        len(patients.matrix.genes),
    )


def _is_none(names: list[str] | None) -> bool:
    return [name.casefold() for name in names or []] == ["none"]


def _groups(table: TextTable, options: CohortOptions) -> Indices | None:
    if not options.group:
        return None
    labels = table.labels(table.find(options.group, "--group"), options)
    if labels.isna().any():
        raise DataError(
            f"Column {labels.name!r} of {table.name} (from --group) is missing for patient"
            f" {labels.isna().idxmax()!r}."
        )
    return pd.factorize(labels.map(canonical), sort=True)[0]


def outcomes_of(table: TextTable, options: CohortOptions) -> tuple[Outcomes, list[str]]:
    """The outcomes, and the columns that they came from."""
    if options.time is None or options.event is None:
        raise DataError(
            "Name the follow-up time with --time and the status with --event. The columns of"
            f" {table.name} are {listing(table.cells.columns, 60)}."
        )
    names = [table.find(options.time, "--time"), table.find(options.event, "--event")]
    if options.censored_time:
        names.append(table.find(options.censored_time, "--censored-time"))
    time, status, *second = (table.values(name, options) for name in names)
    return read_outcomes(table.name, time, status, second[0] if second else None, options), names


def _predictor_names(
    table: TextTable, options: CohortOptions, outcome_columns: list[str]
) -> dict[str, str]:
    """From the header's spelling to the user's."""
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
    if _is_none(options.clinical):
        return {}
    names = {table.find(name, "--clinical"): name for name in options.clinical}
    if leaks := [name for name in names if name in outcome_columns]:
        raise DataError(
            f"{listing(leaks)} in {table.name} is the outcome, so it cannot be in --clinical."
        )
    return names
