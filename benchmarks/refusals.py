"""How often clean input is refused: simulated cohorts, and single patients of real ones.

python benchmarks/refusals.py [cohorts|patients]
"""

import collections
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from real_cohorts import OPTIONS, real_cohort
from survrelief import DataError, read_cohort
from survrelief.base.errors import Problems
from survrelief.prediction.model import FOR_PREDICTION
from survrelief.prepare.block_schema import BlockRules
from survrelief.prepare.schema import Schema
from survrelief.readers.options import NewCohortOptions

KINDS = ("continuous", "counts", "binary")
CLINICAL = ["age", "size", "nodes", "grade", "receptor", "site"]


def clean_tables(seed, most_patients=2000, most_genes=5000):
    """60 or more patients and 3 or more genes, with ties, gaps and factors of any strength."""
    rng = np.random.default_rng(seed)
    n, p = (
        round(np.exp(rng.uniform(*np.log(span)))) for span in ((60, most_patients), (3, most_genes))
    )
    ids = pd.Index([f"P{i:04d}" for i in range(n)], name="id")
    factors = rng.standard_normal((n, 4))
    loadings = rng.standard_normal((4, p)) * (rng.random((4, p)) < 0.4) * rng.uniform(0, 1)
    z = rng.standard_normal((n, p)) + factors @ loadings
    kind = KINDS[seed % 3]
    if kind == "continuous":
        genes = (z + rng.uniform(5, 10, p) * rng.integers(2)).round(rng.integers(1, 5))
    elif kind == "counts":
        genes = rng.poisson(2 ** (0.7 * z + rng.uniform(1, 10, p)) * rng.lognormal(0, 0.4, (n, 1)))
    else:
        genes = (z > rng.uniform(0, 2.5, p)).astype(int)
    clinical = pd.DataFrame(
        {
            "age": rng.normal(60, 11, n).round(rng.integers(2)),
            "size": np.ceil(rng.lognormal(3, 0.6, n)),
            "nodes": rng.negative_binomial(0.4, 0.15, n),
            "grade": rng.integers(1, 4, n),
            "receptor": (rng.random(n) < rng.uniform(0.1, 0.9)).astype(int),
            "site": rng.choice(list("abcd"), n),
        },
        ids,
    )
    log_hazard = (
        0.03 * (clinical["age"] - 60)
        + 0.5 * np.log(clinical["size"] / 20)
        + 0.4 * (clinical["grade"] - 2)
        + rng.uniform(0, 1.2) * factors[:, 0]
    )
    death = rng.weibull(rng.uniform(0.8, 1.6), n) / np.exp(log_hazard)
    end = rng.uniform(0.5, 5)
    last_seen = [rng.uniform(0, end, n), rng.exponential(end, n), np.full(n, end / 2)][
        rng.integers(3)
    ]
    unit, digits = [(2000, 0), (60, 0), (60, 1), (5, 2), (5, 0)][rng.integers(5)]
    clinical["time"] = (unit * np.minimum(death, last_seen)).round(digits)
    clinical["status"] = (death <= last_seen).astype(int)
    clinical["size"] = clinical["size"].mask(rng.random(n) < 0.05)
    predictors = list(rng.choice(CLINICAL, rng.integers(1, 7), replace=False))
    return clinical, pd.DataFrame(genes, ids).add_prefix("G"), predictors


def read_clean(seed, folder, **sizes):
    clinical, genes, predictors = clean_tables(seed, **sizes)
    clinical.to_csv(folder / "clinical.csv")
    genes.to_csv(folder / "genes.csv")
    files = folder / "clinical.csv", folder / "genes.csv"
    return read_cohort(*files, time="time", event="status", clinical=predictors)


def refused_patients(cohort, n_genes, most_patients=100):
    """The messages for patients that training never saw, each given alone; and their number."""
    rng = np.random.default_rng(0)
    test, train = np.split(rng.permutation(len(cohort)), [min(len(cohort) // 3, most_patients)])
    training = replace(cohort, clinical=cohort.clinical.iloc[train])
    training = training.with_values("genes", cohort.expression.values[train])
    genes = rng.permutation(cohort.expression.names)[:n_genes]
    schema = Schema.of(training, {*cohort.clinical.columns, *genes})
    table = cohort.X.iloc[test]
    messages = []
    for row in range(len(test)):
        try:
            frames = schema.read(NewCohortOptions(clinical_file=table.iloc[[row]]))
            problems = Problems()
            schema.conform(frames, FOR_PREDICTION, BlockRules(False, False), problems)
            problems.raise_all()
        except DataError as error:
            messages.append(str(error))
    return messages, len(test)


def report(title, messages, n_tried):
    print(f"{title}: {len(messages)} of {n_tried:,} refused ({len(messages) / n_tried:.2%}).")
    for message in messages:
        print("  " + message[:230])


def main(parts):
    with tempfile.TemporaryDirectory() as name:
        messages, tried = collections.defaultdict(list), collections.Counter()
        for seed in range(500 if "cohorts" in parts else 0):
            tried["Clean cohorts"] += 1
            try:
                cohort = read_clean(seed, Path(name))
            except DataError as error:
                messages["Clean cohorts"].append(f"Seed {seed}: {str(error).replace(name, '')}")
                continue
            refused, n_patients = refused_patients(cohort, [5, None][seed % 2], 10)
            messages["Simulated patients"] += refused
            tried["Simulated patients"] += n_patients
    for name in OPTIONS if "patients" in parts else ():
        cohort = real_cohort(name)
        for n_genes in (3, 20, None):
            refused, n_patients = refused_patients(cohort, n_genes)
            messages["Real patients"] += [f"{name}, {n_genes} genes: {text}" for text in refused]
            tried["Real patients"] += n_patients
    for title, n_tried in tried.items():
        report(title, messages[title], n_tried)


if __name__ == "__main__":
    main(sys.argv[1:] or ["cohorts", "patients"])
