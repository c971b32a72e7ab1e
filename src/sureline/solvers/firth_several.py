"""Firth's penalty where a row has several scores."""

import operator
from collections import deque
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.several import flat_rmatvec, score_covariances
from sureline.solvers.factor import Factor
from sureline.solvers.likelihood import Likelihood
from sureline.solvers.newton import Local, SecondOrder
from sureline.table.rows import Rows

REMEMBERED_POINTS = 11


@dataclass(frozen=True)
class SecantFirthLikelihood:
    """The Hessian is the information, corrected by BFGS for how the gradient changed between the last few points."""

    rows: Rows[Block]
    free: Indices
    # Each with the penalty's gradient, and the whole one.
    points: deque[tuple[Vector, Vector, Vector]] = field(default_factory=lambda: deque(maxlen=REMEMBERED_POINTS))

    def __call__(self, coef: Vector) -> Local:
        plain = Likelihood(self.rows, self.free, expected=True)(coef)

        def second_order() -> SecondOrder:
            covariance = information.root @ information.root.T
            pull = self.rows.reduce(partial(_penalty_gradient, coef=coef, covariance=covariance), operator.add)
            self.points.append((coef, pull, plain.sums.gradient))
            return SecondOrder(plain.sums.gradient - pull, information, self._whitened_hessian(information))

        if not np.isfinite(plain.value):
            return plain
        information = plain.second_order().factor
        penalty = information.log_determinant / 2
        return replace(
            plain, value=plain.value - penalty if np.isfinite(penalty) else np.inf, second_order=second_order
        )

    def _whitened_hessian(self, information: Factor) -> Matrix:
        hessian = np.eye(len(self.free))
        for step, pull, gradient in np.diff(np.array(self.points), axis=0)[:, :, self.free]:
            step = information.triangle @ step
            # Over a short step the loss's own gradient also tells how its Hessian differs from the information.
            own = gradient @ information.inverse if step @ step < 0.01 else step
            change, expected = own - pull @ information.inverse, hessian @ step
            if step @ change > 0.02 * (step @ step) > 1e-20:
                hessian += np.outer(change, change) / (step @ change) - np.outer(expected, expected) / (step @ expected)
        return hessian


def _penalty_gradient(block: Block, coef: Vector, covariance: Matrix) -> Vector:
    layout, family, total = block.layout, block.several, np.zeros(len(coef))
    pairs = [(a, b) for a in range(layout.n_scores) for b in range(max(a - 1, 0) if layout.parallel else 0, a + 1)]
    for chunk in block.chunks(layout.n_scores**2 + block.design.n_dense):
        slopes = family.leverage_slopes(chunk.scores(coef), score_covariances(chunk, covariance, pairs))
        total += flat_rmatvec(chunk, slopes * chunk.weight[:, None] / 2)
    return total
