"""Harrell's and Uno's concordance, with standard errors and a paired comparison."""

from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from survrelief import _core
from survrelief._threads import thread_count
from survrelief._types import Flags, Floats
from survrelief.errors import DataError
from survrelief.metrics.kaplan_meier import KaplanMeier
from survrelief.outcome import Outcome
from survrelief.vectors import checked_vector

Method = Literal["harrell", "uno"]


@dataclass(frozen=True)
class Concordance:
    """A concordance index with its unweighted pair counts."""

    estimate: float
    concordant: int
    discordant: int
    tied_risk: int
    _data: tuple[Floats, Flags, Floats, Floats, int] = field(repr=False, compare=False)

    @cached_property
    def influence(self) -> Floats:
        """The estimate's derivative in each patient's case weight."""
        return _core.concordance_influence(*self._data)

    @property
    def se(self) -> float:
        """The infinitesimal jackknife standard error, computed when first read."""
        return float(np.sqrt(np.sum(self.influence**2)))

    def __float__(self) -> float:
        return self.estimate


@dataclass(frozen=True)
class ConcordanceComparison:
    """The first score's concordance minus the second's, with a two-sided test."""

    delta: float
    se: float
    ci: tuple[float, float]
    p_value: float


def concordance(
    time: ArrayLike,
    event: ArrayLike,
    risk: ArrayLike,
    *,
    method: Method = "harrell",
    tau: float | None = None,
    n_jobs: int | None = None,
) -> Concordance:
    """The share of comparable pairs in which the patient with the larger risk fails first.

    Two events at one time are not a pair, an event precedes a censoring at the same time, and
    exactly equal risks count a half. A score is never flipped. Takes O(n log n) time.

    Parameters
    ----------
    time, event, risk : array-like of shape (n,)
    method : {"harrell", "uno"}
        Uno's weights each pair by 1 / G(t-)^2, with G the censoring distribution of these patients
        and t the earlier time. Its standard error treats those weights as known.
    tau : float, optional
        Count only the pairs whose earlier time is at most ``tau``.
    """
    return concordance_of(Outcome.checked(time, event), risk, method, tau, n_jobs)


def concordance_of(
    outcome: Outcome,
    risk: ArrayLike,
    method: Method = "harrell",
    tau: float | None = None,
    n_jobs: int | None = 1,
) -> Concordance:
    if method not in ("harrell", "uno"):
        raise ValueError(f"method must be 'harrell' or 'uno', not {method!r}.")
    times = outcome.time
    events = outcome.event
    risks = checked_vector(risk, "risk", len(times))
    weight = np.empty(0)
    if method == "uno":
        weight = KaplanMeier.of_censoring(outcome).before(times) ** -2.0
    if tau is not None:
        events = events & (times <= tau)
    # Copies, because the standard error may be read after the caller has reused the arrays.
    data = (times.copy(), events.copy(), risks.copy(), weight, thread_count(n_jobs))
    estimate, *counts = _core.count_pairs(*data)
    if sum(counts) == 0:
        raise DataError("No pair is comparable: no patient is followed beyond another's event.")
    return Concordance(estimate, counts[0], counts[1], counts[2], data)


def compare_concordance(
    time: ArrayLike,
    event: ArrayLike,
    risk_a: ArrayLike,
    risk_b: ArrayLike,
    *,
    method: Method = "harrell",
    tau: float | None = None,
    confidence: float = 0.95,
    n_jobs: int | None = None,
) -> ConcordanceComparison:
    """Compare two fixed scores on the same patients, who must not have been used to fit either."""
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, not {confidence!r}.")
    a, b = (
        concordance(time, event, risk, method=method, tau=tau, n_jobs=n_jobs)
        for risk in (risk_a, risk_b)
    )
    delta = a.estimate - b.estimate
    se = float(np.sqrt(np.sum((a.influence - b.influence) ** 2)))
    margin = NormalDist().inv_cdf(0.5 + confidence / 2) * se
    p_value = 2 * NormalDist().cdf(-abs(delta) / se) if se > 0 else float(delta == 0)
    return ConcordanceComparison(delta, se, (delta - margin, delta + margin), p_value)
