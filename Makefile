# The first Python on the PATH that is 3.11, 3.12 or 3.13. `make PYTHON=...` names another.
IS_SUPPORTED := import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))
PYTHON ?= $(shell for name in python3 python python3.13 python3.12 python3.11; do \
	$$name -c '$(IS_SUPPORTED)' 2>/dev/null && echo $$name && break; done)
VENV ?= .venv
BIN := $(VENV)/bin
# `make UV=uv` installs with uv, which is faster than pip but ignores pip's configuration.
INSTALL = $(if $(UV),$(UV) pip install --python $(BIN)/python pip,$(BIN)/python -m pip install --no-compile)
# The number of test processes. With 0, the tests run in pytest's own process.
WORKERS ?= 2
PYTEST = $(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder

# Compiling each module on first import is faster than compiling all of them on install.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo lint test test-tiny test-pretrained test-quick test-jax

setup: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	$(or $(PYTHON),$(error Python 3.11, 3.12 or 3.13 is needed. Name one with PYTHON=/path/to/python)) \
		-m venv $(if $(UV),--without-pip) $(VENV)
	$(INSTALL) --quiet --editable ".[dev]"
	touch $@

demo: setup
	$(BIN)/python decode.py examples/valid.jsonl --table

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --cache-dir $(VENV)/mypy-cache
	$(BIN)/lint-imports --no-cache

test: setup
	$(MAKE) --no-print-directory --jobs lint test-tiny test-pretrained

test-tiny: setup
	$(PYTEST) --ignore tests/pretrained

# XLA reads its flags once per process, and those for the tiny models would make real models compile more slowly.
test-pretrained: setup
	JAX_NUM_CPU_DEVICES=1 $(BIN)/pytest --optimised tests/pretrained

test-quick: setup
	CORRKG_TEST_CACHE=$(abspath $(VENV))/jax-cache $(PYTEST) -m "not slow"

test-jax: setup
	$(PYTEST) -m jax
