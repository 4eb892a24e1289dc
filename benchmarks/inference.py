"""False alarms, coverage and power of the default study's verdict, on simulated cohorts.

Usage: python benchmarks/inference.py [cohorts per row]
"""

import itertools
import sys
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd

from simulated_cohorts import as_cohort, outcome, real_predictors, simulate, with_competing_events
from survrelief.evaluation.contrasts import HeldOut
from survrelief.execution.tasks import reproducibly
from survrelief.metrics.concordance import concordance_of
from survrelief.protocols.added_value import elsewhere
from survrelief.protocols.added_value.everyone import whole_fold
from survrelief.protocols.added_value.folds import fit_fold
from survrelief.protocols.added_value.options import AddedValueOptions
from survrelief.protocols.added_value.protocol import AddedValue

N_FRESH = 5000
DESIGNS = list(itertools.product((150, 300, 450, 600), (0.2, 0.5, 0.8)))
N_POOLED = 5
ROWS = [
    ("plain", "echo"),
    ("weak clinical variables", "noise"),
    *itertools.product(
        ("plain", "real predictors", "three horizons", "competing events", "groups", "pooled"),
        ("noise", "factor"),
    ),
]


def population(design, genes, n, censored, rng):
    """The study's patients come first, and then the fresh ones."""
    if design != "real predictors":
        strength = 0.3 if design == "weak clinical variables" else 1
        table, y = simulate(genes, n + N_FRESH, censored, rng, strength)
        if design == "competing events":
            y = with_competing_events(y, 0.05 * (table["age"].to_numpy() - 60), rng)
        return as_cohort(table, y)
    table, clinical, log_hazard, component = real_predictors("metabric")
    rows = rng.permutation(len(table))
    rows = np.append(rows[:n], np.resize(rows[n:], N_FRESH))
    log_hazard = log_hazard + 0.6 * component * (genes == "factor")
    return as_cohort(table.iloc[rows], outcome(log_hazard[rows], censored, rng), clinical)


def some_rows(cohort, rows):
    clinical = cohort.clinical.iloc[rows].set_axis(cohort.ids[: len(rows)])
    changed = replace(cohort, clinical=clinical, outcome=cohort.outcome[rows])
    return changed.with_values("genes", cohort.expression.values[rows])


def study_of(everyone, design, n, rng):
    if design == "groups":  # A third of the patients have a second sample.
        patients = np.append(np.arange(n), np.arange(n // 3))
        cohort = some_rows(everyone, patients)
        cohort.expression.values[n:] += rng.normal(0, 0.3, cohort.expression.values[n:].shape)
        return replace(cohort, groups=patients, patients=patients)
    cohort = some_rows(everyone, np.arange(n))
    if design != "pooled":
        return cohort
    source = np.arange(n) % N_POOLED
    names = list("ABCDE")
    own = replace(cohort.outcome, time=cohort.outcome.time * (1 + source / 4), strata=source)
    return replace(cohort, outcome=own, groups=source, group_names=names, cohort_names=names)


def true_gains(everyone, cohort, n, protocol):
    """Of the learner fitted to the whole study, in the fresh patients."""
    fold = whole_fold(cohort, protocol.horizons, 0, 1)
    fresh = some_rows(everyone, np.arange(n, n + N_FRESH))
    fresh = fresh.with_values("genes", fold.ranks["genes"].scores(fresh.expression.values))
    scores = []
    for arm in (protocol.contrast.baseline, protocol.contrast.arm):
        risks = arm.fit(fold)[0].predict_at_horizons(fresh.only(arm.blocks).X)
        ends = [horizon.time for horizon in protocol.horizons]
        pairs = zip(map(fresh.outcome.cut_at, ends), risks.T, strict=True)
        scores.append([concordance_of(*pair).estimate for pair in pairs])
    return np.diff(scores, axis=0)[0]


def one_cohort(design, genes, number):
    """The verdict as a study reaches it. With three horizons, all intervals must cover."""
    n, censored = DESIGNS[number % len(DESIGNS)]
    n += 200 * (design == "pooled")
    censored = min(censored, 0.6) if design in ("three horizons", "competing events") else censored
    rng = np.random.default_rng([ROWS.index((design, genes)), number])
    everyone = population(design, genes, n, censored, rng)
    cohort = study_of(everyone, design, n, rng)
    ends = np.quantile(cohort.outcome.time[cohort.outcome.event], [0.4, 0.7, 0.9])
    horizons = [f"{end:.5f}" for end in ends] if design == "three horizons" else []
    protocol = AddedValue(cohort, AddedValueOptions(seed=number, horizons=horizons))
    contrast, horizons = protocol.contrast, protocol.horizons
    with reproducibly():
        arms = [contrast.baseline, contrast.arm]
        folds = (fit_fold(cohort, 1, split, horizons, arms) for split in protocol.splits)
        predictions = pd.concat(fold["predictions"] for fold in folds)
        truth = true_gains(everyone, cohort, n, protocol)
    held_out = {horizon: HeldOut.at(horizon, cohort, predictions) for horizon in horizons}
    if design == "pooled":
        rows = elsewhere.pooled_rows(elsewhere.development_entries(contrast, held_out), horizons)
    else:
        rows = [contrast.verdict(own, end, len(horizons)) for end, own in held_out.items()]
    low, high = np.transpose([row["delta_ci"] for row in rows])
    return {
        "design": design,
        "genes": genes,
        "true gain": truth[-1],
        "estimate": rows[-1]["delta"],
        "covered": np.all((low <= truth) & (truth <= high)),
        "genes add value": any(row["genes_add_value"] for row in rows),
    }


if __name__ == "__main__":
    n_cohorts = int(sys.argv[1]) if len(sys.argv) > 1 else 96
    with joblib.Parallel(-1) as parallel:
        for row in ROWS:
            n_runs = n_cohorts * (3 if "echo" in row else 1)  # Its coverage is nearest the limit.
            calls = (joblib.delayed(one_cohort)(*row, k) for k in range(n_runs))
            means = pd.DataFrame(parallel(calls)).mean(numeric_only=True)
            print(*row, means.round(3).to_dict(), sep=", ", flush=True)
