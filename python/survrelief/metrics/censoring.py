"""The censoring distribution G, whose inverse weights the patients still observed."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from survrelief._types import Flags, Floats


@dataclass(frozen=True)
class CensoringCurve:
    """The Kaplan-Meier estimate of staying uncensored. At a shared time, events leave first."""

    times: Floats
    remaining: Floats

    @classmethod
    def fit(cls, time: Floats, event: Flags) -> Self:
        times, n_censored = np.unique(time[~event], return_counts=True)
        n_later = len(time) - np.searchsorted(np.sort(time), times, side="right")
        return cls(times, np.concatenate([[1.0], np.cumprod(n_later / (n_later + n_censored))]))

    def before(self, time: ArrayLike) -> Floats:
        """G(t-), which is positive at every time that the fitted patients reached."""
        return self.remaining[np.searchsorted(self.times, np.asarray(time), side="left")]
