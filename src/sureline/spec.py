"""What the user asked for. Every front door reduces to a `Spec`, whose fields are the table of a fit's options.

A field is the whole declaration: `sureline.fit` takes it as a keyword, `sureline fit` as a flag, and the model file
keeps it. So a default here is also what a saved model without that key means. `fitting/rules.py` says which options
go together. Importing this module loads no numerical library, so that --help is instant.
"""

# ruff: noqa: RUF009 (`declared` makes a field)
import math
import re
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, get_args

from sureline.doors import (
    Option,
    as_tuple,
    check_fields,
    declared,
    is_number,
    number,
    numbers,
    options_of,
    whole_numbers,
)
from sureline.language import _
from sureline.policy import MAX_DEGREE

if TYPE_CHECKING:
    from sureline.table.batch import Role

Learner = Literal["regression", "curve", "perceptron"]
Missing = Literal["raise", "drop"]
WeightKind = Literal["count", "precision", "sampling", "exposure"]
ErrorKind = Literal["auto", "model", "scaled", "robust"]
LinkName = Literal["logit", "probit", "cloglog"]
Inference = Literal["auto", "profile", "wald"]


def _one_or_several(names: Any) -> Any:
    if not isinstance(names, list | tuple) or not all(isinstance(each, str) for each in names):
        return names
    distinct = tuple(dict.fromkeys(names))
    return distinct[0] if len(distinct) == 1 else distinct


def _as_labels(value: Any) -> Any:
    """The labels of a list, of a dict or between commas, as text. Anything else is left to be refused."""
    from sureline.table.labels import label_text

    if isinstance(value, Mapping):
        return {str(name): label_text(label) for name, label in value.items()}
    value = re.split("[,、，]", value) if isinstance(value, str) else value
    return tuple(map(label_text, value)) if isinstance(value, Iterable) and not isinstance(value, Set) else value


def _numbers(text: str) -> tuple[Any, ...]:
    return tuple(map(number, filter(None, text.split(",")))) if "," in text else ()


def _are_centers(value: Any) -> bool:
    return all(map(is_number, value or [None])) if isinstance(value, tuple) else is_number(value, 2, kind=Integral)


def _are_widths(value: Any) -> bool:
    return all(is_number(each) and each > 0 for each in as_tuple(value) or [0])


def _are_starts(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(name, str) and is_number(each) for name, each in value.items())


def _with_open_ends(value: Any) -> Any:
    """An infinite bound is none, and a model file could not hold it."""
    if not isinstance(value, Mapping):
        return value
    return {
        str(name): tuple(None if end == (math.inf if k else -math.inf) else end for k, end in enumerate(as_tuple(ends)))
        for name, ends in value.items()
    }


def _are_bounds(value: Any) -> bool:
    return isinstance(value, dict) and all(
        len(ends) == 2 and all(end is None or is_number(end) for end in ends) and (None in ends or ends[0] < ends[1])
        for ends in value.values()
    )


_TEXT = (lambda value: isinstance(value, str)), _("It must be text.")


@dataclass(frozen=True)
class Spec:
    # The `model` option sets the first two.
    family: str | None = None  # None follows the target
    learner: Learner = "regression"
    missing: Missing = "raise"

    # The terms. Without a formula they are `features`, or else every column that has no role.
    formula: str | None = declared(
        None, _('The target and its terms, such as "y ~ log(dose) * group".'), "FORMULA", must=_TEXT
    )
    features: tuple[str, ...] = declared(
        (), _("A feature; repeat it for more. The default is every other usable column."), "COLUMN", repeat="list"
    )
    fit_intercept: bool = declared(
        True, _("Without a formula, whether the model has an intercept."), choices=(True, False)
    )
    degree: int = declared(1, _("Add the powers of each numeric column up to N."), "N", **whole_numbers(1, MAX_DEGREE))
    reference: dict[str, str] = declared(
        {},
        _("The level to compare the others with."),
        "COLUMN=LEVEL",
        repeat="pairs",
        tidy=_as_labels,
        must=(lambda v: isinstance(v, dict), _("It must be a dict such as {example}.", example={"race": "white"})),
    )

    where: str | None = declared(
        None,
        _("Use only the rows that meet this, such as {example}.", example="age >= 50 & sex == 'F'"),
        "CONDITION",
        must=_TEXT,
    )

    # The target and the weights.
    positive: str | None = declared(None, _("The class to model, against all the rest."), "LABEL")
    order: tuple[str, ...] = declared(
        (),
        _("Fit ordered classes: list them, lowest first."),
        "A,B,C",
        tidy=_as_labels,
        must=(lambda value: isinstance(value, tuple), _("It must be a list of classes, lowest first.")),
    )
    link: LinkName | None = declared(
        None,
        _("For two classes or k of n, how the score becomes a probability. The default is logit."),
        choices=get_args(LinkName),
    )
    trials: str | None = declared(
        None,
        _("The target counts successes out of this column or number."),
        "COLUMN",
        tidy=lambda value: str(value) if is_number(value, 1, kind=Integral) else value,
        must=_TEXT,
    )
    weights: str | None = declared(
        None, _("A column of weights, or an expression such as 1/conc^2."), "COLUMN", must=_TEXT
    )
    weight_kind: WeightKind | Literal["auto"] = declared(
        "auto",
        _(
            "What a weight means. Fractions default to precision for a line, and otherwise to sampling. Most whole "
            "numbers need this option."
        ),
        choices=("auto", *get_args(WeightKind)),
    )

    # Penalties.
    alpha: float | Literal["auto"] = declared(
        0.0,
        _("A penalty, or auto to tune it. For a curve, it is the smoothness."),
        "A",
        parse=number,
        must=(lambda a: a == "auto" or is_number(a, 0), _("It must be a number from 0 up, or 'auto'.")),
    )
    l1_ratio: float = declared(0.0, _("0 makes the penalty a ridge, and 1 the lasso."), "R", **numbers(0, 1))
    firth: bool | Literal["auto"] = declared(
        "auto",
        _("Always or never give Firth's estimate. By default it is given where there is no other."),
        choices=("auto", True, False),
    )

    # Uncertainty.
    errors: ErrorKind = declared(
        "auto",
        _(
            "The kind of standard errors. The default is scaled for overdispersed counts, robust for sampling "
            "weights, and otherwise model."
        ),
        choices=get_args(ErrorKind),
    )
    cluster: str | tuple[str, ...] | None = declared(
        None,
        _("Allow for related rows, such as one patient's. Give it twice for two groupings, such as firms and years."),
        "COLUMN",
        repeat="list",
        tidy=_one_or_several,
        must=(
            lambda names: isinstance(names, str) or (type(names) is tuple and list(map(type, names)) == [str, str]),
            _("It must name one column, or two."),
        ),
    )
    inference: Inference = declared(
        "auto",
        _("The kind of intervals and tests. The default is profile, wherever that is affordable."),
        choices=get_args(Inference),
    )

    # Curves.
    centers: int | tuple[float, ...] | None = declared(
        None,
        _("For the textbook's curve, a count of Gaussians, or a list of their centers."),
        "N|A,B,C",
        parse=lambda text: _numbers(text) or number(text, int),
        must=(_are_centers, _("It must be a list of numbers, or a count from 2 up.")),
    )
    width: float | tuple[float, ...] | None = declared(
        None,
        _("For the textbook's curve, the width of the Gaussians, or one for each."),
        "W|A,B,C",
        parse=lambda text: _numbers(text) or number(text),
        must=(_are_widths, _("It must be a positive number, or one for each of the listed centers.")),
    )
    linear: tuple[str | int, ...] = declared(  # names or positions
        (), _("For a curve, keep this column straight."), "COLUMN", repeat="list", tidy=as_tuple
    )

    # Equations.
    start: dict[str, float] = declared(
        {},
        _("For an equation, where the search for a parameter may start. None is needed."),
        "NAME=VALUE",
        repeat="pairs",
        parse=number,
        must=(_are_starts, _("It must give a number for each name, as in {example}.", example={"Km": 0.1})),
    )
    bounds: dict[str, tuple[float | None, ...]] = declared(
        {},
        _("For an equation, the least and the greatest value of a parameter. Either may be left out."),
        "NAME=LOW,HIGH",
        repeat="pairs",
        parse=lambda text: tuple(number(end) if end.strip() else None for end in re.split("[,:]", text)),
        tidy=_with_open_ends,
        must=(
            _are_bounds,
            _("It must give each name a low and a higher bound, as in {example}.", example={"Km": (0, None)}),
        ),
    )
    # The perceptron.
    max_epochs: int = declared(1000, _("The most passes of the perceptron's rule."), "N", **whole_numbers(1))
    max_margin: bool = declared(
        True, _("Whether a perceptron gives the line of widest margin, or its rule's own."), choices=(True, False)
    )

    def __post_init__(self) -> None:
        _MISSING.checked("missing", self.missing)
        check_fields(self, FIT_OPTIONS)
        centers, n_widths = self.centers if isinstance(self.centers, tuple) else (), len(as_tuple(self.width))
        if n_widths not in (1, len(centers)):
            FIT_OPTIONS["width"].refuse("width", self.width)
        if centers and self.width is None and not len(set(centers)) == len(centers) > 1:
            FIT_OPTIONS["centers"].refuse(
                "centers", centers, _("Without a width, it needs two or more, all different.")
            )

    @classmethod
    def of(cls, model: str = "auto", **keywords: Any) -> "Spec":
        """From the keywords of one call or command, which leaves out rows with gaps. None is a keyword not given."""
        given = {
            name: value
            for name, value in keywords.items()
            if value is not None and not (isinstance(value, tuple) and not value)
        }
        if model == "curve":
            given.setdefault("alpha", "auto")
            return cls(None, "curve", "drop", **given)
        if model == "perceptron":
            return cls("logistic", "perceptron", "drop", **given)
        if model == "auto" and "order" in given:
            model = "ordinal"
        if model == "auto" and "link" in given:
            model = "logistic"
        return cls(None if model == "auto" else model, "regression", "drop", **given)

    @property
    def model(self) -> str:
        return (self.family or "auto") if self.learner == "regression" else self.learner

    @property
    def keywords(self) -> dict[str, Any]:
        """The fewest from which `of` makes this spec."""
        plain = _DEFAULTS | {"alpha": "auto"} if self.learner == "curve" else _DEFAULTS
        changed = {name: value for name, default in plain.items() if (value := getattr(self, name)) != default}
        return changed if self.model == "auto" else {"model": self.model} | changed

    @property
    def clusters(self) -> tuple[str, ...]:
        return (self.cluster,) if isinstance(self.cluster, str) else self.cluster or ()

    @property
    def roles(self) -> "dict[Role, str]":
        """The column or expression that the user gave for each role but the target's."""
        given: dict[Role, str | None] = {"weight": self.weights, "trials": self.trials}
        given.update(zip(("cluster", "second cluster"), self.clusters, strict=False))
        return {role: text for role, text in given.items() if text is not None}


FIT_OPTIONS = options_of(Spec)
_DEFAULTS = {name: each.default for name, each in FIT_OPTIONS.items()}
_MISSING = Option("", choices=get_args(Missing))  # only the estimators have it
