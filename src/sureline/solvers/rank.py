"""Which terms are redundant. Of terms that repeat one another, the first is kept."""

import operator
from dataclasses import dataclass
from functools import partial

import numpy as np

from sureline.arrays import EPSILON, Indices, Mask, Matrix, Vector
from sureline.design.arrow import Arrow
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.design.units import uncentred_norms
from sureline.policy import POLICY
from sureline.solvers.earlier import Continued
from sureline.solvers.elimination import Eliminated, split, within_triangle
from sureline.solvers.factor import COSTLY_INFLATION_LIMIT, Factor, cholesky, row_triangle, row_weights
from sureline.table.rows import Rows

# What is left of a redundant term is rounding: ours in the factorisation, and the data's own. A spreadsheet
# keeps 15 digits, which is up to 22 epsilon of a value before it is centred. Ours grows with the rows of a chunk,
# since repeated values all round the same way.
OUR_ROUNDING, DATA_ROUNDING = 1000 * EPSILON, 50 * EPSILON
ROWS_PER_ROUNDING, MOST_ROUNDINGS = 2000, 50

INFLATION_LIMIT = 1e5  # up to here, Cholesky gives standard errors to ten digits


@dataclass(frozen=True)
class Rank:
    factor: Factor  # of the terms that are kept
    # For each dropped slot, coefficients (1 on that slot) whose combination of the slots is zero.
    dependencies: dict[int, Vector]


def find_rank(rows: Rows[Block], design: Design, gram: Matrix | Arrow, terms: Indices, n_rows: int) -> Rank:
    """`gram` is Z'WZ. Only an ill-conditioned one costs a further pass."""
    is_arrow = isinstance(gram, Arrow)
    if design.absorbed and isinstance(gram, Arrow):
        terms = np.concatenate([terms, design.n_narrow + np.flatnonzero(gram.weights)])
    costly = n_rows * (design.n_narrow if is_arrow else len(terms)) ** 2 >= POLICY.costly_qr_work
    factor = well_conditioned(design, gram, terms, COSTLY_INFLATION_LIMIT if costly else INFLATION_LIMIT)
    if factor is not None:
        return Rank(factor, {})
    rounding = _Rounding.of(design, gram, n_rows)
    if isinstance(gram, Arrow):
        return _rank_among_levels(rows, design, gram, terms, rounding)
    guess = (
        _confirmed_guess(rows, design, gram, terms, rounding) if costly and not isinstance(rows, Continued) else None
    )
    return guess or _eliminate(row_triangle(rows, terms, row_weights), terms, rounding)


def well_conditioned(
    design: Design, gram: Matrix | Arrow, terms: Indices, limit: float = INFLATION_LIMIT
) -> Factor | None:
    """Cholesky's factor, if it is accurate and leaves no doubt that every term is needed."""
    factor = cholesky(gram, terms)
    if factor is None or factor.inflation > limit:
        return None
    rounding = _Rounding.of(design, gram)
    # Column j of the inverse combines the terms into what is left of term j, at unit length.
    dense = factor.rest if isinstance(factor, Eliminated) else factor
    noise = rounding.of_data[dense.free] @ np.abs(dense.inverse)
    return factor if noise.max(initial=0) < 1 else None


@dataclass(frozen=True)
class _Rounding:
    """By slot, the length that rounding alone can reach."""

    ours: Vector
    of_data: Vector

    @classmethod
    def of(cls, design: Design, gram: Matrix | Arrow, n_rows: int = 0) -> "_Rounding":
        norms = np.sqrt(gram.diagonal())
        return cls(
            OUR_ROUNDING * min(1 + n_rows / ROWS_PER_ROUNDING, MOST_ROUNDINGS) * norms,
            DATA_ROUNDING * uncentred_norms(design, norms),
        )

    def explains(self, remainder: float, slot: int, combination: Vector) -> bool:
        return bool(remainder <= self.ours[slot] + self.of_data @ np.abs(combination))


def _eliminate(triangle: Matrix, terms: Indices, rounding: _Rounding) -> Rank:
    """Take the terms in order, drop each that the kept ones explain, and restore the triangle."""
    n_slots = len(rounding.ours)
    kept: list[int] = []
    dependencies = {}
    compact = np.zeros((len(triangle), len(triangle)), order="F")
    inverse = np.zeros_like(compact)  # grows beside it, so that no step needs a solve
    for j, slot in enumerate(terms.tolist()):
        k = len(kept)
        below = triangle[k : j + 1, j]
        remainder = float(np.linalg.norm(below))
        shares = inverse[:k, :k] @ triangle[:k, j]
        combination = np.zeros(n_slots)
        combination[slot], combination[kept] = 1, -shares
        if rounding.explains(remainder, slot, combination):
            dependencies[slot] = combination
            continue
        if len(below) > 1:  # a Householder reflection gathers the remainder on the diagonal
            mirror = below.copy()
            mirror[0] += np.copysign(remainder, mirror[0])
            mirror /= np.linalg.norm(mirror)
            triangle[k : j + 1, j:] -= np.outer(2 * mirror, mirror @ triangle[k : j + 1, j:])
        compact[: k + 1, k] = triangle[: k + 1, j]
        inverse[: k + 1, k] = np.append(-shares, 1) / compact[k, k]
        kept.append(slot)
    k = len(kept)
    return Rank(Factor(np.array(kept, dtype=np.intp), compact[:k, :k], n_slots), dependencies)


def _rank_among_levels(rows: Rows[Block], design: Design, gram: Arrow, terms: Indices, rounding: _Rounding) -> Rank:
    """The levels go first. Unless they are absorbed, the choice of what to drop is then put in the user's order."""
    (others, levels), width = split(gram, terms), design.n_narrow
    within = within_triangle(rows, gram, others, row_weights)
    triangle = Eliminated.of_within(gram, terms, within).rest.triangle
    dependencies = {}
    for slot, each in _eliminate(
        triangle, others, _Rounding(rounding.ours[:width], rounding.of_data[:width])
    ).dependencies.items():
        dependencies[slot] = np.pad(each, (0, gram.n_levels))
        dependencies[slot][width + levels] = -(gram.means @ each)[levels]
    if dependencies and not design.absorbed:
        dependencies = _dropping_the_last(np.array(list(dependencies.values())), terms, np.sqrt(gram.diagonal()))
    free = terms[~np.isin(terms, list(dependencies))]
    return Rank(Eliminated.of_within(gram, free, within[:, np.isin(others, free)]), dependencies)


def _dropping_the_last(zero_sums: Matrix, terms: Indices, norms: Vector) -> dict[int, Vector]:
    """The same dependencies, recombined so that each ends on a term of its own."""
    weights, ends = np.where(norms > 0, norms, 1)[terms], {}
    waiting = list(range(len(zero_sums)))
    while waiting:
        shares = np.abs(zero_sums[waiting][:, terms]) * weights
        shares /= shares.max(axis=1, keepdims=True)
        last = int(np.flatnonzero(shares.max(axis=0) > 1e-9)[-1])
        ends[last] = row = waiting.pop(int(shares[:, last].argmax()))
        pivot = zero_sums[row] / zero_sums[row, terms[last]]
        zero_sums -= np.outer(zero_sums[:, terms[last]], pivot)
        zero_sums[row] = pivot
    return {int(terms[last]): zero_sums[row] for last, row in sorted(ends.items())}


def _confirmed_guess(
    rows: Rows[Block], design: Design, gram: Matrix, terms: Indices, rounding: _Rounding
) -> Rank | None:
    """Guess the redundant terms from `gram`, and confirm them on the rows, at far less cost than QR."""
    suspects = _suspects(gram[np.ix_(terms, terms)])
    factor = well_conditioned(design, gram, terms[~suspects], COSTLY_INFLATION_LIMIT)
    if factor is None:
        return None
    dropped = terms[suspects]
    combinations = -factor.root @ (factor.root.T @ gram[:, dropped])
    combinations[dropped, np.arange(len(dropped))] = 1
    products = rows.reduce(partial(_products, combinations=combinations), operator.add)
    # The Gram matrix's own rounding leaves a little that the kept terms can still explain.
    explained = factor.root.T @ products[1:]
    remainders = np.sqrt(np.maximum(products[0] - np.square(explained).sum(axis=0), 0))
    combinations -= factor.root @ explained
    dependencies = dict(zip(dropped.tolist(), combinations.T, strict=True))
    confirmed = all(map(rounding.explains, remainders, dependencies, dependencies.values()))
    return Rank(factor, dependencies) if confirmed else None


def _suspects(gram: Matrix, panel: int = 128) -> Mask:
    """Cholesky in panels, passing over every term whose pivot is lost in rounding. Overwrites `gram`."""
    floor = 1e-11 * gram.diagonal()
    suspects = np.zeros(len(gram), dtype=bool)
    for start in range(0, len(gram), panel):
        stop = min(start + panel, len(gram))
        rows = gram[start:stop]
        for j in range(start, stop):
            row = gram[j, j:] - rows[: j - start, j] @ rows[: j - start, j:]
            suspects[j] = row[0] <= floor[j]
            gram[j, j:] = 0 if suspects[j] else row / np.sqrt(row[0])
        gram[stop:, stop:] -= rows[:, stop:].T @ rows[:, stop:]
    return suspects


def _products(block: Block, combinations: Matrix) -> Matrix:
    """For each combination v = Z c: v'Wv, and below it Z'Wv."""
    products = np.empty((1 + len(combinations), combinations.shape[1]))
    for k, combination in enumerate(combinations.T):
        values = block.matvec(combination)
        products[0, k], products[1:, k] = block.weight @ values**2, block.rmatvec(block.weight * values)
    return products
