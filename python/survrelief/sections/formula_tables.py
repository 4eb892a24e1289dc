"""The written model's terms, baselines, worked patient and nomograms, all from ``formula.csv``."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survrelief.metrics.horizons import short_number
from survrelief.render.blocks import Block, Plot, Table, numbers
from survrelief.render.nomogram import Scale, nomogram, risk_chart
from survrelief.render.sentences import time_label

_MOST_COLUMNS_DRAWN = 32
_MOST_STRATA_DRAWN = 3


@dataclass(frozen=True)
class _Stratum:
    name: str
    """Empty in a model without strata."""
    baselines: pd.DataFrame
    times: dict[float, str]
    """At which its risks are given, with their labels."""


def _term_values(terms: pd.DataFrame, value: Any) -> np.ndarray:
    """Of one column's terms, for one patient's value."""
    first = terms.iloc[0]
    if pd.notna(first["level"]):
        raw = (terms["level"] == value).to_numpy(float)
    else:
        raw = np.clip([value], first["lower"], first["upper"])
        raw = raw if pd.isna(first["shift"]) else np.log(raw + first["shift"])
    return (raw - terms["center"].to_numpy()) / terms["scale"].to_numpy()


def _part(terms: pd.DataFrame, value: Any) -> float:
    return float(_term_values(terms, value) @ terms["coefficient"].to_numpy())


def _incidence(baselines: pd.DataFrame, time: float, predictors: Mapping[str, ArrayLike]) -> Any:
    """For one stratum's baselines, and each cause's linear predictor."""
    steps = {
        cause: np.multiply.outer(
            np.exp(predictors[cause]),
            np.diff(rows.loc[rows["time"] <= time, "cumulative_hazard"], prepend=0),
        )
        for cause, rows in baselines.groupby("cause")
    }
    both = steps["event"] + steps.get("competing", 0)
    free = np.exp(both - np.cumsum(both, axis=-1))
    return np.sum(free * -np.expm1(-both) * steps["event"] / np.maximum(both, 1e-300), axis=-1)


def formula_blocks(table: pd.DataFrame, horizons: list[float], unit: str | None) -> list[Block]:
    terms = table[table["kind"] != "baseline"]
    baselines = table[table["kind"] == "baseline"]
    blocks: list[Block] = [_terms_table(terms), _baseline_table(baselines, unit)]
    strata = _strata(baselines, horizons, unit)
    if terms.empty or not strata:
        return blocks
    blocks += _worked_patient(terms, strata[0])
    if terms["column"].nunique() <= _MOST_COLUMNS_DRAWN:
        blocks += _nomograms(terms, strata)
    return blocks


def _strata(baselines: pd.DataFrame, horizons: list[float], unit: str | None) -> list[_Stratum]:
    """Those that are followed to some horizon, with the longest followed first. A horizon that the
    table lacks gives way to the latest time before it."""
    tabled = baselines["time"]
    times = sorted({tabled[tabled <= horizon].max() for horizon in horizons})
    strata = []
    for name, rows in baselines.groupby(baselines["level"].fillna(""), sort=False):
        end = rows.loc[rows["cumulative_hazard"].notna(), "time"].max()
        if labels := {time: time_label(time, unit) for time in times if time <= end}:
            strata.append(_Stratum(str(name), rows, labels))
    return sorted(strata, key=lambda stratum: -len(stratum.times))


def _term_text(row: pd.Series) -> str:
    centre = f"{'-' if row['center'] >= 0 else '+'} {abs(row['center']):.10g}"
    if pd.notna(row["level"]):
        return f"[is {row['level']}] {centre}"
    value = (
        "x" if pd.isna(row["shift"]) else f"ln(x + {row['shift']:g})" if row["shift"] else "ln(x)"
    )
    return f"{value} {centre}" if row["scale"] == 1 else f"({value} {centre}) / {row['scale']:.10g}"


def _terms_table(terms: pd.DataFrame) -> Table:
    of_event = terms[terms["cause"] == "event"]
    limits = [
        "" if pd.isna(low) else f"{low:.10g} and {high:.10g}"
        for low, high in zip(of_event["lower"], of_event["upper"], strict=True)
    ]
    columns = {
        "Variable": of_event["column"].mask(of_event["column"].duplicated(), ""),
        "Term": [_term_text(row) for _, row in of_event.iterrows()],
        "Hold x between": limits,
    }
    for cause, rows in terms.groupby("cause", sort=False):
        columns["Coefficient" if cause == "event" else "For competing events"] = [
            short_number(value) for value in rows["coefficient"]
        ]
    return Table(
        "The terms of the written model. A bracket is 1 if it holds, and otherwise 0.", columns, 3
    )


def _baseline_table(baselines: pd.DataFrame, unit: str | None) -> Table:
    of_event = baselines[baselines["cause"] == "event"]
    columns = {"Time": [time_label(time, unit) for time in of_event["time"]]}
    if of_event["level"].notna().any():
        columns = {f"Stratum ({of_event['column'].iloc[0]})": of_event["level"]} | columns
    n_text_columns = len(columns)
    for cause, rows in baselines.groupby("cause", sort=False):
        columns["H" if cause == "event" else "H, competing events"] = numbers(
            rows["cumulative_hazard"], ".5g"
        )
    caption = "Baseline cumulative hazards, for L = 0."
    if baselines["cumulative_hazard"].isna().any():
        caption += " A dash marks a time to which a stratum was not followed."
    return Table(caption, columns, n_text_columns, len(of_event) > 14)


def _example(terms: pd.DataFrame) -> Any:
    first = terms.iloc[0]
    if pd.notna(first["level"]):
        return terms["level"][terms["center"].idxmax()]
    span = first["upper"] - first["lower"]
    is_code = 1 <= span <= 5 and 0 in (first["lower"] % 1, first["upper"] % 1)
    value = first["lower"] + span * (0.6 if pd.isna(first["shift"]) else 0.3)
    return round(value, 0 if is_code else 1 - int(np.floor(np.log10(span or 1))))


def _worked_patient(terms: pd.DataFrame, stratum: _Stratum) -> list[Block]:
    values = {
        name: _example(of_column)
        for name, of_column in terms[terms["cause"] == "event"].groupby("column", sort=False)
    }
    columns = {
        "Variable": [*values, "Sum, L"],
        "Value": [
            *(value if isinstance(value, str) else f"{value:.10g}" for value in values.values()),
            "",
        ],
    }
    sums = {}
    for cause, rows in terms.groupby("cause", sort=False):
        parts = [
            _part(of_column, values[name]) for name, of_column in rows.groupby("column", sort=False)
        ]
        sums[cause] = sum(parts)
        columns["Adds to L" if cause == "event" else "Adds to the competing L"] = numbers(
            [*parts, sum(parts)], "+z.4f"
        )
    risks = [
        f"{_incidence(stratum.baselines, time, sums):.1%} by {label}"
        for time, label in stratum.times.items()
    ]
    where = f" in the stratum {stratum.name}" if stratum.name else ""
    return [Table(f"A made-up patient{where}, whose risk is {' and '.join(risks)}.", columns, 2)]


def _scale(name: str, terms: pd.DataFrame) -> Scale:
    first = terms.iloc[0]
    if pd.notna(first["level"]):
        return Scale(name, [(level, _part(terms, level)) for level in terms["level"]])
    return Scale.of_numbers(name, first["lower"], first["upper"], partial(_part, terms))


def _nomograms(terms: pd.DataFrame, strata: list[_Stratum]) -> list[Block]:
    scales = {
        cause: [_scale(name, of_column) for name, of_column in rows.groupby("column", sort=False)]
        for cause, rows in terms.groupby("cause", sort=False)
    }
    if not all(any(scale.span for scale in of_cause) for of_cause in scales.values()):
        return []
    reading = (
        "Read each variable's points off the top scale, and add them up. A label that has no room"
        " is left out."
    )
    if len(scales) == 1:
        risks = {}
        for stratum in strata[:_MOST_STRATA_DRAWN]:
            where = f", {stratum.name}" if stratum.name else ""
            for time, label in stratum.times.items():
                risks[f"Risk by {label}{where}"] = partial(_one_cause, stratum.baselines, time)
        caption = f"The written model as a nomogram. {reading} The risks stand below the total"
        if len(strata) > _MOST_STRATA_DRAWN:
            caption += f", for {_MOST_STRATA_DRAWN} of the strata"
        return [Plot("nomogram", f"{caption}.", partial(nomogram, scales["event"], risks))]
    stratum = strata[0]
    risks = {
        f"Risk by {label}": partial(_two_causes, stratum.baselines, time)
        for time, label in stratum.times.items()
    }
    where = f" It is for the stratum {stratum.name}." if stratum.name else ""
    return [
        Plot(
            "nomogram",
            f"A nomogram of the event's own hazard. {reading}",
            partial(nomogram, scales["event"], {}),
        ),
        Plot(
            "nomogram_competing",
            "The same for competing events.",
            partial(nomogram, scales["competing"], {}),
        ),
        Plot(
            "nomogram_risks",
            f"The risk of the event, from the two totals.{where}",
            partial(risk_chart, scales["event"], scales["competing"], risks),
        ),
    ]


def _one_cause(baselines: pd.DataFrame, time: float, predictor: Any) -> Any:
    return _incidence(baselines, time, {"event": predictor})


def _two_causes(baselines: pd.DataFrame, time: float, event: Any, competing: Any) -> Any:
    return _incidence(baselines, time, {"event": event, "competing": competing})
