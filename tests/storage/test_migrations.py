"""A model file has no language, whichever release or language made it."""

import json
import re
from pathlib import Path

import msgspec
import pytest
from samples import ROOT

import sureline
from sureline.language import speaking
from sureline.notes.reading import Place
from sureline.storage.codec import kinds_of_note
from sureline.storage.migrations import place, typed

KEPT = ROOT / "tests" / "models"
ENGLISH = re.compile(r"\b[A-Za-z][a-z]+,? [a-z]{2,}\b|\brows? \d|-separated")
NO_ESTIMATE = ", so no finite maximum-likelihood estimate exists."
FIRTH = f"{NO_ESTIMATE} Firth's penalised estimate is shown instead."


def migrated(text, warned=False, names=()):
    note = typed({"note": "Recorded", "text": text, "warned": warned}, names)
    return msgspec.convert(note, {kind.__name__: kind for kind in kinds_of_note()}[note["note"]])


@pytest.mark.parametrize("name", json.loads((KEPT / "expected.json").read_text("utf-8")))
def test_every_released_file_shows_in_japanese(name):
    model = sureline.load(KEPT / name)
    with speaking("ja"):
        assert ENGLISH.findall(str(model.summary())) == []


@pytest.mark.parametrize(
    "text",
    [
        "Dropped as redundant, since the other terms already hold all that they tell: c (follows from a and b), "
        "k (constant) and m (follows from a, b, d, e and 3 more).",
        f"The classes are completely separated by a, b and g[x]{FIRTH}",
        f"The classes are quasi-completely separated by a{FIRTH}",
        f"All the rows with g[x] and g[y] have the same outcome (quasi-complete separation){FIRTH}",
        "There are no more rows than terms, so there are no standard errors. Add rows.",
        "The fit is exact to rounding, so its standard errors and p-values mean nothing.",
        "The 95% interval of a boundary is unbounded: the data cannot rule out that x makes no difference there, so "
        "the boundary could lie anywhere on the open side.",
        "Every feature stays straight: there are too few rows or distinct values for a curve.",
        "The widest margin was lost in rounding, so this is another line without errors.",
        "'id' was left out because its values are nearly all different, like identifiers.",
        '"it\'s" was left out because it is empty.',
        "g = 'mael' is fitted as a level of its own. If it is a slip for 'male', correct it.",
        "a.csv: cp932, tab-separated, header in row 3; skipped 2 empty rows; skipped 1 totals row (row 9); "
        "a and b: decimal comma; c: in mg; d: dates, counted in days; e: 1.234 read as 1234",
        "C:\\data\\a.xlsx: sheet 'one; two'",
        "1,200 more files",
    ],
)
def test_a_version_1_sentence_becomes_facts_that_say_the_same(text):
    note = migrated(text)
    assert str(note) == text
    with speaking("ja"):
        assert ENGLISH.findall(str(note)) == []


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        (
            "Strong collinearity: salt and pepper and b can nearly be worked out from the other terms (variance "
            "inflation up to 1.2e+03). Predictions are sound, but the separate coefficients are poorly determined. "
            "Drop one such column, or set alpha.",
            {"terms": ("salt and pepper", "b"), "inflation": 1200},
        ),
        (
            "Weights count rows, and these add up to 1.5. There are no more rows than terms, so there are no standard "
            "errors. Add rows.",
            {"weight": 1.5},
        ),
        (
            "The classes are completely separated by x. A light penalty on all terms keeps the curve finite.",
            {"kind": "complete", "terms": ("x",), "remedy": "ridge"},
        ),
        (
            "Lack of fit: the residuals follow a bend that the model misses (p = 0.0003). Try --model curve "
            "(GaussianBasisRegression), or add another feature.",
            {"family": "linear", "p_value": 0.0003},
        ),
        (
            "'memo' was left out because it is mostly empty, like a column of remarks (name it with -x to use it).",
            {"column": "memo", "reason": "mostly empty"},
        ),
        ("Not used, for want of a header: column3. Name such a column with -x to use it.", {"columns": ("column3",)}),
        (
            "Only sheet 'a' was read; 'b' and 'c' has the same columns. Choose with --sheet.",
            {"read": "a", "others": ("b", "c")},
        ),
        (
            "standard input: utf-8, comma-separated, header in row 2, units row skipped (mg, cm)",
            {"file": "<stdin>", "header_rows": (2,), "lost_rows": True},
        ),
        ("Words that no release wrote.", {"text": "Words that no release wrote."}),
    ],
)
def test_a_sentence_that_has_since_been_reworded_keeps_its_facts(text, fields):
    note = migrated(text, names=["salt and pepper", "b"])
    assert {name: getattr(note, name) for name in fields} == fields


@pytest.mark.parametrize("warned", [True, False])
def test_separation_still_warns_only_if_it_did(warned):
    assert migrated(f"The classes are completely separated by a{FIRTH}", warned).warns == warned


@pytest.mark.parametrize("words", ["row 7", "row 7 of a of b.csv", "row 0 (counting from 0)"])
def test_a_recorded_place_says_the_same(words):
    assert str(Place(**place(words))) == words


@pytest.mark.parametrize("model", ["perceptron", "logistic", "linear", "poisson"])
def test_the_file_is_the_same_in_every_language(cli, model):
    rows = [f"{k},{k % 2},{2 * k},{k % 5}%," for k in range(20)]
    for name in ("a.csv", "b.csv"):
        Path(name).write_text("\n".join(["Survey", "", "x,y,twice,share,memo", *rows]))
    for code in ("en", "ja"):
        cli("fit", "a.csv", "b.csv", "-y", "y", "--model", model, "--save", f"{code}.json", "--lang", code)
    assert Path("en.json").read_bytes() == Path("ja.json").read_bytes()
    assert ENGLISH.findall(cli("show", "en.json", "--lang", "ja").out) == []
