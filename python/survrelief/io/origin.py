"""What reading leaves behind: plain records, with no parser in them."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from survrelief._types import Indices
from survrelief.blocks import Block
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
    """The parts of a `Cohort`, which says what each is."""

    clinical: pd.DataFrame
    blocks: dict[str, Block]
    outcome: Outcome
    strata: str | None
    time_unit: str | None
    groups: Indices | None
    group_names: tuple[str, ...]
    patients: Indices | None
    origin: Origin
