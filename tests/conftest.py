import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from helpers import CASE, write_tables
from survrelief import _core, read_cohort

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=_core.available_instruction_sets())
def instruction_set(request, monkeypatch):
    monkeypatch.setenv("SURVRELIEF_SIMD", request.param)
    assert _core.active_instruction_set() == request.param


@pytest.fixture
def read_case(tmp_path):
    """Reads tables of the kind that `case_tables` makes."""
    return lambda clinical, expression, /, **options: read_cohort(
        *write_tables(tmp_path, clinical, expression), **CASE | options
    )


@pytest.fixture(scope="session")
def data():
    """The folder of real cohorts."""
    if "SURVRELIEF_DATA" in os.environ:
        return Path(os.environ["SURVRELIEF_DATA"])
    if os.environ.get("SURVRELIEF_REQUIRE_DATA"):
        pytest.fail("SURVRELIEF_DATA must name the folder of real cohorts")
    pytest.skip("SURVRELIEF_DATA does not name a folder of real cohorts")
