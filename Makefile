PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OUTSIDE_CLIENTS := $(VENV)/outside-clients
# The tests run on the CPU. Pin another torch with `make test TORCH=torch==…`.
TORCH ?= torch==2.13.0

export BENTOML_DO_NOT_TRACK := true
export ORT_DISABLE_TELEMETRY := 1
export RAY_USAGE_STATS_ENABLED := 0
# Compiling only the modules that get imported halves the install, but then their bytecode must be kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint

run: $(VENV)/.installed  ## Install, and serve on http://127.0.0.1:3000. ARGS go to `whyword serve`.
	$(BIN)/whyword serve $(ARGS)

test: $(VENV)/.installed-dev $(OUTSIDE_CLIENTS)/.installed  ## Install everything, and run the tests. ARGS go to pytest, in the place of its usual options.
	$(BIN)/pytest $(or $(ARGS),-n 2 --dist loadfile -rs)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "whyword needs Python 3.11 or later; set PYTHON")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --no-compile "$(TORCH)" --editable ".[train,ray,load,dev]"
	touch $@ $(VENV)/.installed

$(OUTSIDE_CLIENTS)/.installed: tests/service/skins/outside_clients.txt | $(BIN)/python
	$(PYTHON) -m venv $(OUTSIDE_CLIENTS)
	$(OUTSIDE_CLIENTS)/bin/pip install --no-compile --requirement $<
	touch $@
