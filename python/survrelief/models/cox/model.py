"""Cox proportional hazards regression with a ridge penalty per column."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special
from sklearn.utils.validation import check_is_fitted

from survrelief._threads import thread_count
from survrelief._types import Array, Columns, Flags, Floats, Table
from survrelief.errors import DataError, FitWarning, listing, warn
from survrelief.models.cox.solver import PatientSpace, fit_cox, independent_columns
from survrelief.models.curves import ProportionalHazardsModel, row_sums
from survrelief.models.design import column_means, expand_levels, fill_missing_in_place
from survrelief.outcome import Outcome
from survrelief.risk_sets import RiskSets
from survrelief.saved_state import saved


def light_ridge(table: pd.DataFrame) -> Floats:
    """A unit penalty per standard deviation or level: enough to keep rare levels finite."""
    variance = table.select_dtypes("number").var(ddof=0).reindex(table.columns).to_numpy(float)
    return np.where(variance > 0, variance, 1.0)


@saved("cox", "coef_names_ means_ coef_ standard_errors_ log_likelihood_ n_iter_")
class CoxPH(ProportionalHazardsModel):
    """Cox regression. `predict` is the linear predictor; curves use Breslow's baseline hazard.

    A nominal column becomes indicators against its first level. A missing value is replaced by the
    training mean, and the standard errors do not allow for that. A column that is constant, or a
    combination of earlier ones, gets coefficient 0 and no standard error. A `FitWarning` names it,
    and any column whose coefficient is on its way to infinity.

    Parameters
    ----------
    alpha : float or array-like of shape (n_columns,)
        The fit maximises the log partial likelihood less sum(alpha * coef^2) / 2, on the columns'
        own scales. With more penalised columns than patients it is solved in the patients' space.
    ties : {"efron", "breslow"}
    categorical : list of names or positions, or "all"
        Columns whose numbers are codes.
    n_jobs : int, optional
        Threads for the risk-set sums.

    Attributes
    ----------
    coef_, standard_errors_, coef_names_ : ndarray
        One per numeric column or indicator. Standard errors come from the inverse of the
        penalised information.
    log_likelihood_ : float
        The log partial likelihood at the fit, without the penalty.
    baseline_ : BaselineHazard
        The cumulative hazard of a patient with the mean linear predictor.
    """

    def __init__(
        self,
        alpha: ArrayLike = 0,
        ties: Literal["efron", "breslow"] = "efron",
        *,
        categorical: Columns = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.ties = ties
        self.categorical = categorical
        self.n_jobs = n_jobs

    def fit(self, X: Table, y: Any) -> Self:
        if self.ties not in ("efron", "breslow"):
            raise ValueError(f"ties must be 'efron' or 'breslow', not {self.ties!r}.")
        matrix = self._learn_encoding(X)
        outcome = Outcome.for_training(y, len(matrix))
        alpha = np.asarray(self.alpha, dtype=float)
        if (
            alpha.shape not in ((), matrix.shape[1:])
            or not (np.isfinite(alpha) & (alpha >= 0)).all()
        ):
            raise ValueError(
                "alpha must be one finite number of zero or more, or one for each of the"
                f" {matrix.shape[1]} columns."
            )
        sets = outcome.risk_sets(self.ties == "efron", thread_count(self.n_jobs))
        design, source, level = expand_levels(sets.sorted(matrix), self.encoding_.n_levels, 1)
        self.coef_names_ = self._column_names()[source]
        for k in np.flatnonzero(level >= 0):
            self.coef_names_[k] += f"={self.encoding_.levels[source[k]][level[k]]}"
        self.means_ = column_means(design)
        varies = np.fmax.reduce(design) > np.fmin.reduce(design)
        fill_missing_in_place(design, self.means_)
        design -= self.means_
        self._solve(sets, design, np.broadcast_to(alpha, matrix.shape[1:])[source], varies)
        self._learn_baseline(outcome, sets.unsorted(design @ self.coef_) + self.means_ @ self.coef_)
        return self

    def _solve(self, sets: RiskSets, centred: Floats, alpha: Floats, varies: Flags) -> None:
        n_rows, n_terms = centred.shape
        free = np.flatnonzero(varies & (alpha == 0))
        penalised = np.flatnonzero(varies & (alpha > 0))
        if len(free) >= n_rows:
            raise DataError(
                f"{len(free):,} unpenalised columns cannot be estimated from {n_rows:,} samples. "
                "Give them a ridge penalty with alpha."
            )
        # Free columns are scaled to unit variance and the others to a unit penalty.
        scale = np.sqrt(alpha)
        scale[free] = centred[:, free].std(axis=0)
        x = centred[:, free] / scale[free]
        z = centred[:, penalised] / scale[penalised]
        null = np.zeros(n_rows)
        is_kept = independent_columns(sets.information(x, null, sets.likelihood(null)[1]))
        free = free[is_kept]
        x = x[:, is_kept]
        space = PatientSpace.of(z) if len(penalised) > n_rows else None
        reduced = space.scores if space else z
        fit = fit_cox(
            sets, np.hstack([x, reduced]), np.repeat([0.0, 1.0], [len(free), reduced.shape[1]])
        )

        coef = fit.coef + fit.remaining_step
        step = fit.remaining_step[: len(free)]
        is_diverging = np.abs(step) > 1e-3 * np.maximum(np.abs(coef[: len(free)]), 1)
        if is_diverging.any():
            coef = fit.coef
        covariance = fit.covariance() if coef.size else fit.factor
        variance = np.diag(covariance)
        if space:
            # Directions that no patient spans keep the variance that the penalty gives them.
            rotation = space.rotation(z)
            k = len(free)
            shrunk = np.eye(len(coef) - k) - covariance[k:, k:]
            variance = np.append(variance[:k], 1 - np.sum((rotation @ shrunk) * rotation, axis=1))
            coef = np.append(coef[:k], rotation @ coef[k:])
        fitted = np.append(free, penalised)
        self.coef_ = np.zeros(n_terms)
        self.standard_errors_ = np.full(n_terms, np.nan)
        self.coef_[fitted] = coef / scale[fitted]
        self.standard_errors_[fitted] = np.sqrt(np.maximum(variance, 0)) / scale[fitted]
        self.log_likelihood_ = fit.log_likelihood
        self.n_iter_ = fit.n_iter

        if len(redundant := np.setdiff1d(np.flatnonzero(alpha == 0), free)):
            problem = (
                f"The columns {listing(self.coef_names_[redundant])} are redundant (constant, or"
                " combinations of earlier ones) and get coefficient 0."
            )
            warn(FitWarning(problem), 3)
        if is_diverging.any():
            problem = (
                f"The columns {listing(self.coef_names_[free[is_diverging]])} separate the"
                f" outcomes, so their coefficients diverge."
            )
            warn(FitWarning(problem, "Set alpha above 0."), 3)

    def _risk(self, matrix: Array) -> Floats:
        design = expand_levels(matrix, self.encoding_.n_levels, 1)[0]
        return row_sums(fill_missing_in_place(design, self.means_), self.coef_)

    def summary(self, confidence: float = 0.95) -> pd.DataFrame:
        """Coefficients and hazard ratios, with Wald intervals and two-sided p-values."""
        check_is_fitted(self)
        coef = self.coef_
        se = self.standard_errors_
        margin = special.ndtri(0.5 + confidence / 2) * se
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            columns = {
                "coef": coef,
                "se": se,
                "hazard_ratio": np.exp(coef),
                "ci_low": np.exp(coef - margin),
                "ci_high": np.exp(coef + margin),
                "z": coef / se,
                "p_value": 2 * special.ndtr(-np.abs(coef / se)),
            }
        return pd.DataFrame(columns, index=pd.Index(self.coef_names_, name="feature"))
