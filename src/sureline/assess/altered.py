"""Rows with a column changed, seen through only those terms that use it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sureline.arrays import Indices, Vector
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.formula.slopes import slope
from sureline.formula.tree import Node, call, column
from sureline.table.batch import Batch, Category
from sureline.table.table import Column

Setting = Mapping[str, str | float]  # for each column, a level or a number
STEP = 2.0**-14  # of a term's spread, for a central difference


def set_to(batch: Batch, design: Design, setting: Setting) -> Batch:
    """`batch` holds the design's columns."""
    numbers, categories, n = list(batch.numbers), list(batch.categories), len(batch)
    for name, value in setting.items():
        if name in design.numbers:
            numbers[design.numbers[name]] = np.full(n, float(value))
        if name in design.categories:
            categories[design.categories[name]] = Category(np.zeros(n, dtype=np.intp), [value])
    return replace(batch, numbers=tuple(numbers), categories=tuple(categories))


@dataclass(frozen=True)
class Subdesign:
    """The terms and offsets of `whole` that use some columns. Changing those columns changes nothing else."""

    whole: Design
    names: Collection[str]

    @cached_property
    def design(self) -> Design:
        terms = tuple(term for term in self.whole.terms if set(term.columns) & set(self.names))
        offsets = tuple(each for each in self.whole.offsets if set(each.columns) & set(self.names))
        numbers = [*(n.expression for term in terms for n in term.numbers), *offsets]
        used = {(name, False) for each in numbers for name in each.columns}
        used |= {(each.name, True) for term in terms for each in term.categories}
        columns = tuple(each for each in self.whole.columns if (each.name, each.kind == "category") in used)
        return replace(self.whole, columns=columns, terms=terms, offsets=offsets)

    @cached_property
    def slots(self) -> Indices:
        """Where its slots are in the whole design."""
        return np.array([0, *(slot for term in self.design.slots for slot in self.whole.slots[term])])

    @property
    def stands_alone(self) -> bool:
        """Whether its terms use no other column."""
        return all(each.name in self.names for each in self.design.columns)

    def block(self, rows: Block) -> Block:
        batch = rows.batch
        numbers = tuple(batch.numbers[self.whole.numbers[name]] for name in self.design.numbers)
        categories = tuple(batch.categories[self.whole.categories[name]] for name in self.design.categories)
        return Block(self.design, rows.outcome, Batch(numbers, categories, batch.positions))

    def set_to(self, rows: Block, setting: Setting) -> Block:
        own = self.block(rows)
        return replace(own, batch=set_to(own.batch, self.design, setting))

    def nudged(self, rows: Block) -> tuple[Block, Block, Vector]:
        """With the one column a small step down, and a small step up; and each row's step.

        Arithmetic moves along its tangent, so that no step leaves the domain of a logarithm, or is lost in rounding.
        """
        own, (name,) = self.block(rows), self.names
        slopes = [slope(each, name, own.values) for each in self._spreads]
        fastest = np.zeros(len(own))
        for rate, spread in zip(slopes, self._spreads.values(), strict=True):
            np.maximum(fastest, np.abs(rate) / spread, out=fastest)
        step = STEP / np.where(fastest > 0, fastest, 1)

        def moved(by: Vector) -> Block:
            numbers = (*own.batch.numbers, *(by * rate for rate in slopes))
            return Block(self._movable, rows.outcome, replace(own.batch, numbers=numbers))

        return moved(-step), moved(step), step

    @cached_property
    def _spreads(self) -> dict[Node, float]:
        """Of each expression that holds the column."""
        design = self.design
        spreads = dict.fromkeys(design.offsets, 1.0)
        for term in (*design.curved, *design.multiplied):  # a curve's own number may not have been scaled
            spreads |= {each.expression: each.scale for each in term.numbers}
        return {each: spread for each, spread in spreads.items() if set(each.columns) & set(self.names)}

    @cached_property
    def _movable(self) -> Design:
        """With one more column for each of those expressions, which is added to it."""
        design, moves = self.design, {each: f"\0{k}" for k, each in enumerate(self._spreads)}

        def movable(expression: Node) -> Node:
            return call("+", expression, column(moves[expression])) if expression in moves else expression

        terms = tuple(
            replace(term, numbers=tuple(each._replace(expression=movable(each.expression)) for each in term.numbers))
            for term in design.terms
        )
        columns = (*design.columns, *map(Column, moves.values()))
        return replace(design, columns=columns, terms=terms, offsets=tuple(map(movable, design.offsets)))
