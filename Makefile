VENV := .venv
BIN := $(VENV)/bin
IS_NEW_ENOUGH := import sys; sys.exit(sys.version_info < (3, 11))
PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$python -c '$(IS_NEW_ENOUGH)' 2>/dev/null && echo $$python && break; done)
PYTEST_ARGS ?= -n 3 --dist loadfile

.PHONY: agent-fixtures demo quick test lint operator programs replays rust-fixture scenes screenshots bench bench-huge tools versions

demo: $(VENV)/.installed-demo
	@$(BIN)/dbos-tui --demo

# Compiling the sources and the tests afresh would take a third of the time.
quick: $(VENV)/.installed-dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -m quick -q

test: tools
	@$(BIN)/python -m scripts.build_apps
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest $(PYTEST_ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m scripts.import_cycles

versions: tools
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -m scripts.other_versions

programs: tools
	$(BIN)/python -m scripts.sweep_programs

replays: tools
	$(BIN)/python -m scripts.sweep_replay

operator: tools
	$(BIN)/python -m scripts.sweep_operator

scenes: tools
	DBOS_TUI_TEST_ALL_PLATFORMS=1 $(BIN)/pytest tests/reads/problems/test_scenes.py

agent-fixtures: tools
	$(BIN)/python -m scripts.agent_fixtures

rust-fixture: tools
	$(BIN)/python -m scripts.rust_fixture

screenshots: tools
	$(BIN)/python -m scripts.screenshots

bench: tools
	$(BIN)/python -m benchmarks

bench-huge: tools
	$(BIN)/python -m benchmarks huge

tools: $(VENV)/.installed-dev
	@$(BIN)/python -m scripts.install_tools

# The stem names the extra to install.
$(VENV)/.installed-%: pyproject.toml | $(BIN)/pip
	@echo "Installing dbos-tui and its $* extra into $(VENV)"
	@$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Python 3.11 or newer is needed: make PYTHON=/path/to/python" >&2; exit 1; }
	@$(PYTHON) -m venv $(VENV) || { echo "On Debian and Ubuntu, run: sudo apt-get install python3-venv" >&2; exit 1; }
