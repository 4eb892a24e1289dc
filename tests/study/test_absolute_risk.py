"""The measures of a validation, beside R's and beside known truths."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from helpers import ORACLE, ROOT, R, oracle_y
from survrelief import CoxPH, Surv, read_cohort
from survrelief.data.outcome import Outcome
from survrelief.metrics.calibration import observed_risk, population_weights
from survrelief.study.absolute_risk import absolute_risk_tables
from survrelief.study.calibration_curve import CalibrationCurve

FIVE_YEARS = 5 * 365.25


def breast_cohort(name):
    table = pd.read_csv(Path(os.environ["SURVRELIEF_DATA"], name, "clinical.csv"), index_col="id")
    x = table[["size_class"]].assign(
        nodes=pd.cut(table["nodes"], [-1, 0, 3, np.inf]).astype(str), grade3=table["grade"] == 3
    )
    is_seen = table["time"] <= FIVE_YEARS
    return x, Surv.from_arrays(table["event"] * is_seen, table["time"].clip(upper=FIVE_YEARS))


@pytest.mark.skipif("SURVRELIEF_DATA" not in os.environ, reason="SURVRELIEF_DATA is not set")
def test_rotterdam_to_gbsg_agrees_with_r_on_every_measure():
    expected = json.loads((ROOT / "tests/oracles/validation.json").read_text())
    model = CoxPH().fit(*breast_cohort("breast_rotterdam"))
    x, y = breast_cohort("breast_gbsg")
    file = Path(os.environ["SURVRELIEF_DATA"], "breast_gbsg/clinical.csv")
    cohort = read_cohort(file, time="time", event="event", clinical=["age"])
    risk = model.predict_cumulative_incidence(x, [FIVE_YEARS])[:, 0]
    predictions = pd.DataFrame(
        {
            "id": x.index,
            "horizon": FIVE_YEARS,
            "survival_time": FIVE_YEARS,
            "feature_set": "clinical",
            "fold": 1,
            "risk": model.predict(x),
            "incidence": risk,
            "risk_group": pd.cut(risk, [0, 0.4, 0.6, 1], labels=["low", "middle", "high"]),
        }
    )
    tables = absolute_risk_tables(cohort, predictions)
    row = tables["calibration_summary"].iloc[0]
    assert model.score(x, y) == pytest.approx(expected["c"][0])
    for name in ("expected", "ici"):
        assert row[name] == pytest.approx(expected[name], abs=1e-7), name
    # The last one's interval is a bootstrap's in R.
    for name, tolerance in {
        "c_uno": 1e-6,
        "slope": 1e-6,
        "observed_over_expected": 1e-6,
        "auc": 2e-4,
        "brier": 1e-4,
        "scaled_brier": 3e-3,
    }.items():
        assert row[name] == pytest.approx(expected[name][0], abs=1e-6), name
        ends = [row[f"{name}_low"], row[f"{name}_high"]]
        assert_allclose(ends, expected[name][1:], atol=tolerance, err_msg=name)
    curve = tables["calibration_curves"][["observed", "ci_low", "ci_high"]]
    assert_allclose(curve.iloc[[0, -1]], expected["curve_ends"], atol=1e-5)
    benefits = tables["decision_curves"].set_index("threshold")["net_benefit"]
    assert_allclose(benefits[[0.3, 0.5, 0.7]], expected["net_benefit"])
    groups = tables["risk_groups"]
    assert_allclose(groups["p_value"], expected["log_rank_p"], rtol=1e-6)
    assert_allclose(groups.filter(like="hazard_ratio")[1:], expected["hazard_ratios"], rtol=1e-5)


def test_with_competing_events_the_curve_is_fine_and_gray_s_as_in_r():
    y = oracle_y(competing=True)
    y["time"] -= np.arange(1, len(y) + 1) / 1000
    risk = 1 / (1 + np.exp(0.8 - 0.9 * ORACLE["x"] - 0.4 * ORACLE["z"])).to_numpy()
    ici = CalibrationCurve.fit(Outcome.of(y), risk, 10.5).ici(risk, np.ones(len(y)))[0]
    assert ici == pytest.approx(R["calibration"]["ici"], abs=1e-6)


@pytest.mark.parametrize("competing_rate", [1e-9, 0.5])
@pytest.mark.parametrize("latest_entry", [0, 0.7])
def test_a_known_miscalibration_is_recovered(competing_rate, latest_entry):
    rng = np.random.default_rng(0)
    predictor = rng.normal(-0.5, 0.6, 20_000)
    death, other = rng.exponential([np.exp(-predictor), np.full(20_000, 1 / competing_rate)])
    entry = rng.uniform(-0.3, 1, 20_000).clip(0) * latest_entry
    time = np.minimum.reduce([death, other, entry + rng.exponential(3, 20_000)])
    claimed, true = (
        rate / (rate + competing_rate) * -np.expm1(-rate - competing_rate)
        for rate in (np.exp(2 * predictor), np.exp(predictor))
    )
    is_seen = entry < time
    outcome = Outcome(time, time == death, time == other, entry if latest_entry else None)[is_seen]
    curve = CalibrationCurve.fit(outcome, claimed[is_seen], 1)
    assert np.abs(curve.observed(claimed)[0] - true).mean() < 0.01
    assert curve.observed(claimed)[0].mean() == pytest.approx(
        observed_risk(outcome, 1)[0], abs=0.01
    )
    _, low, high = curve.ici(claimed[is_seen], population_weights(outcome, 1))
    assert low < np.abs(claimed - true).mean() < high < low + 0.03
