"""The fit without any bases. It settles which straight terms there are, and the curves start from it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from sureline.arrays import Vector
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.design.gaussians import Surface
from sureline.design.quadratic import starting_quadratic, total_quadratic
from sureline.fitting.problem import Problem
from sureline.fitting.recipes.existence import attempt_likelihood
from sureline.fitting.recipes.identify import Identified
from sureline.fitting.recipes.least_squares import solve_line
from sureline.solvers.separation import Separation

# Where there is no finite estimate, a prior of about 5 in the score for a standard deviation,
# a level or a basis.
SEPARATED_RIDGE = 1 / 5**2
SURE = 7  # in log-odds


@dataclass(frozen=True)
class Straight:
    problem: Problem
    kept: Identified
    coef: Vector
    variation: float | None = None
    separation: Separation | None = None
    is_parted_by_curves: bool = False  # though not by the straight terms

    def start(self, problem: Problem) -> Vector:
        """Bases take the last slots, so the straight terms have the same ones with any basis or none."""
        size = self.problem.design.n_slots
        return np.insert(self.coef, size, np.zeros(problem.design.n_slots - size))

    def ridge(self, design: Design) -> Vector:
        """By slot."""
        ridge = np.zeros(design.n_slots)
        if self.separation is not None or self.is_parted_by_curves:
            gram = starting_quadratic(self.problem.rows, design.n_straight).hessian
            dense = gram[: design.n_dense, : design.n_dense] / gram[0, 0]
            ridge[1:] = SEPARATED_RIDGE
            ridge[: design.n_dense] *= dense.diagonal() - dense[0] ** 2 * design.intercept
            for term in design.curved:
                if isinstance(basis := term.basis, Surface):  # dozens of its Gaussians add up at any point
                    ridge[design.slots[term]] *= np.square(basis.values(*basis.places)).sum(axis=0).mean()
        return ridge


def fit_straight(plain: Problem) -> Straight:
    design, family, zero = plain.design, plain.family, np.zeros(plain.layout.size)
    if len(design.candidates) == 0:
        variation = 2 * total_quadratic(plain.rows, zero).value if family.is_quadratic else None
        return Straight(plain, Identified.none(design), zero, variation)
    if family.is_quadratic:
        kept, line, variation = solve_line(plain, design.candidates)
        return Straight(plain, kept, line.solution.coef, variation)
    kept, result = attempt_likelihood(plain, design.candidates)
    if isinstance(result, Separation):
        if family.is_log_linear or design.offsets:  # zero is no natural place for counts
            sums = starting_quadratic(plain.rows, design.n_slots)
            zero = plain.layout.padded(-kept.rank.factor.solve(sums.gradient))
        return Straight(plain, kept, zero, separation=result)
    # A row that is sure and wrong has a slope but no curvature, so a quadratic model promises a boundless gain.
    is_safe = not family.kind.has_boundary or plain.rows.reduce(partial(_worst, coef=result.coef), min) > -SURE
    return Straight(plain, kept, result.coef if is_safe or design.offsets else zero)


def _worst(block: Block, coef: Vector) -> float:
    return float((block.sign * block.scores(coef)).min(initial=0))
