"""Newton's method for the ridge-penalised Cox partial likelihood."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from survrelief.base.errors import FitWarning, warn
from survrelief.base.types import Flags, Floats
from survrelief.data.risk_sets import RiskSets

_MAX_ITERATIONS = 200
"""A few steps are usual, but each far outlier takes some of its own."""
_NEGLIGIBLE_GAIN = 1e-6
"""In log likelihood: a fit that stalls this close is 0.001 standard errors from its optimum."""


@dataclass(frozen=True)
class CoxFit:
    coef: Floats
    predictor: Floats
    expected: Floats
    log_likelihood: float
    factor: Floats
    """The lower Cholesky factor of the penalised information."""
    remaining_step: Floats
    """The next Newton step: negligible unless a coefficient is on its way to infinity."""
    n_iter: int

    def covariance(self) -> Floats:
        return linalg.cho_solve((self.factor, True), np.eye(len(self.coef)), check_finite=False)


def cholesky(matrix: Floats) -> Floats:
    """The lower factor. A matrix that is singular to rounding gets the least ridge that mends
    it."""
    ridge = 50 * np.finfo(matrix.dtype).eps
    while True:
        try:
            return linalg.cholesky(matrix, lower=True, check_finite=False)
        except np.linalg.LinAlgError:
            if ridge > 10:
                raise
            matrix = matrix + np.diag(ridge * (1 + np.abs(matrix).sum(axis=1)))
            ridge *= 100


def fit_cox(
    sets: RiskSets,
    x: Floats,
    penalty: Floats,
    start: Floats | None = None,
    tolerance: float = 1e-13,
    offset: Floats | float = 0.0,
) -> CoxFit:
    """Maximise the log partial likelihood less sum(penalty * coef^2) / 2.

    Stops when a Newton step promises less than ``tolerance`` per event. A fit that stops
    short of its optimum gives a `FitWarning`.
    """
    coef = np.zeros(x.shape[1]) if start is None else start
    predictor = x @ coef + offset
    log_likelihood, expected = sets.likelihood(predictor)
    for n_iter in range(_MAX_ITERATIONS + 1):
        gradient = x.T @ (sets.event - expected) - penalty * coef
        factor = cholesky(sets.information(x, predictor, expected) + np.diag(penalty))
        step = linalg.cho_solve((factor, True), gradient, check_finite=False) if coef.size else coef
        fit = CoxFit(coef, predictor, expected, log_likelihood, factor, step, n_iter)
        promised = gradient @ step
        if promised <= tolerance * sets.event.sum():
            return fit
        objective = log_likelihood - penalty @ coef**2 / 2
        for halvings in range(30):
            coef = fit.coef + step / 2**halvings
            predictor = x @ coef + offset
            log_likelihood, expected = sets.likelihood(predictor)
            if log_likelihood - penalty @ coef**2 / 2 > objective:
                break
        else:
            break
    if not promised < _NEGLIGIBLE_GAIN:
        problem = f"A Cox fit stopped short of its optimum after {fit.n_iter} steps."
        warn(FitWarning(problem, "Look for extreme values, or raise alpha."), 2)
    return fit


@dataclass(frozen=True)
class PatientSpace:
    """A wide matrix Z as ``scores @ rotation.T``, with at most one score per patient.

    A unit ridge on the scores gives the same fit as a unit ridge on all columns of Z.
    """

    scores: Floats
    singular_values: Floats

    @classmethod
    def of(cls, z: Floats) -> Self:
        values, vectors = np.linalg.eigh(z @ z.T)
        kept = values > values[-1] * 1e-13
        singular_values = np.sqrt(values[kept])
        return cls(vectors[:, kept] * singular_values, singular_values)

    def rotation(self, z: Floats) -> Floats:
        return z.T @ (self.scores / self.singular_values**2)


def independent_columns(gram: Floats) -> Flags:
    """Which columns are not combinations of earlier ones, given their inner products."""
    n = len(gram)
    factor = np.zeros((n, n))
    for j in range(n):
        residual = gram[j:, j] - factor[j:, :j] @ factor[j, :j]
        if residual[0] > 1e-10 * max(gram[j, j], 1.0):
            factor[j:, j] = residual / np.sqrt(residual[0])
    return np.diag(factor) > 0
