"""The layouts of GDC, Xena and GEO."""

import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from test_text_forms import BARCODES, CLINICAL, EXPRESSION, assert_figures, notes

from helpers import CASE, as_counts, case_tables, with_cell
from survrelief import DataError, read_cohort, read_table

PATIENTS = CLINICAL.set_axis(pd.Index(BARCODES, name="id"))
COUNTS = as_counts(case_tables(60, 120)[1]).set_axis(PATIENTS.index)
MAF_HEADER = "#version gdc-1.0.0\nHugo_Symbol\tVariant_Classification\tTumor_Sample_Barcode\n"


def saved(table, path, **options):
    table.to_csv(path, sep="\t", **options)
    return path


def gdc_clinical():
    """Each patient has an earlier cancer, and then two treatments of the primary one."""
    cases = PATIENTS.rename_axis("cases.submitter_id").reset_index()
    cases.insert(0, "project.project_id", "TCGA-BRCA")
    flag = "diagnoses.diagnosis_is_primary_disease"
    parts = [
        cases.assign(grade=9, size="'--", treatment="'--", **{flag: "false"}),
        cases.assign(treatment="Radiation", **{flag: "true"}),
        cases.assign(treatment="Drugs", size="'--", **{flag: "true"}),
    ]
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize("spelling", [str, str.upper])
def test_gdc_s_clinical_table_gives_a_row_per_patient(tmp_path, spelling):
    clinical = saved(
        gdc_clinical().rename(columns=spelling), tmp_path / "clinical.tsv", index=False
    )
    genes = saved(EXPRESSION.set_axis(PATIENTS.index), tmp_path / "e.tsv")
    assert_figures(read_cohort(clinical, genes, **CASE))
    options = CASE | {"clinical": "treatment"}
    with pytest.raises(
        DataError, match=r"(?i)'treatment'.*'Drugs' for patient 'TCGA-A1-A000'.*--where"
    ):
        read_cohort(clinical, **options)
    assert len(read_cohort(clinical, where="treatment=Drugs", **options)) == 60


def star_text(counts):
    header = (
        "# gene-model: GENCODE v36\ngene_id\tgene_name\tgene_type\tunstranded\tstranded_first\n"
    )
    rows = [
        f"ENSG{k:011d}.1\t{gene}\tcoding\t{n}\t1\n" for k, (gene, n) in enumerate(counts.items())
    ]
    copy = "ENSG00000000000.1_PAR_Y\tG00\tcoding\t0\t0\n"
    return header + "N_unmapped\t\t\t9999\t9999\n" + "".join(rows) + copy


def star_folder(folder, counts=COUNTS, is_tcga=True):
    """As GDC's download unpacks, with a normal sample for three of the patients."""
    samples = [(case, "01A", "Tumor", "Primary", row) for case, row in counts.iterrows()]
    samples += [(c, "11A", "Normal", "Not Applicable", counts.iloc[9]) for c in counts.index[:3]]
    lines = ["File ID\tFile Name\tCase ID\tSample ID\tTissue Type\tTumor Descriptor"]
    for k, (case, code, tissue, kind, row) in enumerate(samples):
        name = f"{99 - k}.rna_seq.augmented_star_gene_counts.tsv"
        (folder / f"f{k}").mkdir(parents=True)
        (folder / f"f{k}" / name).write_text(star_text(row))
        sample = f"{case}-{code}" if is_tcga else f"S{k}"
        lines.append("\t".join([f"f{k}", name, case, sample, tissue, kind]))
    (folder / "gdc_sample_sheet.2025-01-01.tsv").write_text("\n".join(lines))
    return folder


@pytest.mark.parametrize("is_tcga", [True, False])
def test_star_files_become_one_matrix_of_tumours(tmp_path, read_case, is_tcga):
    ids = PATIENTS.index if is_tcga else CLINICAL.index
    clean = read_case(CLINICAL.set_axis(ids), COUNTS.set_axis(ids), expression_scale="counts")
    folder = star_folder(tmp_path / "star", COUNTS.set_axis(ids), is_tcga)
    cohort = read_cohort(tmp_path / "clinical.csv", folder, **CASE)
    assert cohort.fingerprint() == clean.fingerprint()


def test_faults_of_a_star_folder_are_named(tmp_path):
    clinical = saved(PATIENTS, tmp_path / "c.tsv")
    folder = star_folder(tmp_path / "star")
    one = next((folder / "f5").iterdir())
    with pytest.raises(DataError, match=r"one sample's counts. Give the folder"):
        read_cohort(clinical, one, **CASE)
    one.write_text("".join(one.read_text().splitlines(keepends=True)[:50]))
    with pytest.raises(DataError, match=f"{one.name} does not list the same genes"):
        read_cohort(clinical, folder, **CASE)
    one.unlink()
    sheet = next(folder.glob("gdc_sample*")).rename(tmp_path / "sheet.tsv")
    with pytest.raises(DataError, match=r"sample sheet.*--samples"):
        read_cohort(clinical, folder, **CASE)
    cohort = read_cohort(clinical, folder, samples_file=sheet, **CASE)
    assert cohort.origin.excluded.set_index("id")["reason"][BARCODES[5]].endswith("expression file")
    assert "the download lacks: 1." in notes(cohort)


def maf_rows(k):
    changes = [("TP53", "Missense_Mutation" if k % 2 else "Silent"), ("TTN", "Intron")]
    changes += [("KRAS", "Nonsense_Mutation")] * 2 * (k % 3 == 0)
    return "".join(f"{gene}\t{kind}\t{BARCODES[k]}-01A-11D-A10Y-09\n" for gene, kind in changes)


@pytest.mark.parametrize("is_folder", [False, True])
def test_mutations_become_a_block(tmp_path, read_case, is_folder):
    path = tmp_path / "cohort.maf"
    if is_folder:
        (path / "logs").mkdir(parents=True)
        (path / "logs" / "0.maf.gz.parcel").write_bytes(b"\0 left by the download client")
        for k, rows in enumerate([*map(maf_rows, range(50)), ""]):
            (path / f"{k}.maf.gz").write_bytes(gzip.compress((MAF_HEADER + rows).encode()))
    else:
        path.write_text(MAF_HEADER + "".join(map(maf_rows, range(50))))
    cohort = read_case(PATIENTS, EXPRESSION.set_axis(PATIENTS.index), block={"mut": path})
    block = cohort.blocks["mut"]
    assert block.names.tolist() == ["mut:KRAS", "mut:TP53"]
    assert_array_equal(block.values[:50], [[k % 3 == 0, k % 2] for k in range(50)])
    assert np.isnan(block.values[50:]).all()
    assert ("no mutation" in notes(cohort)) == is_folder


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MAF_HEADER.upper() + maf_rows(1) + "KRAS\tMissen", "'KRAS'.*names no sample"),
        ("Hugo_Symbol\tVariant_Classification\nTP53\tSilent\n", "lacks.*'Tumor_Sample_Barcode'"),
    ],
)
def test_an_incomplete_maf_file_is_refused(tmp_path, text, message):
    (tmp_path / "cohort.maf").write_text(text)
    with pytest.raises(DataError, match=message):
        read_cohort(saved(PATIENTS, tmp_path / "c.tsv"), tmp_path / "cohort.maf", **CASE)


@pytest.mark.parametrize("suffix", ["", "-01A"])
def test_survival_is_joined_from_a_file_of_its_own(tmp_path, suffix):
    samples = PATIENTS.rename("{}-01A".format)
    survival = PATIENTS[["months", "dead"]].rename(lambda name: name + suffix)[::-1]
    cohort = read_cohort(
        saved(samples[CASE["clinical"]], tmp_path / "p.tsv", index_label="submitter_id.samples"),
        saved(EXPRESSION.set_axis(samples.index).T, tmp_path / "e.tsv", index_label="Ensembl_ID"),
        join=saved(survival, tmp_path / "s.tsv.gz", index_label="sample"),
        **CASE,
    )
    assert_figures(cohort)


def test_a_patient_s_row_is_joined_to_each_of_their_samples(tmp_path):
    samples = pd.concat([PATIENTS.rename(f"{{}}-{code}".format) for code in ("01A", "06A")])
    cohort = read_cohort(
        saved(samples[CASE["clinical"]], tmp_path / "p.tsv"),
        join=saved(PATIENTS[["months", "dead"]], tmp_path / "s.tsv"),
        where="id~*-06A",
        **CASE,
    )
    assert_array_equal(cohort.outcome.time, PATIENTS["months"])


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (with_cell(CLINICAL, "P003", "age", 20), "'age' is .* and '20' in .*'P003'"),
        (pd.concat([CLINICAL, CLINICAL[:1] + 1]), "'P001' in rows that differ"),
        (CLINICAL.rename("Q{}".format), "shares no ids"),
        (CLINICAL.rename(columns={"size": "months"}), "2 columns named 'months'"),
    ],
)
def test_a_join_that_could_mislead_is_refused(tmp_path, other, message):
    clinical = saved(CLINICAL[CASE["clinical"]], tmp_path / "c.tsv")
    with pytest.raises(DataError, match=message):
        read_cohort(clinical, join=saved(other, tmp_path / "s.tsv"), **CASE)


def series_text(characteristics, table='"ID_REF"\n'):
    ids = [f"GSM{9000 + k}" for k in range(len(characteristics[0]))]
    lines = [("title", CLINICAL.index[: len(ids)]), ("geo_accession", ids)]
    lines += [("characteristics_ch1", cells) for cells in characteristics]
    rows = ["\t".join([f"!Sample_{key}", *map('"{}"'.format, cells)]) for key, cells in lines]
    return "\n".join(
        [
            '!Series_title\t"A study"\n',
            *rows,
            "!series_matrix_table_begin",
            table + "!series_matrix_table_end \n",
        ]
    )


@pytest.mark.parametrize(
    ("pair", "between"), [("{}: {}", None), ("{}={}", None), ("{}: {}", "; "), ("{} = {}", ", ")]
)
@pytest.mark.parametrize("has_table", [False, True])
def test_a_series_matrix_is_the_clinical_table(tmp_path, pair, between, has_table):
    lines = [[pair.format(name, cell) for cell in column] for name, column in CLINICAL.items()]
    lines = [list(map(between.join, zip(*lines, strict=True)))] if between else lines
    genes = EXPRESSION.set_axis([f"GSM{9000 + k}" for k in range(60)]).T
    table = genes[: None if has_table else 0].to_csv(sep="\t", index_label="ID_REF")
    path = tmp_path / "GSE1_series_matrix.txt"
    path.write_text(series_text(lines, table))
    beside = [] if has_table else [saved(EXPRESSION.T, tmp_path / "counts.tsv")]
    assert_figures(read_cohort(path, *beside, **CASE))


def test_no_characteristic_is_lost(tmp_path):
    path = tmp_path / "GSE1_series_matrix.txt"
    lines = [["drug: A", "site: lung, left"], ["drug: B", "smoker"], ["seen: 10:30", ""]]
    path.write_text(series_text(lines))
    table = read_table(path).drop(columns=["geo_accession", "title"])
    assert table.to_dict("list") == {
        "drug": ["A", ""],
        "drug 2": ["B", ""],
        "seen": ["10:30", ""],
        "site": ["", "lung, left"],
        "characteristics_ch1": ["", "smoker"],
    }
