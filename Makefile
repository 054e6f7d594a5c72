# Every target sets up its own virtual environment. `make VENV=path` uses one that exists.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/pip install --quiet --no-build-isolation --config-settings editable_mode=compat -e
NATIVE = $(shell git ls-files '*.h' '*.hpp' '*.cpp' '*.inl' '*.cu' '*.cuh')
CYTHON = $(shell git ls-files '*.pyx' '*.pxd' '*.pxi')
COMPILED = $(subst /,.,$(basename $(shell git ls-files '*.pyi')))

export ORT_DISABLE_TELEMETRY = 1

.PHONY: build demo test lint format docs figures

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet "setuptools>=77" "Cython>=3.1" "numpy>=2.0"
	$(INSTALL) .
	touch $@

$(VENV)/tools: $(VENV)/installed
	$(INSTALL) ".[test,lint]"
	$(BIN)/pip install --quiet --no-deps ngboost  # whose dependency lifelines would hold pandas at 2
	touch $@

$(VENV)/docs-tools: $(VENV)/installed
	$(INSTALL) ".[docs]"
	touch $@

$(VENV)/peers: $(VENV)/installed
	$(INSTALL) ".[bench,test]"
	touch $@

build: $(VENV)/installed
	$(BIN)/python setup.py --quiet build_ext --inplace

# The demo's peers download while ortcy compiles.
demo: $(BIN)/python
	$(BIN)/pip install --quiet "setuptools>=77" "Cython>=3.1" "numpy>=2.0"
	$(BIN)/pip install --quiet --no-compile onnxruntime pandas "scikit-learn<1.10" skl2onnx & \
	  $(BIN)/python setup.py --quiet build_ext --inplace && wait $$!
	PYTHONPATH=. $(BIN)/python examples/demo.py

# The tests of a file stay together and in order, for they share fixtures and random generators.
test: $(VENV)/tools build
	$(BIN)/python -m pytest -q -n logical --maxprocesses 8 --dist loadfile

lint: $(VENV)/tools build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint $(CYTHON)
	$(BIN)/clang-format --dry-run --Werror $(NATIVE)
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --allowlist .ci/stubtest-allowlist --mypy-config-file pyproject.toml $(COMPILED)

format: $(VENV)/tools
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(NATIVE)

# The reference takes its docstrings from the compiled modules.
docs: $(VENV)/docs-tools build
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

figures: $(VENV)/peers build
	$(BIN)/python benchmarks/figures.py
