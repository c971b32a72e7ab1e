"""Columns that the user did not ask for, and that would spoil a fit: identifiers, and those that are mostly empty."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import numpy as np

from sureline.notes.reading import LeftOut
from sureline.table.batch import Batch
from sureline.table.sampling import draw_sample
from sureline.table.table import Table
from sureline.table.tally import Tally, count_levels

_PEOPLE = "subj(ect)?|patient|participant|respondent|student|employee|customer|person|user"
_THINGS = f"{_PEOPLE}|case|row|record|serial|sample|specimen|obs(ervation)?|household|member|account|animal|pat|id"
# Both match a whole name, as lower-case words with one space between them.
_IDENTIFIER = re.compile(
    rf"(.* )?(id|uid|uuid|identifier|seqn)|id .*|row ?names?|unnamed 0|{_PEOPLE}"
    rf"|(.* )?({_THINGS}) ?(id|no|nr|num|number|code|index)|.*((?<!原子)番号|コード|連番|通番|识别码|编号)"
)
# These name measurements too: NO is a gas, and an index may be one of prices.
_PERHAPS_IDENTIFIER = re.compile(r"(.* )?(no|nr)|num|number|index|idx|row|obs|observation|case|record|serial|sample|#")
# What is often measured more than once. The rows themselves must then bear that out.
_SUBJECTS = re.compile(
    r"(.* )?(sub|person|individual|child|family|household|animal|rat|mouse|chick|cow|dog|pig|bird|fish|plant|tree"
    r"|litter|herd|nest|cage|tank|plot|block|batch|site|school|clinic|hospital|cent(er|re)|firm|rater|pair)"
    r"|.*(被験者|被検者|参加者|対象者|回答者|患者|個体|生徒|児童|氏名|学校|施設|ブロック)"
)
KEPT_VALUES = 4096


def unwanted_columns(table: Table, counts: Tally, named: Collection[str]) -> dict[str, LeftOut]:
    """Those of the first kind that has any: leaving them out changes the counts by which the others are judged."""
    unasked = (_empty_columns, _numbered_identifiers, _mostly_empty_columns) if table.origin.implicit else ()
    for find in (*unasked, _labelled_identifiers):
        if found := {name: note for name, note in find(table, counts).items() if name not in named}:
            return found
    return {}


def _labelled_identifiers(table: Table, counts: Tally) -> dict[str, LeftOut]:
    identifiers = {}
    for j, (column, levels) in enumerate(zip(table.categories, counts.levels, strict=True)):
        if counts.n_used <= 10 or levels.distinct < 0.9 * counts.n_used:
            continue
        if levels.counts is None:
            # Batches counted the same values again; rows from all over the table show whether they repeat.
            spread = draw_sample(table, counts).categories[j]
            if count_levels(spread).distinct < 0.9 * len(spread):
                continue
        identifiers[column.name] = LeftOut(column.name, "identifier", levels.distinct < counts.n_used)
    return identifiers


def _empty_columns(table: Table, counts: Tally) -> dict[str, LeftOut]:
    columns = enumerate((*table.numbers, *table.categories))
    return {c.name: LeftOut(c.name, "empty") for j, c in columns if counts.missing[j] == counts.n_rows}


def _mostly_empty_columns(table: Table, counts: Tally) -> dict[str, LeftOut]:
    """Judged on the rows that have a target, since the others are lost anyway."""
    columns = enumerate((*table.numbers, *table.categories))
    found = [column for j, column in columns if counts.missing_with_target[j] > counts.n_with_target / 2]
    if len(found) == len(table.features):  # then the few measurements are all there is to fit
        found = [column for column in found if column.kind == "category"]
    return {column.name: LeftOut(column.name, "mostly empty") for column in found}


def _numbered_identifiers(table: Table, counts: Tally) -> dict[str, LeftOut]:
    suspects = {
        j: words
        for j, column in enumerate(table.numbers)
        if column.kind == "number"
        and (_IDENTIFIER.fullmatch(words := _words(column.name)) or _PERHAPS_IDENTIFIER.fullmatch(words))
    }
    found = {}
    for j, words in suspects.items():
        values = table.rows.sum(partial(_Lowest.of, column=j))
        if not values.whole or len(values.uses) <= 2:  # two values are a flag, and as good as two labels
            continue
        repeats = max(values.uses.values()) > 1
        is_running = not repeats and max(values.uses) - min(values.uses) < 1.5 * len(values.uses)
        if is_running or _IDENTIFIER.fullmatch(words):
            name = table.numbers[j].name
            found[name] = LeftOut(name, "numbering", repeats)
    return found


def names_subjects(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(words := _words(name)) or _SUBJECTS.fullmatch(words))


def _words(name: str) -> str:
    """'PassengerId', 'passenger_id' and '乗客ＩＤ' all end in the word id."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name)).lower()
    return " ".join(re.findall(r"[a-z]+|[0-9]+|#|[^\W\x00-\x7f]+", text))


@dataclass(frozen=True)
class _Lowest:
    """How often a column's lowest values occur, which shows repeats however far apart they are, in little memory."""

    whole: bool
    uses: Counter[float]

    @classmethod
    def of(cls, batch: Batch, column: int) -> "_Lowest":
        values = batch.numbers[column]
        distinct, uses = np.unique(values[~np.isnan(values)], return_counts=True)
        lowest = zip(distinct[:KEPT_VALUES].tolist(), uses[:KEPT_VALUES].tolist(), strict=True)
        return cls(bool((distinct == np.rint(distinct)).all()), Counter(dict(lowest)))

    def __add__(self, other: "_Lowest") -> "_Lowest":
        return _Lowest(
            self.whole and other.whole, Counter(dict(sorted((self.uses + other.uses).items())[:KEPT_VALUES]))
        )
