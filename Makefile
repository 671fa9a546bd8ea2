PYTHON ?= python3
CORES ?= all
CONFIG ?= config/config.yaml
BIN := .venv/bin
# One worker more than two cores, as tests also wait for servers and for Snakemake.
PYTEST := $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

.PHONY: run setup gpu test quick lint reference

# CONFIG=my.yaml runs that config in place of the default one.
run: .venv/.installed
	@$(BIN)/perfloom run --cores $(CORES) --configfile "$(CONFIG)"

setup: .venv/.installed

# Needs an NVIDIA GPU, and no network once `make setup` has run.
gpu: .venv/.installed
	$(BIN)/python benchmarks/gpu_all.py

test: .venv/.installed
	$(PYTEST)

# Leaves out what needs a server, a browser or a Snakemake process, and the slowest others.
quick: .venv/.installed
	$(PYTEST) --dist worksteal -m 'not slow' --ignore tests/workflow --ignore tests/report/test_browser.py \
		--ignore tests/programs/lbm

lint: .venv/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --cores 1 --lint

# Writes the schema, config/README.md and docs/reference/ from the code.
reference: .venv/.installed
	$(BIN)/python -m perfloom.config.reference
	$(BIN)/python -m perfloom.cli.reference

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[test,lint]"
	$(BIN)/python -m compileall -q src
	touch $@
