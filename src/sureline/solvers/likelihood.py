"""Maximum likelihood by Newton's method, which for these families is IRLS, or with a penalty PIRLS.

It stops only with a proof that the maximum exists.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from sureline.arrays import AnyArray, Indices, Vector
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.design.layout import Layout
from sureline.design.quadratic import total_quadratic
from sureline.families.links import Link
from sureline.families.several import SeveralScores, pair_matrices
from sureline.solvers.factorise import factorise
from sureline.solvers.memory import Continued
from sureline.solvers.newton import Iterate, Local, SecondOrder, newton_iterates
from sureline.solvers.penalty import NO_PENALTY, Precision
from sureline.solvers.solution import NotConvergedError, Solution
from sureline.table.rows import Rows

NEWTON_INFLATION_LIMIT = 1e8  # leaves standard errors eight digits
OVERDISPERSED_BELOW = 0.01  # a p-value
PATIENCE = 15  # Newton steps; a finite maximum seldom needs more


@dataclass(frozen=True)
class Likelihood:
    """The family's loss, plus coef' penalty coef / 2."""

    rows: Rows[Block]
    free: Indices
    penalty: Precision = NO_PENALTY
    inflation_limit: float = NEWTON_INFLATION_LIMIT
    expected: bool = False  # the Hessian is the expected information

    def __call__(self, coef: Vector) -> Local:
        sums = total_quadratic(self.rows, coef, expected=self.expected)
        if isinstance(self.rows, Continued):
            sums = self.rows.earlier.added_to(sums, coef, self.expected)
        shrinkage = self.penalty @ coef

        def second_order() -> SecondOrder:
            weigh = partial(curvatures, coef=coef, expected=self.expected)
            limit, penalty = self.inflation_limit, self.penalty
            factor = factorise(self.rows, sums.hessian, self.free, weigh, limit=limit, penalty=penalty)
            return SecondOrder(sums.gradient + shrinkage, factor)

        return Local(sums.value + float(shrinkage @ coef) / 2, sums, second_order)


def curvatures(block: Block, *, coef: Vector, expected: bool = True) -> AnyArray:
    """Each row's weight in the information. Rows far too certain to matter get 0, and can be passed over."""
    family, scores = block.family, block.scores(coef)
    if isinstance(family, SeveralScores):
        pairs = family.information(scores) if expected else family.curvatures(scores, block.y)
        return pair_matrices(pairs, block.weight, scores.shape[1])
    derivatives = family.derivatives_for(expected=expected)
    curvature = derivatives(scores, block.y, block.outcome.shape)[2]
    return np.where(curvature > 1e-100, block.weight * curvature, 0.0)


class MaybeInfiniteError(ArithmeticError):
    """The estimate may be infinite: Newton's method has not proved otherwise."""

    def __init__(self, coef: Vector) -> None:
        self.coef = coef


def maximum_likelihood(
    likelihood: Likelihood, design: Design, layout: Layout, start: Vector, *, tolerance: float, exists: bool, link: Link
) -> Solution:
    """Stop when no term would move any score by `tolerance`.

    If a Newton step moves no score by 1 / `link.steepness`, every row's slope keeps its sign. Those slopes then
    balance, so the maximum is finite (Stiemke's lemma). Without that proof, and unless the maximum `exists` for
    another reason, it raises `MaybeInfiniteError`, and the caller checks for separation.
    """
    coef, previous, stalls = start, np.inf, 0
    try:
        for steps, iterate in enumerate(newton_iterates(likelihood, start)):
            coef = iterate.coef
            if not exists and (steps > PATIENCE or iterate.second_order.factor.inflation > 1e10):
                raise MaybeInfiniteError(coef)
            stalled = iterate.decrement >= previous / 2
            if has_settled(likelihood.rows, design, layout, iterate, 1e-4 if stalled else tolerance, link):
                return iterate.solution()
            previous, stalls = iterate.decrement, stalls + (stalled and iterate.decrement < 1e-10)
            if stalls > PATIENCE:  # rounding alone moves it
                raise NotConvergedError
    except NotConvergedError:
        if not exists:
            raise MaybeInfiniteError(coef) from None
    raise NotConvergedError


def has_settled(
    rows: Rows[Block], design: Design, layout: Layout, iterate: Iterate, tolerance: float, link: Link
) -> bool:
    if iterate.movement > 10 * tolerance:
        return False
    sums = iterate.local.sums
    reach = np.abs(iterate.step) * layout.padded(design.reach(*sums.moments[:2]), 1.0)
    is_proof = reach.sum() * link.steepness <= 0.5
    if reach.max() <= tolerance and is_proof:
        return True
    # The ranges overstate the step where terms cancel, or where a far-off row is fitted beyond doubt.
    if reach.max() < 100 * iterate.movement and is_proof:
        return False
    return rows.reduce(partial(_furthest_move, coef=iterate.coef, step=iterate.step), max) <= tolerance


def _furthest_move(block: Block, coef: Vector, step: Vector) -> float:
    if block.family.several_scores:
        moves = np.abs(block.moves(step)).max(axis=1)
        is_felt = block.several.slopes(block.scores(coef), block.y)[1].any(axis=1)
        return float(moves[is_felt].max(initial=0))
    margin, move = block.sign * block.scores(coef), block.matvec(step)
    counts = np.minimum(margin, margin + block.sign * move) < 700  # beyond, a row's share of every sum is zero
    return float(np.abs(move[counts]).max(initial=0))


def pearson_chi_squared(rows: Rows[Block], coef: Vector) -> float:
    return float(rows.sum(partial(_chi_squared, coef=coef)))


def shows_overdispersion(chi_squared: float, df: float) -> bool:
    return bool(special.chdtrc(df, chi_squared) < OVERDISPERSED_BELOW)


def _chi_squared(block: Block, coef: Vector) -> float:
    _, slope, curvature = block.derivatives(coef)
    return float(block.weight @ (slope**2 / np.maximum(curvature, 1e-300)))
