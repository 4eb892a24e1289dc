"""Needs the folder of public cohorts that SURVRELIEF_DATA names."""

import pytest

from helpers import ROOT, Config
from real_cohorts import competing_metabric
from survrelief import DataError, IRelief, read_cohort, read_expression, read_table, run_study, save
from survrelief.app.workflow import read_for_study
from survrelief.metrics.kaplan_meier import KaplanMeier
from survrelief.papers.hybrid_signature.classifiers import rule_flags

pytestmark = pytest.mark.real_study


def files(data, cohort):
    return data / cohort / "clinical.csv", data / cohort / "expression.csv.gz"


def test_metabric(data, tmp_path):
    config = ROOT / "examples" / "metabric.toml"
    result = run_study(*files(data, "metabric"), config=config, protocol="added-value", repeats=1)
    save(result.models["formula_model"], tmp_path / "formula")
    assert (tmp_path / "formula").stat().st_size < 100_000
    summary = result.summary
    assert (summary["n_patients"], summary["n_events"], summary["n_genes"]) == (1883, 861, 489)
    assert summary["excluded"] == {"no outcome": 21}
    assert [h["c_combined"] for h in summary["horizons"]] == pytest.approx(
        [0.745, 0.715, 0.705], abs=0.012
    )


def test_metabric_s_incidence_of_breast_cancer_death_is_calibrated(data):
    cohort = competing_metabric()
    predictions = run_study(cohort, horizons="5y,10y", repeats=1, signature_lengths=[2]).predictions
    predictions = predictions.query(
        "model == 'hybrid' and feature_set == 'clinical+genes' and horizon == 120"
    )
    incidence = predictions.set_index("id")["incidence"][cohort.ids].to_numpy()
    for youngest, tolerance in ((0, 0.01), (75, 0.03)):
        rows = (cohort.clinical["age_at_diagnosis"] >= youngest).to_numpy()
        observed = KaplanMeier.of_events(cohort.outcome[rows]).risk_by(120)[0]
        assert incidence[rows].mean() == pytest.approx(observed, abs=tolerance)


def test_the_kaggle_table_s_one_means_alive(data):
    path = data / "formats" / "kaggle_METABRIC_RNA_Mutation.csv.gz"
    options = {
        "time": "overall_survival_months",
        "event": "overall_survival",
        "clinical": "age_at_diagnosis",
    }
    with pytest.raises(DataError, match="--event-values"):
        read_cohort(path, **options)
    cohort = read_cohort(path, event_values="0", genes="brca1:ugt2b7", **options)
    assert (cohort.outcome.event.sum(), len(cohort.expression.names)) == (1103, 489)
    with pytest.raises(DataError, match=r"'death_from_cancer'.*repeats the status"):
        read_cohort(path, event_values="0", **options | {"clinical": "death_from_cancer"})


def test_nki_gives_a_time_to_metastasis_for_events_only(data):
    options = {"time": "TIMEmeta", "event": "EVENTmeta", "clinical": "age,grade"}
    with pytest.raises(DataError, match=r"194 of the 194 censored.*--censored-time"):
        read_cohort(*files(data, "nki295"), **options)
    cohort = read_cohort(*files(data, "nki295"), censored_time="TIMEsurvival", **options)
    assert (len(cohort), cohort.outcome.event.sum()) == (295, 101)


def test_van_t_veer_s_patients_give_sun_s_signature_and_st_gallen_s_count(data):
    paths = dict(zip(("clinical_file", "expression_file"), files(data, "vantveer"), strict=True))
    config = Config.load(ROOT / "examples" / "vantveer.toml", paths)
    cohort = read_for_study(config)
    selector = IRelief().fit(cohort.X, cohort.outcome.event)
    assert list(cohort.X.columns[selector.top_features_[:5]]) == [
        "Angioinvasion",
        "grade",
        "NM_020974",
        "AL080059",
        "NM_006115",
    ]
    assert selector.converged_
    is_poor = rule_flags(cohort, "St. Gallen", config.hybrid_signature.rules["St. Gallen"])
    assert (
        is_poor[cohort.outcome.event].sum(),
        (~is_poor[~cohort.outcome.event]).sum(),
        (~cohort.outcome.event).sum(),
    ) == (46, 6, 51)


@pytest.mark.parametrize(("release", "options"), [("", {}), ("_old", {"event_values": "deceased"})])
def test_cbioportal_s_patient_and_sample_files(data, release, options):
    path = data / "formats" / f"cbioportal_brca_metabric{release}" / "data_clinical_patient.txt"
    cohort = read_cohort(
        path,
        files(data, "metabric")[1],
        time="OS_MONTHS",
        event="OS_STATUS",
        clinical="AGE_AT_DIAGNOSIS,TUMOR_SIZE,GRADE",
        **options,
    )
    assert (len(cohort), cohort.outcome.event.sum(), len(cohort.expression.names)) == (
        1904,
        1103,
        489,
    )
    assert cohort.clinical.loc["MB-0000"].tolist() == [75.65, 22, 3]


def test_xena_s_kidney_pair(data):
    pair = [
        data / "formats" / "xena" / name
        for name in ("KIRC_clinicalMatrix.gz", "miRNA_HiSeq_gene.gz")
    ]
    options = {
        "time": "OS.time",
        "event": "OS",
        "clinical": "age_at_initial_pathologic_diagnosis,pathologic_stage",
    }
    with pytest.raises(DataError, match=r"several samples.*--where"):
        read_cohort(*pair, **options)
    summary = run_study(*pair, where="sample_type=Primary Tumor", repeats=1, **options).summary
    assert (summary["n_patients"], summary["n_events"], summary["n_genes"]) == (238, 72, 2048)
    assert summary["excluded"]["no outcome"] == 2
    assert summary["horizons"][0]["c_clinical"] > 0.7


@pytest.mark.parametrize(
    ("name", "shape", "column", "first"),
    [
        ("GSE14520-GPL571", (43, 22_268), "Individual", "02-407A"),
        ("GSE42872", (6, 33_297), "cell line", "A375"),
    ],
)
def test_geo_series_matrices_load(data, name, shape, column, first):
    path = data / "formats" / "geo" / f"{name}_series_matrix.txt.gz"
    samples = read_table(path)
    assert samples[column].iloc[0] == first
    assert read_expression(path, samples["geo_accession"]).shape == shape


def test_a_journal_s_old_workbook_loads(data):
    table = read_table(data / "formats" / "vantveer_original" / "415530a-s8.xls")
    assert table.loc[0, ["Sample #", "age", "grade"]].tolist() == ["1", "43", "2"]
