"""Whether a cohort's gaps and unseen values cripple its clinical model.

Genes that only echo the clinical variables then seem to add what those have lost, so such a cohort
gives no gain.
"""

from collections.abc import Mapping

from survrelief.base.errors import listing

_MOST_LOST = 0.1
"""Of the variance of the clinical model's terms. Losing so much costs about 0.005 in C."""
_UNKNOWN_SHARE = 0.5
"""For each column of a model that did not keep their shares. It errs towards withholding."""


def why_crippled(
    losses: Mapping[str, float],
    training_losses: Mapping[str, float],
    shares: Mapping[str, float] | None,
) -> str | None:
    """A sentence that says why no gain can be given; None if one can.

    The losses are each column's share of unusable values, here and in training. A column counts by
    its share of the clinical model, times the part of training's usable values that is lost here.
    """
    lost = {}
    for name, loss in losses.items():
        usable = 1 - training_losses.get(name, 0)
        further = min(max(loss - (1 - usable), 0) / usable, 1) if usable > 0 else 0
        lost[name] = further * (_UNKNOWN_SHARE if shares is None else shares.get(name, 0))
    if sum(lost.values()) <= _MOST_LOST:
        return None
    worst = [name for name in sorted(lost, key=lost.__getitem__, reverse=True) if lost[name] > 0.01]
    return (
        f"Too many of its values of {listing(worst)} are missing, or unlike any in training. That"
        " cripples the clinical model, and the genes would be credited with making up for it."
    )
