# Needs only Python 3.11 or later. Everything is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin
BATCH := tests/workflows/batch
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt

.PHONY: demo docs test test-quick test-slow test-lowest test-slurm test-sge test-kubernetes test-tools lint kernels bench

demo: $(BIN)/uv
	$(INSTALL) -e .
	mkdir -p demo
	$(BIN)/franchise fit ramachandran examples/angles.csv.gz -o demo/rama.nc --overwrite
	$(BIN)/franchise show demo/rama.nc
	$(BIN)/python examples/draw_densities.py demo/rama.nc demo/rama.png

# The manual as a searchable site, with a reference made from the code. Any warning is an error.
docs: $(BIN)/uv
	$(INSTALL) -e ".[docs]"
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs/site . build/site
	@echo "Open build/site/index.html"

test-quick test-slow test-lowest test-slurm test-sge test-kubernetes: export OPENBLAS_NUM_THREADS = 1

test: lint test-quick

test-quick: kernels
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder -m "not slow"

test-slow: kernels
	$(BIN)/pytest -m slow

# In an environment of its own, with the oldest libraries that pyproject.toml allows.
test-lowest: LOWEST = $(BIN)/uv pip install --quiet --python .venv/lowest --compile-bytecode
test-lowest: $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(LOWEST) --resolution lowest-direct -e ".[all]"
	$(LOWEST) -e ".[test]"
	.venv/lowest/bin/pytest -n 2 --dist loadfile -m "not slow"

lint: test-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Or every process that the tests start would compile the main job's at the same time.
kernels: test-tools
	$(BIN)/pytest -q -p no:cacheprovider tests/test_docs.py -k README

# Each fails if its scheduler is missing. Its script, tests/with-NAME, names the packages.
test-slurm: ALSO = 'tests/test_tutorials.py::test_the_grid_runs_on_slurm'
test-slurm test-sge: test-%: kernels
	tests/with-$* $(BIN)/pytest -p no:cacheprovider $(BATCH)/test_schedulers.py $(BATCH)/test_$*.py $(ALSO)

# The operator has an environment of its own, as it has an image of its own on a real cluster.
test-kubernetes: kernels
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv/operator
	$(BIN)/uv pip install --quiet --python .venv/operator dask-kubernetes==2026.3.0
	PATH="$$PATH:$(CURDIR)/.venv/operator/bin" \
	  tests/with-kubernetes $(BIN)/pytest -p no:cacheprovider $(BATCH)/test_kubernetes.py

test-tools: $(BIN)/uv
	$(INSTALL) -e ".[test]"

# `make bench JOBS=ramachandran` measures one job. It rewrites the tables in the docs.
bench: $(BIN)/uv
	$(INSTALL) -e ".[bench]"
	$(BIN)/python -m benchmarks $(JOBS)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt uv
