"""Labels: the levels of a category and the classes of a target."""

import difflib
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from sureline.arrays import AnyArray, Indices
from sureline.names import name_key
from sureline.table.batch import Category, Label


def label_text(label: Label) -> str:
    """1.0 and 1 are one label: a column of whole numbers turns to floats over a single gap."""
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)


def as_flag(label: Label) -> bool | None:
    """Booleans, a spreadsheet's TRUE and FALSE, and 0 and 1 stand for one another. None for any other label."""
    return {"false": False, "0": False, "true": True, "1": True}.get(label_text(label).lower())


def _label_key(label: Label) -> str:
    key = name_key(label_text(label))
    key = key.rstrip(".,;。、") or key  # a stop typed after a word
    return key[:-2] if key.endswith(".0") and key[:-2].isdigit() else key


def merge_spellings(counts: Mapping[Label, int]) -> Counter[Label]:
    """Count labels that differ only in case, spaces or width under their commonest spelling."""
    chosen = commonest_spellings(counts)
    merged: Counter[Label] = Counter()
    for label, count in counts.items():
        merged[chosen[label]] += count
    return merged


def likely_typos(counts: Mapping[Label, int]) -> dict[str, str]:
    """Labels of a row or two that nearly spell a common label, with that label."""
    common = [label_text(label) for label, count in counts.items() if count >= 10]
    rare = [label_text(label) for label, count in counts.items() if count <= 2 and len(counts) <= 30]
    # Labels with digits, such as site11 and site12, are alike on purpose.
    words = [label for label in rare if not any(map(str.isdigit, label))]
    return {label: near for label in words for near in difflib.get_close_matches(label, common, 1, 0.8)}


def commonest_spellings(counts: Mapping[Label, int]) -> dict[Label, Label]:
    """Map every spelling to the commonest of its label; ties go to the first in code-point order."""
    chosen: dict[str, Label] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label_text(label))):
        chosen.setdefault(_label_key(label), label)
    return {label: chosen[_label_key(label)] for label in counts}


class LabelIndex:
    """Finds labels among known ones; `loose` forgives case, spaces and width where that is unambiguous."""

    def __init__(self, known: Sequence[Label], loose: bool) -> None:
        self._exact = {label_text(label): k for k, label in enumerate(known)}
        keys = [_label_key(text) for text in self._exact] if loose else []
        uses = Counter(keys)
        flags = [as_flag(label) for label in known]
        self._flags = {} if None in flags or len(set(flags)) < len(flags) else {f: k for k, f in enumerate(flags)}
        self._loose = {key: k for k, key in enumerate(keys) if uses[key] == 1}

    def find(self, label: Label) -> int:
        """The label's position, or -1."""
        text = label if isinstance(label, str) else label_text(label)
        found = self._exact.get(text)
        if found is None and self._flags:
            found = self._flags.get(as_flag(text))
        return self._loose.get(_label_key(text), -1) if found is None else found

    def lookup(self, category: Category) -> Indices:
        """Index this with the category's codes to get positions, and -1 for missing or unknown labels."""
        return np.array([*map(self.find, category.levels), -1])


def as_category(values: AnyArray) -> Category:
    """Labels from an array of any type. None, NaN and blank text are missing."""
    if values.dtype.kind == "O":
        known: dict[object, int] = {}
        codes = np.array([known.setdefault(value, len(known)) for value in values], dtype=np.int32)
        return without_blanks(codes, list(known))
    levels, inverse = np.unique(values, return_inverse=True)
    return without_blanks(inverse.astype(np.int32), list(levels))


def without_blanks(codes: AnyArray, values: Sequence[object]) -> Category:
    labels = [_as_label(value) for value in values]
    levels = [label for label in labels if label is not None]
    if len(levels) < len(labels):
        present = np.array([label is not None for label in labels])
        codes = np.append(np.where(present, np.cumsum(present) - 1, -1), -1).astype(np.int32)[codes]
    return Category(codes, levels)


def _as_label(value: object) -> Label | None:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        return value if value.strip() else None
    if isinstance(value, bool | int | float):
        return None if value != value else value
    # pandas' NA and NaT are known by name, since pandas need not be installed.
    return None if value is None or type(value).__name__ in ("NAType", "NaTType") else str(value)
