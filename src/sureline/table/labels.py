"""Labels: the levels of a category and the classes of a target, their spellings, and their groups of rows."""

import difflib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, repeat
from typing import Any, cast

import numpy as np

from sureline.arrays import AnyArray, Vector
from sureline.doors import asking
from sureline.formatting import Kind, format_value
from sureline.language import _
from sureline.names import listed
from sureline.notes import Note
from sureline.notes.reading import LabelsKeptApart, LabelsMerged
from sureline.table.batch import Category, Label


def label_text(label: Label) -> str:
    """1.0 and 1 are one label: a column of whole numbers turns to floats over a single gap."""
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)


def label_texts(labels: Iterable[Label]) -> list[str]:
    labels = list(labels)
    if (kinds := set(map(type, labels))) == {str}:
        return cast("list[str]", labels)
    return list(map(label_text if any(issubclass(each, float) for each in kinds) else str, labels))


def as_flag(label: Label) -> bool | None:
    """Booleans, a spreadsheet's TRUE and FALSE, and 0 and 1 stand for one another. None for any other label."""
    return {"false": False, "0": False, "true": True, "1": True}.get(label_text(label).lower())


def cased_key(label: Label) -> str:
    """Equal for labels that differ only in spaces, character width or a closing stop."""
    if isinstance(label, str) and label.isascii() and label.isalnum():
        return label
    key = "".join(unicodedata.normalize("NFKC", label_text(label)).split())
    key = key.rstrip(".,;。、") or key
    return key[:-2] if key.endswith(".0") and key[:-2].isdigit() else key


class LabelIndex:
    """Finds labels among known ones; `loose` forgives case, spaces and width where that is unambiguous."""

    def __init__(self, known: Sequence[Label], loose: bool) -> None:
        self._texts, self._loose = label_texts(known), loose
        self._last: tuple[Sequence[Label], AnyArray] | None = None
        flags = [as_flag(label) for label in known[:3]]
        self._flags = {} if None in flags or len(set(flags)) < len(flags) else {f: k for k, f in enumerate(flags)}

    @cached_property
    def _exact(self) -> dict[str, int]:
        return dict(zip(self._texts, range(len(self._texts)), strict=True))

    @cached_property
    def _forgiving(self) -> tuple[dict[str, int], dict[str, int]]:
        keys = [cased_key(text) for text in self._exact] if self._loose else []
        return _where_unique(keys), _where_unique([key.casefold() for key in keys])

    @cached_property
    def _counts_of_time(self) -> dict[str, int]:
        """A version 1 model holds Parquet's dates and durations as counts of days and hours."""
        counts = [(float(text), k) for text, k in self._exact.items() if re.fullmatch(r"-?\d+(\.\d+)?", text)]
        return {format_value(count, kind, 17): k for count, k in counts for kind in ("date", "time")}

    def find(self, label: Label) -> int:
        """The label's position, or -1."""
        text = label if isinstance(label, str) else label_text(label)
        found = self._exact.get(text)
        if found is None and self._flags:
            found = self._flags.get(as_flag(text))
        if found is None and self._loose and re.match(r"\d+[-:]\d", text):
            found = self._counts_of_time.get(text)
        if found is None:
            key, (cased, folded) = cased_key(text), self._forgiving
            found = cased.get(key, folded.get(key.casefold(), -1))
        return found

    def lookup(self, category: Category) -> AnyArray:
        """Index this with the category's codes to get positions, and -1 for missing or unknown labels."""
        if (last := self._last) is not None and last[0] is category.levels:  # as all the batches of one frame share
            return last[1]
        texts = label_texts(category.levels)
        found = np.full(len(texts) + 1, -1, dtype=np.int32)
        # The fitted rows often list them in the same order, which spares hashing a million labels.
        found[:-1] = np.arange(len(texts)) if texts == self._texts else [*map(self._exact.get, texts, repeat(-1))]
        for k in np.flatnonzero(found[:-1] < 0).tolist():
            found[k] = self.find(texts[k])
        self._last = category.levels, found
        return found


def _where_unique(keys: list[str]) -> dict[str, int]:
    uses = Counter(keys)
    return {key: k for k, key in enumerate(keys) if uses[key] == 1}


def as_category(values: AnyArray, kind: Kind = "number") -> Category:
    """Labels from an array of any type. None, NaN and blank text are missing. Dates and times are written as such."""
    if kind in ("date", "time"):
        numbers = as_category(values)
        return Category(numbers.codes, [format_value(float(each), kind, 17) for each in numbers.levels])
    if values.dtype.kind == "O":
        known: defaultdict[object, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(known.__getitem__, values.tolist()), np.int32, len(values))
        return without_blanks(codes, list(known))
    if values.dtype.kind == "i" and (found := close_integers(values, np.int32)):
        return Category(found[1], found[0].tolist())
    levels, inverse = np.unique(values, return_inverse=True)
    return without_blanks(inverse.astype(np.int32), levels.tolist() if levels.dtype.kind in "biufU" else list(levels))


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


_GENOTYPE = re.compile(r"(?:([a-z])/?\1+)+")


@dataclass(frozen=True)
class Spellings:
    """Which of a file's labels are one label, which then takes its commonest spelling."""

    chosen: dict[Label, Label]  # for every spelling
    notes: tuple[Note, ...] = ()
    doubtful: tuple[str, ...] = ()  # kept apart, though they may be slips for one another

    @classmethod
    def of(cls, column: str, counts: Mapping[Label, int], rule: str) -> "Spellings":
        """The rule is "exact", "merge", or "auto", under which case keeps short codes apart."""
        if rule == "exact":
            return cls({label: label for label in counts})
        keys = {label: cased_key(label) for label in sorted(counts, key=lambda k: (-counts[k], label_text(k)))}
        cases: dict[str, list[str]] = {}
        for key in dict.fromkeys(keys.values()):
            cases.setdefault(key.casefold(), []).append(key)
        is_answer = any(pair <= cases.keys() for pair in map(set, ("mf", "mw", "yn", "tf")))
        apart = {k: each for k, each in cases.items() if rule == "auto" and not is_answer and _are_codes(k, each)}
        first: dict[str, Label] = {}
        chosen = {
            label: first.setdefault(key if key.casefold() in apart else key.casefold(), label)
            for label, key in keys.items()
        }
        merged = [(label_text(a), label_text(b)) for a, b in chosen.items() if a != b]
        notes: list[Note] = [LabelsMerged(column, tuple(merged[:4]), len(merged))] if merged else []
        notes += [LabelsKeptApart(column, tuple(sorted(each))) for each in list(apart.values())[:1]]
        doubtful = next((each for key, each in apart.items() if not _GENOTYPE.fullmatch(key)), [])
        return cls(chosen, tuple(notes), tuple(sorted(doubtful)))


def merge_spellings(column: str, counts: Mapping[Label, int], rule: str) -> tuple[Counter[Label], tuple[Note, ...]]:
    """The counts under each label's commonest spelling, and what to tell the user."""
    if rule == "exact" or len(set(map(str.casefold, map(cased_key, counts)))) == len(counts):
        return Counter(counts), ()
    spellings = Spellings.of(column, counts, rule)
    if spellings.doubtful:
        question = _(
            "{column!r} has {labels}, which could be different codes or one code typed carelessly. Choose one:",
            column=column,
            labels=listed(map(repr, spellings.doubtful)),
        )
        raise asking(question, "labels", {"exact": _("They are different."), "merge": _("They are one label.")})
    merged: Counter[Label] = Counter()
    for label, n in counts.items():
        merged[spellings.chosen[label]] += n
    return merged, spellings.notes


def _are_codes(key: str, spellings: list[str]) -> bool:
    """Whether case may be what tells these apart, as in AA and Aa, or mM and MM. In a word it is a slip."""
    if len(spellings) < 2 or key in ("no", "ok", "ng", "ja", "si", "on", "up"):
        return False
    n_letters = sum(map(str.isalpha, key))
    is_odd = any(not (each.islower() or each.isupper() or each.istitle()) for each in spellings)
    return n_letters <= 2 or (n_letters == 3 and is_odd) or bool(_GENOTYPE.fullmatch(key))


def likely_typos(counts: Mapping[Label, int]) -> dict[str, str]:
    """Labels of a row or two that nearly spell a common label, with that label."""
    if len(counts) > 30:
        return {}
    common = [label_text(label) for label, n in counts.items() if n >= 10]
    rare = [label_text(label) for label, n in counts.items() if n <= 2]
    # Labels with digits, such as site11 and site12, are alike on purpose.
    words = [label for label in rare if not any(map(str.isdigit, label))]
    return {label: near for label in words for near in difflib.get_close_matches(label, common, 1, 0.8)}


def group_adder(groups: AnyArray, n_groups: int, weight: Vector | None = None) -> Any:
    """Sparse, groups x rows: its product with a matrix weights each row, and adds up those of a group."""
    from scipy import sparse  # slow to import

    n = len(groups)
    starts = np.arange(n + 1, dtype=np.int32)
    return sparse.csc_array((np.ones(n) if weight is None else weight, groups, starts), shape=(n_groups, n))


def close_integers(values: AnyArray, dtype: type = np.intp) -> tuple[AnyArray, AnyArray] | None:
    """The distinct values and each row's place among them. None unless counting them is quicker than sorting."""
    if len(values) == 0 or int(values.max()) - int(low := values.min()) > 8 * len(values):
        return None
    offsets = np.subtract(values, low, dtype=np.intp)
    present = np.bincount(offsets) > 0
    return np.flatnonzero(present) + low, (np.cumsum(present, dtype=dtype) - 1)[offsets]
