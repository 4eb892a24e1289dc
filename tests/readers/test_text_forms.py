"""Text as R, read counters and portals write it, and ids that were respelled on the way."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from openpyxl import load_workbook

from helpers import CASE, as_counts, case_tables, with_cell, write_tables
from survrelief import DataError, read_cohort, read_table

CLINICAL, EXPRESSION = case_tables(60, 12)
BY_GENE = EXPRESSION.T.rename_axis("gene")
BARCODES = [f"TCGA-A1-A{k:03d}" for k in range(60)]


def assert_figures(cohort, clinical=CLINICAL, expression=EXPRESSION):
    """Whatever the ids have become, each patient has their own outcome, predictors and genes."""
    order, cohort_order = (
        np.argsort(one[:, 0]) for one in (expression.to_numpy(), cohort.expression.values)
    )
    assert cohort.expression.names.tolist() == expression.columns.tolist()
    assert_allclose(cohort.expression.values[cohort_order], expression.iloc[order], rtol=1e-6)
    assert_allclose(cohort.clinical.iloc[cohort_order], clinical[CASE["clinical"]].iloc[order])
    assert_allclose(cohort.outcome.time[cohort_order], clinical["months"].iloc[order])
    assert_array_equal(cohort.outcome.event[cohort_order], clinical["dead"].iloc[order])


def notes(cohort):
    return " ".join(cohort.origin.notes)


@pytest.mark.parametrize("expression", [EXPRESSION, BY_GENE], ids=["columns", "rows"])
@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        (".txt", {"sep": " ", "quoting": 2, "index_label": False}),
        (".txt", {"sep": " ", "index_label": False}),
        (".txt", {"sep": " ", "decimal": ","}),
        *((f".csv.{ending}", {}) for ending in ("zip", "bz2", "xz", "GZ")),
    ],
)
def test_spaces_and_compression(tmp_path, expression, suffix, options):
    paths = tmp_path / f"c{suffix}", tmp_path / f"e{suffix}"
    CLINICAL.to_csv(paths[0], **options)
    expression.to_csv(paths[1], **options)
    assert_figures(read_cohort(*paths, **CASE))


def test_a_zip_needs_one_table_but_may_hold_a_mac_s_extras(tmp_path):
    path = tmp_path / "c.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("study/c.csv", CLINICAL.to_csv())
        archive.writestr("__MACOSX/study/._c.csv", "\0")
    assert len(read_cohort(path, **CASE)) == 60
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("study/e.csv", EXPRESSION.to_csv())
    with pytest.raises(DataError, match=r"holds 2 files.*Unpack"):
        read_cohort(path, **CASE)


def test_a_tar_archive_is_to_be_unpacked(tmp_path):
    CLINICAL.to_csv(tmp_path / "clinical.cart.tar.gz")
    with pytest.raises(DataError, match=r"archive.*unpack"):
        read_table(tmp_path / "clinical.cart.tar.gz")


def with_rows(text, *rows):
    header, _, body = text.partition("\n")
    return "\n".join([header, *rows, body])


def test_firehose_s_second_header_and_biotab_s_three(tmp_path):
    clinical, expression = tmp_path / "c.txt", tmp_path / "e.txt"
    further = ["barcode\tage_dx\tsize_mm\tgrade\tos\tstatus", "\t".join(["CDE_ID:2003301"] * 6)]
    clinical.write_text(with_rows(CLINICAL.to_csv(sep="\t"), *further))
    expression.write_text(with_rows(BY_GENE.to_csv(sep="\t"), "gene_id" + "\tnormalized" * 60))
    cohort = read_cohort(clinical, expression, **CASE)
    assert_figures(cohort)
    assert notes(cohort).count("further headers") == 2


@pytest.mark.parametrize("delimiter", [",", "\t", " "])
@pytest.mark.parametrize("note", ["Source: the registry", "* Age in years, size in mm"])
def test_a_note_below_the_table(tmp_path, delimiter, note):
    paths = tmp_path / "c.txt", tmp_path / "e.txt"
    for path, table in zip(paths, (CLINICAL, BY_GENE), strict=True):
        path.write_text(f"{table.to_csv(sep=delimiter)}\n{note}\n")
    cohort = read_cohort(*paths, **CASE)
    assert_figures(cohort)
    assert cohort.origin.excluded.empty
    assert notes(cohort).count("left out as notes: 1.") == 2


def test_the_delimiter_and_header_row_can_be_given(tmp_path):
    path = tmp_path / "c.txt"
    path.write_text("a:b:c:d:e:f\n" + CLINICAL.to_csv(sep=":"))
    assert read_table(path, delimiter=":", header_row=2).shape == (60, 6)


def test_featurecounts_with_more_semicolons_than_tabs(tmp_path, read_case):
    counts = as_counts(case_tables(60, 120)[1])
    table = counts.T.rename(columns="/data/run/{}.sorted.bam".format)
    exons = {"Chr": "chr1", "Start": "100", "End": "200", "Strand": "+"}
    labels = pd.DataFrame({k: ";".join([v] * 60) for k, v in exons.items()}, table.index)
    table = pd.concat([labels.assign(Length=900), table], axis=1)
    clean = read_case(CLINICAL, counts, expression_scale="counts")
    path = tmp_path / "counts.txt"
    path.write_text("# Program:featureCounts\n" + table.to_csv(sep="\t", index_label="Geneid"))
    cohort = read_cohort(tmp_path / "clinical.csv", path, expression_scale="counts", **CASE)
    assert cohort.fingerprint() == clean.fingerprint()


NUMBERS = [str(1000 + 7 * k) for k in range(60)]


@pytest.mark.parametrize("genes_in_rows", [False, True])
@pytest.mark.parametrize(
    ("ids", "written"),
    [
        (NUMBERS, "{}.0".format),
        (NUMBERS, "X{}".format),
        (list(map(str, range(1, 61))), "X{}".format),
        (BARCODES, lambda name: name.replace("-", ".")),
        (BARCODES, "{}-01A-11R-A144-07".format),
        ([f"{name}-01" for name in BARCODES], lambda name: name[:12]),
    ],
)
def test_respelled_ids_are_matched_and_reported(read_case, ids, written, genes_in_rows):
    genes = EXPRESSION.set_axis(pd.Index(map(written, ids), name="id"))[::-1]
    clinical = CLINICAL.set_axis(pd.Index(ids, name="id"))
    cohort = read_case(clinical, genes.T.rename_axis("gene") if genes_in_rows else genes)
    assert_figures(cohort)
    assert sorted(cohort.clinical.index) == sorted(ids)
    assert "written otherwise" in notes(cohort)


def test_ids_that_could_be_two_patients_are_refused(read_case):
    clinical = CLINICAL.set_axis(pd.Index(["7", "07", *NUMBERS[2:]], name="id"))
    genes = EXPRESSION.set_axis(pd.Index(["X7", "X07", *NUMBERS[2:]], name="id"))
    with pytest.raises(DataError, match=r"not clear who is who.*'X7', 'X07'"):
        read_case(clinical, genes)


def test_the_advice_for_ids_with_a_suffix_works(read_case):
    genes = EXPRESSION.rename("{}_tumour".format)
    with pytest.raises(DataError, match=r"No patient is in both.*--id-length"):
        read_case(CLINICAL, genes)
    assert_figures(read_case(CLINICAL, genes, id_length=4))
    with pytest.raises(DataError, match="No patient is in both") as refusal:
        read_case(CLINICAL, genes, id_length=6, id="id")
    assert "with --id" not in str(refusal.value)


def test_the_id_column_may_be_last(tmp_path):
    paths = tmp_path / "c.csv", tmp_path / "e.csv"
    for path, table in zip(paths, (CLINICAL, EXPRESSION[::-1]), strict=True):
        table.assign(patient=table.index).to_csv(path, index=False)
    assert_figures(read_cohort(*paths, **CASE))
    assert read_cohort(paths[0], **CASE).clinical.index.tolist() == CLINICAL.index.tolist()


@pytest.mark.parametrize("cell", [">89", "> 89", "89+", "89 or older"])
def test_an_age_past_a_bound_is_read_at_it(read_case, cell):
    cohort = read_case(with_cell(CLINICAL, "P007", "age", cell), EXPRESSION)
    assert cohort.clinical["age"]["P007"] == 89
    assert f"{cell!r} is read as 89 for 1 " in notes(cohort)


def test_a_bound_inside_the_range_is_no_number(read_case):
    with pytest.raises(DataError, match=r"'age'.*'P007' has '>50'"):
        read_case(with_cell(CLINICAL, "P007", "age", ">50"), EXPRESSION)


def test_a_stray_cell_far_from_a_workbook_s_table_is_named(tmp_path):
    path = tmp_path / "c.xlsx"
    CLINICAL.to_excel(path)
    book = load_workbook(path)
    book.active["XFD5000"] = "x"
    book.save(path)
    with pytest.raises(DataError, match=r"column XFD and row 5,000.*stray"):
        read_cohort(path, **CASE)


@pytest.mark.parametrize("categorical", [[], ["town"]])
def test_a_column_of_1500_levels_is_refused(tmp_path, categorical):
    clinical = case_tables(6000, 6)[0].assign(town=[f"town{k % 1500}" for k in range(6000)])
    clinical.to_csv(tmp_path / "c.csv")
    with pytest.raises(DataError, match=r"'town'.*1,500 levels"):
        read_cohort(tmp_path / "c.csv", **CASE | {"clinical": "town"}, categorical=categorical)


@pytest.mark.parametrize("condition", ["age>=60", "age > 60", "age<60", "size<=22.5"])
def test_where_compares_numbers(read_case, condition):
    clinical = with_cell(CLINICAL, "P001", "age", np.nan).astype(float)
    chosen = read_case(clinical, EXPRESSION, where=condition).clinical.index
    assert chosen.tolist() == clinical.query(condition).index.tolist()


def test_where_does_not_compare_words(read_case):
    with pytest.raises(DataError, match="compares numbers, but meets 'old'"):
        read_case(CLINICAL, EXPRESSION, where="age>old")


@pytest.mark.parametrize("text", ["G01\ng03\nTP53\n", '"G01","G03","TP53"', "G01 G03 TP53"])
@pytest.mark.parametrize("is_one_table", [False, True])
def test_genes_come_from_a_list(tmp_path, text, is_one_table):
    (tmp_path / "list.txt").write_text(text)
    files = write_tables(tmp_path, CLINICAL.join(EXPRESSION) if is_one_table else CLINICAL, BY_GENE)
    cohort = read_cohort(*files[: 2 - is_one_table], genes=f"@{tmp_path}/list.txt", **CASE)
    assert_figures(cohort, expression=EXPRESSION[["G01", "G03"]])
    assert "not among the genes: 'tp53'" in notes(cohort)
