"""Random effects as columns: each level of a grouping has its own copy of a few terms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sureline.arrays import AnyArray, Indices, Mask, Matrix
from sureline.design.terms import Coded, Term


@dataclass(frozen=True)
class Effects:
    """What stands before one bar, as x does in (x | g)."""

    terms: tuple[Term, ...]
    intercept: bool = True
    correlated: bool = True

    @cached_property
    def names(self) -> list[str]:
        cells = (term.cells() if term.categories else [(term.name, True)] for term in self.terms)
        return ["intercept"] * self.intercept + [name for each in cells for name, is_free in each if is_free]


@dataclass(frozen=True, eq=False)
class Grouping:
    """What stands after the bar, with the effects of every bar that has it. Its slots are effects x levels."""

    categories: tuple[Coded, ...]
    effects: tuple[Effects, ...]
    cells: Indices | None = None  # of several categories: the combinations that occur, in order, which are its levels
    eliminated: bool = False  # it is the largest, or one that encloses that; see `linalg.gram`
    parents: Indices | None = None  # each level's level of the next eliminated grouping outwards
    factor: Matrix | None = None  # within a fit: it multiplies the effects' values, so that their slots are spherical

    @property
    def name(self) -> str:
        return ":".join(each.name for each in self.categories)

    @cached_property
    def names(self) -> list[str]:
        """Of a level's effects."""
        return [name for each in self.effects for name in each.names]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(each.levels) for each in self.categories)

    @property
    def n_levels(self) -> int:
        return math.prod(self.shape) if self.cells is None else len(self.cells)

    @property
    def size(self) -> int:
        return len(self.names) * self.n_levels

    @property
    def levels(self) -> Sequence[str]:
        if self.cells is None:
            return self.categories[0].levels
        codes = zip(self.categories, np.unravel_index(self.cells, self.shape), strict=True)
        return list(map(":".join, zip(*(np.array(each.levels, dtype=object)[at] for each, at in codes), strict=True)))

    @cached_property
    def is_correlated(self) -> Mask:
        """Effects x effects: which entries of their covariance are estimated."""
        bars = np.repeat(np.arange(len(self.effects)), [len(each.names) for each in self.effects])
        together = np.array([each.correlated for each in self.effects])[bars] & (bars[:, None] == bars)
        return np.asarray(together | np.eye(len(bars), dtype=bool))

    def codes(self, levels: Sequence[AnyArray]) -> Indices:
        """Each row's level, given those of its categories; -1 where it is missing or unknown."""
        codes = levels[0].astype(np.intp)
        for each, size in zip(levels[1:], self.shape[1:], strict=True):
            codes = np.where((codes < 0) | (each < 0), -1, codes * size + each)
        if self.cells is None:
            return codes
        places = np.minimum(np.searchsorted(self.cells, codes), len(self.cells) - 1)
        return np.where(self.cells[places] == codes, places, -1)
