"""Trunk's experiment (1979), which Sun et al. cite as the reason to keep a signature short.

Two Gaussian classes have means +m and -m, with m[i] = (1/i)^0.5, so every feature carries signal.
If m is known, accuracy rises to 1. If it is estimated from a sample, accuracy peaks and then falls
towards chance as features are added.

Usage: python examples/trunk.py [trunk.svg]
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import norm

SAMPLE_SIZES = (20, 50, 100, 200)


def accuracy(n_samples: float, n_features: int = 10_000, n_trials: int = 300) -> np.ndarray:
    """The mean accuracy of the rule sign(x . estimate) on the first 1, 2, ... features."""
    mean = np.arange(1, n_features + 1) ** -0.5
    noise = np.random.default_rng(0).standard_normal((n_trials, n_features))
    estimate = mean + noise / np.sqrt(n_samples)
    margin = np.cumsum(estimate * mean, axis=1) / np.sqrt(np.cumsum(estimate**2, axis=1))
    return norm.cdf(margin).mean(axis=0)


if __name__ == "__main__":
    figure = Figure(figsize=(6, 4), layout="constrained")
    panel = figure.subplots()
    for size in (*SAMPLE_SIZES, np.inf):
        curve = accuracy(size)
        label = "known mean" if size == np.inf else f"{size} samples"
        panel.semilogx(np.arange(1, len(curve) + 1), curve, label=label)
        print(
            f"{label}: best {curve.max():.3f} with {curve.argmax() + 1} features, {curve[-1]:.3f}"
            " with all"
        )
    panel.set(xlabel="Features", ylabel="Accuracy")
    panel.legend()
    figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "trunk.svg")
