PYTHON ?= python3
BIN := .venv/bin

# The tests' processes share the cores already, and those that they start should not compile the package again.
PYTEST := OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n auto --maxprocesses 4

.PHONY: demo test test-integration lint bench docs

demo: .venv/installed
	$(BIN)/reportgen run configs/digits-nine.yaml

test: .venv/installed-dev
	$(PYTEST) --dist worksteal -m 'not integration'

# By file, so that each browser and server starts once.
test-integration: .venv/installed-dev
	$(PYTEST) --dist loadfile -m integration

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ONLY)

docs: .venv/installed-dev
	$(BIN)/python docs/generate.py
	$(BIN)/mkdocs build

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch .venv/installed $@
