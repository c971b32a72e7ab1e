"""Redraw the tutorial's pictures from the scripts in examples/, and those of the guides. `make pictures` runs this."""

import runpy
from pathlib import Path

import matplotlib as mpl
import pandas as pd
from matplotlib import pyplot

import sureline

GALLERY = [
    "body_mass_g ~ flipper_length_mm * species",
    "species ~ bill_length_mm + bill_depth_mm",
    "species ~ flipper_length_mm",
    "body_mass_g ~ species * sex",
]
GUIDES = {
    "crash": "acceleration_g ~ s(time_ms)",
    "elisa": "density = logistic4(conc)",
    "sleep": "reaction_ms ~ day + (day | subject)",
}

mpl.use("agg")
for script in sorted(Path("examples").glob("*.py")):
    runpy.run_path(str(script))["figure"].savefig(Path(__file__).with_name(f"{script.stem}.png"), dpi=100)

penguins = pd.read_csv("examples/penguins.csv")
figure, axes = pyplot.subplots(2, 2, figsize=(9.6, 7.6), layout="constrained")
for ax, formula in zip(axes.flat, GALLERY, strict=True):
    sureline.fit(formula, penguins).plot(penguins, ax=ax)
    ax.set_title(formula, loc="left", family="monospace", size=9)
figure.savefig(Path(__file__).with_name("gallery.png"), dpi=100)

for name, formula in GUIDES.items():
    table = pd.read_csv(f"examples/{name}.csv")
    sureline.fit(formula, table).plot(table).savefig(Path(__file__).with_name(f"{name}.png"), dpi=80)
