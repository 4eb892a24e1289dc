"""Which scale a matrix is on, and when sequencing depth is taken out."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from helpers import QUICK, as_counts, case_tables, with_cell
from survrelief import DataError, run_study

CLINICAL, EXPRESSION = case_tables(gene_effect=1.0)
WIDE = case_tables(n_genes=1500)[1] - np.linspace(0, 7, 1500)


def log_cpm(counts):
    return np.log2(1e6 * counts.div(counts.sum(axis="columns"), axis="index") + 1)


def scores(cohort):
    """The written model is of the values as they are, so that another lab can apply it."""
    result = run_study(cohort, folds=3, signature_lengths=[3], **QUICK)
    return result.scores.query("model != 'formula'")["c_harrell"]


def test_any_increasing_change_of_each_gene_gives_one_result(read_case):
    expected = scores(read_case(CLINICAL, EXPRESSION))
    z = (EXPRESSION - EXPRESSION.mean()) / EXPRESSION.std()
    for changed in (2**EXPRESSION, 2**EXPRESSION / 100, z, z**3, np.exp(z) * np.arange(1, 31)):
        assert_array_equal(scores(read_case(CLINICAL, changed)), expected)


@pytest.mark.parametrize(
    ("clean", "stray"),
    [
        (2**EXPRESSION, -0.31),
        (as_counts(EXPRESSION), -1),
        (as_counts(WIDE), 0.5),
        (EXPRESSION, 5000),
    ],
)
def test_one_cell_does_not_decide_the_scale(read_case, clean, stray):
    expected = read_case(CLINICAL, clean)
    cohort = read_case(CLINICAL, with_cell(clean, "P001", "G20", stray))
    assert cohort.expression.scale == expected.expression.scale
    assert_array_equal(cohort.expression.values[1:], expected.expression.values[1:])


def test_what_is_not_plainly_counts_is_not_divided(read_case):
    rng = np.random.default_rng(0)
    for expression in (
        (2 ** EXPRESSION.iloc[:, :6]).round(),
        (50 * (EXPRESSION - 5)).clip(0, 300).round(-1),
        with_cell(
            pd.DataFrame(rng.integers(2, size=(120, 30)), EXPRESSION.index, EXPRESSION.columns),
            "P001",
            "G03",
            999,
        ),
    ):
        cohort = read_case(CLINICAL, expression)
        assert_array_equal(
            pd.DataFrame(cohort.expression.values).rank(), expression.astype(float).rank()
        )


def test_a_panel_whose_total_is_prognostic_is_asked_about(read_case):
    shared = EXPRESSION.iloc[:, :6].mean(axis="columns") - 8
    panel = (2 ** case_tables(seed=1)[1].add(shared, axis="index")).round()
    with pytest.raises(DataError, match=r"--expression-scale counts.*--expression-scale linear"):
        read_case(CLINICAL, panel)
    assert_allclose(
        read_case(CLINICAL, panel, expression_scale="linear").expression.values,
        np.log2(panel + 1),
        rtol=1e-6,
    )


@pytest.mark.parametrize("expression", [EXPRESSION, WIDE], ids=["panel", "genome"])
def test_counts_and_their_logs_lose_their_depth(read_case, expression):
    counts = as_counts(expression)
    for scale, table in (
        ("counts", counts.assign(__no_feature=12345)),
        ("log-counts", np.log2(counts + 1).round(4)),
    ):
        cohort = read_case(CLINICAL, table)
        assert cohort.origin.plan.set_index("piece").loc["scale", "value"].startswith(scale)
        assert_allclose(cohort.X[counts.columns], log_cpm(counts), atol=1e-3)
    assert_allclose(
        read_case(CLINICAL, log_cpm(counts)).X[counts.columns], log_cpm(counts), rtol=1e-6
    )


@pytest.mark.parametrize("is_scaled_to_one_mean", [False, True])
def test_fractions_lose_only_a_level_that_their_totals_carry(read_case, is_scaled_to_one_mean):
    rng = np.random.default_rng(0)
    shape = len(CLINICAL), 1200
    values = rng.lognormal(3, 1, shape) * rng.lognormal(0, 0.3, (shape[0], 1))
    values[rng.random(shape) < 0.03] = 0
    if is_scaled_to_one_mean:  # A few bright probes make up what the others lack.
        totals = values.sum(axis=1, keepdims=True)
        values[:, :20] += (1.5 * totals.max() - totals) / 20
    logs = pd.DataFrame(np.log2(values + 1).round(3), EXPRESSION.index).add_prefix("G")
    cohort = read_case(CLINICAL, logs)
    assert cohort.expression.scale == ("log" if is_scaled_to_one_mean else "log-counts")


def test_chosen_genes_keep_the_whole_file_s_totals_either_way_round(read_case):
    counts = as_counts(WIDE)
    for table in (counts, counts.T):
        assert_allclose(
            read_case(CLINICAL, table, genes="G00:G04").expression.values,
            log_cpm(counts).iloc[:, :5],
            rtol=1e-6,
        )
