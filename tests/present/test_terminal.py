import json
import shutil
import subprocess
import sys

import pytest
from rich.cells import cell_len

from sureline.present.terminal import COMMAND_WIDTH, POSIX, POWERSHELL

WORDS = [
    "plain",
    "body mass\n(g)",
    'it\'s \u2018so\u2019, "they" say',
    "$HOME `x` \\n *;&|#@(1,2)",
    "-9.5",
    "\ttab\r\n\u202e\x1b",
    "y ~ " + " + ".join(f"`体重 {k}`" for k in range(30)),
    "a" * 200,
]
ECHO = [sys.executable, "-c", "import json, sys; print(json.dumps(sys.argv[1:]))"]


@pytest.mark.parametrize(("shell", "program"), [(POSIX, "sh"), (POSIX, "bash"), (POWERSHELL, "pwsh")])
def test_a_shell_reads_back_every_word_of_a_printed_command(shell, program, tmp_path):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    command = shell.command([ECHO[:1], ECHO[1:], *(["-x", word] for word in WORDS), ["--na", ""]])
    assert max(map(cell_len, command.split("\n"))) <= COMMAND_WIDTH + 20
    # Text copied from print has lost its indentation.
    copied = "\n".join(line.strip(" ") for line in command.split("\n"))
    (script := tmp_path / "run.ps1").write_text("& " * (program == "pwsh") + copied, encoding="utf-8")
    read = json.loads(subprocess.run([program, script], capture_output=True, check=True).stdout)
    assert read == [*(each for word in WORDS for each in ("-x", word)), "--na="]
