"""What survrelief raises and warns of, and how its messages list things."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class DataError(ValueError):
    """The input cannot give a trustworthy answer. The message names the cause and the remedy."""

    problems: list[str]
    """The separate messages, if `Problems` joined several into this one."""


class Caution(UserWarning):
    """A warning whose remedy names an estimator's parameters. The remedy is stored apart from the
    problem, so that a study, whose user cannot set those parameters, can show the problem alone."""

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
    """Show a warning, or add it to the list of the enclosing `collected_warnings`."""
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
        """Record a `DataError` in place of raising it, with ``lead`` before each message."""
        try:
            yield
        except DataError as error:
            messages = getattr(error, "problems", [str(error)])
            self._messages += [lead + message for message in messages]

    def raise_all(self) -> None:
        """Raise one `DataError` with each distinct message, if any were recorded."""
        if messages := list(dict.fromkeys(self._messages)):
            lines = [f"There are {len(messages)} things to mend:", *messages]
            error = DataError("\n- ".join(lines) if len(messages) > 1 else messages[0])
            error.problems = messages
            raise error


def missing_extra(job: str, library: str, extra: str) -> DataError:
    """The error for a ``job`` whose optional dependency is not installed."""
    return DataError(
        f"{job} needs {library}, which comes with the {extra} extra: pip install"
        f' "survrelief[{extra}]", or ".[{extra}]" in its source folder.'
    )


def listing(items: Iterable[object], limit: int = 5) -> str:
    """Quote the first few items and count the rest."""
    names = [repr(str(item)) for item in items]
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest
