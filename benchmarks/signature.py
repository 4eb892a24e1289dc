"""How steady the signature is across seeds, and how often noise gives one.

Usage: python benchmarks/signature.py
"""

import itertools

import joblib
import numpy as np

from real_cohorts import competing_metabric
from simulated_cohorts import as_cohort, simulate
from survrelief import run_study
from survrelief.sections.default_study import AddedValue
from survrelief.selection.stability import jaccard
from survrelief.study.default_options import AddedValueOptions


def length_from_noise(number):
    rng = np.random.default_rng(number)
    cohort = as_cohort(*simulate("noise", 150 * (1 + number % 4), 0.5, rng))
    everyone = AddedValue(cohort, AddedValueOptions(seed=number)).tasks()[0]
    return len(everyone(cohort, 1)["signature"])


if __name__ == "__main__":
    metabric = competing_metabric()
    lists = []
    for seed in range(5):
        result = run_study(metabric, horizons="5y,10y", seed=seed)
        lists.append(result.tables["signature"]["feature"].to_numpy(str))
        own, whole = result.summary["signature"], result.summary["horizons"][-1]
        print(
            f"Seed {seed}: gain {own['delta']:.4f} of {whole['delta']:.4f},"
            f" halves {own['overlap_between_halves']:.2f}, {' '.join(lists[-1])}"
        )
    overlaps = list(itertools.starmap(jaccard, itertools.combinations(lists, 2)))
    print(f"Mean Jaccard overlap: {np.mean(overlaps):.3f}")
    lengths = joblib.Parallel(-1)(map(joblib.delayed(length_from_noise), range(200)))
    print(f"Empty with noise genes: {np.mean(np.equal(lengths, 0)):.1%} of {len(lengths)}")
