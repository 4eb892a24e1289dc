from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from survrelief import CoxPH, DataError, Surv, censoring_table


@pytest.mark.parametrize(
    "event", [[0, 1, 2, 1], [1, 2, 2, 1], ["a", "d", "d", "a"], [0, 1, np.nan, 1]]
)
def test_event_codes_are_never_cast_to_boolean(event):
    with pytest.raises(DataError, match="Say which value is the event"):
        Surv.from_arrays(event, [1, 2, 3, 4])


def test_a_start_stop_outcome_is_refused():
    y = np.zeros(4, dtype=[("event", bool), ("start", float), ("stop", float)])
    with pytest.raises(DataError, match="entry= for start/stop"):
        CoxPH().fit(np.eye(4, 1), y)


def test_a_time_of_zero_is_valid_and_a_negative_one_is_not():
    assert Surv.from_arrays([1, 0], [0, 2]).tolist() == [(True, 0.0), (False, 2.0)]
    with pytest.raises(DataError, match=r"negative values \(first: row 1\)"):
        Surv.from_arrays([1, 0], [0, -2])


def test_durations_are_not_read_as_nanoseconds():
    with pytest.raises(DataError, match="not dates"):
        Surv.from_arrays([1, 0], pd.to_timedelta([1, 2], unit="D"))


def test_a_patient_censored_early_is_not_a_survivor():
    table = censoring_table(pd.Series([1, 2, 6, 7], list("abcd")), [1, 0, 0, 1], [2, 5, 7])
    assert table.astype(object).fillna("?").to_dict("index") == {
        "a": {2: "dead", 5: "dead", 7: "dead"},
        "b": {2: "alive", 5: "?", 7: "?"},
        "c": {2: "alive", 5: "alive", 7: "?"},
        "d": {2: "alive", 5: "alive", 7: "dead"},
    }
    assert table.isna().sum().tolist() == [0, 1, 2]


@pytest.mark.parametrize("seed", range(10))
def test_near_ties_merge_as_a_walk_through_the_sorted_times_does(seed):
    rng = np.random.default_rng(seed)
    time = 0.1 * rng.integers(1, 20, 150) + 4e-9 * rng.integers(0, 8, 150)
    distinct = np.unique(time)
    tolerance = np.sqrt(np.finfo(float).eps) * distinct[(len(distinct) - 1) // 2]
    merged = {distinct[0]: distinct[0]}
    for earlier, later in pairwise(distinct):
        merged[later] = merged[earlier] if later - earlier <= tolerance else later
    y = Surv.from_arrays(np.ones(150, bool), time)
    assert len(np.unique(y["time"])) < len(distinct)
    assert y["time"].tolist() == [merged[t] for t in time]
