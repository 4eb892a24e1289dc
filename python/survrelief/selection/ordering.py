"""From weights to a list of the best."""

import numpy as np

from survrelief.base.types import Floats, Indices


def best_first(weights: Floats, length: int) -> Indices:
    """The places of the ``length`` largest weights, largest first; ties go to the earlier one."""
    contenders = np.arange(len(weights))
    if length < len(weights):
        # Sorting is vectorised, and unlike partitioning it stays quick when most weights tie.
        contenders = np.flatnonzero(weights >= np.sort(weights)[-length])
    return contenders[np.argsort(-weights[contenders], kind="stable")[:length]]
