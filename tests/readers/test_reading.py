"""Reading a cohort: event codes, missing times, column types and the join."""

import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from helpers import STUDY, study_tables, with_cell, write_tables
from survrelief import DataError, read_cohort

CLINICAL, EXPRESSION = study_tables(60)
DEAD = CLINICAL["dead"] == 1


@pytest.fixture
def read(tmp_path):
    def call(clinical=CLINICAL, expression=EXPRESSION, /, **options):
        return read_cohort(*write_tables(tmp_path, clinical, expression), **STUDY | options)

    return call


def test_patients_are_joined_by_id_and_those_left_out_are_listed(read):
    cohort = read(
        with_cell(CLINICAL, "P005", "dead", "NA").drop("P002")[::-1],
        EXPRESSION.drop("P009").sample(frac=1),
    )
    assert cohort.excluded.to_numpy().tolist() == [
        ["P002", "not in the clinical file"],
        ["P009", "not in the expression file"],
        ["P005", "no outcome"],
    ]
    assert len(cohort) == 57
    assert_array_equal(cohort.expression.values, EXPRESSION.loc[cohort.ids].to_numpy(np.float32))
    assert_array_equal(cohort.outcome.time, CLINICAL.loc[cohort.ids, "months"])


def test_gzip_changes_nothing(read, tmp_path):
    expected = read().fingerprint()
    for name in ("clinical", "expression"):
        (tmp_path / f"{name}.csv.gz").write_bytes(
            gzip.compress((tmp_path / f"{name}.csv").read_bytes())
        )
    assert (
        read_cohort(
            tmp_path / "clinical.csv.gz", tmp_path / "expression.csv.gz", **STUDY
        ).fingerprint()
        == expected
    )


def test_names_and_ids_come_out_as_they_went_in(read):
    ids = pd.Index(["NA", "1", *(f"{i:03d}" for i in range(58))], name="id")
    cohort = read(
        CLINICAL.set_axis(ids),
        EXPRESSION.set_axis(ids).rename(columns={"G00": "HLA-A", "G01": "1-Mar", "G02": "NA"}),
    )
    assert set(cohort.ids) == set(ids)
    assert {"HLA-A", "1-Mar", "NA"} < set(cohort.expression.names)
    assert set(cohort.clinical["therapy"]) == {"None", "chemo", "hormone"}


@pytest.mark.parametrize(
    "spelling", [("0", "1"), ("0.0", "1.0"), ("FALSE", "true"), ("0:LIVING", "1:DECEASED")]
)
def test_plain_event_codes_need_no_option(read, spelling):
    assert_array_equal(
        read(CLINICAL.assign(dead=np.take(spelling, DEAD.astype(int)))).outcome.event, DEAD
    )


@pytest.mark.parametrize(
    "spelling", [("1", "2"), ("alive", "dead"), ("no", "yes"), ("1:ALIVE", "0:DEAD")]
)
def test_any_other_coding_must_be_named(read, spelling):
    table = CLINICAL.assign(dead=np.take(spelling, DEAD.astype(int)))
    with pytest.raises(DataError, match="--event-values"):
        read(table)
    assert_array_equal(read(table, event_values=spelling[1].upper()).outcome.event, DEAD)


@pytest.mark.parametrize(
    "name", ["overall_survival", "alive", "Censored", "event_free", "survived_5y"]
)
def test_a_name_that_could_mean_the_opposite_must_be_explained(read, name):
    table = CLINICAL.assign(**{name: 1 - CLINICAL["dead"]})
    with pytest.raises(DataError, match="either could be the event"):
        read(table, event=name)
    assert_array_equal(read(table, event=name, event_values=[0]).outcome.event, DEAD)


def test_each_remaining_status_must_be_named(read):
    table = CLINICAL.assign(dead=np.tile([0, 1, 2], 20))
    with pytest.raises(DataError, match=r"Name '0', '2' in --censored-values"):
        read(table, event_values="1")
    with pytest.raises(DataError, match=r"Name '2' in --censored-values"):
        read(table, event_values="1", censored_values="0")
    cohort = read(table, event_values="1", censored_values="0", competing_values="2")
    assert (cohort.outcome.event.sum(), cohort.outcome.competing.sum()) == (20, 20)


def test_times_missing_in_one_status_are_refused_until_a_second_column_gives_them(read):
    table = CLINICAL.assign(
        months=CLINICAL["months"].where(DEAD), last_seen=CLINICAL["months"].mask(DEAD, 999)
    )
    with pytest.raises(DataError, match="--censored-time"):
        read(table)
    assert_array_equal(read(table, censored_time="last_seen").outcome.time, CLINICAL["months"])


def test_a_stray_missing_time_is_only_listed(read):
    assert read(with_cell(CLINICAL, "P003", "months", "")).excluded["id"].tolist() == ["P003"]


def test_a_word_among_numbers_needs_an_option(read):
    table = with_cell(CLINICAL, "P004", "age", "old")
    with pytest.raises(
        DataError, match=r"'age' of .*clinical.csv.*'P004' has 'old'.*--categorical"
    ):
        read(table)
    assert read(table, categorical="age").clinical["age"].dtype == "category"
    assert read(table, missing_values="old").clinical["age"].isna().sum() == 1


@pytest.mark.parametrize(
    ("clinical", "expression", "options", "message"),
    [
        (CLINICAL, EXPRESSION, {"clinical": None}, '--clinical "age,therapy"'),
        (CLINICAL, EXPRESSION, {"clinical": "age,months"}, "'months' .* is the outcome"),
        (CLINICAL, EXPRESSION, {"time": "days"}, "no column 'days'"),
        (CLINICAL, EXPRESSION, {"event_values": "dead"}, "never holds 'dead'"),
        (CLINICAL, EXPRESSION, {"event_values": "1", "censored_values": "1"}, "named in two"),
        (CLINICAL, EXPRESSION, {"tiem": "months"}, "no setting called 'tiem'"),
        (CLINICAL.assign(dead=0), EXPRESSION, {}, "has an event"),
        (with_cell(CLINICAL, "P004", "months", -1), EXPRESSION, {}, "negative times.*'P004'"),
        (
            with_cell(CLINICAL, "P004", "months", "2020-01-05"),
            EXPRESSION,
            {},
            "not numbers.*'P004'",
        ),
        (
            CLINICAL,
            with_cell(EXPRESSION, "P004", "G07", -np.inf),
            {},
            "'G07' .*expression.csv is -inf for patient 'P004'",
        ),
        (CLINICAL.rename({"P004": "P003"}), EXPRESSION, {}, "'P003' more than once"),
        (CLINICAL, EXPRESSION.rename(lambda name: "X" + name), {}, "has 'P000'.* has 'XP000'"),
        (CLINICAL, EXPRESSION.assign(months=1.0), {}, "outcome 'months' among its genes"),
    ],
)
def test_bad_input_names_the_culprit(read, clinical, expression, options, message):
    with pytest.raises(DataError, match=message):
        read(clinical, expression, **options)
