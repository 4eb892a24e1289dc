"""The written model, applied as another lab would: from formula.csv and the manual alone."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from helpers import QUICK, ROOT, case_tables, command, write_tables
from survrelief import run_study

SCRIPT = re.search(r"(?s)```py\n(.*?)```", (ROOT / "docs" / "prediction.md").read_text())[1]


def tables(n_patients, seed):
    clinical, expression = case_tables(n_patients, seed=seed, gene_effect=1.2)
    rng = np.random.default_rng(seed)
    clinical["site"] = rng.choice(["colon", "rectum", "other"], n_patients)
    clinical["centre"] = rng.choice(["north", "south"], n_patients)
    clinical["nodes"] = rng.negative_binomial(0.6, 0.2, n_patients)
    clinical["cause"] = clinical["dead"] * rng.choice([1, 1, 2], n_patients)
    for table, name in ((clinical, "size"), (clinical, "site"), (expression, "G00")):
        table.loc[rng.random(n_patients) < 0.1, name] = np.nan
    return clinical, expression


@pytest.mark.parametrize(
    "options",
    [
        {"event": "dead"},
        {
            "event": "cause",
            "event_values": "1",
            "competing_values": "2",
            "censored_values": "0",
            "strata": "centre",
        },
    ],
    ids=["plain", "competing events and strata"],
)
def test_the_manual_s_script_recomputes_predict(tmp_path, options):
    run_study(
        *write_tables(tmp_path / "old", *tables(300, 0)),
        time="months",
        time_unit="months",
        clinical="age,size,grade,site,nodes",
        horizons="2y,5y",
        folds=3,
        out=tmp_path / "run",
        **QUICK | options,
    )
    files = write_tables(tmp_path, *tables(80, 1))
    model = tmp_path / "run" / "formula_model.safetensors"
    assert command("predict", model, *files, "--out", tmp_path / "ours.csv").returncode == 0
    ours = pd.read_csv(tmp_path / "ours.csv")
    assert "survrelief" not in SCRIPT
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, check=True)
    theirs = pd.read_csv(tmp_path / "by_hand.csv")
    assert (pd.read_csv(tmp_path / "run" / "formula.csv")["kind"] == "gene").any()
    assert_allclose(theirs["risk"], ours["risk"], atol=1e-6, rtol=0)
    for time, tag in ((24, "2y"), (60, "5y")):
        assert_allclose(theirs[f"survival_{time}"], ours[f"survival_{tag}"], atol=1e-6, rtol=0)
        incidence = ours.get(f"incidence_{tag}", 1 - ours[f"survival_{tag}"])
        assert_allclose(theirs[f"incidence_{time}"], incidence, atol=1e-6, rtol=0)
