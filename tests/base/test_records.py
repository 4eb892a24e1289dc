"""Results go to JSON and tables, and come back as they were."""

import json
import math
from dataclasses import dataclass
from typing import Annotated

import pandas as pd

from survrelief.base.records import Inline, SavedAs, as_json, from_json, table_names, tables_of


@dataclass(frozen=True)
class Interval:
    low: Annotated[float, SavedAs("ci_low")]
    high: float


@dataclass(frozen=True)
class Result:
    parts: dict[str, list[Interval]]
    reason: str | None
    rows: Annotated[pd.DataFrame, SavedAs("parts")]
    interval: Inline[Interval | None] = None
    note: str | None = None


ROWS = pd.DataFrame({"x": [1]})


def test_a_result_comes_back_from_its_json_and_tables():
    result = Result({"a": [Interval(0, 1)]}, None, ROWS, Interval(2, 3))
    content = {"parts": {"a": [{"ci_low": 0, "high": 1}]}, "reason": None, "ci_low": 2, "high": 3}
    assert as_json(result) == content
    assert list(tables_of(result)) == table_names(Result) == ["parts"]
    assert from_json(Result, json.loads(json.dumps(content)), tables_of(result)) == result


def test_only_what_may_be_none_may_be_absent():
    assert from_json(Result, {"parts": {}}, {"parts": ROWS}) == Result({}, None, ROWS)
    assert from_json(Result, {"parts": {}}) is None


def test_a_figure_that_json_could_not_hold_is_nan():
    assert math.isnan(from_json(Interval, {"ci_low": None, "high": 1}).low)
