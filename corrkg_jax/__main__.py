"""Runs the `corrkg` command as `python -m corrkg_jax`."""

import sys

from corrkg_jax.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
