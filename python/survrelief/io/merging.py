"""Joins the development cohorts into one, and puts the validation cohorts on its scale."""

from dataclasses import replace

import numpy as np
import pandas as pd

from survrelief._types import Array, Indices
from survrelief.blocks import GENES, Block, KnownScore
from survrelief.errors import DataError, listing
from survrelief.io.gene_names import gene_positions
from survrelief.io.origin import Origin, Reading
from survrelief.models.gene_ranks import normal_scores, on_scale_of
from survrelief.outcome import Outcome
from survrelief.settings.reading import CohortOptions

_FEWEST_SHARED = 10


def with_shared_genes(readings: dict[str, Reading]) -> dict[str, Reading]:
    """Each block keeps the features that every cohort with that block has, as the first spells
    them. A cohort that lacks a further block has gaps in it."""
    blocks: dict[str, dict[str, Block]] = {name: {} for name in readings}
    for key in next(iter(readings.values())).blocks:
        held = {
            name: reading.blocks[key] for name, reading in readings.items() if key in reading.blocks
        }
        first_name, first = next(iter(held.items()))
        places = {
            name: _measured(block, gene_positions(first.names, block.names))
            for name, block in held.items()
        }
        shared = np.flatnonzero(np.min(list(places.values()), axis=0) >= 0)
        if len(shared) < min(_FEWEST_SHARED, *(len(block.names) for block in held.values())):
            counts = "; ".join(
                f"{name!r} has {np.sum(own >= 0):,} (it names {listing(held[name].names, 2)})"
                for name, own in places.items()
            )
            raise DataError(
                f"The cohorts share only {len(shared)} of the block {key!r}, and {_FEWEST_SHARED}"
                f" are needed. Of those of {first_name!r}, {counts}. For other identifiers, give"
                f" that cohort a gene_map."
            )
        for name, reading in readings.items():
            values = np.full((len(reading.outcome), len(shared)), np.nan, np.float32)
            if name in held:
                values = np.take(held[name].values, places[name][shared], axis=1)
            blocks[name][key] = replace(first, values=values, names=first.names[shared])
    for name, reading in readings.items():
        if strangers := reading.blocks.keys() - blocks[name].keys():
            raise DataError(
                f"The cohort {name!r} has the block {listing(strangers)}, which the first"
                f" development cohort needs too."
            )
    return {name: replace(reading, blocks=blocks[name]) for name, reading in readings.items()}


def _measured(block: Block, places: Indices) -> Indices:
    return np.where(np.isnan(np.fmax.reduce(block.values))[places], -1, places)


def merged(readings: dict[str, Reading], validating: list[str], options: CohortOptions) -> Reading:
    readings = {name: _with_strata(reading) for name, reading in readings.items()}
    ids = pd.Index(np.concatenate([reading.clinical.index for reading in readings.values()]))
    if not ids.is_unique:
        readings = {name: _with_prefix(f"{name}/", reading) for name, reading in readings.items()}
    training = {name: reading for name, reading in readings.items() if name not in validating}
    joined = _stacked(training) if len(training) > 1 else next(iter(training.values()))
    validation = {}
    for name in validating:
        own = readings[name]
        blocks = {
            key: replace(block, values=on_scale_of(joined.blocks[key].values, block.values))
            for key, block in own.blocks.items()
        }
        validation[name] = replace(own, blocks=blocks, cohort_names=(name,))
        if (
            own.strata
            and not (is_known := own.clinical[own.strata].isin(joined.clinical[own.strata])).all()
        ):
            raise DataError(
                f"In the cohort {name!r}, patient {is_known.idxmin()!r} is in a stratum that no"
                f" development cohort has."
            )
    origin = _joint_origin(readings, training, options)
    return replace(joined, origin=origin, cohort_names=tuple(training), validation=validation)


def _with_strata(reading: Reading) -> Reading:
    """Their codes follow the levels that the cohorts now share."""
    if not reading.strata:
        return reading
    codes = reading.clinical[reading.strata].cat.codes.to_numpy(np.intp)
    return replace(reading, outcome=replace(reading.outcome, strata=codes))


def _with_prefix(prefix: str, reading: Reading) -> Reading:
    others = reading.origin.other_columns
    others = {
        key: own if isinstance(own, str) else own.add_prefix(prefix) for key, own in others.items()
    }
    clinical = reading.clinical.add_prefix(prefix, axis="index")
    return replace(reading, clinical=clinical, origin=replace(reading.origin, other_columns=others))


def _stacked(readings: dict[str, Reading]) -> Reading:
    """Each cohort is a group and a stratum, and its features become normal scores within it."""
    parts = list(readings.values())
    first = parts[0]
    outcomes = [part.outcome for part in parts]
    if len({"competing_values" in part.origin.settings for part in parts}) > 1:
        raise DataError("Some development cohorts have competing_values, so all need them.")
    if len({tuple(part.known) for part in parts}) > 1:
        raise DataError("Every development cohort needs the same known signatures.")
    for name, part in readings.items():
        if _n_distinct(part.groups, part) < _n_distinct(part.patients, part):
            raise DataError(
                f"In the cohort {name!r}, --group joins different patients, but several"
                " development cohorts are themselves the groups that are left out. For a baseline"
                " hazard per site, give that column to --strata instead."
            )
    sizes = list(map(len, outcomes))
    cohort = np.repeat(np.arange(len(parts)), sizes)
    within = np.concatenate(
        [np.zeros(len(own), np.intp) if own.strata is None else own.strata for own in outcomes]
    )
    entry = np.concatenate(
        [np.zeros(len(own)) if own.entry is None else own.entry for own in outcomes]
    )
    outcome = Outcome(
        np.concatenate([own.time for own in outcomes]),
        np.concatenate([own.event for own in outcomes]),
        np.concatenate([own.competing for own in outcomes]),
        entry=entry if any(own.entry is not None for own in outcomes) else None,
        strata=np.unique(cohort * (within.max() + 1) + within, return_inverse=True)[1],
    )
    starts = np.cumsum([0, *sizes])
    patients = np.concatenate(
        [
            start + (np.arange(n) if part.patients is None else part.patients)
            for part, start, n in zip(parts, starts, sizes, strict=False)
        ]
    )
    patients = np.unique(patients, return_inverse=True)[1]
    blocks = {
        key: Block(_ranked([part.blocks[key].values for part in parts]), block.names)
        for key, block in first.blocks.items()
    }
    known = {
        key: KnownScore(
            _ranked([part.known[key].scores(None)[:, None] for part in parts]),
            None,
            min(
                (part.known[key].about for part in parts),
                key=lambda about: about.get("weight_share", 1),
            ),
        )
        for key in first.known
    }
    return replace(
        first,
        clinical=pd.concat([part.clinical for part in parts]).rename_axis("id"),
        blocks=blocks,
        outcome=outcome,
        groups=cohort,
        group_names=tuple(readings),
        patients=None if patients.max() + 1 == len(patients) else patients,
        known=known,
    )


def _n_distinct(codes: Array | None, reading: Reading) -> int:
    return len(reading.outcome if codes is None else np.unique(codes))


def _ranked(parts: list[Array]) -> Array:
    return np.concatenate([normal_scores(part) for part in parts])


def _joint_origin(
    readings: dict[str, Reading], training: dict[str, Reading], options: CohortOptions
) -> Origin:
    origins = {name: reading.origin for name, reading in readings.items()}
    own = [origins[name] for name in training]
    settings = options.scientific_settings(with_defaults=False)
    settings["cohorts"] = [{"name": name} | origin.settings for name, origin in origins.items()]
    notes = [f"In {name}: {note}" for name, origin in origins.items() for note in origin.notes]
    if genes := next(iter(readings.values())).blocks.get(GENES):
        notes.append(f"The cohorts share {len(genes.names):,} genes.")
    others: dict[str, pd.Series | str] = {}
    for key in own[0].other_columns:
        columns = [
            origin.other_columns.get(key, f"Not every cohort has the column {key!r}.")
            for origin in own
        ]
        reason = next((column for column in columns if isinstance(column, str)), None)
        others[key] = reason or pd.concat(columns)
    return Origin(
        ", ".join(training),
        settings,
        {
            kind: sorted({v for origin in own for v in origin.status_values.get(kind, [])})
            for kind in own[0].status_values
        },
        pd.concat(
            [origins[name].excluded.assign(cohort=name) for name in training], ignore_index=True
        ),
        tuple(notes),
        pd.concat(
            [
                origin.plan.assign(file=f"{name}: " + origin.plan["file"])
                for name, origin in origins.items()
            ],
            ignore_index=True,
        ),
        tuple(alias for origin in own for alias in origin.aliases),
        others,
    )
