"""Right-censored outcomes: building, checking and censoring them."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survrelief._types import Array, Flags, Floats
from survrelief.errors import DataError, listing


class Surv:
    """Builds the structured array ``y`` that survival estimators take, as scikit-survival's
    does."""

    @staticmethod
    def from_arrays(
        event: ArrayLike,
        time: ArrayLike,
        name_event: str | None = None,
        name_time: str | None = None,
    ) -> Array:
        """Check and join event flags (true/false or 0/1) and times (zero or more)."""
        times, events = checked_outcome(time, event)
        event_field, time_field = name_event or "event", name_time or "time"
        y = np.empty(len(times), dtype=[(event_field, bool), (time_field, float)])
        y[event_field], y[time_field] = events, times
        return y

    @staticmethod
    def from_dataframe(event: str, time: str, data: pd.DataFrame) -> Array:
        """The same, from two columns of a DataFrame."""
        return Surv.from_arrays(data[event], data[time], str(event), str(time))


def checked_vector(values: ArrayLike, name: str, length: int | None = None) -> Floats:
    """One finite number per patient."""
    if np.asarray(values).dtype.kind in "mMc":
        raise DataError(f"{name} must hold plain numbers, not dates, durations or complex numbers.")
    try:
        vector = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must hold one number per patient: {error}.") from None
    if vector.ndim != 1 or length not in (None, len(vector)):
        expected = "" if length is None else f" ({length})"
        raise DataError(
            f"{name} must hold one number per patient{expected}, not shape {vector.shape}."
        )
    if not np.isfinite(vector).all():
        bad = np.flatnonzero(~np.isfinite(vector))
        raise DataError(f"{name} has {len(bad)} missing or infinite values (first: row {bad[0]}).")
    return vector


def checked_outcome(time: ArrayLike, event: ArrayLike) -> tuple[Floats, Flags]:
    """Times and event flags as arrays. Event codes are never cast to boolean."""
    times = checked_vector(time, "time")
    if times.size and times.min() < 0:
        bad = np.flatnonzero(times < 0)
        raise DataError(
            f"time has {len(bad)} negative values (first: row {bad[0]}). "
            "Times must be counted from the start of follow-up."
        )
    codes = np.asarray(event)
    if codes.shape != times.shape:
        raise DataError(f"event has shape {codes.shape}, but there are {len(times)} times.")
    if codes.dtype == bool:
        return times, codes
    is_flag = not pd.isna(codes).any() and ((codes == 0) | (codes == 1)).all()
    if not is_flag:
        raise DataError(
            f"event must be true/false or 0/1, but holds {listing(pd.unique(codes))}. "
            "Say which value is the event, as in `event = status == 2`."
        )
    return times, codes == 1


def split_outcome(y: Any, n_rows: int | None = None) -> tuple[Floats, Flags]:
    """The times and event flags of a survival ``y``."""
    if y is None:
        raise DataError("This estimator requires y to be passed, but the target y is None.")
    y = np.asarray(y)
    fields = list(y.dtype.names or ())
    if len(fields) != 2:
        raise DataError(
            "y must be a structured array of an event flag and a time: build it with "
            "Surv.from_arrays(event, time). Start/stop outcomes are not supported."
        )
    if y[fields[1]].dtype == bool and y[fields[0]].dtype != bool:
        raise DataError("y has its time first. Build it with Surv.from_arrays(event, time).")
    if n_rows not in (None, len(y)):
        raise DataError(f"X has {n_rows} rows, but y has {len(y)}.")
    return checked_outcome(y[fields[1]], y[fields[0]])


def training_outcome(y: Any, n_rows: int) -> tuple[Floats, Flags]:
    """As `split_outcome`, for fitting, which needs an event."""
    time, event = split_outcome(y, n_rows)
    if not event.any():
        raise DataError(f"All {n_rows} samples are censored, so there is nothing to learn from.")
    return time, event


def censored_at(time: Floats, event: Flags, horizon: float) -> tuple[Floats, Flags]:
    """The outcome as it was known at the horizon. An event at the horizon itself counts."""
    return np.minimum(time, horizon), event & (time <= horizon)


def status_at(time: Floats, event: Flags, horizon: float) -> Floats:
    """1 for an event by the horizon, 0 if known to be free of it then, NaN if censored earlier."""
    return np.where(event & (time <= horizon), 1.0, np.where(time >= horizon, 0.0, np.nan))


def censoring_table(time: ArrayLike, event: ArrayLike, times: ArrayLike) -> pd.DataFrame:
    """Each patient's status at each of ``times``: ``"alive"``, ``"dead"`` or missing.

    A patient censored before a time has no status there, and is not a survivor;
    ``table.isna().sum()`` counts them. One censored exactly at a time is alive.
    The index is that of ``time`` if it is a Series.
    """
    follow_up, events = checked_outcome(time, event)
    horizons = checked_vector(np.atleast_1d(times), "times")
    codes = [np.nan_to_num(status_at(follow_up, events, h), nan=-1).astype(int) for h in horizons]
    table = pd.DataFrame(
        {k: pd.Categorical.from_codes(code, ["alive", "dead"]) for k, code in enumerate(codes)},
        index=time.index if isinstance(time, pd.Series) else None,
    )
    return table.set_axis(np.atleast_1d(times), axis="columns")
