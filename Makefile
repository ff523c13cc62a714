PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PARALLEL ?= --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

# The tests start Backtrail about a hundred times, and without cached bytecode each start compiles every library again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-pages test-servers test-cluster benchmark lint lock

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.lock uv
	$(BIN)/uv pip install --python $(BIN)/python --constraint requirements.lock --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/backtrail serve --demo --data-dir backtrail-data

# One worker more than the cores, since a fifth of a worker's time goes to waiting for the disk or a server.
test: export PYTEST_XDIST_AUTO_NUM_WORKERS ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)
test: $(INSTALLED)
	$(BIN)/pytest $(PARALLEL) --ignore tests/browser

# Follows users' tasks in Chromium, and checks every kind of page for accessibility and for its width on a phone.
test-pages: $(INSTALLED)
	$(BIN)/pytest $(PARALLEL) tests/browser

# Needs PostgreSQL's and Redis's programs. Leaves out the tests that touch no store, and those in a browser.
test-servers: $(INSTALLED)
	$(BIN)/python -m tests.support.services $(BIN)/pytest $(PARALLEL) -m stores --ignore tests/browser

# The same tests, less those that start processes, through Distributed tables.
test-cluster: export TEST_CLICKHOUSE_CLUSTER ?= lone
test-cluster: $(INSTALLED)
	$(BIN)/python -m tests.support.services $(BIN)/pytest $(PARALLEL) -m 'stores and not processes'

benchmark: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

lock:
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --no-header --no-annotate --quiet --output-file requirements.lock
