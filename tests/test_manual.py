"""Every example in the docstrings, the README, docs/ and examples/ runs, and prints what is shown."""

import doctest
import importlib
import inspect
import pkgutil
import re
import runpy
import shlex
import shutil

import pytest
from matplotlib import pyplot
from samples import ESTIMATORS, ROOT

import sureline
from sureline.language import speaking

READMES = [ROOT / "README.md", ROOT / "README.ja.md"]
PAGES = [*READMES, ROOT / "CHANGELOG.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
MODULES = [each.name for each in pkgutil.walk_packages(sureline.__path__, "sureline.") if "__" not in each.name]
FLAGS = doctest.ELLIPSIS
pytestmark = pytest.mark.filterwarnings("ignore:.*non-interactive")


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.fixture
def text(page):
    """The page's text. Its examples run in its language."""
    with speaking("ja" if "ja" in re.split("[/.]", name_of(page)) else "en"):
        yield page.read_text(encoding="utf-8")


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8").lower(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def assert_shows(shown, printed):
    assert doctest.OutputChecker().check_output(shown, printed, FLAGS), f"{shown}\nis not\n{printed}"


def test_docstrings():
    results = [doctest.testmod(importlib.import_module(name), optionflags=FLAGS) for name in MODULES]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 50


def test_every_public_name_has_an_example():
    public = [getattr(module, name) for module in (sureline, sureline.textbook) for name in module.__all__]
    methods = (each for kind in ESTIMATORS for name, each in inspect.getmembers(kind, inspect.isfunction))
    public += [each for each in methods if each.__module__.startswith("sureline") and each.__name__[0] != "_"]
    assert {each.__name__ for each in public if ">>>" not in (each.__doc__ or "")} == set()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_sessions_commands_and_links(page, text, cli):
    assert doctest.testfile(str(page), module_relative=False, encoding="utf-8", optionflags=FLAGS).failed == 0
    for command, shown in re.findall(
        r"^\$ sureline (.*)\n((?:[^$\n].*\n|\n)*)", "".join(blocks(text, "console")), re.M
    ):
        run = cli(*shlex.split(command))
        assert run.status == 0, run.err
        assert_shows(shown, run.out)
    for file, anchor in re.findall(r"]\(([^)#:]*)#?([^):]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@pytest.mark.parametrize("page", [READMES[1], *ROOT.glob("docs/ja/*.md")], ids=name_of)
def test_a_translation_has_the_examples_of_its_original(page, text):
    original = (ROOT / re.sub(r"\bja[/.]", "", name_of(page))).read_text(encoding="utf-8")
    typed = re.compile(r"^(?:\$|>>>) .*", re.MULTILINE)
    assert typed.findall(text) == typed.findall(original)
    assert text.count("```") == original.count("```")


@pytest.mark.parametrize("page", READMES, ids=name_of)
def test_the_readme_example(text, capsys, cli):
    (example,) = blocks(text, "python")
    exec(example, {})
    printed = capsys.readouterr().out
    (command,) = re.findall(r"^\.venv/bin/sureline (.*)", text, re.MULTILINE)
    assert "flipper_length_mm:species[Gentoo]" in printed
    assert cli(*shlex.split(command)).out == printed


@pytest.mark.parametrize("number", range(1, 7))
@pytest.mark.parametrize("page", [ROOT / "docs/tutorial.md", ROOT / "docs/ja/tutorial.md"], ids=name_of)
def test_the_tutorial_quotes_each_script_and_its_output(text, number, capsys):
    (script,) = ROOT.glob(f"examples/{number}_*.py")
    section = text.split("\n## ")[number]
    assert runpy.run_path(str(script))["figure"].axes
    shown = ""
    for block in blocks(section, "python"):
        code, _, output = block.partition("\n# ")
        assert code in script.read_text(encoding="utf-8")
        shown += output.replace("\n# ", "\n")
    assert_shows(shown, capsys.readouterr().out)
