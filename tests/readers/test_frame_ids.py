"""Row labels never pass for ids, and the way that ids are written changes nothing."""

import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from cohorts import READING, plain, study
from survrelief import DataError, predict_cohort, read_cohort

OLD = plain()


def as_read(table, name="id", ids=range(1, 301)):
    """As ``pd.read_csv`` gives it: the ids in a column, beside labels that are one less."""
    return table.set_axis(pd.Index(list(ids), name=name)).reset_index()


def risks_of(model, clinical, genes):
    return predict_cohort(model, clinical, genes).set_index("id")["risk"]


@pytest.fixture(scope="module")
def model():
    return study(*OLD).models["model"]


@pytest.mark.parametrize("rows", [[0], [227], [250, 3, 199], list(range(200, 300))])
@pytest.mark.parametrize(
    ("name", "ids"), [("id", range(1, 301)), ("Name", [f"P{k}" for k in range(300)])]
)
def test_a_few_patients_are_read_as_all_are(model, rows, name, ids):
    clinical, genes = (as_read(table, name, ids) for table in plain(300, 1, "N"))
    chosen = clinical.iloc[rows]
    expected = risks_of(model, clinical, genes)[chosen[name].astype(str)]
    for given in (genes, genes.iloc[rows]):
        risks = risks_of(model, chosen, given)
        assert risks.to_dict() == pytest.approx(expected.to_dict())


def test_row_labels_that_repeat_or_were_saved_give_way_to_the_id(model, tmp_path):
    clinical, genes = map(as_read, plain(300, 1, "N"))
    expected = risks_of(model, clinical, genes)
    stacked = [pd.concat([t[:150], t[150:].reset_index(drop=True)]) for t in (clinical, genes)]
    assert_array_equal(risks_of(model, *stacked), expected)
    clinical.iloc[[227]].to_csv(tmp_path / "one.csv")
    genes.to_csv(tmp_path / "genes.csv", index=False)
    alone = risks_of(model, tmp_path / "one.csv", tmp_path / "genes.csv")
    assert alone.to_dict() == pytest.approx({"228": expected["228"]})


@pytest.mark.parametrize("ids", [OLD[0].index, range(140), range(1, 141)])
def test_genes_with_no_ids_are_not_joined_by_position(ids):
    clinical = as_read(OLD[0], ids=ids)
    genes = OLD[1].sample(frac=1, random_state=0).reset_index(drop=True)
    for given in (clinical, clinical.set_index("id")):
        with pytest.raises(DataError, match="may count their rows"):
            read_cohort(given, genes, **READING)


def test_ids_that_lost_their_leading_zeros_give_the_same_order():
    padded, bare = (
        read_cohort(*(as_read(t, ids=map(form.format, range(140))) for t in OLD), **READING)
        for form in ("{:04d}", "{}")
    )
    assert bare.ids[:4].tolist() == ["0", "1", "10", "100"]
    assert_array_equal(padded.ids.astype(int), bare.ids.astype(int))
