"""The sums over risk sets that Cox's partial likelihood is made of."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from survrelief import _core
from survrelief.base.types import Array, Flags, Floats, Indices


@dataclass(frozen=True)
class RiskSets:
    """Outcomes in order of stratum and time. Every matrix passed here has its rows in that order.

    ``cpp/cox/partial_likelihood.hpp`` defines the fields.
    """

    order: Indices
    """The original rows, in that order."""
    time: Floats
    event: Flags
    first_at_risk: Array
    strata: Indices | None
    efron: bool
    n_threads: int
    uncensored: Floats = field(default_factory=lambda: np.empty(0))
    lingering: Floats = field(default_factory=lambda: np.empty(0))

    def sorted(self, rows: Array) -> Array:
        return rows[self.order]

    def unsorted(self, rows: Array) -> Array:
        return rows[np.argsort(self.order)]

    def likelihood(self, predictor: Floats, multiplier: ArrayLike = ()) -> tuple[float, Floats]:
        """The log partial likelihood, and each patient's expected number of events."""
        return _core.partial_likelihood(self.native, predictor, multiplier, self.n_threads)

    def log_totals(self, predictor: Floats) -> Floats:
        """At each row's time, the log of the risk set's sum of exp(predictor)."""
        return _core.log_risk_totals(self.native, predictor)

    def means(self, x: Floats, predictor: Floats) -> Floats:
        """A row per event, latest first: the risk-weighted mean of those at risk."""
        return _core.risk_set_means(self.native, predictor, x, self.n_threads)

    def information(self, x: Floats, predictor: Floats, expected: Floats) -> Floats:
        """Minus the Hessian of the log partial likelihood in the coefficients of ``x``."""
        if x.shape[1] == 0:
            return np.empty((0, 0))
        means = self.means(x, predictor)
        weighted = x * np.sqrt(expected)[:, None]
        return weighted.T @ weighted - means.T @ means

    def cross_information(
        self, x: Floats, z: Floats, predictor: Floats, expected: Floats
    ) -> Floats:
        """The block of the information between the columns of ``x`` and those of ``z``."""
        return x.T @ (z * expected[:, None]) - self.means(x, predictor).T @ self.means(z, predictor)

    def stratum_rows(self) -> list[slice]:
        edges = [] if self.strata is None else (np.flatnonzero(np.diff(self.strata)) + 1).tolist()
        return list(map(slice, [0, *edges], [*edges, len(self.time)]))

    def centred(self, x: Floats, expected: Floats) -> Floats:
        """Less each stratum's mean over its expected events, which the baseline absorbs."""
        parts = [(x[rows], expected[rows]) for rows in self.stratum_rows()]
        return np.concatenate(
            [own - weights @ own / (weights.sum() or 1) for own, weights in parts]
        )

    @property
    def native(self) -> tuple[Any, ...]:
        return (
            self.time,
            self.event,
            self.first_at_risk,
            self.uncensored,
            self.lingering,
            self.efron,
        )
