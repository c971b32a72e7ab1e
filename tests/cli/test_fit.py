import re

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import PENGUINS, column, found

import sureline

SEX = ("fit", PENGUINS, "-y", "sex", "-x", "body_mass_g")


def test_the_summary_starts_with_what_was_found_and_read_and_fits_one_screen(cli):
    lines = cli(*SEX).out.splitlines()
    start = " ".join(" ".join(lines[:14]).split())
    assert "each increase of 100 in body_mass_g goes with" in lines[2]
    assert "333 rows used; 11 left out for missing values (sex in 11 and body_mass_g in 2)" in start
    assert "P(sex = male) = sigmoid(-5.163 + 0.00124 * body_mass_g)" in start
    assert len(lines) <= 24


def test_both_front_doors_and_the_saved_model_agree(cli, penguins):
    fit = cli(*SEX, "--json", "--save", "m.json").json
    assert fit == cli("show", "m.json", "--json").json
    (note,) = fit["notes"]  # which names its remedy as the door in use spells it
    assert "Try --model curve" in note
    in_python = note.replace("--model curve", "GaussianBasisClassifier")
    assert found(sureline.load("m.json")) == fit | {"notes": [in_python]}
    assert cli("show", "m.json").out == cli(*SEX).out
    assert_allclose(column(fit), column(sureline.LogisticRegression().fit(penguins[["body_mass_g"]], penguins["sex"])))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("-y body_mass_g", {"model": "linear", "method": "ols", "n_rows": 333}),
        ("-y body_mass_g -x year --alpha 2", {"method": "ridge", "inference": None}),
        ("-y body_mass_g -x bill_depth_mm --model curve", {"model": "curve", "method": "reml", "positive": None}),
        ("-y sex -x body_mass_g --model curve", {"model": "curve", "positive": "male"}),
        ("-y SEX -x Body_Mass_G --positive Female", {"target": "sex", "positive": "female"}),
        ("-y species -x island --positive Gentoo", {"method": "firth", "separation": "quasi"}),
        ("-y year -x body_mass_g --positive 2008", {"model": "logistic", "positive": 2008}),
        ("-y sex -x body_mass_g -x bill_depth_mm --model perceptron", {"separable": False}),
    ],
)
def test_the_model_follows_the_target_and_the_options(cli, words, expected):
    assert cli("fit", PENGUINS, *words.split(), "--json").json.items() >= expected.items()


def test_degree_categorical_and_weights(cli, penguins):
    penguins = penguins.assign(count=penguins.index % 3)
    penguins.to_csv("t.csv", index=False)
    words = "-y body_mass_g -x year -x bill_depth_mm --categorical year --degree 2 --weights count"
    words += " --weight-kind count --json"
    X = penguins[["year", "bill_depth_mm"]].astype({"year": "category"})
    expected = sureline.LinearRegression(2).fit(X, penguins["body_mass_g"], penguins["count"])
    assert_allclose(column(cli("fit", "t.csv", *words.split()).json, "std_err"), column(expected, "std_err"))


def test_the_witness_is_numbered_as_in_a_spreadsheet(cli, tmp_path):
    (tmp_path / "t.csv").write_text("Title\n\nx,y\n1,a\n,a\n2,b\n\n3,a\n")
    assert "row 4, row 6 and row 8" in cli("fit", "t.csv", "-y", "y", "--model", "perceptron").out


def test_a_date_is_shown_as_a_date(cli):
    days = pd.date_range("2024-03-01", periods=21).strftime("%Y/%m/%d")
    pd.DataFrame({"day": [*days, *days], "open": [k > 7 for k in range(21)] + [k > 12 for k in range(21)]}).to_csv(
        "t.csv"
    )
    assert "Boundary: day = 2024-03-11 (95% interval 2024-03-" in cli("fit", "t.csv", "-y", "open").out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-y sex -x body_mas_g", "Did you mean 'body_mass_g'"),
        ("-y species --model perceptron", "--positive"),
        ("-y sex --positive hen", "Choose among 'female' and 'male'"),
        ("-y sex -x sex", "cannot also be a feature"),
        ("-y sex --model linear", "holds labels"),
        ("-y sex --model perceptron --degree 2", "perceptron cannot go with --degree"),
        ("-y sex --weights island", "column of numbers"),
        ("-y sex --weights 1/(year", "A bracket is still open"),
        ("-y sex --reference island=Dream --reference island=Biscoe", "two values"),
        ("-y sex --reference sex=male --positive male", "Omit one of the two"),
        ("-y sex --save nowhere/m.json", "folder does not exist"),
        ("-y sex --save .", "folder"),
        ("-y sex --plot p.bmp", "p.bmp. End its name in one of .png, .svg, .pdf"),
        ("-y sex --save a.html --report a.html", "Two outputs"),
        ("-y sex --encoding klingon", "no encoding"),
        ("absent.csv -y sex", "Cannot read absent.csv"),
    ],
)
def test_a_failure_is_one_message_and_writes_nothing(cli, tmp_path, words, cause):
    run = cli("fit", PENGUINS, *words.split())
    assert cause in run.error
    assert (run.out, list(tmp_path.iterdir())) == ("", [])


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_an_output_never_overwrites_an_input(cli, tmp_path, link):
    (tmp_path / "t.csv").write_bytes(PENGUINS.read_bytes())
    getattr(tmp_path / "alias.csv", link)(tmp_path / "t.csv")
    cli("fit", "t.csv", "-y", "sex", "--save", "m.json")
    for words in ("fit t.csv -y sex --save alias.csv", "predict m.json . -o t.csv", "predict m.json t.csv -o m.json"):
        assert cli(*words.split()).error
    assert (tmp_path / "t.csv").read_bytes() == PENGUINS.read_bytes()
    assert cli("show", "m.json").status == 0


def test_control_characters_never_reach_the_terminal(cli, tmp_path):
    (tmp_path / "t.csv").write_text("x\x1b[2J,g,y\n" + "".join(f"{k},a\x1b]0;{k % 2}\x07,{k * k}\n" for k in range(9)))
    for words in ("-y y", "-y y --json", "-y z"):
        run = cli("fit", "t.csv", *words.split())
        assert re.search(r"\\(x|u00)1b\[2J", run.out + run.err)
        assert not re.search("[\x07\x1b]", run.out + run.err)


@pytest.mark.parametrize("command", ["", "fit", "predict", "evaluate", "show", "replay"])
def test_help_shows_examples(cli, command):
    assert f"Examples:\n    sureline {command}" in cli(*command.split(), "--help").out


def test_where_the_shell_does_not_expand_patterns_only_files_are_matched(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("sureline.cli.parsing.SHELL_EXPANDS", False)
    for k, name in enumerate(["a[1].csv", "a1.csv"]):
        (tmp_path / name).write_text("*,y\n" + f"1,2\n2,5\n3,{6 + k}\n" * (k + 1))
    counts = [cli("fit", each, "-y", "y", "-x", "*", "--json").json["n_rows"] for each in ("a*.csv", "a[1].csv")]
    assert counts == [9, 3]
