"""A quick part of benchmarks/refusals.py, and every public cohort."""

import pytest

from real_cohorts import OPTIONS, real_cohort
from refusals import read_clean, refused_patients


@pytest.mark.slow
def test_clean_cohorts_and_their_single_patients_pass(tmp_path):
    n_refused = 0
    for seed in range(45):
        cohort = read_clean(seed, tmp_path, most_patients=300, most_genes=300)
        n_refused += len(refused_patients(cohort, [5, None][seed % 2], 5)[0])
    assert n_refused <= 1


@pytest.mark.slow
@pytest.mark.parametrize("name", OPTIONS)
def test_a_public_cohort_needs_no_waiver(data, name):
    cohort = real_cohort(name)
    assert (cohort.expression.scale, cohort.patients) == ("log", None)
    assert len(refused_patients(cohort, 20, 10)[0]) <= 1
