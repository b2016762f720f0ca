PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/uv pip install --quiet --python $(VENV) --compile-bytecode --constraints constraints.txt --editable

.PHONY: starter loadtest bench serve test test-gpu lint

serve: $(VENV)/.serve ## Serve the starter model and the sample catalog. ARGS holds more options.
	$(BIN)/dmsg serve $(ARGS)

test: $(VENV)/.bench $(VENV)/.dev $(VENV)/.gensim ## On three processes, a file at a time. ARGS="-n 0" runs them in one.
	.ci/tools
	$(BIN)/python -m pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

# Without a card, the first line stops this before a download of several GB.
test-gpu:
	nvidia-smi --list-gpus
	$(PYTHON) -m venv .venv-gpu
	.venv-gpu/bin/python -m pip install --quiet "uv>=0.14"
	PATH="$(CURDIR)/.venv-gpu/bin:$$PATH" scripts/install-gpu .venv-gpu --editable ".[dev]"
	LD_LIBRARY_PATH="$(CURDIR)/.venv-gpu/lib/tensorrt$(LD_LIBRARY_PATH:%=:%)" .venv-gpu/bin/python -m pytest tests/gpu $(ARGS)

lint: $(VENV)/.bench $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

loadtest: $(VENV)/.loadtest ## Locust scenarios, on a service of their own unless ARGS holds --url.
	$(BIN)/python -m loadtest $(ARGS)

bench: $(VENV)/.bench ## Time DMSG beside its peers, and every feature. It takes about 20 minutes.
	$(BIN)/python -m loadtest.bench $(ARGS)

starter: $(VENV)/.train ## Train the starter model again, from its kits.
	$(BIN)/dmsg data kits --out data/kits --force
	$(BIN)/dmsg train data/kits --out runs/starter --steps 2000 --length 5
	$(BIN)/dmsg export runs/starter --out dmsg/starter/model --without-encoder --force

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

$(VENV)/.serve: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) .
	@touch $@

$(VENV)/.gensim: $(VENV)/.bench $(VENV)/.dev
	scripts/install-gensim $(BIN)/python
	@touch $@

# Installs the extra of that name.
$(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) ".[$*]"
	@touch $@
