"""Files as people and portals save them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from helpers import QUICK, STUDY, study_tables, write_tables
from survrelief import DataError, read_cohort, run_study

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
    chosen = read_cohort(tmp_path / "GSE1.txt", genes="G01:G02", **STUDY)
    assert list(chosen.expression.names) == ["G01", "G02"]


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
    matrix.insert(0, "Entrez_Gene_Id", [1, 1, 3, 4, 5, 6, "", ""])
    matrix.insert(0, "Hugo_Symbol", ["A", "A", "NA", "", "B", "C", "D", ""])
    assert list(
        read_cohort(*write_tables(tmp_path, CLINICAL, matrix), **STUDY).expression.names
    ) == [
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
    assert "averaged within each patient: 'G02'" in cohort.origin.notes[0]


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
    assert_array_equal(read_cohort(*files, decimal=".", **STUDY).outcome.time, days)


def test_numbered_genes_and_patients_need_an_option(tmp_path):
    ids = pd.Index(range(1, 61), name="id")
    files = write_tables(
        tmp_path,
        CLINICAL.set_axis(ids),
        EXPRESSION.set_axis(ids).set_axis(range(1, 9), axis="columns").T,
    )
    with pytest.raises(DataError, match="--genes-in"):
        read_cohort(*files, **STUDY)
    assert read_cohort(*files, genes_in="rows", **STUDY).expression.values.shape == (60, 8)
