"""The protocol's classifiers. A larger score means a poorer prognosis."""

import operator

import numpy as np
import pandas as pd

from survrelief.base.errors import DataError, listing
from survrelief.base.types import Array, Flags, Floats
from survrelief.models.design import column_means, fill_missing_in_place
from survrelief.papers.hybrid_signature.options import Condition
from survrelief.prepare.cohort import Cohort
from survrelief.readers.cells import canonical

_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def outcome_correlations(genes: Array, labels: Flags, is_training: Flags) -> Floats:
    """Fits x genes: correlation with the label among each fit's training rows, with gaps at the
    mean."""
    is_known = ~np.isnan(genes)
    x = np.where(is_known, genes, 0).astype(float)
    known = is_known.astype(float)
    train = is_training.astype(float)
    poor = (is_training & labels).astype(float)
    total = train @ x
    squares = train @ x**2
    mean = total / np.maximum(train @ known, 1)
    variation = squares - total * mean
    variation[variation <= 1e-12 * squares] = np.inf
    n_poor = poor.sum(axis=1, keepdims=True)
    label_variation = n_poor * (1 - n_poor / train.sum(axis=1, keepdims=True))
    return (poor @ x - mean * (poor @ known)) / np.sqrt(variation * label_variation)


def correlation_scores(genes: Array, labels: Flags, is_training: Flags) -> Floats:
    """van 't Veer's classifier: minus each held-out profile's correlation with the good-prognosis
    mean.

    Genes are centred on the training mean, as her log ratios were on a pool of all tumours.
    """
    means = column_means(genes[is_training])
    x = fill_missing_in_place(genes.astype(float), means) - means
    profiles = np.vstack([x[is_training & ~labels].mean(axis=0), x[~is_training]])
    if x.shape[1] > 2:
        profiles -= profiles.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(profiles, axis=1, keepdims=True)
    profiles /= np.where(lengths > 0, lengths, 1)
    return -np.sum(profiles[1:] * profiles[0], axis=1)


def rule_flags(cohort: Cohort, name: str, conditions: list[Condition]) -> Flags:
    """Who meets any condition. A patient whose value is missing cannot be cleared of it."""
    flags = np.zeros(len(cohort), dtype=bool)
    for condition in conditions:
        column = cohort.column(condition.column, f"the rule {name}")
        value = condition.value
        where = f"The rule {name} compares {column.name!r} {condition.comparison} {value!r}"
        is_missing = column.isna().to_numpy()
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = list(column.cat.categories)
            value = canonical(str(value))
            if condition.comparison not in ("==", "!=") or value not in map(canonical, levels):
                raise DataError(
                    f"{where}, but that column is nominal: use == or != with one of"
                    f" {listing(levels, 12)}."
                )
            column = column.astype(object).map(canonical, na_action="ignore")
        elif isinstance(value, str):
            raise DataError(f"{where}, but that column holds numbers.")
        flags |= is_missing | _COMPARISONS[condition.comparison](column, value).to_numpy(dtype=bool)
    return flags
