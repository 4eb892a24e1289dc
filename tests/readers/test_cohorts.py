"""Several cohorts from one config."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from helpers import CASE, QUICK, case_tables, write_tables
from survrelief import DataError, run_study
from survrelief.prepare.cohorts import read_cohorts
from survrelief.readers.options import CohortOptions

ALL = case_tables(110, 40, seed=1)
A = tuple(table[:60] for table in ALL)
B = tuple(table[60:] for table in ALL)


def two_cohorts(folder, second, overrides):
    cohorts = []
    for name, tables in (("A", A), ("B", second)):
        files = write_tables(folder / name, *tables)
        cohorts.append({"name": name, "clinical_file": files[0], "expression_file": files[1]})
    return [cohorts[0], cohorts[1] | overrides]


@pytest.fixture
def read_two(tmp_path):
    def read(clinical=B[0], expression=B[1], /, shared=(), **overrides):
        cohorts = two_cohorts(tmp_path, (clinical, expression), overrides)
        return read_cohorts(CohortOptions.checked(CASE | dict(shared) | {"cohorts": cohorts}))

    return read


def test_a_table_in_a_config_is_read_whole_or_refused(tmp_path):
    config = tmp_path / "study.toml"
    config.write_text("missing_values = {grade = [8, 9]}\n[[cohorts]]\nid-length = 5")
    options = CohortOptions.load(config, {})
    assert options.missing_values == ["grade:8", "grade:9"]
    assert options.cohorts == [{"id_length": 5}]
    with pytest.raises(DataError, match="not a table"):
        CohortOptions.checked({"event_values": {"dead": 1}})
    with pytest.raises(DataError, match="a file's path or a DataFrame, not a ndarray"):
        CohortOptions.checked({"clinical_file": A[0].to_numpy()})


def test_a_misspelt_subgroup_is_answered_with_the_whole_header(tmp_path):
    files = write_tables(tmp_path, A[0].assign(stage="II"), A[1])
    with pytest.raises(DataError, match=r"no column 'stge'.*'stage'"):
        run_study(*files, subgroups="stge", **CASE, **QUICK)


def test_each_cohort_is_a_group_and_a_stratum_on_one_scale(read_two):
    both = read_two(B[0], 3 * B[1] - 20)
    assert both.group_names == both.cohort_names == ("A", "B")
    assert both.groups.tolist() == both.outcome.strata.tolist() == [0] * 60 + [1] * 50
    assert_allclose(both.expression.values, read_two().expression.values)


def test_a_cohort_overrides_what_it_writes_otherwise(read_two):
    recoded = B[0].assign(
        size=B[0]["size"] / 10,
        grade=B[0]["grade"].map("G{}".format),
        months=B[0]["months"] / 12,
        dead=B[0]["dead"].map({0: "alive", 1: "died"}),
    )
    both = read_two(
        recoded.rename(columns={"size": "cm", "months": "years"}),
        B[1],
        shared={"time_unit": "months"},
        time="years",
        time_unit="years",
        event_values="died",
        rename={"size": "cm"},
        multiply={"size": 10},
        recode={"grade": {"G1": 1, "G2": 2, "G3": 3}},
    )
    clean = read_two()
    pd.testing.assert_frame_equal(both.clinical, clean.clinical)
    assert_allclose(both.outcome.time, clean.outcome.time)
    assert both.outcome.event.tolist() == clean.outcome.event.tolist()


def test_only_shared_genes_are_kept_as_the_first_spells_them(read_two):
    reordered = B[1].iloc[:, :4:-1].rename(columns=str.lower).assign(extra=B[1]["G00"], g39=np.nan)
    both = read_two(B[0], reordered)
    assert both.expression.names.tolist() == A[1].columns[5:39].tolist()
    assert_allclose(both.expression.values, read_two().expression.values[:, 5:39])


@pytest.mark.parametrize("role", ["development", "validation"])
@pytest.mark.parametrize(("name", "reason"), [("{}", "id"), ("new{}", "expression profile")])
def test_a_patient_in_two_cohorts_stays_in_the_first(read_two, role, name, reason):
    tables = (pd.concat([b, a[:8].rename(name.format)]) for a, b in zip(A, B, strict=True))
    both = read_two(*tables, role=role)
    later = both.validation.get("B", both)
    assert len(later.outcome) == (110 if role == "development" else 50)
    assert later.origin.excluded["reason"].tolist() == [f"also in A, by {reason}"] * 8


def test_cohorts_may_number_their_patients_alike(read_two):
    both = read_two(*case_tables(50, 40, seed=2))
    assert both.origin.excluded.empty
    assert both.clinical.index[[0, 60]].tolist() == ["A/P001", "B/P001"]


def test_a_validation_cohort_changes_nothing_of_the_training_one(read_two):
    both = read_two(B[0], B[1] - 5, role="validation")
    assert_allclose(both.expression.values, A[1], rtol=1e-6)
    assert_allclose(both.validation["B"].expression.values.mean(axis=0), A[1].mean(), atol=1e-4)


@pytest.mark.parametrize(
    ("tables", "overrides", "message"),
    [
        (B, {"expression_file": "absent.csv"}, "'B'.*no file 'absent.csv'"),
        ((B[0].assign(dead=0), B[1]), {}, "'B'.*None of the 50 .* has an event"),
        ((B[0][:15], B[1]), {}, "'B' has 15 patients"),
        ((B[0], B[1].rename(columns="probe{}".format)), {}, "share only 0.*'B' has 0.*gene_map"),
        ((B[0].assign(size=B[0]["size"] / 10), B[1]), {}, "'B', 'size'.*multiply"),
        ((B[0].assign(months=B[0]["months"] * 30), B[1]), {}, "'B'.*time_unit"),
        ((B[0].assign(grade=B[0]["grade"].map("G{}".format)), B[1]), {}, "'B', 'grade'.*recode"),
        (B, {"clinical": "age"}, "'B'.*same ones"),
        (B, {"name": "A"}, "a name of its own"),
        (B, {"tiem": "months"}, "'B'.*tiem"),
    ],
)
def test_a_cohort_that_does_not_fit_is_refused_by_name(read_two, tables, overrides, message):
    with pytest.raises(DataError, match=message):
        read_two(*tables, **overrides)


@pytest.mark.parametrize("role", ["development", "validation"])
def test_too_few_events_are_refused_before_any_fit(tmp_path, role):
    clinical = B[0].assign(dead=(B[0]["months"] == B[0]["months"].min()).astype(int))
    cohorts = two_cohorts(tmp_path, (clinical, B[1]), {"role": role})
    n_done = []
    with pytest.raises(DataError, match="'B' has 1 event"):
        run_study(cohorts=cohorts, progress=lambda n, _: n_done.append(n), **CASE, **QUICK)
    assert not any(n_done)
