"""What shows only in a process of its own."""

import json
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from samples import PENGUINS

SURELINE = [sys.executable, "-m", "sureline"]
SEX = ["-y", "sex", "-x", "body_mass_g"]


@pytest.mark.parametrize(("copies", "target"), [(1, "sex"), (700, "sex"), (700, "bill_length_mm")])
def test_a_modest_fit_loads_no_heavy_library(tmp_path, copies, target):
    header, *rows = PENGUINS.read_text().splitlines(keepends=True)
    (tmp_path / "t.csv").write_text("".join([header, *rows * copies]))
    command = ["fit", tmp_path / "t.csv", "-y", target, "-x", "body_mass_g", "-x", "species"]
    run = subprocess.run([sys.executable, "-Ximporttime", *SURELINE[1:], *command], capture_output=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in run.stderr.decode().splitlines()}
    assert loaded & {"numpy", "sklearn", "numba", "matplotlib", "pandas", "scipy.stats", "clevercsv"} == {"numpy"}


def test_standard_input():
    output = subprocess.check_output([*SURELINE, "fit", "-", *SEX, "--json"], input=PENGUINS.read_bytes())
    assert json.loads(output)["n_rows"] == 333


def test_japanese_under_an_ascii_locale(tmp_path):
    (tmp_path / "鳥.csv").write_text(PENGUINS.read_text().replace("sex", "性別"), encoding="cp932")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    def run(*words):
        return subprocess.check_output([*SURELINE, *words], cwd=tmp_path, env=ascii_only).decode()

    assert "性別" in run("fit", "鳥.csv", "-y", "性別", "--save", "型.json")
    assert run("predict", "型.json", "鳥.csv", "-o", "鳥.parquet") == ""
    assert json.loads(run("evaluate", "型.json", "鳥.parquet", "--json"))["n_rows"] == 333
    printed = run("show", "型.json", "--json")
    assert printed.isascii()
    summary = json.loads(printed)
    assert (summary["target"], summary["read"][0][:5]) == ("性別", "鳥.csv")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_an_interrupt_leaves_nothing_behind(tmp_path, stop):
    with subprocess.Popen(
        [*SURELINE, "fit", "-", *SEX, "--save", tmp_path / "m.json"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(getattr(signal, stop), signal.SIG_DFL),  # a background job ignores it
    ) as process:
        process.stdin.write(PENGUINS.read_bytes() * 100)  # more than a pipe holds, so the copying has begun
        assert list(tmp_path.iterdir())
        process.send_signal(getattr(signal, stop))
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode != 0
    assert not list(tmp_path.iterdir())


# The model's draft and the copy of the input exist by now. Hashing is one call into C, and this one lasts for hours.
DEAF = """
import hashlib, os, sys
from sureline.cli import main
from sureline.present import report

def deaf(*arguments):
    os.write(1, b"deaf")
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1, 6400)

report.report_page = deaf
main()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("stop", "status"), [("SIGINT", 1), ("SIGTERM", 143)])
def test_an_interrupt_inside_a_call_that_never_returns_stops_it_and_changes_no_file(tmp_path, stop, status):
    (tmp_path / "m.json").write_text("earlier")
    terminal, its_end = pytest.importorskip("pty").openpty()
    with (
        PENGUINS.open("rb") as rows,
        subprocess.Popen(
            [sys.executable, "-c", DEAF, "fit", "-", *SEX, "--save", "m.json", "--report", "r.html"],
            stdin=rows,
            stdout=subprocess.PIPE,
            stderr=its_end,
            cwd=tmp_path,
            env=os.environ | {"TMPDIR": str(tmp_path), "TERM": "xterm"},
            preexec_fn=lambda: signal.signal(getattr(signal, stop), signal.SIG_DFL),
        ) as process,
    ):
        try:
            assert process.stdout.read(4) == b"deaf"
            read_until(terminal, b"Fitting")
            assert len(list(tmp_path.iterdir())) == 4
            process.send_signal(getattr(signal, stop))
            read_until(terminal, b"\x1b[?25h")  # the cursor is shown again
            assert process.wait(timeout=120) == status
        finally:
            process.kill()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"m.json": "earlier"}
    os.close(its_end)
    os.close(terminal)


def read_until(terminal, wanted):
    shown = b""
    while wanted not in shown:
        assert select.select([terminal], [], [], 120)[0], shown
        shown += os.read(terminal, 4096)


def test_a_long_fit_in_python_shows_a_bar_on_a_terminal():
    terminal, its_end = pytest.importorskip("pty").openpty()
    program = """
import sys, sureline
from sureline.jobs import InMemory
to_fit = InMemory.to_fit
InMemory.to_fit = lambda *given: sys.stdin.read() or to_fit(*given)
sureline.fit("y ~ x", {"x": [0, 1, 2], "y": [1.0, 3.1, 4.9]})
"""
    with subprocess.Popen(
        [sys.executable, "-c", program], stdin=subprocess.PIPE, stderr=its_end, env=os.environ | {"TERM": "xterm"}
    ) as process:
        read_until(terminal, b"Working")
    assert process.returncode == 0
    os.close(its_end)
    os.close(terminal)


def test_long_work_shows_a_bar_on_a_terminal():
    pty = pytest.importorskip("pty")
    terminal, its_end = pty.openpty()
    with subprocess.Popen(
        [*SURELINE, "fit", "-", *SEX, "--json"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=its_end,
        env=os.environ | {"TERM": "xterm"},
    ) as process:
        os.close(its_end)
        read_until(terminal, b"Working")  # it waits for its input until then
        assert json.loads(process.communicate(PENGUINS.read_bytes(), timeout=60)[0])["n_rows"] == 333
    os.close(terminal)


@pytest.mark.skipif(sys.platform == "win32", reason="needs preexec_fn")
def test_closed_standard_input():
    run = subprocess.run([*SURELINE, "fit", "-", *SEX], capture_output=True, preexec_fn=lambda: os.close(0))
    assert run.stderr.startswith(b"Error: <stdin>")


def test_a_picture_that_cannot_be_written_leaves_nothing_behind(cli, tmp_path):
    resource = pytest.importorskip("resource")
    assert cli("fit", PENGUINS, *SEX, "--plot", "fit.pdf").status == 0
    before, limits = (tmp_path / "fit.pdf").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 3, limits[1]))
    try:
        run = cli("fit", PENGUINS, *SEX, "--plot", "fit.pdf")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "Cannot write fit.pdf" in run.error
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize("output", ["n" * 300 + ".json", "nowhere/m.json", "."])
def test_an_output_is_checked_before_any_reading(cli, output):
    assert "Cannot write" in cli("fit", "absent.csv", *SEX, "--save", output).error


@pytest.mark.skipif(sys.platform != "linux", reason="needs a device that is always full")
@pytest.mark.parametrize(("stream", "n_rows"), [("stdout", 333), ("stderr", 666)])
def test_an_update_replaces_the_model_only_if_it_succeeds(cli, tmp_path, stream, n_rows):
    cli("fit", PENGUINS, *SEX, "--save", "m.json")
    with Path("/dev/full").open("w") as full:
        run = subprocess.run([*SURELINE, "update", "m.json", PENGUINS, "--save", "m.json"], **{stream: full})
    assert (run.returncode == 0, cli("show", "m.json", "--json").json["n_rows"]) == (n_rows == 666, n_rows)
    assert [each.name for each in tmp_path.iterdir()] == ["m.json"]


def test_a_failed_picture_keeps_the_other_outputs_as_they_were(cli, tmp_path):
    (tmp_path / "m.json").write_text("earlier")
    assert cli("fit", PENGUINS, *SEX, "--save", "m.json", "--table", "t.md", "--plot", "p.png", "--plot-x", "no").error
    assert [each.name for each in tmp_path.iterdir()] == ["m.json"]
    assert (tmp_path / "m.json").read_text() == "earlier"


def test_what_is_sent_names_no_folder(cli, tmp_path):
    (folder := tmp_path / "secret").mkdir()
    (folder / "t.csv").write_text(PENGUINS.read_text())
    outputs = [f"--save={folder}/m.json", "--report", "./secret//r.html", "--table", folder / "t.md"]
    assert cli("fit", folder / "t.csv", *SEX, *outputs).status == 0
    assert not any("secret" in (folder / name).read_text("utf-8") for name in ("m.json", "r.html", "t.md"))
    assert " r-again.html<" in (folder / "r.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("asked", "encoding", "label"), [({}, "utf-8", "µö群"), ({"PYTHONIOENCODING": "cp932"}, "cp932", "群")]
)
def test_fit_and_predict_are_redirected_in_one_encoding(tmp_path, asked, encoding, label):
    (tmp_path / "t.csv").write_text(f"g,y\na,1\na,2\n{label},4\n{label},6\n", encoding="utf-8")
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"} | asked
    for words in (["fit", "t.csv", "-y", "y", "--save", "m.json"], ["predict", "m.json", "t.csv"]):
        assert label in subprocess.check_output([*SURELINE, *words], cwd=tmp_path, env=env).decode(encoding)
