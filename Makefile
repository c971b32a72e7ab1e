PYTHON ?= python3
BIN := .venv/bin

LOCALE := src/sureline/locale
COMPILED := $(patsubst %.po,%.mo,$(wildcard $(LOCALE)/*/LC_MESSAGES/*.po))
# click's own words are in our catalogue too.
CLICK = $(wildcard $(patsubst %,.venv/lib/*/site-packages/click/%.py,core decorators exceptions formatting parser))
PYBABEL := $(BIN)/pybabel --quiet
UPDATE := $(PYBABEL) update -D sureline -d $(LOCALE) -i build/sureline.pot --no-wrap --no-fuzzy-matching \
	--ignore-obsolete --ignore-pot-creation-date

.PHONY: app demo test lint bench pictures catalogue build/sureline.pot

app: .venv/has-core
	$(BIN)/sureline app

demo: .venv/has-core
	@mkdir -p build
	$(BIN)/sureline fit examples/penguins.csv -y sex -x body_mass_g --plot build/penguins.png

test: .venv/has-test $(COMPILED)
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/has-test .venv/has-lint build/sureline.pot
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(UPDATE) --check

bench: .venv/has-bench
	$(BIN)/python -m benchmarks $(ONLY)

pictures: .venv/has-test
	$(BIN)/python docs/images/draw.py
	$(BIN)/python docs/images/screenshots.py

catalogue: build/sureline.pot
	$(UPDATE)

build/sureline.pot: .venv/has-test
	@mkdir -p build
	$(PYBABEL) extract -F pyproject.toml -o $@ --project sureline --no-location --sort-output src $(CLICK)

%.mo: %.po | .venv/has-test
	$(BIN)/hatchling build --target wheel --hooks-only

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".$(if $(filter core,$*),,[$*])"
	@touch $@
