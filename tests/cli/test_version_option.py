"""`corrkg --version`."""

import pytest

import corrkg_jax


def test_version_option_prints_package_version(capsys, run_cli):
    with pytest.raises(SystemExit):
        run_cli("--version")
    assert capsys.readouterr().out == f"corrkg {corrkg_jax.__version__}\n"
