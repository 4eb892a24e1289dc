"""Whether a cohort's gaps and unseen values cripple its clinical model.

Genes that only echo the clinical variables then seem to add what those have lost, so such a cohort
gives no gain.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from survrelief.base.errors import DataError, listing
from survrelief.prediction.model import StudyModel
from survrelief.prepare.cohort import Cohort
from survrelief.prepare.columns import value_losses
from survrelief.prepare.number_range import NumberRange

_MOST_LOST = 0.1
"""Of the variance of the clinical model's terms. Losing so much costs about 0.005 in C."""
_UNKNOWN_SHARE = 0.5
"""For each column of a model that did not keep their shares. It errs towards withholding."""


def why_crippled(
    losses: Mapping[str, float],
    training_losses: Mapping[str, float],
    shares: Mapping[str, float] | None,
) -> str | None:
    """A sentence that says why no gain can be given; None if one can.

    The losses are each column's share of unusable values, here and in training. A column counts by
    its share of the clinical model, times the part of training's usable values that is lost here.
    """
    lost = {}
    for name, loss in losses.items():
        usable = 1 - training_losses.get(name, 0)
        further = min(max(loss - (1 - usable), 0) / usable, 1) if usable > 0 else 0
        lost[name] = further * (_UNKNOWN_SHARE if shares is None else shares.get(name, 0))
    if sum(lost.values()) <= _MOST_LOST:
        return None
    worst = [name for name in sorted(lost, key=lost.__getitem__, reverse=True) if lost[name] > 0.01]
    return (
        f"Too many of its values of {listing(worst)} are missing, or unlike any in training. That"
        " cripples the clinical model, and the genes would be credited with making up for it."
    )


def crippled_cohorts(cohort: Cohort, model: StudyModel) -> dict[str, str]:
    """The development cohorts that can give no gain when they are left out, and why."""
    if not (cohort.is_merged and model.clinical_estimator):
        return {}
    clinical = cohort.clinical.drop(columns=[cohort.strata] if cohort.strata else [])
    reasons = {}
    for k, name in enumerate(cohort.cohort_names):
        left_out, training = clinical[cohort.groups == k], clinical[cohort.groups != k]
        losses = pd.Series(
            {column: _mean_loss(values, training[column]) for column, values in left_out.items()}
        )
        # A column that only this cohort has is as lost to it as one that only the others have.
        gaps = training.isna().mean()
        losses = losses.mask((gaps == 1) & (losses < 1), 1).to_dict()
        if reason := why_crippled(losses, gaps.mask(gaps == 1, 0).to_dict(), model.clinical_shares):
            reasons[name] = reason
    if len(reasons) == len(cohort.cohort_names):
        name, reason = next(iter(reasons.items()))
        raise DataError(
            f"No development cohort can be scored by a model of the others, as in {name!r}:"
            f" {reason} Code that column alike in all, or leave it out of the clinical predictors."
        )
    return reasons


def _mean_loss(values: pd.Series, training: pd.Series) -> float:
    is_missing = values.isna().to_numpy()
    if values.dtype.kind != "f":
        is_unusable = ~is_missing & ~values.isin(training).to_numpy()
    elif training.notna().any():
        is_unusable = NumberRange.of(training).is_unusable(values.to_numpy())
    else:
        is_unusable = np.zeros(len(values), dtype=bool)
    return float(value_losses(is_missing, is_unusable).mean())
