"""A ridge Cox model whose penalties follow the size of the effects that it finds."""

import numpy as np

from survrelief.base.types import Flags, Floats
from survrelief.data.risk_sets import RiskSets
from survrelief.models.cox.solver import CoxFit, fit_cox

_PRIOR_WEIGHT = 4.0
"""How many well-estimated coefficients a group's first penalty is worth."""
_N_UPDATES = 4
"""They have all but settled by then."""


def fit_with_learned_penalties(
    sets: RiskSets, x: Floats, first_penalty: Floats, groups: list[Flags], tolerance: float
) -> tuple[CoxFit, Floats]:
    """The fit and its penalties. A term in none of the ``groups`` keeps its first penalty.

    This alternates between the fit and MacKay's update towards the largest marginal likelihood: a
    group's prior variance becomes its sum of squared coefficients over the number of them that the
    data determine.
    """
    penalty = first_penalty.copy()
    fit = fit_cox(sets, x, penalty, None, tolerance)
    for _ in range(_N_UPDATES if np.any(groups) else 0):
        determined = 1 - penalty * np.diag(fit.covariance())
        sizes = first_penalty * fit.coef**2
        for group in groups:
            factor = (determined[group].sum() + _PRIOR_WEIGHT) / (
                sizes[group].sum() + _PRIOR_WEIGHT
            )
            penalty[group] = factor * first_penalty[group]
        fit = fit_cox(sets, x, penalty, fit.coef, tolerance)
    return fit, penalty
