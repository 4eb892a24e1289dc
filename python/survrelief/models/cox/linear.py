"""What Cox's and Fine and Gray's regressions share: the ridge fit and its summary."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special
from sklearn.utils.validation import check_is_fitted

from survrelief.base.errors import DataError, FitWarning, listing, warn
from survrelief.base.saved_state import saved
from survrelief.base.types import Array, Flags, Floats, Indices
from survrelief.data.risk_sets import RiskSets
from survrelief.models.cox.solver import PatientSpace, fit_cox, independent_columns
from survrelief.models.cox.terms import LinearTermsModel
from survrelief.models.design import column_means, fill_missing_in_place


@saved(None, "standard_errors_ log_likelihood_ n_iter_")
class LinearHazardsModel(LinearTermsModel):
    alpha: ArrayLike

    def _penalties(self, source: Indices) -> Floats:
        alpha = np.asarray(self.alpha, dtype=float)
        n_columns = self.n_features_in_
        if alpha.shape not in ((), (n_columns,)) or not (np.isfinite(alpha) & (alpha >= 0)).all():
            raise ValueError(
                "alpha must be one finite number of zero or more, or one for each of the"
                f" {n_columns} columns."
            )
        return np.broadcast_to(alpha, n_columns)[source]

    def _fit_terms(self, matrix: Array, sets: RiskSets) -> tuple[Floats, Floats]:
        """Returns the centred terms in the order of ``sets``, and each row's linear predictor."""
        design, source, level = self._terms(sets.sorted(matrix))
        self._name_terms(source, level)
        self.means_ = column_means(design)
        varies = np.fmax.reduce(design) > np.fmin.reduce(design)
        fill_missing_in_place(design, self.means_)
        design -= self.means_
        self._solve(sets, design, self._penalties(source), varies)
        return design, sets.unsorted(design @ self.coef_) + self.means_ @ self.coef_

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
            warn(FitWarning(problem), 4)
        if is_diverging.any():
            problem = (
                f"The columns {listing(self.coef_names_[free[is_diverging]])} separate the"
                f" outcomes, so their coefficients diverge."
            )
            warn(FitWarning(problem, "Set alpha above 0."), 4)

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
