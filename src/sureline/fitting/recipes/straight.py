"""The recipe for a model without curves."""

from sureline.fitting.estimate import Estimate
from sureline.fitting.problem import Problem
from sureline.fitting.recipes.least_squares import estimate_least_squares
from sureline.fitting.recipes.likelihood import estimate_likelihood


def estimate_straight(problem: Problem) -> Estimate:
    return (estimate_least_squares if problem.family.is_quadratic else estimate_likelihood)(problem)
