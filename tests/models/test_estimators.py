"""What every estimator promises."""

import cProfile
import pickle
import pstats

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from helpers import mixed_table, simulate
from survrelief import CoxPH, DataError, HybridEnsemble, RandomSurvivalForest, ReliefF

MODELS = [
    RandomSurvivalForest(20, random_state=0),
    CoxPH(alpha=1),
    HybridEnsemble([0, 1, 2], random_state=0, n_estimators=20),
]


@pytest.fixture(params=MODELS, ids=lambda model: type(model).__name__)
def model(request):
    return clone(request.param)


def test_all_forms_of_a_curve_agree(model):
    table, y = mixed_table()
    model.fit(table, y)
    times = [2.0, 0.0, 0.5, 2.0, 1e6, y["time"][0]]
    for predict, start in (
        (model.predict_survival_function, 1),
        (model.predict_cumulative_hazard_function, 0),
    ):
        at_times, functions = predict(table, times=times), predict(table)
        assert at_times.shape == (200, 6)
        assert (at_times[:, 1] == start).all()
        assert_allclose([f(times) for f in functions], at_times, atol=1e-12)
        assert_array_equal([f.y for f in functions], predict(table, return_array=True))
    assert (np.diff(model.predict_survival_function(table, True)) <= 0).all()


@pytest.mark.parametrize("horizon", [0, 0.7, 50])
def test_the_restricted_mean_is_the_area_under_the_curve(model, horizon):
    table, y = mixed_table()
    starts = np.append(0, model.fit(table, y).unique_times_.clip(max=horizon))
    area = model.predict_survival_function(table, times=starts) @ np.diff(starts, append=horizon)
    assert_allclose(model.predict_rmst(table, horizon), area, atol=1e-10)


def test_a_prediction_does_not_depend_on_the_rest_of_the_batch(model):
    table, y = mixed_table()
    together = model.fit(table, y).predict(table)
    assert_array_equal([model.predict(table[i : i + 1])[0] for i in range(25)], together[:25])
    assert_array_equal(model.predict(table[::-1]), together[::-1])


def test_levels_are_matched_by_label_not_by_code(model):
    table, y = mixed_table()
    recoded = table.assign(
        site=pd.Categorical(table["site"], list("zhgfedcba")),
        grade=table["grade"].astype("Float64"),
    )
    model.set_params(categorical=["grade"]).fit(table, y)
    assert_array_equal(model.predict(recoded), model.predict(table))
    # Training on other categories changes the reference level, but they are still matched by label.
    refitted = clone(model).fit(recoded, y)
    assert_array_equal(refitted.predict(table), refitted.predict(recoded))


def test_a_pickle_predicts_the_same_and_input_is_left_alone(model):
    x, y = simulate(missing=0.1)
    x.flags.writeable = y.flags.writeable = False
    assert_array_equal(pickle.loads(pickle.dumps(model.fit(x, y))).predict(x), model.predict(x))


def test_log_of_zero_is_refused_by_gene_and_patient(model):
    x, y = simulate(40)
    table = pd.DataFrame(x, [f"P{i}" for i in range(40)], [f"G{j}" for j in range(6)])
    table.loc["P7", "G4"] = -np.inf
    with pytest.raises(DataError, match="'G4' holds -inf for sample 'P7'"):
        model.fit(table, y)


def test_a_word_among_numbers_is_refused(model):
    table, y = mixed_table()
    stray = table.astype({"age": object})
    stray.loc[3, "age"] = "old"
    with pytest.raises(DataError, match=r"'age'.*`categorical`"):
        model.fit(stray, y)
    with pytest.raises(DataError, match=r"'age' was numeric.*'old' for sample '3'"):
        model.fit(table, y).predict(stray)


def test_columns_must_match_training(model):
    table, y = mixed_table()
    with pytest.raises(NotFittedError):
        model.predict(table)
    with pytest.raises(ValueError, match="gene"):
        model.fit(table, y).predict(table.drop(columns="gene"))


@pytest.mark.parametrize("estimator", [*MODELS, ReliefF()], ids=lambda model: type(model).__name__)
def test_sixty_thousand_columns_cost_no_python_calls_per_column(estimator):
    x, y = simulate(30, 60_000)
    estimator = clone(estimator)
    with cProfile.Profile() as profile:
        estimator.fit(x, y["event"] if isinstance(estimator, ReliefF) else y)
    assert estimator.n_features_in_ == 60_000
    assert pstats.Stats(profile).total_calls < 30_000


@pytest.mark.parametrize(
    "estimator",
    [RandomSurvivalForest(20, random_state=0), CoxPH(1.0), HybridEnsemble([0], 0, n_estimators=20)],
    ids=lambda model: type(model).__name__,
)
def test_a_frame_s_accidents_change_no_prediction_unnoticed(estimator):
    x, y = simulate()
    table = pd.DataFrame(x.round(2))
    expected = clone(estimator).fit(table, y)
    with pytest.raises(DataError, match="numbers as text"):
        clone(estimator).fit(table.astype({1: str}), y)
    with pytest.raises(DataError, match="same order"):
        expected.predict(table.iloc[:, ::-1])
    for far in (table + 1.7e9 * np.eye(6)[0], table.to_numpy() - 4e7):
        assert clone(estimator).fit(far, y).score(far, y) == pytest.approx(
            expected.score(table, y), abs=2e-3
        )
