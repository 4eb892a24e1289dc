"""Checks on arguments that hold one value per patient."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survrelief.base.errors import DataError, listing
from survrelief.base.types import Flags, Floats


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


def checked_times(values: ArrayLike, name: str, length: int | None = None) -> Floats:
    """One finite time of zero or more per patient."""
    times = checked_vector(values, name, length)
    if times.size and times.min() < 0:
        bad = np.flatnonzero(times < 0)
        raise DataError(
            f"{name} has {len(bad)} negative values (first: row {bad[0]}). "
            "Times must be counted from the start of follow-up."
        )
    return times


def checked_flags(values: ArrayLike, name: str, length: int) -> Flags:
    """One true/false or 0/1 value per patient.

    Other codes are refused, since a cast to boolean would make events of both 1 and 2.
    """
    codes = np.asarray(values)
    if codes.shape != (length,):
        raise DataError(f"{name} has shape {codes.shape}, but there are {length} times.")
    if codes.dtype == bool:
        return codes
    if pd.isna(codes).any() or not ((codes == 0) | (codes == 1)).all():
        raise DataError(
            f"{name} must be true/false or 0/1, but holds {listing(pd.unique(codes))}. "
            f"Say which value is the event, as in `{name} = status == 2`."
        )
    return codes == 1
