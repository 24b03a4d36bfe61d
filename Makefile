# Every target does its own set-up. ARGS passes flags on: make demo ARGS=--once
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# The tests on Airflow mostly wait, so three at once suit even two cores.
PARALLEL ?= --numprocesses 3 --dist loadgroup
export UV = $(abspath $(BIN)/uv)

.PHONY: demo test lint bench soak lock check-install test-oldest test-newest programs

demo: $(VENV)/.demo
	@exec $(BIN)/airflow-queues demo --home .demo $(ARGS)

test: lint programs
	$(BIN)/pytest $(PARALLEL) $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks $(ARGS)

soak: $(VENV)/.dev programs
	$(BIN)/python -m tests.faults.soak $(ARGS)

# Keeps the pinned versions where it can. ARGS=--upgrade moves them.
COMPILE = $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate --extra demo
lock: $(BIN)/uv
	$(COMPILE) --group test --group bench --output-file requirements/dev.txt $(ARGS)
	$(COMPILE) --constraint requirements/dev.txt --output-file requirements/demo.txt

check-install: $(BIN)/uv
	@PYTHON=$(abspath $(BIN)/python) scripts/check-install.sh

test-oldest test-newest: test-%: $(BIN)/uv programs
	@scripts/test-versions.sh $* $(PARALLEL) $(ARGS)

programs:
	@scripts/install-programs.sh chromium redis-server pgbouncer sudo

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

# uv is faster where it is installed already; pip knows the machine's package index everywhere else.
INSTALL = $(if $(shell command -v uv),uv pip install --compile-bytecode --python $(BIN)/python,$(BIN)/python -m pip install) --quiet

$(VENV)/.demo $(VENV)/.dev: $(VENV)/.%: requirements/%.txt pyproject.toml | $(BIN)/python
	@echo "Installing $< into $(VENV)"
	@$(INSTALL) --no-deps --requirement $< --editable .
	@touch $@

$(BIN)/uv: | $(BIN)/python
	$(INSTALL) uv
