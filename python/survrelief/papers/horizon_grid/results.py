"""What the horizon-grid protocol finds."""

from dataclasses import dataclass

import pandas as pd

from survrelief.base.records import Inline
from survrelief.sections.design import Folds
from survrelief.study.gains import Verdict


@dataclass(frozen=True)
class Setting:
    """One cell of the grid. Method and size are 0 where no genes are selected."""

    model: str
    feature_set: str
    method: int
    size: int


@dataclass(frozen=True)
class GridAtHorizon:
    verdict: Inline[Verdict]
    """Between settings that inner folds chose."""
    c_best_of_many: float
    """As the paper reports it: of the setting with genes that did best on the same folds."""
    best_of_many: Setting


@dataclass(frozen=True)
class GridResult:
    horizons: list[GridAtHorizon]
    folds: Inline[Folds]
    grid: pd.DataFrame
    nested: pd.DataFrame
    top_features: pd.DataFrame
    shared_genes: pd.DataFrame
    censoring_table: pd.DataFrame
    signature: pd.DataFrame
    comparisons: pd.DataFrame
