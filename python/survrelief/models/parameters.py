"""Checks shared by the estimators' parameters."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from survrelief.base.types import Seed

_LARGEST_COUNT = 2**31 - 1
"""The core holds counts in 32 bits. A larger limit has the same effect as this one."""


def whole_number(value: Any, name: str, minimum: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    return min(int(value), _LARGEST_COUNT)


def require_flag(value: Any, name: str) -> None:
    """Text such as ``"False"`` would otherwise count as true."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")


def count_or_share(value: Any, name: str, total: int, minimum: int, round_up: bool = False) -> int:
    """A count, given as itself or as a float share of ``total``."""
    if isinstance(value, Integral) or not isinstance(value, Real):
        return whole_number(value, name, minimum)
    if not 0 < float(value) <= 1:
        raise ValueError(f"{name} must be a whole number or a share in (0, 1], not {value!r}.")
    return max(minimum, (math.ceil if round_up else math.floor)(float(value) * total))


def native_seed(random_state: Seed) -> int:
    """A seed for the core, drawn from a ``random_state`` as scikit-learn understands it."""
    return int(check_random_state(random_state).randint(2**63 - 1, dtype=np.int64))


def is_efron(ties: Any) -> bool:
    if ties not in ("efron", "breslow"):
        raise ValueError(f"ties must be 'efron' or 'breslow', not {ties!r}.")
    return bool(ties == "efron")
