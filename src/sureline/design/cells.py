"""Which cells of a design's terms lie within which others."""

from collections.abc import Iterable

import numpy as np

from sureline.design.design import Design
from sureline.design.terms import Term
from sureline.names import name_key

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
    """The term's cells at the first level of a category that has a reference: in some term, or as the user chose."""
    if not term.categories:
        return []
    names = {each.name for other in design.terms for each in other.categories if each.contrasts} | {*chosen}
    keys = set(map(name_key, names))
    at_first = [codes == 0 for codes in np.unravel_index(np.arange(term.size), term.shape, order="F")]
    found = [at for at, each in zip(at_first, term.categories, strict=True) if name_key(each.name) in keys]
    return [design.slots[term][cell] for cell in np.flatnonzero(np.any(found, axis=0))]
