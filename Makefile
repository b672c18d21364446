PYTHON ?= python3
BIN := .venv/bin
export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo test endurance lint

demo: .venv/.product
	$(BIN)/inspkg demo

test: .venv/.tools
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --dist worksteal

# Minutes long, and for Linux: docs/architecture.md has the results.
endurance: .venv/.tools
	$(BIN)/python tests/crashes.py random 1000
	for reader in package delivery receipts invitation; do $(BIN)/python tests/fuzz.py $$reader 5000 || exit; done
	INSPKG_TEST_STORIES=100 $(BIN)/pytest tests/test_model_of_sites.py

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.tools: .venv/.product constraints.txt
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
