"""How often noise gives a signature, how many acting genes it finds, and how steady it is.

Usage: python benchmarks/signature.py
"""

import itertools

import joblib
import numpy as np
import pandas as pd

import sparse_signals
from real_cohorts import competing_metabric
from simulated_cohorts import as_cohort, simulate
from survrelief import run_study
from survrelief.sections.default_study import AddedValue
from survrelief.selection.stability import jaccard
from survrelief.study.default_options import AddedValueOptions


def signature_of(cohort, seed):
    everyone = AddedValue(cohort, AddedValueOptions(seed=seed)).tasks()[0]
    return everyone(cohort, 1)["signature"]["feature"]


def length_from_noise(number):
    rng = np.random.default_rng(number)
    cohort = as_cohort(*simulate("noise", 150 * (1 + number % 4), 0.5, rng))
    return len(signature_of(cohort, number))


def acting_and_other_genes(n_patients, effect, has_real_genes, number):
    rng = np.random.default_rng([3000, number])
    table, y, effects = sparse_signals.draw(n_patients, effect, has_real_genes, rng)
    cohort = as_cohort(table[:n_patients], y[:n_patients], list(sparse_signals.CLINICAL_EFFECTS))
    is_acting = signature_of(cohort, number).isin(effects.index)
    return {"acting": is_acting.sum(), "other": (~is_acting).sum(), "is empty": is_acting.empty}


if __name__ == "__main__":
    lengths = joblib.Parallel(-1)(map(joblib.delayed(length_from_noise), range(400)))
    print(f"Empty with noise genes: {np.mean(np.equal(lengths, 0)):.1%} of {len(lengths)}")
    for (name, setting), n_runs in zip(sparse_signals.SETTINGS.items(), (150, 40, 40), strict=True):
        calls = (joblib.delayed(acting_and_other_genes)(*setting, k) for k in range(n_runs))
        counts = pd.DataFrame(joblib.Parallel(-1)(calls)).astype(float)
        print(f"{name}, {n_runs} runs", counts.agg(["mean", "sem"]).round(2), sep="\n")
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
