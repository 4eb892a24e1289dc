"""The sums over risk sets that Cox's partial likelihood is made of."""

from dataclasses import dataclass

import numpy as np

from survrelief import _core
from survrelief._types import Array, Flags, Floats, Indices


@dataclass(frozen=True)
class RiskSets:
    """Outcomes in order of time. Every design matrix passed here has its rows in that order."""

    order: Indices
    """The original rows, in that order."""
    time: Floats
    event: Flags
    efron: bool = True
    n_threads: int = 1

    def sorted(self, rows: Array) -> Array:
        return rows[self.order]

    def unsorted(self, rows: Array) -> Array:
        return rows[np.argsort(self.order)]

    def likelihood(self, predictor: Floats) -> tuple[float, Floats]:
        """The log partial likelihood, and each patient's expected number of events."""
        return _core.partial_likelihood(
            self.time, self.event, predictor, self.efron, self.n_threads
        )

    def information(self, x: Floats, predictor: Floats, expected: Floats) -> Floats:
        """Minus the Hessian of the log partial likelihood in the coefficients of ``x``."""
        if x.shape[1] == 0:
            return np.empty((0, 0))
        means = self._means(x, predictor)
        weighted = x * np.sqrt(expected)[:, None]
        return weighted.T @ weighted - means.T @ means

    def cross_information(
        self, x: Floats, z: Floats, predictor: Floats, expected: Floats
    ) -> Floats:
        """The block of the information between the columns of ``x`` and those of ``z``."""
        return x.T @ (z * expected[:, None]) - self._means(x, predictor).T @ self._means(
            z, predictor
        )

    def _means(self, x: Floats, predictor: Floats) -> Floats:
        return _core.risk_set_means(self.time, self.event, predictor, self.efron, x, self.n_threads)
