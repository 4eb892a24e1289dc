"""The portals' and packages' own files, unedited."""

import pytest
from test_text_forms import notes

from helpers import QUICK, case_tables
from survrelief import DataError, read_cohort, read_expression, read_table, run_study

AGE = "age_at_initial_pathologic_diagnosis"
COHORTS = {
    "maf": (
        ["maf/tcga_laml_annot.tsv", "maf/tcga_laml.maf.gz"],
        {"time": "days_to_last_followup", "event": "Overall_Survival_Status", "event_values": "1"},
        {"clinical": "FAB_classification", "missing_values": "days_to_last_followup:-Inf"},
        (182, 117, 1241),
    ),
    "data frame": (
        ["r/chop.rda"],
        {"time": "survtime", "event": "status"},
        {"clinical": "none", "genes": "*_at"},
        (181, 105, 3833),
    ),
    "list of frames": (
        ["r/Nutt.Rds", "r/Nutt.Rds"],
        {"time": "survival", "event": "status"},
        {"clinical": "Histology", "sheet": "pData", "expression_sheet": "expr", "genes": "AADAC:"},
        (50, 33, 8632),
    ),
    "ExpressionSet": (
        ["r/GSE8842_eset.rda"],
        {"time": "days_to_death", "event": "vital_status", "event_values": "deceased"},
        {"clinical": AGE},
        (83, 15, 6536),
    ),
    "series matrix": (
        ["geo/REBUILT_GSE51088_series_matrix.txt.gz"],
        {"time": "follow up months (ch2)", "event": "patient status (ch2)", "event_values": "Dead"},
        {"clinical": "age at surgery (ch2)", "where": "disease state (ch2)=Malignant ovarian"},
        (139, 109, 1000),
    ),
}


@pytest.mark.parametrize("name", COHORTS)
def test_a_file_with_outcomes_and_genes_is_a_cohort(data, name):
    files, outcome, options, sizes = COHORTS[name]
    cohort = read_cohort(*(data / "formats" / file for file in files), **outcome, **options)
    assert (len(cohort), cohort.outcome.event.sum(), len(cohort.expression.names)) == sizes
    if name == "list of frames":
        assert cohort.origin.other_columns["Grade"].isna().all()  # A factor that is all NA.
    if name == "maf":
        result = run_study(cohort, folds=2, signature_lengths=[2], **QUICK)
        assert set(result.predictions["id"]) == set(cohort.clinical.index)


def test_gdc_s_liver_table(data):
    path = data / "formats" / "gdc" / "LIHC_clinical.tsv.gz"
    status = read_table(path)["demographic.vital_status"]
    assert (len(status), sum(status == "Dead")) == (377, 132)
    cohort = read_cohort(
        path,
        time="demographic.days_to_death",
        censored_time="diagnoses.days_to_last_follow_up",
        event="demographic.vital_status",
        event_values="Dead",
        clinical="demographic.age_at_index,diagnoses.ajcc_pathologic_stage",
    )
    assert (len(cohort), cohort.outcome.event.sum()) == (376, 132)


def test_xena_s_gdc_hub_is_read_by_following_the_advice(data):
    folder = data / "formats" / "xena"
    path = folder / "TCGA-BRCA.survival.tsv.gz"
    join = folder / "TCGA-BRCA.GDC_phenotype.tsv.gz"
    options = {"join": join, "time": "_OS", "event": "_OS_IND", "clinical": AGE, "where": []}
    for condition in ("_OS>=0", "sample~TCGA-??-????-01*"):
        with pytest.raises(DataError) as refusal:
            read_cohort(path, **options)
        assert f"--where '{condition}'" in str(refusal.value)
        options["where"].append(condition)
    cohort = read_cohort(path, group="_PATIENT", **options)
    assert cohort.count() == 1082
    assert cohort.clinical[AGE]["TCGA-A8-A07F-01A"] == 65


@pytest.mark.parametrize(
    ("file", "patient", "shape"),
    [
        ("featurecounts/featureCounts*", "HBR_1", (6, 1378)),
        ("cbioportal_expression/study_es_0*", "TCGA-A1-A0SD", (526, 6)),
        ("cbioportal_expression/prad*", "MO_1008", (117, 510)),
        ("maf/*aliquot*", "TCGA-2Y-A9H2", (1, 41)),
    ],
)
def test_a_matrix_with_no_outcome_is_read(data, file, patient, shape):
    matrix = read_expression(next((data / "formats").glob(file)), [patient])
    assert matrix.shape == shape
    assert patient in matrix.index


def test_gdc_s_star_file_under_a_real_sample_sheet(data, tmp_path):
    """The sheet is of other files, so its first row is pointed at this one."""
    folder = data / "formats" / "gdc"
    star = folder / "star_gene_counts_fixture.tsv.gz"
    (tmp_path / star.name).write_bytes(star.read_bytes())
    sheet = read_table(folder / "gdc_sample_sheet.tsv.gz")
    sheet.loc[0, ["File Name", "Sample ID"]] = star.name, "TCGA-CC-5258-01A"
    sheet.to_csv(tmp_path / "gdc_sample_sheet.tsv", sep="\t", index=False)
    counts = read_expression(tmp_path, ["TCGA-CC-5258"])
    star_rows = read_table(star).query("gene_name != ''")
    assert counts.loc["TCGA-CC-5258"].sum() == star_rows["unstranded"].astype(int).sum()


@pytest.mark.parametrize(
    ("name", "genes", "columns", "expected"),
    [
        ("filipits2011", "symbol", None, 8),
        ("paik2004", "symbol", None, 16),
        ("tcga2011", "gene.symbol", None, 193),
        ("wang2005", "probe", None, 76),
        ("veer2002", "probe", "probe:correlation", 70),
        ("veer2002", "probe", None, "not clear which column.*--known-columns"),
        ("sotiriou2006", "probe", None, "not clear which column.*If none does"),
        ("yoshihara2010", "GeneSymbol", None, "minus signs seem to have become the digit 2"),
    ],
)
def test_published_signatures(data, read_case, name, genes, columns, expected):
    path = next((data / "formats" / "signatures").glob(f"{name}*"))
    names = read_table(path)[genes].unique()
    clinical, expression = case_tables(30, len(names))
    tables = clinical, expression.set_axis(names, axis="columns")
    options = {"known": {"old": str(path)}, "known_columns": {"old": columns} if columns else {}}
    if isinstance(expected, str):
        with pytest.raises(DataError, match=expected):
            read_case(*tables, **options)
    else:
        assert read_case(*tables, **options).known["old"].about["n_genes_found"] == expected


def test_a_geo_platform_file_maps_probes_to_symbols(data, read_case):
    clinical, expression = case_tables(30, 6)
    probes = ["205225_at", "1007_s_at", "201746_at", "211300_s_at", "AFFX-BioB-3_at", "117_at"]
    cohort = read_case(
        clinical,
        expression.set_axis(probes, axis="columns"),
        gene_map=data / "formats" / "geo" / "GPL96.txt.gz",
    )
    assert cohort.expression.names.tolist() == ["AFFX-BioB-3_at", "DDR1", "ESR1", "HSPA6", "TP53"]
    assert "averaged within each patient: 'TP53'" in notes(cohort)
