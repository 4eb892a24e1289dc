"""A ridge as a normal prior on the patients' linear predictors, and the Cox fit under it.

The prior's covariance is K = gram + features @ features'. The fitted predictor is K @ dual, and a
column's coefficient is its prior variance times its inner product with ``dual``. Curvature is taken
as diagonal, by `Likelihood.curvature`; the fit itself follows the exact gradient.

This is a Gaussian process with Laplace's approximation (Rasmussen and Williams 2006, Gaussian
Processes for Machine Learning, chapter 3). Matrices are in single precision, for speed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import linalg

from survrelief.base.types import Array, Floats
from survrelief.models.cox.solver import cholesky

Residuals: TypeAlias = Callable[[Floats], Floats]
"""From predictors to events less expected events, which is the log likelihood's gradient."""

_MOST_STEPS = 500
_LONGEST_MOVE = 2
"""No patient's predictor moves further in one step, since the likelihood is then far from
quadratic."""
_LONGEST_TRIAL = 1 / 8
"""As a share of that, for the trial step that measures the curvature."""
_LEAST_CURVATURE = 1e-3
"""A floor for a patient who is hardly at risk, since some formulas divide by the curvature."""
_TINY = 1e-300
"""Keeps a divisor above zero."""


@dataclass(frozen=True)
class Prior:
    """The covariance K of the patients' linear predictors."""

    features: Array
    """Patients x terms, whose coefficients have standard normal priors."""
    gram: Array | None = None
    """Patients x patients: the inner products of further such terms, when those are many."""

    def times(self, vector: Floats) -> Floats:
        """K @ vector."""
        single = vector.astype(np.float32)
        product = (self.features @ (single @ self.features)).astype(float)
        return product if self.gram is None else product + self.gram @ single

    def scaled(self, variance: float) -> "Prior":
        """With K multiplied by ``variance``."""
        gram = None if self.gram is None else self.gram * np.float32(variance)
        return Prior(self.features * np.float32(np.sqrt(variance)), gram)

    def with_features(self, features: Array) -> "Prior":
        return Prior(np.concatenate([features, self.features], axis=1, dtype=np.float32), self.gram)

    def __add__(self, other: "Prior") -> "Prior":
        """The prior of the sum of two independent predictors, which must have the same form."""
        gram = None if self.gram is None or other.gram is None else self.gram + other.gram
        return Prior(np.hstack([self.features, other.features]), gram)

    def fit(
        self, residuals: Residuals, dual: Floats, predictor: Floats, tolerance: float
    ) -> tuple[Floats, Floats]:
        """The posterior mode, as its dual and its predictor. ``predictor`` must be K @ ``dual``.

        At the mode the dual equals the residuals. It is found by Polak and Ribiere's nonlinear
        conjugate gradients, preconditioned by K (Nocedal and Wright, Numerical Optimization,
        chapter 5). Each step costs one product with K: ``step`` is the direction of the dual, and
        ``move``, which is K @ step, that of the predictor.
        """
        gradient = residuals(predictor) - dual
        preconditioned = self.times(gradient)
        step = gradient
        move = preconditioned
        for _ in range(_MOST_STEPS):
            squared_norm = gradient @ preconditioned
            if squared_norm < tolerance:
                break
            length = _step_length(residuals, dual, predictor, step, move, float(gradient @ move))
            dual = dual + length * step
            predictor = predictor + length * move
            last_gradient = gradient
            gradient = residuals(predictor) - dual
            preconditioned = self.times(gradient)
            momentum = max(float((gradient - last_gradient) @ preconditioned / squared_norm), 0)
            if not gradient @ (preconditioned + momentum * move) > 0:
                momentum = 0  # That direction would lead downhill, so start afresh.
            step = gradient + momentum * step
            move = preconditioned + momentum * move
        return dual, predictor


def _step_length(
    residuals: Residuals, dual: Floats, predictor: Floats, step: Floats, move: Floats, slope: float
) -> float:
    """How far along a direction the log posterior peaks, by a secant through its ``slope`` here and
    its slope after a trial step. The trial is the peak under the prior's curvature alone."""
    longest = _LONGEST_MOVE / np.abs(move).max()
    trial = min(slope / max(float(step @ move), _TINY), longest * _LONGEST_TRIAL)
    trial_slope = float((residuals(predictor + trial * move) - dual - trial * step) @ move)
    return min(trial * slope / (slope - trial_slope), longest) if trial_slope < slope else trial


class Posterior:
    """The normal approximation around a fit, with a diagonal ``curvature`` W.

    With a Gram matrix it factorises I + sqrt(W) K sqrt(W), of patients x patients. Otherwise it
    factorises I + F' W F for the features F, which is smaller. To whiten is to multiply by the
    inverse of that Cholesky factor.
    """

    def __init__(self, prior: Prior, curvature: Floats) -> None:
        self._root = curvature_root(curvature)
        self._uses_gram = prior.gram is not None
        self._weighted = prior.features * self._root
        if prior.gram is None:
            inner = self._weighted.T @ self._weighted
        else:
            inner = prior.gram * self._root
            inner *= self._root.T
            inner = plus_products(inner, self._weighted, self._weighted)
        inner.flat[:: len(inner) + 1] += 1
        self._factor = cholesky(inner.T)  # It is symmetric, and LAPACK reads this order faster.

    def variances(self) -> Floats:
        """The posterior variance of each patient's predictor: their leverage over their W."""
        factor = self._factor
        invert = linalg.get_lapack_funcs("trtri", [factor])
        whitener = invert(factor, lower=True)[0] if len(factor) else factor
        if self._uses_gram:
            leverage = 1 - np.einsum("ij,ij->j", whitener, whitener)
        else:
            whitened = self._weighted @ whitener.T
            leverage = np.einsum("ij,ij->i", whitened, whitened)
        return leverage.astype(float) / self._root[:, 0] ** 2

    def remaining_information(self, columns: Array) -> Floats:
        """The information in the coefficients of further columns C, when the fitted model adjusts
        to them: C' inv(inv(W) + K) C."""
        weighted = columns * self._root
        if self._uses_gram:
            whitened = self._whitened(weighted)
            return (whitened.T @ whitened).astype(float)
        explained = self._whitened(self._weighted.T @ weighted)
        return (weighted.T @ weighted - explained.T @ explained).astype(float)

    def _whitened(self, columns: Array) -> Array:
        """With no inverse, which a fit that is made again with its strong genes never needs."""
        if not len(columns):
            return columns
        return linalg.solve_triangular(self._factor, columns, lower=True, check_finite=False)


def curvature_root(curvature: Floats) -> Array:
    """The square root of each patient's curvature, as a column."""
    return np.sqrt(np.maximum(curvature, _LEAST_CURVATURE), dtype=np.float32)[:, None]


def plus_products(matrix: Array, left: Array, right: Array) -> Array:
    """``matrix + left @ right.T``, in the place of ``matrix``, which may be very large."""
    multiply = linalg.get_blas_funcs("gemm", [matrix])
    return multiply(1, right, left, 1, matrix.T, trans_b=True, overwrite_c=True).T
