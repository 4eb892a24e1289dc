import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import twins
from helpers import simulate
from survrelief import DataError, FitWarning, IRelief, _core


def labelled(n_rows, n_columns, missing=0.0):
    x, _ = simulate(n_rows, n_columns)
    labels = x[:, 0] - x[:, 1] > 0
    x[np.random.default_rng(1).random(x.shape) < missing] = np.nan
    return x, labels


@pytest.mark.parametrize("outlier_term", [False, True])
@pytest.mark.parametrize(("n_rows", "n_columns", "missing"), [(17, 5, 0), (45, 150, 0.05)])
def test_weights_match_the_definition(instruction_set, n_rows, n_columns, missing, outlier_term):
    x, labels = labelled(n_rows, n_columns, missing)
    x[:, 1:3] = x[:, 1:3].round()
    fitted = IRelief(
        sigma=0.7, tol=0, max_iter=6, outlier_term=outlier_term, categorical=[1, 2]
    ).fit(x, labels)
    expected = twins.irelief(x, labels, np.isin(np.arange(n_columns), [1, 2]), 0.7, 6, outlier_term)
    assert_allclose(fitted.feature_importances_, expected, atol=2e-5)
    assert (fitted.n_iter_, fitted.converged_) == (6, False)


def nested(x, labels, is_training, n_threads=1):
    options = _core.IReliefOptions(sigma=2, tol=0, max_iter=5, outlier_term=False)
    columns = np.arange(x.shape[1])
    return _core.irelief(x, columns, columns < 0, labels, is_training, options, n_threads)[0]


@pytest.mark.parametrize("n_rows", [30, 110])
def test_each_nested_fit_is_a_fit_on_its_own_rows(instruction_set, n_rows):
    x, labels = labelled(n_rows, 70, 0.05)
    is_training = np.random.default_rng(0).random((11, n_rows)) < 0.9
    for weights, rows in zip(nested(x, labels, is_training), is_training, strict=True):
        assert_allclose(
            weights, twins.irelief(x[rows], labels[rows], [False] * 70, n_iter=5), atol=5e-5
        )


def test_results_are_identical_for_any_threads_and_instruction_set(instruction_set, monkeypatch):
    x, labels = labelled(60, 5000, 0.01)
    is_training = ~np.eye(60, dtype=bool)[:9]
    results = [nested(x, labels, rows, 3) for rows in (is_training, is_training[:1])]
    monkeypatch.setenv("SURVRELIEF_SIMD", "baseline")
    for result, rows in zip(results, (is_training, is_training[:1]), strict=True):
        assert_array_equal(result, nested(x, labels, rows))


@pytest.mark.parametrize("sigma", [1e-300, 1e-6, 2, 1e300])
def test_any_sigma_gives_finite_weights(sigma):
    fitted = IRelief(2, sigma, outlier_term=sigma < 1).fit(*labelled(150, 6))
    assert np.linalg.norm(fitted.feature_importances_) == pytest.approx(1)
    assert sigma < 1 or list(fitted.get_feature_names_out()) == ["x0", "x1"]


def test_no_positive_margin_gives_zero_weights_and_says_so():
    with pytest.warns(FitWarning, match="positive margin"):
        fitted = IRelief(1).fit([[0], [1], [0], [1]], [0, 0, 1, 1])
    assert (fitted.feature_importances_.tolist(), fitted.converged_) == ([0], False)


def test_too_many_rows_are_refused():
    with pytest.raises(DataError, match="at most 20,000 rows"):
        IRelief().fit(np.zeros((20_001, 1)), np.arange(20_001) % 2)
