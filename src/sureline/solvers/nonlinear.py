"""Nonlinear least squares for many small problems at once: the groups of a screen, trial starts, or ends of intervals.

The method is Levenberg-Marquardt (Marquardt 1963), within bounds. A poor step is followed by an exact solution for the
parameters that enter linearly, which is variable projection (Golub and Pereyra 1973) in Kaufman's (1975) form. All
that it needs of the rows are the *products* [J r]' W [J r], of the Jacobian and the residuals.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sureline.arrays import AnyArray, Indices, Mask, Matrix, Vector
from sureline.design.block import Block
from sureline.formula.tree import Node, at_limits, column, differentiate

# From problems x parameters, and the group whose rows each problem fits, to problems x products.
Evaluate = Callable[[Matrix, Indices], AnyArray]

CELLS = 16_384  # rows x problems, so that the arithmetic stays in the cache
RIDGE = 1e-13  # beside a diagonal of ones, which keeps every matrix regular
UNSEEN = 1e-8  # a share of the sum of squares that its rounding may hide
ROUNDING = 1e-13  # and one that it usually does
NEGLIGIBLE = 1e-5  # a gain, as a share of one row's squared error
FENCE = 1e30
VAST = 1e140  # times its size: a parameter has run off, and only overflow will stop it
MOST_STEPS = 400


@dataclass(frozen=True)
class Stack:
    """Rows sorted by group and cut into segments of one length. A group's last is filled up with weightless rows."""

    equation: Node
    parameters: Sequence[Node]
    columns: dict[str, Matrix]  # segments x rows, as are the next two
    y: Matrix
    roots: Matrix | None  # of the weights
    counts: Indices  # of each group's rows
    places: Sequence[Any]  # of each parameter among a problem's: one number, or segments x rows

    @classmethod
    def of(
        cls, equation: Node, parameters: Sequence[Node], block: Block, groups: Any, n_groups: int, places: Sequence[Any]
    ) -> "Stack":
        """`groups` has each row's, or is None for one segment of all the rows."""
        y, roots = block.y, np.sqrt(block.weight) if block.is_weighted else None
        counts = np.array([len(y)])
        rows: Any = None
        if groups is not None:
            counts = np.bincount(groups, minlength=n_groups)
            length = min(-(-len(y) // max(int(np.count_nonzero(counts)), 1)), CELLS) or 1
            owners, within = _runs(-(-counts // length) * length)
            rows = (np.cumsum(counts) - counts)[owners] + np.minimum(within, counts[owners] - 1)
            order = np.argsort(groups.astype(np.min_scalar_type(n_groups)), kind="stable")  # a radix sort, if narrow
            rows = order[rows].reshape(-1, length)
            roots = (within < counts[owners]).reshape(rows.shape) * (1.0 if roots is None else roots[rows])
        elif roots is not None:
            roots = roots[None]
        columns = {name: block.values(column(name))[rows] for name in block.design.numbers}
        places = [each if isinstance(each, int) else each[rows] for each in places]
        return cls(equation, parameters, columns, y[rows], roots, counts, places)

    @property
    def n_segments(self) -> Indices:
        return np.asarray(-(-self.counts // max(self.y.shape[1], 1)))

    def products(self, theta: Matrix, groups: Indices, only: Sequence[int] | None = None) -> AnyArray:
        """It is an `Evaluate`. With `only`, J has the columns of just those parameters."""
        if len(self.y) == len(self.counts) and self.counts.all():
            return self._of_segments(theta, groups, only)
        sizes = self.n_segments
        problems, within = _runs(sizes[groups])
        each = self._of_segments(theta[problems], (np.cumsum(sizes) - sizes)[groups][problems] + within, only)
        total = np.zeros((len(theta), *each.shape[1:]))
        np.add.at(total, problems, each)
        return total

    def _of_segments(self, theta: Matrix, segments: Indices, only: Sequence[int] | None) -> AnyArray:
        step = max(CELLS // max(self.y.shape[1], 1), 1)
        if len(theta) > step:
            pieces = (slice(k, k + step) for k in range(0, len(theta), step))
            return np.concatenate([self._of_segments(theta[each], segments[each], only) for each in pieces])
        rows = segments if len(self.y) > 1 else slice(None)
        values = {name: each[rows] for name, each in self.columns.items()}
        own = {
            each.value: theta[:, at, None] if isinstance(at, int) else theta[np.arange(len(theta))[:, None], at[rows]]
            for each, at in zip(self.parameters, self.places, strict=True)
        }
        by = self.parameters if only is None else [self.parameters[k] for k in only]
        fitted, slopes = differentiate(self.equation, lambda n: (values if n.op == "column" else own)[n.value], by)  # type: ignore[index]
        matrix = np.zeros((len(theta), (theta.shape[1] if only is None else len(only)) + 1, self.y.shape[1]))
        for at, slope in zip(self.places if only is None else range(len(only)), slopes, strict=True):
            if isinstance(at, int):
                matrix[:, at] = slope
            else:
                matrix[np.arange(len(theta))[:, None], at[rows], np.arange(matrix.shape[2])] = slope
        np.subtract(self.y[rows], fitted, out=matrix[:, -1])
        if self.roots is not None:
            matrix *= self.roots[rows][:, None]
        products = _gram(matrix)
        if np.isnan(products).any():
            matrix[:, :-1] = at_limits(matrix[:, :-1])
            return _gram(matrix)
        return products


def _gram(matrix: AnyArray) -> AnyArray:
    """For a few long rows, their dot products are several times as fast as a product of matrices."""
    return np.asarray(np.vecdot(matrix[:, None], matrix[:, :, None]) if matrix.shape[2] > 1000 else matrix @ matrix.mT)


def _runs(lengths: Indices) -> tuple[Indices, Indices]:
    """For runs of these lengths, one after another: each item's run, and its place in that."""
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) - (np.cumsum(lengths) - lengths)[owners]


@dataclass(frozen=True)
class Box:
    """Where each problem's parameters may go. One whose two bounds are equal is held."""

    lower: Matrix
    upper: Matrix
    sizes: Matrix  # orders of magnitude
    is_linear: Mask  # by parameter
    is_positive: Mask  # these move by factors

    def __getitem__(self, problems: Any) -> "Box":
        return Box(self.lower[problems], self.upper[problems], self.sizes[problems], self.is_linear, self.is_positive)

    def sized(self, sizes: Matrix) -> "Box":
        """A positive parameter that runs off is stopped far short of overflowing."""
        lower = np.where(self.is_positive, np.clip(sizes / FENCE, self.lower, self.upper), self.lower)
        upper = np.where(self.is_positive, np.clip(sizes * FENCE, self.lower, self.upper), self.upper)
        return replace(self, lower=lower, upper=upper, sizes=sizes)

    def units(self, theta: Matrix) -> Matrix:
        """What a long step is for each parameter."""
        return np.asarray(np.abs(theta) + self.sizes * ~self.is_positive)

    def holding(self, is_held: Mask, theta: Matrix) -> "Box":
        return replace(self, lower=np.where(is_held, theta, self.lower), upper=np.where(is_held, theta, self.upper))

    def clip(self, theta: Matrix) -> Matrix:
        return np.asarray(np.minimum(np.maximum(theta, self.lower), self.upper))

    def moved(self, theta: Matrix, step: Matrix) -> Matrix:
        factors = np.exp(np.minimum(np.maximum(step / theta, -3), 3))
        return self.clip(np.where(self.is_positive, theta * factors, theta + step))

    def free(self, theta: Matrix, products: AnyArray) -> Mask:
        """All but those that press against a bound."""
        return np.asarray(np.where(products[:, :-1, -1] > 0, theta < self.upper, theta > self.lower))


def solve(gram: AnyArray, right: AnyArray, is_free: Any, damping: Any = 0.0) -> AnyArray:
    """Each problem's normal equations in its free parameters, with Marquardt's damping."""
    diagonal = gram.diagonal(axis1=1, axis2=2)
    scales = np.where(is_free & (diagonal > 1e-300), diagonal**-0.5, 0)[..., None]
    scaled = gram * scales * scales.mT
    np.einsum("bii->bi", scaled)[:] = 1 + RIDGE + damping
    return np.asarray(np.linalg.solve(scaled, right * scales) * scales)


def eliminated(products: AnyArray, count: int, is_free: Any) -> AnyArray:
    """The products that are left once the first `count` parameters are at their best: their Schur complement."""
    cross = products[:, :count, count:]
    return np.asarray(products[:, count:, count:] - cross.mT @ solve(products[:, :count, :count], cross, is_free))


def squares(products: AnyArray) -> Vector:
    """Each sum of squares. It is infinite wherever the equation or a derivative has no finite value."""
    return np.where(np.isfinite(products.trace(axis1=1, axis2=2)), products[:, -1, -1], np.inf)


class Minima(NamedTuple):
    theta: Matrix
    products: AnyArray
    squares: Vector
    is_settled: Mask


def minimise(
    evaluate: Evaluate,
    theta: Matrix,
    groups: Indices,
    box: Box,
    tolerance: float,
    noise: float = 0.0,
    steps: int = MOST_STEPS,
    damping: float = 1e-6,
) -> Minima:
    """Until a step's *promise*, the fall that the linearised model predicts, is under `tolerance` of the squares.

    Some problems have their infimum at infinity. They stop once a long step gains less than the share `noise`.
    """
    theta = box.clip(theta)
    products = evaluate(theta, groups)
    found = Minima(theta, products, squares(products), np.zeros(len(theta), dtype=bool))
    active = np.flatnonzero(found.squares < np.inf)
    at, products, least, box = theta[active], products[active], found.squares[active], box[active]
    dampings, is_done, is_curved = np.full(len(at), damping), np.zeros(len(at), dtype=bool), ~box.is_linear
    last_promise = np.full(len(at), np.inf)
    old_least, old_promise = np.full((2, len(theta)), np.inf)  # as they were up to ten steps ago
    for count in range(steps + 1):
        gram, gradient = products[:, :-1, :-1], products[:, :-1, -1:]
        # Marquardt's damping alone would never hold back a parameter that has next to no effect.
        weights = is_curved * np.fmin(1 + 0.01 * least[:, None] / (gram.diagonal(0, 1, 2) * box.units(at) ** 2), 1e100)
        step = solve(gram, gradient, box.free(at, products), dampings[:, None] * weights)
        slope, bend, step = (step.mT @ gradient)[:, 0, 0], (step.mT @ gram @ step)[:, 0, 0], step[..., 0]
        promise, is_damped = 2 * slope - bend, (bend < 0.99 * slope) & (dampings > RIDGE)
        # Where rounding hides the gain, steps go on unchecked for as long as they shrink.
        is_unseen = promise < UNSEEN * least
        is_done |= ~(promise > tolerance * least) | (is_unseen & (promise >= last_promise)) | (dampings > 1e10)
        is_done |= least < 1e-32 * np.vecdot(gram.diagonal(0, 1, 2), at * at)  # the parameters' own rounding
        if count % 10 == 0:  # a crawl, or a cycle, that gains nothing
            is_done |= (old_least[active] - least < 30 * noise * least) & (promise > old_promise[active] / 2)
            old_least[active], old_promise[active] = least, promise
        if count == steps or is_done.any() or not len(at):
            found.theta[active], found.products[active], found.squares[active] = at, products, least
            found.is_settled[active] = is_done | is_unseen
            if count == steps or is_done.all():
                break
            kept = ~is_done
            active, at, products, least, box = active[kept], at[kept], products[kept], least[kept], box[kept]
            dampings, step, promise = dampings[kept], step[kept], promise[kept]
            is_unseen, is_damped = is_unseen[kept], is_damped[kept]
        trial = box.moved(at, step)
        tried = evaluate(trial, groups[active])
        sums = squares(tried)
        # Variable projection: where a step falls short, the linear parameters are solved for at its end.
        is_poor = (least - sums < 0.75 * promise) & ~is_unseen & (sums < np.inf)
        if box.is_linear.any() and len(poor := np.flatnonzero(is_poor)):
            is_free = box.is_linear & (box.lower < box.upper)[poor]
            trial[poor] += solve(tried[poor, :-1, :-1], tried[poor, :-1, -1:], is_free)[..., 0]
            tried[poor] = evaluate(trial[poor], groups[active[poor]])
            sums = squares(tried)
        gain = least - sums
        is_taken = gain > np.where(is_unseen, -UNSEEN * least, 0)
        is_done = is_taken & (gain < noise * least) & (np.abs(step) > 0.1 * box.units(at)).any(axis=1)
        is_good = gain > 0.5 * promise - ROUNDING * least
        dampings = dampings * np.where(is_taken, np.where(is_good, 0.1, 2), 10)
        dampings = np.maximum(dampings, np.where(is_taken, RIDGE, 1e-10))
        last_promise = np.where(is_taken & ~is_damped, promise, np.inf)
        at[is_taken], products[is_taken], least[is_taken] = trial[is_taken], tried[is_taken], sums[is_taken]
    return found


def profile(
    evaluate: Evaluate, theta: Matrix, box: Box, errors: Matrix, rise: float, noise: float
) -> tuple[AnyArray, Matrix]:
    """Where holding one parameter raises the least sum of squares by `rise` (Bates and Watts 1988, section 6.1).

    `theta` has each group's minimum, and `errors` the half-widths of Wald's intervals for its first few parameters.
    Gives groups x those x 2 ends, which are NaN where open; and each group's lowest point met.
    Every end is followed at once, by Newton's method on the root of the rise, kept inside a bracket.
    """
    groups, held, side = (each.ravel() for each in np.indices((*errors.shape, 2)))
    is_held, sign = held[:, None] == np.arange(theta.shape[1]), 2.0 * side - 1
    middle, is_log = theta[groups, held], box.is_positive[held]
    # Distances are in units of the parameter's size, or for a positive one of its logarithm.
    unit = box.units(theta)[groups, held]
    bound = np.where(side, box.upper[groups, held], box.lower[groups, held])
    to_bound = np.abs(np.where(is_log, np.log(np.maximum(bound, 0) / middle), (bound - middle) / unit))
    # The fence of `Box.sized` is not the user's bound, so an end that reaches it is open.
    bound[np.isinf(bound) | (is_log & (np.abs(np.log(bound / box.sizes[groups, held])) > np.log(FENCE) - 1))] = np.nan
    to_size = np.where(is_log, sign * np.log(box.sizes[groups, held] / middle), 0)
    furthest = np.minimum(to_bound, np.where(is_log, np.maximum(to_size + 20, 1), 1e4))
    remote = np.maximum(to_size, 0) + 4  # from here on, a profile that has levelled off is taken to be open
    distance = np.minimum(np.fmin(errors[groups, held] / unit, 0.5), furthest)
    inside, outside, tries_left = np.zeros(len(held)), np.full(len(held), np.inf), np.zeros(len(held))
    ends, active = np.full(len(held), np.nan), np.arange(len(held))
    # For each end: the last fit found inside the interval, and the last near it, from which the next one starts.
    last_inside, anchors = theta[groups], theta[groups]
    products = evaluate(theta, np.arange(len(theta)))
    lowest, least, at_minimum = theta.copy(), squares(products), squares(products)
    tangents = _tangents(products[groups], is_held, box[groups].free(anchors, products[groups]))[0]

    def value(far: Vector, k: Indices) -> Vector:
        return np.asarray(np.where(is_log[k], middle[k] * np.exp(sign[k] * far), middle[k] + sign[k] * far * unit[k]))

    for _round in range(90):
        k, far = active, distance[active]
        at, own = value(far, k), box[groups[k]].holding(is_held[k], value(far, k)[:, None])
        start, was = anchors[k], anchors[k, held[k]]
        moves = tangents[k] * np.where(is_log[k], was * np.log(at / was), at - was)[:, None]
        moves = np.where(box.is_linear | (np.abs(moves) < np.abs(start) + box.is_positive * np.abs(start)), moves, 0)
        found = minimise(evaluate, own.moved(start, moves), groups[k], own, 10 * noise, 10 * noise, 40)
        tangent, slope = _tangents(found.products, is_held[k], own.free(found.theta, found.products))
        root = np.sqrt(np.maximum(found.squares - at_minimum[groups[k]], 0) / rise)
        for j in np.flatnonzero(found.squares < least[groups[k]]).tolist():
            if found.squares[j] < least[group := groups[k[j]]]:
                least[group], lowest[group] = found.squares[j], found.theta[j]
        is_in, is_near = root < 1, root < 1.3
        anchors[k[is_near]], tangents[k[is_near]] = found.theta[is_near], tangent[is_near]
        last_inside[k[is_in]] = found.theta[is_in]
        # A point reached by a long leap may only have seemed outside, so after three inside it is tried again.
        tries_left[k] = np.where(is_in, tries_left[k] - 1, 3)
        inside[k] = low = np.where(is_in, far, inside[k])
        outside[k] = high = np.where(is_in, np.where(far < outside[k], outside[k], np.inf), far)
        climb = -2 * slope * sign[k] * np.where(is_log[k], at, unit[k]) / rise  # of root^2, by the distance
        newton = far + 2 * (1 - root) * root / climb
        is_usable = (newton > low) & (newton < high)
        otherwise = np.where(high < np.inf, np.where(tries_left[k] > 0, (low + high) / 2, high), np.inf)
        distance[k] = np.minimum(np.where(is_usable, newton, otherwise), np.minimum(3 * far + 1e-9, furthest[k]))
        is_met = (np.abs(root - 1) < 0.01) & (np.abs(newton - far) <= 0.02 * far)
        is_edge = ~is_in & (high - low <= 1e-7 * high)  # the rise jumps, or the equation has no value beyond
        is_remote = (far >= remote[k]) & np.isnan(bound[k])
        is_last = is_in & ((far >= furthest[k]) | (is_remote & (np.abs(climb) * far < 0.01 * (1 - root**2))))
        ends[k] = np.where(
            is_met, value(np.minimum(newton, furthest[k]), k), np.where(is_edge & ~is_remote, at, np.nan)
        )
        ends[k] = np.where(is_last & (far >= to_bound[k]), bound[k], ends[k])
        if len(active := k[~(is_met | is_edge | is_last)]):
            continue
        # Another end's search may have found a good fit beyond this end, in another valley. It goes on from there.
        met = last_inside.reshape(len(errors), -1, last_inside.shape[1])[groups, :, held] * sign[:, None]
        if not len(active := np.flatnonzero(met.max(axis=1) > sign * ends + 0.02 * np.abs(ends - middle))):
            break
        anchors[active] = last_inside[groups[active] * met.shape[1] + met[active].argmax(axis=1)]
        at = anchors[active, held[active]]
        far = np.abs(np.where(is_log[active], np.log(at / middle[active]), (at - middle[active]) / unit[active]))
        inside[active], outside[active], tangents[active] = far, np.inf, 0
        distance[active] = np.minimum(1.1 * far, furthest[active])
    ends[active] = value(outside[active], active)
    is_vast = (np.abs(last_inside) > VAST * box.sizes[groups]).any(axis=1)
    return np.where(np.isfinite(ends) & ~is_vast, ends, np.nan).reshape(*errors.shape, 2), lowest


def _tangents(products: AnyArray, is_held: Mask, is_free: Mask) -> tuple[Matrix, Vector]:
    """How the other parameters follow the held one, and minus half the slope of the sum of squares as they do."""
    gram = products[:, :-1, :-1]
    tangents: Matrix = is_held - solve(gram, gram @ is_held[..., None], is_free & ~is_held, 1e-9)[..., 0]
    return tangents, np.vecdot(tangents, products[:, :-1, -1])
