"""The recipe for the perceptron: the rule, then a verdict that can be checked."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.design.block import lowest_rows
from sureline.design.quadratic import starting_quadratic
from sureline.design.units import to_user_units
from sureline.errors import SurelineError
from sureline.fitting.problem import Problem
from sureline.fitting.results.conclude import assemble
from sureline.fitting.straight.identify import Identified, identify
from sureline.fitting.straight.recipe import attempt_likelihood
from sureline.inference.uncertainty import Coefficient
from sureline.language import _
from sureline.linalg.root import row_lengths
from sureline.model import Findings, Model, PerceptronModel
from sureline.model.findings import Finder, Reading, Verdict
from sureline.notes.fit import MarginLost, NotSeparable
from sureline.policy import POLICY
from sureline.solvers.firth import FirthLikelihood, firth_estimate
from sureline.solvers.perceptron import Epoch, count_errors, epochs, fewest_errors, settle, signed_scores, widest_margin
from sureline.solvers.separation import Separation
from sureline.solvers.solution import NotConvergedError

EPOCHS_ON_OVERLAP = 50  # where it can never stop, later epochs hardly ever find a better line
COMPILE_FROM_ROWS = 10_000  # from here the epochs take longer in Python than numba takes to load


@dataclass(frozen=True)
class FoundLine:
    coef: Vector
    found_by: Finder
    n_epochs: int
    n_errors: float = 0.0


def fit_perceptron(problem: Problem) -> Model:
    design, rows = problem.design, problem.rows
    if not (design.is_plain and design.intercept) or design.offsets or problem.formula.curves:
        raise SurelineError(_("The perceptron takes plain columns and an intercept. Use logistic regression for more."))
    sums = starting_quadratic(rows, design.n_slots)
    terms = identify(problem, sums.hessian)
    whitening = terms.rank.factor.root * np.sqrt(problem.n)
    exact = settle(rows, whitening, -terms.rank.factor.solve(sums.gradient), problem.sample)
    most_epochs = min(
        problem.spec.max_epochs, max(1, POLICY.perceptron_cells // (problem.data.n_rows * len(terms.free)))
    )
    margin, departures, kept = None, terms.departures(), terms.free
    if exact.line is None:
        line = _best_line(problem, terms, whitening, min(most_epochs, EPOCHS_ON_OVERLAP))
    else:
        line = _separating_line(problem, whitening, most_epochs, exact.line)
        if problem.spec.max_margin:
            # A column that follows from others still adds to the distance between rows, so only constants go.
            varying = [slot for slot in design.candidates.tolist()[1:] if _varies(slot, terms)]
            try:
                widest = widest_margin(rows, np.array(varying), _units(problem)[varying], line.coef)
                line, kept = FoundLine(widest, "exact solver", line.n_epochs), np.array([0, *varying])
                terms = terms.keeping(kept)
                departures = terms.departures()
            except NotConvergedError:
                departures += (MarginLost(),)
        nearest = lowest_rows(rows, partial(signed_scores, line=line.coef), 1).keys[0]
        margin = float(nearest / row_lengths(to_user_units(design, line.coef)[None, 1:])[0])

    user_coef, locate = to_user_units(design, line.coef), problem.data.table.origin.locate
    witness = tuple(exact.witness.tolist())
    verdict = Verdict(
        exact.line is not None,
        margin,
        line.n_errors / problem.outcome.weight_scale,
        line.n_epochs,
        line.found_by,
        witness,
        tuple(map(locate, witness)),
    )
    findings = Findings(
        "perceptron",
        Reading.of(problem.data),
        tuple(Coefficient(design.names[slot], float(user_coef[slot])) for slot in kept.tolist()),
        dropped_terms=terms.dropped,
        notes=departures if verdict.separable else (*departures, NotSeparable(len(witness))),
    )
    return PerceptronModel.of(assemble(problem, line.coef, user_coef, sums.moments, None, findings), verdict=verdict)


def _epochs(problem: Problem, whitening: Matrix, most: int) -> Iterator[Epoch]:
    compiled = problem.compiled or problem.data.n_rows >= COMPILE_FROM_ROWS
    return islice(epochs(problem.rows, whitening, compiled), most)


def _separating_line(problem: Problem, whitening: Matrix, most_epochs: int, exact: Vector) -> FoundLine:
    for n_epochs, epoch in enumerate(_epochs(problem, whitening, most_epochs), start=1):
        coef = whitening @ epoch.weights
        if epoch.mistakes == 0 and count_errors(problem.rows, [coef])[0] == 0:
            return FoundLine(coef, "rule", n_epochs)
    return FoundLine(exact, "exact solver", most_epochs)


def _best_line(problem: Problem, terms: Identified, whitening: Matrix, most_epochs: int) -> FoundLine:
    """More epochs only add candidates, so they never make it worse."""
    # Rows sorted by class can keep the rule far from any good line.
    logistic = attempt_likelihood(problem, terms.free)[1]
    if isinstance(logistic, Separation):
        logistic = firth_estimate(
            FirthLikelihood(problem.rows, terms.free, problem.family, problem.design), np.zeros(problem.design.n_slots)
        )
    # A tie goes to the earlier, and only the rule's lines depend on the order of the rows.
    lines: list[tuple[Vector, Finder]] = [(logistic.coef, "logistic regression")]
    if len(terms.free) in (2, 3):
        swept = problem.block(problem.design, problem.outcome, problem.data.subset(POLICY.swept_rows))
        lines.append((fewest_errors(swept, terms.free[1:]), "sweep"))
        if len(swept) == problem.data.n_rows:  # no line has fewer errors, so more epochs cannot find one
            most_epochs = 1
    passed = list(_epochs(problem, whitening, most_epochs))
    lines += [(whitening @ weights, "rule") for epoch in passed for weights in (epoch.average, epoch.weights)]
    errors = count_errors(problem.rows, [line for line, _finder in lines])
    best = int(np.argmax(errors <= errors.min() * (1 + 1e-12)))
    return FoundLine(*lines[best], len(passed), float(errors[best]))


def _varies(slot: int, terms: Identified) -> bool:
    combination = terms.rank.dependencies.get(slot)
    return combination is None or bool((np.abs(combination[terms.free[1:]]) > 1e-9).any())


def _units(problem: Problem) -> Vector:
    """What one unit of each slot is in the user's units."""
    design = problem.design
    return np.concatenate([[1], design.scales, np.ones(design.n_slots - design.n_dense)])
