"""False alarms, coverage and power of the default study's verdict, on simulated cohorts.

Usage: python benchmarks/inference.py [cohorts per scenario]
"""

import itertools
import sys

import joblib
import numpy as np
import pandas as pd

from simulated_cohorts import CLINICAL, as_cohort, simulate
from survrelief import HybridEnsemble
from survrelief.evaluation.contrasts import HeldOut
from survrelief.protocols.added_value.folds import fit_fold
from survrelief.protocols.added_value.options import AddedValueOptions
from survrelief.protocols.added_value.protocol import AddedValue

N_FRESH = 10_000
SIZES, CENSORED_SHARES = (150, 300, 450, 600), (0.2, 0.5, 0.8)
SCENARIOS = {
    "genes are noise": ("noise", SIZES, 1),
    "genes echo the clinical variables": ("echo", SIZES, 1),
    "genes are noise, clinical variables are weak": ("noise", SIZES, 0.3),
    "20 genes share a factor": ("factor", SIZES, 1),
    "20 genes share a factor, 300 patients": ("factor", (300,), 1),
}


def one_cohort(scenario, number):
    """The verdict as a study reaches it, beside the gain in a large fresh sample."""
    kind, sizes, clinical_strength = SCENARIOS[scenario]
    designs = list(itertools.product(sizes, CENSORED_SHARES))
    n, censored = designs[number % len(designs)]
    rng = np.random.default_rng([list(SCENARIOS).index(scenario), number])
    table, y = simulate(kind, n + N_FRESH, censored, rng, clinical_strength)
    cohort = as_cohort(table[:n], y[:n])
    protocol = AddedValue(cohort, AddedValueOptions(seed=number))
    (horizon,) = protocol.horizons
    arms = [protocol.contrast.baseline, protocol.contrast.arm]
    predictions = pd.concat(
        fit_fold(cohort, 1, s, [horizon], arms)["predictions"] for s in protocol.splits
    )
    verdict = protocol.contrast.verdict(HeldOut.at(horizon, cohort, predictions), horizon, 1)
    clinical, combined = (
        HybridEnsemble(CLINICAL, number, n_jobs=1).fit(x[:n], y[:n]).score(x[n:], y[n:])
        for x in (table[CLINICAL], table)
    )
    low, high = verdict["delta_ci"]
    return {
        "scenario": scenario,
        "patients": n,
        "censored": censored,
        "true gain": combined - clinical,
        "estimate": verdict["delta"],
        "covered": low <= combined - clinical <= high,
        "genes add value": verdict["genes_add_value"],
    }


if __name__ == "__main__":
    n_cohorts = int(sys.argv[1]) if len(sys.argv) > 1 else 204
    calls = (
        joblib.delayed(one_cohort)(scenario, k) for scenario in SCENARIOS for k in range(n_cohorts)
    )
    results = pd.DataFrame(joblib.Parallel(-1)(calls))
    figures = ["true gain", "estimate", "covered", "genes add value"]
    for keys in (["scenario"], ["scenario", "censored"], ["scenario", "patients"]):
        print(results.groupby(keys, sort=False)[figures].mean().round(3).to_string(), end="\n\n")
