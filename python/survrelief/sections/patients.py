"""Who was studied, what their outcome was and how the files were read, which every report says."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Self

import pandas as pd

from survrelief.base.errors import listing
from survrelief.base.records import Inline, SavedAs
from survrelief.prepare.cohort import Cohort
from survrelief.prepare.description import Description
from survrelief.render.blocks import Block, Table, numbers
from survrelief.sections.run_view import RunView
from survrelief.storage.run_folder import Run
from survrelief.study.table_one import table_one


@dataclass(frozen=True)
class Patients:
    description: Inline[Description]
    warnings: list[str]
    left_out: Annotated[pd.DataFrame, SavedAs("excluded")]
    table_one: pd.DataFrame
    plan: pd.DataFrame
    noted_patients: pd.DataFrame | None = None

    @classmethod
    def of(cls, cohort: Cohort, problems: set[str]) -> Self:
        """``problems`` are what fits warned of. Their remedies are left out, since those are an
        estimator's parameters and not a study's."""
        left_out = [other.excluded.assign(cohort=name) for name, other in cohort.validation.items()]
        noted = cohort.origin.noted_patients
        return cls(
            Description.of(cohort),
            [f"In some folds, a model reported: {problem}" for problem in sorted(problems)],
            pd.concat([cohort.excluded, *left_out], ignore_index=True),
            table_one(cohort),
            cohort.origin.plan,
            noted if len(noted) else None,
        )


def patient_blocks(saved: Run) -> list[Block]:
    run = RunView(saved)
    patients = run.read(Patients)
    caption = "Patient flow in development." if run.cohorts else "Patient flow."
    if len(patients.left_out):
        caption += " Those left out are listed in excluded.csv."
    flow = _flow(patients.description)
    blocks: list[Block] = [
        Table(caption, {"": flow, "Patients": numbers(flow.values(), ",")}),
        _table_one(patients.table_one),
        *patients.description.notes,
    ]
    if patients.noted_patients is not None:
        blocks.append("The patients whom these notes count are listed in noted_patients.csv.")
    return [*blocks, *patients.warnings]


def _flow(cohort: Description) -> dict[str, int]:
    flow = {"In the files": cohort.n_patients + cohort.n_excluded}
    for reason, count in cohort.excluded.items():
        flow[f"Left out: {reason}"] = count
    flow["Analysed"] = cohort.n_patients
    for step, kind, count in (
        ("With an event", "event", cohort.n_events),
        ("Censored", "censored", cohort.n_patients - cohort.n_events - cohort.n_competing),
        ("With a competing event", "competing", cohort.n_competing),
    ):
        if count:
            flow[f"\N{EM SPACE}{step} ({listing(cohort.status_values.get(kind, []))})"] = count
    return flow


def _table_one(table: pd.DataFrame) -> Table:
    names = table["variable"].mask(table["variable"].duplicated(), "")
    caption = (
        "Table 1. A level's percentage is of those who have a value. Events are over all of"
        " follow-up, whose median is the reverse Kaplan-Meier estimate."
    )
    return Table(caption, {"Variable": names, "": table["level"], **table.iloc[:, 2:]}, 2)


def plan_blocks(saved: Run) -> list[Block]:
    if not len(saved.tables.get("plan", [])):
        return []
    plan = saved.tables["plan"].fillna("").rename(columns=str.capitalize)
    return [Table("How the files were read.", plan.to_dict("list"), n_text_columns=5, is_long=True)]


def outcome_methods(run: RunView) -> Iterator[str]:
    settings = run.settings
    status = run.cohort.status_values
    if run.cohorts:
        yield "Each cohort's columns and codes are in summary.json."
    else:
        time = listing([settings.time])
        if settings.censored_time:
            time += f", or {listing([settings.censored_time])} for censored patients without one"
        yield f"Follow-up time was the column {time}."
        event = listing(status.get("event", []), 12)
        yield f"The event was {event} in the column {listing([settings.event])}."
    if run.has_competing:
        yield f"{listing(status['competing'], 12)} was a competing event."
    entries = [cohort.entry for cohort in settings.by_cohort]
    if any(entries):
        where = "" if all(entries) else ", in the cohorts that have one"
        columns = listing(dict.fromkeys(filter(None, entries)))
        yield f"Patients were at risk only after the time in {columns}{where}."
    if strata := settings.by_cohort[0].strata:
        yield (
            f"Each level of {listing([strata])} had its own baseline hazard, and pairs were"
            " compared within it."
        )
    if run.has_further_rows:
        yield f"The {run.cohort.n_patients} patients had {run.cohort.n_rows} rows."
