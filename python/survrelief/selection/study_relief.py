"""The Relief family as a study uses it: a weight per gene, larger first.

A study ranks the genes many times in each fold. So the genes are rounded to 64 levels, and the
distances between patients are measured once for all horizons, inner folds and halves.
"""

import numpy as np

from survrelief.base.errors import collected_warnings
from survrelief.base.types import Floats
from survrelief.selection.irelief import IRelief
from survrelief.selection.ordering import best_first
from survrelief.selection.survival_relief import default_neighbors
from survrelief.selection.training_genes import TrainingGenes

_RELIEFF_NEIGHBORS = 10
"""As in `ReliefF`."""
_MOST_PAIRS = 100_000
"""For `survival_relieff`. More hardly steady its weights."""
_IRELIEF_PATIENTS_PER_CLASS = 150
_IRELIEF_GENES = 500
_IRELIEF_STEPS = 10
"""I-RELIEF weighs all pairs at every step, so it gets few patients, genes and steps."""
_NOT_WEIGHED = -1.0
"""Below any weight of I-RELIEF."""


def survival_relieff(data: TrainingGenes) -> Floats:
    """Proportional to the weights of `SurvivalReliefF`, adjusted for the clinical variables, but
    for rounding: genes and the gaps between residuals each get 64 levels."""
    coded = data.prepared.coded
    rows, residuals = coded.rows_with(data.places, data.residuals)
    n_neighbors = min(default_neighbors(len(rows)), _MOST_PAIRS // len(rows))
    return coded.genes.regression_relieff(rows, residuals, n_neighbors, data.n_threads)


def relieff(data: TrainingGenes) -> Floats:
    """Proportional to the weights of `ReliefF` on the rounded genes, except that a small class
    limits the number of hits and misses alike."""
    return data.once(_relieff)


def _relieff(data: TrainingGenes) -> Floats:
    coded = data.prepared.coded
    patients, labels = data.labelled()
    rows, labels = coded.rows_with(data.places[patients], labels)
    return coded.genes.relieff(rows, labels, _RELIEFF_NEIGHBORS, data.n_threads)


def irelief(data: TrainingGenes) -> Floats:
    """The weights of `IRelief` for the best genes of `relieff`, in a sample of each class."""
    patients, labels = data.labelled()
    weights = np.full(data.n_genes, _NOT_WEIGHED)
    if len(np.unique(labels)) < 2:
        return weights
    shuffled = np.random.default_rng(data.seed).permutation(len(patients))
    drawn = np.concatenate(
        [shuffled[labels[shuffled] == label][:_IRELIEF_PATIENTS_PER_CLASS] for label in (0, 1)]
    )
    genes = np.sort(best_first(relieff(data), _IRELIEF_GENES))
    selector = IRelief(max_iter=_IRELIEF_STEPS, n_jobs=data.n_threads)
    # If no gene has a margin, all weights are 0 and the genes stay in order of name. That list
    # scores like a random one in the inner folds, so the user need not hear of it.
    with collected_warnings():
        selector.fit(data.some_z(genes)[patients[drawn]], labels[drawn])
    weights[genes] = selector.feature_importances_
    return weights
