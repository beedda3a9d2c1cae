PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint benchmark

demo: .venv/.base
	$(BIN)/querybag demo

test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.benchmarks
	$(BIN)/python -m benchmarks $(DATA)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev .venv/.benchmarks: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
