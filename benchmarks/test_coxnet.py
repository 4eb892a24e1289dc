"""An elastic-net path of 100 penalties. The peers have one thread, so survrelief gets one too."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from survrelief import Coxnet, concordance
from workloads import train_and_test

WORKLOAD = "Elastic-net Cox, 500 x 20,000, one thread"
OPTIONS = {"l1_ratio": 0.9, "n_alphas": 100, "alpha_min_ratio": 0.1}


@pytest.fixture(scope="module")
def data():
    return train_and_test(500, 20_000)


def note_accuracy(measure, data, coef):
    _, _, x_test, y_test = data
    measure.note(c=concordance(y_test["time"], y_test["event"], x_test @ coef).estimate)


def test_survrelief(measure, ours, data):
    path_only = Coxnet(**OPTIONS, cv=None, n_jobs=1)
    model = measure(WORKLOAD, ours, lambda: path_only.fit(*data[:2]), 7)
    note_accuracy(measure, data, model.coef_)


def test_scikit_survival(measure, data):
    peer = pytest.importorskip("sksurv.linear_model").CoxnetSurvivalAnalysis(**OPTIONS)
    measure(WORKLOAD, "scikit-survival", lambda: peer.fit(*data[:2]))
    note_accuracy(measure, data, peer.coef_[:, -1])


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_glmnet(measure, data, tmp_path):
    x, y = data[:2]
    for name, values in {"x": x, "time": y["time"], "event": y["event"]}.items():
        values.astype(float).tofile(tmp_path / name)
    command = ["Rscript", Path(__file__).with_name("glmnet.R"), tmp_path, str(x.shape[1])]
    if measure(WORKLOAD, "glmnet", lambda: subprocess.call(command), with_children=True) == 3:
        pytest.skip("glmnet is not installed")
    seconds, *coef = np.fromfile(tmp_path / "result")
    measure.note(seconds=seconds)
    note_accuracy(measure, data, np.array(coef))
