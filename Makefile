PYTHON ?= python3
BIN := .venv/bin
REQUIRED_VERSION := $(shell cat .python-version)
IS_SUPPORTED := -c 'import sys; sys.exit(sys.version_info < tuple(map(int, "$(REQUIRED_VERSION)".split("."))))'
# Python compiles only the modules that it imports, which is quicker than pip compiling all of them.
PIP := $(BIN)/python -m pip install --quiet --only-binary :all: --no-compile --constraint requirements.txt
# Some images set this, and every process would then compile its libraries again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test bench docs environment

demo: .venv/.product
	$(BIN)/leaderboard demo --open $(if $(PORT),--port $(PORT))

# The tests run in parallel, where a numerical library's own threads would only compete for the cores.
test: .venv/.everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy --num-workers auto
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

bench: .venv/.everything
	$(BIN)/python -m benchmarks $(ONLY)

docs: .venv/.everything
	$(BIN)/python -m tests.command_reference > docs/commands.md

environment:
	@if [ -e .venv ]; then $(BIN)/python $(IS_SUPPORTED) 2>/dev/null || { \
		echo "Podium needs Python $(REQUIRED_VERSION) or later, and .venv holds an older or broken one." \
			"Run 'rm -r .venv', then make again." >&2; exit 1; }; \
	elif $(PYTHON) $(IS_SUPPORTED) 2>/dev/null; then $(PYTHON) -m venv .venv; \
	else echo "Podium needs Python $(REQUIRED_VERSION) or later, and '$(PYTHON) --version' gives: $$($(PYTHON) --version 2>&1)." \
		"Install it from python.org or conda-forge, then run 'make $(MAKECMDGOALS) PYTHON=python$(REQUIRED_VERSION)'." >&2; exit 1; fi

.venv/.product: pyproject.toml requirements.txt | environment
	@echo "Installing Podium and its libraries into .venv..."
	@$(PIP) --editable .
	@touch $@

# seqeval, a reference in the tests, is pure Python but has no wheel.
.venv/.everything: pyproject.toml requirements.txt | environment
	@echo "Installing torch and the development tools into .venv, which can take minutes..."
	@$(PIP) --no-binary seqeval --editable '.[neural,postgresql,dev]'
	@touch $@ .venv/.product
