PYTHON ?= python3
BIN := .venv/bin

.PHONY: lint types
lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(MAKE) types
	cd .lint && PYTHONPATH=. ../$(BIN)/lint-imports --config ../pyproject.toml

# mypy and import-linter do not follow `package-dir`, so they get the installed layout as links.
types:
	@mkdir -p .lint/latticework && find .lint/latticework -maxdepth 1 -xtype l -delete
	@cd .lint/latticework && for p in ../../latticework/* ../../spec ../../models ../../runtimes ../../proofs; do ln -sfn $$p .; done
	cd .lint && ../$(BIN)/mypy --config-file ../pyproject.toml -p latticework
