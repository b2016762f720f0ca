PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: serve test lint

serve: $(VENV)/.serve ## Serve the starter model and the sample catalog. ARGS holds more options.
	$(BIN)/dmsg serve $(ARGS)

test: $(VENV)/.train $(VENV)/.dev
	$(BIN)/python -m pytest $(ARGS)

lint: $(VENV)/.train $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.serve: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

# Installs the extra of that name.
$(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	@touch $@
