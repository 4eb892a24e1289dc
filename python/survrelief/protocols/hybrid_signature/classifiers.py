"""The protocol's classifiers. A larger score means a poorer prognosis."""

import operator

import numpy as np
import pandas as pd
from scipy import linalg

from survrelief._types import Array, Flags, Floats
from survrelief.cohort import Cohort
from survrelief.errors import DataError, listing
from survrelief.io.cells import canonical
from survrelief.models.design import column_means, filled
from survrelief.settings.study import Condition

_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def nested_lda(x: Array, labels: Flags, is_training: Flags) -> Floats:
    """Held-out rows x k: the score of LDA on the first k columns, for every k.

    Priors are equal, so 0 divides the classes, and the unit is the score's standard deviation
    within a class. A leading block of a Cholesky factor is the leading block's factor, so one
    serves all k.
    """
    x = filled(np.array(x, dtype=float), column_means(x[is_training]))
    train, is_poor = x[is_training], labels[is_training]
    good, poor = train[~is_poor].mean(axis=0), train[is_poor].mean(axis=0)
    spread = train.std(axis=0)
    scale = np.where(np.ptp(train, axis=0) > 0, spread, np.inf)
    residuals = (train - np.where(is_poor[:, None], poor, good)) / scale
    # The tiny ridge lets a column repeat earlier ones, as the last indicator of a nominal one does.
    covariance = residuals.T @ residuals / (len(train) - 2) + 1e-8 * np.eye(x.shape[1])
    rows = np.vstack([poor - good, x[~is_training] - (good + poor) / 2]) / scale
    direction, *held_out = linalg.solve_triangular(
        np.linalg.cholesky(covariance), rows.T, lower=True, check_finite=False
    ).T
    length = np.sqrt(np.cumsum(direction**2))
    return np.cumsum(np.array(held_out) * direction, axis=1) / np.where(length > 0, length, 1)


def outcome_correlations(genes: Array, labels: Flags, is_training: Flags) -> Floats:
    """Fits x genes: correlation with the label among each fit's training rows, with gaps at the
    mean."""
    is_known = ~np.isnan(genes)
    x, known = np.where(is_known, genes, 0).astype(float), is_known.astype(float)
    train, poor = is_training.astype(float), (is_training & labels).astype(float)
    total, squares = train @ x, train @ x**2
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
    x = filled(genes.astype(float), means) - means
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
        column, value = cohort.column(condition.column, f"the rule {name}"), condition.value
        where = f"The rule {name} compares {column.name!r} {condition.comparison} {value!r}"
        is_missing = column.isna().to_numpy()
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels, value = list(column.cat.categories), canonical(str(value))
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
