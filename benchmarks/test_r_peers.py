"""The R forests on the same workloads. R times its own fit and prediction."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from survrelief import concordance
from workloads import FOREST_SHAPES, LEAF, N_THREADS, train_and_test

PATIENCE = 60
"""Seconds. A slower peer is stopped, and reported as at least that slow."""


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
@pytest.mark.parametrize("package", ["ranger", "randomForestSRC", "grf"])
@pytest.mark.parametrize("workload", FOREST_SHAPES)
def test_peer(measure, workload, package, tmp_path):
    x, y, x_test, y_test = train_and_test(*FOREST_SHAPES[workload][:2])
    for name, values in {"x": x, "x_test": x_test, "time": y["time"], "event": y["event"]}.items():
        values.astype(float).tofile(tmp_path / name)
    command = [
        "Rscript",
        Path(__file__).with_name("r_forest.R"),
        package,
        tmp_path,
        *map(str, (*FOREST_SHAPES[workload], LEAF, N_THREADS)),
    ]

    def run():
        try:
            return subprocess.run(command, timeout=PATIENCE + 5).returncode
        except subprocess.TimeoutExpired:
            return None

    status = measure(workload, package, run, with_children=True)
    if status == 3:
        pytest.skip(f"{package} is not installed")
    if status is None:
        measure.note(seconds=PATIENCE, was_stopped=True)
        return
    assert status == 0
    seconds, *risk = np.fromfile(tmp_path / "result")
    measure.note(seconds=seconds, c=concordance(y_test["time"], y_test["event"], risk).estimate)
