"""The target, as solvers see it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sureline.arrays import Mask
from sureline.formatting import Kind
from sureline.table.batch import Category, Label, Values
from sureline.table.labels import LabelIndex, as_category


@dataclass(frozen=True)
class Outcome:
    name: str
    kind: Kind = "number"
    scale: float = 1.0  # a power of two that keeps the squares of a numeric target in range
    classes: tuple[Label, Label] | None = None  # the second is the one modelled
    against_rest: bool = False  # the first class stands for every other label
    loose_labels: bool = False

    @cached_property
    def _index(self) -> LabelIndex:
        return LabelIndex(self.classes or (), self.loose_labels)

    def knows(self, label: Label) -> bool:
        return self.against_rest or self._index.find(label) >= 0

    def is_positive(self, target: Values) -> Mask:
        assert self.classes is not None
        if not isinstance(target, Category):
            if not isinstance(self.classes[1], str):
                return np.asarray(target == self.classes[1])
            target = as_category(target)
        return np.asarray((self._index.lookup(target) == 1)[target.codes])
