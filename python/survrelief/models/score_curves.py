"""A saved model's way from a gene's value to its normal score.

In training a value is scored by counting the quantiles below it, which needs nothing but its order.
That will not do for new patients. The count jumps, by a whole standard deviation beside a floor on
which many patients lie, so a file's number of decimals would decide a prognosis. And the quantiles
are the training patients' own values. So a model keeps a broken line that follows those steps.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from survrelief import _core
from survrelief.base.saved_state import saved
from survrelief.base.threads import thread_count
from survrelief.base.types import Array, Flags
from survrelief.models.gene_ranks import (
    KNOT_SHARES,
    LARGEST_CODE,
    LARGEST_SCORE,
    GeneRanks,
    are_codes,
    beside_clinical,
)
from survrelief.models.tails import FEWEST_POOLED

_N_POINTS = len(KNOT_SHARES) // FEWEST_POOLED + 2
LEAST_TIED_SHARE = 0.1
"""A value that so many patients share is a floor or a level, and keeps its mid-rank exactly."""
_RAMP_SHARE = 0.25
"""The line leaves such a value over this share of the patients beyond it, or of those on it if they
are fewer. A steeper one would let rounding move a score."""


@saved("score_curves", "values scores")
@dataclass(frozen=True)
class ScoreCurves:
    values: Array
    """Genes x points, never falling. Each is a mean over several patients, or is shared by many."""
    scores: Array

    @classmethod
    def of(cls, ranks: GeneRanks, genes: Array) -> Self:
        """``genes`` are the values of the patients whose quantiles ``ranks`` has."""
        values, scores = np.empty((2, genes.shape[1], _N_POINTS), np.float32)
        n_known = len(genes) - np.isnan(genes).sum(axis=0)
        for n_patients in np.unique(n_known):
            chosen = np.flatnonzero(n_known == n_patients)
            values[chosen], scores[chosen] = pooled_points(ranks.of_genes(chosen), n_patients)
        coded = np.flatnonzero(are_codes(genes))
        codes = np.arange(_N_POINTS, dtype=np.float32)[:, None] - LARGEST_CODE
        codes = codes.clip(np.fmin.reduce(genes[:, coded]), np.fmax.reduce(genes[:, coded]))
        values[coded], scores[coded] = codes.T, ranks.of_genes(coded).scores(codes).T
        return cls(values, scores)

    def of_values(self, genes: Array) -> Array:
        """Patients x genes, as float32. A missing value stays missing."""
        return _core.interpolate_columns(genes, self.values, self.scores, thread_count(None))

    def __call__(self, table: pd.DataFrame) -> pd.DataFrame:
        """The same for a table of clinical columns and then the genes."""
        return beside_clinical(table, len(self.values), self.of_values)


def tied_shares(ranks: GeneRanks) -> tuple[Array, Array]:
    """Genes x knots: the share of patients at which each knot's run of equal ones starts, and that
    at which it ends."""
    is_new = np.diff(ranks.knots, axis=1) != 0
    is_first = np.pad(is_new, ((0, 0), (1, 0)), constant_values=True)
    is_last = np.pad(is_new, ((0, 0), (0, 1)), constant_values=True)
    starts = np.maximum.accumulate(np.where(is_first, KNOT_SHARES, 0), axis=1)
    ends = np.minimum.accumulate(np.where(is_last, KNOT_SHARES, 1)[:, ::-1], axis=1)[:, ::-1]
    return starts, ends


def pooled_points(ranks: GeneRanks, n_patients: int) -> tuple[Array, Array]:
    """The values and scores of the line's points, for genes that so many patients have."""
    places = (KNOT_SHARES * n_patients).astype(np.intp)
    distinct = np.unique(places, return_index=True)[1]
    windows = np.array_split(distinct, max(len(distinct) // FEWEST_POOLED, 1))
    middles = [window[len(window) // 2] for window in windows]
    weights = np.gradient(KNOT_SHARES)  # The share of patients that each knot stands for.
    knots = ranks.knots
    knot_scores = ranks.scores(knots.T).T
    values, scores = (
        np.column_stack([np.average(part[:, w], axis=1, weights=weights[w]) for w in windows])
        for part in (knots, knot_scores)
    )
    starts, ends = (shares[:, middles] for shares in tied_shares(ranks))
    is_level = ends - starts >= max(LEAST_TIED_SHARE, FEWEST_POOLED / max(n_patients, 1))
    is_tied = is_level | np.column_stack([np.ptp(knots[:, w], axis=1) == 0 for w in windows])
    values = np.where(is_tied, knots[:, middles], values)
    scores = np.where(is_tied, knot_scores[:, middles], scores)
    shares = KNOT_SHARES[middles]
    _widen_ramps(values, scores, is_level, is_tied, shares, starts, ends)
    mirrored = [values, scores, is_level, is_tied, 1 - shares, 1 - ends, 1 - starts]
    _widen_ramps(*(part[..., ::-1] for part in mirrored))
    lowest = _outermost_point(values, scores, is_tied[:, 0], -LARGEST_SCORE)
    highest = _outermost_point(values[:, ::-1], scores[:, ::-1], is_tied[:, -1], LARGEST_SCORE)
    n_spare = _N_POINTS - len(windows) - 1
    return (
        np.column_stack([lowest[0], values, *[highest[0]] * n_spare]),
        np.column_stack([lowest[1], scores, *[highest[1]] * n_spare]),
    )


def _widen_ramps(
    values: Array,
    scores: Array,
    is_level: Flags,
    is_tied: Flags,
    shares: Array,
    starts: Array,
    ends: Array,
) -> None:
    """Drops the points that lie just after a level, by moving them onto it."""
    reach = np.zeros(len(values))
    for k in range(values.shape[1]):
        is_dropped = ~is_tied[:, k] & (shares[k] < reach)
        values[is_dropped, k] = values[is_dropped, k - 1]
        scores[is_dropped, k] = scores[is_dropped, k - 1]
        ramp = _RAMP_SHARE * np.minimum(ends[:, k] - starts[:, k], 1 - ends[:, k])
        reach = np.where(is_level[:, k], ends[:, k] + ramp, np.where(is_tied[:, k], 0, reach))


def _outermost_point(
    values: Array, scores: Array, is_tied: Flags, outermost: float
) -> tuple[Array, Array]:
    """Where the first segment, carried on, reaches that score. A floor has nothing below it."""
    second = min(1, values.shape[1] - 1)
    rise = scores[:, second] - scores[:, 0]
    goes_on = ~is_tied & (rise != 0)
    slope = (values[:, second] - values[:, 0]) / np.where(goes_on, rise, np.inf)
    return (
        values[:, 0] + slope * (outermost - scores[:, 0]),
        np.where(goes_on, outermost, scores[:, 0]),
    )
