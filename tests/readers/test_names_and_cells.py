"""Levels, ids, names and cells that a file states, and that a reader could take for others."""

import re

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import rdata
from test_objects import WRITERS, plain, write_anndata
from test_text_forms import CLINICAL, EXPRESSION, assert_figures, notes

from helpers import CASE, write_tables
from survrelief import CoxPH, DataError, Surv, read_cohort
from survrelief.readers.formats.sheets import open_sheet
from survrelief.readers.gene_names import gene_positions
from survrelief.readers.options import CohortOptions
from survrelief.readers.plan import Plan

ARMS = ["placebo", "unused", "drug", "both"]
ARM = pd.Categorical(["both", "drug", "drug", "placebo"] * 15, pd.Index(ARMS, dtype=object))


def clinical_sheet(path):
    return open_sheet(path, "clinical", Plan(CohortOptions()))


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        (".rds", WRITERS[".rds"]),
        (".RData", WRITERS[".RData"]),
        (".h5ad", write_anndata),
        (".parquet", pd.DataFrame.to_parquet),
    ],
)
def test_a_factor_keeps_the_order_of_its_levels(tmp_path, suffix, write):
    write(CLINICAL.assign(arm=ARM), tmp_path / f"c{suffix}")
    declared = clinical_sheet(tmp_path / f"c{suffix}").level_orders["arm"]
    assert [level for level in declared if level != "unused"] == ["placebo", "drug", "both"]


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_value_labels_are_in_the_order_of_their_codes(tmp_path, write):
    path = tmp_path / f"c.{write.__name__[-3:]}"
    labels = {"arm": {10: "both", 0: "placebo ", 2: "drug", 3: "drug"}}
    table = pd.DataFrame({"arm": [10, 3, 5, np.nan, 0, 2], "age": range(6)})
    write(table, path, variable_value_labels=labels)
    sheet = clinical_sheet(path)
    assert sheet.level_orders == {"arm": ["placebo", "drug", "5", "both"]}
    assert sheet.text()[0].tolist() == ["both", "drug", "5", "", "placebo", "drug"]


def test_a_text_file_declares_no_levels(tmp_path):
    CLINICAL.assign(arm=ARM).to_csv(tmp_path / "c.csv")
    assert clinical_sheet(tmp_path / "c.csv").level_orders == {}


def outcome():
    return Surv.from_arrays(CLINICAL["dead"], CLINICAL["months"])


@pytest.mark.parametrize(
    "table",
    [pd.DataFrame({"arm": ARM}), pl.DataFrame({"arm": list(ARM)}, schema={"arm": pl.Enum(ARMS)})],
    ids=["pandas", "polars"],
)
def test_cox_takes_the_first_declared_level_as_the_reference(table):
    model = CoxPH().fit(table, outcome())
    indicators = pd.DataFrame({level: 1.0 * (level == ARM) for level in ("drug", "both")})
    assert list(model.coef_names_) == ["arm=drug", "arm=both"]
    assert model.coef_ == pytest.approx(CoxPH().fit(indicators, outcome()).coef_)


def test_what_is_taken_from_a_time_stamp_is_no_patient_s_value():
    stamps = 1.7e9 + np.random.default_rng(0).uniform(0, 1000, (60, 1))
    model = CoxPH().fit(stamps, outcome())
    (offset,) = model.encoding_.offsets.values()
    assert offset % 1024 == 0
    assert np.abs(stamps - offset).max() < 1024
    assert model.coef_ == pytest.approx(CoxPH().fit(stamps - 1.7e9, outcome()).coef_)


NUMBERS = np.arange(1, 61)
ORDER = np.random.default_rng(0).permutation(60)


@pytest.fixture
def numbered(tmp_path):
    """The clinical file, with patients 1 to 60."""
    CLINICAL.set_axis(pd.Index(NUMBERS, name="patient")).to_csv(tmp_path / "c.csv")
    return tmp_path / "c.csv"


def shuffled_anndata(path, index=None, **columns):
    """In another order than the clinical file, and by default with AnnData's own index."""
    obs = pd.DataFrame(columns, range(60)).iloc[ORDER]
    obs.index = np.arange(60).astype(str) if index is None else index
    write_anndata(obs, path, EXPRESSION.to_numpy()[ORDER])
    return path


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"patient": NUMBERS}, {}),
        ({"patient": NUMBERS}, {"id": "patient"}),
        ({"patient": NUMBERS}, {"expression_id": "patient"}),
        ({"rank": NUMBERS[::-1], "batch": NUMBERS % 3, "donor": NUMBERS * 1.0}, {}),
        ({"sample": NUMBERS[::-1], "patient": NUMBERS}, {}),
        ({"sample": NUMBERS[::-1], "nr": NUMBERS}, {"expression_id": "nr"}),
    ],
)
def test_a_column_of_obs_holds_the_ids(tmp_path, numbered, columns, options):
    path = shuffled_anndata(tmp_path / "e.h5ad", **columns)
    assert_figures(read_cohort(numbered, path, **CASE, **options))


def test_obs_is_joined_to_another_file_by_its_column_of_ids(tmp_path):
    columns = {name: column.to_numpy() for name, column in CLINICAL.items()}
    path = shuffled_anndata(tmp_path / "c.h5ad", patient=NUMBERS, **columns)
    EXPRESSION.set_axis(pd.Index(NUMBERS, name="patient")).to_csv(tmp_path / "e.csv")
    assert_figures(read_cohort(path, tmp_path / "e.csv", **CASE))


@pytest.mark.parametrize("ids", [{}, {"patient": NUMBERS}, {"id": NUMBERS}])
def test_row_numbers_join_the_two_tables_of_one_object(tmp_path, ids):
    columns = {name: column.to_numpy() for name, column in CLINICAL.items()}
    path = shuffled_anndata(tmp_path / "c.h5ad", **ids, **columns)
    assert_figures(read_cohort(path, **CASE))
    assert_figures(read_cohort(path, path, **CASE))


def test_anndata_s_numbering_is_no_id(tmp_path, numbered):
    for index in (None, ORDER[::-1].astype(str), NUMBERS.astype(str)):
        with pytest.raises(DataError, match="each other's genes"):
            read_cohort(numbered, shuffled_anndata(tmp_path / "e.h5ad", index), **CASE)


def test_two_numberings_that_both_match_are_asked_about(tmp_path, numbered):
    path = shuffled_anndata(tmp_path / "e.h5ad", sample=NUMBERS[::-1], donor=NUMBERS)
    with pytest.raises(DataError, match=r"'sample', 'donor' .* --expression-id"):
        read_cohort(numbered, path, **CASE)


@pytest.mark.parametrize("genes_in", ["rows", "columns"])
@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (NUMBERS - 1, {}),
        (NUMBERS - 1, {"id": "patient"}),
        (ORDER, {}),
        ([f"X{k}" for k in range(60)], {}),
        (NUMBERS[:50], {}),
    ],
)
def test_positions_are_refused_either_way_round(tmp_path, numbered, genes_in, labels, options):
    table = EXPRESSION[: len(labels)].set_axis(labels)
    (table.T if genes_in == "rows" else table).to_csv(tmp_path / "e.csv")
    with pytest.raises(DataError, match="each other's genes"):
        read_cohort(numbered, tmp_path / "e.csv", **CASE, **options)


def test_a_header_that_counts_from_one_is_taken_if_it_has_everyone_or_the_ids_are_named(
    tmp_path, numbered
):
    EXPRESSION.set_axis(NUMBERS).T.to_csv(tmp_path / "e.csv")
    assert_figures(read_cohort(numbered, tmp_path / "e.csv", **CASE))
    EXPRESSION.set_axis(NUMBERS)[:50].T.to_csv(tmp_path / "e.csv")
    cohort = read_cohort(numbered, tmp_path / "e.csv", id="patient", **CASE)
    assert_figures(cohort, CLINICAL[:50], EXPRESSION[:50])


def test_raw_is_mentioned_and_can_be_chosen(tmp_path):
    data = anndata.AnnData(EXPRESSION.to_numpy(), plain(CLINICAL), plain(EXPRESSION.T[[]]))
    data.raw = data
    data[:, :4].copy().write_h5ad(tmp_path / "c.h5ad")
    cohort = read_cohort(tmp_path / "c.h5ad", **CASE)
    assert_figures(cohort, expression=EXPRESSION.iloc[:, :4])
    assert "12 genes in raw, which --expression-sheet raw reads" in notes(cohort)
    assert_figures(read_cohort(tmp_path / "c.h5ad", expression_sheet="raw", **CASE))


@pytest.mark.parametrize(
    ("wanted", "held", "is_one_gene"),
    [
        ("AL627309.1", "AL627309.5", False),
        ("AC004556.1", "AC004556", False),
        ("RP11-34P13.7", "RP11-34P13.8", False),
        ("SLC35E2|9906", "SLC35E2 (728661)", False),
        ("SLC35E2|9906", "SLC35E2 (9906)", True),
        ("AL627309.1", "al627309-1", True),
        ("ENSG00000141510.11", "ENSG00000141510.18", True),
        ("ENSMUST00000108658", "ENSMUST00000108658.10|Trp53", True),
        ("NM_000546.5", "NM_000546.6", True),
        ("XR_001737578", "XR_001737578.2", True),
    ],
)
def test_only_ensembl_and_refseq_ids_have_versions(wanted, held, is_one_gene):
    assert gene_positions([wanted], ["other", held]).tolist() == [1 if is_one_gene else -1]


@pytest.mark.parametrize(
    "header", [["from", "to"], ["gene", "symbol"], ["probe", "symbol"], False], ids=str
)
@pytest.mark.parametrize("n_probes", [0, 4, 12])
def test_a_gene_map_never_turns_symbols_into_probes(tmp_path, header, n_probes):
    probes = [f"{200000 + k}_at" for k in range(12)]
    pairs = pd.DataFrame({"a": probes, "b": EXPRESSION.columns})
    pairs.to_csv(tmp_path / "map.csv", index=False, header=header)
    names = [*probes[:n_probes], *EXPRESSION.columns[n_probes:]]
    paths = write_tables(tmp_path, CLINICAL, EXPRESSION.set_axis(names, axis=1))
    assert_figures(read_cohort(*paths, gene_map=tmp_path / "map.csv", **CASE))


def test_a_gene_map_may_have_its_symbols_first(tmp_path):
    probes = [f"{200000 + k}_at" for k in range(12)]
    pd.DataFrame({"a": EXPRESSION.columns, "b": probes}).to_csv(tmp_path / "map.csv", index=False)
    paths = write_tables(tmp_path, CLINICAL, EXPRESSION.set_axis(probes, axis=1))
    assert_figures(read_cohort(*paths, gene_map=tmp_path / "map.csv", **CASE))


@pytest.mark.parametrize("first_row", [0, 45])
@pytest.mark.parametrize(("grouping", "decimal"), [",.", ".,"])
def test_thousands_as_text_among_a_workbook_s_numbers(tmp_path, first_row, grouping, decimal):
    counts = pd.DataFrame(
        np.random.default_rng(0).permutation(np.arange(100, 820)).reshape(60, 12),
        EXPRESSION.index,
        EXPRESSION.columns,
    )
    counts.iloc[first_row::2, 3] += 12000
    cells = counts.map(lambda n: n if n < 1000 else f"{n:,}".replace(",", grouping))
    paths = tmp_path / "c.csv", tmp_path / "e.xlsx"
    CLINICAL.to_csv(paths[0])
    cells.to_excel(paths[1])
    with pytest.raises(DataError, match=r"'12.\d{3}' .* could be a decimal or thousands"):
        read_cohort(*paths, **CASE)
    cohort = read_cohort(*paths, decimal=decimal, expression_scale="log", **CASE)
    assert_figures(cohort, expression=counts)
    plan = cohort.origin.plan.set_index(["file", "piece"])["value"]
    assert plan["expression", "decimal mark"] == repr(decimal)


def gct_lines(version):
    genes = EXPRESSION.T.astype(object)
    if version == "1.2":
        genes.insert(0, "Description", range(7000, 7012))
        return ["#1.2", "12\t60", *genes.to_csv(sep="\t", index_label="Name").splitlines()]
    samples = pd.DataFrame({"batch": NUMBERS % 3 + 1, "purity": NUMBERS / 61}, EXPRESSION.index)
    table = pd.concat([samples.T, genes])
    table.insert(0, "length", ["na", "na", *range(1000, 1012)])
    table.insert(0, "symbol", ["na", "na", *(f"S{k}" for k in range(12))])
    return ["#1.3", "12\t60\t2\t2", *table.to_csv(sep="\t", index_label="id").splitlines()]


@pytest.mark.parametrize("version", ["1.2", "1.3"])
@pytest.mark.parametrize("padding", ["", "\t\t"])
def test_a_gct_file_is_read_by_its_sizes(tmp_path, version, padding):
    paths = tmp_path / "c.csv", tmp_path / "e.gct"
    CLINICAL.to_csv(paths[0])
    lines = [line + padding for line in gct_lines(version)]
    paths[1].write_text("\n".join(lines) + "\n\n")
    assert_figures(read_cohort(*paths, **CASE))
    paths[1].write_text("\n".join(lines[:-1]))
    with pytest.raises(DataError, match="states 12 genes and 60 samples, but the file has 11 and"):
        read_cohort(*paths, **CASE)


def edited_rds(path, table, edits, version=3):
    """With strings changed as the writer would not have them. None of these is marked."""
    rdata.write_rds(path, plain(table), compression=None, format_version=version)
    content = path.read_bytes()
    for old, new in edits.items():
        stored = len(old).to_bytes(4, "big") + old
        unmarked = b"\0\0\0\x09" + len(new).to_bytes(4, "big") + new
        content = re.sub(b"(?s)...." + re.escape(stored), lambda _, new=unmarked: new, content)
    path.write_bytes(content)
    return path


def test_a_repeated_column_of_an_r_table_is_refused_where_it_is_used(tmp_path):
    table = CLINICAL.assign(second=CLINICAL["age"].to_numpy()[::-1])
    path = edited_rds(tmp_path / "c.rds", table, {b"second": b"age"})
    EXPRESSION.to_csv(tmp_path / "e.csv")
    with pytest.raises(DataError, match="2 columns named 'age'"):
        read_cohort(path, tmp_path / "e.csv", **CASE)
    cohort = read_cohort(path, tmp_path / "e.csv", **CASE | {"clinical": ["size"]})
    assert len(cohort.clinical) == 60


def test_a_repeated_gene_of_an_r_table_is_averaged(tmp_path):
    gene = EXPRESSION.columns[0]
    table = EXPRESSION.assign(second=EXPRESSION[gene] + 1)
    path = edited_rds(tmp_path / "e.rds", table, {b"second": gene.encode()})
    CLINICAL.to_csv(tmp_path / "c.csv")
    expected = EXPRESSION.assign(**{gene: EXPRESSION[gene] + 0.5})
    assert_figures(read_cohort(tmp_path / "c.csv", path, **CASE), expression=expected)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("encoding", ["latin1", "utf-8"])
def test_r_s_unmarked_text_is_read_as_written(tmp_path, version, encoding):
    words = {"Zurich": "Zürich", "Geneve": "Genève", "Hopital": "Hôpital"}
    places = pd.Series(["Zurich", "Geneve", "Bern"], dtype=object)
    table = pd.DataFrame({"Hopital": pd.Categorical(places, pd.Index(places)), "town": places})
    edits = {old.encode(): new.encode(encoding) for old, new in words.items()}
    path = edited_rds(tmp_path / "c.rds", table.set_axis(["a", "b", "c"]), edits, version)
    sheet = clinical_sheet(path)
    assert sheet.level_orders == {"Hôpital": ["Zürich", "Genève", "Bern"]}
    assert sheet.text([1, 2]).T.to_numpy().tolist() == [["Zürich", "Genève", "Bern"]] * 2


def test_notes_on_a_sheet_hold_no_id_and_no_folder(tmp_path):
    header, *rows = CLINICAL.to_csv().splitlines()
    further = ",".join(["P-first", *["unit"] * len(CLINICAL.columns)])
    (tmp_path / "c.csv").write_text("\n".join([header, further, *rows, "P-last has moved away"]))
    sheet = clinical_sheet(tmp_path / "c.csv")
    assert len(sheet.text()) == 60
    assert sheet.notes == [
        "Rows below the header of c.csv that are taken as further headers: 1.",
        "Rows below the table of c.csv that are left out as notes: 1.",
    ]


@pytest.mark.parametrize("table", [EXPRESSION, EXPRESSION.T], ids=["columns", "rows"])
@pytest.mark.parametrize("suffix", [".xlsx", ".csv"])
def test_names_of_groups_above_the_header_are_passed_over(tmp_path, table, suffix):
    width = table.shape[1]
    groups = ["", *["first panel"] * (width // 2), *["second panel"] * (width // 2)]
    cells = pd.DataFrame([groups, ["id", *table.columns], *table.reset_index().to_numpy().tolist()])
    paths = tmp_path / "c.csv", tmp_path / f"e{suffix}"
    CLINICAL.to_csv(paths[0])
    (cells.to_csv if suffix == ".csv" else cells.to_excel)(paths[1], header=False, index=False)
    assert_figures(read_cohort(*paths, **CASE))
