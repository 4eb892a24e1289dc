"""What is an outcome: predictors that repeat one, and statuses and times that could be misread."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from helpers import CASE, QUICK, Config, case_tables, write_tables
from survrelief import DataError, run_study
from survrelief.app.ranking import rank_features
from survrelief.metrics.horizons import parse_horizons
from survrelief.selection.labels import class_labels

CLINICAL, EXPRESSION = case_tables()
SIZES = [(120, 0), (60, 1), (900, 2)]


def disguises(clinical, rng):
    time, is_dead, n = clinical["months"], clinical["dead"] == 1, len(clinical)
    return {
        "days": (30.4 * time).round(),
        "log": np.log1p(time),
        "reversed": 1 / (1 + time),
        "exponential": np.exp(time / 4),
        "bands": np.digitize(time, [24, 60]),
        "time to death": time.where(is_dead),
        "time to death or 0": time * is_dead,
        "last contact": time.mask(is_dead),
        "time to relapse": time * np.where(rng.random(n) < 0.35, rng.random(n), 1),
        "stale status": (is_dead & (rng.random(n) > 0.15)).astype(int),
        "status among noise": is_dead + rng.normal(0, 0.15, n),
    }


@pytest.mark.parametrize("block", ["clinical", "genes"])
@pytest.mark.parametrize(("n_patients", "seed"), SIZES)
@pytest.mark.parametrize("disguise", disguises(CLINICAL, np.random.default_rng(0)))
def test_an_outcome_is_found_from_its_values(read_case, block, disguise, n_patients, seed):
    clinical, expression = case_tables(n_patients, 30, seed)
    (clinical if block == "clinical" else expression)["v7"] = disguises(
        clinical, np.random.default_rng(seed)
    )[disguise]
    options = {"clinical": "age,v7"} if block == "clinical" else {}
    with pytest.raises(DataError, match=r"'v7'.*--not-outcomes"):
        read_case(clinical, expression, **options)
    assert "v7" in read_case(clinical, expression, not_outcomes="V7", **options).X


@pytest.mark.parametrize("missed", [0.15, 0.5])
def test_a_stale_status_in_words_is_refused(read_case, missed):
    clinical, expression = case_tables(300, seed=3)
    is_known = (clinical["dead"] == 1) & (np.random.default_rng(0).random(300) > missed)
    with pytest.raises(DataError, match=r"'Zustand'.*repeats the status"):
        read_case(
            clinical.assign(Zustand=np.where(is_known, "tot", "lebt")),
            expression,
            clinical="Zustand",
        )


@pytest.mark.parametrize(
    "name",
    [
        "futime",
        "vital_status.demographic",
        "Disease Free (Months)",
        "last_contact_days_to",
        "daysToDeath",
        "PFI.time",
    ],
)
def test_an_outcome_is_found_from_its_name(read_case, name):
    with pytest.raises(DataError, match="named like an outcome"):
        read_case(CLINICAL.assign(**{name: CLINICAL["size"]}), EXPRESSION, clinical=[name])


def test_strong_and_innocent_predictors_pass(read_case):
    clinical, expression = case_tables(400, seed=4, gene_effect=2.0)
    clinical = clinical.assign(
        recurrence_score=expression.iloc[:, :6].mean(axis="columns"),
        year=2020 - np.where(clinical["dead"], np.arange(400) % 12, clinical["months"] // 12),
        er_status=np.arange(400) % 2,
        age_in_days=365 * clinical["age"],
    )
    expression = expression.rename(columns={"G10": "EFS", "G11": "OS9", "G12": "cell death 1"})
    assert (
        read_case(
            clinical, expression, clinical="recurrence_score,year,er_status,age_in_days"
        ).count()
        == 400
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"protocol": "horizon-grid", "horizon_grid": {"feature_sets": {"More": ["v7"]}}},
        {
            "protocol": "hybrid-signature",
            "hybrid_signature": {
                "rules": {"Mine": [{"column": "v7", "comparison": "<", "value": 9}]}
            },
        },
    ],
)
def test_the_protocols_own_columns_are_checked(tmp_path, settings):
    files = write_tables(tmp_path, CLINICAL.assign(v7=CLINICAL["months"] / 12), EXPRESSION)
    with pytest.raises(DataError, match=r"'v7'.*repeats the follow-up time"):
        run_study(*files, horizons="60", **CASE, **settings, **QUICK)


@pytest.mark.parametrize(
    "name", ["CNSR", "no_event", "not_dead", "noEvent", "NODEATH", "death_free", "vivo", "status"]
)
def test_a_reversed_status_is_asked_about(read_case, name):
    clinical = CLINICAL.rename(columns={"dead": name}).assign(**{name: 1 - CLINICAL["dead"]})
    with pytest.raises(DataError, match="--event-values"):
        read_case(clinical, EXPRESSION, event=name)
    assert_array_equal(
        read_case(clinical, EXPRESSION, event=name, event_values="0").outcome.event,
        CLINICAL["dead"],
    )


@pytest.mark.parametrize("name", ["status", "OS", "DFS_event", "e.dmfs", "Relapse", "verstorben"])
def test_a_plain_status_needs_no_option(read_case, name):
    cohort = read_case(CLINICAL.rename(columns={"dead": name}), EXPRESSION, event=name)
    assert_array_equal(cohort.outcome.event, CLINICAL["dead"])


@pytest.mark.parametrize(("cell", "word"), [("", "blank"), ("NA", "NA"), (".", ".")])
def test_a_status_of_one_or_nothing_is_asked_about(read_case, cell, word):
    clinical = CLINICAL.assign(dead=np.where(CLINICAL["dead"], "1", cell))
    with pytest.raises(DataError, match=f"'dead'.* is {word} for .*--censored-values '{word}'"):
        read_case(clinical, EXPRESSION)
    assert_array_equal(
        read_case(clinical, EXPRESSION, censored_values=word).outcome.event, CLINICAL["dead"]
    )
    assert read_case(clinical, EXPRESSION, waive="blank-status").outcome.event.all()


@pytest.mark.parametrize(
    "form", ["%Y%m%d", "%d%m%Y", "%y%m%d", "1899-12-30", "1960-01-01", "1970-01-01"]
)
def test_dates_are_no_times(read_case, form):
    dates = pd.Timestamp("1998-03-01") + pd.to_timedelta((30 * CLINICAL["months"]).round(), "D")
    times = dates.dt.strftime(form) if "%" in form else (dates - pd.Timestamp(form)).dt.days
    with pytest.raises(DataError, match=r"'months'.*dates.*'P001'"):
        read_case(CLINICAL.assign(months=times), EXPRESSION)


def test_with_no_horizon_an_early_censoring_is_no_survival(read_case):
    cohort = read_case(CLINICAL, EXPRESSION)
    labels = class_labels(cohort, parse_horizons([], None, cohort.outcome.time)[0])
    assert cohort.outcome.time[labels == 0].min() >= cohort.outcome.time[labels == 1].max()
    assert np.isnan(labels).any()
    ranking = rank_features(cohort, Config.load(None, {}), "relieff")
    assert set(ranking["n_patients"]) == {np.sum(~np.isnan(labels))}
    result = run_study(cohort, protocol="hybrid-signature", folds=4, **QUICK)
    assert set(result.tables["unlabelled"]["id"]) == set(cohort.ids[np.isnan(labels)])
