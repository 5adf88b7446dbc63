PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmarks check-install check-kills

demo: .venv/.installed
	$(BIN)/python train.py experiment=demo out=runs/demo overwrite=true

test: .venv/.installed
	$(BIN)/python -m pytest

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: .venv/.installed
	for name in mds trajectories proposals chi2 detectors; do $(BIN)/python -m benchmarks.$$name || exit; done

check-install: .venv/.installed
	bash tests/check_install.sh $(BIN)/python

check-kills: .venv/.installed
	$(BIN)/python -m benchmarks.kills

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
