"""A model's terms, and where their coefficients are.

Solvers work on *slots*: the constant, the terms of numbers alone, every cell of each term with a category, the
bases, and last any eliminated levels, or the random effects. A slot with no coefficient (a reference level, or the
constant of a model without intercept) stays at zero.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from sureline.arrays import Indices, Mask, Vector
from sureline.design.terms import Coded, Grouping, Scaled, Term
from sureline.formula.tree import Levels, Node
from sureline.names import name_key
from sureline.table.labels import LabelIndex
from sureline.table.table import Column


@dataclass(frozen=True)
class Design:
    columns: tuple[Column, ...]  # the user's own, as a batch holds them
    terms: tuple[Term, ...]  # in the user's order
    intercept: bool = True
    offsets: tuple[Node, ...] = ()
    loose_labels: bool = False
    # The columns of a matrix that is too wide to describe one by one. They come as they are, after the constant.
    n_unlisted: int = 0
    # By slot, where absorbed levels fall into sets that share no rows: a row can be predicted if its sum is zero.
    null_vector: Vector | None = field(default=None, compare=False)
    # Those that cross the largest; then the eliminated ones, from the outermost to the largest itself.
    random: tuple[Grouping, ...] = ()
    tested: tuple[Coded, ...] = ()  # the categories that arithmetic tests for a label, as in I(sex == 'F')

    @cached_property
    def numbers(self) -> dict[str, int]:
        """The place in a batch of each column of numbers."""
        return {name: j for j, name in enumerate(each.name for each in self.columns if each.kind != "category")}

    @cached_property
    def categories(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(each.name for each in self.columns if each.kind == "category")}

    @cached_property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """A number that also groups random effects, as in year + (1 | year), is still a number, and has none."""
        numbers = self.only_groups.intersection(self.numbers)
        return {name: each for name, each in self.all_levels.items() if name not in numbers}

    @cached_property
    def all_levels(self) -> dict[str, tuple[str, ...]]:
        coded: tuple[Term | Grouping, ...] = (*self.terms, *self.random_terms, *self.random)
        return {each.name: each.levels for term in coded for each in term.categories} | {
            each.name: each.levels for each in self.tested
        }

    @cached_property
    def random_terms(self) -> list[Term]:
        """Those before the bars."""
        return [term for grouping in self.random for each in grouping.effects for term in each.terms]

    @cached_property
    def only_groups(self) -> frozenset[str]:
        """The categories that only group random effects. A row may lack them, or have a level that is new."""
        used = {
            each.name for term in (*self.terms, *self.random_terms) for each in term.categories
        } | self.labels.keys()
        return frozenset(each.name for grouping in self.random for each in grouping.categories) - used

    @cached_property
    def random_spans(self) -> dict[Grouping, slice]:
        ends = list(accumulate((each.size for each in self.random), initial=self.n_narrow))
        return dict(zip(self.random, map(slice, ends, ends[1:]), strict=True))

    @cached_property
    def level_indexes(self) -> dict[str, LabelIndex]:
        return {name: LabelIndex(levels, self.loose_labels) for name, levels in self.all_levels.items()}

    @cached_property
    def labels(self) -> dict[str, Levels]:
        """Those that are `tested`."""
        present = (each.name for each in self.tested if each.name in self.categories)
        return {name: (self.categories[name], self.level_indexes[name]) for name in present}

    @cached_property
    def dense(self) -> list[Term]:
        return [term for term in self.terms if not term.categories and term.basis is None]

    @cached_property
    def coded(self) -> list[Term]:
        coded = [term for term in self.terms if term.categories and term.basis is None]
        return sorted(coded, key=lambda term: term.eliminated)

    @cached_property
    def eliminated(self) -> Term | None:
        return self.coded[-1] if self.coded and self.coded[-1].eliminated else None

    @cached_property
    def absorbed(self) -> Term | None:
        """The largest of the `absorbed_terms`."""
        return self.eliminated if self.eliminated and self.eliminated.absorbed else None

    @cached_property
    def absorbed_terms(self) -> list[Term]:
        return [term for term in self.terms if term.absorbed]

    @cached_property
    def is_absorbed(self) -> Mask:
        """By slot."""
        marks = np.zeros(self.n_slots, dtype=bool)
        for term in self.absorbed_terms:
            marks[self.span(term)] = True
        return marks

    def span(self, term: Term) -> slice:
        return slice(self.slots[term].start, self.slots[term].stop)

    @cached_property
    def n_narrow(self) -> int:
        """The slots before the eliminated levels, or the random effects."""
        return self.n_straight + sum(term.size for term in self.curved)

    @cached_property
    def curved(self) -> list[Term]:
        return [term for term in self.terms if term.basis is not None]

    @cached_property
    def slots(self) -> dict[Term, range]:
        slots, start = {term: range(k, k + 1) for k, term in enumerate(self.dense, start=1)}, self.n_dense
        for term in sorted((*self.coded, *self.curved), key=lambda term: term.eliminated):
            slots[term] = range(start, start + term.size)
            start += term.size
        return slots

    @cached_property
    def n_dense(self) -> int:
        return 1 + len(self.dense)

    @cached_property
    def n_straight(self) -> int:
        """The slots before the bases."""
        return self.n_dense + self.n_unlisted + sum(term.size for term in self.coded if not term.eliminated)

    @cached_property
    def n_slots(self) -> int:
        return self.n_narrow + (self.eliminated.size if self.eliminated else 0) + sum(g.size for g in self.random)

    @cached_property
    def names(self) -> dict[int, str]:
        """The slots that have a coefficient, in the user's order."""
        names = {0: "intercept"} if self.intercept and not self.absorbed else {}
        for term in self.terms:
            if term.absorbed:
                continue
            slots = self.slots[term]
            if term.basis is not None:
                prefix = f"{term.name}:" if len(self.curved) > 1 else ""
                names |= {slot: f"{prefix}basis[{k}]" for k, slot in enumerate(slots)}
            elif term.categories:
                names |= {slot: name for slot, (name, free) in zip(slots, term.cells(), strict=True) if free}
            else:
                names[slots.start] = term.name
        return names | {slot: self.name_of(slot) for slot in range(1, 1 + self.n_unlisted)}

    def name_of(self, slot: int) -> str:
        return self.names[slot] if not self.n_unlisted else f"x{slot - 1}" if slot else "intercept"

    @cached_property
    def slot_names(self) -> dict[int, str]:
        """With the reference levels too."""
        cells = (zip(self.slots[term], term.cells(), strict=True) for term in self.coded if not term.absorbed)
        return {slot: name for each in cells for slot, (name, _) in each} | self.names

    @cached_property
    def candidates(self) -> Indices:
        if self.n_unlisted or len(self.dense) == len(self.terms):  # which spares naming them
            return np.arange(not self.intercept, self.n_straight)
        return np.array(list(self.names), dtype=np.intp)

    @cached_property
    def owners(self) -> dict[int, Term]:
        """The term of each slot but the constant and the absorbed levels."""
        return {slot: term for term, slots in self.slots.items() if not term.absorbed for slot in slots}

    @cached_property
    def empty_slots(self) -> list[int]:
        """The cells that no fitted row was in."""
        return [self.slots[term][cell] for term in self.coded for cell in term.empty]

    def with_empty_cells(self, occupied: Mask) -> "Design":
        """`occupied` is by slot."""
        empty = {term: tuple(np.flatnonzero(~occupied[self.slots[term]]).tolist()) for term in self.coded}
        return replace(self, terms=tuple(replace(term, empty=empty.get(term, ())) for term in self.terms))

    @cached_property
    def multiplied(self) -> list[Term]:
        """The terms for which a pass needs a product of numbers: its *inputs*."""
        return [*self.dense, *(term for term in self.coded if term.numbers)]

    @cached_property
    def singles(self) -> list[Scaled | None]:
        """For each input, the number that is all of it. The pass itself scales these, so that none is copied."""
        return [t.numbers[0] if len(t.numbers) == t.numbers[0].power == 1 else None for t in self.multiplied]

    @cached_property
    def centers(self) -> Vector:
        return np.array([each.center if each else 0.0 for each in self.singles])

    @cached_property
    def scales(self) -> Vector:
        return np.array([each.scale if each else 1.0 for each in self.singles])

    @cached_property
    def is_plain(self) -> bool:
        """Whether the inputs are just the batch's numbers, each with a slot of its own."""
        names = [each and each.expression.value for each in self.singles]
        return len(names) == len(self.dense) and names == list(self.numbers)

    @cached_property
    def input_of_slot(self) -> Indices:
        """The input that multiplies each slot, from 1; 0 for none."""
        inputs = np.zeros(self.n_slots, dtype=np.intp)
        inputs[: self.n_dense] = np.arange(self.n_dense)
        for k, term in enumerate(self.multiplied[len(self.dense) :], start=self.n_dense):
            inputs[self.slots[term]] = k
        return inputs

    def reach(self, low: Vector, high: Vector) -> Vector:
        """The largest size of each slot's values, given the range of each input."""
        furthest = np.maximum(high - self.centers, self.centers - low) / self.scales
        return np.concatenate([[1.0], furthest])[self.input_of_slot]


Cell = frozenset[tuple[str, int]]  # a level of each of some categories


def cell_of(design: Design, slot: int) -> Cell:
    term = design.owners[slot]
    levels = np.unravel_index(slot - design.slots[term].start, term.shape, order="F")
    return frozenset(zip((each.name for each in term.categories), map(int, levels), strict=True))


def coarsest(design: Design, slots: Iterable[int]) -> list[int]:
    """Those slots whose rows are not among another's: g[b] stands for g[b]:h[v] and for g[b]:x."""
    first: dict[Cell, int] = {}
    for slot in slots:
        first.setdefault(cell_of(design, slot), slot)
    return [slot for cell, slot in first.items() if first.keys().isdisjoint(enclosing(cell)[1:])]


def enclosing(cell: Cell) -> list[Cell]:
    """The cell itself, then each that it is a part of."""
    subsets = [cell]
    for level in cell:
        subsets += [each - {level} for each in subsets]
    return subsets


def reference_slots(design: Design, term: Term, chosen: Iterable[str]) -> list[int]:
    """The term's cells at the first level of a category that is absorbed, or has a reference anywhere."""
    if not term.categories:
        return []
    names = {each.name for other in design.terms for each in other.categories if each.contrasts or other.absorbed}
    keys = set(map(name_key, [*names, *chosen]))
    at_first = [codes == 0 for codes in np.unravel_index(np.arange(term.size), term.shape, order="F")]
    found = [at for at, each in zip(at_first, term.categories, strict=True) if name_key(each.name) in keys]
    return [design.slots[term][cell] for cell in np.flatnonzero(np.any(found, axis=0))]
