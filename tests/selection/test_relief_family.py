"""SURF, MultiSURF, TuRF and RReliefF."""

import numpy as np
import pytest
import skrebate
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import survrelief
import twins
from helpers import mixed_table, simulate
from survrelief import SURF, MultiSURF, ReliefF, RReliefF, SurvivalReliefF, TuRF
from survrelief.selection import surf
from test_relieff import KINDS, random_columns


@st.composite
def tables(draw):
    """Continuous columns keep distances from tying with a radius or with each other."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    kinds = draw(st.lists(st.sampled_from(KINDS), max_size=8)) + ["continuous"] * 4
    n_rows = draw(st.integers(12, 40))
    return *random_columns(rng, n_rows, kinds, draw(st.sampled_from([0, 0.1]))), rng


@given(tables(), st.sampled_from([SURF, MultiSURF]), st.booleans(), st.sampled_from([0, 2, 3]))
def test_surf_matches_the_definition(instruction_set, table, kind, star, n_classes):
    x, is_nominal, rng = table
    y = np.arange(len(x)) % n_classes if n_classes else rng.standard_normal(len(x))
    tolerance = 0.5 if n_classes else y.std(ddof=1)
    weights = kind(star=star, categorical=is_nominal).fit(x, y).feature_importances_
    expected = twins.surf(x, y, tolerance, is_nominal, kind is MultiSURF, star)
    assert_allclose(weights, expected, atol=1e-5)


@pytest.mark.parametrize("kind", [SURF, MultiSURF])
def test_distances_may_be_held_a_band_at_a_time(monkeypatch, kind):
    x, is_nominal = random_columns(np.random.default_rng(0), 300, KINDS * 3, 0.02)
    y = np.arange(300) % 2
    monkeypatch.setattr(surf, "_MOST_DISTANCES", 1)
    fits = [kind(star=True, categorical=is_nominal, n_jobs=n).fit(x, y) for n in (1, 3)]
    assert_array_equal(fits[0].feature_importances_, fits[1].feature_importances_)
    expected = twins.surf(x, y, 0.5, is_nominal, kind is MultiSURF, True)
    assert_allclose(fits[0].feature_importances_, expected, atol=1e-5)


@given(tables(), st.integers(1, 8))
def test_rrelieff_matches_the_definition(instruction_set, table, k):
    x, is_nominal, rng = table
    y = rng.standard_normal(len(x))
    weights = RReliefF(n_neighbors=k, categorical=is_nominal).fit(x, y).feature_importances_
    assert_allclose(weights, twins.regression_relieff(x, y, k, is_nominal), atol=1e-10)


@pytest.mark.parametrize("name", ["SURF", "SURFstar", "MultiSURF", "MultiSURFstar"])
@pytest.mark.parametrize("is_continuous", [False, True])
def test_agrees_with_skrebate(name, is_continuous, monkeypatch):
    if name.startswith("SURF"):  # Its mean distance counts each row's zero to itself.
        peer, find = getattr(skrebate, name), getattr(skrebate, name)._find_neighbors
        monkeypatch.setattr(peer, "_find_neighbors", lambda s, i, mean: find(s, i, mean * 80 / 79))
    x, y = simulate(80, 12)
    y = np.log(y["time"]) if is_continuous else y["event"].astype(int)
    own, expected = (getattr(module, name)().fit(x, y) for module in (survrelief, skrebate))
    assert_allclose(own.feature_importances_, expected.feature_importances_, atol=1e-5)


@pytest.mark.parametrize("module", [survrelief, skrebate])
def test_a_skrebate_script_runs_after_changing_the_import(module):
    x = np.random.default_rng(0).integers(0, 2, (120, 10)).astype(float)
    y = (x[:, 4] != x[:, 9]).astype(int)
    selector = module.MultiSURF(n_features_to_select=2, categorical_threshold=10, n_jobs=1)
    make_pipeline(selector, LogisticRegression()).fit(x, y)
    assert set(selector.top_features_[:2]) == {4, 9}
    tuned = module.TURF(module.ReliefF(n_neighbors=10), pct=0.5, num_scores_to_return=4).fit(x, y)
    assert set(tuned.top_features_[:2]) == {4, 9}


@pytest.mark.parametrize("pct", [0.5, 0.1, 3])
def test_turf_ranks_each_column_once_by_the_round_that_dropped_it(pct):
    x, y = simulate(60, 23)
    left, dropped = np.arange(23), []
    while True:
        order = left[np.argsort(-twins.relieff(x[:, left], y["event"], 10, [False] * 23))]
        if len(left) == 4:
            break
        n_kept = max(len(left) - (max(int(pct * len(left)), 1) if pct < 1 else pct), 4)
        left, dropped = np.sort(order[:n_kept]), [*order[n_kept:], *dropped]
    assert TuRF(ReliefF(4), pct=pct).fit(x, y["event"]).top_features_.tolist() == [*order, *dropped]


def test_turf_takes_any_selector():
    x, y = simulate(300, 12)
    assert TuRF(SelectKBest(), 2).fit(x, y["event"]).get_support(indices=True).tolist() == [0, 1]
    table, y = mixed_table(300)
    tuned = TuRF(SurvivalReliefF(1, adjust_for=["age"], keep_adjusted=True)).fit(table, y)
    assert list(tuned.get_feature_names_out()) == ["age", "site"]


@pytest.mark.parametrize("noise", [1, 3e-3], ids=["spread", "nearly tied"])
def test_a_shortlist_leaves_wide_relieff_exact(instruction_set, noise):
    """Rows in tight clusters make distances that coarse codes cannot tell apart."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((6, 520))[np.arange(260) % 6] + noise * rng.standard_normal((260, 520))
    labels = rng.integers(2, size=260)
    scaled = x / np.ptp(x, axis=0)
    expected = np.zeros(520)
    for i, row in enumerate(scaled):
        differences = np.abs(scaled - row)
        order = np.argsort(differences.sum(axis=1))[1:]
        is_hit = labels[order] == labels[i]
        hits, misses = (differences[order[own][:5]].mean(axis=0) for own in (is_hit, ~is_hit))
        expected += (misses - hits) / 260
    assert_allclose(
        ReliefF(n_neighbors=5).fit(x, labels).feature_importances_, expected, atol=1e-10
    )
