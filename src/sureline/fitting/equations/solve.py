"""An equation's least squares and profiles, in the slots of a model.

The column with the most groups has its *own* parameters fitted group by group, for given values of the *rest*, and the
rest are fitted to what that leaves. So the work grows in step with the groups. Without groups all parameters are own.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from sureline.arrays import AnyArray, Indices, Mask, Matrix, Vector
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.formula.equation import in_shape, linear_parameters
from sureline.formula.grammar import SHAPES, parse_arithmetic
from sureline.formula.tree import Formula, Node
from sureline.model.mean import Equation
from sureline.solvers.nonlinear import CELLS, NEGLIGIBLE, Box, Minima, Stack, eliminated, minimise, profile
from sureline.solvers.starts import angles, differences, search
from sureline.table.rows import LocalRows, Rows

SEARCH_ROWS = 256  # of each group
PILOT_GROUPS = 16  # which are fitted apart, for a start of what they share


@dataclass(frozen=True)
class Grouped:
    """How the slots divide, and what the user said of each. A group's problem has its own, and then the rest."""

    equation: Equation
    column: str | None
    lower: Vector  # by slot, as is the start, which is NaN where none was given
    upper: Vector
    start: Vector
    shapes: tuple[Node, ...]
    sizes: Vector | None = None  # orders of magnitude, once the search has found them

    @classmethod
    def of(cls, formula: Formula, columns: Design) -> "Grouped":
        """With no bounds and no start."""
        assert formula.equation is not None
        equation, sizes = Equation(formula.equation, columns), Counter[str]()
        for leaf, term in zip(equation.leaves, equation.design.terms, strict=True):
            sizes.update(dict.fromkeys(leaf.columns, term.size))
        lower, upper, start = (np.full(equation.design.n_slots, each) for each in (-np.inf, np.inf, np.nan))
        return cls(equation, max(sizes, key=sizes.__getitem__, default=None), lower, upper, start, formula.shapes)

    @cached_property
    def slots(self) -> Indices:
        """Groups x the parameters of each one's problem."""
        design, is_own = self.equation.design, self.is_own
        spans = [np.array(design.slots[term]) for term in design.terms]
        chosen = list(compress(spans, is_own))
        own = np.column_stack(chosen) if self.column else np.concatenate(chosen)[None]
        rest = np.setdiff1d(design.candidates, own)
        return np.hstack([own, np.broadcast_to(rest, (len(own), len(rest)))])

    @cached_property
    def is_own(self) -> Mask:
        """By parameter of the equation."""
        return np.array([self.column is None or each.columns == [self.column] for each in self.equation.leaves])

    @cached_property
    def n_own(self) -> int:
        return int(self.is_own.sum()) if self.column else self.slots.shape[1]

    @property
    def rest(self) -> Indices:
        """As one problem."""
        return self.slots[:1, self.n_own :]

    @property
    def rest_box(self) -> Box:
        """Once the groups follow them, none enters linearly."""
        return replace(self.box_of(self.rest), is_linear=np.zeros(self.rest.size, dtype=bool))

    @cached_property
    def leaf_of_slot(self) -> Indices:
        design, leaves = self.equation.design, np.zeros(self.equation.design.n_slots, dtype=np.intp)
        for k, term in enumerate(design.terms):
            leaves[design.span(term)] = k
        return leaves

    @cached_property
    def box(self) -> Box:
        """By slot."""
        leaves, of_slot = self.equation.leaves, self.leaf_of_slot
        bounded = set(of_slot[np.isfinite(self.lower) | np.isfinite(self.upper)].tolist())
        linear = linear_parameters(self.equation.right, [each for k, each in enumerate(leaves) if k not in bounded])
        positive = [in_shape(each)[name] for each in self.shapes for name in SHAPES[each.op].positive]
        is_linear, is_positive = (np.array([each in kind for each in leaves])[of_slot] for kind in (linear, positive))
        box = Box(self.lower, self.upper, np.ones(len(of_slot)), is_linear, is_positive)
        return box if self.sizes is None else box.sized(self.sizes)

    @property
    def own(self) -> Indices:
        """Groups x their own parameters' slots."""
        return self.slots[:, : self.n_own]

    def rows_of(self, rows: Block, group: int) -> Block:
        return rows if self.column is None else rows.take(rows.levels[self.column] == group)

    def box_of(self, slots: Indices) -> Box:
        box, first = self.box, slots[0]
        return replace(box[slots], is_linear=box.is_linear[first], is_positive=box.is_positive[first])

    def stack(self, rows: Block) -> Stack:
        equation, places = self.equation, np.zeros(self.equation.design.n_slots, dtype=np.intp)
        places[self.slots] = np.arange(self.slots.shape[1])
        each = zip(equation.design.terms, equation.slots(rows), self.is_own, strict=True)
        found = [
            int(places[equation.design.slots[term].start]) if term.size == 1 or (own and self.column) else places[slots]
            for term, slots, own in each
        ]
        groups = rows.levels[self.column] if self.column else None
        return Stack.of(equation.right, equation.leaves, rows, groups, len(self.slots), found)

    def search_stack(self, rows: Block, is_pooled: bool = False) -> Stack:
        """A few rows of each group, evenly from its least x to its greatest. A problem has each parameter once."""
        groups = rows.levels[self.column] if self.column and not is_pooled else np.zeros(len(rows), dtype=np.intp)
        order = np.lexsort([rows.y, *rows.batch.number_matrix()[::-1], groups])
        counts = np.bincount(groups, minlength=1 if is_pooled else len(self.slots))
        if counts.max() > SEARCH_ROWS:
            picks = np.linspace(np.cumsum(counts) - counts, np.cumsum(counts) - 1, SEARCH_ROWS).round()
            order = order[np.unique(picks.astype(np.intp))]
        leaves, codes = self.equation.leaves, groups[order] if len(counts) > 1 else None
        return Stack.of(self.equation.right, leaves, rows.take(order), codes, len(counts), range(len(leaves)))

    @cached_property
    def search_slots(self) -> Indices:
        """Groups x the equation's parameters. One that has other groups is stood for by their first."""
        firsts = np.array([self.equation.design.slots[term].start for term in self.equation.design.terms])
        return np.asarray(firsts + self.is_own * np.arange(len(self.slots))[:, None])

    def by_slot(self, theta: Matrix) -> Vector:
        """From groups x the equation's parameters. Those that are not their own are the first group's."""
        coef = with_values(theta[0, self.leaf_of_slot], self.search_slots[:, self.is_own], theta[:, self.is_own])
        coef[0] = 0  # the constant's slot has no use
        return coef

    def in_order(self, coef: Vector) -> Vector:
        slots, is_unbounded = self.search_slots, np.isinf(self.lower) & np.isinf(self.upper)
        return with_values(coef, slots, self.tidied(self.is_own & is_unbounded[slots].all(axis=0), coef[slots]))

    @cached_property
    def _symmetries(self) -> list[tuple[list[int], list[int], list[int]]]:
        """For each shape that has one: its parameters, those whose places they take, and those that change sign."""
        leaves, uses, found = self.equation.leaves, list(self.equation.right.walk()), []
        for each in self.shapes:
            shape, parts = SHAPES[each.op], in_shape(each)
            own_uses = [node.value for node in parse_arithmetic(shape.equation).walk()]
            pairs = [name for pair in shape.swapped for name in pair]
            names = [*pairs, *shape.negated]
            if names and all(parts[n] in leaves and uses.count(parts[n]) == own_uses.count(n) for n in names):
                places = [leaves.index(parts[name]) for name in names]
                found.append((places[: len(pairs)], [places[k ^ 1] for k in range(len(pairs))], places[len(pairs) :]))
        return found

    @cached_property
    def _phases(self) -> list[int]:
        """The unbounded parameters that do nothing but shift a wave."""
        added = [part for angle in angles(self.equation.right) if angle.op in ("+", "-") for part in angle.args]
        uses, is_unbounded = list(self.equation.right.walk()), np.isinf(self.lower) & np.isinf(self.upper)
        return [
            k
            for k, leaf in enumerate(self.equation.leaves)
            if added.count(leaf) == uses.count(leaf) and is_unbounded[self.leaf_of_slot == k].all()
        ]

    def tidied(self, is_free: Mask, theta: AnyArray) -> AnyArray:
        """The equation's parameters, with each shape's in the order that it promises, where they are free to be."""
        theta = theta.copy()
        if phases := [k for k in self._phases if is_free[k]]:
            theta[..., phases] = np.fmod(theta[..., phases], 2 * np.pi)
        for places, partners, negated in self._symmetries:
            if is_free[places + negated].all():
                is_turned = theta[..., places[0]] > theta[..., places[1]]
                turned = theta[is_turned]
                turned[:, places], turned[:, negated] = turned[:, partners], -turned[:, negated]
                theta[is_turned] = turned
        return theta


@dataclass(frozen=True)
class Solver:
    grouped: Grouped
    stacks: Rows[Stack]
    n_rows: float
    tolerance: float

    @classmethod
    def of(cls, grouped: Grouped, rows: Block, tolerance: float) -> "Solver":
        batches = [rows.batch] if grouped.column else rows.batch.split(CELLS)  # a stack cuts up only groups
        return cls(grouped, LocalRows([grouped.stack(replace(rows, batch=b)) for b in batches]), len(rows), tolerance)

    @property
    def noise(self) -> float:
        """The share of a group's sum of squares that is nothing beside one row's."""
        return NEGLIGIBLE * len(self.grouped.slots) / self.n_rows

    def products(self, theta: Matrix, groups: Indices) -> AnyArray:
        return self.stacks.sum(partial(Stack.products, theta=theta, groups=groups))

    def own(self, coef: Vector, groups: Any = slice(None)) -> Minima:
        """Each group's minimum in its own parameters, with its products in the rest too."""
        slots = self.grouped.slots
        groups, theta = np.arange(len(slots))[groups], coef[slots[groups]]
        box = self.grouped.box_of(slots[groups]).holding(np.arange(slots.shape[1]) >= self.grouped.n_own, theta)
        return minimise(self.products, theta, groups, box, self.tolerance, self.noise)

    def left(self, theta: Matrix, products: AnyArray) -> AnyArray:
        """Each group's products in the rest alone."""
        k, products = self.grouped.n_own, products.copy()
        is_free = self.grouped.box_of(self.grouped.slots).free(theta, products)[:, :k]
        products[:, :k, -1] = products[:, -1, :k] = 0  # a group that runs off promises more than it can give
        return eliminated(products, k, is_free)

    def of_rest(self, coef: Vector, theta: Matrix, groups: Indices) -> AnyArray:
        """An `Evaluate` of the rest, with each group at its best. It starts them from `coef`."""
        minima = (self.own(with_values(coef, self.grouped.rest, each)) for each in theta)
        return np.array([self.left(each.theta, each.products).sum(axis=0) for each in minima])

    def solve(self, coef: Vector) -> tuple[Vector, Minima]:
        grouped, is_settled = self.grouped, True
        for steps in (2, 100) if grouped.rest.size else ():  # between the two, the groups' starts catch up
            evaluate, tolerance = partial(self.of_rest, coef), max(self.tolerance, 1e-15)
            start, noise = coef[grouped.rest], NEGLIGIBLE / self.n_rows
            found = minimise(evaluate, start, np.zeros(1, np.intp), grouped.rest_box, tolerance, noise, steps)
            coef, is_settled = with_values(coef, grouped.rest, found.theta), found.is_settled[0]
            coef = with_values(coef, grouped.slots, self.own(coef).theta)
        found = self.own(coef)
        return with_values(coef, grouped.slots, found.theta), found._replace(is_settled=found.is_settled & is_settled)

    def profiles(self, coef: Vector, errors: Vector, rise: float) -> tuple[Matrix, Vector]:
        """Slots x 2 ends, and the coefficients of the lowest point met.

        For a group's own parameter, the other groups are stood for by their quadratic in the rest.
        """
        grouped, ends = self.grouped, np.full((len(coef), 2), np.nan)
        slots, own, rest, evaluate = grouped.slots, grouped.own, grouped.rest, self.products
        if rest.size:
            noise = self.noise / len(slots)
            of_rest = partial(replace(self, tolerance=noise).of_rest, coef)
            ends[rest] = profile(of_rest, coef[rest], grouped.rest_box, errors[rest], rise, noise)[0]
            each = self.left(coef[slots], self.products(coef[slots], np.arange(len(slots))))
            others = each.sum(axis=0) - each
            others[:, -1, -1] = each[:, -1, -1].mean()  # in place of a constant that would swamp the tolerance
            evaluate = partial(self._with_others, others, coef[rest])
        ends[own], lowest = profile(evaluate, coef[slots], grouped.box_of(slots), errors[own], rise, self.noise)
        return ends, with_values(coef, own, lowest[:, : grouped.n_own])

    def _with_others(self, others: AnyArray, rest: Vector, theta: Matrix, groups: Indices) -> AnyArray:
        k, products = self.grouped.n_own, self.products(theta, groups)
        moved = np.tile(np.eye(rest.size + 1), (len(theta), 1, 1))
        moved[:, :-1, -1] = rest - theta[:, k:]
        products[:, k:, k:] += moved.mT @ others[groups] @ moved
        return products


class Starts(NamedTuple):
    """By slot."""

    best: Vector
    second: Vector  # another minimum of each group that is not much higher, or else NaN
    is_second_given: Vector  # whether the user's start led to that
    sizes: Vector  # orders of magnitude


def find_starts(grouped: Grouped, rows: Block) -> Starts:
    stack, slots = grouped.search_stack(rows), grouped.search_slots
    groups, is_own, box = np.arange(len(slots)), grouped.is_own, grouped.box_of(slots)

    def searched(stack: Stack, groups: Indices, box: Box, is_free: Mask) -> tuple[AnyArray, float]:
        """The fields of `Starts` x groups x parameters, and the least sum of squares."""
        tidy, start = partial(grouped.tidied, is_free), grouped.start[slots[groups]]
        found, sizes = search(stack, groups, box, start, tidy, bool(grouped.shapes))
        theta = tidy(found.theta)
        # Bounds are on the parameters in the promised order, and the other order must not evade them.
        evades: Any = ((theta < box.lower[:, None]) | (theta > box.upper[:, None])).any(axis=2)
        sums = np.where(evades & ~evades.all(axis=1, keepdims=True), np.inf, found.squares)
        # Of equal minima, as when terms change places or signs, the start's is taken, or else the most positive.
        least, has_start = sums.min(axis=1, keepdims=True), not np.isnan(start).all()
        is_tied = sums <= least * (1 + 1e-3 / stack.counts[groups, None]) + 1e-24 * np.square(stack.y).mean()
        is_start = is_tied & has_start & (np.arange(sums.shape[1]) == 0)
        n_reversed = sum((theta[..., a] < theta[..., b] for a, b in differences(stack)), np.zeros(sums.shape))
        first = np.lexsort([(theta <= 0).sum(axis=2), n_reversed, ~is_start, ~is_tied])[:, 0]
        most = least * (1 + 40 / np.maximum(stack.counts[groups, None] - is_free.sum(), 0.5))
        is_same = _only_renames(np.where(np.abs(theta) < 1e-9 * sizes[:, None], 0, theta), first)
        second = np.where((is_tied & (is_same | bool(angles(stack.equation)))) | (sums > most), np.inf, sums)
        is_given = has_start & (second[:, 0] < np.inf)
        chosen = np.array([first, np.where(is_given, 0, second.argmin(axis=1))])
        best, other = theta[np.arange(len(groups)), chosen]
        other[np.isinf(second.min(axis=1))] = np.nan
        return np.array([best, other, np.broadcast_to(is_given[:, None], best.shape), sizes]), float(least.sum())

    every = np.ones(len(is_own), dtype=bool)
    if is_own.all():
        found = searched(stack, groups, box, every)[0]
    else:  # what the groups share is taken from all of them as one, or from the middle of some fitted apart
        few = groups[:: -(-len(groups) // PILOT_GROUPS)]
        pooled = searched(grouped.search_stack(rows, is_pooled=True), groups[:1], box[:1], every)[0][0, 0]
        apart = np.nanmedian(searched(stack, few, box[few], every)[0][0], axis=0)
        boxes = [box.holding(~is_own, each) for each in (pooled, apart)]
        best = min(boxes, key=lambda each: searched(stack, few, each[few], is_own)[1])
        found = searched(stack, groups, best, is_own)[0]
    return Starts(*map(grouped.by_slot, found))


def _only_renames(theta: AnyArray, first: Indices) -> Mask:
    """Whether each minimum has the first's numbers, with whole terms in other places or with other signs.

    Where just two parameters trade values, as the rates of absorption and elimination can, it is another answer.
    """
    chosen = theta[np.arange(len(theta)), first, None]
    is_close: Any = partial(np.isclose, rtol=0.05, atol=0)
    is_trade = ((~is_close(theta, chosen)).sum(axis=2) == 2) & ~is_close(np.abs(theta), np.abs(chosen)).all(axis=2)
    return np.asarray(is_close(np.sort(np.abs(theta)), np.sort(np.abs(chosen))).all(axis=2) & ~is_trade)


def with_values(coef: Vector, slots: Indices, values: Any) -> Vector:
    """A copy, with these in its `slots`."""
    coef = coef.copy()
    coef[slots] = values
    return coef
