"""Which cells of a design's terms lie within which others."""

from collections.abc import Iterable

import numpy as np

from sureline.design.design import Design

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
