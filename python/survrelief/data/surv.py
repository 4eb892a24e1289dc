"""Outcomes as users give and see them."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survrelief.base.types import Array
from survrelief.base.vectors import checked_vector
from survrelief.data.outcome import Outcome


class Surv:
    """Builds the structured array ``y`` that survival estimators take, as scikit-survival's
    does."""

    @staticmethod
    def from_arrays(
        event: ArrayLike,
        time: ArrayLike,
        name_event: str | None = None,
        name_time: str | None = None,
        *,
        competing: ArrayLike | None = None,
        entry: ArrayLike | None = None,
    ) -> Array:
        """Check and join event flags (true/false or 0/1) and times (zero or more).

        ``competing`` flags the patients whose follow-up ended in an event that rules this one out.
        With ``entry``, a patient is at risk only after that time.
        """
        return Outcome.checked(time, event, competing, entry).to_array(
            name_event or "event", name_time or "time"
        )

    @staticmethod
    def from_dataframe(event: str, time: str, data: pd.DataFrame) -> Array:
        """The same, from two columns of a DataFrame."""
        return Surv.from_arrays(data[event], data[time], str(event), str(time))


def status_words(outcome: Outcome, horizon: float) -> pd.Categorical:
    """Each patient's status at the horizon: alive, dead, competing, or missing if censored."""
    words = ["alive", "dead", "competing"] if outcome.competing.any() else ["alive", "dead"]
    codes = np.nan_to_num(outcome.status_at(horizon), nan=-1).astype(int)
    codes[outcome.cut_at(horizon).competing] = 2
    return pd.Categorical.from_codes(codes, words)


def censoring_table(time: ArrayLike, event: ArrayLike, times: ArrayLike) -> pd.DataFrame:
    """Each patient's status at each of ``times``: ``"alive"``, ``"dead"`` or missing.

    A patient censored before a time has no status there, and is not a survivor;
    ``table.isna().sum()`` counts them. One censored exactly at a time is alive.
    The index is that of ``time`` if it is a Series.
    """
    outcome = Outcome.checked(time, event)
    horizons = checked_vector(np.atleast_1d(times), "times")
    table = pd.DataFrame(
        {k: status_words(outcome, horizon) for k, horizon in enumerate(horizons)},
        index=time.index if isinstance(time, pd.Series) else None,
    )
    return table.set_axis(np.atleast_1d(times), axis="columns")
