"""Which columns are combinations of earlier ones, to within rounding."""

from dataclasses import dataclass

import numpy as np

from sureline.arrays import EPSILON, Indices, Mask, Matrix, Vector
from sureline.linalg.factor import Factor
from sureline.linalg.gram import sum_by_group
from sureline.linalg.sparse import AnyMatrix, is_dense, sparse_matrix

# What is left of a redundant term is rounding: ours in the factorisation, and the data's own. A spreadsheet
# keeps 15 digits, which is up to 22 epsilon of a value before it is centred. Ours grows with the rows of a chunk,
# since repeated values all round the same way.
OUR_ROUNDING, DATA_ROUNDING = 1000 * EPSILON, 50 * EPSILON
ROWS_PER_ROUNDING, MOST_ROUNDINGS = 2000, 50


@dataclass(frozen=True)
class Rank:
    factor: Factor  # of the columns that are kept
    # For each dropped slot, coefficients (1 on that slot) whose combination of the slots is zero.
    dependencies: dict[int, Vector]


@dataclass(frozen=True)
class Rounding:
    """By slot, the length that rounding alone can reach."""

    ours: Vector
    of_data: Vector

    @classmethod
    def of(cls, norms: Vector, uncentred_norms: Vector, n_rows: int) -> "Rounding":
        growth = min(1 + n_rows / ROWS_PER_ROUNDING, MOST_ROUNDINGS)
        return cls(OUR_ROUNDING * growth * norms, DATA_ROUNDING * uncentred_norms)

    def explains(self, remainder: float, slot: int, combination: Vector) -> bool:
        return bool(remainder <= self.ours[slot] + self.of_data[: len(combination)] @ np.abs(combination))


def drop_dependent(levels: Factor, triangle: Matrix, rounding: Rounding) -> Rank:
    """Take the columns of the rest in order, drop each that the kept ones explain, and restore the triangle.

    `levels` is from `eliminate`, with the rest on the leading slots, and `triangle` is from QR of the rest.
    """
    terms, n_slots = levels.rest.free, levels.rest.n_slots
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
            dependencies[slot] = levels.profiled(combination)
            continue
        if len(below) > 1:  # a Householder reflection gathers the remainder on the diagonal
            mirror = below.copy()
            mirror[0] += np.copysign(remainder, mirror[0])
            mirror /= np.linalg.norm(mirror)
            triangle[k : j + 1, j:] -= np.outer(2 * mirror, mirror @ triangle[k : j + 1, j:])
        compact[: k + 1, k] = triangle[: k + 1, j]
        inverse[: k + 1, k] = np.append(-shares, 1) / compact[k, k]
        kept.append(slot)
    free = levels.free[~np.isin(levels.free, list(dependencies))]
    return Rank(levels.with_rest(compact[: len(kept), : len(kept)], free), dependencies)


def dropping_the_last(zero_sums: Matrix, terms: Indices, norms: Vector) -> dict[int, Vector]:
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


def lost_pivots(gram: Matrix, squares: Vector, panel: int = 128) -> Mask:
    """Cholesky in panels, passing over every column whose pivot is lost beside its `squares`. Overwrites `gram`."""
    floor = 1e-11 * squares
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


def connected_columns(table: AnyMatrix) -> Indices:
    """A label for each column, which is shared by those that a chain of rows joins."""
    from scipy.sparse.csgraph import connected_components  # slow to import

    # It is enough to join each row's columns with its first.
    occurs, width = table > 0, table.shape[1]
    if is_dense(occurs):
        joined = sum_by_group(occurs.argmax(axis=1), occurs, width)
    else:
        firsts = occurs.indices[np.repeat(occurs.indptr[:-1], np.diff(occurs.indptr))]
        joined = sparse_matrix(occurs.data, firsts, occurs.indices, (width, width))
    return np.asarray(connected_components(joined, directed=False)[1])
