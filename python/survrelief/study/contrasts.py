"""A contrast of two arms over some splits, and the gain in C that it finds."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from survrelief.base.types import Floats, Indices
from survrelief.data.outcome import Outcome
from survrelief.metrics.concordance import Concordance, Method, concordance_of
from survrelief.metrics.horizons import Horizon
from survrelief.metrics.inference import LEVEL, Estimate, NestedGain, corrected_mean
from survrelief.prepare.cohort import Cohort
from survrelief.study.arms import Arm

CHANCE = 0.5
_FEWEST_CLUSTERS = 10
"""A jackknife over fewer, such as a few whole sites, is too noisy; their patients count singly."""
_LEAST_DF_ABOVE_CHANCE = 14
"""Those of the default 15 folds. The gain's own test already pays for having fewer."""


@dataclass(frozen=True)
class HeldOut:
    """Some arms' held-out risks at one horizon, and the outcome that they are judged by."""

    cohort: Cohort
    outcome: Outcome
    predictions: pd.DataFrame
    _scored: dict[Any, Any] = field(default_factory=dict, init=False)

    @classmethod
    def at(cls, horizon: Horizon, cohort: Cohort, predictions: pd.DataFrame) -> Self:
        rows = predictions[predictions["horizon"] == horizon.time]
        return cls(cohort, cohort.outcome.cut_at(horizon.time), rows)

    def of(self, arm: Arm) -> pd.DataFrame:
        rows = self.predictions[self.predictions["model"] == arm.model]
        return rows[rows["feature_set"] == arm.feature_set]

    def by_split(self, arm: Arm, measure: Method = "harrell") -> list[tuple[Indices, Concordance]]:
        """Each split's rows of the cohort, and the arm's C among them."""
        key = (arm.model, arm.feature_set, measure)
        if key not in self._scored:
            own = self.of(arm)
            rows = self.cohort.clinical.index.get_indexer(own["id"])
            risk = own["risk"].to_numpy()
            splits = own.groupby(["repeat", "fold"]).indices.values()
            self._scored[key] = [
                (rows[k], concordance_of(self.outcome[rows[k]], risk[k], measure)) for k in splits
            ]
        return self._scored[key]

    def mean_score(self, arm: Arm, column: str) -> Floats:
        """Each row's held-out score, standardised in each fold and averaged over the repeats."""
        rows = self.of(arm)
        by_fold = rows.groupby(["repeat", "fold"])[column]
        z = ((rows[column] - by_fold.transform("mean")) / by_fold.transform("std")).fillna(0)
        means = z.groupby(rows["id"]).mean()[self.cohort.ids].to_numpy()
        return means / (means.std() or 1)

    def jackknife_variance(self, rows: Indices, influence: Floats) -> float:
        for codes in (self.cohort.groups, self.cohort.patients):
            if codes is not None and len(np.unique(codes[rows])) >= _FEWEST_CLUSTERS:
                return float(np.sum(np.bincount(codes[rows], influence) ** 2))
        return float(np.sum(influence**2))


@dataclass(frozen=True)
class CorrectedT:
    """The corrected resampled t test of a gain, as Nadeau and Bengio (2003) published it. It is
    adjusted for as many comparisons as the `Gain` that holds it."""

    delta_ci: list[float]
    p_value: float
    se: float


@dataclass(frozen=True)
class Gain:
    """The difference in C between two arms, with an interval and a two-sided p-value."""

    c_before: float
    c_after: float
    delta: float
    delta_ci: list[float]
    confidence: float
    p_value: float
    se: float
    corrected_t: CorrectedT | None = None
    """None where no folds are averaged: in one cohort or group, and in a pool of cohorts."""

    @property
    def is_shown(self) -> bool:
        """Whether C rises. For the genes to add value, see also `confirmed_by_information`."""
        return bool(self.delta > 0 and self.p_value < LEVEL)

    def fields(self, before: str = "c_clinical", after: str = "c_combined") -> dict[str, Any]:
        """As ``summary.json`` has it."""
        names = {"c_before": before, "c_after": after}
        return {names.get(key, key): value for key, value in asdict(self).items()}


@dataclass(frozen=True)
class Contrast:
    baseline: Arm | None
    """None stands for chance."""
    arm: Arm
    is_nested: bool = False
    """Whether the arm is the baseline's own shrinking learner with further features."""

    def gain(self, held_out: HeldOut, n_comparisons: int = 1, measure: Method = "harrell") -> Gain:
        """Its interval and p-value hold for all comparisons at once (Bonferroni)."""
        after = held_out.by_split(self.arm, measure)
        before = held_out.by_split(self.baseline, measure) if self.baseline else []
        c_after = np.array([c.estimate for _, c in after])
        c_before = np.array([c.estimate for _, c in before] or [CHANCE] * len(after))
        confidence = 1 - LEVEL / n_comparisons

        def adjusted(estimate: Estimate, p_value: float) -> tuple[list[float], float]:
            ends = np.clip(estimate.interval(confidence), -c_before.mean(), 1 - c_before.mean())
            return ends.tolist(), min(1.0, p_value * n_comparisons)

        corrected_t = None
        if len(after) == 1:  # Fixed scores on one set of patients.
            ((rows, own),) = after
            influence = own.influence - (before[0][1].influence if before else 0)
            se = np.sqrt(held_out.jackknife_variance(rows, influence))
            gain = Estimate(float(c_after[0] - c_before[0]), float(se), np.inf)
            above_chance = Estimate(own.estimate - CHANCE, own.se, np.inf)
        else:
            n_folds = int(held_out.of(self.arm)["fold"].max())
            gain = corrected_mean(c_after - c_before, n_folds)
            corrected_t = CorrectedT(*adjusted(gain, gain.p_value), gain.se)
            if self.is_nested and before:
                variance = _fold_variance(held_out, before, after, c_after - c_before)
                gain = NestedGain(**vars(corrected_mean(c_after - c_before, n_folds, variance)))
            above_chance = corrected_mean(c_after - CHANCE, n_folds)
            above_chance = replace(above_chance, df=max(above_chance.df, _LEAST_DF_ABOVE_CHANCE))
        p_value = gain.p_value
        if gain.value > 0:  # Improving on a baseline that fell below chance by luck is no gain.
            p_value = max(p_value, above_chance.p_value if above_chance.value > 0 else 1.0)
        interval, p_value = adjusted(gain, p_value)
        return Gain(
            float(c_before.mean()),
            float(c_after.mean()),
            gain.value,
            interval,
            confidence,
            p_value,
            gain.se,
            corrected_t,
        )

    def fold_noise(self, held_out: HeldOut, n_comparisons: int) -> dict[str, Any] | None:
        """How much the gain would differ with other random folds, whether that could turn the
        verdict, and how many repeats would make it too little to. None with one repeat."""
        n_repeats = int(held_out.of(self.arm)["repeat"].max())
        if n_repeats < 2:
            return None
        before, after = (
            np.array([c.estimate for _, c in held_out.by_split(arm)]) if arm else CHANCE
            for arm in (self.baseline, self.arm)
        )
        spread = np.reshape(after - before, (n_repeats, -1)).mean(axis=1).std(ddof=1)
        margin = abs(self.gain(held_out, n_comparisons).delta_ci[0])
        needed = int(min(np.ceil((2 * spread / max(margin, 1e-9)) ** 2), 10**6))
        return {
            "se": spread / np.sqrt(n_repeats),
            "could_turn_verdict": needed > n_repeats,
            "repeats_to_settle": max(needed, n_repeats),
        }

    def verdict(self, held_out: HeldOut, horizon: Horizon, n_horizons: int) -> dict[str, Any]:
        """One horizon's entry in ``summary.json``. It rests on Harrell's C, with Uno's beside
        it."""
        gain = self.gain(held_out, n_horizons)
        is_scored = np.isin(
            np.arange(len(held_out.cohort)),
            np.concatenate([rows for rows, _ in held_out.by_split(self.arm)]),
        )
        return {
            **horizon.describe(),
            "n_events": held_out.cohort.count(held_out.outcome.event & is_scored),
            **gain.fields(),
            "genes_add_value": gain.is_shown,
            "uno": self.gain(held_out, n_horizons, "uno").fields(),
        }


def shows_information(p_value: float | None) -> bool:
    """A permutation test keeps its level when a p-value equal to it counts."""
    return p_value is not None and p_value <= LEVEL


def confirmed_by_information(
    verdict: dict[str, Any], p_information: float | None
) -> dict[str, Any]:
    """The ``verdict``, in which the genes add value only if they also carry information.

    Genes that merely echo an interaction of the clinical variables do raise C, wherever the learner
    misses that interaction without them. The test of information allows for it. Asking for both
    tests needs no adjustment: it errs no more often than either.
    """
    is_confirmed = verdict["genes_add_value"] and shows_information(p_information)
    return verdict | {"genes_add_value": is_confirmed}


def _fold_variance(
    held_out: HeldOut,
    before: list[tuple[Indices, Concordance]],
    after: list[tuple[Indices, Concordance]],
    gains: Floats,
) -> float:
    """Few folds give a noisy variance, so it is averaged with the jackknife's within each fold.
    Whole sites differ by more than the jackknife can see, so with groups the larger is taken."""
    pairs = zip(before, after, strict=True)
    within = np.mean(
        [
            held_out.jackknife_variance(rows, b.influence - a.influence)
            for (rows, a), (_, b) in pairs
        ]
    )
    between = np.var(gains, ddof=1)
    return float((between + within) / 2 if held_out.cohort.groups is None else max(between, within))
