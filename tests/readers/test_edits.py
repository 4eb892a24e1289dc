"""Renamed and converted columns, their codes for missing, and what a model remembers of them."""

import numpy as np
import pytest

from cohorts import READING, plain
from helpers import with_cell
from survrelief import DataError, read_cohort

OLD, NEW = plain(), plain(30, 1, "N")


@pytest.mark.parametrize("name", ["weight", "Mass (g)"])
def test_a_converted_column_s_code_is_asked_about_once_and_named_either_way(name):
    clinical = with_cell(OLD[0], "K017", "weight", 9999).rename(columns={"weight": "Mass (g)"})
    options = READING | {"rename": "weight=Mass (g)", "multiply": "weight:10"}
    with pytest.raises(DataError, match=r"^Column 'weight'.*patient 'K017'.*'weight:9999'"):
        read_cohort(clinical.reset_index(), **options)
    cohort = read_cohort(clinical, **options, missing_values=f"{name}:9999")
    assert np.isnan(cohort.clinical["weight"]).pipe(np.flatnonzero).tolist() == [17]
