PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# Where there is no Java, TLC runs on the one that the `java` extra brings.
JAVA := $(shell java -version >/dev/null 2>&1 || echo ,java)
# What `test-quick` leaves out: long searches, load, the browser and the manual.
SLOW := */test_obligations.py */test_lockstep.py proofs/test_can_fail.py proofs/test_extensions.py \
	conform/test_table.py runtimes/test_load.py effects/test_storm.py gallery/test_browser.py test_docs.py \
	gallery/test_every_page.py test_mutation.py

.PHONY: verify verify-deep mutants test test-quick lint types clean

verify: $(VENV)/installed
	$(BIN)/latticework verify $(ARGS)

verify-deep: $(VENV)/installed
	$(BIN)/latticework verify --deep $(ARGS)

mutants: $(VENV)/installed-mutants
	$(BIN)/python -m mutation $(ARGS)

test: $(VENV)/installed-dev
	$(BIN)/pytest --numprocesses auto --dist loadfile $(ARGS)

test-quick: $(VENV)/installed-dev
	$(BIN)/pytest --numprocesses auto --dist loadfile $(addprefix --ignore-glob=tests/,$(SLOW)) $(ARGS)

lint: $(VENV)/installed-dev types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd .lint && PYTHONPATH=. ../$(BIN)/lint-imports ../pyproject.toml
	cd .lint && PYTHONPATH=. ../$(BIN)/python ../.ci/cycles.py

# mypy and import-linter do not follow `package-dir`, so they get the installed layout as links.
types: $(VENV)/installed-dev
	@rm -rf .lint/latticework && mkdir -p .lint/latticework
	@cd .lint/latticework && ln -s ../../latticework/* ../../spec ../../models ../../runtimes ../../proofs .
	@ln -sfn ../mutation .lint/mutation
	cd .lint && ../$(BIN)/mypy --config-file ../pyproject.toml -p latticework -p mutation

clean:
	rm -rf .venv .venv-* .lint build *.egg-info latticework-out

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.$(if $(JAVA),[java])'
	@touch $@

$(VENV)/installed-mutants: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[mutants$(JAVA)]'
	@touch $@ $(VENV)/installed

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[dev$(JAVA)]'
	@touch $@ $(VENV)/installed
