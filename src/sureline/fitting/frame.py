"""The model frame: from whatever columns a table has, to a design's columns and those with a role."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from sureline.arrays import AnyArray, Indices, Mask, Vector
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.formatting import Kind, format_number
from sureline.formula.tree import Levels, Node, call
from sureline.language import _, sentences
from sureline.names import listed
from sureline.notes.reading import FileRead, Place
from sureline.sources.memory import with_measurements
from sureline.table.batch import Batch, Category, Role, Values
from sureline.table.labels import as_category
from sureline.table.survey import Dataset, survey
from sureline.table.table import CONTENTS, Column, Table
from sureline.table.tally import find_faults, keep_columns


def framed(table: Table, columns: Sequence[Column], roles: Mapping[Role, Node]) -> Table:
    """A column of numbers can be asked for as a category. A role that the table already fills is kept, unless it is
    the column inside that role's arithmetic.
    """
    filling = {r: node for r, node in roles.items() if r not in table.roles or node.name != table.roles[r].name}
    if not filling and tuple(columns) == table.features:
        return table
    table = with_units_read(table, to_read(columns))
    numbers, categories = ({c.name: j for j, c in enumerate(each)} for each in (table.numbers, table.categories))
    kinds = {c.name: c.kind for c in table.numbers}
    arrange = _Arrange(numbers, categories, kinds, tuple(columns), filling, table.origin.locate)
    filled = {role: _role_column(table, role, node) for role, node in filling.items()}
    return table.mapped(arrange, features=tuple(columns), roles={**table.roles, **filled})


def units_of(table: Table) -> dict[str, str]:
    """Of the columns whose cells had one."""
    files = (note for note in table.origin.description if isinstance(note, FileRead))
    units = {name: cells.unit for file in files for cells in file.cells if cells.unit for name in cells.columns}
    return {each.name: each.unit for each in table.features if each.unit} | units


def as_fitted(table: Table) -> tuple[Column, ...]:
    """The features as a model keeps them: without declared levels, and with the unit that their cells had."""
    units = units_of(table)
    return tuple(
        Column(c.name, c.kind, unit=units.get(c.name, c.unit)) if c.levels or c.name in units else c
        for c in table.features
    )


def to_read(columns: Iterable[Column]) -> tuple[Column, ...]:
    """Each column once. One that is both a number and a category is read as numbers, as is one with a unit."""
    by_name: dict[str, Column] = {}
    for column in columns:
        if column.name not in by_name or column.kind != "category":
            by_name[column.name] = replace(column, kind="number") if column.unit else column
    return tuple(by_name.values())


def survey_exposed(table: Table, offsets: Sequence[Node], **options: Any) -> Dataset:
    """The first pass, without the rows that have no exposure and no events. They add nothing to the likelihood.

    `offsets` are those of a model of counts.
    """
    places = {column.name: j for j, column in enumerate(table.numbers)}
    offsets = [each for each in offsets if places.keys() >= {*each.columns}]
    if not offsets or table.target.kind != "number":
        return survey(table, **options)
    exposure = _Exposure(reduce(partial(call, "+"), offsets), places, table.origin.locate)
    n_rows, n_unexposed = table.rows.sum(exposure.count).tolist()
    if n_unexposed in (0, n_rows):
        return survey(table, **options)
    data = survey(table.mapped(exposure.keep), **options)
    return replace(data, n_weightless=data.n_weightless + n_unexposed)


@dataclass(frozen=True)
class _Exposure:
    offset: Node
    places: dict[str, int]
    locate: Callable[[int], Place]

    def is_zero(self, batch: Batch) -> Mask:
        if all((batch.numbers[self.places[name]] > 0).all() for name in self.offset.columns):
            return np.zeros(len(batch), dtype=bool)  # which saves taking the logarithms
        return np.isneginf(self.offset.on(batch, self.places))

    def count(self, batch: Batch) -> Indices:
        """All the rows, and those with no exposure."""
        is_zero = self.is_zero(batch)
        for row in np.flatnonzero(is_zero & (np.asarray(batch.target) > 0))[:1].tolist():
            raise SurelineError(
                _(
                    "There are events but no exposure in {row}, where {offset} is the logarithm of zero. "
                    "Correct the exposure, or leave the row out.",
                    row=self.locate(int(batch.positions[row])),
                    offset=self.offset.name,
                )
            )
        return np.array([len(batch), np.count_nonzero(is_zero)])

    def keep(self, batch: Batch) -> Batch:
        return batch.take(~self.is_zero(batch))


def evaluated(
    expression: Node,
    batch: Batch,
    places: Mapping[str, int],
    locate: Callable[[int], Place],
    is_target: bool = False,
    labels: Mapping[str, Levels] = {},
) -> Vector:
    """The arithmetic's values. One that is not finite is an error, unless its row has a gap and so is not fitted."""
    values = expression.on(batch, places, labels)
    if np.isfinite(values).all():
        return values
    inputs = {name: batch.numbers[places[name]] for name in expression.numbers}
    faults = ~np.isfinite(values) & np.isfinite(list(inputs.values())).all(axis=0)
    has_gap = np.logical_or.reduce([np.zeros(len(batch), dtype=bool), *find_faults(batch)[0].values()])
    for row in np.flatnonzero(faults & ~has_gap)[:1].tolist():
        where = listed(f"{name} = {format_number(float(each[row]), 6)}" for name, each in inputs.items())
        fact = _(
            "{expression} has no finite value in {row}, where {values}.",
            expression=expression.name,
            row=locate(int(batch.positions[row])),
            values=where,
        )
        raise SurelineError(sentences(fact, _remedy(expression, float(values[row]), is_target)))
    return np.where(faults, np.nan, values)


def _remedy(expression: Node, value: float, is_target: bool) -> str:
    """Never log(x + 1), whose answer depends on the units of x."""
    if not (expression.op.startswith("log") and value == -np.inf):
        return _("Correct the row, leave it out, or change the formula.")
    if is_target:
        return _(
            "Fit {target} itself with {model}, which models the logarithm of the mean and allows zeros.",
            target=expression.args[0].name,
            model=option("model", "poisson"),
        )
    return _(
        "Zero has no place on a logarithmic scale, and adding a constant would change the answer. Leave out the rows "
        "where {quantity} is 0, such as controls, or fit it without the logarithm.",
        quantity=expression.args[0].name,
    )


def require_numbers(expression: Node, columns: Mapping[str, Column]) -> None:
    for name in expression.numbers:
        if name in columns and columns[name].kind == "category":
            raise SurelineError(
                _(
                    "{term} needs numbers, but {column!r} holds labels. Convert it first.",
                    term=expression.name,
                    column=name,
                )
            )


def with_units_read(table: Table, columns: Sequence[Column]) -> Table:
    """A model's column of numbers may come as labels, which must then be numbers of its unit."""
    labels = {each.name for each in table.categories}
    for column in (each for each in columns if each.kind != "category" and each.name in labels):
        table = with_measurements(table, [column.name])
        if table.features[-1] != column:
            raise SurelineError(
                _(
                    "{column!r} must hold {kind}. Convert it first.",
                    column=column.name,
                    kind=column.unit or CONTENTS[column.kind],
                )
            )
    return table


def _role_column(table: Table, role: Role, node: Node) -> Column:
    columns = {column.name: column for column in table.features}
    if role in table.roles:
        columns[node.columns[0]] = replace(table.roles[role], name=node.columns[0])
    if node.op == "C":
        return Column(node.columns[0], "category")
    if node.op == "column" and role in ("weight", "trials") and columns[node.name].kind == "category":
        keyword = option("weights" if role == "weight" else role)
        raise SurelineError(
            _(
                "{option} takes a column of numbers, but {column!r} holds labels. Choose another.",
                option=keyword,
                column=node.name,
            )
        )
    if node.op != "column" or role in ("weight", "trials"):
        require_numbers(node, columns)
        return Column(node.name)
    return columns[node.name]


@dataclass(frozen=True)
class _Arrange:
    numbers: dict[str, int]
    categories: dict[str, int]
    kinds: dict[str, Kind]  # of the numbers
    columns: tuple[Column, ...]
    roles: dict[Role, Node]
    locate: Callable[[int], Place]

    def __call__(self, batch: Batch) -> Batch:
        roles = {role: self._role(batch, role, node) for role, node in self.roles.items()}
        labels = tuple(
            self._labels(batch, c.name, self.kinds.get(c.name, "number")) for c in self.columns if c.kind == "category"
        )
        n_usable = None if "weight" in roles or "trials" in roles else batch.n_usable
        batch = replace(batch, categories=labels, roles={**batch.roles, **roles}, n_usable=n_usable)
        numbers = [self.numbers[c.name] for c in self.columns if c.kind != "category"]
        return keep_columns(batch, numbers, range(len(labels)))

    def _labels(self, batch: Batch, name: str, kind: Kind = "number") -> Category:
        if name in self.categories:
            return batch.categories[self.categories[name]]
        return as_category(batch.numbers[self.numbers[name]], kind)

    def _role(self, batch: Batch, role: Role, node: Node) -> Values:
        if role in batch.roles and node.op in ("column", "C"):
            given = batch.roles[role]
            return as_category(given) if node.op == "C" and not isinstance(given, Category) else given
        if role in batch.roles:
            return self._evaluated(batch, role, node, {node.columns[0]: np.asarray(batch.roles[role])})
        if node.op == "C" or (node.op == "column" and node.name in self.categories):
            return self._labels(batch, node.columns[0])
        if node.op == "column":
            return np.asarray(batch.numbers[self.numbers[node.name]])
        return self._evaluated(batch, role, node, {name: batch.numbers[self.numbers[name]] for name in node.columns})

    def _evaluated(self, batch: Batch, role: Role, node: Node, inputs: dict[str, AnyArray]) -> Vector:
        """Beside the design's columns alone, since a gap in any other does not leave a row out."""
        used = [column.name for column in self.columns]
        numbers = {name: batch.numbers[self.numbers[name]] for name in used if name in self.numbers} | inputs
        labels = tuple(batch.categories[self.categories[name]] for name in used if name in self.categories)
        own = replace(batch, numbers=tuple(numbers.values()), categories=labels)
        return evaluated(node, own, {name: j for j, name in enumerate(numbers)}, self.locate, role == "target")
