"""Blocks, known signatures, gene maps, and edits to the clinical table."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_text_forms import CLINICAL, EXPRESSION, assert_figures

from helpers import with_cell
from survrelief import DataError


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "further.txt").write_text(text)
        return str(tmp_path / "further.txt")

    return write


@pytest.mark.parametrize("genes_in_rows", [False, True])
def test_a_block_keeps_its_names_apart_and_loses_no_patient(read_case, file, genes_in_rows):
    copies = -EXPRESSION[:40][::-1]
    path = file((copies.T if genes_in_rows else copies).to_csv())
    cohort = read_case(CLINICAL, EXPRESSION, block={"copies": path})
    assert_figures(cohort)
    block = cohort.blocks["copies"]
    assert block.names.tolist() == [f"copies:{name}" for name in EXPRESSION]
    assert_array_equal(block.values[:40], -cohort.expression.values[:40])
    assert np.isnan(block.values[40:]).all()


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (EXPRESSION[:5], {}, "block 'cn'.*only 5 of the 60"),
        (EXPRESSION.assign(G03=CLINICAL["months"]), {}, "'G03'.*block 'cn'|block 'cn'.*'G03'"),
        (EXPRESSION, {"block_scale": "rna=log"}, "'rna', which is no --block"),
        (with_cell(EXPRESSION, "P050", "G01", "low"), {}, "'low'.*--missing-values(?!.*--genes)"),
    ],
)
def test_a_block_s_fault_is_named(read_case, file, table, options, message):
    with pytest.raises(DataError, match=message):
        read_case(CLINICAL, EXPRESSION, block={"cn": file(table.to_csv())}, **options)


@pytest.mark.parametrize(
    "text",
    [
        "gene,weight\nG01,0.5\ng02,-1\nTP53,0.5\n",
        "p;symbol;b\r0,01;G01;0,5\r0,02;G02;-1\r0,03;TP53;0,5\r",
        "gene,b\nG01,0.5\nG02,\N{MINUS SIGN}1\nTP53,0.5\nACTB,NA\n",
        "G01\t0.5\nG02\t-1\nTP53\t0.5\n",
    ],
)
def test_a_signature_is_read_from_genes_and_weights(read_case, file, text):
    score = read_case(CLINICAL, EXPRESSION, known={"old": file(text)}).known["old"]
    assert_allclose(score.values, EXPRESSION[["G01", "G02"]], rtol=1e-6)
    assert score.weights.tolist() == [0.5, -1]
    assert score.about == {"n_genes_listed": 3, "n_genes_found": 2, "weight_share": 0.75}


@pytest.mark.parametrize(
    ("text", "message", "remedy"),
    [
        ("gene,a,b\nG01,1,-2\nG02,-1,2\n", "'old=gene:WEIGHTS'", {"known_columns": "old=gene:b"}),
        ("gene,weight\nG01,1\nTP53,9\n", "10% of.*--waive known:old", {"waive": "known:old"}),
    ],
)
def test_the_advice_on_a_signature_works(read_case, file, text, message, remedy):
    known = {"old": file(text)}
    with pytest.raises(DataError, match=message):
        read_case(CLINICAL, EXPRESSION, known=known)
    assert "old" in read_case(CLINICAL, EXPRESSION, known=known, **remedy).known


def test_a_list_with_no_weights_is_no_signature(read_case, file):
    with pytest.raises(DataError, match="no column of weights"):
        read_case(CLINICAL, EXPRESSION, known={"old": file("gene\nG01\nG02\n")})


def test_a_signature_is_read_from_a_column(read_case):
    clinical = CLINICAL.assign(risk=["low", "mid", "high"] * 20)
    with pytest.raises(DataError, match="--recode 'risk:OLD=NEW'"):
        read_case(clinical, EXPRESSION, known="old=risk")
    cohort = read_case(clinical, EXPRESSION, known="old=risk", recode="risk:low=1,mid=2,high=3")
    assert cohort.known["old"].scores(None).tolist() == [1, 2, 3] * 20
    with pytest.raises(DataError, match="also in --clinical"):
        read_case(clinical, EXPRESSION, known="old=age")


@pytest.mark.parametrize("header", ["", "probe,new\n", "ID,Gene Symbol\n"])
def test_a_gene_map_renames_and_averages(read_case, file, header):
    text = header + "G00,TP53\nG01,TP53\nG02,ESR1 /// ESR2\nG03,---\nG99,MYC\n"
    genes = read_case(CLINICAL, EXPRESSION.iloc[:, :5], gene_map=file(text)).expression
    assert genes.names.tolist() == ["ESR1", "G03", "G04", "TP53"]
    assert_allclose(genes.values[:, 0], EXPRESSION["G02"], rtol=1e-6)
    assert_allclose(genes.values[:, 3], EXPRESSION[["G00", "G01"]].mean(axis=1), rtol=1e-6)


def test_a_map_of_other_genes_is_refused(read_case, file):
    with pytest.raises(DataError, match=r"No column of .*--gene-map.*'G00'"):
        read_case(CLINICAL, EXPRESSION, gene_map=file("a,TP53\nb,MYC\n"))
    with pytest.raises(DataError, match="no new name for any gene"):
        read_case(CLINICAL, EXPRESSION, gene_map=file("probe,symbol\nG00,\nG01,\n"))


def test_columns_and_genes_are_renamed_recoded_and_converted(read_case):
    columns = pd.DataFrame(
        {"size": CLINICAL["age"], "age": CLINICAL["size"] / 10, "grade": 4 - CLINICAL["grade"]}
    )
    cohort = read_case(
        columns.join(CLINICAL[["months", "dead"]]),
        EXPRESSION.rename(columns={"G05": "OLD5"}),
        rename=["age=size", "size=age", "G05=OLD5"],
        recode="grade:1=3,3=1",
        multiply="size:10",
    )
    assert_figures(cohort)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rename": "age=years"}, "no column 'years' .from --rename"),
        ({"rename": "age"}, "takes MODEL_NAME=COLUMN"),
        ({"recode": "grade:G1=1"}, "never holds 'G1'"),
        ({"recode": "grade"}, "takes COLUMN:OLD=NEW"),
        ({"multiply": "size:ten"}, "takes COLUMN:FACTOR"),
    ],
)
def test_an_edit_that_cannot_apply_is_refused(read_case, options, message):
    with pytest.raises(DataError, match=message):
        read_case(CLINICAL, EXPRESSION, **options)
