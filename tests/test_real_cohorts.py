"""Needs the folder of public cohorts that SURVRELIEF_DATA names."""

import pytest

from helpers import ROOT
from survrelief import DataError, read_cohort, run_study


def files(data, cohort):
    return data / cohort / "clinical.csv", data / cohort / "expression.csv.gz"


def test_metabric(data):
    config = ROOT / "examples" / "metabric.toml"
    summary = run_study(
        *files(data, "metabric"), config=config, protocol="added-value", repeats=1
    ).summary
    assert (summary["n_patients"], summary["n_events"], summary["n_genes"]) == (1883, 861, 489)
    assert summary["excluded"] == {"no outcome": 21}
    assert [h["c_combined"] for h in summary["horizons"]] == pytest.approx(
        [0.745, 0.715, 0.705], abs=0.012
    )


def test_the_kaggle_table_s_one_means_alive(data):
    path = data / "formats" / "kaggle_METABRIC_RNA_Mutation.csv.gz"
    options = {
        "time": "overall_survival_months",
        "event": "overall_survival",
        "clinical": "age_at_diagnosis",
    }
    with pytest.raises(DataError, match="--event-values"):
        read_cohort(path, **options)
    assert read_cohort(path, event_values="0", **options).event.sum() == 1103


def test_nki_gives_a_time_to_metastasis_for_events_only(data):
    options = {"time": "TIMEmeta", "event": "EVENTmeta", "clinical": "age,grade"}
    with pytest.raises(DataError, match=r"194 of the 194 censored.*--censored-time"):
        read_cohort(*files(data, "nki295"), **options)
    cohort = read_cohort(*files(data, "nki295"), censored_time="TIMEsurvival", **options)
    assert (len(cohort), cohort.event.sum()) == (295, 101)
