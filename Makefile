PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint lowest

demo: .venv/ready
	$(BIN)/mergebot demo

test: .venv/ready
	$(BIN)/pytest -q -n auto --dist worksteal -rs

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Tests with the oldest version of each dependency that pyproject.toml allows. TESTS narrows it.
lowest: .venv/ready
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint deploy/constraints.txt uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .tools/lowest
	$(BIN)/uv pip install --quiet --python .tools/lowest --resolution lowest-direct --editable '.[server]'
	$(BIN)/uv pip install --quiet --python .tools/lowest ghstack grimp hypothesis jsonschema pip playwright pytest trustme
	.tools/lowest/bin/pytest -q $(TESTS)

.venv/ready: pyproject.toml deploy/constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint deploy/constraints.txt \
		--config-settings editable_mode=compat --editable '.[dev]'
	touch $@
