"""The table of options: the fields of `Spec` and of `ReadOptions`, and those of the other jobs."""

from pathlib import Path

from sureline.doors import Option, numbers, whole_numbers
from sureline.language import _
from sureline.sources.files.options import READING as READING
from sureline.spec import FIT_OPTIONS

INTERVALS = ("mean", "observation")


def _output(words: str, metavar: str = "FILE", endings: str = "") -> Option:
    """A file to write. Its `parse` marks it as one."""
    remedy = _("End its name in one of {endings}.", endings=", ".join(endings.split()))
    must = (lambda path: path.suffix.lower() in endings.split()), remedy
    return Option(words, metavar, parse=Path, must=must if endings else None)


OPTIONS = {
    **FIT_OPTIONS,
    **READING,
    "target": Option(_("The column to predict."), "TARGET"),
    "model": Option(
        _(
            "One of {models}. The default is logistic for labels or two values, and otherwise linear.",
            models="linear, logistic, ordinal, poisson, negbin, gamma, curve, perceptron",
        ),
        "NAME",
    ),
    "categorical": Option(_("Read this column as labels, not numbers."), "COLUMN", repeat="list"),
    "scheduler": Option(_("Fit on this Dask cluster, whose workers read the files."), "ADDRESS"),
    # Questions.
    "level": Option(_("The level of the intervals. The default is 0.95."), "P", **numbers(0, 1)),
    "threshold": Option(_("With two classes, predict the modelled one above this probability."), "P", **numbers(0, 1)),
    "interval": Option(_("What lower and upper bound. The default is the mean."), choices=INTERVALS),
    "kind": Option(_("Whether each value is exact (the default), or one new reading."), choices=INTERVALS),
    "by": Option(
        _("Give the adjusted mean of each level of this column, or at the values listed."),
        "COLUMN[=A,B]",
        repeat="list",
    ),
    "versus": Option(_("With --by, compare each other level with this one."), "LEVEL"),
    "within": Option(_("With --by, answer inside each level of this column."), "COLUMN[=A,B]", repeat="list"),
    "adjust": Option(
        _("How to allow for many comparisons. The default is holm."), choices=("holm", "tukey", "dunnett", "none")
    ),
    "ratios": Option(_("With --by, give ratios in place of differences.")),
    "differences": Option(_("With --by, give the difference between each pair of levels.")),
    "at": Option(_("Fix another feature at this value."), "COLUMN=VALUE", repeat="pairs"),
    # The replay.
    "rate": Option(_("The learning rate. The default is one that does not diverge."), "R", **numbers(1e-300, 1e100)),
    "raw": Option(_("Learn from the columns as they are, without standardising them.")),
    "coordinatewise": Option(_("Move one parameter at a time; a step is then a sweep over all.")),
    "steps": Option(_("The most steps to take, up to 100,000."), "N", **whole_numbers(1, 100_000)),
    # The page.
    "port": Option(_("The port to serve on. The default, 0, takes any that is free."), "N", **whole_numbers(0, 65535)),
    "no_browser": Option(_("Only print the address, and open no browser.")),
    # What is written.
    "save": _output(_("Save the model."), "MODEL.json"),
    "plot": _output(_("Draw the model, as .png, .svg or .pdf."), endings=".png .svg .pdf"),
    "plot_x": Option(_("Draw the prediction along this feature."), "COLUMN", repeat="list"),
    "report": _output(_("Write a report with pictures and checks."), "FILE.html", ".html .htm"),
    "table": _output(_("Write the table for a paper, as .docx, .xlsx, .md or .tex."), endings=".docx .xlsx .md .tex"),
    "standard_errors": Option(_("Show standard errors in the table.")),
    "fold": Option(_("Show this category as one line of the table."), "COLUMN", repeat="list"),
    "output": _output(_("Write a .csv, .tsv, .xlsx or .parquet file. The default is CSV on standard output."), "OUT"),
    "film": _output(_("Write an .html page with a slider, or a .gif."), endings=".html .htm .gif"),
    "levels": Option(_("List each level's random effects in place of the summary.")),
    "json": Option(_("Print JSON instead of text.")),
}
