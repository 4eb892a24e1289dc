"""What survrelief raises and warns of, and how its messages list things."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class DataError(ValueError):
    """The input cannot give a trustworthy answer. The message names the cause and the remedy."""


class Caution(UserWarning):
    """A problem, and apart from it a remedy in terms of an estimator's parameters."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(problem, remedy)
        self.problem = problem
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.problem} {self.remedy}".strip()


class FitWarning(Caution):
    """A model was fitted, but part of it is degenerate."""


class UnseenLevelWarning(Caution):
    """A nominal column holds a level that training never saw; it is treated as missing."""


_COLLECTED: ContextVar[list[Caution] | None] = ContextVar("collected", default=None)


def warn(caution: Caution, stacklevel: int) -> None:
    collected = _COLLECTED.get()
    if collected is None:
        warnings.warn(caution, stacklevel=stacklevel + 1)
    else:
        collected.append(caution)


@contextmanager
def collected_warnings() -> Iterator[list[Caution]]:
    """Lists this thread's warnings in place of showing them. Unlike Python's filters, it leaves
    other threads alone."""
    collected: list[Caution] = []
    token = _COLLECTED.set(collected)
    try:
        yield collected
    finally:
        _COLLECTED.reset(token)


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
