"""The selectors that compete for a study's signature, against their definitions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from helpers import outcome
from survrelief import Cohort, IRelief, ReliefF, RReliefF
from survrelief.metrics.horizons import parse_horizons
from survrelief.selection import cox_scores, training_genes
from survrelief.selection.registry import SELECTORS, Selector
from survrelief.selection.stability import random_halves, selection_frequencies
from survrelief.selection.training_genes import TrainingGenes

N_PATIENTS = 240
N_GENES = 12


def patients(**options):
    """Gene 0 acts, gene 1 echoes age, and gene 2 differs between the sites."""
    rng = np.random.default_rng(0)
    age = rng.standard_normal(N_PATIENTS)
    is_north = rng.random(N_PATIENTS) < 0.4
    genes = rng.standard_normal((N_PATIENTS, N_GENES))
    genes[:, 1] += 2 * age
    genes[:, 2] += 2 * is_north
    y = outcome(age + genes[:, 0], rng)
    ids = pd.Index([f"P{i:03d}" for i in range(N_PATIENTS)])
    clinical = pd.DataFrame(
        {"age": 60 + 8 * age, "months": 40 * y["time"], "dead": y["event"]}, ids
    )
    if options:
        clinical["site"] = np.where(is_north, "north", "south")
    expression = pd.DataFrame(8 + genes, ids, [f"G{j:02d}" for j in range(N_GENES)])
    cohort = Cohort.from_frames(clinical, expression, time="months", event="dead", **options)
    (horizon,) = parse_horizons([], None, cohort.outcome.time)
    return TrainingGenes.of(cohort, np.arange(N_PATIENTS), horizon, 0, 1)


@pytest.fixture(scope="module")
def data():
    return patients()


@pytest.fixture(scope="module", params=[{}, {"strata": "site"}], ids=["plain", "strata"])
def any_data(request):
    return patients(**request.param)


def strata_of(data):
    """Patients x strata, as 0 or 1."""
    strata = np.zeros(N_PATIENTS, int) if data.outcome.strata is None else data.outcome.strata
    return np.eye(strata.max() + 1)[strata]


def score_statistics(data, terms, predictor, penalty):
    """Score^2 / variance for each gene, and the scores, from Breslow's expected events."""
    strata = strata_of(data)
    at_risk = (data.outcome.time >= data.outcome.time[:, None]) * (strata @ strata.T)
    shares = (at_risk * np.exp(predictor))[data.outcome.event]
    shares /= shares.sum(axis=1, keepdims=True)
    expected = shares.sum(axis=0)
    means = shares @ terms
    information = terms.T * expected @ terms - means.T @ means + np.diag(penalty)
    stratum_means = (strata.T * expected) @ data.z / (strata.T @ expected)[:, None]
    genes = data.z - strata @ stratum_means
    covariance = terms.T * expected @ genes
    explained = np.sum(covariance * np.linalg.solve(information, covariance), axis=0)
    scores = (data.outcome.event - expected) @ genes
    return scores**2 / (expected @ genes**2 - explained), scores


def test_univariate_cox_matches_its_definition(any_data):
    no_terms = np.empty((N_PATIENTS, 0))
    expected, _ = score_statistics(any_data, no_terms, np.zeros(N_PATIENTS), np.empty(0))
    assert_allclose(cox_scores.univariate_cox(any_data), expected, rtol=1e-3, atol=1e-4)
    assert set(np.argsort(-expected)[:2]) == {0, 1}


def test_adjusted_cox_matches_its_definition(any_data):
    clinical = any_data.clinical
    expected, _ = score_statistics(
        any_data, clinical.terms, clinical.fit.predictor, clinical.penalty
    )
    assert_allclose(cox_scores.adjusted_cox(any_data), expected, rtol=1e-3, atol=1e-4)
    assert expected[0] > 10 * expected[1]


def test_scores_in_subsets_match_their_definition(any_data):
    data, fit = any_data, any_data.clinical.fit
    whole, whole_scores = score_statistics(
        data, data.clinical.terms, fit.predictor, data.clinical.penalty
    )
    terms = data.sets.centred(data.clinical.terms, fit.expected)
    strata = strata_of(data)
    halves = random_halves(data, 3, 0)[::2]
    scores = []
    for is_in in halves:
        expected = is_in * fit.expected
        events = is_in * data.outcome.event
        residuals = events - expected * (strata @ (events @ strata / (expected @ strata)))
        newton_step = 2 * fit.covariance() @ (residuals @ terms)
        scores.append((residuals - expected * (terms @ newton_step)) @ data.z)
    both = np.vstack([scores, whole_scores - scores])
    assert_allclose(
        cox_scores.adjusted_cox_in_subsets(data, halves),
        both**2 * whole / whole_scores**2,
        rtol=1e-3,
        atol=1e-4,
    )


def test_the_study_s_relief_follows_the_public_selectors_in_a_subset(data):
    subset = data.among(np.flatnonzero(np.arange(N_PATIENTS) % 4), 0)
    known, labels = subset.labelled()
    for name, public in (
        ("relieff", ReliefF().fit(subset.z[known], labels)),
        ("survival-relieff", RReliefF(n_neighbors=45).fit(subset.z, subset.residuals)),
        ("irelief", IRelief(max_iter=10).fit(subset.z[known], labels)),
    ):
        weights = SELECTORS[name].weights(subset)
        assert np.corrcoef(weights, public.feature_importances_)[0, 1] > 0.95, name


def test_relief_sees_only_a_sample_of_a_large_cohort(monkeypatch):
    monkeypatch.setattr(training_genes, "_MOST_FOR_RELIEF", 100)
    data = patients()
    coded = data.prepared.coded
    rows, places = coded.rows_with(data.places, data.places)
    assert_array_equal(rows, np.arange(100))
    assert_array_equal(places, coded.places)


def test_halves_are_complements_that_share_the_events_evenly(data):
    halves = random_halves(data, 20, 0)
    assert_array_equal(halves[::2], ~halves[1::2])
    assert (halves.sum(axis=1) == N_PATIENTS / 2).all()
    assert np.ptp(halves[:, data.outcome.event].sum(axis=1)) <= 1
    assert len(np.unique(halves, axis=0)) == 40


def test_a_frequency_is_the_share_of_halves_in_which_a_gene_is_among_the_best(data):
    def share_in_best_two(weights):
        return np.mean(np.argsort(np.argsort(-weights, axis=1), axis=1) < 2, axis=0)

    by_mean = Selector("mean", lambda half: half.z.mean(axis=0))
    means = np.array([data.z[half].mean(axis=0) for half in random_halves(data, 15, 0)])
    assert_allclose(selection_frequencies(data, by_mean, 2), share_in_best_two(means))
    statistics = cox_scores.adjusted_cox_in_subsets(data, random_halves(data, 100, 0)[::2])
    frequencies = selection_frequencies(data, SELECTORS["adjusted-cox"], 2)
    assert_allclose(frequencies, share_in_best_two(statistics))
    assert frequencies[0] == 1
