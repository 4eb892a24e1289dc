"""Levels, ids, names and cells that a file states, and that a reader could take for others."""

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from test_objects import WRITERS, write_anndata
from test_text_forms import CLINICAL

from survrelief import CoxPH, Surv
from survrelief.io.formats.sheets import open_sheet
from survrelief.io.plan import Plan
from survrelief.settings.reading import CohortOptions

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
