"""Whether the estimate is infinite, decided by linear programs on a growing set of rows.

It is if some direction moves a row's score the way that it can escape, and moves none any other way. For two classes,
that is a plane which separates them (Albert and Anderson 1984). The linear program is that of Konis (2007).
"""

import operator
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from sureline.arrays import AnyArray, Indices, Mask, Matrix, Vector
from sureline.design.block import Block, joined, lowest_rows, rows_below
from sureline.design.jacobians import flat_rmatvec
from sureline.design.units import by_key, is_spanned
from sureline.families import Family
from sureline.families.several import own_places
from sureline.linalg.factor import Factor
from sureline.policy import POLICY
from sureline.solvers.factorise import row_triangle
from sureline.solvers.solution import NotConvergedError
from sureline.table.rows import Rows

Kind = Literal["none", "quasi", "complete"]

# Margins are those of unit-length rows along a direction in the unit box. Rows this close to the plane lie on it.
ON_THE_PLANE = 1e-10
BOX = 1e3  # the programs are solved this much enlarged, to get below HiGHS's tolerance
MAX_ROUNDS = 500
MOST_TO_TRY_WITHOUT = 12


@dataclass(frozen=True)
class Separation:
    kind: Kind
    direction: Vector  # by slot; its plane has no row on the wrong side
    one_sided: Indices  # slots that do it alone: levels of one class, and numbers with a threshold
    start: Vector | None = None  # where the other slots are known to be nearly fitted


def find_separation(rows: Rows[Block], sample: Block, slots: Indices, hint: Vector) -> Separation:
    """`slots` are the free ones, and `hint` is where Newton's method was heading."""
    alone, free = one_sided(rows, sample, slots), sample.layout.free(slots)
    is_costly = sample.design.eliminated or len(free) >= POLICY.costly_separation_terms
    if is_costly and (alone >= sample.design.n_dense).any():  # the programs would take levels x levels
        return Separation("quasi", np.zeros(len(hint)), alone)
    hardest = lowest_rows(rows, partial(margins, direction=hint), 4 * len(slots) + 100)
    if hardest.keys[0] > ON_THE_PLANE * np.abs(hint).max():
        return Separation("complete", hint, alone)
    search = _Search(rows, _frame(rows, sample, slots), hardest.block)
    direction = np.zeros(len(hint))
    # Among several classes, the levels that lack one are named, and no other cause is.
    if len(alone) == 0 or (len(free) < POLICY.separation_terms and not sample.family.several_scores):
        # Summed over all rows: summed over the working set, it would miss a few separated rows among many.
        total = rows.sum(total_inequality) @ search.frame
        direction = search.until_all_rows_hold(partial(_furthest_direction, total=total))
        widest = rows.reduce(lambda block: float(gains(block, direction).max(initial=0)), max)
        if len(alone) == 0 and widest <= 1e-6:
            return Separation("none", direction, alone)
    strict = search.until_all_rows_hold(_widest_direction)
    if strict.any() and separates_completely(rows, strict):
        return Separation("complete", strict, alone)
    return Separation("quasi", direction, alone)


def separates_completely(rows: Rows[Block], direction: Vector) -> bool:
    return bool(lowest_rows(rows, partial(margins, direction=direction), 1).keys[0] > 0)


def needed_terms(rows: Rows[Block], free: Indices, direction: Vector) -> list[str]:
    """A few terms that separate the classes completely, as `direction` does with all of them."""
    hardest = lowest_rows(rows, partial(margins, direction=direction), 4 * len(free) + 100).block
    design, layout, identity = hardest.design, hardest.layout, np.eye(len(direction))
    owners = np.array([design.owners[slot].name if slot else None for slot in free.tolist()])
    search = _Search(rows, identity, hardest)

    def suffice(names: list[str]) -> bool:
        search.frame = identity[:, layout.free(free[[owner is None or owner in names for owner in owners]])]
        try:
            return bool(search.until_all_rows_hold(_widest_direction).any())
        except NotConvergedError:
            return False

    ranked = list(dict.fromkeys(filter(None, owners[np.argsort(-np.abs(layout.matrix(direction)[free]).max(axis=1))])))
    # Programs of hundreds of terms take seconds, and so long a list would help nobody.
    most = len(ranked) if len(free) < POLICY.separation_terms else min(len(ranked), MOST_TO_TRY_WITHOUT + 1)
    count = bisect_left(range(most), True, lo=1, key=lambda count: suffice(ranked[:count]))
    needed = ranked[:count] if count < most else ranked
    for name in needed[-2::-1] if len(needed) <= MOST_TO_TRY_WITHOUT else ():
        if suffice(fewer := [other for other in needed if other != name]):
            needed = fewer
    return [term.name for term in design.terms if term.name in needed]


Program = Callable[[Matrix], tuple[Vector, float]]


@dataclass
class _Search:
    rows: Rows[Block]
    frame: Matrix  # slots x coordinates of the programs
    working: Block

    def until_all_rows_hold(self, program: Program) -> Vector:
        """Solve on the working rows; add the rows that fall short of the margin it claims; repeat."""
        for _ in range(MAX_ROUNDS):
            block = self.working
            coordinates, claimed = program(gains(block, self.frame).reshape(-1, self.frame.shape[1]))
            direction = self.frame @ coordinates
            if not direction.any():
                return direction
            floor = claimed / 2 if claimed > 0 else -ON_THE_PLANE
            most = 2 * self.frame.shape[1] // block.layout.copies + 100
            short = rows_below(self.rows, partial(margins, direction=direction), floor, block, most)
            if len(short) == 0:
                return direction
            self.working = joined(block, short)
        raise NotConvergedError


def _furthest_direction(signed: Matrix, total: Vector) -> tuple[Vector, float]:
    """No row on the wrong side, and the sum of all margins as large as the box allows."""
    size = np.abs(total).max()
    if size == 0:
        return total, 0.0
    return _solve(-total / size, -signed), 0.0


def _widest_direction(signed: Matrix) -> tuple[Vector, float]:
    n, p = signed.shape
    found = _solve(np.r_[np.zeros(p), -1], np.c_[-signed, np.ones(n)])
    return (found[:p], float(found[p])) if found[p] > ON_THE_PLANE / 50 else (np.zeros(p), 0.0)


def _solve(cost: Vector, rows: Matrix) -> Vector:
    """The x in the unit box of least cost, with rows @ x <= 0."""
    from scipy.optimize import linprog  # slow to import, and overlapping classes seldom come here

    for tolerance in (1e-9, 1e-7, 1e-5):  # nearly collinear terms leave ties that only the last can settle
        options = {"primal_feasibility_tolerance": tolerance, "dual_feasibility_tolerance": tolerance}
        options["presolve"] = tolerance > 1e-9  # it seldom finds anything in dense rows, and takes half the time
        result = linprog(cost, A_ub=rows, b_ub=np.zeros(len(rows)), bounds=(-BOX, BOX), options=options)
        if result.status == 0:
            return np.asarray(result.x / BOX)
    raise NotConvergedError


def _frame(rows: Rows[Block], sample: Block, free: Indices) -> Matrix:
    """The terms themselves, or if they are nearly collinear, coordinates in which they are not."""
    n_slots, layout = sample.design.n_slots, sample.layout
    frame = np.eye(layout.size)[:, layout.free(free)]
    if len(free) < POLICY.separation_terms:
        triangle = row_triangle(rows, free, lambda block: row_norms(block) ** -2.0)
        factor = Factor(free, triangle, n_slots)
        if len(triangle) == len(free) and 1e6 < factor.inflation < np.inf:
            return layout.in_each_copy(lambda terms: factor.root @ terms[free] * factor.norms.max(), frame)
    return frame


# Each row as inequalities on a direction of the coefficients: along one that meets them all, no loss ever rises.


def row_norms(block: Block) -> Vector:
    """Rows count by direction alone, so that one far-off row cannot dwarf the others."""
    squares: Vector = np.einsum("ij,ij->j", block.standard, block.standard)
    return np.sqrt(squares + len(block.design.coded))


def gains(block: Block, direction: AnyArray) -> AnyArray:
    """Inequalities x rows, and x directions if there are several."""
    n, m = len(block), block.layout.n_scores
    moves = np.zeros((m + 1, n, *direction.shape[1:]))
    moves[1:] = block.moves(direction).reshape(n, m, *direction.shape[1:]).swapaxes(0, 1)
    by_place = moves.reshape(-1, *direction.shape[1:])
    own, rival = (by_place.take(own_places(each), axis=0) for each in block.family.rivals(block.y, m))
    return np.asarray((own - rival) / row_norms(block).reshape(n, *[1] * (direction.ndim - 1)))


def margins(block: Block, direction: Vector) -> Vector:
    """By row, the least of its inequalities. None may be negative."""
    return np.asarray(gains(block, direction).min(axis=0))


def total_inequality(block: Block) -> Vector:
    """The sum of all the inequalities."""
    n, m = len(block), block.layout.n_scores
    own, rival = (
        np.bincount(own_places(each).ravel(), minlength=(m + 1) * n) for each in block.family.rivals(block.y, m)
    )
    return flat_rmatvec(block, ((own - rival).reshape(m + 1, n)[1:] / row_norms(block)).T)


# Separation that one slot makes alone, which a light pass finds: a pure level, or a number with a threshold.


def lacking_sides(rows: Rows[Block], family: Family) -> Mask:
    """Sides x slots: where one's absence from a level lets all the level's rows escape."""
    return family.lacking(rows.reduce(_levels_by_side, operator.or_))


def one_sided(rows: Rows[Block], sample: Block, free: Indices) -> Indices:
    design = sample.design
    if sample.family.several_scores:
        return np.flatnonzero(lacking_sides(rows, sample.family).any(axis=0))
    (low0, high0), (low1, high1) = rows.reduce(_ranges_by_side, _widen)
    found = np.zeros(design.n_slots, dtype=bool)
    if design.intercept:  # a threshold anywhere will do
        found[free] = ((high0 <= low1) | (high1 <= low0))[free]
    else:
        found[free] = (((high0 <= 0) & (low1 >= 0)) | ((high1 <= 0) & (low0 >= 0)))[free]
    levels = np.r_[design.n_dense : design.n_straight, design.n_narrow : design.n_slots]
    found[levels] = (high0 != high1)[levels]  # reference levels too
    found[0] = False
    return np.flatnonzero(found)


def _ranges_by_side(block: Block) -> Matrix:
    """For each side, the least and greatest of each dense slot, and which levels occur."""
    n_dense = block.design.n_dense
    ranges = np.zeros((2, 2, block.design.n_slots))
    ranges[:, 1] = _levels_by_side(block)
    for k, rows in enumerate(block.sides):
        values = block.standard[:n_dense].compress(rows, axis=1)
        ranges[k, :, :n_dense] = values.min(axis=1, initial=np.inf), values.max(axis=1, initial=-np.inf)
    return ranges


def _levels_by_side(block: Block) -> Mask:
    """Of the cells whose score the model can move alone."""
    design, sides = block.design, block.sides
    occurs, terms = np.zeros((len(sides), design.n_slots), dtype=bool), by_key(design.coded)
    for (powers, names), term in terms.items():
        if not powers and is_spanned((powers, names), terms, intercept=True):
            cells = block.cells(term) + design.slots[term].start
            for k, rows in enumerate(sides):
                occurs[k, cells[rows]] = True
    return occurs


def _widen(a: Matrix, b: Matrix) -> Matrix:
    return np.stack([np.minimum(a[:, 0], b[:, 0]), np.maximum(a[:, 1], b[:, 1])], axis=1)
