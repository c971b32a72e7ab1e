"""Which spellings are one label, and which may be slips."""

import difflib
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from sureline.doors import option
from sureline.errors import SurelineError
from sureline.names import listed
from sureline.notes import Note
from sureline.notes.reading import LabelsKeptApart, LabelsMerged
from sureline.table.batch import Label
from sureline.table.labels import cased_key, label_text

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
        raise SurelineError(
            f"{column!r} has {listed(map(repr, spellings.doubtful))}, which could be different codes or one code typed "
            f"carelessly. Give {option('labels', 'exact')} or {option('labels', 'merge')}."
        )
    merged: Counter[Label] = Counter()
    for label, count in counts.items():
        merged[spellings.chosen[label]] += count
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
    common = [label_text(label) for label, count in counts.items() if count >= 10]
    rare = [label_text(label) for label, count in counts.items() if count <= 2]
    # Labels with digits, such as site11 and site12, are alike on purpose.
    words = [label for label in rare if not any(map(str.isdigit, label))]
    return {label: near for label in words for near in difflib.get_close_matches(label, common, 1, 0.8)}
