"""The protocol's classifier as a model for new patients."""

from typing import Any, Self

import numpy as np

from survrelief._types import Array, Floats, Table
from survrelief.models.cox.solver import RiskSets, fit_cox
from survrelief.models.curves import ProportionalHazardsModel, row_sums
from survrelief.models.design import column_means, expand_levels, filled
from survrelief.outcome import training_outcome
from survrelief.protocols.hybrid_signature.classifiers import nested_lda
from survrelief.saved_state import saved


@saved("discriminant", "means_ coef_")
class Discriminant(ProportionalHazardsModel):
    """LDA's score, turned into a log hazard ratio by a Cox model of all patients' follow-up."""

    def __init__(self) -> None:
        self.categorical = self.n_jobs = None

    def fit(self, X: Table, y: Any, labels: Floats) -> Self:
        """``labels`` are NaN for the patients whose status is unknown."""
        matrix = self._learn_encoding(X)
        time, event = training_outcome(y, len(matrix))
        known = self._design(matrix)[~np.isnan(labels)]
        self.means_ = column_means(known)
        # The score is linear, so its coefficients are its changes along each axis.
        probes = self.means_ + np.eye(len(self.means_) + 1, len(self.means_), -1)
        is_training = np.arange(len(known) + len(probes)) < len(known)
        is_poor = np.append(labels[~np.isnan(labels)] == 1, np.zeros(len(probes), dtype=bool))
        scores = nested_lda(np.vstack([known, probes]), is_poor, is_training)[:, -1]
        self.coef_ = scores[1:] - scores[0]
        order = np.argsort(time, kind="stable")
        slope = fit_cox(
            RiskSets(time[order], event[order]), self._risk(matrix)[order, None], np.ones(1)
        ).coef[0]
        self.coef_ *= max(slope, 0.01)
        self._learn_baseline(time, event, self._risk(matrix))
        return self

    def _design(self, matrix: Array) -> Floats:
        return expand_levels(matrix, self.encoding_.n_levels, 0)[0]

    def _risk(self, matrix: Array) -> Floats:
        return row_sums(filled(self._design(matrix), self.means_) - self.means_, self.coef_)
