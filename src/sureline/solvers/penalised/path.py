"""The penalties that are tried, and the choice among them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.solvers.penalised.losses import Point
from sureline.solvers.penalised.newton import FoldFits

LENGTH = 100
TALL_DEPTH, WIDE_DEPTH = 1e-4, 1e-2  # the last penalty over the first, as in glmnet
MOST_REMEMBERED = 2000


@dataclass
class History:
    """What was met on the way. Of each fit of all the rows it keeps only the largest standardised coefficients."""

    standardise: Callable[[Vector], Vector]
    without_terms: list[Point]
    alphas: list[float] = field(default_factory=list)
    held_out: list[list[float]] = field(default_factory=list)  # each fold's loss
    n_kept: list[int] = field(default_factory=list)
    largest: list[tuple[Indices, Vector]] = field(default_factory=list)
    chosen: int = 0

    def add(self, alpha: float, points: list[Point]) -> None:
        count, largest = self._largest(points[-1])
        self.alphas.append(alpha)
        self.held_out.append([point.held_out for point in points[:-1]])
        self.n_kept.append(count)
        self.largest.append(largest)

    def correct(self, point: Point) -> None:
        """With the exact fit at the chosen penalty."""
        self.n_kept[self.chosen], self.largest[self.chosen] = self._largest(point)

    def _largest(self, point: Point) -> tuple[int, tuple[Indices, Vector]]:
        values = self.standardise(point.coef)
        kept = largest = np.flatnonzero(values != 0)
        if len(kept) > MOST_REMEMBERED:
            largest = kept[np.argpartition(-np.abs(values[kept]), MOST_REMEMBERED)[:MOST_REMEMBERED]]
        return len(kept), (largest, values[largest])

    def traces(self, places: Indices) -> Matrix:
        """Places x penalties."""
        return np.array([(kept == places[:, None]) @ values for kept, values in self.largest]).T


def follow(fits: FoldFits, history: History, alpha: float, max_gradient: float, steps: int) -> Point:
    """One penalty. Coming down to it in steps keeps the working set small."""
    if fits.l1 and (first := max_gradient / fits.l1) > alpha:
        for heavier in np.geomspace(first, max(alpha, 1e-6 * first), steps + 1)[:-1].tolist():
            fits.advance(heavier)
            history.add(heavier, fits.points)
    point = fits.finish(alpha, fits.points[-1].coef)
    history.chosen = len(history.alphas)
    history.add(alpha, fits.points)
    return point


def tune(fits: FoldFits, history: History, max_gradient: float, curvature: float, wide: bool) -> Point:
    """`max_gradient` is the largest standardised gradient with no term kept, and `curvature` the constant's."""
    first, last = _ends(fits, max_gradient, curvature, WIDE_DEPTH if wide else TALL_DEPTH)
    best, least, gain = fits.points, math.inf, 0.0
    for step in range(2 * LENGTH):
        # With little noise the best penalty lies beyond the usual end, so the path goes on while the error falls.
        if step >= LENGTH and not gain > 1e-3 * abs(least):
            break
        fits.advance(first * (last / first) ** (step / (LENGTH - 1)))
        history.add(fits.alphas[-1], fits.points)
        gain = least - sum(history.held_out[-1])
        if gain > 0:
            best, least = list(fits.points), sum(history.held_out[-1])
    history.chosen = _choose(fits, history, best)
    # The first penalty leaves the whole fit no term, though some folds may have one. So the null model competes too.
    nothing = [point.held_out for point in history.without_terms[:-1]]
    if history.n_kept[0] == 0 and (history.chosen == 0 or sum(nothing) <= sum(history.held_out[history.chosen])):
        history.chosen, history.held_out[0], best = 0, nothing, history.without_terms
    point = fits.finish(history.alphas[history.chosen], best[-1].coef)
    history.correct(point)
    return point


def _choose(fits: FoldFits, history: History, near: list[Point]) -> int:
    """The errors on the path are approximate. Every one that might be the least is made exact."""
    errors, uncertainty = np.sum(history.held_out, axis=1), 0.0
    is_approximate = np.ones(len(errors), dtype=bool)
    while True:
        # Rounding must not choose, since it depends on the order of the rows. The heavier penalty wins a tie.
        chosen = int(np.argmax(errors <= errors.min() + 1e-9 * abs(errors.min())))
        distance = np.abs(np.arange(len(errors)) - chosen)
        candidates = np.flatnonzero(is_approximate & ((distance <= 1) | (errors < errors[chosen] + uncertainty)))
        if len(candidates) == 0:
            return chosen
        step = int(candidates[distance[candidates].argmin()])
        near = fits.refine(history.alphas[step], near)
        history.held_out[step] = [point.held_out for point in near[:-1]]
        exact = sum(history.held_out[step])
        uncertainty = (
            max(uncertainty, 2 * abs(exact - errors[step])) if math.isfinite(exact + errors[step]) else uncertainty
        )
        errors[step], is_approximate[step] = exact, False


def _ends(fits: FoldFits, max_gradient: float, curvature: float, depth: float) -> tuple[float, float]:
    """From where the penalty leaves nothing, to where both its parts are light."""
    ends = []
    if fits.l1:
        first = max(max_gradient, fits.rounding) / fits.l1
        ends.append((first, depth * first))
    if fits.l2:
        # No direction has more curvature than all the standardised terms together.
        ends.append((100 * curvature * int(fits.free.sum()) / fits.l2, depth * curvature / fits.l2))
    first, last = np.min(ends, axis=0).tolist()
    return first, last
