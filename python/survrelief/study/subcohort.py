"""Case-cohort samples (Prentice 1986, Biometrika 73:1) of a large cohort's training patients.

Where events are rare, the cases and a random subcohort hold most of what the genes can tell. So the
work that passes over every gene many times is done on them alone. Whatever sets an absolute risk or
a reported hazard ratio is still learned from all training patients. This use of the design is
survrelief's own, and ``benchmarks/subcohort.py`` is the evidence for it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from survrelief.base.errors import DataError
from survrelief.base.types import Flags, Indices
from survrelief.data.outcome import Outcome
from survrelief.data.response import Response
from survrelief.metrics.horizons import Horizon
from survrelief.prepare.cohort import Cohort
from survrelief.readers.blocks import Block

_LEAST_SIZE = 2000
_MEMBERS_PER_CASE = 2
"""With k for each case, a sample has about k / (k + 1) of the cohort's information on a weak gene.
The least size gives rare events many more, at a cost that is still small."""
_FEWEST_PATIENTS = 10_000
_FEWEST_FEATURES = 500
_LARGEST_SHARE = 0.6
"""A smaller or narrower cohort is quick enough whole, and a larger sample would save too little."""
_LEAST_SHARE_ASSAYED = 0.5
"""A random subcohort would hold too few patients of a block that most lack."""
_FEWEST_COMPETING = 20
"""So many patients with a competing event are always drawn, for its hazard to be learned from."""


def planned_subcohort(cohort: Cohort, horizon: Horizon, wanted: int | None) -> int | None:
    """The least size of each fold's subcohort, or None if the folds use all their patients.
    ``wanted`` is the option's value."""
    if wanted and (cohort.arms or not cohort.blocks):
        why = "--treatment" if cohort.arms else "a study without genes"
        raise DataError(f"--subcohort cannot go with {why}, which always uses all patients.")
    if wanted is not None:
        return wanted or None
    n_cases = cohort.count(_is_case(cohort, horizon, np.arange(len(cohort))))
    is_worthwhile = not cohort.arms and _is_worthwhile(cohort.count(), n_cases, cohort.blocks)
    return _LEAST_SIZE if is_worthwhile else None


def _is_worthwhile(n_patients: int, n_cases: int, blocks: Mapping[str, Block]) -> bool:
    return (
        n_patients >= _FEWEST_PATIENTS
        and sum(len(block.names) for block in blocks.values()) >= _FEWEST_FEATURES
        and n_cases + _size(_LEAST_SIZE, n_cases) <= _LARGEST_SHARE * n_patients
        and all(block.is_assayed.mean() >= _LEAST_SHARE_ASSAYED for block in blocks.values())
    )


def n_sampled(cohort: Cohort) -> int | None:
    """About the most rows in any of its samples."""
    if not cohort.subcohort:
        return None
    n_cases = min(cohort.count(cohort.outcome.event), cohort.count(~cohort.outcome.event))
    return min(n_cases + _size(cohort.subcohort, n_cases), len(cohort))


def n_to_be_sampled(
    n_patients: int, n_events: int, blocks: Mapping[str, Block], wanted: int | None
) -> int | None:
    """`n_sampled` before the cohort is made, for a study that is no trial. Every event counts as a
    case, so it errs towards more rows."""
    n_cases = min(n_events, n_patients - n_events)
    if wanted is None and _is_worthwhile(n_patients, n_cases, blocks):
        wanted = _LEAST_SIZE
    return min(n_cases + _size(wanted, n_cases), n_patients) if wanted else None


def _size(least: int, n_cases: int) -> int:
    return max(least, _MEMBERS_PER_CASE * n_cases)


def _is_case(cohort: Cohort, horizon: Horizon, rows: Indices) -> Flags:
    """For each of these rows: an event by the horizon; or for a yes or no, the rarer answer."""
    kinds = [is_counted[rows] for is_counted in cohort.endpoint.scarcest(horizon).values()]
    return min(kinds, key=np.count_nonzero)


@dataclass(frozen=True)
class Sample:
    rows: Indices
    """Of the cohort, in increasing order."""
    is_in_subcohort: Flags
    """For each of them. The others are there for their outcome."""

    @classmethod
    def draw(cls, cohort: Cohort, train: Indices, horizon: Horizon, seed: int) -> Self:
        """From the rows ``train`` alone. A patient's rows are drawn together. The subcohort also
        gets a patient of each level of each nominal column, so that no model meets a new one."""
        assert cohort.subcohort
        codes = train if cohort.patients is None else cohort.patients[train]
        patient = np.unique(codes, return_inverse=True)[1]
        turn = np.random.default_rng([seed, cohort.subcohort]).permutation(patient.max() + 1)
        turn = turn[patient]
        cases = np.unique(turn[_is_case(cohort, horizon, train)])
        is_member = turn < _size(cohort.subcohort, len(cases))
        in_turn = np.argsort(turn, kind="stable")
        for _, column in cohort.clinical.iloc[train[in_turn]].select_dtypes("category").items():
            is_member |= np.isin(turn, turn[in_turn][~column.duplicated().to_numpy()])
        competing = np.unique(turn[cohort.endpoint.at(horizon, train).competing])
        is_drawn = is_member | np.isin(turn, np.append(cases, competing[:_FEWEST_COMPETING]))
        return cls(train[is_drawn], is_member[is_drawn])


def with_prentice_risk_sets(outcome: Outcome, is_in_subcohort: Flags) -> Outcome:
    """A patient outside the subcohort is at risk only at the moment of their event.

    Each case is then compared with a random sample of those at risk, so a gene's score has mean
    zero unless it acts, even if it is related to entry, censoring or a competing event. A yes or no
    needs no change, since sampling by it moves only the logistic model's intercept.
    """
    if isinstance(outcome, Response):
        return outcome
    usual_entry = -1.0 if outcome.entry is None else outcome.entry
    late_entry = np.where(outcome.event, np.nextafter(outcome.time, -1), outcome.time)
    return replace(outcome, entry=np.where(is_in_subcohort, usual_entry, late_entry))
