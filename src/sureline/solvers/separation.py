"""Whether the estimate is infinite, decided by linear programs on a growing set of rows.

It is if some direction moves a row's score the way that it can escape, and moves none any other way. For two classes,
that is a plane which separates them.
"""

import operator
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.picking import joined, lowest_rows
from sureline.linalg.factor import Factor
from sureline.policy import POLICY
from sureline.solvers.factor import row_triangle
from sureline.solvers.inequalities import greatest_margin, inequality_matrix, lengths, margins, total_inequality
from sureline.solvers.one_sided import one_sided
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
        total = rows.reduce(total_inequality, operator.add) @ search.frame
        direction = search.until_all_rows_hold(partial(_furthest_direction, total=total))
        widest = rows.reduce(partial(greatest_margin, direction=direction), max)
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
            signed = inequality_matrix(block, self.frame)
            coordinates, claimed = program(signed)
            direction = self.frame @ coordinates
            if not direction.any():
                return direction
            known = block.batch.position_array()
            floor = claimed / 2 if claimed > 0 else -ON_THE_PLANE
            key = partial(_shortfalls, direction=direction, floor=floor, known=known)
            short = lowest_rows(self.rows, key, 2 * self.frame.shape[1] // block.layout.copies + 100).block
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
        triangle = row_triangle(rows, free, _inverse_square_lengths)
        factor = Factor(free, triangle, n_slots)
        if len(triangle) == len(free) and 1e6 < factor.inflation < np.inf:
            return layout.in_each_copy(lambda terms: factor.root @ terms[free] * factor.norms.max(), frame)
    return frame


def _inverse_square_lengths(block: Block) -> Vector:
    return lengths(block) ** -2.0


def _shortfalls(block: Block, direction: Vector, floor: float, known: Indices) -> Vector:
    found = margins(block, direction)
    return np.where((found < floor) & ~np.isin(block.batch.position_array(), known), found, np.inf)
