"""Does a case-cohort sample keep the tests' size, the intervals' coverage and the calibration?

Usage: python benchmarks/subcohort.py size|gain EVENTS COHORTS [--whole]

EVENTS is 80 or 5000. The cohorts take five designs in turn, and have 80 genes. All echo age, and
the last ten also go with leaving early: by a competing event, by censoring, or by entering late.

size: no gene acts. The share of cohorts whose test of information has p <= 0.05, beside that of a
      test which takes the sample for a cohort.
gain: five genes act in two cohorts of three, and none in the third. Each is studied in one repeat
      of five folds. The truth is what the final models do in 20,000 new patients. O/E is their
      mean true risk over the predicted, and the slope is of a Poisson regression of the one on the
      log of the other.
--whole does the same without sampling.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import PoissonRegressor

from survrelief.data.outcome import Outcome
from survrelief.data.response import Response
from survrelief.metrics.concordance import concordance_of
from survrelief.metrics.inference import LEVEL
from survrelief.prepare.cohort import Cohort
from survrelief.readers.blocks import GENES, Block
from survrelief.sections.default_study import AddedValue
from survrelief.study.arms import score_arms
from survrelief.study.default_options import AddedValueOptions
from survrelief.study.final_fit import whole_fold
from survrelief.study.folds import Fold
from survrelief.study.held_out import HeldOut
from survrelief.study.information import NullModel
from survrelief.study.tasks import reproducibly

DESIGNS = ("censoring", "competing events", "late entry", "strata", "yes/no")
SIZES = {80: (3000, 400), 5000: (30_000, 3000)}
"""By events: the patients, and the least subcohort. With 80 events a real study's is 2,000, so this
is a harder case."""
N_GENES = 80
N_FRESH = 20_000
N_PERMUTATIONS = 199
HORIZON = 10.0
EFFECTS = np.array([0.35, -0.3, 0.25, -0.2, 0.15])


def population(design, n, event_share, genes_act, rng):
    """A cohort with about that share of events, and each patient's true risk by the horizon."""
    age, leaving = rng.standard_normal((2, n))
    site = rng.integers(3, size=n)
    noise = rng.standard_normal((n, N_GENES))
    genes = noise + 0.5 * age[:, None]
    genes[:, -10:] += leaving[:, None]
    score = 0.5 * age + 0.4 * (site - 1) + genes_act * noise[:, : len(EFFECTS)] @ EFFECTS
    hazard = np.exp(score) / np.exp(score).mean() * 1.3 * event_share / HORIZON
    other = 0.03 * np.exp(0.7 * leaving)
    onset, departure = rng.exponential(1 / hazard), rng.exponential(1 / other)
    risk = -np.expm1(-hazard * HORIZON)
    entry = None
    if design == "late entry":  # Hazards are constant, so waiting starts afresh at entry.
        entry = np.maximum(4 * expit(2 * leaving) - 0.5, 0)
        onset, departure = entry + onset, np.full(n, np.inf)
    time = np.minimum(np.minimum(onset, departure), rng.uniform(HORIZON - 2, HORIZON + 5, n))
    competing = (time == departure) & (design == "competing events")
    if design == "competing events":
        risk = hazard / (hazard + other) * -np.expm1(-(hazard + other) * HORIZON)
    strata = site if design == "strata" else None
    outcome = Outcome(time, time == onset, competing, entry, strata)
    if design == "yes/no":
        risk = expit(np.log(hazard * HORIZON))
        outcome = Response.of_flags(rng.random(n) < risk)
    columns = {"age": 57 + 8 * age, "site": pd.Categorical.from_codes(site, list("abc"))}
    clinical = pd.DataFrame(columns, pd.Index([f"P{k:06d}" for k in range(n)], dtype=object))
    names = np.array([f"G{j:02d}" for j in range(N_GENES)], dtype=object)
    blocks = {GENES: Block(genes.astype(np.float32), names)}
    return Cohort(clinical, blocks, outcome, "site" if design == "strata" else None), risk


def planned(design, n_events, genes_act, is_whole, number):
    rng = np.random.default_rng([n_events, number])
    n, subcohort = SIZES[n_events]
    everyone, risk = population(design, n + N_FRESH, n_events / n, genes_act, rng)
    horizons = [] if design == "yes/no" else [str(HORIZON)]
    options = AddedValueOptions(
        seed=number, horizons=horizons, repeats=1, subcohort=0 if is_whole else subcohort
    )
    fresh = np.arange(n, n + N_FRESH)
    return AddedValue(everyone.take(np.arange(n)), options), everyone, fresh, risk[fresh]


def p_information(fold, cohort):
    null = NullModel.of_cohort(cohort, fold.split.train, fold.horizon.time)
    return null.score_test(fold.cache.space(GENES).z, fold.split.seed, N_PERMUTATIONS).p_value


def size(design, n_events, is_whole, number):
    protocol, *_ = planned(design, n_events, False, is_whole, number)
    fold = whole_fold(protocol.cohort, protocol.horizons, number, 1)
    return {
        "events": protocol.cohort.endpoint.at(fold.horizon).event.sum(),
        "rejects": p_information(fold, fold.for_tests()) <= LEVEL,
        "as a cohort": p_information(fold, fold.cohort) <= LEVEL,
    }


def gain(design, n_events, is_whole, number):
    genes_act = number % 3 > 0
    protocol, everyone, fresh, true_risk = planned(design, n_events, genes_act, is_whole, number)
    cohort, horizons, contrast = protocol.cohort, protocol.horizons, protocol.contrast
    arms = [contrast.baseline, contrast.arm]
    predictions = pd.concat(
        score_arms(Fold.of(cohort, split, horizons, 1).ranked(), arms)["predictions"]
        for split in protocol.splits
    )
    found = contrast.gain(HeldOut.at(horizons[0], cohort, predictions))
    # The final fit, as a fold that holds the new patients out.
    split = replace(protocol.splits[0], train=np.arange(len(cohort)), test=fresh)
    final = Fold.of(replace(everyone, subcohort=cohort.subcohort), split, horizons, 1).ranked()
    before, after = (score_arms(final, [arm])["predictions"] for arm in arms)
    outcome = everyone.endpoint.at(horizons[0], fresh)
    c_before, c_after = (
        concordance_of(outcome, t["risk"].to_numpy()).estimate for t in (before, after)
    )
    predicted = after["incidence"].to_numpy()
    regression = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-8)
    low, high = found.delta_ci
    return {
        "genes act": genes_act,
        "true C": c_after,
        "covers": low <= c_after - c_before <= high,
        "C rises": found.raises_c,
        "O/E": true_risk.mean() / predicted.mean(),
        "slope": regression.fit(np.log(predicted)[:, None], true_risk).coef_[0],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("question", choices=["size", "gain"])
    parser.add_argument("events", type=int, choices=SIZES)
    parser.add_argument("cohorts", type=int)
    parser.add_argument("--whole", action="store_true")
    given = parser.parse_args()
    answer = {"size": size, "gain": gain}[given.question]
    rows = []
    with reproducibly():
        for number in range(given.cohorts):
            design = DESIGNS[number % len(DESIGNS)]
            rows.append({"design": design, **answer(design, given.events, given.whole, number)})
    table = pd.DataFrame(rows).assign(all="all")
    for key in table.columns.intersection(["design", "genes act", "all"]):
        groups = table.groupby(key)
        print(groups.mean(numeric_only=True).assign(cohorts=groups.size()).round(3).to_string())
