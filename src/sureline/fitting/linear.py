"""The recipe for least squares."""

import math
from dataclasses import dataclass

import numpy as np

from sureline.arrays import Indices
from sureline.design.quadratic import Quadratic, total_quadratic
from sureline.fitting.diagnose import RIDGE_REMARK, lack_of_fit_remarks
from sureline.fitting.problem import Problem
from sureline.fitting.redundancy import Terms, choose_terms
from sureline.inference.wald import Term, Uncertainty, finite, wald_terms
from sureline.model import Model
from sureline.solvers.least_squares import LeastSquares, least_squares
from sureline.solvers.solution import Solution

EVERY_DIGIT_UP_TO_CELLS = 200_000  # where the extra pass takes milliseconds


@dataclass(frozen=True)
class Line:
    terms: Terms
    fit: LeastSquares
    variation: float  # the target's sum of squares: about its mean, or without an intercept about zero


def solve_line(problem: Problem, candidates: Indices | None = None) -> Line:
    design = problem.design
    start = np.zeros(design.n_slots)
    start[0] = problem.target_center
    sums = total_quadratic(problem.rows, start)
    terms = choose_terms(problem, sums.hessian, candidates)
    every_digit = problem.data.n_rows * len(terms.free) <= EVERY_DIGIT_UP_TO_CELLS
    fit = least_squares(
        problem.rows, design, start, sums, terms.rank.factor, penalty=terms.penalty, every_digit=every_digit
    )
    return Line(terms, fit, _variation(sums, design.intercept))


def fit_linear(problem: Problem) -> Model:
    line = solve_line(problem)
    terms, solution, scale = line.terms, line.fit.solution, problem.outcome.scale
    used = float(len(terms.free))
    if terms.penalty is not None:
        used -= terms.penalty.diagonal() @ np.square(solution.factor.root).sum(axis=1)
    noise = Noise(problem, solution, used, line.variation)
    user_coef = terms.without_dropped(line.fit.user_coef) * scale
    coef, uncertainty = user_coef[terms.free], noise.uncertainty
    remarks = (*noise.remarks, *terms.remarks())
    if uncertainty is None or terms.penalty is not None:
        rows = list(map(Term, terms.names, coef.tolist()))
        remarks += (RIDGE_REMARK,) if terms.penalty is not None else ()
    else:
        rows = wald_terms(terms.names, coef, terms.reported(uncertainty.root_by_slot)[terms.free] * scale, uncertainty)
        remarks += () if noise.is_rounding else lack_of_fit_remarks(problem, solution)
    return problem.model(
        solution,
        user_coef,
        uncertainty,
        method="ols" if terms.penalty is None else "ridge",
        inference=None if rows[0].std_err is None else "t",
        terms=tuple(rows),
        dropped_terms=terms.dropped,
        departures=terms.departures(),
        remarks=remarks,
        **noise.findings(),
    )


@dataclass(frozen=True)
class Noise:
    """What the residuals say, once the fit has `used` some degrees of freedom."""

    problem: Problem
    solution: Solution
    used: float
    variation: float

    @property
    def freedom(self) -> float:
        freedom = self.problem.data.weight - self.used
        return freedom if freedom > 1e-6 else 0.0

    @property
    def is_rounding(self) -> bool:
        level = self.problem.data.weight * self.problem.target_center**2
        return 2 * self.solution.loss <= 1e-28 * (self.variation + level)

    @property
    def uncertainty(self) -> Uncertainty | None:
        if not self.freedom:
            return None
        factor = self.solution.factor
        root = factor.inverse * math.sqrt(2 * self.solution.loss / self.freedom)
        return Uncertainty(factor.free, root, factor.n_slots, self.freedom)

    @property
    def remarks(self) -> tuple[str, ...]:
        data = self.problem.data
        if not self.freedom:
            weighted = data.weight < data.n_rows
            cause = f"Weights count rows, and these add up to {data.weight:g}. " if weighted else ""
            return (f"{cause}There are no more rows than terms, so there are no standard errors. Add rows.",)
        if self.is_rounding:
            return ("The fit is exact to rounding, so its standard errors and p-values mean nothing.",)
        return ()

    def findings(self) -> dict[str, float | None]:
        n, squares, scale = self.problem.data.weight, 2 * self.solution.loss, self.problem.outcome.scale
        return {
            "log_likelihood": finite(-n / 2 * (np.log(2 * np.pi * squares / n) + 2 * math.log(scale) + 1)),
            "residual_sd": scale * math.sqrt(squares / self.freedom) if self.freedom else None,
            "r_squared": max(1 - squares / self.variation, 0.0) if self.variation > 0 else None,
        }


def _variation(sums: Quadratic, about_mean: bool) -> float:
    return float(2 * sums.value - about_mean * sums.gradient[0] ** 2 / sums.hessian[0, 0])
