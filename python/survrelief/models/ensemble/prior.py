"""A ridge as a normal prior on the patients' linear predictors, and the Cox fit under it.

The prior's covariance is K = gram + features @ features'. The fitted predictor is K @ dual, and a
column's coefficient is its prior variance times its inner product with ``dual``. Curvature is taken
as diagonal, each patient's expected events; the fit itself follows the exact gradient.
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
_LEAST_CURVATURE = 1e-3
"""For a patient who is hardly at risk, by whose curvature some formulas divide."""


@dataclass(frozen=True)
class Prior:
    features: Array
    gram: Array | None = None

    def times(self, vector: Floats) -> Floats:
        single = vector.astype(np.float32)
        product = (self.features @ (single @ self.features)).astype(float)
        return product if self.gram is None else product + self.gram @ single

    def scaled(self, variance: float) -> "Prior":
        gram = None if self.gram is None else self.gram * np.float32(variance)
        return Prior(self.features * np.float32(np.sqrt(variance)), gram)

    def with_features(self, features: Array) -> "Prior":
        return Prior(np.concatenate([features, self.features], axis=1, dtype=np.float32), self.gram)

    def __add__(self, other: "Prior") -> "Prior":
        gram = None if self.gram is None or other.gram is None else self.gram + other.gram
        return Prior(np.hstack([self.features, other.features]), gram)

    def fit(
        self, residuals: Residuals, dual: Floats, predictor: Floats, tolerance: float
    ) -> tuple[Floats, Floats]:
        """The most probable dual and predictor, by conjugate gradients from a consistent pair."""
        gradient = residuals(predictor) - dual
        image = self.times(gradient)
        step = gradient
        move = image
        for _ in range(_MOST_STEPS):
            size = gradient @ image
            if size < tolerance:
                break
            length = _step_length(residuals, dual, predictor, step, move, float(gradient @ move))
            dual = dual + length * step
            predictor = predictor + length * move
            earlier = gradient
            gradient = residuals(predictor) - dual
            image = self.times(gradient)
            kept = max(float((gradient - earlier) @ image / size), 0)  # Polak and Ribiere's.
            kept *= bool(gradient @ (image + kept * move) > 0)
            step = gradient + kept * step
            move = image + kept * move
        return dual, predictor


def _step_length(
    residuals: Residuals, dual: Floats, predictor: Floats, step: Floats, move: Floats, slope: float
) -> float:
    """Where the slope along a move is zero, by a secant. No predictor moves by more than 2."""
    longest = 2 / np.abs(move).max()
    trial = min(slope / max(float(step @ move), 1e-300), longest / 8)
    later = float((residuals(predictor + trial * move) - dual - trial * step) @ move)
    return min(trial * slope / (slope - later), longest) if later < slope else trial


class Posterior:
    """The normal approximation around a fit. ``root`` is the square root of the curvature."""

    def __init__(self, prior: Prior, expected: Floats) -> None:
        self._root = curvature_root(expected)
        self._is_dual = prior.gram is not None
        self._weighted = prior.features * self._root
        if prior.gram is None:
            inner = self._weighted.T @ self._weighted
        else:
            inner = prior.gram * self._root
            inner *= self._root.T
            inner += self._weighted @ np.ascontiguousarray(self._weighted.T)
        inner.flat[:: len(inner) + 1] += 1
        factor = cholesky(inner.T)
        invert = linalg.get_lapack_funcs("trtri", [factor])
        self._whitener = invert(factor, lower=True, overwrite_c=True)[0] if len(factor) else factor

    def variances(self) -> Floats:
        """Of each patient's predictor."""
        if self._is_dual:
            leverage = 1 - np.einsum("ij,ij->j", self._whitener, self._whitener)
        else:
            whitened = self._weighted @ self._whitener.T
            leverage = np.einsum("ij,ij->i", whitened, whitened)
        return leverage.astype(float) / self._root[:, 0] ** 2

    def remaining_information(self, columns: Array) -> Floats:
        """What some columns hold beyond the fitted model."""
        weighted = columns * self._root
        if self._is_dual:
            whitened = self._whitener @ weighted
            return (whitened.T @ whitened).astype(float)
        explained = self._whitener @ (self._weighted.T @ weighted)
        return (weighted.T @ weighted - explained.T @ explained).astype(float)


def curvature_root(expected: Floats) -> Array:
    """As a column."""
    return np.sqrt(np.maximum(expected, _LEAST_CURVATURE), dtype=np.float32)[:, None]
