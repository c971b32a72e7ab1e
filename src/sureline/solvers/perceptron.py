"""The perceptron: its rule on whitened features, and the exact solver that settles what the rule cannot.

The widest margin, or the rows which prove that there is none, come from one non-negative least-squares problem: the
point nearest the origin in the convex hull of the signed rows t (1, x). If that is the origin itself, the rows that
make it up are the proof; if not, it points along the normal of the widest margin (Lawson and Hanson's least-distance
programming). Where there is no margin and at most two features, a rotational sweep finds the line of fewest errors.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy.linalg import qr, solve_triangular

from sureline.arrays import AnyArray, Indices, Mask, Matrix, Vector
from sureline.design.block import Block, joined, lowest_rows, rows_below
from sureline.solvers.solution import NotConvergedError
from sureline.table.rows import Rows


@dataclass(frozen=True)
class Epoch:
    """The rule's state, in whitened coordinates."""

    weights: Vector
    lag: Vector  # each update times the rows seen before it, which gives the running average
    rows_seen: int = 0
    mistakes: int = 0  # in this epoch

    @property
    def average(self) -> Vector:
        return self.weights - self.lag / self.rows_seen


def epochs(rows: Rows[Block], whitening: Matrix, compiled: bool) -> Iterator[Epoch]:
    """Visit the rows in their order, again and again, until an epoch has no mistake."""
    state = Epoch(np.zeros(whitening.shape[1]), np.zeros(whitening.shape[1]))
    while True:
        state = rows.fold(partial(_visit, whitening=whitening, compiled=compiled), replace(state, mistakes=0))
        yield state
        if state.mistakes == 0:
            return


def _visit(state: Epoch, block: Block, whitening: Matrix, compiled: bool) -> Epoch:
    weights, lag = state.weights.copy(), state.lag.copy()
    seen, mistakes = state.rows_seen, state.mistakes
    rule = compiled_rule() if compiled else apply_rule
    for chunk in block.chunks(2 * max(whitening.shape)):
        signed = chunk.matvec(whitening)
        signed *= (chunk.sign * chunk.weight)[:, None]
        mistakes += rule(signed, weights, lag, seen)
        seen += len(chunk)
    return Epoch(weights, lag, seen, mistakes)


def apply_rule(signed: Matrix, weights: Vector, lag: Vector, seen: int) -> int:
    """On a mistake, t (w . x) <= 0, add t x to w. Updates in place and counts the mistakes."""
    mistakes = row = 0
    while row < len(signed):
        wrong = signed[row : row + 64] @ weights <= 0  # look ahead, to pass quickly over the right rows
        ahead = int(wrong.argmax())
        if wrong[ahead]:
            weights += signed[row + ahead]
            lag += (seen + row + ahead) * signed[row + ahead]
            mistakes += 1
        row += ahead + 1 if wrong[ahead] else 64
    return mistakes


@cache
def compiled_rule() -> Callable[[Matrix, Vector, Vector, int], int]:
    from sureline.jit import jit  # which loads numba

    return jit("reassoc", "contract")(_row_by_row)


def _row_by_row(signed: Matrix, weights: Vector, lag: Vector, seen: int) -> int:
    mistakes = 0
    for row in range(len(signed)):
        margin = 0.0
        for j in range(len(weights)):
            margin += signed[row, j] * weights[j]
        if margin <= 0:
            mistakes += 1
            for j in range(len(weights)):
                weights[j] += signed[row, j]
                lag[j] += (seen + row) * signed[row, j]
    return mistakes


def count_errors(rows: Rows[Block], lines: list[Vector]) -> Vector:
    """For each line, the weight of the rows that it misclassifies."""
    return rows.sum(
        lambda block: np.array([block.weight @ ((block.matvec(line) > 0) != (block.sign > 0)) for line in lines])
    )


SAME_ANGLE = 1e-9  # rows whose bearings differ by less are in line, but for rounding


def fewest_errors(block: Block, slots: Indices) -> Vector:
    """The line, in one or two slots, that misclassifies the least weight.

    Any line can slide, with no more errors, until it touches a row that it gets right. So it is enough to turn a line
    about rows of one class, at n log n for each. The rows are sorted first, so their order changes nothing.
    """
    values = np.c_[block.dense(slots), np.zeros((len(block), 2 - len(slots)))]
    quartiles = np.array([np.quantile(np.unique(each), [0.25, 0.75]) for each in values.T]).T
    origin, unit = quartiles[0], np.where(np.ptp(quartiles, axis=0) > 0, np.ptp(quartiles, axis=0), 1)
    points, place = np.unique((((values - origin) / unit) @ [1, 1j]).round(12), return_inverse=True)
    gains: AnyArray = np.bincount(place, block.sign * block.weight)  # from calling a point positive
    side = 1 if np.sum(gains > 0) <= np.sum(gains < 0) else -1  # the class with fewer points to turn about
    gains, tie = side * gains, 1e-12 * np.abs(gains).sum()
    pivots = points[_promising(points, gains, tie)]
    found = [_turned(points, gains, each) for each in np.split(pivots, range(0, len(pivots), 16)[1:])]
    gain, room, normal = map(np.concatenate, zip(*found, strict=True))
    line = np.zeros(block.design.n_slots)
    if gain.max(initial=0) <= max(gains.sum(), 0) + tie:  # no line beats calling every row one class
        line[0] = side if gains.sum() > 0 else -side
        return line
    best = np.where(gain >= gain.max() - tie, room.round(9), -1).argmax()
    heights = ((points - pivots[best]) / normal[best]).real
    cut = (pivots[best] / normal[best]).real + heights[heights < 0].max() / 2  # half way to the next row
    slopes = np.array([normal[best].real, normal[best].imag]) / unit
    line[0], line[slots] = -cut - slopes @ origin, slopes[: len(slots)]
    return side * line


def _promising(points: AnyArray, gains: Vector, tie: float) -> Mask:
    """The points that a best line may touch and gain from, by branch and bound on the direction of its normal.

    As the normal turns within a wedge, each point's height stays within a range. That bounds what a cut at any height
    can gain. Wedges that can match the best cut so far are halved, until turning about the points left is cheaper.
    """
    plane = np.array([points.real, points.imag])
    plane -= np.median(plane, axis=1, keepdims=True)
    whitening = np.linalg.inv(np.linalg.cholesky(np.cov(plane.clip(-5, 5), ddof=0) + 1e-6 * np.eye(2)))
    points, n = [1, 1j] @ whitening @ plane, len(points)  # the bounds are tightest on a round cloud
    radius, wins, losses = np.abs(points), gains.clip(min=0), gains.clip(max=0)

    def bins(heights: Vector) -> Indices:
        return np.asarray(n / 2 * (1 + heights / (1 + np.abs(heights))), dtype=np.intp)

    def gains_by_cut(wins_up_to: Indices, losses_up_to: Indices) -> Vector:
        """For a cut in each bin. A point counts for the cuts below the bin that is given for it."""
        by_bin = np.bincount(wins_up_to, wins, n + 2) + np.bincount(losses_up_to, losses, n + 2)
        return np.asarray(gains.sum() - by_bin.cumsum())

    best, promising, angles = max(gains.sum(), 0), gains > 0, [0, np.pi]
    # Half a wedge's width, down to about that of a bin. Along one feature there is nothing to turn.
    for half in np.pi / 2 ** np.arange(1, np.log2(n)) if plane[1].any() else [0]:
        if len(angles) * (1 + 1000 / n) >= promising.sum():  # what the wedges cost, in turns about a point
            break
        touched, kept = np.zeros(n, dtype=bool), []
        for angle in angles:
            turned = points * np.exp(-1j * angle)
            swing = np.abs(turned.imag) * half + radius * half**2 / 2
            low, middle, high = bins(turned.real - swing), bins(turned.real), bins(turned.real + swing)
            best = max(best, gains_by_cut(middle, middle + 1).max())  # the points in the cut's own bin count against it
            hopeful_below = np.r_[0, np.cumsum(gains_by_cut(high + 1, low) >= best - n * tie)]
            if hopeful_below[-1]:
                touched |= hopeful_below[high + 1] > hopeful_below[low]
                kept += [angle - half / 2, angle + half / 2]
        angles, promising = kept, promising & touched
    return promising


def _turned(points: AnyArray, gains: Vector, pivots: AnyArray) -> tuple[Vector, Vector, AnyArray]:
    """For each pivot: the most that one side of a line through it can gain, the angle to spare, and that side's normal.

    Points and directions are complex numbers.
    """
    bearings = np.angle(points - pivots[:, None])
    is_below = bearings < 0
    bearings += np.pi * is_below
    # The line starts along the first axis. As it turns past a point, one above leaves its left and one below joins it.
    own = gains[np.searchsorted(points, pivots)][:, None]
    others = np.where(points == pivots[:, None], 0, gains)
    order = bearings.argsort(axis=1)
    passed = np.take_along_axis(np.where(is_below, others, -others), order, axis=1).cumsum(axis=1)
    left = (others * ~is_below).sum(axis=1, keepdims=True) + passed
    right = gains.sum() - own - left
    bearings = np.take_along_axis(bearings, order, axis=1)
    room = np.diff(bearings, append=bearings[:, :1] + np.pi)
    gain = np.where(room > SAME_ANGLE, own + np.maximum(left, right), -np.inf)
    at = np.arange(len(pivots)), gain.argmax(axis=1)
    normal = np.where(left[at] >= right[at], 1j, -1j) * np.exp(1j * (bearings[at] + room[at] / 2))
    return gain[at], room[at], normal


MAX_ROUNDS = 500
TOUCHING = 1e-13  # hulls nearer than this, in standard deviations, are not told apart by float64


@dataclass(frozen=True)
class Separability:
    line: Vector | None  # by slot; every row is strictly on its own side
    witness: Indices  # where there is no such line, the positions of the rows that prove it


def settle(rows: Rows[Block], whitening: Matrix, hint: Vector, sample: Block) -> Separability:
    """Find any separating line, or a witness."""
    size = 4 * whitening.shape[1] + 50
    working = lowest_rows(rows, partial(signed_scores, line=hint), size).block
    # Rows from all over the table usually overlap at once, if the classes overlap at all.
    working = _extended(working, sample.take(slice(None, None, len(sample) // size + 1)))
    for _ in range(MAX_ROUNDS):
        signed = working.matvec(whitening) * working.sign[:, None]
        shares, distance = _nearest_point(signed / np.linalg.norm(signed, axis=1, keepdims=True))
        support = np.flatnonzero(shares > 1e-13)
        line = whitening @ _shortest_solution(signed[support], np.linalg.norm(signed[support], axis=1))
        if distance <= TOUCHING or not signed_scores(working, line).min() > 0:
            if distance > 1e4 * TOUCHING:
                raise NotConvergedError
            return Separability(None, np.sort(working.batch.position_array()[support]))
        wrong = rows_below(rows, partial(signed_scores, line=line), 0.1, working, size)
        if len(wrong) == 0:
            return Separability(line, np.empty(0, dtype=np.intp))
        working = joined(working, wrong)
    raise NotConvergedError


def widest_margin(rows: Rows[Block], slots: Indices, units: Vector, line: Vector) -> Vector:
    """From a separating `line`, the one of widest margin when slot values are multiplied by `units`.

    Its nearest rows score +1 and -1.
    """
    size = 4 * len(slots) + 50
    working = lowest_rows(rows, partial(signed_scores, line=line), size).block
    for wanted in (1, -1):
        key = partial(_scores_of_class, line=line, wanted=wanted)
        working = _extended(working, lowest_rows(rows, key, 1).block)
    for _ in range(MAX_ROUNDS):
        line = _widest_on(working, slots, units, line)
        inside = rows_below(rows, partial(signed_scores, line=line), 1 - 1e-9, working, size)
        if len(inside) == 0:
            return line
        working = joined(working, inside)
    raise NotConvergedError


def signed_scores(block: Block, line: Vector) -> Vector:
    return np.asarray(block.sign * block.matvec(line))


def _widest_on(block: Block, slots: Indices, units: Vector, line: Vector) -> Vector:
    """A column in units far larger than the margin adds almost nothing to the norm, and ruins the conditioning.

    So such units are capped, at a size that changes the margin by under 1e-8, and the cap rises with the margin.
    """
    cap = 0.0
    while True:
        previous, cap = cap, 1e4 * float(np.linalg.norm(line[slots]) / np.linalg.norm(line[slots] / units))
        if previous >= min(cap / 2, units.max()):
            return line
        line = _widest_in_units(block, slots, np.minimum(units, cap), line)


def _widest_in_units(block: Block, slots: Indices, units: Vector, line: Vector) -> Vector:
    values, sign = block.dense(slots), block.sign
    nearest = values[np.abs(block.matvec(line)).argmin()]
    points = (values - nearest) * units
    radius = np.abs(points).max()
    # The intercept is free. Giving it so large a unit makes its cost vanish beside that of the slopes.
    signed = np.c_[np.full(len(points), 1e4), points / radius] * sign[:, None]
    support = np.flatnonzero(_nearest_point(signed)[0])
    # The support's own equations, solved afresh, are far more accurate than the nearest point itself.
    first, others = support[0], support[1:]
    slopes = _shortest_solution((values[others] - values[first]) * units, sign[others] - sign[first]) * units
    widest = np.zeros(len(line))
    widest[0], widest[slots] = sign[first] - values[first] @ slopes, slopes
    if not signed_scores(block, widest).min() > 1 - 1e-4:
        raise NotConvergedError
    return widest


def _nearest_point(points: Matrix) -> tuple[Vector, float]:
    """Each point's share in the hull's nearest point to the origin, and how far away that is."""
    from scipy.optimize import nnls  # slow to import

    # Householder steps lose the small coordinates unless the large ones come first.
    system = np.vstack([points.T, np.full(len(points), 1.0)])
    goal = np.r_[np.zeros(points.shape[1]), 1.0]
    order = np.argsort(-np.abs(system).max(axis=1), kind="stable")
    try:
        shares, distance = nnls(system[order], goal[order], maxiter=50 * len(points))
    except RuntimeError as error:
        raise NotConvergedError from error
    return shares, distance


def _shortest_solution(equations: Matrix, values: Vector) -> Vector:
    """The x of least length with equations @ x = values, accurate even if its entries differ vastly in size."""
    order = np.argsort(-np.abs(equations).max(axis=0, initial=0), kind="stable")
    q, r, pivots = qr(equations.T[order], mode="economic", pivoting=True)
    rank = np.count_nonzero(r.diagonal())
    solution = np.empty(len(order))
    solution[order] = q[:, :rank] @ solve_triangular(r[:rank, :rank], values[pivots[:rank]], trans="T")
    return solution


def _scores_of_class(block: Block, line: Vector, wanted: int) -> Vector:
    return np.where(block.sign == wanted, signed_scores(block, line), np.inf)


def _extended(block: Block, more: Block) -> Block:
    return joined(block, more.take(~np.isin(more.batch.position_array(), block.batch.position_array())))
