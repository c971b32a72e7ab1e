"""The kinds of outcome: what a target must hold, and how it becomes the numbers that a family fits."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sureline.arrays import AnyArray, Mask, Matrix, Vector
from sureline.doors import door, option
from sureline.errors import SurelineError
from sureline.language import _
from sureline.names import find_column, listed
from sureline.spec import Spec
from sureline.table.batch import Batch, Category, Label, Role
from sureline.table.labels import LabelIndex, as_category, label_text
from sureline.table.survey import Dataset
from sureline.table.table import Column

Classes = tuple[Label, ...]  # the reference comes first

_SPELLED = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


@dataclass(frozen=True)
class OutcomeKind:
    """Any numbers, unless a subclass says more."""

    mean_range: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    requirement: ClassVar[str] = ""  # what each target must be, where `holds` can fail
    takes_labels: ClassVar[bool] = False
    is_count: ClassVar[bool] = False
    is_ordered: ClassVar[bool] = False
    has_boundary: ClassVar[bool] = False  # the likelier of two results changes at one score
    trials_role: ClassVar[Role | None] = None  # the column that says how many trials each row has

    @property
    def predicts_probability(self) -> bool:
        return self.mean_range == (0, 1)

    def classes(self, data: Dataset, spec: Spec, intercept: bool) -> Classes:
        """Those of the target, which is refused if it is not of this kind. Numbers have none."""
        target = data.table.target
        if target.kind == "category":
            raise SurelineError(
                _(
                    "The target {target!r} holds labels, but a regression needs numbers. Use logistic regression for "
                    "classes, or choose a numeric target.",
                    target=target.name,
                )
            )
        return ()

    def observe(self, batch: Batch, classes: Classes, index: LabelIndex) -> AnyArray:
        """The target as a family's loss takes it."""
        return np.asarray(batch.target, dtype=np.float64)

    def holds(self, y: Vector, trials: Vector) -> Mask:
        return np.ones(len(y), dtype=bool)

    def shares(self, y: Vector, n_classes: int) -> Matrix:
        """Rows x classes: how much of each row is in each. Plain numbers are all of one class."""
        return np.ones((len(y), 1))


class Amounts(OutcomeKind):
    mean_range, requirement = (0.0, np.inf), _("This model needs amounts above zero.")

    def holds(self, y: Vector, trials: Vector) -> Mask:
        return y > 0

    def shares(self, y: Vector, n_classes: int) -> Matrix:
        return np.column_stack([y == 0, y > 0]).astype(np.float64)


class Counts(Amounts):
    requirement, is_count = _("This model needs counts of zero or more."), True

    def holds(self, y: Vector, trials: Vector) -> Mask:
        return y >= 0


class Successes(OutcomeKind):
    """k successes out of n trials. Solvers see the share k / n, with n times the weight."""

    mean_range, requirement = (
        (0.0, 1.0),
        _("This model needs whole numbers, with the successes from 0 up to the trials."),
    )
    has_boundary = True
    trials_role: ClassVar[Role | None] = "trials"

    def classes(self, data: Dataset, spec: Spec, intercept: bool) -> Classes:
        target = data.table.target
        if target.kind == "category" or spec.positive is not None:
            raise SurelineError(
                _(
                    "With {trials}, {target!r} must count the successes, and not name a class. If each row stands for "
                    "several of one class, give their number as {weights}.",
                    trials=option("trials"),
                    target=target.name,
                    weights=option("weights"),
                )
            )
        return ()

    def observe(self, batch: Batch, classes: Classes, index: LabelIndex) -> Vector:
        return np.asarray(batch.target, dtype=np.float64) / np.asarray(batch.roles["trials"], dtype=np.float64)

    def holds(self, y: Vector, trials: Vector) -> Mask:
        successes = y * trials
        is_whole = (np.abs(successes - np.rint(successes)) <= 1e-9 * (1 + successes)) & (trials == np.rint(trials))
        return np.asarray((y >= 0) & (y <= 1) & (trials > 0) & is_whole)

    def shares(self, y: Vector, n_classes: int) -> Matrix:
        return np.column_stack([1 - y, y])


class Proportions(Successes):
    """The target is k / n, perhaps rounded, and the weights are n."""

    requirement = _("This model needs proportions from 0 to 1, with whole-number weights.")
    trials_role = "weight"

    def observe(self, batch: Batch, classes: Classes, index: LabelIndex) -> Vector:
        share, trials = np.asarray(batch.target, dtype=np.float64), batch.weight
        return share if trials is None else np.rint(share * trials) / trials


class Labels(OutcomeKind):
    """Classes with no order."""

    mean_range = (0.0, 1.0)
    takes_labels = True

    def classes(self, data: Dataset, spec: Spec, intercept: bool) -> Classes:
        target, labels = data.table.target, sorted_classes(data, spec)
        if spec.positive is None:
            if len(labels) > 2 and spec.learner == "perceptron":
                remedy = option("positive") if door() != "python" else f"y == {labels[-1]!r}"
                raise SurelineError(
                    _(
                        "The target {target!r} has {count} classes: {classes}. Only binary classification is "
                        "supported by a perceptron. Use logistic regression, or fit one class against the rest with "
                        "{remedy}.",
                        target=target.name,
                        count=len(labels),
                        classes=shown(labels),
                        remedy=remedy,
                    )
                )
            return tuple(labels)
        positive = labels.pop(find_class(spec.positive, labels, target))
        return labels[0] if len(labels) == 1 else f"not {label_text(positive)}", positive

    def observe(self, batch: Batch, classes: Classes, index: LabelIndex) -> AnyArray:
        """Each row's place among the classes."""
        target = batch.target
        if not isinstance(target, Category):
            if not any(isinstance(label, str) for label in classes):
                places = np.zeros(len(target), dtype=np.intp)
                for k, label in enumerate(classes[1:], start=1):
                    places += k * (target == label)
                return places
            target = as_category(target)
        return np.asarray(index.lookup(target)[target.codes])

    def shares(self, y: Vector, n_classes: int) -> Matrix:
        return np.asarray(y[:, None] == np.arange(n_classes), dtype=np.float64)


class TwoLabels(Labels):
    has_boundary = True

    def observe(self, batch: Batch, classes: Classes, index: LabelIndex) -> Vector:
        target, (_, positive) = batch.target, classes
        if not isinstance(target, Category):
            if not isinstance(positive, str):
                return np.asarray(target == positive, dtype=np.float64)
            target = as_category(target)
        return np.asarray(index.lookup(target) == 1, dtype=np.float64)[target.codes]


class OrderedLabels(Labels):
    is_ordered = True

    def classes(self, data: Dataset, spec: Spec, intercept: bool) -> Classes:
        if not intercept:
            raise SurelineError(_("An ordinal model's cuts are its intercepts, so it needs them. Keep the intercept."))
        if spec.positive is not None or reference_class(data, spec) is not None:
            other = "reference" if spec.positive is None else "positive"
            raise SurelineError(
                _(
                    "{option} picks one class of {target!r}, but an ordinal model ranks them all. Use {order} instead.",
                    option=option(other),
                    target=data.table.target.name,
                    order=option("order"),
                )
            )
        return tuple(ordered_classes(data, spec))


def sorted_classes(data: Dataset, spec: Spec) -> list[Label]:
    """Two or more, with the reference first."""
    target, counts = data.table.target, data.classes.counts
    fractional = any(isinstance(label, float) and not label.is_integer() for label in counts or ())
    if counts is None or (fractional and len(counts) > 2 and spec.family != "ordinal"):
        raise SurelineError(
            _(
                "The target {target!r} has many values, not a few classes (Unknown label type: continuous). Fit a "
                "regression, or turn it into classes first.",
                target=target.name,
            )
        )
    labels = list(counts)
    if data.table.origin.from_files:  # which hold all numbers as floats
        labels = [int(x) if isinstance(x, float) and x.is_integer() else x for x in labels]
    labels.sort(key=label_text if any(isinstance(x, str) for x in labels) else float)
    if len(labels) == 1:
        raise SurelineError(
            _(
                "The target {target!r} has only one class, {label}, in the rows used, so there is nothing to tell "
                "apart. Include rows of a second class.",
                target=target.name,
                label=shown(labels),
            )
        )
    if (wanted := reference_class(data, spec)) is not None:
        first = find_class(wanted, labels, target)
        if spec.positive is not None and (len(labels) > 2 or first == find_class(spec.positive, labels, target)):
            raise SurelineError(
                _(
                    "{positive} is compared with all the rest, so {reference} cannot make {label!r} the class that it "
                    "is compared with. Omit one of the two.",
                    positive=option("positive", spec.positive),
                    reference=option("reference"),
                    label=wanted,
                )
            )
        labels.insert(0, labels.pop(first))
    return labels


def reference_class(data: Dataset, spec: Spec) -> str | None:
    """The one given for the target, whose name may be typed as loosely as any column's."""
    target = data.table.target.name
    for typed, wanted in spec.reference.items():
        with suppress(SurelineError):
            if find_column(typed, list({*(each.name for each in data.table.features), target})) == target:
                return wanted
    return None


def ordered_classes(data: Dataset, spec: Spec) -> list[Label]:
    """Lowest first. A level of the order that no row has is passed over."""
    target, labels = data.table.target, sorted_classes(data, spec)
    order = spec.order or (target.levels if target.ordered else ())
    if not order:
        if None not in (numbers := list(map(_number, labels))) and len(set(numbers)) == len(labels):
            return sorted(labels, key=lambda label: _number(label) or 0)
        example = ["low", "middle", "high"]  # not their own labels, which would be copied in alphabetical order
        raise SurelineError(
            _(
                "The classes of {target!r} are text, {classes}, and their order is not known. List them, lowest "
                "first, in the form {option}.",
                target=target.name,
                classes=shown(labels),
                option=option("order", example if door() == "python" else ",".join(example)),
            )
        )
    places = [_place(wanted, labels) for wanted in order]
    ordered = [labels[k] for k in places if k >= 0]
    if absent := [label for label in labels if label not in ordered]:
        raise SurelineError(
            _(
                "{target!r} has {classes}, which {option} does not list. List every class, lowest first, or correct "
                "those rows.",
                target=target.name,
                classes=shown(absent),
                option=option("order"),
            )
        )
    if len(ordered) > len(labels):
        twice = [label for label in labels if ordered.count(label) > 1]
        raise SurelineError(
            _(
                "{option} lists {classes} more than once. Give each class one place.",
                option=option("order"),
                classes=shown(twice),
            )
        )
    return ordered


def _number(label: Label) -> float | None:
    """A number says where it belongs, also when it is held as text or spelled out."""
    text = label_text(label).strip().lower()
    if text in _SPELLED:
        return _SPELLED.index(text)
    return float(label) if not isinstance(label, str) or re.fullmatch(r"[+-]?\d+(\.\d+)?", text) else None


def find_class(wanted: str, labels: Sequence[Label], column: Column) -> int:
    found = _place(wanted, labels)
    if found < 0:
        raise SurelineError(
            _(
                "No row has {column} = {label!r}. Choose among {labels}.",
                column=column.name,
                label=wanted,
                labels=shown(labels),
            )
        )
    return found


def _place(wanted: str, labels: Sequence[Label]) -> int:
    label: Label = wanted
    if not any(isinstance(each, str | bool) for each in labels):
        with suppress(ValueError):
            label = float(wanted)
    return LabelIndex(labels, loose=True).find(label)


def shown(labels: Sequence[Label]) -> str:
    return listed(repr(label_text(label)) for label in labels)
