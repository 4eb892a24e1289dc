"""Linear discriminant analysis, as scores and as a model for new patients."""

from typing import Any, Self

import numpy as np
from scipy import linalg

from survrelief.base.saved_state import saved
from survrelief.base.types import Array, Flags, Floats, Table
from survrelief.models.cox.model import CoxPH, light_ridge
from survrelief.models.cox.solver import fit_cox
from survrelief.models.design import (
    column_means,
    expand_levels,
    fill_missing_in_place,
    row_sums,
    sums_by_column,
)
from survrelief.models.hazards import ProportionalHazardsModel

_RIDGE = 1e-8
"""Lets a column be a combination of earlier ones, as the last indicator of a nominal one is."""
_LEAST_SLOPE = 0.01
"""The calibration must neither reverse nor erase the order of the scores."""


def nested_lda(x: Array, labels: Flags, is_training: Flags) -> Floats:
    """Held-out rows x k: the score of LDA on the first k columns, for every k.

    With class means m0 and m1 and pooled covariance S, Fisher's discriminant (1936, Annals of
    Eugenics 7:179) is (m1 - m0)' inv(S) (x - (m0 + m1) / 2). Priors are equal, so 0 divides the
    classes, and the unit is the score's standard deviation within a class. A true label is a poor
    outcome, and scores higher.

    The leading block of a Cholesky factor is the factor of the leading block, so one factorisation
    and a running sum give every k.
    """
    x = fill_missing_in_place(np.array(x, dtype=float), column_means(x[is_training]))
    train = x[is_training]
    is_poor = labels[is_training]
    good_mean = train[~is_poor].mean(axis=0)
    poor_mean = train[is_poor].mean(axis=0)
    scale = np.where(np.ptp(train, axis=0) > 0, train.std(axis=0), np.inf)
    residuals = (train - np.where(is_poor[:, None], poor_mean, good_mean)) / scale
    covariance = residuals.T @ residuals / (len(train) - 2) + _RIDGE * np.eye(x.shape[1])
    midpoint = (good_mean + poor_mean) / 2
    rows = np.vstack([poor_mean - good_mean, x[~is_training] - midpoint]) / scale
    whitened = linalg.solve_triangular(
        np.linalg.cholesky(covariance), rows.T, lower=True, check_finite=False
    ).T
    direction, held_out = whitened[0], whitened[1:]
    score_sd = np.sqrt(np.cumsum(direction**2))
    return np.cumsum(held_out * direction, axis=1) / np.where(score_sd > 0, score_sd, 1)


@saved("discriminant", "means_ coef_")
class Discriminant(ProportionalHazardsModel):
    """LDA's score, turned into a log hazard ratio by a Cox model of all patients' follow-up."""

    def __init__(self) -> None:
        self.categorical = self.n_jobs = None

    def fit(self, X: Table, y: Any, labels: Floats) -> Self:
        """``labels`` are 1 for a poor outcome, 0 for a good one, and NaN where it is unknown."""
        matrix, outcome = self._training_data(X, y)
        known = self._design(matrix)[~np.isnan(labels)]
        self.means_ = column_means(known)
        # The score is linear, so its coefficients are its changes along each axis. The probes are
        # the mean patient, and then that patient with each term in turn raised by 1.
        probes = self.means_ + np.eye(len(self.means_) + 1, len(self.means_), -1)
        is_training = np.arange(len(known) + len(probes)) < len(known)
        is_poor = np.append(labels[~np.isnan(labels)] == 1, np.zeros(len(probes), dtype=bool))
        scores = nested_lda(np.vstack([known, probes]), is_poor, is_training)[:, -1]
        self.coef_ = scores[1:] - scores[0]
        sets = outcome.risk_sets()
        slope = fit_cox(sets, sets.sorted(self._risk(matrix))[:, None], np.ones(1)).coef[0]
        self.coef_ *= max(slope, _LEAST_SLOPE)
        self._learn_baselines(matrix, outcome, self._predictors(matrix))
        if outcome.competing.any():
            self.competing_ = CoxPH(light_ridge(X)).fit(X, outcome.of_competing())
        return self

    def _design(self, matrix: Array) -> Floats:
        return expand_levels(matrix, self.encoding_.n_levels, 0)[0]

    def _contributions(self, matrix: Array) -> tuple[Floats, float]:
        design, source, _ = expand_levels(matrix, self.encoding_.n_levels, 0)
        parts = np.nan_to_num(design - self.means_) * self.coef_
        return sums_by_column(parts, source, self.n_features_in_), 0.0

    def _risk(self, matrix: Array) -> Floats:
        design = fill_missing_in_place(self._design(matrix), self.means_)
        return row_sums(design - self.means_, self.coef_)
