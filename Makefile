PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# Where there is no Java, TLC runs on the one that the `java` extra brings.
JAVA := $(shell java -version >/dev/null 2>&1 || echo ,java)

.PHONY: verify verify-deep test lint types clean

verify: .venv/installed
	$(BIN)/latticework verify $(ARGS)

verify-deep: .venv/installed
	$(BIN)/latticework verify --deep $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --dist loadfile $(ARGS)

lint: .venv/installed-dev types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd .lint && PYTHONPATH=. ../$(BIN)/lint-imports ../pyproject.toml

# mypy and import-linter do not follow `package-dir`, so they get the installed layout as links.
types: .venv/installed-dev
	@rm -rf .lint/latticework && mkdir -p .lint/latticework
	@cd .lint/latticework && ln -s ../../latticework/* ../../spec ../../models ../../runtimes ../../proofs .
	cd .lint && ../$(BIN)/mypy --config-file ../pyproject.toml -p latticework

clean:
	rm -rf .venv .lint build *.egg-info latticework-out

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.$(if $(JAVA),[java])'
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[dev$(JAVA)]'
	@touch $@ .venv/installed
