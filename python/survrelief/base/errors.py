"""What survrelief raises and warns of, and how its messages list things."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class DataError(ValueError):
    """The input cannot give a trustworthy answer. The message names the cause and the remedy."""

    problems: list[str]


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


class Problems:
    """Gathers several refusals, so that one message can list them all."""

    def __init__(self) -> None:
        self._messages: list[str] = []

    @contextmanager
    def noted(self, lead: str = "") -> Iterator[None]:
        try:
            yield
        except DataError as error:
            self._messages += [lead + own for own in getattr(error, "problems", [str(error)])]

    def raise_all(self) -> None:
        if messages := list(dict.fromkeys(self._messages)):
            lines = [f"There are {len(messages)} things to mend:", *messages]
            error = DataError("\n- ".join(lines) if messages[1:] else messages[0])
            error.problems = messages
            raise error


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
