"""What the user asked for. Both front doors reduce to this, and its fields are their keywords."""

import math
import reprlib
from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Literal

from sureline.doors import option
from sureline.errors import SurelineError
from sureline.policy import MAX_DEGREE
from sureline.table.batch import Role
from sureline.table.labels import label_text

Learner = Literal["regression", "curve", "perceptron"]
WeightKind = Literal["count", "precision", "sampling", "exposure"]

_MEANINGLESS = {
    "curve": {"degree", "firth", "inference", "l1_ratio"},
    "perceptron": {"alpha", "cluster", "degree", "errors", "firth", "inference", "l1_ratio", "linear"},
}
_CHOICES = {
    "missing": ("raise", "drop"),
    "weight_kind": ("auto", "count", "precision", "sampling", "exposure"),
    "errors": ("auto", "model", "scaled", "robust"),
    "firth": ("auto", True, False),
    "inference": ("auto", "profile", "wald"),
    "fit_intercept": (True, False),
    "max_margin": (True, False),
}


@dataclass(frozen=True)
class Spec:
    family: str | None = None  # None follows the target
    learner: Learner = "regression"
    missing: Literal["raise", "drop"] = "raise"
    # The terms. Without a formula they are `features`, or else every column that has no role.
    formula: str | None = None
    features: tuple[str, ...] = ()
    fit_intercept: bool = True
    degree: int = 1
    reference: dict[str, str] = field(default_factory=dict)
    positive: str | None = None
    order: tuple[str, ...] = ()  # an ordinal target's classes, lowest first
    trials: str | None = None  # the column that the target counts successes out of
    weights: str | None = None  # a column or an expression
    weight_kind: WeightKind | Literal["auto"] = "auto"
    # Penalties.
    alpha: float | Literal["auto"] = 0.0
    l1_ratio: float = 0.0  # the lasso's share of the penalty
    firth: bool | Literal["auto"] = "auto"
    # Uncertainty.
    errors: Literal["auto", "model", "scaled", "robust"] = "auto"
    cluster: str | None = None  # the column whose values mark related rows
    inference: Literal["auto", "profile", "wald"] = "auto"
    # Curves.
    centers: int | tuple[float, ...] | None = None
    width: float | tuple[float, ...] | None = None
    linear: tuple[str | int, ...] = ()  # names or positions
    # The perceptron.
    max_epochs: int = 1000
    max_margin: bool = True

    @classmethod
    def of(cls, model: str = "auto", **keywords: Any) -> "Spec":
        """From the keywords of one call or command, which leaves out rows with gaps. None is a keyword not given."""
        given = {
            name: value
            for name, value in keywords.items()
            if value is not None and not (isinstance(value, tuple) and not value)
        }
        for name in sorted(given.keys() & _MEANINGLESS.get(model, {"linear"})):
            raise SurelineError(
                f"{option(name)} has no meaning for {option('model', model)}. Omit it, or choose another model."
            )
        if model == "curve":
            given.setdefault("alpha", "auto")
            return cls(None, "curve", "drop", **given)
        if model == "perceptron":
            return cls("logistic", "perceptron", "drop", **given)
        if model == "auto" and "order" in given:
            model = "ordinal"
        return cls(None if model == "auto" else model, "regression", "drop", **given)

    @property
    def roles(self) -> dict[Role, str]:
        """The column or expression that the user gave for each role but the target's."""
        given: dict[Role, str | None] = {"weight": self.weights, "trials": self.trials, "cluster": self.cluster}
        return {role: text for role, text in given.items() if text is not None}

    def __post_init__(self) -> None:
        order: Any = (
            self.order.replace("、", ",").replace("，", ",").split(",") if isinstance(self.order, str) else self.order
        )
        self._require(
            "order", isinstance(order, Iterable) and not isinstance(order, Set), "a list of classes, lowest first"
        )
        object.__setattr__(self, "order", tuple(map(label_text, order)))
        self._require("reference", isinstance(self.reference, dict), "a dict such as {'race': 'white'}")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                self._require(name, False, f"{', '.join(map(repr, choices[:-1]))} or {choices[-1]!r}")
        if _is_whole(self.trials):
            object.__setattr__(self, "trials", str(self.trials))
        for name in ("formula", "weights", "trials"):
            self._require(name, isinstance(getattr(self, name), str | None), "text")
        self._require("cluster", isinstance(self.cluster, str | None), "the name of one column")
        self._require("degree", _is_whole(self.degree, MAX_DEGREE), f"a whole number from 1 to {MAX_DEGREE}")
        self._require("max_epochs", _is_whole(self.max_epochs), "a whole number from 1 up")
        valid_alpha = self.alpha == "auto" or (_is_number(self.alpha) and float(self.alpha) >= 0)
        self._require("alpha", valid_alpha, "a number from 0 up, or 'auto'")
        self._require("l1_ratio", _is_number(self.l1_ratio) and 0 <= self.l1_ratio <= 1, "a number from 0 to 1")
        self._check_basis()
        self._check_together()

    def _check_together(self) -> None:
        if self.order and (self.family != "ordinal" or self.learner != "regression"):
            raise SurelineError(
                f"{option('order')} ranks the classes of {option('model', 'ordinal')}. Use that model, or omit it."
            )
        if self.trials is not None and (self.family not in (None, "logistic") or self.learner == "perceptron"):
            raise SurelineError(
                f"{option('trials')} makes a logistic model of k out of n, so it cannot go with another. Omit "
                f"{option('model')}, or for a rate of counts write offset(log({self.trials})) in a formula."
            )
        if self.firth is True and self.family in ("linear", "gamma"):
            raise SurelineError(
                f"A {self.family} model's estimate is always finite, and has no Firth penalty. Omit firth."
            )
        if self.l1_ratio and self.alpha == 0:
            raise SurelineError(
                f"{option('l1_ratio')} divides a penalty, but none is set. Add {option('alpha', 'auto')}, or a number."
            )
        if self.firth is True and self.alpha != 0:
            raise SurelineError("firth=True and alpha are two penalties for the same job. Set only one of them.")
        if self.formula is not None and self.features:
            raise SurelineError(f"A formula names its own features. Omit {option('columns')}.")
        if self.formula is not None and self.degree != 1:
            raise SurelineError(f"A formula names its own powers. Omit {option('degree')}, and write poly(x, 3).")
        if self.formula is not None and not self.fit_intercept:
            raise SurelineError("A formula says whether it has an intercept. Omit fit_intercept, and write 0 + x.")
        if self.inference == "profile" and self.errors in ("scaled", "robust"):
            raise SurelineError(
                f"A profile rests on the likelihood, which {option('errors', self.errors)} does not trust. "
                f"Omit that or {option('inference', 'profile')}."
            )
        if self.inference == "profile" and self.alpha != 0:
            raise SurelineError(
                f"With {option('alpha')} the coefficients are biased, and have no intervals. "
                f"Omit that or {option('inference', 'profile')}."
            )
        for name in ("errors", "inference") if self.cluster is not None else ():
            if (value := getattr(self, name)) in ("model", "scaled", "profile"):
                raise SurelineError(
                    f"{option(name, value)} takes rows as independent, and {option('cluster')} as related. Omit one."
                )

    def _check_basis(self) -> None:
        centers, width = self.centers, self.width
        if isinstance(centers, tuple):
            valid = len(centers) > 0 and all(map(_is_number, centers))
            valid = valid and (width is not None or len(set(centers)) == len(centers) > 1)
            self._require("centers", valid, "a list of numbers (two or more, all different, without width)")
        elif centers is not None:
            self._require("centers", _is_whole(centers) and centers > 1, "a list, or a count from 2 up")
        if width is not None:
            widths = width if isinstance(width, tuple) else (width,)
            valid = all(_is_number(each) and each > 0 for each in widths)
            valid = valid and (len(widths) == 1 or (isinstance(centers, tuple) and len(centers) == len(widths)))
            self._require("width", valid, "a positive number, or one for each of the listed centers")

    def _require(self, name: str, valid: bool, expected: str) -> None:
        if not valid:
            raise SurelineError(f"{option(name)} is {reprlib.repr(getattr(self, name))}, but must be {expected}.")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _is_whole(value: Any, most: float = math.inf) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and 1 <= int(value) <= most
