"""One entry in the table gives an option to every front door."""

import inspect
import shlex
import subprocess
import sys
from gettext import NullTranslations

import pytest
from samples import ESTIMATORS, PENGUINS, ROOT

import sureline
from sureline import jobs, language
from sureline.cli.commands import sureline as program
from sureline.doors import flag
from sureline.families import MODELS
from sureline.jobs.options import OPTIONS, READING
from sureline.sources.files.options import ReadOptions
from sureline.spec import FIT_OPTIONS, Spec

pytestmark = pytest.mark.filterwarnings("ignore::sureline.SurelineWarning")


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_an_estimators_signature_has_the_tables_defaults(estimator):
    plain = Spec.of(estimator()._spec().model)
    for name, parameter in inspect.signature(estimator).parameters.items():
        assert name in ("missing", "n_jobs", "link") or (parameter.default or None) == (getattr(plain, name) or None), (
            name
        )


def test_every_option_has_a_command_and_a_line_in_the_manual():
    used = {each.name for command in program.commands.values() for each in command.params}
    assert OPTIONS.keys() <= used
    assert set(READING) <= inspect.signature(sureline.read_table).parameters.keys()
    manual = (ROOT / "docs/reference/command-line.md").read_text(encoding="utf-8")
    assert [name for name in FIT_OPTIONS if f"`{flag(name)}" not in manual] == []


@pytest.mark.parametrize(
    ("target", "options"),
    [
        (None, {"formula": "log(body_mass_g) ~ species * sex", "reference": {"sex": "male", "species": "Gentoo"}}),
        ("body_mass_g", {"features": ("bill_depth_mm", "year"), "degree": 2, "weights": "1 / bill_length_mm"}),
        ("body_mass_g", {"features": ("bill_depth_mm",), "fit_intercept": False, "cluster": "island"}),
        ("sex", {"alpha": 2.0, "l1_ratio": 0.5}),
        ("species", {"features": ("body_mass_g",), "positive": "Adelie", "firth": True}),
        ("island", {"features": ("body_mass_g",), "order": ("Torgersen", "Biscoe", "Dream"), "inference": "wald"}),
        ("sex", {"features": ("body_mass_g", "bill_depth_mm"), "model": "curve", "linear": ("bill_depth_mm",)}),
        ("body_mass_g", {"features": ("bill_depth_mm",), "model": "curve", "centers": (17.0,), "width": 2.0}),
        ("body_mass_g", {"features": ("bill_depth_mm",), "model": "curve", "centers": 4, "alpha": 0.0}),
        ("sex", {"features": ("body_mass_g",), "model": "perceptron", "max_margin": False, "max_epochs": 3}),
    ],
)
def test_the_equivalent_command_and_call_repeat_a_fit(cli, target, options):
    files = jobs.Files([PENGUINS], ReadOptions(rows=(3, 330), na=("NA", "", "-9")), target, ["year"])
    model = jobs.draft(files, Spec.of(**options)).model
    command, call = jobs.equivalents(model, str(PENGUINS), files)
    expected = jobs.summary(model).to_dict()
    for found in (cli(*shlex.split(command)[1:], "--json").json, eval(call).summary().to_dict()):
        assert (found["equation"], found["n_rows"]) == (expected["equation"], expected["n_rows"])
        for key in ("coef", "lower"):
            assert [term[key] for term in found["terms"]] == pytest.approx([term[key] for term in expected["terms"]])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--degree two", "--degree is 'two'. It must be a whole number from 1 to 30."),
        ("--alpha nan", "--alpha is nan. It must be a number from 0 up, or 'auto'."),
        ("--errors hc3", "--errors is 'hc3'. It must be one of 'auto', 'model',"),
        ("--reference male", "--reference is 'male'. It must have the form COLUMN=LEVEL."),
        ("--header-row -1", "--header-row is -1. It must be a whole number from 0 up."),
        ("--model curve --centers 1,1", "--centers is (1.0, 1.0). Without a width"),
        ("--model curve --centers 1,2,3 --width 1,2", "--width is (1.0, 2.0). It must be"),
    ],
)
def test_a_bad_value_is_refused_with_what_it_must_be(cli, words, message):
    assert message in cli("fit", PENGUINS, "-y", "sex", *words.split()).error


def test_help_is_worded_when_it_is_shown(cli, monkeypatch):
    class Capitals(NullTranslations):
        def gettext(self, message):
            return message if "{" in message else message.upper()

    assert "Add the powers" in cli("fit", "--help").out
    with monkeypatch.context() as patch:
        patch.setattr(language, "_catalogue", lambda code: Capitals())
        shown = cli("--lang", "ja", "fit", "--help").out
        assert all(words in shown for words in ("FIT A MODEL TO DATA", "ADD THE POWERS"))
        assert "WATCH THE TEXTBOOK" in cli("--lang", "ja", "--help").out
    assert "Add the powers" in cli("fit", "--help").out


def test_help_loads_no_numerical_library():
    run = subprocess.run(
        [sys.executable, "-Ximporttime", "-m", "sureline", "fit", "-h"], capture_output=True, check=True
    )
    assert b"numpy" not in run.stderr


def test_help_lists_every_model():
    assert all(name in OPTIONS["model"].help for name in MODELS)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("t.csv", {"sheet": 2}),
        ("t.xlsx", {"delimiter": "tab"}),
        ("t.xlsx", {"encoding": "cp932"}),
        ("t.parquet", {"header_row": 2}),
    ],
)
def test_a_reading_option_must_bear_on_one_of_the_files(tmp_path, penguins, name, options):
    penguins.to_csv(tmp_path / "t.csv", index=False)
    penguins.to_excel(tmp_path / "t.xlsx", index=False)
    penguins.to_parquet(tmp_path / "t.parquet")
    with pytest.raises(sureline.SurelineError, match=f"{next(iter(options))} has no meaning for .*{name}"):
        sureline.fit("body_mass_g ~ sex", tmp_path / name, **options)
    together = sureline.fit("body_mass_g ~ sex", tmp_path, sheet=1, delimiter="comma", encoding="utf-8", header_row=1)
    assert together.summary().to_dict()["n_rows"] == 3 * len(penguins)
