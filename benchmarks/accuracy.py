"""Held-out accuracy on real cohorts, which the defaults were chosen by.

Usage: python benchmarks/accuracy.py noise | forest | defaults | relief
"""

import sys
import warnings

import joblib
import numpy as np
import pandas as pd
from sksurv import ensemble

from real_cohorts import DEVELOPMENT, real_cohort
from simulated_cohorts import as_cohort
from survrelief import HybridEnsemble, RandomSurvivalForest, Surv, concordance
from survrelief.metrics.horizons import parse_horizons
from survrelief.papers.crosscheck import BUNDLED, bundled_cohort
from survrelief.selection.registry import SELECTORS
from survrelief.selection.training_genes import TrainingGenes
from survrelief.study.reference_models import NumericDesign
from survrelief.study.splits import stratified_splits


def c_index(y, risk):
    return concordance(y["time"], y["event"], risk, n_jobs=1).estimate


def cross_validated(cohorts, risks_of, n_repeats):
    """C by cohort, fold and model. ``risks_of(data, split)`` yields models' names and risks."""

    def fold(name, data, split):
        warnings.simplefilter("ignore")
        return {"cohort": name} | {
            model: c_index(data.y[split.test], risk) for model, risk in risks_of(data, split)
        }

    calls = (
        joblib.delayed(fold)(name, data, split)
        for name, data in cohorts.items()
        for split in stratified_splits(~data.outcome.event, 5, n_repeats, 0)
    )
    return pd.DataFrame(joblib.Parallel(-1)(calls)).groupby("cohort", sort=False).mean()


def default_risk(cohort, table, split):
    model = HybridEnsemble(list(cohort.clinical), split.seed, n_jobs=1)
    return model.fit(table.iloc[split.train], cohort.y[split.train]).predict(table.iloc[split.test])


def with_noise_genes(cohort, split):
    """The noise is the cohort's own profiles, dealt to other patients."""
    shuffled = cohort.with_values(
        "genes", np.random.default_rng(split.seed).permutation(cohort.expression.values)
    )
    for name, table in (
        ("clinical only", cohort.clinical),
        ("noise genes", shuffled.X),
        ("real genes", cohort.X),
    ):
        yield name, default_risk(cohort, table, split)


def forests(settings, with_peer):
    def risks_of(cohort, split):
        design = NumericDesign(cohort.X.iloc[split.train])
        train, test = (design(cohort.X.iloc[rows]) for rows in (split.train, split.test))
        models = {
            name: RandomSurvivalForest(n_jobs=1, random_state=split.seed, **options)
            for name, options in settings.items()
        }
        if with_peer:  # Not storing curves changes none of its predictions.
            models["scikit-survival"] = ensemble.RandomSurvivalForest(
                low_memory=True, random_state=split.seed
            )
        for name, model in models.items():
            yield name, model.fit(train, cohort.y[split.train]).predict(test)

    return risks_of


def all_cohorts():
    return {name: bundled_cohort(name) for name in BUNDLED} | {
        name: real_cohort(name) for name in DEVELOPMENT
    }


def relief_against_univariate(n_runs=20, n=800):
    """The share of runs that put both acting markers in the top five of 100, with half censored."""
    rows = []
    for seed in range(n_runs):
        rng = np.random.default_rng(seed)
        binary, normal = rng.integers(2, size=(n, 100)), rng.standard_normal((n, 100))
        for effect, x, log_hazard in (
            ("exclusive-or, hazard ratio 4", binary, np.log(4) * (binary[:, 0] ^ binary[:, 1])),
            (
                "two linear effects, hazard ratio 1.65 per SD",
                normal,
                0.5 * normal[:, :2].sum(axis=1),
            ),
            (
                "two linear effects, hazard ratio 1.22 per SD",
                normal,
                0.2 * normal[:, :2].sum(axis=1),
            ),
        ):
            failure, censoring = rng.exponential(size=(2, n)) / [
                np.exp(log_hazard - log_hazard.mean()),
                np.ones(n),
            ]
            cohort = as_cohort(
                pd.DataFrame(x),
                Surv.from_arrays(failure <= censoring, np.minimum(failure, censoring)),
                [],
            )
            data = TrainingGenes.of(
                cohort, np.arange(n), *parse_horizons([], None, cohort.outcome.time), seed, 1
            )
            rows.append(
                {"effect": effect}
                | {
                    name: {0, 1} <= set(np.argsort(-SELECTORS[name].weigh_genes(data))[:5])
                    for name in ("survival-relieff", "univariate-cox")
                }
            )
    return pd.DataFrame(rows).groupby("effect", sort=False).mean()


ALTERNATIVES = {
    "default": {},
    **{f"{n} trees": {"n_estimators": n} for n in (100, 1500)},
    **{f"leaf {n}": {"min_samples_leaf": n} for n in (3, 5, 15)},
    **{f"cuts {n}": {"n_cuts": n} for n in (4, None)},
}
COMPARISONS = {
    "noise": lambda: cross_validated(
        {name: real_cohort(name) for name in DEVELOPMENT}, with_noise_genes, 10
    ),
    "forest": lambda: cross_validated(all_cohorts(), forests({"survrelief": {}}, True), 1),
    "defaults": lambda: cross_validated(all_cohorts(), forests(ALTERNATIVES, False), 1),
    "relief": relief_against_univariate,
}

if __name__ == "__main__":
    table = COMPARISONS[sys.argv[1]]()
    if table.index.name == "cohort":
        gaps = table.sub(table.iloc[:, 0], axis="index")
        table.loc["mean"], table.loc["SE of the gap to the first"] = table.mean(), gaps.sem()
    print(table.round(4).to_string())
