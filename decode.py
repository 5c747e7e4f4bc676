"""Forwards its arguments to `corrkg decode`."""

import sys

from corrkg_jax.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["decode", *sys.argv[1:]]))
