PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test e2e lint site bench schemas docs check-install install

demo: install
	$(BIN)/certify demo

test: install
	$(BIN)/pytest -q -n auto --dist worksteal --ignore tests/e2e

e2e: install
	$(BIN)/pytest -q -n auto --dist worksteal tests/e2e

site: install
	$(BIN)/mkdocs build --strict --site-dir build/site

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.bad_rows
	$(BIN)/python -m benchmarks.generating
	$(BIN)/python -m benchmarks.chat_calls
	$(BIN)/python -m benchmarks.error_rates
	$(BIN)/python -m benchmarks.mean_bounds
	$(BIN)/python -m benchmarks.time_series
	$(BIN)/python -m benchmarks.series_in_use
	$(BIN)/python -m benchmarks.summary_rows
	$(BIN)/python -m benchmarks.figure_bounds
	$(BIN)/python -m benchmarks.regression
	$(BIN)/python -m benchmarks.planning
	$(BIN)/python -m benchmarks.comparing
	$(BIN)/python -m benchmarks.monitoring
	$(BIN)/python -m benchmarks.drift
	$(BIN)/python -m benchmarks.monitor_calls
	$(BIN)/python -m benchmarks.diagnosing
	$(BIN)/python -m benchmarks.explanations
	$(BIN)/python -m benchmarks.few_labels
	$(BIN)/python -m benchmarks.judged_outcomes
	$(BIN)/python -m benchmarks.judges
	$(BIN)/python -m benchmarks.auditor
	$(BIN)/python -m benchmarks.listed_faults
	$(BIN)/python -m benchmarks.review_latency
	$(BIN)/python -m benchmarks.reviewing

schemas: install
	for kind in $(basename $(notdir $(wildcard schemas/*.json))); do \
		$(BIN)/certify schema $$kind > schemas/$$kind.json || exit 1; done

docs: install
	$(BIN)/python docs/write_specs.py > docs/specs.md

check-install:
	$(PYTHON) .ci/check-install

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	$(BIN)/python -m compileall -q certify
	touch $@
