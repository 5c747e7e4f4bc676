"""Messages and progress bars on standard error, and tables on standard output. Text is never parsed as markup."""

import logging
import sys
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from functools import partial
from typing import Self

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from rich.table import Column, Table
from rich.text import Text

from corrkg_jax.progress import use_progress_factory

_LOG_INTERVAL_SECONDS = 15
_RATE_WINDOW_SECONDS = 120
_BAR_WIDTH = 12


def _replace_unprintable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def print_message(message: str) -> None:
    """Print one line to the current `sys.stderr`, which a live progress bar redirects to the area above itself."""
    print(_replace_unprintable(message), file=sys.stderr)


class _ConsoleHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print_message(prefix + record.getMessage())


class ConsoleProgressBar:
    """A live bar if `is_live` and standard error is a terminal. Otherwise it prints a status line periodically."""

    def __init__(
        self, label: str, total: int, completed_count: int = 0, documents_per_step: float = 1, is_live: bool = True
    ) -> None:
        console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._is_live = is_live and console.is_terminal
        self._progress = Progress(
            TextColumn(label),
            BarColumn(_BAR_WIDTH),
            MofNCompleteColumn(),
            TextColumn("{task.description}", markup=False),
            console=console,
            disable=not self._is_live,
            redirect_stdout=False,
        )
        self._task_id = self._progress.add_task("compiling", total=total, completed=completed_count)
        self._label = label
        self._total = total
        self._completed_count = completed_count
        self._documents_per_step = documents_per_step
        self._samples: deque[tuple[float, int]] = deque()
        self._last_log_time = time.monotonic()

    def __enter__(self) -> Self:
        if self._is_live:
            self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_live:
            self._progress.stop()

    def advance(self) -> None:
        self.update(self._completed_count + 1)

    def update(self, completed_count: int, status: str = "") -> None:
        current_time = time.monotonic()
        self._completed_count = completed_count
        self._samples.append((current_time, completed_count))
        while len(self._samples) > 2 and current_time - self._samples[0][0] > _RATE_WINDOW_SECONDS:
            self._samples.popleft()
        description = (status + self._format_rate()).strip()
        self._progress.update(self._task_id, completed=completed_count, description=description)
        if not self._is_live and current_time - self._last_log_time > _LOG_INTERVAL_SECONDS:
            self._last_log_time = current_time
            print_message(f"{self._label} {completed_count}/{self._total}  {description}")

    def _format_rate(self) -> str:
        """Format the rate and the remaining time. Samples start at the first update, so compilation is excluded."""
        start_time, start_count = self._samples[0]
        end_time, end_count = self._samples[-1]
        if end_time - start_time <= 1 or end_count <= start_count:
            return ""
        steps_per_second = (end_count - start_count) / (end_time - start_time)
        remaining_time = timedelta(seconds=round((self._total - end_count) / steps_per_second))
        rate = f"  {steps_per_second * self._documents_per_step:.1f} doc/s" if self._documents_per_step else ""
        return f"{rate}  {remaining_time} left"


def use_console_progress(is_live: bool = True) -> AbstractContextManager[None]:
    """Return a context in which `track_progress` creates a `ConsoleProgressBar`."""
    return use_progress_factory(partial(ConsoleProgressBar, is_live=is_live))


@contextmanager
def use_console(is_live: bool = True) -> Iterator[None]:
    """Print the package's log records of level INFO and above, and its progress bars, to standard error."""
    logger = logging.getLogger("corrkg_jax")
    handler = _ConsoleHandler(logging.INFO)
    original_level, original_propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # absl adds a root handler, which would print every record a second time.
    try:
        with use_console_progress(is_live):
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(original_level)
        logger.propagate = original_propagate


def _escape_text(text: str) -> Text:
    """Return `text` as a literal that standard output can encode."""
    encoding = sys.stdout.encoding
    return Text(_replace_unprintable(text).encode(encoding, "backslashreplace").decode(encoding))


def print_table(title: str, column_names: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table whose first column is left-aligned and whose other columns are right-aligned."""
    columns = [
        Column(name, justify="right" if index else "left", overflow="fold") for index, name in enumerate(column_names)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(_escape_text, row))
    console = Console()
    console.print(_escape_text(title), style="bold")
    console.print(table)
    console.print()
