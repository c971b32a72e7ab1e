"""A batch as a model reads it: each row's target, weight, offset, inputs and levels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from sureline.arrays import AnyArray, Indices, Mask, Vector
from sureline.design.design import Design
from sureline.design.layout import Layout
from sureline.design.terms import Grouping, Scaled, Term
from sureline.families import Family, Outcome
from sureline.families.several import SeveralScores
from sureline.formula.tree import Node
from sureline.table.batch import Batch, Selection, SparseNumbers

CELLS_PER_CHUNK = 2**18


@dataclass(frozen=True)
class ModelRows:
    design: Design
    outcome: Outcome
    batch: Batch

    def __len__(self) -> int:
        return len(self.batch)

    def take(self, rows: Selection) -> Self:
        return replace(self, batch=self.batch.take(rows))

    def chunks(self, width: int, least_rows: int = 256) -> Iterator[Self]:
        """Pieces for which a matrix of `width` columns stays small."""
        for batch in self.batch.split(max(CELLS_PER_CHUNK // width, least_rows)):
            yield self if batch is self.batch else replace(self, batch=batch)

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.outcome, self.design.n_slots)

    @property
    def family(self) -> Family:
        return self.outcome.family

    @property
    def several(self) -> SeveralScores:
        """The family, where it is known to have several scores."""
        assert isinstance(self.family, SeveralScores)
        return self.family

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.batch.numbers, SparseNumbers)

    @cached_property
    def y(self) -> Vector:
        return self.outcome.observe(self.batch)

    @cached_property
    def sign(self) -> Vector:
        """+1 where a row's loss falls as its score rises for ever (a success), -1 as it falls (a zero), or else 0."""
        return self.family.escapes(self.y)

    @property
    def sides(self) -> list[Mask]:
        """See `Family.sides`."""
        return self.family.sides(self.y, self.layout.n_scores)

    @cached_property
    def weight(self) -> Vector:
        """Each row's weight in every sum: the user's, times its trials."""
        return self.copies if self.family.kind.trials_role is None else self.copies * self.trials

    @cached_property
    def copies(self) -> Vector:
        """The user's weights, without the trials."""
        weight, scale = self.batch.weight, self.outcome.weight_scale
        if weight is None or self.family.kind.trials_role == "weight":
            return np.ones(len(self))
        return weight.astype(np.float64, copy=False) if scale == 1 else weight * np.float64(scale)

    @property
    def trials(self) -> Vector:
        role = self.family.kind.trials_role
        if role is None or role not in self.batch.roles:
            return np.broadcast_to(1.0, len(self))
        return np.asarray(self.batch.roles[role], dtype=np.float64)

    @property
    def is_weighted(self) -> bool:
        return "weight" in self.batch.roles or "trials" in self.batch.roles

    @cached_property
    def offset(self) -> Vector | None:
        offsets = self.design.offsets
        return np.sum([self.values(each) for each in offsets], axis=0) / self.outcome.scale if offsets else None

    def values(self, expression: Node) -> Vector:
        """In the user's units."""
        return expression.on(self.batch, self.design.numbers, self.design.labels)

    @cached_property
    def inputs(self) -> Any:
        """What the design's `centers` and `scales` apply to. The user's own columns are not copied."""
        design, numbers = self.design, self.batch.numbers
        if design.is_plain:
            return numbers
        return [
            self.values(single.expression) if single else term.multiplier(self._standardised)
            for term, single in zip(design.multiplied, design.singles, strict=True)
        ]

    def _standardised(self, number: Scaled) -> Vector:
        return (self.values(number.expression) - number.center) / number.scale

    def term_values(self, term: Term) -> list[Vector]:
        """Of each slot that has a coefficient."""
        values = term.multiplier(self._standardised) if term.numbers else np.ones(len(self))
        if not term.categories:
            return [values]
        cells = self.cells(term)
        return [values * (cells == cell) for cell, (_, is_free) in enumerate(term.cells()) if is_free]

    def effects(self, grouping: Grouping) -> list[Vector | None]:
        """What multiplies each of a level's effects. None stands for 1."""
        found: list[Vector | None] = []
        for each in grouping.effects:
            found += [*[None] * each.intercept, *(values for term in each.terms for values in self.term_values(term))]
        if grouping.factor is None:
            return found
        return list(grouping.factor.T @ [np.ones(len(self)) if each is None else each for each in found])

    @cached_property
    def groups(self) -> dict[Grouping, Indices]:
        """Each row's level of each grouping; -1 where it is missing or unknown, or the table lacks its column."""
        absent = np.broadcast_to(-1, len(self))
        return {g: g.codes([self.levels.get(c.name, absent) for c in g.categories]) for g in self.design.random}

    @cached_property
    def levels(self) -> dict[str, AnyArray]:
        """Each row's place among each category's levels; -1 where it is missing or unknown."""
        found, known = zip(self.design.categories, self.batch.categories, strict=True), self.design.level_indexes
        return {name: known[name].lookup(each).take(each.codes) for name, each in found if name in known}

    def cells(self, term: Term) -> AnyArray:
        *earlier, last = term.categories
        cells = self.levels[last.name]
        for each in reversed(earlier):
            cells = np.maximum(cells * len(each.levels) + self.levels[each.name], -1)
        return cells

    @property
    def is_known(self) -> Mask:
        """Whether the fitted rows had each row's levels, and their combinations."""
        known = np.ones(len(self), dtype=bool)
        for name in self.levels.keys() - self.design.only_groups:
            known &= self.levels[name] >= 0
        for term in self.design.coded:
            if term.empty:
                known &= ~np.isin(self.cells(term), term.empty)
        return known & ~self.is_across_sets

    @property
    def is_across_sets(self) -> Mask:
        """Whether each row joins absorbed levels that no chain of fitted rows did, so that their sum is arbitrary."""
        design, null = self.design, self.design.null_vector
        if null is None:
            return np.zeros(len(self), dtype=bool)
        return np.asarray(np.abs(sum(null[design.span(t)][self.cells(t)] for t in design.absorbed_terms)) > 1e-3)

    def known_rows(self) -> Self:
        return self if (known := self.is_known).all() else self.take(known)

    def features(self, term: Term) -> list[Vector]:
        """The values at which a term's basis is evaluated."""
        return [
            self.values(n.expression) ** n.power if n.power > 1 else self.values(n.expression) for n in term.numbers
        ]
