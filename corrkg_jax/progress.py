"""Progress bars for long-running work. Library calls show none; the command line installs a factory that does."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Protocol


class ProgressBar(Protocol):
    def advance(self) -> None:
        """Add one to the number of completed steps."""

    def update(self, completed_count: int, status: str = "") -> None:
        """Set the number of completed steps, and the text shown beside the bar."""


class _NullProgressBar:
    def advance(self) -> None:
        pass

    def update(self, completed_count: int, status: str = "") -> None:
        pass


ProgressFactory = Callable[[str, int, int, float], AbstractContextManager[ProgressBar]]
"""A function with the signature of `track_progress`."""

_progress_factory: ContextVar[ProgressFactory | None] = ContextVar("progress_factory", default=None)


@contextmanager
def use_progress_factory(factory: ProgressFactory | None) -> Iterator[None]:
    """Make `track_progress` create its bars with `factory` inside this context. None hides them."""
    token = _progress_factory.set(factory)
    try:
        yield
    finally:
        _progress_factory.reset(token)


def track_progress(
    label: str, total: int, completed_count: int = 0, documents_per_step: float = 1
) -> AbstractContextManager[ProgressBar]:
    """Return a bar of `total` steps. `documents_per_step` converts its rate to documents per second."""
    factory = _progress_factory.get()
    if factory is None:
        return nullcontext(_NullProgressBar())
    return factory(label, total, completed_count, documents_per_step)
