# Needs only Python 3.11 or later. Everything is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt

.PHONY: demo test test-slurm test-tools bench

demo: $(BIN)/uv
	$(INSTALL) -e .
	mkdir -p demo
	$(BIN)/franchise fit ramachandran examples/angles.csv.gz -o demo/rama.nc --overwrite
	$(BIN)/franchise show demo/rama.nc
	$(BIN)/python examples/draw_densities.py demo/rama.nc demo/rama.png

test: test-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

test-slurm: test-tools
	tests/with-slurm $(BIN)/pytest -p no:cacheprovider tests/workflows/batch/test_slurm.py

test-tools: $(BIN)/uv
	$(INSTALL) -e ".[test]"

# `make bench JOBS=ramachandran` measures one job. It rewrites the tables in the docs.
bench: $(BIN)/uv
	$(INSTALL) -e ".[bench]"
	$(BIN)/python -m benchmarks $(JOBS)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt uv
