"""What reading leaves behind: plain records, with no parser in them."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from survrelief._types import Indices
from survrelief.blocks import GENES, Block, KnownScore
from survrelief.outcome import Outcome


@dataclass(frozen=True)
class Origin:
    """Where a cohort came from, for its report. Fitting needs none of it."""

    name: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    """The reading options that were not left at their defaults."""
    status_values: dict[str, list[str]] = field(default_factory=dict)
    excluded: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["id", "reason"]))
    notes: tuple[str, ...] = ()
    plan: pd.DataFrame = field(default_factory=pd.DataFrame)
    aliases: tuple[str, ...] = ()
    """Every name that the clinical table gives these patients."""
    other_columns: dict[str, pd.Series | str] = field(default_factory=dict)
    """Each is typed as a predictor would be, or is the reason why it cannot be one."""


@dataclass(frozen=True)
class Reading:
    """What the reader gives, which a `Cohort` adds its methods to."""

    clinical: pd.DataFrame
    """Indexed by id. Numeric columns are floats and nominal ones categories."""
    blocks: dict[str, Block]
    outcome: Outcome
    strata: str | None = None
    """The clinical column that the outcome's strata come from."""
    time_unit: str | None = None
    groups: Indices | None = None
    """Codes for the sets of rows that must share a fold."""
    group_names: tuple[str, ...] = ()
    patients: Indices | None = None
    """Codes for the rows of each patient, if anyone has several."""
    origin: Origin = field(default_factory=Origin)
    known: dict[str, KnownScore] = field(default_factory=dict)
    cohort_names: tuple[str, ...] = ()
    """Those that a config gave. If there are several, they are also the groups."""
    validation: dict[str, Any] = field(default_factory=dict)
    """Further cohorts of this same class, on this one's scale, which are only ever scored."""

    @property
    def expression(self) -> Block:
        """The block of genes, which is empty if none were given."""
        empty = Block(np.empty((len(self.outcome), 0), np.float32), np.empty(0, dtype=object))
        return self.blocks.get(GENES, empty)

    def take(self, rows: Indices) -> Self:
        if np.array_equal(rows, np.arange(len(self.outcome))):
            return self
        groups, patients = (
            None if own is None else np.unique(own[rows], return_inverse=True)[1]
            for own in (self.groups, self.patients)
        )
        names = (
            ()
            if self.groups is None
            else tuple(self.group_names[k] for k in np.unique(self.groups[rows]))
        )
        others = {
            key: own if isinstance(own, str) else own.iloc[rows]
            for key, own in self.origin.other_columns.items()
        }
        return replace(
            self,
            clinical=self.clinical.iloc[rows],
            blocks={
                name: replace(own, values=own.values[rows]) for name, own in self.blocks.items()
            },
            outcome=self.outcome[rows],
            groups=groups,
            group_names=names,
            patients=patients,
            origin=replace(self.origin, other_columns=others),
            known={name: replace(own, values=own.values[rows]) for name, own in self.known.items()},
        )
