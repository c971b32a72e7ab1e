"""The page's controls: what each is called, and from what they hold to the formula, options and files of a job.

The page's messages use the same words for an option and its values.
"""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

from sureline import jobs
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.formatting import format_number
from sureline.jobs.options import OPTIONS, READING
from sureline.language import _, joined
from sureline.names import in_formula
from sureline.spec import FIT_OPTIONS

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
MOST_SUGGESTED = 30
ASKED = "ask."  # begins the name of a control that leaves the fit as it is
NO_COLUMN = " "  # in a menu of columns where the empty value leaves the choice to the page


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


@dataclass(frozen=True)
class Choices:
    """A control has the name of its option, if it has one. One for each column is named as `form:age` is."""

    held: tuple[tuple[str, str | tuple[str, ...]], ...] = ()

    @classmethod
    def of(cls, held: Mapping[str, Any]) -> "Choices":
        filled = sorted((name, value) for name, value in held.items() if value)
        return cls(tuple((name, value if isinstance(value, str) else tuple(value)) for name, value in filled))

    def but(self, changes: Mapping[str, Any]) -> "Choices":
        return Choices.of(dict(self.held) | dict(changes))

    def text(self, name: str) -> str:
        return ", ".join(self.several(name))

    def several(self, name: str) -> tuple[str, ...]:
        value = dict(self.held).get(name, ())
        return (value,) if isinstance(value, str) else value

    def has_any(self, names: Collection[str]) -> bool:
        return any(each[0].partition(":")[0] in names for each in self.held)

    def by_column(self, name: str) -> dict[str, str]:
        return {key.removeprefix(f"{name}:"): str(value) for key, value in self.held if key.startswith(f"{name}:")}

    @property
    def of_reading(self) -> "Choices":
        return self._only(lambda name: name in ("file", *READING) or name.startswith("kind:"))

    @property
    def of_fit(self) -> "Choices":
        return self._only(lambda name: not name.startswith(ASKED))

    def _only(self, is_kept: Callable[[str], bool]) -> "Choices":
        return Choices(tuple(each for each in self.held if is_kept(each[0])))

    def option(self, name: str) -> Any:
        """As the command line would read it."""
        entry, value = OPTIONS[name], dict(self.held).get(name)
        if value is None:
            return None
        if isinstance(value, str) and entry.repeat == "pairs":  # a=1, b=0,5
            value = tuple(re.split(r"[,;、，]\s*(?=[^,;=]+=)", re.sub(r"\s*[=＝]\s*", "=", value.strip())))
        elif isinstance(value, str) and entry.repeat:  # a menu holds one column, and a text field any number of values
            value = (value,) if entry.metavar == "COLUMN" else tuple(re.split(r"\s*[,、，]\s*", value.strip()))
        if isinstance(value, str) and True in entry.choices:
            return value == "True"
        if name == "order":
            return tuple(each.strip() for each in re.split("[,、，]", self.text(name)))
        return entry.checked(name, entry.from_text(name, value))

    def files(self, file: PathLike[str], overview: "jobs.Overview | None" = None) -> "jobs.Files":
        reading = jobs.ReadOptions(**{name: self.option(name) for name in READING})
        labelled = [name for name in self.by_column("kind") if overview is None or name in overview.columns]
        return jobs.Files([file], reading, categorical=labelled)

    def column(self, control: str, overview: "jobs.Overview") -> str:
        """Empty if this sheet has no such column, or if it has since become the target."""
        name = self.text(control)
        return name if name in overview.columns and (control == "target" or name != self.text("target")) else ""

    def features(self, overview: "jobs.Overview") -> list[str]:
        ticked = {*self.several("features")} - self.roles
        return [name for name in overview.columns if name in ticked]

    @property
    def roles(self) -> set[str]:
        """The columns that have another part than a feature's."""
        return {self.text(control) for control in ("target", "subject", "trials", "exposure")}

    def formula(self, overview: "jobs.Overview") -> str:
        """The one that was typed, or else the one that the controls say. It is empty until there is enough to fit."""
        if typed := self.text("formula").strip():
            return typed
        target, group, subject, exposure = (
            self.column(control, overview) for control in ("target", "group", "subject", "exposure")
        )
        features = [name for name in self.features(overview) if name != group]
        if not target or not (features or group or subject):
            return ""
        left = f"log({in_formula(target)})" if self.form(target, overview) == "log" else in_formula(target)
        by = in_formula(group) if not group or overview.columns[group].is_labels else f"C({in_formula(group)})"
        if shape := self.text("shape"):
            inside = [in_formula(name) for name in features] + [f"by={by}"] * bool(group)
            return f"{left} = {shape}({', '.join(inside)})"
        terms = [self._term(name, overview) for name in features]
        if group:
            straight = [term for term in terms if not term.startswith("s(")]
            curves = [f"{term[:-1]}, by={by})" for term in terms if term.startswith("s(")]
            crossed = f"({' + '.join(straight)})" if len(straight) > 1 else "".join(straight)
            terms = [*curves, f"{crossed} * {by}" if straight else by]
        terms += [f"offset(log({in_formula(exposure)}))"] * bool(exposure)
        if subject:
            slope = self._term(name, overview, may_bend=False) if (name := self.text("slope")) in features else "1"
            terms.append(f"({slope} | {in_formula(subject)})")
        return f"{left} ~ {' + '.join(terms)}"

    def form(self, name: str, overview: "jobs.Overview") -> str:
        return "" if overview.columns[name].is_labels else self.text(f"form:{name}")

    def _term(self, name: str, overview: "jobs.Overview", may_bend: bool = True) -> str:
        form = self.form(name, overview)
        return f"{form}({in_formula(name)})" if form and (form != "s" or may_bend) else in_formula(name)

    def coded(self, overview: "jobs.Overview") -> list[str]:
        """The columns that the formula takes as groups: labels, and numbers in C()."""
        formula = self.formula(overview)
        return [
            name for name, column in overview.columns.items() if column.is_labels or f"C({in_formula(name)})" in formula
        ]

    def sloped(self, overview: "jobs.Overview") -> list[str]:
        """The numbers whose effect each subject could have its own of, if the subjects have rows enough to show it."""
        subject, target = self.column("subject", overview), overview.columns.get(self.text("target"))
        if not subject or not target or target.is_labels or target.n_distinct <= 2:
            return []
        if overview.n_rows < 3 * overview.columns[subject].n_distinct:
            return []
        coded = self.coded(overview)
        return [name for name in self.features(overview) if name not in coded and not overview.columns[name].doubt]

    def conditions(self, overview: "jobs.Overview") -> list[str]:
        """To pick from and then edit. Each adds to the condition that is there."""
        found = []
        for column in list(overview.columns.values())[:MOST_SUGGESTED]:
            name = in_formula(column.name)
            if column.is_labels and len(column.levels) <= MOST_SUGGESTED:
                labels = [f'"{level}"' if "'" in level else f"'{level}'" for level in column.levels]
                found += [f"{name} {sign} {label}" for sign in ("==", "!=") for label in labels]
            elif column.kind == "number" and (cell := next(filter(None, column.cells), None)):
                found += [f"{name} {sign} {cell}" for sign in (">=", "<=")]
        return [" & ".join(filter(None, [self.text("where").strip(), each])) for each in found]

    def spec(self, overview: "jobs.Overview") -> "jobs.Spec":
        formula = self.formula(overview)
        if self.text("shape") and not self.text("formula"):
            self._check_shape(overview)
        options = {name: self.option(name) for name in FIT_OPTIONS if name not in ("features", "formula")}
        used = {*jobs.parse_formula(formula).columns} & {*self.coded(overview)}
        references = {name: level for name, level in self.by_column("reference").items() if name in used}
        # The offset is a logarithm, and so must be what it is added to: the target's own, or else the link's.
        is_rate = self.column("exposure", overview) and "offset(" in formula and not formula.startswith("log(")
        model = self.text("model") or ("poisson" if is_rate else "auto")
        if is_rate and model == "linear" and not self.text("formula"):
            raise SurelineError(
                _(
                    "A linear model can go with {option} only if it explains a logarithm. For counts, choose {model}.",
                    option=option("exposure"),
                    model=option("model", "poisson"),
                )
            )
        return jobs.Spec.of(model, **options | {"formula": formula, "reference": references or None})

    def _check_shape(self, overview: "jobs.Overview") -> None:
        features = [name for name in self.features(overview) if name != self.text("group")]
        if len(features) != 1 or overview.columns[features[0]].is_labels:
            raise SurelineError(
                _(
                    "A named shape follows one column of numbers. Tick only that, and give any groups as {group}.",
                    group=option("group"),
                )
            )
        for control in ("subject", "exposure"):
            if self.column(control, overview):
                raise SurelineError(_("A named shape cannot go with {option}. Clear one.", option=option(control)))
