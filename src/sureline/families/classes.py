"""The classes of a target."""

from collections.abc import Sequence
from contextlib import suppress

from sureline.errors import SurelineError
from sureline.names import listed
from sureline.spec import Spec
from sureline.table.batch import Label
from sureline.table.labels import LabelIndex, label_text
from sureline.table.survey import Dataset
from sureline.table.table import Column


def sorted_classes(data: Dataset, spec: Spec) -> list[Label]:
    """Two or more, with the reference first."""
    target, counts = data.table.target, data.classes.counts
    fractional = any(isinstance(label, float) and not label.is_integer() for label in counts or ())
    if counts is None or (fractional and len(counts) > 2):
        raise SurelineError(
            f"The target {target.name!r} has many values, not two classes (Unknown label type: continuous). "
            "Fit a regression, or turn it into two classes first."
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
    if target.name in spec.reference:
        labels.insert(0, labels.pop(find_class(spec.reference[target.name], labels, target)))
    return labels


def find_class(wanted: str, labels: Sequence[Label], column: Column) -> int:
    label: Label = wanted
    if not any(isinstance(each, str | bool) for each in labels):
        with suppress(ValueError):
            label = float(wanted)
    found = LabelIndex(labels, loose=True).find(label)
    if found < 0:
        raise SurelineError(f"No row has {column.name} = {wanted!r}. Choose among {shown(labels)}.")
    return found


def shown(labels: Sequence[Label]) -> str:
    return listed(repr(label_text(label)) for label in labels)
