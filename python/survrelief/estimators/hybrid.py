"""The default learner: a block-ridge Cox model blended with a forest."""

import warnings
from typing import Any, Self

import numpy as np

from survrelief._threads import thread_count
from survrelief._types import Array, Columns, Floats, Seed, Table
from survrelief.errors import FitWarning
from survrelief.estimators.block_ridge import fit_block_ridge
from survrelief.estimators.clinical_basis import ClinicalBasis
from survrelief.estimators.cox_solver import RiskSets, fit_cox
from survrelief.estimators.curves import ProportionalHazardsModel, row_sums
from survrelief.estimators.design import column_means, expand_levels, filled
from survrelief.estimators.forest import RandomSurvivalForest
from survrelief.outcome import Surv, training_outcome

_LARGEST_Z = 5.0
"""A gene counts for at most this many standard deviations, so one faulty probe cannot rule a
risk."""


class HybridEnsemble(ProportionalHazardsModel):
    """Combines clinical variables with genes, without letting the genes dilute them.

    One half is a Cox model with a light ridge on smooth clinical terms and a heavy one on all
    genes. The other is a forest that tries clinical columns at every node. `predict` is their
    blend, as a log hazard ratio.

    Parameters
    ----------
    clinical : list of names or positions, or "all"
        The clinical columns. All others are genes; an empty list means genes only.
    random_state : int, optional
    n_estimators : int
        Trees in the forest.
    categorical : list of names or positions
        Columns whose numbers are codes.
    n_jobs : int, optional
        Threads; by default, the cores that the process may use.
    """

    def __init__(
        self,
        clinical: Columns = (),
        random_state: Seed = None,
        *,
        n_estimators: int = 500,
        categorical: Columns = None,
        n_jobs: int | None = None,
    ) -> None:
        self.clinical = clinical
        self.random_state = random_state
        self.n_estimators = n_estimators
        self.categorical = categorical
        self.n_jobs = n_jobs

    def fit(self, X: Table, y: Any) -> Self:
        matrix = self._learn_encoding(X)
        time, event = training_outcome(y, len(matrix))
        order = np.argsort(time, kind="stable")
        matrix = matrix[order]
        sets = RiskSets(time[order], event[order], n_threads=thread_count(self.n_jobs))
        self.is_clinical_ = np.isin(
            np.arange(matrix.shape[1]), self._positions(self.clinical, "clinical")
        )
        held_out = np.column_stack([self._fit_cox(matrix, sets), self._fit_forest(matrix, sets)])
        self.blend_ = np.array([0.5, 0.5])
        blended = (held_out - held_out.mean(axis=0)) @ self.blend_
        slope = fit_cox(sets, blended[:, None], np.ones(1)).coef[0]
        self.blend_ *= max(slope, 0.1)
        self._learn_baseline(sets.time, sets.event, held_out @ self.blend_)
        return self

    def _fit_cox(self, matrix: Array, sets: RiskSets) -> Floats:
        clinical = matrix[:, self.is_clinical_]
        self.basis_ = ClinicalBasis.fit(clinical, self.encoding_.is_nominal[self.is_clinical_])
        genes = self._genes(matrix)
        self.gene_means_ = column_means(genes)
        varies = np.fmax.reduce(genes) > np.fmin.reduce(genes)
        self.gene_scales_ = np.where(varies, filled(genes, self.gene_means_).std(axis=0), np.inf)
        fit = fit_block_ridge(
            sets, self.basis_.expand(clinical), self.basis_.is_bend, self._standardised(genes)
        )
        self.clinical_coef_, self.gene_coef_ = fit.clinical_coef, fit.gene_coef
        return fit.held_out

    def _fit_forest(self, matrix: Array, sets: RiskSets) -> Floats:
        n_clinical = int(self.is_clinical_.sum())
        self.forest_ = RandomSurvivalForest(
            self.n_estimators,
            min_samples_leaf=int(np.clip(np.sqrt(len(matrix)) / 2.5, 3, 50)),
            categorical=np.flatnonzero(self.encoding_.is_nominal).tolist(),
            protected=np.flatnonzero(self.is_clinical_).tolist(),
            max_protected=max(1, round(0.4 * n_clinical)),
            oob_score=True,
            n_jobs=self.n_jobs,
            random_state=self.random_state,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FitWarning)  # The Cox half carries a forest of stumps.
            self.forest_.fit(matrix, Surv.from_arrays(sets.event, sets.time))
        risk = self.forest_.__dict__.pop("oob_prediction_")
        self.mean_forest_risk_ = float(self.forest_.trees_.leaf_risk.mean())
        return self._forest_log_risk(np.nan_to_num(risk, nan=self.mean_forest_risk_))

    def _forest_log_risk(self, risk: Floats) -> Floats:
        return np.log(risk / max(self.mean_forest_risk_, 1e-12) + 0.02)

    def _genes(self, matrix: Array) -> Floats:
        is_gene = ~self.is_clinical_
        return expand_levels(matrix[:, is_gene], self.encoding_.n_levels[is_gene], 0)[0]

    def _standardised(self, genes: Floats) -> Floats:
        """In place. A missing value becomes the mean."""
        filled(genes, self.gene_means_)
        genes -= self.gene_means_
        genes /= self.gene_scales_
        return np.clip(genes, -_LARGEST_Z, _LARGEST_Z, out=genes)

    def _risk(self, matrix: Array) -> Floats:
        cox = row_sums(self.basis_.expand(matrix[:, self.is_clinical_]), self.clinical_coef_)
        cox += row_sums(self._standardised(self._genes(matrix)), self.gene_coef_)
        forest = self._forest_log_risk(self.forest_._risk(matrix))
        return self.blend_[0] * cox + self.blend_[1] * forest
