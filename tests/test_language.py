import ast
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from rich.cells import cell_len

import sureline
from sureline.language import _, language, ngettext, sentences, speaking
from sureline.present.terminal import wrapped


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


def test_an_error_is_worded_when_it_is_read():
    with pytest.raises(sureline.SurelineError) as raised:
        sureline.fit("y ~ z", {"x": [1, 2, 3], "y": [2, 4, 7]})
    with speaking("ja"):
        assert str(raised.value) == "列 'z' がありません。列は 'x'、'y' です。"
    assert str(raised.value) == "There is no column 'z'. The columns are 'x' and 'y'."


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"LANG": "ja_JP.UTF-8"}, "ja"),
        ({"LANG": "ja_JP.UTF-8", "LC_ALL": "C"}, "en"),
        ({"LANG": "ja_JP.UTF-8", "SURELINE_LANG": "en"}, "en"),
        ({"LANG": "en_GB.UTF-8", "LANGUAGE": "fr:ja:en"}, "ja"),
        ({"LANG": "de_DE.UTF-8"}, "en"),
    ],
)
def test_the_system_chooses(variables, expected):
    others = {name: value for name, value in os.environ.items() if not name.startswith(("LANG", "LC_", "SURELINE"))}
    program = "from sureline.language import language; print(language())"
    assert (
        subprocess.check_output([sys.executable, "-c", program], env=others | variables, text=True).strip() == expected
    )


def test_an_unknown_language_is_refused(cli):
    with pytest.raises(sureline.SurelineError, match="en, ja"):
        sureline.set_language("fr")
    assert "en, ja" in cli("show", "m.json", "--lang", "fr").error
    assert language() == "en"


@pytest.mark.parametrize("words", [["--lang", "ja", "fit", "--nothing"], ["fit", "--nothing", "--lang=ja"]])
def test_the_language_of_a_command_holds_for_clicks_errors_and_no_longer(cli, words):
    assert "'--nothing' というオプションはありません。" in cli(*words).err
    assert "No such option" in cli("fit", "--nothing").err


@pytest.mark.parametrize("width", range(12, 30))
def test_japanese_lines_are_full_and_never_start_with_a_stop(width):
    text = "標準誤差は、クラスターごとに求めます。" * 5
    lines = wrapped(text, indent="", width=width)
    assert "".join(lines) == text
    assert all(width - 6 < cell_len(line) <= width and line[0] not in "、。ー" for line in lines[:-1])
