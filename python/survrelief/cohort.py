"""A validated cohort: clinical variables, genes and outcomes, joined by patient id."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from survrelief._types import Array, Flags, Floats, Indices
from survrelief.io.checks.leaks import refuse_outcomes
from survrelief.io.predictors import typed_column
from survrelief.io.scale import Depth
from survrelief.io.tables import TextTable
from survrelief.outcome import Surv, censored_at
from survrelief.settings.reading import CohortOptions, Scale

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
    patients: Indices | None = None
    """Codes for the rows of each patient, if anyone has several."""
    aliases: tuple[str, ...] = ()
    """Every name that the clinical file gives these patients."""
    depth: Depth | None = None
    plan: pd.DataFrame = field(default_factory=pd.DataFrame)
    """How the files were read."""

    def __len__(self) -> int:
        """The number of rows."""
        return len(self.time)

    @property
    def is_first_row(self) -> Flags:
        """Marks one row of each patient."""
        if self.patients is None:
            return np.ones(len(self), dtype=bool)
        return ~pd.Series(self.patients).duplicated().to_numpy()

    def count(self, is_counted: Flags | bool = True) -> int:
        """The number of patients, whatever their number of rows."""
        return int(np.sum(self.is_first_row & is_counted))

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
        """A further column of the clinical file, typed and checked as a predictor."""
        column = typed_column(self.source, self.source.find(name, wanted_by))
        if column.dtype.kind == "f":
            self.source.refuse_unnamed_code(column)
        refuse_outcomes(
            f"{self.source.name} (from {wanted_by})",
            column.to_frame(),
            pd.DataFrame(),
            self.time,
            self.event,
            self.competing,
            self.options.not_outcomes,
        )
        return column

    def describe(self) -> dict[str, Any]:
        """The facts that every run reports."""
        clinical = self.clinical[self.is_first_row]
        return {
            "n_patients": self.count(),
            "n_rows": len(self),
            "n_events": self.count(self.event),
            "n_genes": len(self.gene_names),
            "n_groups": None if self.groups is None else int(self.groups.max()) + 1,
            "n_competing": self.count(self.competing),
            "n_excluded": len(self.excluded),
            "excluded": self.excluded["reason"].value_counts(sort=False).to_dict(),
            "status_values": self.status_values,
            "clinical": [_describe_column(column) for _, column in clinical.items()],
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
