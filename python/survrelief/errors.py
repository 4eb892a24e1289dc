"""What survrelief raises and warns of, and how its messages list things."""

from collections.abc import Iterable


class DataError(ValueError):
    """The input cannot give a trustworthy answer. The message names the cause and the remedy."""


class FitWarning(UserWarning):
    """A model was fitted, but part of it is degenerate."""


class UnseenLevelWarning(UserWarning):
    """A nominal column holds a level that training never saw; it is treated as missing."""


def missing_extra(job: str, library: str, extra: str) -> DataError:
    return DataError(
        f"{job} needs {library}, which comes with the {extra} extra: pip install"
        f' "survrelief[{extra}]", or ".[{extra}]" in its source folder.'
    )


def listing(items: Iterable[object], limit: int = 5) -> str:
    """Quote the first few items and count the rest."""
    names = [repr(str(item)) for item in items]
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest
