"""Deciding what the target is: a number, or which of two classes is modelled."""

from contextlib import suppress

from sureline.design.outcome import Outcome
from sureline.errors import SurelineError
from sureline.model import Settings
from sureline.names import listed
from sureline.table.batch import Label
from sureline.table.labels import LabelIndex, label_text
from sureline.table.survey import Dataset


def is_classification(data: Dataset, settings: Settings) -> bool:
    target = data.table.target
    assert target is not None
    if settings.classify is None:
        return target.kind == "category" or settings.positive is not None or data.classes.distinct == 2
    if not settings.classify and target.kind == "category":
        raise SurelineError(
            f"The target {target.name!r} holds labels, but a regression needs numbers. "
            "Use logistic regression for two classes, or choose a numeric target."
        )
    return settings.classify


def two_classes(data: Dataset, settings: Settings) -> Outcome:
    target, from_files = data.table.target, data.table.origin.from_files
    assert target is not None
    labels = _sorted_labels(data, target.name)
    shown = listed(repr(label_text(label)) for label in labels)
    if len(labels) == 1:
        raise SurelineError(
            f"The target {target.name!r} has only one class, {shown}, in the rows used, so there is "
            "nothing to tell apart. Include rows of a second class."
        )
    if settings.positive is None:
        if len(labels) > 2:
            remedy = "pick one with --positive" if from_files else f"pass y == {labels[-1]!r}"
            raise SurelineError(
                f"The target {target.name!r} has {len(labels)} classes: {shown}. Only binary classification is "
                f"supported. To fit one class against the rest, {remedy}."
            )
        return Outcome(target.name, target.kind, classes=(labels[0], labels[1]), loose_labels=from_files)
    wanted: Label = settings.positive
    if target.kind != "category":
        with suppress(ValueError):
            wanted = float(wanted)
    found = LabelIndex(labels, loose=True).find(wanted)
    if found < 0:
        raise SurelineError(f"No row has {target.name} = {settings.positive!r}. Choose among {shown}.")
    positive = labels.pop(found)
    other = labels[0] if len(labels) == 1 else f"not {label_text(positive)}"
    return Outcome(target.name, target.kind, 1.0, (other, positive), len(labels) > 1, from_files)


def _sorted_labels(data: Dataset, name: str) -> list[Label]:
    counts = data.classes.counts
    fractional = any(isinstance(label, float) and not label.is_integer() for label in counts or ())
    if counts is None or (fractional and len(counts) > 2):
        raise SurelineError(
            f"The target {name!r} has many values, not two classes (Unknown label type: continuous). "
            "Fit a regression, or turn it into two classes first."
        )
    labels = list(counts)
    if data.table.origin.from_files:  # which hold all numbers as floats
        labels = [int(x) if isinstance(x, float) and x.is_integer() else x for x in labels]
    return sorted(labels, key=label_text) if any(isinstance(x, str) for x in labels) else sorted(labels)
