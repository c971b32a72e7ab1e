"""What the page calls each option and each of its values. Its messages use the same words."""

from collections.abc import Mapping
from typing import Any

from sureline.formatting import format_number
from sureline.language import _, joined

LABELS = {
    "target": _("Explain"),
    "features": _("From"),
    "formula": _("Formula"),
    "model": _("Model"),
    "positive": _("Class to model"),
    "order": _("Order of the classes"),
    "group": _("Differs by group"),
    "subject": _("Rows from the same subject"),
    "slope": _("Each subject has its own"),
    "shape": _("Named shape"),
    "trials": _("Out of how many"),
    "exposure": _("Per unit of time or size"),
    "weights": _("Weights"),
    "weight_kind": _("What a weight means"),
    "reference": _("Reference level"),
    "cluster": _("Errors clustered by"),
    "errors": _("Standard errors"),
    "inference": _("Intervals and tests"),
    "link": _("Link function"),
    "firth": _("Firth's estimate"),
    "alpha": _("Penalty"),
    "l1_ratio": _("Share of lasso"),
    "start": _("Starting values"),
    "bounds": _("Bounds"),
    "where": _("Keep only rows where"),
    "categorical": _("Kind: labels"),
    "sheet": _("Sheet"),
    "header_row": _("Header row"),
    "rows": _("Range of rows"),
    "na": _("Codes for a gap"),
    "decimal": _("Decimal mark"),
    "date_order": _("Order of a date"),
    "delimiter": _("Delimiter"),
    "encoding": _("Encoding"),
    "labels": _("Labels that differ in case"),
    "plot_x": _("Draw along"),
    "interval": _("Interval for"),
    "kind": _("Interval for"),
    "by": _("Groups"),
    "versus": _("Control"),
    "within": _("Separately for each"),
    "adjust": _("Adjustment"),
}
LABELS["columns"] = LABELS["features"]
_INTERVALS = {"mean": _("the mean"), "observation": _("one new observation")}
VALUES: dict[str, Mapping[str, str]] = {
    "model": {
        "linear": _("Linear (measurements)"),
        "logistic": _("Logistic (classes)"),
        "ordinal": _("Ordinal (ranked classes)"),
        "poisson": _("Poisson (counts)"),
        "negbin": _("Negative binomial (counts)"),
        "gamma": _("Gamma (positive amounts)"),
        "curve": _("Curves throughout"),
        "perceptron": _("Perceptron"),
    },
    "shape": {
        "logistic4": _("Dose and response (4PL)"),
        "logistic5": _("Dose and response, asymmetric (5PL)"),
        "michaelis_menten": _("Michaelis-Menten"),
        "exponential": _("Exponential rise or decay"),
        "biexponential": _("Decay in two phases"),
        "growth": _("Logistic growth"),
        "gompertz": _("Gompertz growth"),
        "peak": _("Gaussian peak"),
        "power": _("Power law"),
    },
    "column": {"number": _("number"), "labels": _("labels"), "date": _("date"), "time": _("time")},
    "form": {"": _("straight"), "s": _("may bend"), "log": _("logarithm"), "C": _("as groups")},
    "weight_kind": {
        "count": _("a count of rows"),
        "precision": _("precision"),
        "sampling": _("a sampling weight"),
        "exposure": _("exposure"),
    },
    "errors": {"model": _("from the model"), "scaled": _("scaled"), "robust": _("robust")},
    "inference": {"profile": _("profile likelihood"), "wald": "Wald"},
    "link": {name: name for name in ("logit", "probit", "cloglog")},
    "firth": {"True": _("always"), "False": _("never")},
    "decimal": {".": "1,234.5", ",": "1.234,5"},
    "date_order": {"ymd": _("year, month, day"), "dmy": _("day, month, year"), "mdy": _("month, day, year")},
    "delimiter": {"comma": _("comma"), "semicolon": _("semicolon"), "tab": _("tab"), "space": _("space"), "bar": "|"},
    "labels": {"exact": _("keep apart"), "merge": _("merge")},
    "compare": {"": _("each against a control"), "pairs": _("every pair"), "means": _("each group's mean")},
    "adjust": {"holm": "Holm", "dunnett": "Dunnett", "tukey": "Tukey", "none": _("none")},
    "interval": _INTERVALS,
    "kind": _INTERVALS,
}


def spell(keyword: str, value: Any = ...) -> str:
    """The page's `doors.option`."""
    control = LABELS.get(keyword, keyword)
    if value is ...:
        return _("“{control}”", control=control)
    if isinstance(value, Mapping):
        value = [f"{name} = {format_number(each) if isinstance(each, float) else each}" for name, each in value.items()]
    shown = joined(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return _("“{control}: {value}”", control=control, value=VALUES.get(keyword, {}).get(shown, shown))


def changes_for(options: Mapping[str, Any], prefix: str = "") -> dict[str, str | list[str]]:
    """What the controls must hold to give these options."""
    changes: dict[str, str | list[str]] = {}
    for keyword, value in options.items():
        if keyword == "categorical":
            changes |= {f"{prefix}kind:{name}": "labels" for name in value}
        elif isinstance(value, Mapping):
            changes[prefix + keyword] = [f"{name}={each}" for name, each in value.items()]
        else:
            changes[prefix + keyword] = list(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return changes
