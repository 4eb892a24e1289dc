"""scikit-learn's own checks, and its pipelines and searches."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from helpers import mixed_table
from survrelief import (
    SURF,
    Coxnet,
    CoxPH,
    HybridEnsemble,
    IRelief,
    MultiSURF,
    RandomSurvivalForest,
    Relief,
    ReliefF,
    RReliefF,
    Surv,
    SurvivalReliefF,
    SurvivalTree,
    TuRF,
)


def as_survival(y):
    """The checks pass numbers, which become event times."""
    if y is None:
        return None
    time = np.asarray(y, dtype=float)
    return Surv.from_arrays(np.ones(time.shape, dtype=bool), np.abs(time))


class TakesNumbers:
    def fit(self, X, y):
        return super().fit(X, as_survival(y))


class Scores(TakesNumbers):
    def score(self, X, y):
        return super().score(X, as_survival(y))


class Weighted(Scores):
    def fit(self, X, y, sample_weight=None):
        return super(TakesNumbers, self).fit(X, as_survival(y), sample_weight)


class Forest(Weighted, RandomSurvivalForest): ...


class Tree(Weighted, SurvivalTree): ...


class Cox(Scores, CoxPH): ...


class Net(Scores, Coxnet): ...


class Hybrid(Scores, HybridEnsemble): ...


class Selector(TakesNumbers, SurvivalReliefF): ...


def inapplicable(estimator):
    if isinstance(estimator, Forest | Tree):
        reason = "size limits count distinct rows, and a bootstrap is random"
        kinds = ("dense", "sparse")
        return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in kinds}
    return {}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        Relief(1),
        ReliefF(1),
        IRelief(1),
        Selector(1),
        Forest(5),
        Tree(),
        Cox(1.0),
        Net(n_alphas=3, alpha_min_ratio=0.2),
        SURF(1),
        MultiSURF(1),
        RReliefF(1),
        TuRF(ReliefF(1)),
        Hybrid(n_estimators=5),
    ],
    expected_failed_checks=inapplicable,
)
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "model",
    [
        RandomSurvivalForest(20, random_state=0),
        CoxPH(1),
        HybridEnsemble(["age"], 0, n_estimators=20),
    ],
)
def test_a_pipeline_can_be_searched(model):
    table, y = mixed_table(300)
    pipeline = make_pipeline(
        SurvivalReliefF(adjust_for=["age"], keep_adjusted=True), model
    ).set_output(transform="pandas")
    search = GridSearchCV(
        pipeline, {"survivalrelieff__n_features_to_select": [1, 3]}, cv=3, error_score="raise"
    ).fit(table, y)
    assert search.best_score_ > 0.6
    assert "site" in search.best_estimator_[-1].feature_names_in_
