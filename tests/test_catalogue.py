"""Every sentence is in the catalogue, and every catalogue is whole. `make lint` finds stale entries."""

import ast
import html
import re
import string
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po

import sureline
from sureline import language

SOURCE = Path(sureline.__file__).parent
CATALOGUES = sorted(language.CATALOGUES.glob("*/LC_MESSAGES/*.po"))
SENTENCE = re.compile(r"^\W*[A-Z][a-z]*( [a-z]+){2}|[a-z] [a-z]+[.?]( |$)")


def read(path):
    with path.open("rb") as file:
        return read_po(file)


def forms(text):
    return [text] if isinstance(text, str) else list(text)


def fields(text):
    return {name for words, name, spec, conversion in string.Formatter().parse(text) if name}


@pytest.mark.parametrize("path", CATALOGUES, ids=lambda path: path.parts[-3])
def test_every_entry_is_translated_with_the_same_fields(path):
    entries = [each for each in read(path) if each.id]
    assert [each.id for each in entries if each.fuzzy or not all(forms(each.string))] == []
    assert [each.id for each in entries if fields(forms(each.id)[-1]) != fields(forms(each.string)[-1])] == []


def test_a_cp932_terminal_shows_every_character():
    for entry in read(language.CATALOGUES / "ja/LC_MESSAGES/sureline.po"):
        for text in (*forms(entry.id), *forms(entry.string)):
            assert text.encode("cp932").decode("cp932") == text


def uncatalogued(tree):
    """Literals that read as sentences, but for docstrings and what only a programmer's mistake raises."""
    exempt = set()
    for node in ast.walk(tree):
        name = getattr(getattr(node, "func", None), "id", "")
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            exempt.add(node.value)
        elif name in ("_", "N_", "ngettext", "pgettext"):
            assert isinstance(node.args[0], ast.Constant), ast.unparse(node)
            exempt.update(node.args)
        elif name == "AttributeError":
            exempt.update(ast.walk(node))
        elif name in ("SurelineError", "SurelineWarning") and isinstance(node.args[0], ast.Constant | ast.JoinedStr):
            yield ast.unparse(node)
    for node in set(ast.walk(tree)) - exempt:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from filter(SENTENCE.search, re.sub(r"(?m)^ *(sureline|//) .*", "", node.value).splitlines())


def test_no_sentence_in_the_source_goes_round_the_catalogue():
    # These hold English to recognise it: the months in a cell, and the sentences in a version 1 model file.
    paths = (path for path in SOURCE.rglob("*.py") if path.name not in ("cells.py", "migrations.py"))
    found = [(path.name, each) for path in paths for each in uncatalogued(ast.parse(path.read_text(encoding="utf-8")))]
    assert found == []


def disguised(text):
    """In Greek letters, but for its fields."""
    greek = str.maketrans(string.ascii_letters, "αβγδεζηθικλμνξοπρστυφχψωαβ" * 2)
    return "".join(
        piece if k % 2 else piece.translate(greek) for k, piece in enumerate(re.split(r"({.*?}|%\(\w+\)s)", text))
    )


@pytest.fixture(scope="module")
def pseudo_catalogues(tmp_path_factory):
    catalogue, folder = read(CATALOGUES[0]), tmp_path_factory.mktemp("locale")
    for entry in catalogue:
        if entry.id:
            entry.string = (disguised(entry.id[1]),) if entry.pluralizable else disguised(entry.id)
    (folder / "qq/LC_MESSAGES").mkdir(parents=True)
    with (folder / "qq/LC_MESSAGES/sureline.mo").open("wb") as file:
        write_mo(file, catalogue)
    return folder


@pytest.fixture
def in_pseudo_language(cli, pseudo_catalogues, monkeypatch):
    """A third language, which is one catalogue and no code, on a table that has no Latin letter."""
    monkeypatch.setattr(language, "CATALOGUES", pseudo_catalogues)
    monkeypatch.setattr("sureline.cli.CATALOGUES", pseudo_catalogues)
    language.languages.cache_clear()
    rng = np.random.default_rng(0)
    x, group = rng.uniform(1, 9, 120).round(1), rng.choice(["甲", "乙", "丙"], 120)
    table = pd.DataFrame({"量": x, "幅": rng.normal(size=120).round(2), "組": group, "校": rng.integers(0, 12, 120)})
    table["値"] = (np.sqrt(x) + (group == "甲") + rng.normal(0, 0.2, 120)).round(2)
    table["回"], table["可"] = (
        rng.poisson(x * rng.gamma(2, 0.5, 120)),
        np.where(x + rng.logistic(size=120) > 5, "有", "無"),
    )
    table.assign(幅=table["幅"].mask(table.index == 3)).to_csv("表.csv", index=False)

    def run(command):
        result = cli(*command.split(), "--lang", "qq")
        pages = (path.read_text(encoding="utf-8") for ending in ("html", "md") for path in Path().glob(f"*.{ending}"))
        shown = (re.sub(r"(?s)<(style|script).*?</\1>|<[^>]*>", "\n", page) for page in pages)
        drawn = (each for path in Path().glob("*.svg") for each in re.findall("<!-- (.*) -->", path.read_text("utf-8")))
        return html.unescape("\n".join([result.out, result.err, *shown, *drawn]))

    yield run
    language.languages.cache_clear()


def english(text):
    """Words, outside commands, options and the symbols of equations."""
    text = re.sub(r"sureline .*|\butf\b|--?[a-z][\w-]*( [a-z]+)?|\w*\.(csv|json|html|svg|md)|\b[a-z0-9_]+\(", "", text)
    return set(re.findall("[A-Za-z][a-z]{2,}", text)) - {"alpha", "cut", "intercept", "level", "sureline", "theta"}


@pytest.mark.parametrize(
    "commands",
    [
        "fit 表.csv -f 値~量*組+幅 --save 1.json --report 1.html --table 1.md --plot 1.svg; effects 1.json 表.csv; "
        "effects 1.json 表.csv --by 組 --differences; evaluate 1.json 表.csv; invert 1.json 2 --at 組=甲 --at 幅=0",
        "fit 表.csv -f 可~量 --save 1.json --plot 1.svg; fit 表.csv -f 可~量+組 --save 2.json --report 1.html; "
        "compare 1.json 2.json --table 1.md; evaluate 1.json 表.csv; update 1.json 表.csv",
        "fit 表.csv -f 値~s(量)+組 --plot 1.svg; fit 表.csv -f 値~量|校 --cluster 校",
        "fit 表.csv -f 回~量 --model poisson; fit 表.csv -f 回~量 --model negbin; fit 表.csv -f 値~量 --model gamma",
        "fit 表.csv -f 組~値 --plot 1.svg; fit 表.csv -f 組~値 --order 乙,丙,甲",
        "fit 表.csv -f 組~値 --positive 甲 --save 1.json --report 1.html --table 1.md --plot 1.svg; "
        "evaluate 1.json 表.csv",
        "fit 表.csv -y 値 --alpha auto --l1-ratio 1 --plot 1.svg; fit 表.csv -f 可~量+幅 --model perceptron",
        "replay 表.csv -y 可 -x 量 -o 1.html; fit 表.csv -y 無い; fit 表.csv -f 値~~; fit 無い.csv -y 値; fit --無い",
    ],
    ids=["line", "classes", "curve", "counts", "many classes", "one against the rest", "penalty", "replay and errors"],
)
def test_a_pseudo_language_leaves_no_english(in_pseudo_language, commands):
    for command in commands.split("; "):
        shown = in_pseudo_language(command)
        assert "α" in shown
        assert english(shown) == set(), command
