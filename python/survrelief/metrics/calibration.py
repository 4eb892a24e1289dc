"""Whether predicted risks can be read as probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from survrelief._types import Floats
from survrelief.metrics.at_horizon import weighted_cases
from survrelief.metrics.kaplan_meier import Z_95, KaplanMeier
from survrelief.outcome import Outcome

_KNOTS = (0.1, 0.5, 0.9)
_LEAST_RISK = 1e-6


def observed_over_expected(outcome: Outcome, risk: Floats, horizon: float) -> tuple[float, ...]:
    """Aalen-Johansen's incidence over the mean predicted one, with a 95% interval."""
    return tuple(own / risk.mean() for own in KaplanMeier.of_events(outcome).risk_by(horizon))


def _link(risk: Floats | float) -> Floats:
    return np.log(-np.log1p(-np.clip(risk, _LEAST_RISK, 1 - _LEAST_RISK)))


def _inverse_link(predictor: Floats) -> Floats:
    return -np.expm1(-np.exp(np.clip(predictor, -25, 3)))


def _terms(risk: Floats, knots: Floats) -> Floats:
    values = _link(risk)
    columns = [np.ones(len(values)), values]
    if len(knots) == len(_KNOTS):
        cubes = np.maximum(values[:, None] - knots, 0) ** 3
        slopes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
        columns.append(slopes[:, 0] - slopes[:, 1])
    return np.column_stack(columns)


@dataclass(frozen=True)
class CalibrationFit:
    """A regression of the status at a horizon on the predicted risk, both on the complementary
    log-log scale, with weights for censoring and a sandwich covariance."""

    knots: Floats
    coef: Floats
    covariance: Floats

    @classmethod
    def of(cls, outcome: Outcome, risk: Floats, horizon: float, is_smooth: bool) -> Self:
        """A straight line, or else a natural spline with three knots."""
        knots = np.unique(np.quantile(_link(risk), _KNOTS if is_smooth else []))
        x = _terms(risk, knots)
        is_case, weight = weighted_cases(outcome, horizon)
        coef = np.zeros(x.shape[1])
        coef[0] = _link(np.average(is_case, weights=weight + 1e-12))
        for _ in range(50):
            fitted = _inverse_link(x @ coef)
            hazard = -np.log1p(-fitted)
            scores = x * (weight * (is_case - fitted) * hazard / fitted)[:, None]
            bread = np.linalg.pinv(
                x.T @ (x * (weight * hazard**2 * (1 - fitted) / fitted)[:, None])
            )
            step = bread @ scores.sum(axis=0)
            coef = coef + step / max(np.abs(x @ step).max() / 2, 1)
            if np.abs(step).max() < 1e-9:
                break
        return cls(knots, coef, bread @ scores.T @ scores @ bread)

    def slope(self) -> tuple[float, ...]:
        """With a 95% interval. Under 1, the risks are spread too widely."""
        margin = Z_95 * np.sqrt(self.covariance[1, 1])
        return self.coef[1], self.coef[1] - margin, self.coef[1] + margin

    def observed(self, risk: Floats) -> Floats:
        """At these predicted risks, and the ends of its 95% band: 3 x risks."""
        x = _terms(risk, self.knots)
        margin = Z_95 * np.sqrt(np.maximum(np.sum(x @ self.covariance * x, axis=1), 0))
        return _inverse_link(x @ self.coef + np.outer([0, -1, 1], margin))
