"""A saved model's performance on another cohort."""

from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose

from helpers import case_tables
from survrelief import Cohort, HybridEnsemble, StudyModel
from survrelief.metrics.horizons import horizon_at
from survrelief.study.validation import Validation


def test_a_second_row_of_each_patient_adds_no_events_and_no_precision():
    training, once = (
        Cohort.from_frames(case_tables(60, seed=seed)[0], time="months", event="dead")
        for seed in (0, 1)
    )
    estimator = HybridEnsemble("all", 0, horizons=[60], n_estimators=10, n_jobs=1)
    model = StudyModel.of(training, [horizon_at(60, None)], estimator.fit(training.X, training.y))
    rows = np.repeat(np.arange(60), 2)
    twice = replace(
        once,
        clinical=once.clinical.iloc[rows].set_axis([f"S{k}" for k in range(120)]),
        outcome=once.outcome[rows],
        patients=rows,
    )
    validations = (Validation.of(model, cohort) for cohort in (once, twice))
    first, second = (v.at_horizon(v.horizons[0], 1) for v in validations)
    assert second.n_events == first.n_events
    assert_allclose(second.c_ci, first.c_ci)
