"""Redraw the tutorial's pictures from the scripts in examples/, and the gallery. `make pictures` runs this."""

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

mpl.use("agg")
for script in sorted(Path("examples").glob("*.py")):
    runpy.run_path(str(script))["figure"].savefig(Path(__file__).with_name(f"{script.stem}.png"), dpi=100)

penguins = pd.read_csv("examples/penguins.csv")
figure, axes = pyplot.subplots(2, 2, figsize=(9.6, 7.6), layout="constrained")
for ax, formula in zip(axes.flat, GALLERY, strict=True):
    sureline.fit(formula, penguins).plot(penguins, ax=ax)
    ax.set_title(formula, loc="left", family="monospace", size=9)
figure.savefig(Path(__file__).with_name("gallery.png"), dpi=100)

sleep = pd.read_csv("examples/sleep.csv")
figure = sureline.fit("reaction_ms ~ day + (day | subject)", sleep).plot(sleep)
figure.savefig(Path(__file__).with_name("sleep.png"), dpi=80)
