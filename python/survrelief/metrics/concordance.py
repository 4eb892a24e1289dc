"""Harrell's and Uno's concordance, with standard errors and a paired comparison."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from statistics import NormalDist
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survrelief import _core
from survrelief.base.errors import DataError
from survrelief.base.threads import thread_count
from survrelief.base.types import Flags, Floats
from survrelief.base.vectors import checked_vector
from survrelief.data.outcome import Outcome
from survrelief.metrics.kaplan_meier import chance_observed
from survrelief.metrics.pairs import Stays, weighted_pairs

Method = Literal["harrell", "uno"]


@dataclass(frozen=True)
class Concordance:
    """A concordance index with its unweighted pair counts."""

    estimate: float
    concordant: int
    discordant: int
    tied_risk: int
    _influence: Callable[[], Floats] = field(repr=False, compare=False)

    @cached_property
    def influence(self) -> Floats:
        """The estimate's derivative in each patient's case weight."""
        return self._influence()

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
    competing: ArrayLike | None = None,
    entry: ArrayLike | None = None,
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
    competing : array-like of flags, optional
        Gives Wolbers' concordance, in which these patients outlast every case. Leave it out for the
        cause-specific one.
    entry : array-like, optional
        A patient is in a pair only if they entered before its event.
    """
    outcome = Outcome.checked(time, event, competing, entry)
    return concordance_of(outcome, risk, method, tau, n_jobs, is_cause_specific=False)


def concordance_of(
    outcome: Outcome,
    risk: ArrayLike,
    method: Method = "harrell",
    tau: float | None = None,
    n_jobs: int | None = 1,
    is_cause_specific: bool = True,
) -> Concordance:
    """Pairs are within strata."""
    if method not in ("harrell", "uno"):
        raise ValueError(f"method must be 'harrell' or 'uno', not {method!r}.")
    outcome = outcome.cause_specific() if is_cause_specific else outcome
    if method == "uno":  # A pair from a thin early risk set would outweigh all the others.
        outcome = outcome.without_thin_start()
    risks = checked_vector(risk, "risk", len(outcome))
    weight = 1 / chance_observed(outcome, outcome.time) if method == "uno" else np.empty(0)
    is_case = outcome.event if tau is None else outcome.event & (outcome.time <= tau)
    if outcome.is_plain and not outcome.competing.any():
        # Copies, because the standard error may be read after the caller has reused the arrays.
        data = (outcome.time.copy(), is_case.copy(), risks.copy(), weight**2, thread_count(n_jobs))
        result = Concordance(*_core.count_pairs(*data), partial(_native_influence, *data))
    else:
        result = _over_stays(outcome, is_case, risks, weight)
    if result.concordant + result.discordant + result.tied_risk == 0:
        raise DataError("No pair is comparable: no patient is followed beyond another's event.")
    return result


def _native_influence(
    time: Floats, event: Flags, risk: Floats, weight: Floats, n_threads: int
) -> Floats:
    return _core.concordance_influence(time, event, risk, weight, n_threads)


def _over_stays(outcome: Outcome, is_case: Flags, risk: Floats, weight: Floats) -> Concordance:
    line = outcome.stacked()
    entry = np.asarray(line.entry)
    rank = np.unique(risk, return_inverse=True)[1]
    stratum_end = (
        pd.Series(line.time)
        .groupby(np.zeros(len(rank)) if outcome.strata is None else outcome.strata)
        .transform("max")
        .to_numpy()
    )
    ones = np.ones(len(rank))

    def sums(own: Floats) -> list[Floats]:
        # An event ends a stay just before its time, so that two at one time are no pair.
        followed = Stays(entry, line.time - 0.5 * outcome.event, ones, own**2)
        ruled_out = Stays(line.time, stratum_end, own * outcome.competing, own)
        parts = [weighted_pairs(line.time, is_case, rank, stays) for stays in (followed, ruled_out)]
        return [first + second for first, second in zip(*parts, strict=True)]

    counts, credit, pairs = sums(ones)
    if weight.size:
        _, credit, pairs = sums(weight)
    total = pairs.sum() / 2 or np.nan
    estimate = float(credit.sum() / 2 / total)
    lower, tied, every = map(round, counts)
    influence = partial(np.divide, credit - estimate * pairs, total)
    return Concordance(estimate, lower, every - lower - tied, tied, influence)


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
