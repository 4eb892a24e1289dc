import numpy as np
import pytest
from numpy.testing import assert_allclose

from helpers import R
from survrelief.metrics.pooling import pool


@pytest.mark.parametrize("case", R["metafor"].values(), ids=R["metafor"])
def test_agrees_with_metafor(case):
    pooled = pool(np.array(case["gains"]), np.array(case["errors"]))
    own = {
        "value": pooled.estimate.value,
        "interval": pooled.estimate.interval(),
        "p": pooled.estimate.p_value,
        "prediction": pooled.prediction_interval(),
    } | {name: getattr(pooled, name) for name in ("tau2", "i2", "p_heterogeneity", "weights")}
    for name, value in own.items():
        assert_allclose(value, case[name], rtol=1e-5, atol=1e-9, err_msg=name)


def test_one_cohort_stands_for_itself():
    estimate = pool(np.array([0.03]), np.array([0.01])).estimate
    assert estimate.interval() == pytest.approx([0.0104, 0.0496], abs=1e-4)
