"""The default learner: a block-ridge Cox model blended with a forest."""

import warnings
from typing import Any, Self

import numpy as np

from survrelief._threads import thread_count
from survrelief._types import Array, Columns, Floats, Seed, Table
from survrelief.errors import FitWarning
from survrelief.models.cox.solver import RiskSets, fit_cox
from survrelief.models.curves import ProportionalHazardsModel, row_sums
from survrelief.models.design import expand_levels
from survrelief.models.ensemble.block_ridge import fit_block_ridge
from survrelief.models.ensemble.clinical_basis import ClinicalBasis
from survrelief.models.ensemble.gene_space import GeneScaling
from survrelief.models.forest.model import RandomSurvivalForest
from survrelief.models.forest.trees import log_hazard_ratio
from survrelief.outcome import Surv, training_outcome
from survrelief.saved_state import saved

_BLEND_SD = 0.25
"""How far the data may be expected to move either weight from an even blend."""


@saved(
    "hybrid_ensemble",
    "is_clinical_ basis_ gene_scaling_ clinical_coef_ gene_coef_ forest_ mean_forest_risk_ blend_",
)
class HybridEnsemble(ProportionalHazardsModel):
    """Combines clinical variables with genes, without letting the genes dilute them.

    One half is a Cox model with a light ridge on smooth clinical terms and a heavy one on all
    genes, chosen by marginal likelihood. The other is a forest that tries clinical columns at every
    node. `predict` is their blend, as a log hazard ratio. The blend's weights and the baseline
    hazard come from each training patient's leave-one-out and out-of-bag risks, so the curves are
    calibrated for new patients. With few events, priors keep all of these choices near safe values.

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

    Attributes
    ----------
    blend_ : ndarray
        The weights of the Cox half and of the forest.
    gene_coef_ : ndarray
        The Cox half's log hazard ratio per standard deviation of each gene.
    """

    def __init__(
        self,
        clinical: Columns = (),
        random_state: Seed = None,
        *,
        n_estimators: int = 300,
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
        sets = RiskSets(time[order], event[order], n_threads=thread_count(self.n_jobs))
        self.is_clinical_ = np.isin(
            np.arange(matrix.shape[1]), self._positions(self.clinical, "clinical")
        )
        cox = self._fit_cox(matrix, order, sets)
        held_out = np.column_stack(
            [cox, self._fit_forest(matrix, Surv.from_arrays(event, time))[order]]
        )
        self.blend_ = _blend(sets, held_out)
        self._learn_baseline(sets.time, sets.event, held_out @ self.blend_)
        return self

    def _fit_cox(self, matrix: Array, order: Array, sets: RiskSets) -> Floats:
        clinical = matrix[:, self.is_clinical_][order]
        self.basis_ = ClinicalBasis.fit(clinical, self.encoding_.is_nominal[self.is_clinical_])
        genes = self._genes(matrix)
        self.gene_scaling_ = GeneScaling.fit(genes)
        genes = self.gene_scaling_(genes)
        genes = genes[order]  # In steps, so that no more than two copies are held.
        fit = fit_block_ridge(sets, self.basis_.expand(clinical), self.basis_.is_bend, genes)
        self.clinical_coef_, self.gene_coef_ = fit.clinical_coef, fit.gene_coef
        return fit.held_out

    def _fit_forest(self, matrix: Array, y: Array) -> Floats:
        # Large leaves and few cuts keep it smooth. A rougher forest overfits a few clinical
        # columns, and noise genes would then seem to help by diluting it.
        n_rows, n_events = len(y), y["event"].sum()
        leaf = min(0.4 * np.sqrt(n_events) * n_rows / n_events, n_rows / 8)
        self.forest_ = RandomSurvivalForest(
            self.n_estimators,
            min_samples_leaf=max(3, round(leaf)),
            n_cuts=4,
            categorical=np.flatnonzero(self.encoding_.is_nominal).tolist(),
            protected=np.flatnonzero(self.is_clinical_).tolist(),
            max_protected=max(1, round(0.4 * self.is_clinical_.sum())),
            n_jobs=self.n_jobs,
            random_state=self.random_state,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FitWarning)  # The Cox half carries a forest of stumps.
            self.forest_.fit(matrix, y)
        risk = self.forest_._risk(matrix, self.forest_.resampling_.native())
        self.mean_forest_risk_ = float(self.forest_.trees_.leaf_risk.mean())
        return self._forest_log_risk(np.nan_to_num(risk, nan=self.mean_forest_risk_))

    def _forest_log_risk(self, risk: Floats) -> Floats:
        return log_hazard_ratio(risk, self.mean_forest_risk_)

    def _genes(self, matrix: Array) -> Array:
        genes, n_levels = matrix[:, ~self.is_clinical_], self.encoding_.n_levels[~self.is_clinical_]
        return expand_levels(genes, n_levels, 0)[0] if n_levels.any() else genes

    def _risk(self, matrix: Array) -> Floats:
        cox = row_sums(self.basis_.expand(matrix[:, self.is_clinical_]), self.clinical_coef_)
        cox += self.gene_scaling_.weighted_sum(self._genes(matrix), self.gene_coef_)
        forest = self._forest_log_risk(self.forest_._risk(matrix))
        return self.blend_[0] * cox + self.blend_[1] * forest

    def _check_state(self) -> None:
        self.forest_._check_state()
        super()._check_state()

    def _shrink(self, slope: float, X: Table, y: Array) -> None:
        """Scale the risks by a calibration slope from outside the training data."""
        self.blend_ = self.blend_ * slope
        self._learn_baseline(y["time"], y["event"], self.predict(X))


def _blend(sets: RiskSets, held_out: Floats) -> Floats:
    """A Cox fit of the two risks: a common slope, and a penalised departure for each."""
    centred = held_out - held_out.mean(axis=0)
    x = np.column_stack([centred.mean(axis=1), centred])
    slope, *departure = fit_cox(sets, x, np.array([1, _BLEND_SD**-2, _BLEND_SD**-2])).coef
    return np.maximum(max(slope, 0.1) / 2 + np.array(departure), 0.005)
