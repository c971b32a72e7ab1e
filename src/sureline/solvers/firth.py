"""Firth's estimate: the maximum of log-likelihood + log det(information) / 2, which is always finite."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.design.block import Block, Picked, joined, pick
from sureline.design.design import Design
from sureline.design.jacobians import contrast_variances, flat_gram, flat_rmatvec
from sureline.design.parts import Products
from sureline.design.quadratic import total_quadratic
from sureline.families import Family
from sureline.families.several import pair_matrices
from sureline.linalg.factor import Factor, cholesky
from sureline.linalg.gram import Gram
from sureline.linalg.sparse import stacked
from sureline.solvers.likelihood import NEWTON_INFLATION_LIMIT, Likelihood, curvatures
from sureline.solvers.newton import Local, SecondOrder, Trail, minimise
from sureline.solvers.solution import NotConvergedError, Solution
from sureline.table.rows import Rows

# The penalty's Hessian is a sum over pairs of rows, nearly all of it from the rows of most leverage.
HEAVY_ROWS, MOST_LEVELS_FOR_PAIRS = 1000, 200
MOST_CELLS_FOR_PAIRS = 2**21  # rows x coefficients^2, up to which all the rows are in that sum
LEAST_PULL = 1e-5  # on the whitened Hessian, of all the rows that are left out of it
TOLERANCE = 1e-14


@dataclass(frozen=True)
class Leverages:
    gradient: Vector  # of log det(information) / 2
    heavy: Picked | None = None
    gram: Any = None  # weighted by -leverage x s' / 2; see `_whitened_hessian`

    def __add__(self, other: "Leverages") -> "Leverages":
        heavy = self.heavy + other.heavy if self.heavy and other.heavy else None
        return Leverages(self.gradient + other.gradient, heavy, self.gram and self.gram + other.gram)


@dataclass(frozen=True)
class FirthLikelihood:
    rows: Rows[Block]
    free: Indices
    family: Family
    design: Design
    # The rows of most leverage, and the others' share of the penalty's gradient, if that is held as it was.
    held: tuple[Block, Vector] | None = None
    strength: float = 1.0  # the share of Firth's penalty that applies, with one score; any above zero keeps it finite

    inflation_limit: ClassVar[float] = 1e6
    # In standard errors. So near, secants only hasten the last steps, and do not choose among the maxima.
    secant_radius: ClassVar[float] = 0.1

    def __call__(self, coef: Vector) -> Local:
        plain = Likelihood(self.rows, self.free, inflation_limit=self.inflation_limit, expected=True)(coef)
        if not np.isfinite(plain.value):  # two cuts have crossed
            return plain
        information = plain.second_order().factor
        penalty = self.strength * information.log_determinant / 2
        noise = 1e-15 * min(information.inflation, self.inflation_limit)  # of the determinant
        second_order = partial(self.second_order, coef, plain, information)
        return Local(plain.value - penalty if np.isfinite(penalty) else np.inf, plain.sums, second_order, noise)

    def second_order(self, coef: Vector, plain: Local, information: Factor) -> SecondOrder:
        if not self.has_pairs:
            return self._wide_second_order(coef, plain, information)
        found = self._leverages(coef, information.root)
        assert found.heavy is not None
        hessian = _whitened_hessian(found.heavy.block, coef, information.root, self.strength)
        if not self.family.is_canonical:
            hessian += information.root.T @ (self._observed(coef, plain) - plain.sums.hessian) @ information.root
        gradient = plain.sums.gradient - self.strength * found.gradient
        if len(found.heavy.block) < found.heavy.most:  # then the Hessian is exact
            return SecondOrder(gradient, information, hessian)
        return self._with_secants(coef, gradient, information, hessian)

    @property
    def has_pairs(self) -> bool:
        """Whether the heavy rows can stand for all in the sum over pairs."""
        design = self.design
        if design.eliminated:
            return False
        return len(self.free) <= HEAVY_ROWS and design.n_slots - design.n_dense <= MOST_LEVELS_FOR_PAIRS

    @cached_property
    def trail(self) -> Trail:
        return Trail(self.secant_radius)

    def solution(self, coef: Vector) -> Solution:
        plain = Likelihood(self.rows, self.free, expected=True)(coef)
        return Solution(coef, plain.second_order().factor, plain.value, plain.sums.moments)

    def near(self, coef: Vector) -> "FirthLikelihood":
        """Nearly the same while the light rows move little, and no longer in need of their leverages."""
        root = Likelihood(self.rows, self.free, expected=True)(coef).second_order().factor.root
        found = self._leverages(coef, root)
        assert found.heavy is not None
        heavy = found.heavy.block
        return replace(self, held=(heavy, found.gradient - leverages(heavy, coef=coef, root=root).gradient))

    def _leverages(self, coef: Vector, root: Matrix) -> Leverages:
        if self.held is None:
            return self.rows.sum(partial(leverages, coef=coef, root=root))
        found = leverages(self.held[0], coef=coef, root=root)
        return replace(found, gradient=found.gradient + self.held[1])

    def _wide_second_order(self, coef: Vector, plain: Local, information: Factor) -> SecondOrder:
        """Steer by the information of rows made heavier by their leverage, which is exact for levels alone."""
        share = partial(_wide_leverages, coef=coef, root=information.root, strength=self.strength)
        found = self.rows.sum(share)
        heavier = cholesky(self._observed(coef, plain) + found.gram, self.free)
        return self._with_secants(coef, plain.sums.gradient - found.gradient, heavier or information)

    def _with_secants(
        self, coef: Vector, gradient: Vector, factor: Factor, hessian: Matrix | None = None
    ) -> SecondOrder:
        if self.family.estimates_shape:  # the objective changes between steps
            return SecondOrder(gradient, factor, hessian)
        return self.trail.second_order(coef, gradient, factor, hessian)

    def _observed(self, coef: Vector, plain: Local) -> Gram:
        return plain.sums.hessian if self.family.is_canonical else total_quadratic(self.rows, coef).hessian


class SeveralFirthLikelihood(FirthLikelihood):
    """Where a row has several scores, each of its contrasts acts as a row of one score."""

    inflation_limit = NEWTON_INFLATION_LIMIT
    secant_radius = 3.0  # further off, the curvature was another

    def second_order(self, coef: Vector, plain: Local, information: Factor) -> SecondOrder:
        return (self._exact_second_order if self.is_tiny else self._secant_second_order)(coef, plain, information)

    @cached_property
    def is_tiny(self) -> bool:
        """Whether the exact Hessian costs less than the steps that it saves."""
        return bool(self.rows.sum(_n_contrasts) * len(self.free) ** 2 <= MOST_CELLS_FOR_PAIRS)

    def _exact_second_order(self, coef: Vector, plain: Local, information: Factor) -> SecondOrder:
        block = self.rows.reduce(lambda block: block, joined)
        family, scores, roots = block.several, block.scores(coef), block.moves(information.root)
        m, (a, b, weights) = scores.shape[1], family.contrasts(scores)
        signs = np.eye(m + 1)[a, 1:] - np.eye(m + 1)[b, 1:]
        unit = (signs @ roots) * np.sqrt(weights).T[..., None]
        shares, slopes = np.vecdot(unit, unit).T / 2, family.each_log_weight_slope(scores)
        own = pair_matrices(family.penalised_curvatures(scores, block.y, shares), block.weight, m) @ roots
        unit *= np.sqrt(block.weight)[:, None, None]
        hessian = stacked(roots).T @ stacked(own) + _pair_term(stacked(unit), stacked(slopes @ roots))
        gradient = flat_rmatvec(block, np.vecmat((shares * block.weight).T, slopes))
        return SecondOrder(plain.sums.gradient - gradient, information, hessian)

    def _secant_second_order(self, coef: Vector, plain: Local, information: Factor) -> SecondOrder:
        """The Hessian without its sum over pairs, which BFGS learns from how the gradient has changed."""
        share = partial(_contrast_leverages, coef=coef, information=information)
        found = self.rows.sum(share)
        factor = cholesky(found.gram, self.free) or information
        return self.trail.second_order(coef, plain.sums.gradient - found.gradient, factor)


def firth_estimate(objective: FirthLikelihood, start: Vector, is_near: bool = False) -> Solution:
    """There can be several maxima, so start from zero or a known higher one, and never from a diverged plain fit.

    A start `is_near` if it already fits all but a few of very many rows.
    """
    tolerance = TOLERANCE
    if is_near and objective.has_pairs:
        tolerance = 1e-9  # the last step, which is then taken, leaves far less
        with suppress(NotConvergedError):
            rough = minimise(objective.near(start), start, 1e-4)
            start = rough.coef + rough.step
    last = minimise(objective, start, tolerance)
    return objective.solution(last.coef + last.step)


def leverages(block: Block, *, coef: Vector, root: Matrix, heavy_rows: int | None = None) -> Leverages:
    # Where leverage is spread evenly a few rows steer badly, and with few terms all of a small table's are cheap.
    is_cheap = not block.compiled and len(block) * root.shape[1] ** 2 <= MOST_CELLS_FOR_PAIRS
    heavy_rows = heavy_rows or max(HEAVY_ROWS, min(len(block) + 1, 10_000) * is_cheap)
    block, weight, skew, _ = _rows_that_count(block, coef)
    leverage = weight * block.squared_lengths(root)
    is_all_heavy = len(block) <= heavy_rows and not block.compiled  # then it keeps the products that it has cached
    heavy = Picked(block, -leverage, heavy_rows) if is_all_heavy else pick(block, -leverage, heavy_rows)
    return Leverages(block.rmatvec(leverage * skew / 2), heavy)


def _wide_leverages(block: Block, coef: Vector, root: Matrix, strength: float) -> Leverages:
    block, weight, skew, change = _rows_that_count(block, coef)
    leverage = strength * weight * block.squared_lengths(root)
    gram = block.gram(-leverage * change / 2)
    return Leverages(block.rmatvec(leverage * skew / 2), gram=gram)


def _contrast_leverages(block: Block, coef: Vector, information: Factor) -> Leverages:
    """The Gram matrix includes the loss's own."""
    family, scores = block.several, block.scores(coef)
    a, b, weights = family.contrasts(scores)
    shares = weights * np.maximum(contrast_variances(block, information, a, b), 0) / 2
    gradient = flat_rmatvec(block, family.log_weight_slopes(scores, shares) * block.weight[:, None])
    pairs = family.penalised_curvatures(scores, block.y, shares)
    return Leverages(gradient, gram=flat_gram(block, pairs, block.weight))


def _n_contrasts(block: Block) -> int:
    return len(block) * len(block.several.contrasts(np.zeros((1, block.layout.n_scores)))[0])


def _rows_that_count(block: Block, coef: Vector) -> tuple[Block, Vector, Vector, Vector]:
    """The rows with any curvature, that curvature, and the first two derivatives of its logarithm."""
    weight = curvatures(block, coef=coef)
    if not weight.all():
        block, weight = block.take(weight > 0), weight[weight > 0]
    return block, weight, *block.family.log_curvature_slopes(block.scores(coef), block.outcome.shape)


def _whitened_hessian(heavy: Block, coef: Vector, root: Matrix, strength: float = 1.0) -> Matrix:
    """The objective's Hessian in coordinates that whiten the information.

    With v the whitened rows, q the hat matrix and s the slope of a row's log curvature, it is
    I - sum_i q_ii s'_i v_i v_i' / 2 - sum_ij q_ij^2 (s_i v_i - s_j v_j)(s_i v_i - s_j v_j)' / 4.
    """
    heavy, weight, skew, change = _rows_that_count(heavy, coef)
    whitened = heavy.matvec(root)
    unit = whitened * np.sqrt(weight)[:, None]
    own = (whitened.T * (np.vecdot(unit, unit) * change / -2)) @ whitened
    return np.asarray(np.eye(len(own)) + strength * (own + _pair_term(unit, whitened * skew[:, None])))


def _pair_term(unit: Matrix, skewed: Matrix) -> Matrix:
    """-sum_ij (unit_i . unit_j)^2 (skewed_i - skewed_j)(skewed_i - skewed_j)' / 4.

    It only steers, so single precision is enough, and rows of next to no leverage are left out.
    """
    counts = np.vecdot(unit, unit) * np.vecdot(skewed, skewed) > LEAST_PULL / len(unit)
    unit, skewed = unit[counts].T.astype(np.float32, order="C"), skewed[counts].astype(np.float32)
    unit[np.abs(unit) < 1e-8] = 0  # whose products would be subnormal, and slow
    p, n = unit.shape
    if p * p < 2 * n:  # a squared inner product is that of the rows' outer squares, which saves the n x n matrix
        squares = Products.of(unit)
        twice = np.where(squares.first == squares.second, 1, 2).astype(np.float32)
        degree, across = (twice * squares.values.sum(axis=1)) @ squares.values, squares.values @ skewed
        paired = (across.T * twice) @ across
    else:
        closeness = np.square(unit.T @ unit)
        degree, paired = closeness.sum(axis=1), skewed.T @ (closeness @ skewed)
    return np.asarray((paired - (skewed.T * degree) @ skewed) / 2)
