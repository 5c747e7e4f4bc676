"""Deferred handling of SIGINT and SIGTERM, so that training can save a checkpoint before it stops."""

import signal
import threading
from typing import Self


class StopSignalHandler:
    """Inside this context, SIGINT and SIGTERM only set `signal_number`. A second SIGINT raises KeyboardInterrupt."""

    def __init__(self) -> None:
        self.signal_number = 0

    @property
    def is_stop_requested(self) -> bool:
        return self.signal_number != 0

    def __enter__(self) -> Self:
        is_main_thread = threading.current_thread() is threading.main_thread()
        self._original_handlers = {
            signal_number: signal.signal(signal_number, self._handle_signal)
            for signal_number in (signal.SIGINT, signal.SIGTERM)
            # getsignal returns None for a handler that C code installed, which could not be restored.
            if is_main_thread and signal.getsignal(signal_number) is not None
        }
        return self

    def __exit__(self, *_: object) -> None:
        for signal_number, handler in self._original_handlers.items():
            signal.signal(signal_number, handler)

    def _handle_signal(self, signal_number: int, _: object) -> None:
        if self.is_stop_requested and signal_number == signal.SIGINT:
            raise KeyboardInterrupt
        self.signal_number = signal_number
