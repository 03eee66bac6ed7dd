PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Two single-threaded workers are faster on small tensors than one worker with two threads.
# Keeping freed memory spares the joint tests a quarter of their time in page faults.
PYTEST := OMP_NUM_THREADS=1 MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=2000000000 $(BIN)/pytest -n 2
LOWEST := $(VENV)-lowest
# What leans most on other libraries: reading, saving, reports, TensorBoard, configs and workers.
LOWEST_TESTS := tests/data tests/monitor tests/test_formats.py tests/app/test_config.py \
	tests/app/test_sweep.py tests/fitting/test_keeping.py tests/results/test_storage.py \
	tests/results/test_new_tables.py tests/results/test_report.py

.PHONY: demo test test-slow test-lowest lint

demo: $(VENV)/installed
	$(BIN)/python experiments/demo.py

test: $(VENV)/installed
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/installed
	$(PYTEST) -m slow

test-lowest: $(LOWEST)/installed
	OMP_NUM_THREADS=1 $(LOWEST)/bin/pytest -n 2 -m "not slow" $(LOWEST_TESTS)

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

$(LOWEST)/installed: pyproject.toml constraints.txt .ci/lowest.py
	$(PYTHON) -m venv $(LOWEST)
	$(PYTHON) .ci/lowest.py > $(LOWEST)/pins.txt
	$(LOWEST)/bin/pip install --quiet --no-compile --constraint constraints.txt \
		--constraint $(LOWEST)/pins.txt --editable ".[test]"
	touch $@
