"""Pairs of a case and a patient who outlasts it, where that patient counts only for some stay."""

from dataclasses import dataclass

import numpy as np

from survrelief import _core
from survrelief.base.types import Flags, Floats, Indices


@dataclass(frozen=True)
class Stays:
    """A pair of case i and patient j counts if start[j] < i's time <= end[j], with the weight
    case_weight[i] * weight[j]."""

    start: Floats
    end: Floats
    weight: Floats
    case_weight: Floats


def weighted_pairs(
    time: Floats, is_case: Flags, rank: Indices, stays: Stays
) -> tuple[Floats, Floats, Floats]:
    """The weight of the pairs whose case has the higher, an equal and any risk; and for each
    patient, the concordant weight and the whole weight of the pairs that they are in."""
    cases = np.flatnonzero(is_case)
    ends = np.append(stays.end, stays.start)
    ranks = np.tile(rank, 2)
    signed = np.append(stays.weight, -stays.weight)
    as_case = np.zeros((len(time), 3))
    as_case[cases] = _core.later_weights(time[cases], rank[cases], ends, ranks, signed)
    as_case *= stays.case_weight[:, None]
    after = np.nextafter(ends, np.inf)
    later = _core.later_weights(after, ranks, time[cases], rank[cases], stays.case_weight[cases])
    lower, tied, every = ((later[len(time) :] - later[: len(time)]) * stays.weight[:, None]).T
    credit = as_case[:, 0] + as_case[:, 1] / 2 + every - lower - tied / 2
    return as_case.sum(axis=0), credit, as_case[:, 2] + every
