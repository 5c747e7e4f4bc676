"""Temporary overrides of process-wide settings, so that the calling program's settings are preserved."""

import logging
from collections.abc import Callable
from threading import Lock
from typing import Any


class TemporaryOverride:
    """A thread-safe context manager that sets a setting to `value`. The last thread to exit restores it."""

    def __init__(self, get_value: Callable[[], Any], set_value: Callable[[Any], Any], value: Any) -> None:
        self._get_value = get_value
        self._set_value = set_value
        self._value = value
        self._lock = Lock()
        self._reference_count = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._reference_count:
                self._original_value = self._get_value()
                self._set_value(self._value)
            self._reference_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._reference_count -= 1
            if not self._reference_count:
                self._set_value(self._original_value)


def silence_logger(name: str) -> TemporaryOverride:
    """Return a context in which the logger `name` emits only critical records."""
    logger = logging.getLogger(name)
    return TemporaryOverride(lambda: logger.level, logger.setLevel, logging.CRITICAL)
