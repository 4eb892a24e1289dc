"""What a case-cohort sample costs the default learner, in C and in time.

Usage: python benchmarks/subcohort_accuracy.py [COHORTS]

For each kind of signal, so many cohorts (6 by default) are drawn, of 40,000 and 10,000 people in
turn. They have 2,100 genes that share 30 factors, and about 2.5% have an event by the horizon. The
learner is fitted to the default sample and to everyone, and scored on 20,000 new people.
"""

import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd

from survrelief.data.outcome import Outcome
from survrelief.metrics.concordance import concordance_of
from survrelief.prepare.cohort import Cohort
from survrelief.readers.blocks import GENES, Block
from survrelief.sections.default_study import AddedValue
from survrelief.study.arms import score_arms
from survrelief.study.default_options import AddedValueOptions
from survrelief.study.folds import Fold
from survrelief.study.tasks import reproducibly

N_GENES = 2100
N_FACTORS = 30
N_FRESH = 20_000
# The number of genes that act, the spread of their effects, and the effect of the first factor.
SIGNALS = {
    "fifteen genes": (15, 0.17, 0),
    "a factor": (0, 0, 0.5),
    "five genes and a factor": (5, 0.25, 0.5),
    "every gene a little": (N_GENES, 0.5 / N_GENES**0.5, 0),
}


def population(n, signal, rng):
    n_acting, spread, of_factor = SIGNALS[signal]
    factors = rng.standard_normal((n, N_FACTORS), np.float32)
    genes = rng.standard_normal((n, N_GENES), np.float32)
    genes += factors @ (0.15 * rng.standard_normal((N_FACTORS, N_GENES), np.float32))
    age = rng.standard_normal(n)
    effects = rng.normal(0, spread, n_acting).astype(np.float32)
    hazard = np.exp(0.5 * age + of_factor * factors[:, 0] + genes[:, :n_acting] @ effects)
    onset, last_seen = rng.exponential(400 * hazard.mean() / hazard), rng.uniform(10, 15, n)
    outcome = Outcome(np.minimum(onset, last_seen), onset <= last_seen, np.zeros(n, bool))
    ids = pd.Index([f"P{k:06d}" for k in range(n)], dtype=object)
    names = np.array([f"G{j:04d}" for j in range(N_GENES)], dtype=object)
    return Cohort(pd.DataFrame({"age": 57 + 8 * age}, ids), {GENES: Block(genes, names)}, outcome)


def both_ways(signal, number):
    n = 10_000 if number % 2 else 40_000
    everyone = population(n + N_FRESH, signal, np.random.default_rng(100 + number))
    options = AddedValueOptions(seed=number, horizons=["10"], repeats=1)
    protocol = AddedValue(everyone.take(np.arange(n)), options)
    split = replace(protocol.splits[0], train=np.arange(n), test=np.arange(n, n + N_FRESH))
    outcome = everyone.endpoint.at(protocol.horizons[0], split.test)
    row = {"signal": signal}
    for way, subcohort in {"sampled": protocol.cohort.subcohort, "whole": None}.items():
        start = time.process_time()
        fold = Fold.of(replace(everyone, subcohort=subcohort), split, protocol.horizons, 1)
        risk = score_arms(fold.ranked(), [protocol.contrast.arm])["predictions"]["risk"]
        row[f"seconds {way}"] = time.process_time() - start
        row[f"C {way}"] = concordance_of(outcome, risk.to_numpy()).estimate
    return row | {"change in C": row["C sampled"] - row["C whole"]}


if __name__ == "__main__":
    n_cohorts = int(sys.argv[1]) if sys.argv[1:] else 6
    with reproducibly():
        rows = [both_ways(signal, number) for signal in SIGNALS for number in range(n_cohorts)]
    table = pd.DataFrame(rows).set_index("signal")
    summary = table.groupby("signal", sort=False).mean()
    summary.loc["all"], summary.loc["standard error"] = table.mean(), table.sem()
    print(summary.round(4).to_string())
