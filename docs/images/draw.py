"""Redraw the tutorial's pictures from the scripts in examples/. `make pictures` runs this."""

import runpy
from pathlib import Path

import matplotlib as mpl

mpl.use("agg")
for script in sorted(Path("examples").glob("*.py")):
    runpy.run_path(str(script))["figure"].savefig(Path(__file__).with_name(f"{script.stem}.png"), dpi=100)
