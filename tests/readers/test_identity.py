"""Who is who: repeated patients, ids and lists of patients to leave out."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from helpers import CASE, QUICK, case_tables, write_tables
from survrelief import DataError, read_cohort, run_study

CLINICAL, EXPRESSION = case_tables()


def sampled_twice(n_patients, n_genes, noise, seed, n_repeated=None):
    """In a random order, under sample ids that say nothing; and each row's patient."""
    clinical, expression = case_tables(n_patients, n_genes, seed)
    rng = np.random.default_rng(seed)
    rows = rng.permutation(np.append(np.arange(n_patients), np.arange(n_repeated or n_patients)))
    ids = pd.Index([f"S{k:04d}" for k in range(len(rows))], name="Sample ID")
    genes = expression.iloc[rows] + rng.normal(0, noise, (len(rows), n_genes)).round(3)
    return clinical.iloc[rows].set_axis(ids), genes.set_axis(ids), clinical.index[rows]


@pytest.mark.parametrize("column", ["Patient ID", "Nr", "Teilnehmer", "x"])
@pytest.mark.parametrize(("n_patients", "noise", "seed"), [(75, 0.1, 0), (40, 3, 1), (300, 1, 2)])
def test_a_patient_column_is_found_under_any_name(read_case, column, n_patients, noise, seed):
    clinical, expression, patient = sampled_twice(n_patients, 30, noise, seed)
    clinical[column] = patient.str[1:].astype(int) if column == "Nr" else patient
    with pytest.raises(DataError, match=f"several samples.*--group '?{column}"):
        read_case(clinical, expression)
    description = read_case(clinical, expression, group=column).describe()
    assert (description["n_patients"], description["n_rows"]) == (n_patients, 2 * n_patients)
    assert description["n_events"] == clinical["dead"].sum() / 2


@pytest.mark.parametrize("predictors", ["age,size,grade", "none"])
@pytest.mark.parametrize(
    ("n_genes", "noise", "n_repeated"), [(20, 0.05, 75), (50, 0.5, 75), (500, 0.1, 2), (30, 0, 1)]
)
def test_repeats_are_found_with_no_patient_column(
    read_case, predictors, n_genes, noise, n_repeated
):
    clinical, expression, patient = sampled_twice(75, n_genes, noise, 3, n_repeated)
    with pytest.raises(DataError, match=r"several samples.*--group auto.*--waive repeats"):
        read_case(clinical, expression, clinical=predictors)
    cohort = read_case(clinical, expression, clinical=predictors, group="auto")
    assert_array_equal(pd.factorize(cohort.groups)[0], pd.factorize(patient)[0])
    assert read_case(clinical, expression, clinical=predictors, waive="repeats").groups is None


def test_a_later_sample_with_its_own_time_and_age_is_found_by_its_profile(read_case):
    clinical, expression, patient = sampled_twice(60, 40, 0.1, 4)
    is_later = patient.duplicated()
    clinical = clinical.assign(
        age=clinical["age"] + is_later, months=clinical["months"] + 0.5 * ~is_later
    )
    with pytest.raises(DataError, match="nearly identical expression"):
        read_case(clinical, expression)


def test_a_group_that_parts_a_patient_s_rows_is_refused(read_case):
    clinical, expression, _ = sampled_twice(75, 30, 0.1, 5)
    with pytest.raises(DataError, match=r"--group batch would part.*--group auto"):
        read_case(clinical.assign(batch=np.arange(150) % 4), expression, group="batch")


def test_grouped_noise_adds_nothing_and_each_patient_counts_once(read_case, tmp_path):
    clinical, expression, _ = sampled_twice(75, 30, 0.1, 0)
    cohort = read_case(clinical, expression, group="auto")
    result = run_study(cohort, signature_lengths=[2], out=tmp_path / "run", **QUICK)
    (horizon,) = result.summary["horizons"]
    assert not horizon["genes_add_value"]
    assert horizon["n_events"] == clinical["dead"].sum() / 2
    assert (
        result.tables["calibration"].groupby("feature_set")["n_patients"].sum().tolist() == [75] * 3
    )
    assert "75 patients had 150 rows" in (tmp_path / "run" / "report.html").read_text()


def test_ties_that_are_no_repeats_pass(read_case):
    """Whole months, a common end of follow-up in each batch, and other forms of the time."""
    batch = np.arange(120) % 6
    months = np.minimum(CLINICAL["months"].round(), 40 + 10 * batch)
    clinical = CLINICAL.assign(
        months=months,
        dead=CLINICAL["dead"] * (months < 40 + 10 * batch),
        days=30 * months,
        seen=(pd.Timestamp("2010-01-01") + pd.to_timedelta(30 * months, "D")).astype(str),
    )
    expression = EXPRESSION + np.random.default_rng(0).normal(0, 2, (6, 30))[batch]
    for predictors in ("age,size,grade", "grade", "none"):
        assert read_case(clinical, expression, clinical=predictors).count() == 120


@pytest.mark.parametrize("id_name", ["id", "Name"])
@pytest.mark.parametrize("counter", ["X", "index", "...1", "Unnamed: 0", "Lfd. Nr.", None])
def test_files_are_joined_on_real_ids_and_not_on_row_numbers(read_case, counter, id_name):
    def numbered(table, seed):
        shuffled = table.sample(frac=1, random_state=seed).rename_axis(id_name).reset_index()
        return shuffled.set_axis(pd.RangeIndex(1, 121, name=counter))

    cohort = read_case(numbered(CLINICAL, 1), numbered(EXPRESSION, 2))
    assert_array_equal(cohort.ids, CLINICAL.index)
    assert_array_equal(cohort.expression.values, EXPRESSION.to_numpy(np.float32))


@pytest.mark.parametrize("counter", ["X", "row", None])
def test_row_numbers_alone_are_refused(read_case, counter):
    numbers = pd.RangeIndex(1, 121, name=counter)
    with pytest.raises(DataError, match="may count their rows"):
        read_case(CLINICAL.set_axis(numbers), EXPRESSION.set_axis(numbers))


def test_a_row_for_each_treatment_is_one_patient(read_case):
    clinical = pd.concat([CLINICAL.assign(treatment=kind) for kind in ("drug", "radiation")])
    with pytest.raises(DataError, match="--group id"):
        read_case(clinical, EXPRESSION)
    cohort = read_case(clinical, EXPRESSION, group="id")
    assert cohort.fingerprint() == read_case(CLINICAL, EXPRESSION).fingerprint()
    description = read_case(clinical, EXPRESSION, group="id", clinical="age,treatment").describe()
    assert (description["n_patients"], description["n_events"]) == (120, CLINICAL["dead"].sum())


@pytest.mark.parametrize("pattern", ["*-01A", "TCGA-??-????-01*", "-01[A-Z]$"])
def test_normal_tissue_is_refused_until_a_pattern_chooses(read_case, pattern):
    rows = np.append(np.arange(100), np.arange(20))
    ids = pd.Index(
        [f"TCGA-A1-{r:04d}-{'01A' if k < 100 else '11A'}" for k, r in enumerate(rows)],
        name="sample",
    )
    clinical = CLINICAL.iloc[rows].assign(patient=rows).set_axis(ids)
    for options in ({}, {"group": "patient"}):
        with pytest.raises(DataError, match=r"20 of the 120 samples.*normal.*--where 'sample~"):
            read_case(clinical, EXPRESSION.set_axis(ids), **options)
    assert read_case(clinical, EXPRESSION.set_axis(ids), where=f"sample~{pattern}").count() == 100


@pytest.mark.parametrize(
    ("content", "n_listed"),
    [
        ("P001,P002,P003\nP004,P005,P006\n", 6),
        ("P001\tP002\tP003\nP004\n", 4),
        ("P001;P002", 2),
        ("P007", 1),
        ("id\np007\n", 1),
        ("id,why\nP001,withdrew\nP002,moved\n", 2),
    ],
)
def test_every_id_of_a_list_is_left_out(tmp_path, content, n_listed):
    (tmp_path / "drop.txt").write_text(content)
    files = write_tables(tmp_path, CLINICAL, EXPRESSION)
    assert read_cohort(*files, exclude_file=tmp_path / "drop.txt", **CASE).count() == 120 - n_listed


def test_the_flow_follows_the_order_of_the_conditions(read_case):
    description = read_case(CLINICAL, EXPRESSION, where=["grade!=1", "age>=50"]).describe()
    assert list(description["excluded"].items()) == [
        ("not grade!=1", len(CLINICAL.query("grade == 1"))),
        ("not age>=50", len(CLINICAL.query("grade != 1 and age < 50"))),
    ]


def test_strangers_who_share_a_fine_measurement_are_not_one_patient():
    clinical, genes = case_tables(150)
    ages = np.linspace(40.01, 79.99, 150).round(2)
    ages[149] = ages[148]
    clinical = clinical.assign(age=ages, person=clinical.index)
    tables = (pd.concat([table, table[:20].rename("{}b".format)]) for table in (clinical, genes))
    cohort = read_cohort(*tables, **CASE, group="person")
    assert cohort.describe()["n_patients"] == 150
    assert "40.01" not in cohort.aliases.to_numpy()
