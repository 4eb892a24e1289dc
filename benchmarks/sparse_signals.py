"""A few real genes among thousands: the default learner, the written model and glmnet's lasso.

Usage: python benchmarks/sparse_signals.py [--runs N] [--first-seed S] [--without-glmnet]

Ten of 5,000 genes act, with alternating signs, beside three clinical variables, and 40% of the
patients are censored. Each run is a whole default study, whose saved models are scored on 2,000 new
patients. The lasso needs Rscript, with glmnet, on the path.
"""

import argparse
import functools
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from accuracy import c_index
from real_cohorts import real_cohort
from simulated_cohorts import as_cohort, outcome
from survrelief import CoxPH, run_study

CLINICAL_EFFECTS = {"age": 0.4, "size": 0.3, "stage": 0.3}
N_GENES = 5000
N_ACTING = 10
N_NEW = 2000
SETTINGS = {
    "300 patients; 0.4": (300, 0.4, False),
    "600 patients; 0.3": (600, 0.3, False),
    "300 patients; 0.4; SCAN-B's genes": (300, 0.4, True),
}


@functools.cache
def scanb_genes():
    values = real_cohort("scanb400").expression.values
    return (values - values.mean(axis=0)) / values.std(axis=0)


def draw(n_patients, effect, has_real_genes, rng):
    """A table whose first rows are for training, its outcome, and the acting genes' effects.
    SCAN-B has 400 profiles, so new patients share those that training leaves."""
    n_rows = n_patients + N_NEW
    if has_real_genes:
        profiles = rng.permutation(scanb_genes())
        profiles = profiles[:, rng.choice(profiles.shape[1], N_GENES, replace=False)]
        genes = np.vstack(
            [profiles[:n_patients], np.resize(profiles[n_patients:], (N_NEW, N_GENES))]
        )
    else:
        genes = rng.standard_normal((n_rows, N_GENES), dtype=np.float32)
    clinical = pd.DataFrame(rng.standard_normal((n_rows, 3)), columns=list(CLINICAL_EFFECTS))
    table = clinical.join(pd.DataFrame(genes).add_prefix("G"))
    acting = [f"G{gene}" for gene in rng.choice(N_GENES, N_ACTING, replace=False)]
    effects = pd.Series(np.resize([effect, -effect], N_ACTING), acting)
    log_hazard = table[acting] @ effects + clinical @ pd.Series(CLINICAL_EFFECTS)
    return table, outcome(log_hazard.to_numpy(), 0.4, rng), effects


def glmnet_coefficients(table, y):
    with tempfile.TemporaryDirectory() as folder:
        for name, values in (("x", table), ("time", y["time"]), ("event", y["event"])):
            np.ascontiguousarray(values, dtype=float).tofile(Path(folder, name))
        script = Path(__file__).with_name("cv_glmnet.R")
        sizes = map(str, (table.shape[1], len(CLINICAL_EFFECTS)))
        subprocess.run(["Rscript", script, folder, *sizes], check=True)
        return pd.Series(np.fromfile(Path(folder, "result")), table.columns)


def one_run(n_patients, effect, has_real_genes, seed, with_glmnet):
    rng = np.random.default_rng([n_patients, has_real_genes, seed])
    table, y, effects = draw(n_patients, effect, has_real_genes, rng)
    table = table.rename(index="P{}".format)
    training, new, y_new = table[:n_patients], table[n_patients:], y[n_patients:]
    cohort = as_cohort(training, y[:n_patients], list(CLINICAL_EFFECTS))
    result = run_study(cohort, seed=seed, jobs=1)
    clinical = CoxPH().fit(cohort.clinical, cohort.y).predict(new[list(CLINICAL_EFFECTS)])
    row = {"C, clinical Cox": c_index(y_new, clinical)}
    for label, name in (("default learner", "model"), ("written model", "formula_model")):
        # They come from training's own population, and every one of them must be scored.
        risks = result.models[name].predict(new, waive=["scale"])
        row[f"C, {label}"] = c_index(y_new, risks)
    written = result.tables["formula"].query("kind == 'gene'").set_index("column")
    row |= found("signature", written["coefficient"] / written["scale"], effects)
    row["gain shown"] = result.summary["horizons"][-1]["genes_add_value"]
    if with_glmnet:
        coefficients = glmnet_coefficients(training, y[:n_patients])
        row["C, glmnet"] = c_index(y_new, new @ coefficients)
        genes = coefficients.drop(list(CLINICAL_EFFECTS))
        row |= found("glmnet", genes[genes != 0], effects)
    return row


def found(label, coefficients, effects):
    """Of a model's genes. The size is the acting ones' coefficient, as a share of the truth."""
    shares = (coefficients / effects).dropna()
    return {
        f"acting genes, {label}": len(shares),
        f"other genes, {label}": len(coefficients) - len(shares),
        f"size, {label}": shares.mean(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=15)
    parser.add_argument("--first-seed", type=int, default=1500)
    parser.add_argument("--without-glmnet", action="store_true")
    given = parser.parse_args()
    for name, setting in SETTINGS.items():
        seeds = range(given.first_seed, given.first_seed + given.runs)
        runs = pd.DataFrame([one_run(*setting, seed, not given.without_glmnet) for seed in seeds])
        if not given.without_glmnet:
            for label in ("default learner", "written model"):
                runs[f"{label} less glmnet"] = runs[f"C, {label}"] - runs["C, glmnet"]
        means = runs.astype(float).agg(["mean", "sem"]).T
        print(name, means.round(3).to_string(), sep="\n", flush=True)
