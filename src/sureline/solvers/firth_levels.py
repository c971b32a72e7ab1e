"""Firth's objective for many classes beside a category of many levels, at a cost that is linear in the levels.

Each level has its own small block of the information. Those go first, and QR factors the other terms about their
levels' means, so that collinear terms cost no more.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.quadratic import block_quadratic
from sureline.design.several import flat_rmatvec, of_contrasts
from sureline.design.split_root import SplitRoot, sparse_matrix
from sureline.design.terms import Term
from sureline.solvers.factor import Factor, squared
from sureline.solvers.firth import Trail
from sureline.solvers.newton import Local, SecondOrder

FEWEST_COEFFICIENTS, MOST_CELLS = 200, 10_000_000


def by_levels(block: Block, slots: Indices) -> "LevelFirth | None":
    """For all the rows and these free slots, if eliminating the largest category pays."""
    layout, plain = block.layout, [term for term in block.design.coded if not term.numbers]
    if layout.copies == 1 or not plain or len(slots) * layout.copies < FEWEST_COEFFICIENTS:
        return None
    objective = LevelFirth(block, slots, max(plain, key=lambda term: term.size))
    size, width = len(slots) * layout.copies, len(objective.others) * layout.copies
    cells = len(block) * (layout.copies + 1) * width
    return objective if 0 < cells <= MOST_CELLS and 4 * cells * width < size**3 else None


@dataclass(frozen=True)
class _Parts:
    """An information whose factor is [[U, U means], [0, rest]], where U has a triangle for each level."""

    own: AnyArray  # levels x scores x scores
    means: AnyArray  # levels x scores x other coefficients
    centred: AnyArray  # rows x scores x other coefficients
    rest: Factor

    @property
    def log_determinant(self) -> float:
        return 2 * float(np.log(self.own.diagonal(axis1=1, axis2=2)).sum()) + self.rest.log_determinant

    @cached_property
    def own_inverse(self) -> AnyArray:
        return np.linalg.inv(self.own)

    def factor(self, free: Indices, n_slots: int) -> Factor:
        """In `SplitRoot`s. `free` lists each level's coefficients, then the others."""
        width = len(self.rest.free)
        triangle = _arrow(self.own, (self.own @ self.means).reshape(-1, width), self.rest.triangle)
        inverse = _arrow(self.own_inverse, -self.means.reshape(-1, width) @ self.rest.inverse, self.rest.inverse)
        factor = Factor(free, triangle, n_slots)
        vars(factor)["inverse"] = inverse
        return factor


@dataclass(frozen=True)
class LevelFirth:
    block: Block
    slots: Indices
    term: Term
    trail: Trail = field(default_factory=Trail)

    def __call__(self, coef: Vector) -> Local:
        block, family = self.block, self.block.several
        sums, scores = block_quadratic(block, coef=coef, hessian=False), block.scores(coef)
        # Classes x scores for each row, whose Gram matrix is the row's information.
        shares = np.maximum(family.probabilities(scores), 1e-300)
        roots = family.probability_slopes(scores) * np.sqrt(block.weight[:, None] / shares)[:, :, None]
        parts = self._parts(roots)

        def second_order() -> SecondOrder:
            assert parts is not None
            a, b, weights = family.links(scores)
            leverages = weights * of_contrasts(self._covariances(parts), a, b) / 2
            slopes = family.log_weight_slopes(scores, leverages) * block.weight[:, None]
            heavier = self._parts(roots * np.sqrt(1 + 2 * leverages.sum(axis=0))[:, None, None]) or parts
            factor = heavier.factor(self._free, len(coef))
            return self.trail.second_order(coef, sums.gradient - flat_rmatvec(block, slopes), factor)

        is_finite = parts is not None and np.isfinite(parts.log_determinant)
        return Local(sums.value - parts.log_determinant / 2 if parts and is_finite else np.inf, sums, second_order)

    @cached_property
    def levels(self) -> Indices:
        """The free ones."""
        return np.intersect1d(self.slots, self.block.design.slots[self.term])

    @cached_property
    def others(self) -> Indices:
        return np.setdiff1d(self.slots, self.levels)

    @cached_property
    def _free(self) -> Indices:
        layout = self.block.layout
        return np.concatenate(
            [layout.places(self.levels).reshape(layout.copies, -1).T.ravel(), layout.places(self.others)]
        )

    @cached_property
    def _members(self) -> Any:
        """Rows x free levels."""
        slots = self.block.cells(self.term) + self.block.design.slots[self.term].start
        rows = np.flatnonzero(np.isin(slots, self.levels))
        places = np.searchsorted(self.levels, slots[rows])
        return sparse_matrix(np.ones(len(rows)), rows, places, (len(slots), len(self.levels)))

    @cached_property
    def _values(self) -> Matrix:
        return np.ascontiguousarray(self.block.dense(self.others))

    def _parts(self, roots: AnyArray) -> _Parts | None:
        """None where some level's information is singular."""
        (n, _, m), members, values = roots.shape, self._members, self._values
        information = (roots.mT @ roots).reshape(n, m * m)
        totals = (members.T @ information).reshape(-1, m, m)
        crossed = members.T @ (information[:, :, None] * values[:, None]).reshape(n, -1)
        try:
            own = np.linalg.cholesky(totals).mT
            means = np.linalg.inv(totals) @ crossed.reshape(len(totals), m, -1)
        except np.linalg.LinAlgError:
            return None
        centred, width = (members @ -means.reshape(len(totals), -1)).reshape(n, m, m, -1), means.shape[2]
        centred[:, range(m), range(m)] += values[:, None]
        centred = centred.reshape(n, m, width)
        tall = (roots @ centred).reshape(-1, width)
        triangle = np.triu(lapack.dgeqrt(min(32, *tall.shape), tall)[0][:width])
        return _Parts(own, means, centred, Factor(np.arange(width), squared(triangle), width))

    def _covariances(self, parts: _Parts) -> AnyArray:
        """Of each row's scores."""
        n, m, width = parts.centred.shape
        whitened = (parts.centred.reshape(-1, width) @ parts.rest.inverse).reshape(n, m, width)
        own = self._members @ (parts.own_inverse @ parts.own_inverse.mT).reshape(-1, m * m)
        return np.asarray(whitened @ whitened.mT + own.reshape(n, m, m))


def _arrow(blocks: AnyArray, beside: Matrix, corner: Matrix) -> Any:
    """[[the blocks along the diagonal, beside], [0, corner]]."""
    (count, m, _), size = blocks.shape, len(beside) + len(corner)
    level, row, column = np.indices((count, m, m)).reshape(3, -1)
    diagonal = sparse_matrix(blocks.ravel(), m * level + row, m * level + column, (size, size))
    return SplitRoot(diagonal, np.vstack([beside, corner]), np.eye(len(corner), size, len(beside)))
