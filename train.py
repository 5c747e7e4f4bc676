"""Forwards its arguments to `corrkg train`."""

import sys

from corrkg_jax.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
