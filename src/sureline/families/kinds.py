"""The kinds of outcome: what a target must hold, and how it becomes the numbers that a family fits."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sureline.arrays import AnyArray, Mask, Vector
from sureline.doors import door, option
from sureline.errors import SurelineError
from sureline.families.classes import Classes, find_class, ordered_classes, reference_class, shown, sorted_classes
from sureline.spec import Spec
from sureline.table.batch import Batch, Category, Role
from sureline.table.labels import as_category, label_text
from sureline.table.survey import Dataset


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
        """Those of the target, which is refused if it is not of this kind."""
        target = data.table.target
        if target.kind == "category":
            raise SurelineError(
                f"The target {target.name!r} holds labels, but a regression needs numbers. "
                "Use logistic regression for classes, or choose a numeric target."
            )
        if spec.positive is not None:
            raise SurelineError(
                f"{option('positive')} picks a class, but this {spec.family or 'linear'} model has none. "
                f"Use {option('model', 'logistic')}."
            )
        return Classes()

    def observe(self, batch: Batch, classes: Classes) -> AnyArray:
        """The target as a family's loss takes it."""
        return np.asarray(batch.target, dtype=np.float64)

    def holds(self, y: Vector, trials: Vector) -> Mask:
        return np.ones(len(y), dtype=bool)


class Amounts(OutcomeKind):
    mean_range, requirement = (0.0, np.inf), "amounts above zero"

    def holds(self, y: Vector, trials: Vector) -> Mask:
        return y > 0


class Counts(OutcomeKind):
    mean_range, requirement = (0.0, np.inf), "counts of zero or more"
    is_count = True

    def holds(self, y: Vector, trials: Vector) -> Mask:
        return y >= 0


class Successes(OutcomeKind):
    """k successes out of n trials. Solvers see the share k / n, with n times the weight."""

    mean_range, requirement = (0.0, 1.0), "whole numbers, with the successes from 0 up to the trials"
    has_boundary = True
    trials_role: ClassVar[Role | None] = "trials"

    def classes(self, data: Dataset, spec: Spec, intercept: bool) -> Classes:
        target = data.table.target
        if target.kind == "category" or spec.positive is not None:
            raise SurelineError(
                f"With {option('trials')}, {target.name!r} must count the successes, and not name a class. "
                f"If each row stands for several of one class, give their number as {option('weights')}."
            )
        return Classes()

    def observe(self, batch: Batch, classes: Classes) -> Vector:
        return np.asarray(batch.target, dtype=np.float64) / np.asarray(batch.roles["trials"], dtype=np.float64)

    def holds(self, y: Vector, trials: Vector) -> Mask:
        successes = y * trials
        is_whole = (np.abs(successes - np.rint(successes)) <= 1e-9 * (1 + successes)) & (trials == np.rint(trials))
        return np.asarray((y >= 0) & (y <= 1) & (trials > 0) & is_whole)


class Proportions(Successes):
    """The target is k / n, perhaps rounded, and the weights are n."""

    requirement = "proportions from 0 to 1, with whole-number weights"
    trials_role = "weight"

    def observe(self, batch: Batch, classes: Classes) -> Vector:
        share, trials = np.asarray(batch.target, dtype=np.float64), batch.weight
        return share if trials is None else np.rint(share * trials) / trials


class Labels(OutcomeKind):
    """Classes with no order."""

    mean_range = (0.0, 1.0)
    takes_labels = True

    def classes(self, data: Dataset, spec: Spec, intercept: bool) -> Classes:
        target, loose = data.table.target, data.table.origin.from_files
        labels = sorted_classes(data, spec)
        if spec.positive is None:
            if len(labels) > 2 and spec.learner != "regression":
                remedy = "pick one with --positive" if door() == "command" else f"pass y == {labels[-1]!r}"
                raise SurelineError(
                    f"The target {target.name!r} has {len(labels)} classes: {shown(labels)}. Only binary "
                    f"classification is supported by a {spec.learner}. Use logistic regression, or to fit one class "
                    f"against the rest, {remedy}."
                )
            return Classes(tuple(labels), loose)
        positive = labels.pop(find_class(spec.positive, labels, target))
        rest = labels[0] if len(labels) == 1 else f"not {label_text(positive)}"
        return Classes((rest, positive), loose, against_rest=len(labels) > 1)

    def observe(self, batch: Batch, classes: Classes) -> AnyArray:
        """Each row's place among the classes."""
        target = batch.target
        if not isinstance(target, Category):
            if not any(isinstance(label, str) for label in classes.labels):
                places = np.zeros(len(target), dtype=np.intp)
                for k, label in enumerate(classes.labels[1:], start=1):
                    places += k * (target == label)
                return places
            target = as_category(target)
        return np.asarray(classes.index.lookup(target)[target.codes])


class TwoLabels(Labels):
    has_boundary = True

    def observe(self, batch: Batch, classes: Classes) -> Vector:
        target, (_, positive) = batch.target, classes.labels
        if not isinstance(target, Category):
            if not isinstance(positive, str):
                return np.asarray(target == positive, dtype=np.float64)
            target = as_category(target)
        return np.asarray(classes.index.lookup(target) == 1, dtype=np.float64)[target.codes]


class OrderedLabels(Labels):
    is_ordered = True

    def classes(self, data: Dataset, spec: Spec, intercept: bool) -> Classes:
        if not intercept:
            raise SurelineError("An ordinal model's cuts are its intercepts, so it needs them. Keep the intercept.")
        if spec.positive is not None or reference_class(data, spec) is not None:
            other = "reference" if spec.positive is None else "positive"
            raise SurelineError(
                f"{option(other)} picks one class of {data.table.target.name!r}, but an ordinal model ranks them all. "
                f"Use {option('order')} instead."
            )
        return Classes(tuple(ordered_classes(data, spec)), data.table.origin.from_files)
