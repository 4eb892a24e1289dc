"""Small cohorts with a known truth, as DataFrames."""

import numpy as np
import pandas as pd

from helpers import QUICK
from survrelief import run_study
from survrelief.extend import Measure, Measured

OUTCOME = {"time": "months", "time_unit": "months", "event": "died"}
READING = OUTCOME | {"clinical": "age,weight"}
SMALL = QUICK | {"horizons": "5y", "folds": 2, "signature_lengths": [8]}


def _ids(prefix, n_patients):
    return pd.Index([f"{prefix}{k:03d}" for k in range(n_patients)], name="id")


def _follow(clinical, mean_survival, rng):
    death, last_seen = rng.exponential(mean_survival), rng.uniform(20, 150, len(clinical))
    months = np.minimum(death, last_seen).round(3)
    return clinical.assign(months=months, died=(death <= last_seen).astype(int))


def _start(n_patients, seed, prefix, n_genes):
    rng = np.random.default_rng(seed)
    ids = _ids(prefix, n_patients)
    columns = {"age": rng.normal(62, 10, n_patients), "weight": rng.normal(75, 11, n_patients)}
    genes = pd.DataFrame(9 + rng.standard_normal((n_patients, n_genes)), ids).add_prefix("G")
    return rng, pd.DataFrame(columns, ids).round(2), genes


def plain(n_patients=140, seed=0, prefix="K", n_genes=40):
    """The first eight genes share a factor that raises the hazard."""
    rng, clinical, genes = _start(n_patients, seed, prefix, n_genes)
    factor = rng.standard_normal(n_patients)
    genes.iloc[:, :8] += factor[:, None]
    mean_survival = 70 * np.exp(-0.04 * (clinical["age"] - 62) - 0.9 * factor)
    return _follow(clinical, mean_survival, rng), genes.round(4)


def staged(seed, prefix, n_patients=200):
    """Eight genes echo the stage, and add nothing to it."""
    rng, clinical, genes = _start(n_patients, seed, prefix, 40)
    stage = np.arange(n_patients) % 3 - 1
    genes.iloc[:, :8] += 1.2 * stage[:, None]
    clinical["stage"] = np.array(["I", "II", "III"], dtype=object)[stage + 1]
    return _follow(clinical, 70 * np.exp(-1.1 * stage), rng), genes.round(4)


def mutated(share, seed, prefix):
    """Noise genes, and twelve mutations of which the first matters."""
    rng, clinical, genes = _start(200, seed, prefix, 40)
    mutations = pd.DataFrame(rng.random((200, 12)) < [share, *[0.2] * 11], clinical.index)
    mutations = mutations.astype(int).add_prefix("M")
    return _follow(clinical, 90 * np.exp(-1.8 * mutations["M0"]), rng), genes.round(4), mutations


def counted(genes, seed=0):
    """Read counts, with a level for each gene and a depth for each patient."""
    levels = np.random.default_rng(99).uniform(5, 9, genes.shape[1])
    rng = np.random.default_rng(seed)
    means = 2 ** (0.7 * (genes - 9) + levels) * rng.lognormal(0, 0.5, (len(genes), 1))
    return pd.DataFrame(rng.poisson(means), genes.index, genes.columns)


def listed(name, clinical, genes, **options):
    """An entry of a config's cohorts."""
    return {"name": name, "clinical_file": clinical, "expression_file": genes} | options


def study(*tables, **options):
    settings = READING | SMALL | options
    if sum(entry.get("role") is None for entry in options.get("cohorts", [])) > 1:
        del settings["folds"]
    return run_study(*tables, **settings)


class AbsoluteError(Measure):
    """Of the risk, taking everyone without an event for event-free."""

    name = "absolute_error"
    label = "Absolute error"
    is_higher_better = False
    needs_absolute_risk = True

    def of(self, outcome, predicted, time):
        errors = np.abs(outcome.event - predicted)
        return Measured(errors.mean(), (errors - errors.mean()) / len(errors))
