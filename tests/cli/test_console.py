"""The logging handler and the progress bars that commands install."""

import logging

from corrkg_jax.cli import console
from corrkg_jax.progress import track_progress

logger = logging.getLogger("corrkg_jax.test_console")


def test_console_prints_info_and_warnings_as_printable_lines(capsys):
    with console.use_console():
        logger.debug("Hidden.")
        logger.info("100% \x1b[1mread.")
        logger.warning("two\nlines")
    assert capsys.readouterr() == ("", "100%  [1mread.\nwarning: two lines\n")


def test_command_restores_logger_state(run_cli):
    package_logger = logging.getLogger("corrkg_jax")
    expected = package_logger.level, package_logger.propagate, list(package_logger.handlers)
    assert run_cli("extract", "missing.txt")[0] == 2
    assert (package_logger.level, package_logger.propagate, package_logger.handlers) == expected


def test_progress_is_printed_only_inside_console_context(capsys, monkeypatch):
    monkeypatch.setattr(console, "_LOG_INTERVAL_SECONDS", -1)
    with console.use_console(is_live=False), track_progress("Decoding", 5, completed_count=2) as progress_bar:
        progress_bar.advance()
    with track_progress("Decoding", 5) as progress_bar:
        progress_bar.advance()
    assert capsys.readouterr().err.split() == ["Decoding", "3/5"]
