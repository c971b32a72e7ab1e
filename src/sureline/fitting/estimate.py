"""What a recipe finds. All that follows from it is worked out alike for every recipe."""

from collections.abc import Callable
from dataclasses import dataclass

from sureline.arrays import AnyArray, Indices, Vector
from sureline.fitting.problem import Problem
from sureline.inference.flatness import FittedCurve
from sureline.inference.uncertainty import Uncertainty
from sureline.model.findings import CurveSummary, Errors, Method, PenaltyPath
from sureline.model.random import RandomEffects
from sureline.notes import Note
from sureline.solvers.newton import Objective
from sureline.solvers.penalty import Precision
from sureline.solvers.separation import Kind as Separation
from sureline.solvers.solution import Solution


@dataclass(frozen=True)
class Mixed:
    """What follows otherwise beside random effects, since the likelihood is not that of the solution's loss."""

    effects: RandomEffects
    uncertainty: Uncertainty
    errors: Errors
    log_likelihood: float  # always of maximum likelihood
    n_parameters: float  # coefficients and variances
    dispersion: float | None = None


@dataclass(frozen=True)
class Estimate:
    problem: Problem  # with the design that was fitted
    method: Method
    solution: Solution
    edf: float  # the degrees of freedom that the fit used
    user_coef: Vector  # by slot
    # The linear map, along the first axis, from the solver's coefficients to those that the summary shows.
    report: Callable[[AnyArray], AnyArray]
    shown: Indices  # the slots that it shows
    dropped: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()
    objective: Objective | None = None  # to profile, if that is valid
    variation: float | None = None  # for least squares, the target's sum of squares about the null model
    target_sums: tuple[float, float] | None = None  # its total and sum of squares, if the fit's own pass gave them
    separation: Separation | None = None
    path: PenaltyPath | None = None
    curves: tuple[CurveSummary, ...] = ()
    shapes: tuple[FittedCurve, ...] = ()  # for the test of each curve
    bias: Precision | None = None  # the penalty, as a sandwich should allow for it
    penalised: frozenset[int] = frozenset()  # shown slots that a penalty holds, which get no p-value
    mixed: Mixed | None = None
