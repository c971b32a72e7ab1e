import ast
import pickle
from pathlib import Path

import sureline
from sureline.language import _, ngettext, sentences


def test_fields_are_filled_once():
    assert (
        sentences(_("No {column}.", column="{x}"), "", ngettext("{count} row.", "{count} rows.", 1)) == "No {x}. 1 row."
    )


def test_an_error_survives_the_trip_from_a_worker():
    error = sureline.SurelineError(ngettext("{count:,} row", "{count:,} rows", 1200))
    assert str(pickle.loads(pickle.dumps(error))) == "1,200 rows"


def test_no_function_hides_the_underscore_that_it_calls():
    for path in Path(sureline.__file__).parent.rglob("*.py"):
        for function in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(function, ast.FunctionDef):
                names = [node for node in ast.walk(function) if isinstance(node, ast.Name) and node.id == "_"]
                assert len({type(name.ctx) for name in names}) < 2, f"{path}: {function.name}"
