"""The classes of a target."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from sureline.doors import door, option
from sureline.errors import SurelineError
from sureline.names import find_column, listed
from sureline.spec import Spec
from sureline.table.batch import Label
from sureline.table.labels import LabelIndex, label_text
from sureline.table.survey import Dataset
from sureline.table.table import Column

_SPELLED = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


@dataclass(frozen=True)
class Classes:
    labels: tuple[Label, ...] = ()  # the reference comes first; a target of numbers has none
    loose: bool = False  # case, spaces and width are forgiven
    against_rest: bool = False  # the reference stands for every other label

    @cached_property
    def index(self) -> LabelIndex:
        return LabelIndex(self.labels, self.loose)


def sorted_classes(data: Dataset, spec: Spec) -> list[Label]:
    """Two or more, with the reference first."""
    target, counts = data.table.target, data.classes.counts
    fractional = any(isinstance(label, float) and not label.is_integer() for label in counts or ())
    if counts is None or (fractional and len(counts) > 2 and spec.family != "ordinal"):
        raise SurelineError(
            f"The target {target.name!r} has many values, not a few classes (Unknown label type: continuous). "
            "Fit a regression, or turn it into classes first."
        )
    labels = list(counts)
    if data.table.origin.from_files:  # which hold all numbers as floats
        labels = [int(x) if isinstance(x, float) and x.is_integer() else x for x in labels]
    labels.sort(key=label_text if any(isinstance(x, str) for x in labels) else float)
    if len(labels) == 1:
        raise SurelineError(
            f"The target {target.name!r} has only one class, {shown(labels)}, in the rows used, so there is "
            "nothing to tell apart. Include rows of a second class."
        )
    if (wanted := reference_class(data, spec)) is not None:
        first = find_class(wanted, labels, target)
        if spec.positive is not None and (len(labels) > 2 or first == find_class(spec.positive, labels, target)):
            raise SurelineError(
                f"{option('positive', spec.positive)} is compared with all the rest, so {option('reference')} cannot "
                f"make {wanted!r} the class that it is compared with. Omit one of the two."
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
        example = [label_text(label) for label in labels[:6]]
        raise SurelineError(
            f"The classes of {target.name!r} are text, {shown(labels)}, and their order is not known. List them, "
            f"lowest first, in the form {option('order', example if door() == 'python' else ','.join(example))}."
        )
    places = [_place(wanted, labels) for wanted in order]
    ordered = [labels[k] for k in places if k >= 0]
    if absent := [label for label in labels if label not in ordered]:
        raise SurelineError(
            f"{target.name!r} has {shown(absent)}, which {option('order')} does not list. "
            "List every class, lowest first, or correct those rows."
        )
    if len(ordered) > len(labels):
        twice = [label for label in labels if ordered.count(label) > 1]
        raise SurelineError(f"{option('order')} lists {shown(twice)} more than once. Give each class one place.")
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
        raise SurelineError(f"No row has {column.name} = {wanted!r}. Choose among {shown(labels)}.")
    return found


def _place(wanted: str, labels: Sequence[Label]) -> int:
    label: Label = wanted
    if not any(isinstance(each, str | bool) for each in labels):
        with suppress(ValueError):
            label = float(wanted)
    return LabelIndex(labels, loose=True).find(label)


def shown(labels: Sequence[Label]) -> str:
    return listed(repr(label_text(label)) for label in labels)
