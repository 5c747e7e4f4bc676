"""The entry point of `corrkg`. Subcommands import their dependencies only when they run, so that `--help` is fast."""

import argparse
import atexit
import gc
import logging
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from functools import cache
from types import ModuleType

from corrkg_jax import __version__
from corrkg_jax.cli import benchmark, calibrate, decode, evaluate, explain, extract, reproduce, train
from corrkg_jax.errors import InputError, TrainingInterrupted

# Each module defines add_arguments(parser) and run_command(options), and its docstring is the command's help text.
_COMMAND_BY_NAME = {
    command.__name__.rpartition(".")[2]: command
    for command in (decode, extract, explain, train, calibrate, evaluate, reproduce, benchmark)
}
_TRAINING_COMMANDS = (train, reproduce)
_MODEL_COMMANDS = (decode, explain, calibrate, *_TRAINING_COMMANDS)
_INPUT_ERROR_STATUS = 2
_INTERRUPT_STATUS = 128 + signal.SIGINT
_BROKEN_PIPE_STATUS = 141  # 128 + SIGPIPE, which Windows does not define.


def _parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="corrkg", description="Keyphrase generation with CorrKG.")
    parser.add_argument("--version", action="version", version=f"corrkg {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in _COMMAND_BY_NAME.items():
        subparser = subparsers.add_parser(name, help=command.__doc__, description=command.__doc__)
        subparser.set_defaults(command=command)
        command.add_arguments(subparser)
    if arguments and arguments[0] in _COMMAND_BY_NAME:
        # This allows options between positional arguments, which argparse does not support through subparsers.
        return subparsers.choices[arguments[0]].parse_intermixed_args(arguments[1:])
    return parser.parse_args(arguments)


@cache
def _suppress_checkpoint_tracebacks() -> None:
    """Orbax logs each error that it also raises, and a failed save's pending writes report to a closed event loop."""
    for logger_name in ("absl", "asyncio"):
        logging.getLogger(logger_name).setLevel(logging.CRITICAL)
    original_hook = sys.unraisablehook

    def report_unraisable(unraisable: "sys.UnraisableHookArgs") -> None:
        if str(unraisable.exc_value) != "Event loop is closed":
            original_hook(unraisable)

    sys.unraisablehook = report_unraisable


@cache
def _reduce_garbage_collection() -> None:
    """Imports and word lists create many long-lived objects, and scanning them for cycles slows startup and exit."""
    gc.set_threshold(5000, 50, 100)
    atexit.register(gc.freeze)


def _configure_process(command: ModuleType) -> None:
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    if command in _TRAINING_COMMANDS:
        _suppress_checkpoint_tracebacks()
    if command in _MODEL_COMMANDS:
        from corrkg_jax.runtime.memory import enable_heap_reuse

        enable_heap_reuse()


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, or else in `sys.argv`, and return its exit status."""
    _reduce_garbage_collection()
    options = _parse_arguments(sys.argv[1:] if arguments is None else arguments)
    _configure_process(options.command)
    try:
        from corrkg_jax.cli.console import use_console

        with use_console(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)
            options.command.run_command(options)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes stdout again at exit.
        return _BROKEN_PIPE_STATUS
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return _INPUT_ERROR_STATUS
    except TrainingInterrupted as interruption:
        print(interruption, file=sys.stderr)
        return interruption.exit_status
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return _INTERRUPT_STATUS
    return 0
