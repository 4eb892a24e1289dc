"""Files that must be refused: leaks, damage and sizes past the limits."""

import contextlib
import gzip
import re
import resource

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_files import CLINICAL, EXPRESSION, by_pandas

from helpers import ONE_THREAD, STUDY, STUDY_FLAGS, command, write_tables
from survrelief import DataError, read_cohort
from survrelief.base import limits


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("state", np.take(["Living", "Died"], CLINICAL["dead"])),
        ("days", 30 * CLINICAL["months"]),
        ("cause", np.take([None, "cancer"], CLINICAL["dead"])),
        ("RFS_MONTHS", np.arange(60) % 7),
    ],
)
def test_an_outcome_under_another_name_is_refused(tmp_path, column, values):
    files = write_tables(tmp_path, CLINICAL.assign(**{column: values}), EXPRESSION)
    options = STUDY | {"clinical": ["age", column]}
    with pytest.raises(DataError, match=f"'{column}'.*--not-outcomes"):
        read_cohort(*files, **options)
    assert column in read_cohort(*files, not_outcomes=column, **options).clinical


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("expression", lambda t: t[:-30], r"'P059' of .*expression.csv has \d cells.*cut short"),
        (
            "expression",
            lambda t: re.sub(r"(P040,.*?,).*?,", r"\1low,", t),
            r"expression.csv holds 'low' in row 'P040', column 'G01'",
        ),
        ("expression", lambda t: t.replace("P00", "p-00"), "spelled differently.*'P000'.*'p-000'"),
        ("expression", lambda t: t.replace("P001", "P000"), "'P000' more than once"),
        (
            "expression",
            lambda t: EXPRESSION.assign(G01=CLINICAL["months"][1:] / 12).to_csv(),
            "'G01'.*repeats the follow-up time",
        ),
        (
            "clinical",
            lambda t: t.replace("P040,", "P040,7,"),
            "'P040' of .*clinical.csv has 6 cells",
        ),
        (
            "clinical",
            lambda t: t.replace('"', "").replace(", orale", "").replace("P040,", 'P040,"'),
            "'P040'.*not closed",
        ),
        (
            "clinical",
            lambda t: CLINICAL.assign(age=CLINICAL["age"].map("{:.0f} y".format)).to_csv(),
            "remove their units",
        ),
        (
            "clinical",
            lambda t: CLINICAL.assign(_PATIENT=np.arange(60) // 2).to_csv(),
            "several samples.*--group _PATIENT",
        ),
        ("clinical", lambda t: t.partition("\n")[0], "no rows"),
        ("clinical", lambda t: "", "no table"),
    ],
)
def test_a_broken_file_names_its_fault(tmp_path, name, edit, message):
    files = write_tables(tmp_path, CLINICAL, EXPRESSION)
    path = tmp_path / f"{name}.csv"
    path.write_text(edit(path.read_text()))
    with pytest.raises(DataError, match=message):
        read_cohort(*files, **STUDY)


@pytest.mark.parametrize("suffix", [".csv.gz", ".xlsx", ".parquet"])
def test_half_a_download_is_refused(tmp_path, suffix):
    method = {".csv.gz": "to_csv", ".xlsx": "to_excel", ".parquet": "to_parquet"}[suffix]
    path = by_pandas(suffix, method)(CLINICAL, tmp_path / "c")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(DataError, match="Cannot read"):
        read_cohort(path, **STUDY)


@pytest.mark.parametrize(
    ("limit", "unit"),
    [
        ("MAX_ROWS", "rows"),
        ("MAX_COLUMNS", "columns"),
        ("MAX_CELLS", "cells"),
        ("MAX_BYTES", "GB"),
        ("MAX_LINE", "MB"),
    ],
)
def test_each_limit_is_enforced(tmp_path, monkeypatch, limit, unit):
    monkeypatch.setattr(limits, limit, 7)
    with pytest.raises(DataError, match=rf"past the limit of \d+ {unit}"):
        read_cohort(*write_tables(tmp_path, CLINICAL, EXPRESSION), **STUDY)


@pytest.mark.parametrize(
    ("n_rows", "message"), [(300_000, "GB of memory"), (8_000_000, "past the limit")]
)
def test_a_huge_matrix_is_refused_under_caps_on_memory_and_time(tmp_path, n_rows, message):
    clinical, _ = write_tables(tmp_path, CLINICAL, EXPRESSION)
    header = ",".join(["gene", *(f"P{i:03d}" for i in range(1000))]) + "\n"
    block = gzip.compress(("G" + ",0" * 1000 + "\n").encode() * 10_000)
    (tmp_path / "huge.csv.gz").write_bytes(
        gzip.compress(header.encode()) + block * (n_rows // 10_000)
    )

    def caps():
        resource.setrlimit(resource.RLIMIT_AS, (3 * 2**30, 3 * 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    done = command(
        "study",
        clinical,
        tmp_path / "huge.csv.gz",
        *STUDY_FLAGS,
        "--out",
        tmp_path / "run",
        preexec_fn=caps,
        env=ONE_THREAD,
    )
    assert done.returncode == 2, done.stderr
    assert message in done.stderr


JUNK = st.sampled_from(
    [
        b"",
        b",",
        b";",
        b"\t",
        b"\n",
        b"\r",
        b'"',
        b"#",
        b"!",
        b"\0",
        b"\xff",
        b"NA",
        b"1e999",
        b"-",
        b" ",
        b"P001",
        b"age",
        b"1,5",
        b"1_0",
    ]
)


@settings(max_examples=250)
@given(
    st.integers(0, 1),
    st.booleans(),
    st.lists(
        st.tuples(st.integers(0, 400), st.sampled_from([0, 1, 9, 999]), JUNK),
        min_size=1,
        max_size=4,
    ),
)
def test_damaged_text_gives_a_cohort_or_a_clear_error(
    tmp_path_factory, which, genes_in_rows, edits
):
    expression = EXPRESSION.iloc[:12, :3]
    files = write_tables(
        tmp_path_factory.getbasetemp() / "fuzz",
        CLINICAL[:12],
        expression.T if genes_in_rows else expression,
    )
    content = files[which].read_bytes()
    for start, length, junk in edits:
        content = content[:start] + junk + content[start + length :]
    files[which].write_bytes(content)
    with contextlib.suppress(DataError):
        cohort = read_cohort(*files, **STUDY)
        assert cohort.expression.values.shape == (len(cohort), len(cohort.expression.names))
        assert np.isfinite(cohort.outcome.time).all()
        assert not np.isinf(cohort.expression.values).any()
