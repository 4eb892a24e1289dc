"""Cohorts from DataFrames in memory."""

import pickle

import numpy as np
import pandas as pd
import pytest

from helpers import case_tables, with_cell
from survrelief import Cohort, DataError

CLINICAL, EXPRESSION = case_tables()
OUTCOME = {"time": "months", "event": "dead"}


def test_frames_give_the_cohort_that_their_files_give(read_case):
    clinical = with_cell(CLINICAL, "P003", "age", np.nan).assign(
        grade=CLINICAL["grade"].map("G{}".format)
    )
    cohort = Cohort.from_frames(clinical[::-1], EXPRESSION.iloc[1:, ::-1], **OUTCOME)
    expected = read_case(clinical, EXPRESSION[1:])
    assert cohort.fingerprint() == expected.fingerprint()
    assert cohort.describe() == expected.describe()


def test_types_and_digits_survive_and_the_frames_are_left_alone():
    clinical = CLINICAL.assign(
        age=CLINICAL["age"] / 7,
        grade=CLINICAL["grade"].astype("category"),
        dead=CLINICAL["dead"] == 1,
    ).reset_index(drop=True)
    genes = (2**EXPRESSION).astype(np.float32).reset_index(drop=True)
    before = genes.copy()
    cohort = Cohort.from_frames(clinical, genes, **OUTCOME)
    assert cohort.clinical["age"].tolist() == clinical["age"][cohort.ids.astype(int)].tolist()
    assert list(cohort.clinical["grade"].cat.categories) == ["1", "2", "3"]
    pd.testing.assert_frame_equal(genes, before)
    assert Cohort.from_frames(clinical, **OUTCOME).blocks == {}


@pytest.mark.parametrize(
    ("clinical", "genes", "message"),
    [
        (
            CLINICAL.assign(days=30 * CLINICAL["months"]),
            EXPRESSION,
            "'days'.*repeats the follow-up",
        ),
        (pd.concat([CLINICAL, CLINICAL[:1]]), EXPRESSION, "'P001' more than once"),
        (with_cell(CLINICAL, "P004", "age", 999), EXPRESSION, "'age'.*999.*'P004'"),
        (CLINICAL, EXPRESSION.T, "No patient is in both"),
        (CLINICAL, EXPRESSION.assign(note="x"), "'note'.*do not hold numbers"),
        (CLINICAL, EXPRESSION.assign(G01=np.inf), "'G01'.*is inf"),
    ],
)
def test_the_reader_s_checks_apply(clinical, genes, message):
    with pytest.raises(DataError, match=message):
        Cohort.from_frames(clinical, genes, **OUTCOME)


def test_a_cohort_holds_no_parser(read_case):
    content = pickle.dumps(read_case(CLINICAL, EXPRESSION, clinical="age"))
    assert [name for name in (b"TextTable", b"Options", b"Path") if name in content] == []
