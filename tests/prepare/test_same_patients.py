"""Whether two rows are one person, in a study's cohorts and in ``validate``."""

import numpy as np
import pandas as pd
import pytest

from cohorts import OUTCOME, READING, listed, mutated, plain, study
from helpers import ROOT, study_tables
from survrelief import DataError, load, read_cohort, validate_model

OLD = plain()
STRANGERS = plain(140, 1)


def named(tables, pattern, first=1):
    ids = pd.Index([pattern.format(first + k) for k in range(len(tables[0]))], name="id")
    return [table.set_axis(ids) for table in tables]


def stacked(first, second):
    return [pd.concat(pair) for pair in zip(first, second, strict=True)]


@pytest.fixture(scope="module")
def models():
    trained = {}
    return lambda pattern: (
        trained.get(pattern)
        or trained.setdefault(pattern, study(*named(OLD, pattern)).models["model"])
    )


@pytest.fixture(params=["config", "validate"])
def left_out(request, models):
    """How many of the new patients each kind of evidence leaves out."""

    def count(pattern, new, **options):
        if request.param == "validate":
            excluded = validate_model(models(pattern), *new, **OUTCOME, **options).tables[
                "excluded"
            ]
        else:
            cohorts = [
                listed("A", *named(OLD, pattern)),
                listed("B", *new, role="validation", **options),
            ]
            excluded = read_cohort(None, cohorts=cohorts, **READING).validation["B"].excluded
        return (
            excluded["reason"].str.partition(", ")[2].value_counts().to_dict()
            if len(excluded)
            else {}
        )

    return count


SERIAL = "PAT{:05d}"
ARCHIVE = "GSM77{:04d}"


@pytest.mark.parametrize("first", [1, 81])
def test_strangers_who_are_numbered_alike_all_stay(left_out, first):
    assert left_out(SERIAL, named(STRANGERS, SERIAL, first)) == {}


def test_an_archive_s_id_with_a_stranger_s_values_is_asked_about(left_out):
    new = named(STRANGERS, ARCHIVE, 81)
    with pytest.raises(DataError, match=r"60 patients.*--ids-are-unrelated"):
        left_out(ARCHIVE, new)
    assert left_out(ARCHIVE, new, ids_are_unrelated=True) == {}


def test_a_patient_is_known_by_id_with_longer_follow_up_and_another_assay(left_out):
    clinical = OLD[0][:40].assign(months=OLD[0]["months"][:40] + 7).round({"age": 0})
    again = named([clinical, STRANGERS[1][:40]], SERIAL)
    new = stacked(again, named([table[40:] for table in STRANGERS], SERIAL, 500))
    assert left_out(SERIAL, new) == {"by id": 40}


def test_namesakes_are_told_from_the_same_people(left_out):
    new = stacked([table[:30] for table in OLD], [table[30:] for table in STRANGERS])
    assert left_out(SERIAL, named(new, SERIAL)) == {"by id": 30}


def test_a_patient_is_known_by_their_values_under_a_new_id_and_noisy_genes(left_out):
    noise = np.random.default_rng(0).normal(0, 0.7, (70, 40))
    new = stacked([OLD[0][:70], OLD[1][:70] + noise], [table[:70] for table in STRANGERS])
    found = left_out(SERIAL, named(new, "new{}"))
    assert sum(found.values()) == 70
    assert found["by clinical values and outcome"] > 60


def test_conflicting_evidence_is_asked_about(left_out):
    with pytest.raises(DataError, match=r"expression profile of someone.*--waive repeats"):
        left_out(SERIAL, named([STRANGERS[0], OLD[1]], "new{}"))
    new = named(
        [STRANGERS[0].assign(age=OLD[0]["age"], weight=OLD[0]["weight"]), STRANGERS[1]], "n{}"
    )
    with pytest.raises(DataError, match=r"every clinical value of someone.*--waive repeats"):
        left_out(SERIAL, new)
    assert left_out(SERIAL, new, waive="repeats") == {}


@pytest.mark.parametrize("seed", range(5))
def test_coarse_values_and_sparse_profiles_match_by_chance_and_nobody_leaves(seed):
    cohorts = []
    for k, name in enumerate("AB"):
        clinical, _, mutations = mutated(0.2, 2 * seed + k, "P")
        coarse = clinical.assign(age=clinical["age"].round(-1), weight=clinical["weight"] > 75)
        cohorts.append(
            listed(name, coarse.assign(months=np.ceil(coarse["months"] / 12)), mutations)
        )
    assert read_cohort(None, cohorts=cohorts, **READING).excluded.empty


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_model_still_knows_its_training_patients(version):
    model = load(ROOT / f"tests/fixtures/format_{version}/added-value")
    training, others = study_tables(40, 12), named(study_tables(80, 12, seed=1), "new{}")
    summary = validate_model(model, *stacked(training, others), time="months", event="dead").summary
    assert summary["excluded"] == {"in training, by id": 40}


def seen_again(change):
    """Half of the training patients, with their genes assayed again."""
    clinical, genes = (table[:70] for table in OLD)
    rng = np.random.default_rng(1)
    return change(clinical, rng), genes + rng.normal(0, 0.7, genes.shape)


def test_serial_ids_of_patients_at_a_later_visit_are_asked_about(left_out):
    def later(clinical, rng):
        return clinical.assign(
            age=clinical["age"] + 2,
            weight=clinical["weight"] + rng.normal(0, 4, 70),
            months=clinical["months"] + 12 * (1 - clinical["died"]),
        )

    new = named(stacked(seen_again(later), [table[:70] for table in STRANGERS]), SERIAL)
    with pytest.raises(DataError, match="--ids-are-unrelated"):
        left_out(SERIAL, new)


@pytest.mark.parametrize(
    "change",
    [
        lambda clinical, rng: clinical.round({"age": 0}),
        lambda clinical, rng: clinical.round({"age": 1, "weight": 1}),
        lambda clinical, rng: clinical.assign(weight=clinical["weight"].mask(rng.random(70) < 0.5)),
    ],
    ids=["whole years", "one decimal", "gaps"],
)
def test_rounding_and_gaps_do_not_hide_training_patients(left_out, change):
    new = named(stacked(seen_again(change), [table[:70] for table in STRANGERS]), "N{}")
    assert 70 <= sum(left_out(SERIAL, new).values()) <= 72
