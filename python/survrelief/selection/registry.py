"""Every selector by name, for the default study's signature and for ``survrelief rank``."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from survrelief._types import Floats, Indices
from survrelief.selection import filters
from survrelief.selection.filters import TrainingGenes
from survrelief.selection.irelief import IRelief
from survrelief.selection.relief import Relief, ReliefF, WeightSelector
from survrelief.selection.survival_relief import SurvivalReliefF


@dataclass(frozen=True)
class Selector:
    label: str
    weigh_genes: Callable[[TrainingGenes], Floats] | None = None
    """A weight per gene, larger first. A selector that has this competes for the signature."""
    estimator: type[WeightSelector] | None = None
    """With this, ``rank`` weighs the clinical variables too."""
    needs_labels: bool = False
    """Class labels know nothing of strata or late entry, so a study with those does without it."""
    is_control: bool = False
    """A control is scored, but never chosen."""

    def best_genes(self, data: TrainingGenes, length: int) -> Indices:
        """Genes that are constant in these patients come last."""
        assert self.weigh_genes
        weights = np.where(np.isfinite(data.scaling.scales), self.weigh_genes(data), -np.inf)
        return np.argsort(-weights, kind="stable")[:length]


SELECTORS = {
    "adjusted-cox": Selector("adjusted Cox", filters.adjusted_cox),
    "univariate-cox": Selector("univariate Cox", filters.univariate_cox),
    "survival-relieff": Selector("SurvivalReliefF", filters.survival_relieff, SurvivalReliefF),
    "relieff": Selector("ReliefF", filters.relieff, ReliefF, needs_labels=True),
    "irelief": Selector("I-RELIEF", filters.irelief, IRelief, needs_labels=True),
    "relief": Selector("Relief", estimator=Relief, needs_labels=True),
    "random": Selector("random", filters.random_weights, is_control=True),
}


def register_selector(name: str, weigh_genes: Callable[[TrainingGenes], Floats]) -> None:
    """Let a function of the training patients compete for the default study's signature."""
    SELECTORS[name] = Selector(name, weigh_genes)
