"""Rows that have the same id: refused, merged or numbered."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survrelief.base.errors import DataError, listing
from survrelief.readers.cells import are_among
from survrelief.readers.plan import Plan
from survrelief.readers.tables import TextTable


def with_unique_ids(
    table: TextTable, keys: pd.Series, profiles: pd.Series, wanted: Sequence[str], plan: Plan
) -> tuple[TextTable, pd.Series]:
    """The rows and their unique ids. Under ``--group``, an id's rows that agree in all that is
    used become one, and any others are numbered, in an order that does not depend on the file's."""
    options = plan.options
    if (keys == "").any():
        raise DataError(
            f"{table.where(keys.name)} has no id in data row {(keys == '').idxmax() + 1}."
        )
    is_repeat = keys.duplicated(keep=False)
    if is_repeat.any() and not options.group:
        hint = f" Or merge each patient's rows with --group {keys.name or 'auto'}."
        raise DataError(
            f"{table.name} holds the patient {listing(keys[is_repeat].unique())} more than once."
            " Keep one row each, or name the id column with"
            f" --id.{hint if options.takes_groups else ''}"
        )
    if is_repeat.any():
        cells = table.text
        is_used = are_among(cells.columns, wanted)
        used = cells.loc[:, is_used].agg("\0".join, axis="columns")
        content = keys + "\0" + used + "\0" + profiles.map("{:09d}".format)
        is_copy = content.duplicated()
        cells = cells.copy()
        for j in np.flatnonzero(~is_used):
            values = cells.iloc[:, j][is_repeat].groupby(content[is_repeat])
            merged = values.transform(lambda cell: " | ".join(sorted(set(cell) - {""})))
            cells.iloc[np.flatnonzero(is_repeat), j] = merged.to_numpy()
        if is_copy.any():
            plan.notes.append(
                f"{is_copy.sum():,} rows repeat a patient's row in every column that is used, and"
                " are merged with it."
            )
        table = table.with_cells(cells[~is_copy])
        keys = numbered_ids(keys[~is_copy], content[~is_copy].sort_values().index)
    return table, keys


def numbered_ids(keys: pd.Series, order: pd.Index) -> pd.Series:
    """An id that several rows have becomes ``ID#1``, ``ID#2`` and so on, in this order."""
    if keys.is_unique:
        return keys
    number = (keys[order].groupby(keys[order]).cumcount() + 1).astype(str).astype(object)
    return keys.mask(keys.duplicated(keep=False), keys + "#" + number)
