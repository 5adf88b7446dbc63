PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint benchmarks reference check-install check-kills

demo: .venv/.installed
	$(BIN)/python train.py out=runs/demo overwrite=true

test: .venv/.installed
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmarks: .venv/.installed
	$(BIN)/python -m benchmarks.suite

reference: .venv/.installed
	$(BIN)/python -m docs.make_reference

check-install: .venv/.installed
	bash tests/check_install.sh $(BIN)/python

check-kills: .venv/.installed
	$(BIN)/python -m benchmarks.kills

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
