"""How often the intervals of the ICI, the scaled Brier score and O/E hold the truth.

The truth is each measure's value in 200,000 uncensored patients who are all followed from 0, by its
definition: for the ICI, the mean of |true - predicted risk|. In the last two settings the smooth
curve's own model is wrong. Usage: python benchmarks/calibration.py [RUNS]
"""

import sys
from dataclasses import dataclass

import numpy as np

from survrelief.data.outcome import Outcome
from survrelief.metrics.at_horizon import accuracy_with_influences
from survrelief.metrics.calibration import expected_risk, observed_risk, population_weights
from survrelief.metrics.kaplan_meier import Z_95
from survrelief.study.calibration_curve import CalibrationCurve

HORIZON = 1.0


@dataclass(frozen=True)
class Setting:
    name: str
    stretch: float = 1
    shift: float = 0
    competing_rate: float = 0
    enters_late: bool = False
    step: float = 0
    """A jump in the true log hazard, which no spline follows."""
    shape_effect: float = 0
    """Of the predictor on the log of the Weibull shape, so that hazards are not proportional."""


SETTINGS = [
    Setting("calibrated"),
    Setting("too high", shift=0.4),
    Setting("too spread", stretch=1.6),
    Setting("competing events", competing_rate=0.5),
    Setting("late entry", enters_late=True),
    Setting("both, too high", shift=0.4, competing_rate=0.5, enters_late=True),
    Setting("a step in the truth", step=0.8),
    Setting("hazards not proportional", shape_effect=0.5),
]


def patients(setting: Setting, n_rows: int, rng: np.random.Generator):
    """Times of the two causes, and the true and the predicted risk."""

    def incidence(rate):
        total = rate + setting.competing_rate
        return rate / total * -np.expm1(-total * HORIZON)

    x = rng.normal(0, 0.7, n_rows)
    rate = np.exp(x - 0.7 + setting.step * (x > 0))
    death = rng.exponential(1 / rate) ** np.exp(-setting.shape_effect * x)
    other = rng.exponential(1 / (setting.competing_rate or 1e-12), n_rows)
    claimed = np.exp(setting.stretch * x - 0.7 + setting.shift)
    return death, other, incidence(rate), incidence(claimed)


def truths(setting: Setting) -> list[float]:
    death, other, true, predicted = patients(setting, 200_000, np.random.default_rng(0))
    is_case = death < np.minimum(other, HORIZON)
    scaled_brier = 1 - np.mean((is_case - predicted) ** 2) / is_case.var()
    return [np.abs(true - predicted).mean(), scaled_brier, true.mean() / predicted.mean()]


def one_run(setting: Setting, n_rows: int, rng: np.random.Generator) -> list[list[float]]:
    """Each measure with its interval."""
    death, other, _, risk = patients(setting, n_rows, rng)
    entry = rng.uniform(-0.2, 0.7, n_rows).clip(0) * setting.enters_late
    time = np.minimum.reduce([death, other, entry + rng.exponential(2.5, n_rows)])
    outcome = Outcome(time, time == death, time == other, entry if setting.enters_late else None)
    outcome, risk = outcome[entry < time].cut_at(HORIZON), risk[entry < time]
    curve = CalibrationCurve.fit(outcome, risk, HORIZON)
    scaled = accuracy_with_influences(outcome, risk, HORIZON)["scaled_brier"]
    return [
        curve.ici(risk, population_weights(outcome, HORIZON)),
        scaled.estimate + Z_95 * scaled.se * np.array([0, -1, 1]),
        np.array(observed_risk(outcome, HORIZON)) / expected_risk(outcome, risk, HORIZON),
    ]


if __name__ == "__main__":
    n_runs = int(sys.argv[1]) if sys.argv[1:] else 400
    print("| Setting | Patients | True ICI | Mean ICI | ICI | Scaled Brier | O/E |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for setting in SETTINGS:
        truth = truths(setting)
        for n_rows in (200, 1000):
            rng = np.random.default_rng(n_rows)
            value, low, high = np.array([one_run(setting, n_rows, rng) for _ in range(n_runs)]).T
            covered = ((truth >= low.T) & (truth <= high.T)).mean(axis=0)
            cells = [setting.name, f"{n_rows:,}", f"{truth[0]:.3f}", f"{value[0].mean():.3f}"]
            print("|", " | ".join([*cells, *(f"{share:.0%}" for share in covered)]), "|")
