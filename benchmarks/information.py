"""Size and power of the information test, on real predictors with simulated outcomes.

Usage: python benchmarks/information.py [runs per row]
"""

import sys

import joblib
import numpy as np
import pandas as pd

from simulated_cohorts import outcome, real_predictors, with_competing_events
from survrelief import Surv, information_test

NULLS = [
    ("metabric", 120, "plain"),
    ("metabric", 600, "plain"),
    ("metabric", 250, "80% censored"),
    ("metabric", 250, "follow-up depends on the genes"),
    ("metabric", 150, "two rows per patient"),
    ("metabric", 250, "sites differ in genes and hazard"),
    ("metabric", 250, "competing events depend on the genes"),
    ("metabric", 400, "late entry depends on the genes"),
    ("nki295", 100, "plain"),
    ("nki295", 250, "follow-up depends on the genes"),
    ("tcga_kirc", 300, "plain"),
    ("tcga_kirc", 100, "follow-up depends on the genes"),
    ("tcga_kirc", 100, "two rows per patient"),
]
SIGNALS = [
    ("metabric", 250, "a component has log hazard ratio 0.35"),
    ("metabric", 250, "one gene has log hazard ratio 0.5"),
]


def p_value(cohort, n_patients, design, number):
    table, clinical, log_hazard, component = real_predictors(cohort)
    rng = np.random.default_rng([(NULLS + SIGNALS).index((cohort, n_patients, design)), number])
    rows = rng.choice(len(table), n_patients, replace=False)
    table, log_hazard, component = table.iloc[rows], log_hazard[rows], component[rows]
    groups = None
    if design.startswith("a component"):
        log_hazard = log_hazard + 0.35 * component
    elif design.startswith("one gene"):
        gene = table.iloc[:, rng.integers(len(clinical), table.shape[1])].to_numpy()
        log_hazard = log_hazard + 0.5 * (gene - gene.mean()) / gene.std()
    elif design.startswith("sites"):
        groups = np.digitize(component + rng.standard_normal(n_patients), [-1, 0, 1])
        log_hazard = log_hazard + 0.4 * groups
    follow_up = np.exp(0.7 * component) if design.startswith("follow-up") else 1
    y = outcome(log_hazard, 0.8 if design.startswith("80%") else 0.5, rng, follow_up)
    if design.startswith("competing"):
        y = with_competing_events(y, 0.7 * component, rng)
    elif design.startswith("late entry"):
        entry = rng.uniform(0, np.median(y["time"]), n_patients) * (component > 0)
        seen = entry < y["time"]
        table, y = (
            table[seen],
            Surv.from_arrays(y["event"][seen], y["time"][seen], entry=entry[seen]),
        )
    elif design.startswith("two rows"):
        groups = np.repeat(np.arange(n_patients), 2)
        table, y = table.iloc[groups].reset_index(drop=True), y[groups]
        genes = table.drop(columns=clinical)
        table = table[clinical].join(genes + rng.normal(0, 0.3 * np.nanstd(genes, 0), genes.shape))
    return information_test(table, y, clinical, number, groups=groups).p_value


def one_row(row, n_runs):
    return row, np.mean([p_value(*row, number) < 0.05 for number in range(n_runs)])


if __name__ == "__main__":
    n_runs = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    calls = (joblib.delayed(one_row)(row, n_runs) for row in NULLS + SIGNALS)
    rejected = pd.Series(dict(joblib.Parallel(-1)(calls)))
    print(rejected.round(4).to_string(), f"All true nulls: {rejected[NULLS].mean():.4f}", sep="\n")
