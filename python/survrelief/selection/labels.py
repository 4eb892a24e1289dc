"""Class labels from censored outcomes, for the methods that need them."""

import numpy as np

from survrelief.base.errors import DataError
from survrelief.base.types import Floats, Indices
from survrelief.data.outcome import Outcome
from survrelief.metrics.horizons import Horizon, horizon_at
from survrelief.prepare.cohort import Cohort


def labelling_time(outcome: Outcome, horizon: Horizon) -> float:
    """The horizon. If none was given, or nobody is known to be event-free at it, the event time
    that makes the most pairs of a patient with an event and one known to be without."""
    if not horizon.is_whole_follow_up and (outcome.status_at(horizon.time) == 0).any():
        return horizon.time
    times, n_events = outcome.event_counts()
    return float(times[np.argmax(np.cumsum(n_events) * (outcome.n_at_risk(times) - n_events))])


def labelled_horizon(cohort: Cohort, horizon: Horizon) -> Horizon:
    at = labelling_time(cohort.outcome, horizon)
    return horizon_at(at, cohort.time_unit) if horizon.is_whole_follow_up else horizon


def class_labels(
    cohort: Cohort, horizon: Horizon, fewest: int = 2, learned_on: Indices | slice = slice(None)
) -> Floats:
    """1 for an event by the labelling time, 0 if known to be free of one then, NaN otherwise."""
    cohort.outcome.require_plain("A method that works on class labels")
    at = labelling_time(cohort.outcome[learned_on], horizon)
    labels = cohort.outcome.status_at(at if horizon.is_whole_follow_up else horizon.time)
    n_events = cohort.count(labels == 1)
    n_free = cohort.count(labels == 0)
    if min(n_events, n_free) < fewest:
        raise DataError(
            f"By {horizon.label}, {n_events} patients have had an event and {n_free} are known to"
            f" be free of one, but each group needs {fewest}. Choose another horizon with"
            " --horizons."
        )
    return labels
