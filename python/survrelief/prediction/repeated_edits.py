"""A DataFrame that may have come from ``Cohort.X``, whose columns are converted already."""

import numpy as np
import pandas as pd

from survrelief.base.errors import DataError, listing
from survrelief.readers.cells import is_among
from survrelief.readers.edits import REMEMBERED
from survrelief.readers.frames import Frames
from survrelief.readers.in_memory import PREPARED


def refuse_repeated_edits(X: pd.DataFrame, frames: Frames) -> None:
    """A join drops the mark of ``Cohort.X``, but leaves its genes in single precision. Such a frame
    is asked about, unless it shows that it needs training's edits: by having a column under the
    name of training's file, or by holding a word that is recoded."""
    if not frames.edits or PREPARED in X.attrs or not (X.dtypes == np.float32).any():
        return
    plan = frames.plan.table()
    remembered = set(plan["piece"][plan["source"] == REMEMBERED])
    doubtful = []
    for name, edit in frames.edits.items():
        is_multiplied = f"{name!r} multiplied by" in remembered and edit.factor != 1
        is_recoded = f"{name!r} recoded" in remembered and bool(edit.unclear_codes)
        if is_among(edit.source, [name]) and (is_multiplied or is_recoded):
            doubtful.append(name)
    if doubtful:
        raise DataError(
            f"Training recoded or multiplied {listing(doubtful, 30)}, but this frame may come from"
            " Cohort.X, and be converted already. If it does, copy the attrs of that, which join"
            " and merge drop. If not, give training's recode= or multiply= here too."
        )
