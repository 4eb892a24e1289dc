"""The written model's terms and coefficients."""

import numpy as np
import pandas as pd
import pytest

from helpers import outcome
from survrelief.models.cox.formula import FormulaCox


def test_a_term_s_limits_are_no_patient_s_value_but_codes_stay():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"age": rng.normal(60, 10, 90), "gene": rng.normal(9, 1, 90), "rare": np.arange(90) < 2}
    ).astype(float)
    model = FormulaCox(["age", "rare"]).fit(table, outcome(table["gene"].to_numpy() - 9, rng))
    limits = model.written([1]).set_index("column")[["lower", "upper"]]
    assert limits.loc["rare"].tolist() == [0, 1]
    for name in ("age", "gene"):
        ordered = np.sort(table[name])
        expected = [ordered[:3].mean(), ordered[-3:].mean()]
        np.testing.assert_allclose(limits.loc[name], expected, rtol=1e-3)


def test_many_strong_genes_keep_their_size():
    rng = np.random.default_rng(0)
    genes = rng.standard_normal((400, 20))
    effects = np.resize([0.4, -0.4], 20)
    model = FormulaCox().fit(genes, outcome(genes @ effects, rng))
    assert np.mean(model.coef_ / effects) == pytest.approx(1, abs=0.15)
