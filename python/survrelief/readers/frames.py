"""A clinical table and its blocks, joined by patient. Files and DataFrames both end here, and
everything that is learned from patients or applied to them starts here."""

from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from survrelief.readers.blocks import GENES
from survrelief.readers.edits import ColumnEdit
from survrelief.readers.expression import Matrix
from survrelief.readers.plan import Plan
from survrelief.readers.tables import TextTable


@dataclass(frozen=True)
class BlockFrame:
    """One kind of molecular data, with its values as they were given."""

    matrix: Matrix
    rows: pd.Series
    """Each patient's place in the matrix, by id; -1 if they lack this block."""
    prepared: Literal["log", "ranked"] | None = None
    """What has been done to it already, if it comes from ``Cohort.X``."""


@dataclass(frozen=True)
class Frames:
    table: TextTable
    """The chosen rows that have a place in the expression matrix, indexed by id."""
    own_ids: pd.Series
    """Each row's id as it was given, which several rows may share."""
    blocks: dict[str, BlockFrame]
    """The genes come first. Their matrix has no columns if none were given."""
    is_separate: bool
    """Whether the genes came from a table of their own."""
    excluded: pd.Series
    """Reasons by id, in the order in which they were applied."""
    edits: dict[str, ColumnEdit]
    """What was done to the table's columns, under their new names."""
    plan: Plan

    @property
    def ids(self) -> pd.Index:
        return self.table.cells.index

    @property
    def genes(self) -> BlockFrame:
        return self.blocks[GENES]


@dataclass(frozen=True)
class Expected:
    """What a model tells the reader about its training data."""

    edits: dict[str, ColumnEdit] = field(default_factory=dict)
    features: list[str] = field(default_factory=list)
    """Those to look for among the clinical table's columns, if no other table has them."""
