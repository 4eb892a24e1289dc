"""Renamed and converted columns, their codes for missing, and what a model remembers of them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from cohorts import READING, plain, study
from helpers import with_cell, write_tables
from survrelief import DataError, predict_cohort, read_cohort

OLD, NEW = plain(), plain(30, 1, "N")


@pytest.mark.parametrize("name", ["weight", "Mass (g)"])
def test_a_converted_column_s_code_is_asked_about_once_and_named_either_way(name):
    clinical = with_cell(OLD[0], "K017", "weight", 9999).rename(columns={"weight": "Mass (g)"})
    options = READING | {"rename": "weight=Mass (g)", "multiply": "weight:10"}
    with pytest.raises(DataError, match=r"^Column 'weight'.*patient 'K017'.*'weight:9999'"):
        read_cohort(clinical.reset_index(), **options)
    cohort = read_cohort(clinical, **options, missing_values=f"{name}:9999")
    assert np.isnan(cohort.clinical["weight"]).pipe(np.flatnonzero).tolist() == [17]


def test_the_written_model_is_computed_by_hand_from_training_s_headers(tmp_path, monkeypatch):
    write_tables(tmp_path, OLD[0].rename(columns=str.title), OLD[1])
    monkeypatch.chdir(tmp_path)
    files = "clinical.csv", "expression.csv"
    codes = "age:999,weight:-1,weight:unsure,lost"
    result = study(*files, missing_values=codes, out="run")
    missing = pd.read_csv("run/formula.csv").groupby("column")["missing"].first()
    assert missing["age"] == '["999", "lost"]'
    manual = (Path(__file__).parents[2] / "docs/prediction.md").read_text()
    exec(next(code for code in re.findall(r"(?s)```py\n(.*?)```", manual) if "by_hand" in code), {})
    expected = predict_cohort(result.models["formula_model"], *files)["risk"]
    assert_allclose(pd.read_csv("by_hand.csv", index_col=0)["risk"], expected, atol=1e-5)


@pytest.fixture(scope="module")
def converted():
    """A model that multiplies the age, and remembers a code of a column that it does not use."""
    options = {"multiply": "age:1.3", "missing_values": "nodes:99"}
    clinical = OLD[0].assign(nodes=1)
    cohort = read_cohort(clinical, OLD[1], **READING, **options)
    return study(clinical, OLD[1], **options).models["model"], cohort


def test_a_code_for_an_unknown_column_is_refused_in_new_patients(converted):
    model, _ = converted
    assert len(predict_cohort(model, *NEW, missing_values="weight:0")) == 30
    with pytest.raises(DataError, match="names the column 'wieght'"):
        predict_cohort(model, *NEW, missing_values="wieght:0")


def test_an_edit_that_may_be_done_twice_is_asked_about(converted):
    model, cohort = converted
    expected = model.predict(cohort.X)
    joined = cohort.X.join(OLD[0]["months"])
    with pytest.raises(DataError, match=r"'age'.*converted already"):
        model.predict(joined)
    joined.attrs = cohort.X.attrs
    assert_allclose(model.predict(joined), expected)
    assert_allclose(model.predict(OLD[0].join(OLD[1])), expected, atol=1e-6)
