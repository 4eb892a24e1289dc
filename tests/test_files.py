"""Files as people and portals save them."""

import contextlib
import gzip
import re
import resource

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from helpers import ONE_THREAD, QUICK, STUDY, STUDY_FLAGS, command, study_tables, write_tables
from survrelief import DataError, read_cohort, run_study
from survrelief.data import limits

CLINICAL, EXPRESSION = study_tables(60, 8)
CLINICAL = CLINICAL.replace({"therapy": {"hormone": "hormonothérapie, orale"}})
CLINICAL.loc["P003", "age"] = EXPRESSION.loc["P005", "G02"] = np.nan


def text(edit=lambda content: content, encoding="utf-8", **options):
    def write(table, stem):
        path = stem.with_suffix(".txt")
        path.write_bytes(edit(table.to_csv(**options)).encode(encoding))
        return path

    return write


def by_pandas(suffix, method, **options):
    def write(table, stem):
        getattr(table, method)(stem.with_suffix(suffix), **options)
        return stem.with_suffix(suffix)

    return write


FORMS = {
    "tabs": text(sep="\t"),
    "gzip": by_pandas(".tsv.gz", "to_csv", sep="\t"),
    "workbook": by_pandas(".xlsx", "to_excel"),
    "workbook with a margin": by_pandas(".xlsx", "to_excel", startrow=2, startcol=1),
    "parquet": by_pandas(".parquet", "to_parquet"),
    "decimal commas": text(sep=";", decimal=","),
    "quoted decimal commas": text(decimal=","),
    "byte-order mark": text(encoding="utf-8-sig", lineterminator="\r\n"),
    "utf-16": text(encoding="utf-16", sep="\t", lineterminator="\r\n"),
    "windows": text(encoding="cp1252", sep=";"),
    "carriage returns": text(lineterminator="\r", sep="\t"),
    "title": text(lambda content: "Cohort A, exported in May\n\n" + content),
    "padded title": text(lambda content: "Cohort A;;;;\n;;;;\n" + content, sep=";"),
    "comments": text(lambda content: '#Id\t"Age\n#STRING\tNUMBER\n' + content, sep="\t"),
    "empty rows": text(lambda content: content.replace("\nP01", "\n\n,,,,\nP01") + "\n\n"),
    "stray spaces": text(lambda content: content.replace("\t", " \t "), sep="\t", na_rep="NA"),
    "trailing delimiters": text(lambda content: content.replace("\n", ",\n")),
    "R's header": text(index_label=False, sep="\t", quoting=2, na_rep="NA"),
    "row numbers": lambda table, stem: text()(
        table.sample(frac=1, random_state=table.shape[1]).reset_index(), stem
    ),
    "null": text(na_rep="null"),
    "a column of notes": lambda table, stem: text()(table.assign(remark="seen"), stem),
    "not available": text(na_rep="[Not Available]"),
    "shuffled": lambda table, stem: text()(table.iloc[::-1, ::-1], stem),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return read_cohort(
        *write_tables(tmp_path_factory.mktemp("clean"), CLINICAL, EXPRESSION), **STUDY
    )


def assert_same(cohort, clean):
    assert cohort.describe() | {"notes": []} == clean.describe()
    assert cohort.fingerprint() == clean.fingerprint()


@pytest.mark.parametrize("genes_in_rows", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_every_saved_form_reads_as_the_clean_one(tmp_path, clean, form, genes_in_rows):
    expression = EXPRESSION.T.rename_axis("gene") if genes_in_rows else EXPRESSION
    assert_same(
        read_cohort(
            FORMS[form](CLINICAL, tmp_path / "c"), FORMS[form](expression, tmp_path / "e"), **STUDY
        ),
        clean,
    )


@pytest.mark.parametrize("genes", ["G00:G07", "g0*", "G00:G03,G04,G0[5-7]", "G00:"])
@pytest.mark.parametrize("form", ["tabs", "decimal commas", "workbook", "parquet"])
def test_one_table_holds_both_blocks(tmp_path, clean, form, genes):
    assert_same(
        read_cohort(
            FORMS[form](CLINICAL.join(EXPRESSION), tmp_path / "both"), genes=genes, **STUDY
        ),
        clean,
    )


@pytest.mark.parametrize(("sep", "decimal"), [(",", "."), (";", ","), ("\t", "."), ("\t", ",")])
def test_wide_rows_with_other_marks_in_their_ids(tmp_path, sep, decimal):
    clinical, expression = (
        table.rename(lambda name: f"case {name}, a") for table in study_tables(30, 900)
    )
    expression = expression.round(1).mask(expression > 1)
    files = (
        text()(clinical, tmp_path / "c"),
        text(sep=sep, decimal=decimal, float_format="%g")(expression, tmp_path / "e"),
    )
    assert_allclose(read_cohort(*files, **STUDY).X[expression.columns], expression, rtol=1e-6)


def test_a_messy_pair_gives_the_same_summary(tmp_path, clean):
    files = (
        FORMS["decimal commas"](CLINICAL.rename(columns=str.upper)[::-1], tmp_path / "c"),
        FORMS["utf-16"](EXPRESSION.T, tmp_path / "e"),
    )
    assert (
        run_study(*files, **STUDY, folds=2, **QUICK).summary
        == run_study(clean, folds=2, **QUICK).summary
    )


def test_cbioportal_s_files_are_joined_by_sample(tmp_path, clean):
    patients = (
        CLINICAL.drop(columns="therapy")
        .assign(dead=np.take(["0:LIVING", "1:DECEASED"], CLINICAL["dead"]))
        .rename_axis("PATIENT_ID")
    )
    samples = (
        CLINICAL[["therapy"]].assign(SAMPLE_ID=CLINICAL.index + "-01").rename_axis("PATIENT_ID")
    )
    matrix = EXPRESSION.T.add_suffix("-01").rename_axis("Hugo_Symbol")
    matrix.insert(0, "Entrez_Gene_Id", range(100, 108))
    portal = text(
        lambda content: "#Patient\tAge\n#STRING\tNUMBER\n" + content, sep="\t", lineterminator="\r"
    )
    portal(samples, tmp_path / "data_clinical_sample")
    cohort = read_cohort(
        portal(patients, tmp_path / "data_clinical_patient"),
        text(sep="\t")(matrix, tmp_path / "e"),
        **STUDY,
    )
    assert cohort.ids[0] == "P000-01"
    pd.testing.assert_frame_equal(cohort.X.set_axis(clean.X.index), clean.X)
    assert_array_equal(cohort.y, clean.y)


def test_a_series_matrix_holds_both_tables(tmp_path, clean):
    cells = [
        [f"{name}: {value}" for name, value in row.dropna().items()]
        for _, row in CLINICAL.iterrows()
    ]
    head = pd.DataFrame([row + [""] * (4 - len(row)) for row in cells]).T.set_axis(
        ["!Sample_characteristics_ch1"] * 4
    )
    head.loc["!Sample_geo_accession"] = CLINICAL.index
    content = (
        '!Series_title\t"A 5" study"\n\n'
        + head.to_csv(sep="\t", header=False, quoting=1)
        + "!series_matrix_table_begin\n"
    )
    (tmp_path / "GSE1.txt").write_text(
        content
        + EXPRESSION.T.rename_axis("ID_REF").to_csv(sep="\t", na_rep="null")
        + "!series_matrix_table_end\n"
    )
    assert_same(read_cohort(tmp_path / "GSE1.txt", **STUDY), clean)


def test_ids_match_in_any_letter_case_and_a_total_is_no_gene(tmp_path, clean):
    expression = EXPRESSION.rename(str.lower).assign(Total=1).T
    assert_same(read_cohort(*write_tables(tmp_path, CLINICAL, expression), **STUDY), clean)


def test_row_numbers_with_gaps_are_never_ids(tmp_path):
    clinical, expression = (
        table.set_axis(pd.Index(range(60, 0, -1), name="id")).reset_index()
        for table in (CLINICAL, EXPRESSION)
    )
    files = write_tables(
        tmp_path, clinical[clinical["id"] % 4 > 0], expression[::-1].reset_index(drop=True)
    )
    clinical[["id"]][:3].to_csv(tmp_path / "drop.csv")
    cohort = read_cohort(*files, exclude_file=tmp_path / "drop.csv", **STUDY)
    assert sorted(map(int, cohort.ids)) == [k for k in range(1, 58) if k % 4]
    assert_allclose(
        cohort.X["G00"], expression.set_index("id").loc[cohort.ids.astype(int), "G00"], rtol=1e-6
    )


def test_blank_and_repeated_symbols(tmp_path):
    matrix = EXPRESSION.T.reset_index(drop=True)
    matrix.insert(0, "Entrez_Gene_Id", [1, 2, 3, 4, 5, 6, "", ""])
    matrix.insert(0, "Hugo_Symbol", ["A", "A", "NA", "", "B", "C", "D", ""])
    assert list(read_cohort(*write_tables(tmp_path, CLINICAL, matrix), **STUDY).gene_names) == [
        "4",
        "A",
        "B",
        "C",
        "D",
        "NA",
    ]


def test_a_numeric_code_for_missing_matches_in_any_spelling(tmp_path, clean):
    assert_same(
        read_cohort(
            *write_tables(tmp_path, CLINICAL.fillna(999), EXPRESSION.fillna(999)),
            missing_values="999",
            **STUDY,
        ),
        clean,
    )


def test_repeated_genes_are_averaged_and_reported(tmp_path):
    cohort = read_cohort(
        *write_tables(tmp_path, CLINICAL, EXPRESSION.rename(columns={"G07": "G02"}).T), **STUDY
    )
    assert_allclose(cohort.X["G02"], EXPRESSION[["G02", "G07"]].mean(axis="columns"), atol=1e-6)
    assert "averaged within each patient: 'G02'" in cohort.notes[0]


def test_counts_lose_their_depth_and_skew(tmp_path):
    counts = (100 * np.exp(EXPRESSION.fillna(0))).round()
    deeper = counts.mul(np.arange(1, 61), axis="index").assign(__no_feature=12345)
    shallow, deep = (
        read_cohort(*write_tables(tmp_path, CLINICAL, table), **STUDY) for table in (counts, deeper)
    )
    assert_allclose(deep.genes, shallow.genes, rtol=1e-6)
    assert_allclose(
        shallow.genes, np.log2(1e6 * counts.div(counts.sum(axis=1), axis=0) + 1), rtol=1e-6
    )
    assert "raw counts" in shallow.notes[0]
    assert_array_equal(
        read_cohort(
            *write_tables(tmp_path, CLINICAL, counts), expression_scale="log", **STUDY
        ).genes,
        counts,
    )


def test_rows_are_chosen_by_value_or_by_list(tmp_path):
    files = write_tables(
        tmp_path, CLINICAL.assign(kind=np.resize(["Primary Tumor", "Normal"], 60)), EXPRESSION
    )
    (tmp_path / "drop.txt").write_text("P000\nP002\nP004\n")
    cohort = read_cohort(
        *files, where="kind=primary tumor", exclude_file=tmp_path / "drop.txt", **STUDY
    )
    assert list(cohort.ids) == list(CLINICAL.index[6::2])
    assert cohort.describe()["excluded"] == {"listed in --exclude": 3, "not kind=primary tumor": 30}


def test_thousands_or_decimals_is_asked_not_guessed(tmp_path):
    days = (CLINICAL["months"] * 30).astype(int)
    table = CLINICAL.assign(age=np.arange(60) % 7, months=days.map("{:,}".format))
    files = write_tables(tmp_path, table, EXPRESSION)
    with pytest.raises(DataError, match=r"'months'.*decimal or thousands.*--decimal"):
        read_cohort(*files, **STUDY)
    assert_array_equal(read_cohort(*files, decimal=".", **STUDY).time, days)


def test_numbered_genes_and_patients_need_an_option(tmp_path):
    ids = pd.Index(range(1, 61), name="id")
    files = write_tables(
        tmp_path,
        CLINICAL.set_axis(ids),
        EXPRESSION.set_axis(ids).set_axis(range(1, 9), axis="columns").T,
    )
    with pytest.raises(DataError, match="--genes-in"):
        read_cohort(*files, **STUDY)
    assert read_cohort(*files, genes_in="rows", **STUDY).genes.shape == (60, 8)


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
        assert cohort.genes.shape == (len(cohort), len(cohort.gene_names))
        assert np.isfinite(cohort.time).all()
        assert not np.isinf(cohort.genes).any()
