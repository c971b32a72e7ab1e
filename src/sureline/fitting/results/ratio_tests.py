"""Likelihood-ratio tests of whole terms. They need the rows; Wald's and F need only the saved model."""

import numpy as np

from sureline.arrays import Matrix
from sureline.fitting.estimate import Estimate
from sureline.fitting.results.dispersed import over_dispersion
from sureline.inference.hypotheses import TermTest, from_chi_squared
from sureline.inference.profile import TOLERANCE
from sureline.inference.uncertainty import Coefficient
from sureline.model.groups import whole_terms
from sureline.solvers.newton import minimise
from sureline.solvers.solution import NotConvergedError


def ratio_tests(estimate: Estimate, terms: list[Coefficient]) -> tuple[TermTest, ...]:
    """After profiling. A lone coefficient's profile has made its test already, unless its p-value underflowed."""
    design = estimate.problem.design
    if design.is_plain and not design.coded and len(terms) <= design.n_slots and all(each.p_value for each in terms):
        return ()
    estimate = over_dispersion(estimate)
    contrasts = estimate.report(np.eye(len(estimate.solution.coef)))[estimate.shown]
    losses: dict[frozenset[bytes], float] = {}

    def loss_without(zeros: Matrix) -> float:
        if (key := frozenset(each.tobytes() for each in zeros)) not in losses:
            losses[key] = _least_loss(estimate, zeros)
        return losses[key]

    tests = []
    for group in whole_terms(estimate.problem.formula, design, terms, estimate.notes):
        if group.df and (len(group.rows) > 1 or group.relatives or not terms[group.rows[0]].p_value):
            zeros = group.estimable(contrasts)
            try:
                rise = loss_without(zeros) - loss_without(zeros[: -group.df])
            except NotConvergedError:
                continue  # it gets Wald's test, and is labelled so
            tests.append(from_chi_squared(group.name, group.df, 2 * rise, "likelihood ratio"))
    return tuple(tests)


def _least_loss(estimate: Estimate, zeros: Matrix) -> float:
    """Where `zeros` @ coef = 0."""
    objective, coef, factor = estimate.objective, estimate.solution.coef, estimate.solution.factor
    assert objective is not None
    if len(zeros) == 0:
        return objective(coef).value
    origin = np.zeros(len(coef))
    if len(zeros) == len(factor.free):
        return objective(origin).value
    normals, triangle = np.linalg.qr((zeros @ factor.root).T)
    guess = coef - factor.root @ normals @ np.linalg.solve(triangle.T, zeros @ coef)
    start = guess if objective(guess).value < objective(origin).value else origin
    last = minimise(objective, start, TOLERANCE, zeros)
    return last.local.value - last.decrement / 2
