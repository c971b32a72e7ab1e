"""The search for an equation's least squares with no starting values, for every group at once.

Candidates are drawn so that the equation balances in the data's own units, and the best are improved together. The
random numbers are the same on every run and for every group, and a change of units changes each candidate in step.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix
from sureline.formula.equation import parameters_of
from sureline.formula.tree import ARITHMETIC, CONDITIONS, Node, column, differentiate
from sureline.solvers.nonlinear import NEGLIGIBLE, Box, Minima, Stack, minimise, solve, squares

MOST_CANDIDATES = 2**18  # held at once, over all groups


@dataclass
class Draws:
    """Groups x candidates for each parameter, found by asking every part of the equation for a value of the right size.

    The whole should be like the target, the two sides of a sum like each other, and what goes into e^x near 1. So in
    exp(-k * (x - x0)), x0 is drawn as a value of x, and then k as one over a difference between two.
    """

    stack: Stack
    groups: Indices
    count: int
    rng: np.random.Generator
    box: Box
    drawn: dict[Node, Matrix] = field(default_factory=dict)
    in_wave: bool = False  # a frequency goes with the span of x, wherever that begins

    def candidates(self) -> AnyArray:
        """Groups x candidates x parameters."""
        y = self._from_rows(self.stack.y)
        self._sized(self.stack.equation, np.where(y, y, np.abs(self.stack.y).max() or 1))
        shape = len(self.groups), self.count
        return np.stack([np.broadcast_to(self.drawn[each], shape) for each in self.stack.parameters], axis=2)

    def _from_rows(self, values: Matrix) -> Matrix:
        sizes = self.stack.n_segments * values.shape[1]
        rows = (self.stack.counts[self.groups, None] * self.rng.random(self.count)).astype(np.intp)
        return np.asarray(values.ravel()[(np.cumsum(sizes) - sizes)[self.groups, None] + rows])

    def _factors(self, least: float, most: float, positive: float = 0.5) -> Matrix:
        """Between two powers of ten, with this chance of being positive."""
        size, sign = self.rng.random((2, 1, self.count))
        return np.asarray(np.copysign(10 ** (least + (most - least) * size), positive - sign))

    def _has_size(self, node: Node) -> bool:
        """Whether a part's size follows from within it, and need not be asked for."""
        if node.op == "parameter":
            return node in self.drawn
        if node.op in ("exp", "^") and not node.columns:  # as in 10^logK
            return all(map(self._has_size, node.args))
        if node.op in ("+", "-", "*", "/", "^", "neg", "abs", "sqrt", "I"):
            parts = node.args[:1] if node.op == "^" else node.args
            return (any if node.op in "+-" else all)(map(self._has_size, parts))
        return True

    def _sized(self, node: Node, wanted: Any) -> Any:
        """Draw the parameters that the part still lacks, and give its value in random rows."""
        if node.op == "number":
            return np.float64(node.value)
        if node.op == "column":
            values = self.stack.columns[str(node.value)]
            return self._from_rows(values - values.min() if self.in_wave else values)
        if node.op == "parameter":
            if node not in self.drawn:
                k = self.stack.parameters.index(node)
                wanted = np.abs(wanted) if self.box.is_positive[k] or self.in_wave else wanted
                low, high = self.box.lower[:, k, None], self.box.upper[:, k, None]
                self.drawn[node] = _brought_within(wanted, low, high, self.rng.random(self.count))
            return self.drawn[node]
        if all(each in self.drawn for each in node.walk() if each.op == "parameter"):
            return ARITHMETIC[node.op](*(self._sized(each, None) for each in node.args))
        self._size_arguments(node, wanted)
        return self._sized(node, None)

    def _size_arguments(self, node: Node, wanted: Any) -> None:
        op, first, last = node.op, node.args[0], node.args[-1]
        is_turned = self._has_size(last) and not self._has_size(first)
        if op in ("+", "-") or (op in CONDITIONS and node.args[1:]):  # the two sides are of like size
            value = self._sized(last if is_turned else first, wanted * self._factors(-0.5, 0.5, 0.8))
            cancels = self.rng.random(self.count) < 0.4
            factors = np.where(cancels, -1 if op == "+" else 1, self._factors(-1.5, 1.5, 0.7))
            self._sized(first if is_turned else last, value * factors)
        elif op in ("*", "/") and is_turned:
            value = self._sized(last, self._factors(-1, 1))
            self._sized(first, wanted / value if op == "*" else wanted * value)
        elif op in ("*", "/"):
            value = self._sized(first, self._factors(-1, 1))
            self._sized(last, wanted / value if op == "*" else value / wanted)
        elif op == "^" and first.op == "number" and not last.columns:
            self._sized(last, np.log(np.abs(wanted)) / np.log(self._sized(first, None)))
        elif op == "^":
            exponent = self._sized(last, self._factors(-0.5, 0.8))
            self._sized(first, np.abs(wanted) ** (1 / exponent))
        elif op == "exp" and not first.columns:
            self._sized(first, np.log(np.abs(wanted)))
        elif op in ("neg", "abs", "I", "sqrt"):
            self._sized(first, -wanted if op == "neg" else wanted**2 if op == "sqrt" else wanted)
        elif op in ("sin", "cos"):  # from part of a cycle, up to as many as the rows can show
            angles = np.abs(self._factors(0, np.log10(2 * self.stack.counts.max())))
            replace(self, in_wave=True)._sized(first, angles)
        else:
            self._sized(first, self._factors(-1, 1.3))


def _brought_within(values: Any, low: Matrix, high: Matrix, shares: AnyArray) -> Matrix:
    """What is out of bounds goes anywhere between them, or is reflected in the only one."""
    if not (is_out := (values < low) | (values > high)).any():
        return np.asarray(values)
    reflected = 2 * np.where(values < low, low, high) - values
    return np.where(is_out, np.where(np.isfinite(high - low), low + shares * (high - low), reflected), values)


def search(
    stack: Stack,
    groups: Indices,
    box: Box,
    start: Matrix,
    tidy: Callable[[AnyArray], AnyArray],
    is_shape: bool,
    steps: int = 100,
) -> tuple[Minima, Matrix]:
    """Some local minima for each group, each field having an axis for them, and each parameter's order of magnitude.

    The first comes from the `start`, where that is not NaN. `tidy` picks among candidates that give the same curve.
    """
    is_curved = ~box.is_linear & (box.lower < box.upper).any(axis=0)
    n_curved = max(int(is_curved.sum()), 1)
    count, n_kept = min(100 * n_curved**2, 3000), min(8 * n_curved, 48)
    if is_shape and n_curved <= 2:
        count, n_kept = 48 * n_curved, 2 * n_curved
    elif angles(stack.equation):  # a frequency must be drawn to within a cycle over all the rows
        count = 3000
    if len(groups) * count > MOST_CANDIDATES:
        halves = (slice(len(groups) // 2), slice(len(groups) // 2, None))
        (a, a_sizes), (b, b_sizes) = (search(stack, groups[k], box[k], start[k], tidy, is_shape, steps) for k in halves)
        return Minima(*map(np.concatenate, zip(a, b, strict=True))), np.concatenate([a_sizes, b_sizes])
    rng, noise = np.random.default_rng(0), NEGLIGIBLE / stack.counts.mean()
    every = np.arange(len(groups))[:, None]

    def improved(candidates: AnyArray, most: int) -> Minima:
        shape, owners = candidates.shape[:2], every.repeat(candidates.shape[1])
        flat = candidates.reshape(len(owners), -1)
        found = minimise(stack.products, flat, groups[owners], box[owners], noise, noise, most, 1e-3)
        return Minima._make(each.reshape(*shape, *each.shape[1:]) for each in found)

    def best(candidates: AnyArray, most: int) -> AnyArray:
        candidates, sums = _scored(stack, groups, box, candidates, tidy)
        return np.asarray(candidates[every, np.argsort(sums, axis=1, kind="stable")[:, :most]])

    drawn = Draws(stack, groups, count, rng, box).candidates()
    sizes = np.sort(np.nan_to_num(np.abs(drawn), nan=0, posinf=0), axis=1)[:, 2 * count // 3]
    box = box.sized(np.where(sizes > 0, sizes, 1.0))
    kept = best(drawn, n_kept)
    for _round in range(min(2 * n_curved - 3, 8) if n_curved > 2 or not is_shape else 0):
        # A local minimum often has most of its terms right, so each of the best few has a run of parameters redrawn.
        found = improved(kept, 10)
        leaders, tries = found.theta[every, _distinct_first(found.squares)[:, :4]], max(count // n_kept // 2, 8)
        first, places = rng.integers(n_curved, size=(n_kept, 1)), np.cumsum(is_curved) - 1
        is_redrawn = is_curved & ((places - first) % n_curved <= rng.integers(min(n_curved, 4), size=(n_kept, 1)))
        fresh = Draws(stack, groups, n_kept * tries, rng, box).candidates()
        mixed = np.where(is_redrawn.repeat(tries, axis=0), fresh, leaders[:, np.arange(n_kept).repeat(tries) % 4])
        mixed, sums = _scored(stack, groups, box, mixed, tidy)
        winners = sums.reshape(len(groups), n_kept, tries).argmin(axis=2) + tries * np.arange(n_kept)
        kept = np.concatenate([leaders, mixed[every, winners]], axis=1)
    if n_kept > 8:
        found = improved(kept, 10)
        kept = found.theta[every, _distinct_first(found.squares)[:, :8]]
    for j, k in [] if is_shape else differences(stack):  # a minimum may have a twin in which these trade values
        twin = kept[:, :1].copy()
        twin[..., [j, k]] = twin[..., [k, j]]
        kept = np.concatenate([kept, best(twin, 1)], axis=1)
    if not np.isnan(start).all():
        given = np.where(np.isnan(start[:, None]), drawn, start[:, None])
        kept = np.concatenate([best(given, 1) if np.isnan(start).any() else start[:, None], kept], axis=1)
    return improved(kept, steps), box.sizes


def angles(equation: Node) -> list[Node]:
    return [node.args[0] for node in equation.walk() if node.op in ("sin", "cos", "tan")]


def differences(stack: Stack) -> list[tuple[int, ...]]:
    """The places of the parameters in such parts as ka - ke and top - bottom, which are meant to be above zero."""
    parts = (node for node in stack.equation.walk() if node.op == "-" and not node.numbers)
    pairs = dict.fromkeys(tuple(tuple(parameters_of(side)) for side in part.args) for part in parts)
    return [tuple(map(stack.parameters.index, (*a, *b))) for a, b in pairs if len(a) == len(b) == 1]


def _are_aliases(stack: Stack, theta: Matrix) -> Any:
    """Whether a wave turns more than half a cycle from row to row. Evenly spaced rows fit a slower one as well."""
    values: dict[Node, Any] = {leaf: theta[:, k, None] for k, leaf in enumerate(stack.parameters)}
    values |= {column(name): np.array([each.min(), each.max()]) for name, each in stack.columns.items()}
    ends = (
        differentiate(angle, values.__getitem__, [])[0] + np.zeros((len(theta), 2)) for angle in angles(stack.equation)
    )
    return np.any([np.ptp(each, axis=1) > np.pi * stack.counts.max() for each in ends], axis=0)


def _distinct_first(sums: Matrix) -> Indices:
    """Each group's order from the least, but with those that only repeat the one before at the end."""
    order = np.argsort(sums, axis=1, kind="stable")
    rising = np.take_along_axis(sums, order, axis=1)
    repeats = np.diff(rising, axis=1, prepend=-np.inf) < 1e-4 * rising
    return np.take_along_axis(order, np.argsort(repeats, axis=1, kind="stable"), axis=1)


def _scored(
    stack: Stack, groups: Indices, box: Box, candidates: AnyArray, tidy: Callable[[AnyArray], AnyArray]
) -> tuple[AnyArray, Matrix]:
    """With their linear parameters solved for, and their sums of squares."""
    owners = np.arange(len(groups)).repeat(candidates.shape[1])
    box, linear = box[owners], np.flatnonzero(box.is_linear & (box.lower < box.upper).all(axis=0))
    theta = candidates.reshape(len(owners), -1).copy()
    theta[:, linear] = 0
    products = stack.products(theta, groups[owners], linear.tolist())
    theta[:, linear] = solution = solve(products[:, :-1, :-1], products[:, :-1, -1:], True, 1e-10)[..., 0]
    sums = squares(products) - np.vecdot(solution, products[:, :-1, -1])
    theta = box.clip(tidy(theta))
    sums[np.isnan(sums) | (bool(angles(stack.equation)) and _are_aliases(stack, theta))] = np.inf
    return theta.reshape(candidates.shape), sums.reshape(candidates.shape[:2])
