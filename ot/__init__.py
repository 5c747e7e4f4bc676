"""Makes `ot.ipot` importable from a checkout. The wheel excludes this file.

POT's package is also named `ot`, and in a checkout this directory would shadow it. If POT is installed, it therefore
replaces this module in `sys.modules`, with this directory appended to its `__path__`.
"""

import importlib.metadata
import importlib.util
import sys


def _load_pot_if_installed() -> None:
    try:
        pot_init_path = str(importlib.metadata.distribution("POT").locate_file("ot/__init__.py"))
    except importlib.metadata.PackageNotFoundError:
        return
    spec = importlib.util.spec_from_file_location(__name__, pot_init_path)
    if spec and spec.loader:
        pot_module = sys.modules[__name__] = importlib.util.module_from_spec(spec)
        pot_module.__path__ += __path__
        spec.loader.exec_module(pot_module)


_load_pot_if_installed()
