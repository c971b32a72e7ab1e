"""A design with room for the levels that new rows bring, and the earlier rows' sums in its slots."""

import operator
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from sureline.arrays import Indices, Vector
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.design.layout import Layout
from sureline.design.parts import gram_with_levels
from sureline.fitting.designing import in_order, occupied
from sureline.fitting.limits import check_terms
from sureline.linalg.gram import Gram
from sureline.linalg.sparse import AnyMatrix, among_zeros, compressed, is_dense
from sureline.model import Model
from sureline.names import name_key
from sureline.solvers.memory import Curvature, Earlier
from sureline.table.batch import Category, Label
from sureline.table.labels import label_texts
from sureline.table.survey import Dataset
from sureline.table.table import Column


@dataclass(frozen=True)
class Growth:
    model: Model
    design: Design

    @classmethod
    def of(cls, model: Model, data: Dataset) -> "Growth":
        """Centres and scales stay as they were. Only least squares goes on eliminating levels."""
        old, found = model.design, zip(data.table.categories, data.levels, strict=True)
        levels = {column.name: _levels(model, column, counts) for column, counts in found}
        terms = tuple(
            replace(
                term,
                categories=tuple(each._replace(levels=levels[each.name]) for each in term.categories),
                eliminated=term.eliminated and model.family.is_quadratic,
            )
            for term in old.terms
        )
        check_terms(terms)
        tested = tuple(each._replace(levels=levels[each.name]) for each in old.tested)
        growth = cls(model, replace(old, terms=terms, tested=tested, null_vector=None))
        return growth._with_empty_cells(data) if any(term.categories[1:] for term in terms) else growth

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.model.outcome, self.design.n_slots)

    @cached_property
    def slots(self) -> Indices:
        """Where each earlier slot is now."""
        old, new = self.model.design, self.design
        places = {name: new.level_indexes[name].lookup(Category(np.empty(0), old.levels[name])) for name in old.levels}
        slots = np.arange(old.n_slots)
        for before, after in zip(old.terms, new.terms, strict=True):
            if before.categories:
                cells = np.ix_(*(places[each.name][:-1] for each in before.categories))
                moved = np.ravel_multi_index(cells, after.shape, order="F").ravel(order="F")
                slots[old.slots[before].start : old.slots[before].stop] = new.slots[after].start + moved
        return slots

    @cached_property
    def places(self) -> Indices:
        """The same among the flat coefficients."""
        return self.layout.free(self.slots)

    def earlier(self) -> Earlier:
        memory = self.model.memory
        assert memory is not None
        hessian, triangle = self.gram(memory.hessian), memory.hessian.triangle
        information = hessian if memory.information is None else self.gram(memory.information)
        gradient = np.zeros(self.layout.size) if memory.gradient is None else self.vector(memory.gradient)
        triangle = None if triangle is None else self._columns(triangle)
        meat = None if memory.meat is None else self.gram(memory.meat)
        return Earlier(self.vector(self.model.coef), memory.loss, gradient, hessian, information, triangle, meat)

    def gram(self, curvature: Curvature) -> Gram:
        gram, design = curvature.gram, self.design
        if design.eliminated:
            blocks, levels = gram.groupings[0], self.slots[gram.width :] - design.n_narrow
            sums = self._columns(blocks.crossed), blocks.local[:, 0]
            lower = self._columns(self._columns(gram.symmetric).T)
            return gram_with_levels(lower, *(among_zeros(each, levels, design.eliminated.size) for each in sums))
        is_flat = len(gram) == len(self.places)
        places, size = (self.places, self.layout.size) if is_flat else (self.slots, design.n_slots)
        grown = np.zeros((size, size))
        grown[np.ix_(places, places)] = np.asarray(gram)
        return Gram(grown)

    def vector(self, flat: Vector) -> Vector:
        return np.asarray(among_zeros(flat, self.places, self.layout.size))

    def _columns(self, table: AnyMatrix) -> AnyMatrix:
        """It has one for each slot but the eliminated levels."""
        grown = among_zeros(table.T, self.slots[: table.shape[1]], self.design.n_narrow).T
        return grown if is_dense(grown) else compressed(grown)

    def _with_empty_cells(self, data: Dataset) -> "Growth":
        old, new = self.model.design, self.design
        seen = data.table.rows.map(partial(Block, new, self.model.outcome)).reduce(occupied, operator.or_)
        seen[np.delete(self.slots, old.empty_slots)] = True
        return replace(self, design=new.with_empty_cells(seen))


def _levels(model: Model, column: Column, counts: Counter[Label]) -> tuple[str, ...]:
    """In the order that one fit of all the rows would give. After an order that was declared, new levels go last."""
    known, labels = model.design.levels[column.name], list(counts)
    places = model.design.level_indexes[column.name].lookup(Category(np.empty(0), labels))[:-1]
    unseen = [labels[k] for k in np.flatnonzero(places < 0).tolist()]
    if not unseen:
        return known
    texts = label_texts(unseen)
    if column.name in model.formula.absorbed:
        return (*known, *texts)
    n_fixed = int(name_key(column.name) in map(name_key, model.spec.reference))
    movable = [*known[n_fixed:], *texts]
    orders = [in_order(Counter(movable), column)]
    if all(text.lstrip("-").replace(".", "", 1).isdecimal() for text in movable) and not column.levels:
        orders.insert(isinstance(unseen[0], str) and not model.design.loose_labels, sorted(movable, key=float))
    new = set(texts)
    keeping = (order for order in orders if tuple(each for each in order if each not in new) == known[n_fixed:])
    return (*known[:n_fixed], *next(keeping, movable))
