"""Fitting the curves with one set of bases: from the straight fit, by PIRLS and REML, with bins for many rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.bins import BinnedBlock, Bins
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.design.gaussians import Surface
from sureline.design.quadratic import starting_quadratic, total_quadratic
from sureline.design.terms import Term
from sureline.fitting.curves.terms import roughness_penalties
from sureline.fitting.problem import Problem, kept_blocks
from sureline.fitting.recipes.identify import Identified
from sureline.fitting.recipes.straight import attempt_likelihood, neutral_start, solve_least_squares
from sureline.policy import POLICY
from sureline.solvers.outer import pirls
from sureline.solvers.penalty import Precision
from sureline.solvers.reml import TIE, Reml, Smoothing
from sureline.solvers.separation import Separation
from sureline.table.rows import Rows
from sureline.table.sampling import thinned

# Where there is no finite estimate, a prior of about 5 in the score for a standard deviation,
# a level or a basis.
SEPARATED_RIDGE = 1 / 5**2
SURE = 7  # in log-odds
CHECKED_ROWS, TOLERATED_SHARE = 1000, 0.2  # of a standard error
LEAST_ERROR = 1e-5  # of the curves' size: what holding the bases off the straight line can cost


@dataclass(frozen=True)
class StraightFit:
    """The fit without any bases. It settles which straight terms there are, and the curves start from it."""

    problem: Problem
    kept: Identified
    coef: Vector
    variation: float | None = None
    separation: Separation | None = None
    is_separated_by_curves: bool = False  # though not by the straight terms

    def start(self, problem: Problem) -> Vector:
        zeros = np.zeros((problem.layout.copies, problem.design.n_slots - self.problem.design.n_slots))
        return with_weights(self.problem, self.coef, zeros)

    def free(self, problem: Problem) -> Indices:
        bases, free = np.arange(problem.design.n_straight, problem.design.n_narrow), self.kept.free
        random = problem.design.random_spans.values()
        return problem.layout.free(np.r_[free + len(bases) * (free >= bases[0]), bases, *random])

    def ridge(self, design: Design) -> Vector:
        """By slot."""
        ridge = np.zeros(design.n_slots)
        if self.separation is not None or self.is_separated_by_curves:
            gram = starting_quadratic(self.problem.rows, self.problem.design.n_slots).hessian
            dense = gram[: design.n_dense, : design.n_dense] / gram[0, 0]
            ridge[1:] = SEPARATED_RIDGE
            ridge[: design.n_dense] *= dense.diagonal() - dense[0] ** 2 * design.intercept
            for term in design.curved:
                if isinstance(basis := term.basis, Surface):  # dozens of its Gaussians add up at any point
                    ridge[design.slots[term]] *= np.square(basis.values(*basis.places)).sum(axis=0).mean()
        ridge[design.n_narrow :] = 1 if design.random else ridge[design.n_narrow :]  # they are spherical here
        return ridge


def with_weights(problem: Problem, coef: AnyArray, weights: Matrix) -> Vector:
    """A problem's coefficients, with these in place of its bases' weights. They have a row for each copy."""
    design, layout = problem.design, problem.layout
    copies, cuts = np.split(coef, [layout.copies * design.n_slots])
    before, _, after = np.split(copies.reshape(layout.copies, -1), [design.n_straight, design.n_narrow], axis=1)
    return np.concatenate([np.hstack([before, weights, after]).ravel(), cuts])


def fit_straight(plain: Problem) -> StraightFit:
    design, family, zero = plain.design, plain.family, np.zeros(plain.layout.size)
    if len(design.candidates) == 0 and not design.absorbed:
        variation = 2 * total_quadratic(plain.rows, zero).value if family.is_quadratic else None
        return StraightFit(plain, Identified.none(design), zero, variation)
    if family.is_quadratic:
        kept, solution, _, variation = solve_least_squares(plain, design.candidates)
        return StraightFit(plain, kept, solution.coef, variation)
    kept, result = attempt_likelihood(plain, design.candidates)
    if isinstance(result, Separation):
        return StraightFit(plain, kept, neutral_start(plain, kept), separation=result)
    # A row that is sure and wrong has a slope but no curvature, so a quadratic model promises a boundless gain.
    least = -family.link.from_log_odds(SURE)
    is_safe = not family.kind.has_boundary or plain.rows.reduce(partial(_worst, coef=result.coef), min) > least
    return StraightFit(plain, kept, result.coef if is_safe or design.offsets else zero)


def _worst(block: Block, coef: Vector) -> float:
    return float((block.sign * block.scores(coef)).min(initial=0))


@dataclass(frozen=True)
class BinnedProblem(Problem):
    bins: Mapping[Term, Bins] = field(default_factory=dict)

    @cached_property
    def rows(self) -> Rows[Block]:
        rows = self.data.table.rows.map(partial(BinnedBlock, self.design, self.outcome, bins=self.bins))
        return kept_blocks(rows, self.data.n_rows * (3 + 2 * len(self.design.columns) + 3 * len(self.bins)))


@dataclass(frozen=True)
class CurveFit:
    """The curves, with one basis each."""

    resolutions: tuple[int, ...]
    bases: list[Term]
    problem: Problem
    reml: Reml

    @cached_property
    def sample(self) -> Block:
        return Block(self.problem.design, self.problem.outcome, thinned(self.problem.data.sample, CHECKED_ROWS))

    def refitted(self, log_lambda: Vector | None = None) -> "CurveFit":
        """With the best shape, if the family has one, and at any given `log_lambda`."""
        problem, shape = self.problem, self.problem.outcome.shape if self.problem.family.estimates_shape else None
        if log_lambda is None and shape is None:
            return self
        start = self.reml if log_lambda is None else replace(self.reml, log_lambda=log_lambda)
        reml, best = pirls(problem.rows, start, shape, is_fixed=log_lambda is not None)
        return replace(self, reml=reml, problem=problem if shape is None else problem.with_shape(best))

    def has_accurate_bins(self) -> bool:
        """Whether the binned scores differ from the exact ones by far less than their standard errors."""
        if not isinstance(problem := self.problem, BinnedProblem):
            return True
        fit, binned = self.reml, BinnedBlock(problem.design, problem.outcome, self.sample.batch, bins=problem.bins)
        exact, near = (each.moves(fit.coef) for each in (self.sample, binned))
        error = np.mean(np.square(exact - near)) + LEAST_ERROR**2 * np.var(exact)
        return bool(error * fit.working.sums.hessian[0, 0] <= TOLERATED_SHARE**2 * fit.dispersion * fit.edf.sum())

    def share_used(self, term: Term) -> float:
        """Degrees of freedom per basis, in the group with the most."""
        edf = self.reml.edf[self.problem.layout.places(np.array(self.problem.design.slots[term]))]
        return float(edf.reshape(-1, len(term.basis or ())).mean(axis=1).max())


def smooth(problem: Problem, straight: StraightFit, start: Vector, rival: Reml | None = None) -> Reml:
    """A fit that starts at its `rival`'s curves is left unfinished if its first pass promises nothing better."""
    rows, design, is_binned = problem.rows, problem.design, isinstance(problem, BinnedProblem)
    sums, ridge = total_quadratic(rows, start, expected=True), straight.ridge(design)
    choices = roughness_penalties(problem, sums.hessian, ridge, is_binned)
    ridge[design.n_straight : design.n_narrow] = 0  # it is in their own penalties
    penalties = [*(each[0] for each in choices), *Precision.ridge(ridge, problem.layout).penalties]
    n_straight = len(straight.problem.layout.free(straight.kept.free))
    free, groups = straight.free(problem), None if sums.hessian.groupings else _many_groups(problem)
    smoothing = Smoothing(problem.family, problem.n, free, n_straight, _may_scale(problem), is_binned, groups)
    fit = Reml.first(smoothing.working(rows, start, sums, problem.outcome.shape, None), penalties)
    seconds = {j: each[1] for j, each in enumerate(choices) if each[1:]}

    def second(fit: Reml) -> Reml:
        return Reml.first(fit.working, [seconds.get(j, each) for j, each in enumerate(fit.penalties)], fit)

    if rival is not None and not (fit.beats(rival) or (seconds and second(fit).beats(rival))):
        return fit
    fit = pirls(rows, fit)[0]
    if not seconds or (other := second(fit)).criterion > fit.criterion + TIE:
        return fit
    other = pirls(rows, other)[0]
    return fit if fit.beats(other) else other


def _many_groups(problem: Problem) -> Indices | None:
    """The slots of each group's bases, in the curve that has the most groups."""
    design = problem.design
    slots = max((np.reshape(design.slots[term], (-1, len(term.basis or ()))) for term in design.curved), key=len)
    return np.array([problem.layout.places(each) for each in slots]) if len(slots) >= POLICY.many_curves else None


def _may_scale(problem: Problem) -> bool:
    family = problem.family
    if family.estimates_shape:  # until it has one
        return problem.outcome.shape == 0
    has_dispersion = family.kind.trials_role is None or problem.total_weight > problem.n * (1 + 1e-9)
    return family.may_overdisperse and problem.spec.errors != "model" and has_dispersion
