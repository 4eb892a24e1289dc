"""Class labels from censored outcomes, for the methods that need them."""

import numpy as np

from survrelief._types import Flags, Floats, Indices
from survrelief.cohort import Cohort
from survrelief.errors import DataError
from survrelief.horizons import Horizon, horizon_at
from survrelief.outcome import status_at


def labelling_time(time: Floats, event: Flags, horizon: Horizon) -> float:
    """The horizon. If none was given, or nobody is known to be event-free at it, the event time
    that makes the most pairs of a patient with an event and one known to be without."""
    if not horizon.is_whole_follow_up and (status_at(time, event, horizon.time) == 0).any():
        return horizon.time
    times, n_events = np.unique(time[event], return_counts=True)
    n_free = len(time) - np.searchsorted(np.sort(time), times) - n_events
    return float(times[np.argmax(np.cumsum(n_events) * n_free)])


def labelled_horizon(cohort: Cohort, horizon: Horizon, time_unit: str | None) -> Horizon:
    if not horizon.is_whole_follow_up:
        return horizon
    return horizon_at(labelling_time(cohort.time, cohort.event, horizon), time_unit)


def class_labels(
    cohort: Cohort, horizon: Horizon, fewest: int = 2, learned_on: Indices | slice = slice(None)
) -> Floats:
    """1 for an event by the labelling time, 0 if known to be free of one then, NaN otherwise."""
    at = horizon.time
    if horizon.is_whole_follow_up:
        at = labelling_time(cohort.time[learned_on], cohort.event[learned_on], horizon)
    labels = status_at(cohort.time, cohort.event, at)
    n_events, n_free = cohort.count(labels == 1), cohort.count(labels == 0)
    if min(n_events, n_free) < fewest:
        raise DataError(
            f"By {horizon.label}, {n_events} patients have had an event and {n_free} are known to"
            f" be free of one, but each group needs {fewest}. Choose another horizon with"
            " --horizons."
        )
    return labels
