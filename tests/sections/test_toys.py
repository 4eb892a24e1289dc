"""A section and a measure are each one class, and one line that registers it."""

from dataclasses import dataclass, make_dataclass
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import survrelief as sr
from cohorts import OUTCOME, AbsoluteError, listed, plain, study
from survrelief.extend import Measured, Plot, Section, Table
from survrelief.metrics.measures import FURTHER_MEASURES
from survrelief.render.style import panels
from survrelief.sections.reports import STUDY, VALIDATION


@pytest.fixture(autouse=True)
def clean_registries():
    members = list(STUDY.members), list(VALIDATION.members)
    with mock.patch.dict(FURTHER_MEASURES):
        yield
    STUDY.members[:], VALIDATION.members[:] = members


@dataclass(frozen=True)
class Spread:
    risk_range: float
    deciles: pd.DataFrame


class SpreadSection(Section):
    result_type = Spread

    def compute(self, evidence):
        risks = evidence.last.of(evidence.contrast.arm)["incidence"]
        return Spread(np.ptp(risks), risks.quantile(np.arange(1, 10) / 10).reset_index())

    def answer(self, result, run):
        return [f"Risks span {result.risk_range:.0%} in {run.cohort.n_patients} patients."]

    def parts(self, result, run):
        figure, (panel,) = panels([""])
        panel.plot(result.deciles["incidence"])
        table = Table("Deciles of risk.", result.deciles.to_dict("list"))
        return {"Spread": [table, Plot("spread", "The same.", figure)]}

    def methods(self, result, run):
        return ["The spread is the largest risk less the least."]


def test_a_section_reaches_the_summary_the_files_the_report_and_a_validation(tmp_path):
    sr.register_section(SpreadSection(), in_validation=True)
    study(*plain(), out=tmp_path / "run")
    sr.validate_model(tmp_path / "run", *plain(60, 1, "V"), **OUTCOME, out=tmp_path / "check")
    for name, n_patients in (("run", 140), ("check", 60)):
        result = sr.StudyResult.load(tmp_path / name)
        rows = result.predictions.query(
            "model in ['hybrid', 'saved'] and feature_set == 'clinical+genes'"
        )
        assert result.summary["risk_range"] == pytest.approx(np.ptp(rows["incidence"]))
        assert result.tables["deciles"]["incidence"][4] == pytest.approx(rows["incidence"].median())
        assert result.summary["answer"][-1].endswith(f"in {n_patients} patients.")
        assert result.figure("spread").axes
        page = (tmp_path / name / "report.html").read_text()
        assert "Deciles of risk." in page
        assert "largest risk less the least." in page


def test_a_measure_gets_its_scores_its_gain_and_an_interval(tmp_path):
    sr.register_measure(AbsoluteError())
    result = study(*plain(), out=tmp_path, jobs=2, folds=4)
    means = result.scores.query("model == 'hybrid'").groupby("feature_set")["absolute_error"].mean()
    gain = result.summary["horizons"][0]["measures"]["absolute_error"]
    assert gain["delta"] == pytest.approx(means["clinical"] - means["clinical+genes"])
    assert 0 < gain["delta_ci"][0] < gain["delta"] < gain["delta_ci"][1]
    assert "Absolute error, with genes" in (tmp_path / "report.html").read_text()


def test_a_measure_s_gains_are_pooled_over_cohorts():
    sr.register_measure(AbsoluteError())
    result = study(cohorts=[listed(name, *plain(80, k, name)) for k, name in enumerate("ABC")])
    errors = result.scores.query("model == 'hybrid'").pivot(
        index="cohort", columns="feature_set", values="absolute_error"
    )
    gains = errors["clinical"] - errors["clinical+genes"]
    pooled = result.summary["horizons"][0]["measures"]["absolute_error"]
    assert pooled["n_cohorts"] == 3
    assert gains.min() < pooled["delta"] < gains.max()


@pytest.mark.parametrize(
    "field", [("p_information", float), ("n_events", int), ("hazard_ratios", pd.DataFrame)]
)
def test_a_section_cannot_take_a_name_that_a_run_has(field):
    section = Section()
    section.result_type = make_dataclass("Mine", [field])
    with pytest.raises(sr.DataError, match=f"already has '{field[0]}'"):
        sr.register_section(section)


def test_a_section_replaces_only_one_of_the_user_s_and_is_silent_without_a_result():
    class SubgroupsSection(Section):
        result_type = make_dataclass("Subgroups", [("unasked", float | None, None)])

        def compute(self, evidence):
            return None

        def answer(self, result, run):
            return ["Mine ran."]

    n_sections = len(STUDY.members)
    sr.register_section(SubgroupsSection())
    sr.register_section(SubgroupsSection())
    assert len(STUDY.members) == n_sections + 1
    assert "Mine ran." not in study(plain()[0]).summary["answer"]


def test_a_measure_needs_a_new_name_and_gives_no_p_value_where_it_is_undefined():
    class Undefined(AbsoluteError):
        def of(self, outcome, predicted, time):
            return Measured(np.nan, np.zeros(len(predicted)))

    with pytest.raises(sr.DataError, match="'auc'"):
        sr.register_measure(type("Mine", (AbsoluteError,), {"name": "auc"})())
    sr.register_measure(Undefined())
    gain = study(*plain()).summary["horizons"][0]["measures"]["absolute_error"]
    assert gain["delta"] is gain["p_value"] is None
