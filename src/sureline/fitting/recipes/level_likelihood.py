"""What maximum likelihood needs when there are many levels: a closer start, and its own account of no maximum."""

from contextlib import suppress
from itertools import islice

import numpy as np

from sureline.arrays import Vector
from sureline.design.quadratic import total_quadratic
from sureline.errors import SurelineError
from sureline.fitting.problem import Problem
from sureline.names import listed
from sureline.solvers.likelihood import Likelihood, has_settled
from sureline.solvers.newton import newton_iterates
from sureline.solvers.solution import NotConvergedError, Solution

FURTHER_STEPS = 40


def with_matching_totals(problem: Problem, coef: Vector) -> Vector:
    """Under a log link, move each level to where its fitted total is its observed one.

    One level far from its start would otherwise shorten every Newton step, for all the others too.
    """
    if not problem.family.is_log_linear:
        return coef
    sums, first = total_quadratic(problem.rows, coef, expected=True), problem.design.n_narrow
    ratios = 1 - sums.gradient[first:] / sums.hessian.diagonal()[first:]
    moves = np.log(np.where(ratios > 0, ratios, 1))
    term = problem.design.eliminated
    assert term is not None
    if term.categories[0].contrasts:  # the reference moves with the intercept
        return np.concatenate([coef[:1] + moves[0], coef[1:first], coef[first:] + moves - moves[0]])
    return np.concatenate([coef[:first], coef[first:] + moves])


def despite_doubt(problem: Problem, likelihood: Likelihood, coef: Vector, inflation: float) -> Solution:
    """For absorbed levels, where Firth's penalty would bias the terms as it adds half an event to every level.

    `inflation` is that of the terms under even weights. It grows without bound as an estimate runs off.
    """
    design, moves = problem.design, np.zeros(len(coef))
    with suppress(NotConvergedError):
        for iterate in islice(newton_iterates(likelihood, coef), FURTHER_STEPS):
            moves = np.abs(iterate.step) * design.reach(*iterate.local.sums.moments[:2])
            if iterate.second_order.factor.inflation > max(1e10, 1e4 * inflation):
                break
            if has_settled(problem.rows, design, problem.layout, iterate, 1e-6, problem.family.link):
                return iterate.solution()
    names = [name for slot, name in design.names.items() if moves[slot] > 0.01]
    if not names:
        raise NotConvergedError
    raise SurelineError(
        f"There is no finite estimate for {listed(names, 8)}: within the levels of {problem.formula.absorbed}, that "
        "picks out rows whose counts are all zero. Leave out those rows or the term, or merge it with another level."
    )
