"""Stability selection: genes that stay near the top in random halves of the patients."""

import numpy as np

from survrelief._types import Array, Flags, Floats, Indices
from survrelief.selection.filters import best_first
from survrelief.selection.registry import Selector
from survrelief.selection.training_genes import TrainingGenes

_N_PAIRS = 100
"""Of complementary halves. A frequency is then known to within about 0.02."""
_N_SLOW_PAIRS = 15
_SHORTLIST = 200
"""A selector that must be run anew on each half gets fewer halves, of its best genes only."""
_TOP = 20
_LARGEST_TOP_SHARE = 0.2
"""Of a small panel, in which the top twenty would be everything."""
_LEAST_FREQUENCY = 0.5


def random_halves(data: TrainingGenes, n_pairs: int, purpose: int) -> Flags:
    """2 n_pairs x patients. A patient's rows stay together, and events are shared out evenly."""
    rng = np.random.default_rng([data.seed, purpose])
    patients = data.cohort.patients
    first, place = np.unique(
        data.rows if patients is None else patients[data.rows],
        return_index=True,
        return_inverse=True,
    )[1:]
    order = np.argsort(rng.random((n_pairs, len(first))) + data.sets.event[first], axis=1)
    is_in = (np.argsort(order, axis=1) % 2 == 0)[:, place]
    return np.stack([is_in, ~is_in], axis=1).reshape(2 * n_pairs, -1)


def selection_frequencies(data: TrainingGenes, selector: Selector, most: int) -> Floats:
    """The share of halves in which each gene is among the best."""
    n_top = min(_TOP, most, int(np.ceil(_LARGEST_TOP_SHARE * data.n_genes)))
    genes = np.arange(data.n_genes)
    if selector.weigh_subsets:
        weights = selector.weigh_subsets(data, random_halves(data, _N_PAIRS, 0)[::2])
    else:
        genes = np.sort(selector.best_genes(data, _SHORTLIST))
        narrow = data.narrowed(genes)
        halves = random_halves(data, _N_SLOW_PAIRS, 0)
        weights = np.array(
            [
                selector.weights(narrow.among(data.rows[half], data.seed + k))
                for k, half in enumerate(halves)
            ]
        )
    frequency = np.zeros(data.n_genes)
    frequency[genes] = _times_among_best(weights, n_top) / len(weights)
    return frequency * np.isfinite(data.prepared.space.scaling.scales)


def _times_among_best(weights: Array, n_top: int) -> Array:
    """Genes that tie across the cut are all left out."""
    if n_top >= weights.shape[1]:
        return np.full(weights.shape[1], len(weights))
    best = [np.flatnonzero(own > np.partition(own, -n_top - 1)[-n_top - 1]) for own in weights]
    return np.bincount(np.concatenate(best), minlength=weights.shape[1])


def stable_genes(frequency: Floats, most: int) -> Indices:
    """The most frequent first."""
    return best_first(frequency, min(most, int(np.sum(frequency >= _LEAST_FREQUENCY))))


def jaccard(first: Indices, second: Indices) -> float:
    """NaN if both lists are empty."""
    return len(np.intersect1d(first, second)) / (len(np.union1d(first, second)) or np.nan)
