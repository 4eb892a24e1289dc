"""Which rows must share a fold. A patient's rows always must."""

import numpy as np
import pandas as pd

from survrelief.base.errors import DataError
from survrelief.base.types import Indices
from survrelief.readers.cells import canonical
from survrelief.readers.checks.repeats import Repeats, patient_codes
from survrelief.readers.tables import TextTable

AUTO = "auto"
"""The value of ``--group`` that makes a group of each patient found."""


def patients_and_groups(
    table: TextTable, found: list[Repeats]
) -> tuple[Indices | None, Indices | None, tuple[str, ...]]:
    """Each row's patient and group as codes, each None if no two rows share one; and the names of
    the groups. Raises if one patient's rows would be in different groups.
    """
    options = table.options
    n_rows = len(table.cells)
    if options.waives("repeats"):
        found = [repeats for repeats in found if repeats.column == table.cells.index.name]
    patients = patient_codes(found, n_rows)
    labels = table.cells.index.to_series()
    if options.group == AUTO and not table.has(AUTO):
        groups = patients
    elif options.group:
        labels = _group_labels(table, options.group)
        groups = pd.factorize(labels.map(canonical), sort=True)[0]
    else:
        groups = np.arange(n_rows)
    for repeats in found:
        parted = repeats.pairs[groups[repeats.pairs[:, 0]] != groups[repeats.pairs[:, 1]]]
        if len(parted):
            raise _split_patient_error(table, repeats, parted)
    names = tuple(labels.groupby(groups).first())
    if len(names) == n_rows:
        return None, None, ()
    return None if patients.max() + 1 == n_rows else patients, groups, names


def _group_labels(table: TextTable, column: str) -> pd.Series:
    labels = table.labels(table.find(column, "--group"))
    if labels.isna().any():
        raise DataError(
            f"{table.where(str(labels.name))} (from --group) is missing for patient"
            f" {labels.isna().idxmax()!r}."
        )
    return labels


def _split_patient_error(table: TextTable, repeats: Repeats, pairs: Indices) -> DataError:
    options = table.options
    first, second = table.cells.index[pairs[0]]
    remedy = "Keep one row each, with --where or --exclude."
    if options.takes_groups:
        column = repeats.column if repeats.column and not options.group else AUTO
        remedy += f" Or keep each patient's rows in one fold with --group {_quoted(column)}."
    parted = f", which --group {options.group} would part" if options.group else ""
    return DataError(
        f"{table.name} seems to hold several samples of one patient{parted}:"
        f" {len(np.unique(pairs)):,} rows, such as {first!r} and {second!r}, {repeats.reason}."
        f" {remedy} If they are different patients, add --waive repeats."
    )


def _quoted(column: str) -> str:
    return column if column.isidentifier() else f"'{column}'"
