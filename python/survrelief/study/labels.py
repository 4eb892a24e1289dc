"""Class labels from censored outcomes, for the methods that need them."""

import numpy as np

from survrelief._types import Floats
from survrelief.data.cohort import Cohort
from survrelief.errors import DataError
from survrelief.outcome import status_at
from survrelief.study.horizons import Horizon


def class_labels(cohort: Cohort, horizon: Horizon, fewest: int = 2) -> Floats:
    """1 for an event by the horizon, 0 if known to be free of it then, NaN otherwise.

    Over the whole of follow-up, the label is whether an event was seen.
    """
    if horizon.is_whole_follow_up:
        labels = np.where(cohort.competing, np.nan, cohort.event)
    else:
        labels = status_at(cohort.time, cohort.event, horizon.time)
    n_events, n_free = int(np.sum(labels == 1)), int(np.sum(labels == 0))
    if min(n_events, n_free) < fewest:
        raise DataError(
            f"By {horizon.label}, {n_events} patients have had an event and {n_free} are known to"
            f" be free of one, but each group needs {fewest}. Choose another horizon with"
            " --horizons."
        )
    return labels
