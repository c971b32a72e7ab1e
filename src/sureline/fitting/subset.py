"""`where`: the rows that meet a condition. As in R's `subset`, a row that a gap leaves undecided is not among them."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np

from sureline.arrays import AnyArray, Indices, Vector
from sureline.errors import SurelineError
from sureline.formatting import EPOCH, Kind
from sureline.formula.grammar import parse_condition
from sureline.formula.tree import COMPARISONS, CONDITIONS, Node, call, column, number, shown
from sureline.language import _, sentences
from sureline.names import find_column, listed
from sureline.notes.reading import Subset
from sureline.sources.memory import common_unit, measured
from sureline.table.batch import Batch, Category, Label
from sureline.table.labels import LabelIndex, Spellings, as_flag, label_text
from sureline.table.table import Table

ByLabel = dict[Label, float]


def condition_columns(where: str | None, names: Sequence[str]) -> list[str]:
    """Those of a table's `names` that the condition reads."""
    return [] if where is None else _resolved(where, names).columns


def subset(table: Table, where: str | None, needed: Collection[str] | None = None) -> Table:
    """Then the condition's columns go, except any that are `needed`. None keeps them all."""
    if where is None:
        return table
    tree = _resolved(where, table.column_names)
    condition = _Binder(table).condition(tree)
    n_rows, n_kept, n_undecided = table.rows.sum(condition.count).tolist()
    if not n_kept:
        raise SurelineError(_("None of the {count:,} rows has {condition}. Check it.", count=n_rows, condition=where))
    description = (*table.origin.description, Subset(where, n_kept, n_rows, n_undecided))
    table = table.mapped(condition.keep, origin=replace(table.origin, description=description))
    return table if needed is None else table.without([name for name in tree.columns if name not in needed])


def typed_number(name: str, value: Any, kind: Kind) -> float:
    """A value that a person gave for a column of numbers, dates or times."""
    text = unicodedata.normalize("NFKC", str(value)).strip()
    with suppress(ValueError):
        if kind == "date":
            text = re.sub(r"^(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?", lambda d: f"{d[1]}-{d[2]:0>2}-{d[3]:0>2}", text)
            return (datetime.fromisoformat(text).replace(tzinfo=None) - EPOCH).total_seconds() / 86_400
        if kind == "time" and ":" in text:
            return sum(float(each) * 60 ** (2 - k) for k, each in enumerate(text.split(":"))) / 3600
        if math.isfinite(found := float(text if (flag := as_flag(text)) is None else flag)):
            return found
    if kind == "date":
        raise SurelineError(_("{name} is {value!r}, but must be a date such as 2024-01-31.", name=name, value=value))
    raise SurelineError(_("{name} is {value!r}, but must be a number.", name=name, value=value))


def with_dates(node: Node, kinds: Mapping[str, Kind]) -> Node:
    """With what is compared to a column of dates or times read as one."""
    args = [with_dates(each, kinds) for each in node.args]
    for k, (own, other) in enumerate(zip(args, args[::-1], strict=True) if node.op in COMPARISONS else ()):
        kind = kinds.get(other.name) if other.op == "column" else None
        if own.op == "text" and kind in ("date", "time"):
            args[k] = Node("date", (number(typed_number(other.name, own.value, kind)),), own.value)
        elif kind == "date" and not own.columns:  # 2024-01-31 would be a subtraction
            raise SurelineError(
                _("{column!r} holds dates. Put the date in quotes, as in '2024-01-31'.", column=other.name)
            )
    return node._replace(args=tuple(args))


def _resolved(where: str, names: Sequence[str]) -> Node:
    """In the table's own names. A word after == or != that names no column is a label, as a shell leaves 'F'."""

    def named(node: Node, may_be_label: bool = False) -> Node:
        if node.op != "column":
            is_equality = node.op in ("==", "!=") and node.args[0].op == "column"
            return node._replace(args=tuple(named(each, is_equality and k > 0) for k, each in enumerate(node.args)))
        try:
            return column(find_column(node.name, names))
        except SurelineError:
            if may_be_label:
                return Node("text", (), node.name)
            raise

    if not isinstance(where, str):
        raise SurelineError(_('A condition is text, such as "age >= 50".'))
    return named(parse_condition(where))


@dataclass(frozen=True)
class _Condition:
    tree: Node  # arithmetic, whose columns are named 0, 1, ...
    inputs: list[tuple[int, ByLabel | None]]  # for each, a column of the batch, and the numbers for its labels

    def __call__(self, batch: Batch) -> Vector:
        """1, 0, or NaN for undecided."""
        columns: list[Any] = [*batch.numbers, *batch.categories, *batch.roles.values()]
        numbers = tuple(
            _as_typed(columns[j]) if by_label is None else columns[j].as_numbers(map(by_label.get, columns[j].levels))
            for j, by_label in self.inputs
        )
        return self.tree.on(Batch(numbers, (), batch.positions), {str(k): k for k in range(len(numbers))})

    def count(self, batch: Batch) -> Indices:
        holds = self(batch)
        return np.array([len(batch), np.count_nonzero(holds == 1), np.count_nonzero(np.isnan(holds))])

    def keep(self, batch: Batch) -> Batch:
        return batch.take(self(batch) == 1)


def _as_typed(values: AnyArray) -> AnyArray:
    """In single precision 0.1 is 0.10000000149, and would not be <= 0.1. Its shortest digits are what was meant."""
    if values.dtype != np.float32:
        return values
    distinct, places = np.unique(values, return_inverse=True)
    return distinct.astype(str).astype(np.float64)[places]


class _Binder:
    """Turns every use of labels into arithmetic."""

    def __init__(self, table: Table) -> None:
        self.table, self.columns = table, {each.name: each for each in (*table.features, *table.roles.values())}
        self.inputs: list[tuple[int, ByLabel | None]] = []

    def condition(self, tree: Node) -> _Condition:
        return _Condition(self._truth(with_dates(tree, {n: c.kind for n, c in self.columns.items()})), self.inputs)

    def _truth(self, node: Node) -> Node:
        """A column of 0 and 1, or of TRUE and FALSE, is a condition by itself."""
        if node.op == "I":
            return self._truth(node.args[0])
        if node.op == "column" and None not in map(as_flag, labels := self._counts(node)):
            return self._input(node, lambda label: bool(as_flag(label)), labels)
        if node.op not in CONDITIONS:
            raise SurelineError(
                _("{term} is not true or false. Compare it with something, as in age >= 50.", term=shown(node))
            )
        return self._number(node)

    def _number(self, node: Node) -> Node:
        if node.op == "text":
            raise SurelineError(_("The label {label} can only be compared with a column.", label=shown(node)))
        if node.op in ("&", "or", "!"):
            return call(node.op, *map(self._truth, node.args))
        if node.op == "is.na" and self._kind(node.args[0]) == "category":
            return call("is.na", self._input(node.args[0], lambda label: 0, self._counts(node.args[0])))
        if node.op in COMPARISONS and (compared := self._comparison(node)):
            return compared
        if node.op != "column":
            return node._replace(args=tuple(map(self._number, node.args)))
        labels = list(self._counts(node)) if self._kind(node) == "category" else []
        if (unit := common_unit(labels) if labels else "") is None:
            raise SurelineError(
                _("{column!r} holds labels, which have no size. Compare them with == or !=.", column=node.name)
            )
        values = measured(Category(np.arange(len(labels)), labels), node.name, unit) if labels else ()
        return self._input(node, dict(zip(labels, values, strict=True)).get, labels)

    def _comparison(self, node: Node) -> Node | None:
        """None for one of plain numbers."""
        a, b = node.args if node.args[0].columns else node.args[::-1]
        kind, is_equality = self._kind(a), node.op in ("==", "!=")
        if kind == "category" == self._kind(b) and is_equality:
            codes: dict[str, int] = {}
            sides = [
                self._input(e, lambda k: codes.setdefault(label_text(k), len(codes)), self._counts(e)) for e in (a, b)
            ]
        elif kind == "category" and (b.op == "text" or (b.op == "number" and is_equality)):
            sides = self._with_label(a, b.value, is_equality)
        elif kind == "number" and b.op == "text":
            sides = [self._number(a), number(typed_number(a.name, b.value, kind))]
        else:
            return None
        return call(node.op, *(sides if a is node.args[0] else sides[::-1]))

    def _with_label(self, node: Node, wanted: Any, is_equality: bool) -> list[Node]:
        """Both sides. Spellings that the fit takes for one label are one here too."""
        own, counts = self.columns[node.name], self._counts(node)
        if not is_equality and not own.ordered:
            with suppress(SurelineError):  # dates that were read as labels
                day = partial(typed_number, node.name, kind="date")
                return [self._input(node, day, counts), number(day(wanted))]
            return [self._number(node), number(typed_number(node.name, wanted, "number"))]
        chosen = Spellings.of(node.name, counts, self.table.origin.labels).chosen
        known = list(dict.fromkeys([*own.levels, *map(label_text, chosen.values())]))
        index = LabelIndex(known, loose=self.table.origin.from_files)
        if (place := index.find(wanted)) < 0 and isinstance(wanted, float):  # the 7 of 007
            return [self._number(node), number(wanted)]
        if place < 0:
            fault = _("No row has {column} = {label!r}.", column=node.name, label=wanted)
            raise SurelineError(sentences(fault, _("It has {names}.", names=listed(map(repr, sorted(known)), 20))))
        return [self._input(node, lambda label: index.find(chosen[label]), counts), number(place)]

    def _kind(self, node: Node) -> Kind | None:
        return self.columns[node.name].kind if node.op == "column" else None

    def _counts(self, node: Node) -> Counter[Label]:
        return self.table.rows.sum(partial(_counted, self.table.column_names.index(node.name)))

    def _input(self, node: Node, value: Callable[[Label], Any], labels: Collection[Label]) -> Node:
        by_label = {each: value(each) for each in labels} if self._kind(node) == "category" else None
        self.inputs.append((self.table.column_names.index(node.name), by_label))
        return column(str(len(self.inputs) - 1))


def _counted(place: int, batch: Batch) -> Counter[Label]:
    """Of numbers, only enough to tell whether they are all 0 and 1."""
    values: Any = [*batch.numbers, *batch.categories, *batch.roles.values()][place]
    if isinstance(values, Category):
        return values.counts()
    return Counter(np.unique(values[values == values])[:3].tolist())
