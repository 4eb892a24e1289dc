"""The figure beside the answer: the gain at each horizon, and by cohort, block and published
signature."""

from collections.abc import Iterator
from functools import partial

from survrelief.render.blocks import Plot
from survrelief.render.forest_plot import Row, forest_plot
from survrelief.render.sentences import counted
from survrelief.sections.blocks import Blocks
from survrelief.sections.cohorts import Cohorts
from survrelief.sections.gain_text import gain_row
from survrelief.sections.known import KnownSignatures
from survrelief.sections.run_view import RunView
from survrelief.study.gains import Verdict


def lead_figure(verdicts: list[Verdict], run: RunView) -> Plot:
    cohorts = run.read(Cohorts)
    rows = [row for verdict in verdicts for row in _horizon_rows(verdict, cohorts)]
    rows += _further_rows(run)
    note = "Intervals are 95%."
    if len(verdicts) > 1:
        note = "The diamonds' intervals are widened, so that they hold at all horizons at 95%."
        if any(row.value is not None and not row.is_summary for row in rows):
            note += " Other intervals are each 95%."
    caption = f"The change in held-out Harrell's C. {note}"
    return Plot("gain", caption, partial(forest_plot, rows, "Change in C"))


def _horizon_rows(verdict: Verdict, cohorts: Cohorts) -> list[Row]:
    """The verdict's own gain is always among them."""
    horizon = verdict.horizon
    title = f"At {horizon.label}"
    development: list[Row] = []
    validation: list[Row] = []
    for cohort in cohorts.members:
        if found := cohort.verdict_at(horizon):
            row = gain_row(f"{cohort.label} ({counted(found.n_events or 0, 'event')})", found.gain)
            (validation if cohort.is_validation else development).append(row)
    is_left_out = len(cohorts.developing) > 1
    if is_left_out:
        name = "Development cohorts, pooled" if cohorts.cohorts else "All groups"
        rows = [*development, gain_row(name, verdict.gain, True), *validation]
    elif validation:
        name = (
            f"{cohorts.developing[0].label} ({counted(verdict.n_events or 0, 'event')}, own folds)"
        )
        rows = [gain_row(name, verdict.gain, True), *validation]
    else:
        return [gain_row(title, verdict.gain, True)]
    name = "With validation, pooled" if is_left_out else "Validation cohorts, pooled"
    for pooled in cohorts.pools_of_several:
        if validation and pooled.horizon.time == horizon.time:
            rows.append(gain_row(name, pooled.gain, True))
    return [Row(title), *rows]


def _further_rows(run: RunView) -> Iterator[Row]:
    label = run.horizons[-1].label
    blocks = run.read(Blocks).blocks
    if len(blocks) > 1:
        yield Row(f"Each block alone, at {label}")
        yield from (gain_row(block.test.name, block.alone) for block in blocks)
        yield Row(f"Each block given the others, at {label}")
        yield from (gain_row(block.test.name, block.given_others) for block in blocks)
    for known in run.read(KnownSignatures).known:
        yield Row(f"Published signature {known.test.name}, at {label}")
        yield gain_row(f"Over {run.baseline_name}", known.over_clinical)
        if known.genes_over_it:
            yield gain_row("The genes, on top of it", known.genes_over_it)
