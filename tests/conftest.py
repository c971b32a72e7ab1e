import json
import os
import shutil
import signal
import sys
from dataclasses import dataclass

import matplotlib as mpl
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

os.environ["SURELINE_LANG"] = "en"  # whatever the system's language; it is read once, on import

from samples import PENGUINS

from sureline.cli import main
from sureline.fitting.draft import WAITING
from sureline.policy import Policy

mpl.use("agg")
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def finish_drafts_before_the_policy_moves(monkeypatch):
    """So that a fit is wholly of the policy under which it began."""

    def set_limit(policy, name, value):
        for draft in WAITING - earlier:
            draft.finished()
        object.__setattr__(policy, name, value)

    earlier = WAITING.copy()
    monkeypatch.setattr(Policy, "__setattr__", set_limit)


@pytest.fixture
def penguins():
    """The complete rows."""
    return pd.read_csv(PENGUINS).dropna().reset_index(drop=True)


@dataclass(frozen=True)
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def error(self):
        """The one message of a command that failed."""
        assert self.status != 0, self.out
        assert self.err.count("Error: ") == 1, self.err
        return self.err


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    handler = signal.getsignal(signal.SIGTERM)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["sureline", *map(str, words)])
        with pytest.raises(SystemExit) as ending:
            main()
        return Run(ending.value.code, *capsys.readouterr())

    yield run
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        assert not os.environ.get("REQUIRE_CHROMIUM")
        pytest.skip("there is no chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
        yield chromium
        chromium.close()


@pytest.fixture
def open_page(browser):
    """Open a file offline. The test fails if the page has an error, opens a dialog or asks for anything else."""
    context, faults = browser.new_context(offline=True), []

    def visit(path):
        page, address = context.new_page(), path.resolve().as_uri()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda r: r.url == address or r.url.startswith("data:") or faults.append(r.url))
        page.goto(address)
        return page

    yield visit
    context.close()
    assert not faults
