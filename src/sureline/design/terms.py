"""A term: numbers multiplied together, times one combined code, times at most one basis.

A grouping of random effects gives each of its levels its own copy of a few terms.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product
from operator import mul
from typing import NamedTuple, TypeVar

import numpy as np

from sureline.arrays import AnyArray, Indices, Mask, Matrix
from sureline.design.gaussians import Basis, Surface
from sureline.formula.tree import Node, call, number

T = TypeVar("T")


class Scaled(NamedTuple):
    """((expression - center) / scale) ^ power."""

    expression: Node
    power: int = 1
    center: float = 0.0
    scale: float = 1.0  # a power of two, so that dividing by it rounds nothing

    @property
    def name(self) -> str:
        if self.power > 1:
            return call("^", self.expression, number(self.power)).name
        return "`intercept`" if self.expression.value == "intercept" else self.expression.name


class Coded(NamedTuple):
    name: str
    levels: tuple[str, ...]
    contrasts: bool = True  # the first level is a reference, and has no coefficient


@dataclass(frozen=True, eq=False)
class Term:
    """Its slots are its cells, with the first category varying fastest; or its bases, in each cell; or just one."""

    numbers: tuple[Scaled, ...] = ()
    categories: tuple[Coded, ...] = ()
    basis: Basis | Surface | None = None  # of the numbers, in their own units
    order: tuple[int, ...] = ()  # how the name lists the numbers and then the categories, if not in that order
    curve: str | None = None  # the curve that it is part of
    empty: tuple[int, ...] = ()  # the cells that no fitted row was in
    eliminated: bool = False  # one category of many levels, whose slots come last; see `linalg.gram`
    absorbed: bool = False  # its levels stand for the intercept and have no names; the largest such is eliminated

    @property
    def name(self) -> str:
        return self._joined([each.name for each in self.numbers] + [each.name for each in self.categories])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(each.levels) for each in self.categories)

    @property
    def size(self) -> int:
        return (len(self.basis or ()) or 1) * math.prod(self.shape)

    @property
    def n_coefficients(self) -> int:
        return (len(self.basis or ()) or 1) * math.prod(len(each.levels) - each.contrasts for each in self.categories)

    @cached_property
    def columns(self) -> list[str]:
        """The user's columns that it is made from."""
        of_numbers = (name for each in self.numbers for name in each.expression.columns)
        return list(dict.fromkeys([*of_numbers, *(each.name for each in self.categories)]))

    def cells(self) -> list[tuple[str, bool]]:
        """Each cell's name, and whether it has a coefficient."""
        numbers = [each.name for each in self.numbers]
        levels = [
            [(f"{each.name}[{level}]", k >= each.contrasts) for k, level in enumerate(each.levels)]
            for each in reversed(self.categories)
        ]
        return [
            (self._joined(numbers + [name for name, _ in reversed(cell)]), all(free for _, free in cell))
            for cell in product(*levels)
        ]

    def multiplier(self, standardise: Callable[[Scaled], T]) -> T:
        """The product of the numbers, in whatever arithmetic `standardise` gives."""
        return reduce(mul, (factor for each in self.numbers for factor in [standardise(each)] * each.power))

    def _joined(self, names: Sequence[str]) -> str:
        return ":".join([names[k] for k in self.order] if self.order else names)


def split_power(factor: Node) -> tuple[Node, int]:
    return (factor.args[0], int(factor.args[1].value or 1)) if factor.op == "^" else (factor, 1)


def code_terms(
    products: Sequence[tuple[Node, ...]], levels: Mapping[Node, tuple[str, ...]], intercept: bool
) -> list[Term]:
    """`levels` has the factors that are categories. The numbers are not yet scaled."""
    terms, lacks_constant = [], not intercept
    for k, factors in enumerate(products):
        categories = []
        for factor in filter(levels.__contains__, factors):
            # As in R, a category has a reference if an earlier term holds the rest of this one.
            rest = set(factors) - {factor}
            contrasts = not rest or any(rest.issubset(earlier) for earlier in products[:k])
            categories.append(Coded(factor.columns[0], levels[factor], contrasts and not lacks_constant))
            lacks_constant = False
        numbers = tuple(Scaled(*split_power(factor)) for factor in factors if factor not in levels)
        places = sorted(factors, key=levels.__contains__)
        terms.append(Term(numbers, tuple(categories), order=tuple(map(places.index, factors)) if factors[1:] else ()))
    return terms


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
