PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST := $(VENV)-lowest
PYTEST := pytest --numprocesses auto --maxprocesses 4 --dist loadgroup --no-loadscope-reorder

# Installing compiles no bytecode, so what is imported must be cached on first use.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-lowest lint clean

demo: $(VENV)/with-serve
	$(BIN)/nearkin demo

test: $(VENV)/with-test
	OPENBLAS_NUM_THREADS=1 $(BIN)/$(PYTEST)

# The demo and the tests on the oldest version of each dependency that pyproject.toml allows.
test-lowest: $(LOWEST)/installed
	$(LOWEST)/bin/nearkin demo
	OPENBLAS_NUM_THREADS=1 $(LOWEST)/bin/$(PYTEST)

lint: $(VENV)/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

clean:
	rm -rf $(VENV) $(LOWEST) nearkin-demo

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --editable ".[$*]"
	touch $@

$(LOWEST)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable ".[test]"
	touch $@
