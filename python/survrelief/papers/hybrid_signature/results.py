"""What the hybrid-signature protocol finds."""

from dataclasses import dataclass
from typing import Annotated

import pandas as pd

from survrelief.base.records import Inline, SavedAs
from survrelief.metrics.horizons import Horizon
from survrelief.study.gains import Gain


@dataclass(frozen=True)
class AucGain(Gain):
    before: Annotated[float, SavedAs("auc_clinical")]
    after: Annotated[float, SavedAs("auc_hybrid")]


@dataclass(frozen=True)
class Headline:
    horizon: Inline[Horizon]
    gain: Inline[AucGain]


@dataclass(frozen=True)
class HybridResult:
    horizons: list[Headline]
    """There is one."""
    n_labelled: int
    """Patients whose status at the horizon is known."""
    n_poor: int
    """Those of them who had the event."""
    n_folds: int
    n_fits: int
    n_not_converged: int
    headline_model: str
    signature: list[str]
    scores: pd.DataFrame
    predictions: pd.DataFrame
    performance: pd.DataFrame
    by_length: pd.DataFrame
    selection_frequency: pd.DataFrame
    weights: Annotated[pd.DataFrame, SavedAs("signature")]
    unlabelled: pd.DataFrame

    @property
    def n_good(self) -> int:
        return self.n_labelled - self.n_poor

    def headline_row(self, threshold: str) -> pd.Series:
        """Of ``performance``, with the ``inner`` or the ``paper``'s threshold."""
        return self.performance.set_index(["model", "threshold"]).loc[
            self.headline_model, threshold
        ]
