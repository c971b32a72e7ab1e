PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench pictures

demo: .venv/has-core
	@mkdir -p build
	$(BIN)/sureline fit examples/penguins.csv -y sex -x body_mass_g --plot build/penguins.png

test: .venv/has-test
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-bench
	$(BIN)/python -m benchmarks $(ONLY)

pictures: demo
	cp build/penguins.png docs/images/penguins.png
	$(BIN)/python docs/images/draw.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".$(if $(filter core,$*),,[$*])"
	@touch $@
