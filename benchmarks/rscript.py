"""Calling R, for the peers that only it has."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy import io, sparse

PREAMBLE = """
setwd(commandArgs(TRUE)[1])
read <- function(name) readBin(name, "double", file.size(name) / 8)
"""


def run_r(package, script, **arrays):
    """The numbers that `script` prints, or None without R and `package`.

    `read("X")` gives an array's values row by row, and a sparse matrix is in the file X.mtx.
    """
    load = f"suppressMessages(library({package}))"
    if not shutil.which("Rscript") or subprocess.run(["Rscript", "-e", load], capture_output=True).returncode:
        return None
    with tempfile.TemporaryDirectory() as folder:
        for name, values in arrays.items():
            if sparse.issparse(values):
                io.mmwrite(Path(folder, name), values)
            else:
                np.asarray(values, dtype=np.float64).tofile(Path(folder, name))
        Path(folder, "script.R").write_text(f"{load}{PREAMBLE}{script}\n")  # -e takes only 10,000 characters
        command = ["Rscript", Path(folder, "script.R"), folder]
        return np.array(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split(), dtype=float)
