"""How well a division into good and poor prognosis matches the outcomes."""

import math

import numpy as np
from scipy import stats

from survrelief.base.types import Array, Flags, Floats
from survrelief.data.outcome import Outcome
from survrelief.metrics.group_tests import compare_groups
from survrelief.metrics.kaplan_meier import Z_95
from survrelief.models.cox.model import CoxPH


def auc(scores: Array, labels: Flags) -> Floats:
    """The area under the ROC curve of each column of scores; NaN if only one class is present."""
    n_poor = labels.sum()
    n_good = np.sum(~labels)
    ranks = stats.rankdata(scores, axis=0)[labels].sum(axis=0)
    return (ranks - n_poor * (n_poor + 1) / 2) / (n_poor * n_good or np.nan)


def threshold_at(sensitivity: float, scores: Floats, labels: Flags) -> float:
    """The highest threshold at which at least that share of the events score as high or higher."""
    n_caught = math.ceil(round(sensitivity * labels.sum(), 9))
    return float(np.sort(scores[labels])[-n_caught])


def classification(is_flagged: Flags, labels: Flags, y: Array) -> dict[str, float]:
    """Rates with Wilson's intervals, the odds ratio with Woolf's, and Cox's hazard ratio."""
    caught = np.sum(is_flagged & labels)
    missed = np.sum(~is_flagged & labels)
    spared = np.sum(~is_flagged & ~labels)
    overtreated = np.sum(is_flagged & ~labels)
    row = {"n_caught": int(caught), "n_spared": int(spared)}
    figures = dict.fromkeys(("odds_ratio", "hazard_ratio"), (np.nan,) * 3)
    for name, hits, total in (
        ("sensitivity", caught, caught + missed),
        ("specificity", spared, spared + overtreated),
    ):
        interval = stats.binomtest(hits, total).proportion_ci(method="wilson")
        figures[name] = hits / total, interval.low, interval.high
    cells = np.array([caught, spared, missed, overtreated], dtype=float)
    if cells.all():
        odds = cells[:2].prod() / cells[2:].prod()
        margin = math.exp(Z_95 * math.sqrt(np.sum(1 / cells)))
        figures["odds_ratio"] = odds, odds / margin, odds * margin
        cox = CoxPH(alpha=1e-9).fit(is_flagged[:, None].astype(float), y).summary().iloc[0]
        figures["hazard_ratio"] = cox["hazard_ratio"], cox["ci_low"], cox["ci_high"]
    intervals = {
        name + end: float(v)
        for name, values in figures.items()
        for end, v in zip(("", "_low", "_high"), values, strict=True)
    }
    return row | intervals | {"log_rank_p": log_rank_p(y, is_flagged)}


def log_rank_p(y: Array, in_group: Flags) -> float:
    if in_group.all() or not in_group.any():
        return np.nan
    return compare_groups(Outcome.of(y).cause_specific(), in_group.astype(np.intp))[1]
