"""Curves at their REML smoothness. Each pass gives a working least-squares problem, in which it is chosen anew."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.quadratic import Quadratic, total_quadratic
from sureline.families import Family
from sureline.solvers.dispersion import pearson_chi_squared, shows_overdispersion
from sureline.solvers.firth import leverages
from sureline.solvers.likelihood import Likelihood
from sureline.solvers.newton import shorten
from sureline.solvers.smoothness import Choice, Penalty, Working, choose_smoothness
from sureline.solvers.solution import NotConvergedError, Solution
from sureline.table.rows import Rows

MAX_PASSES, MAX_TUNED_PASSES = 200, 40
MAX_BINNED_SQUARES = 12  # passes of least squares, each of which should gain several digits
SWEEPS, FEW_SWEEPS = 30, 3  # over the strengths; few, where the next reweighting will move them anyway
REACH = 4.0  # how far one reweighting is trusted to move the logarithm of a strength
NO_FREEDOM = 1e-5  # in effective degrees of freedom, under a middling penalty
WORTH = 0.5  # in twice the log-likelihood; less is a tie, which the simpler model wins


@dataclass(frozen=True)
class Roughness:
    slots: slice
    held: Matrix  # see `Penalty.of`
    matrix: Matrix
    other: Matrix | None = None  # another measure, which is taken unless it does worse


@dataclass(frozen=True)
class Smoothing:
    """What is to be fitted: unpenalised `straight` coefficients, and curves."""

    rows: Rows[Block]
    family: Family
    n: float
    straight: Indices
    curves: list[Roughness]
    base: Vector  # a ridge on each coefficient, usually none
    strength: float | None  # the logarithm of every curve's; None to choose them
    may_scale: bool  # counts that are overdispersed are smoothed as such
    is_binned: bool  # the Gram matrix is close, and the gradient all but exact

    @cached_property
    def free(self) -> Indices:
        return np.asarray(np.r_[self.straight, *(each.slots for each in self.curves)])


@dataclass(frozen=True)
class Smoothed:
    choice: Choice
    sums: Quadratic  # where its working problem was made
    dispersion: float
    is_squares: bool

    @cached_property
    def solution(self) -> Solution:
        """The last step is small enough to take unseen."""
        loss = self.sums.value + self.choice.change_of_loss
        loss = max(loss, 0.0) if self.is_squares else loss  # an exact fit leaves rounding
        return Solution(self.choice.coef, self.choice.factor, loss, self.sums.moments)

    @cached_property
    def kept(self) -> Matrix:
        """The share of each coefficient that the penalty leaves, and what it passes to the others."""
        root = self.choice.factor.root
        return np.asarray(np.diag(root.any(axis=1)) - root @ (self.choice.penalty @ root).T)

    @property
    def edf(self) -> Vector:
        """Each coefficient's effective degrees of freedom."""
        return self.kept.diagonal()

    def beats(self, other: "Smoothed") -> bool:
        """By REML, whatever their bases."""
        own, others = self.choice, other.choice
        if self.is_squares:
            return own.criterion < others.criterion - WORTH
        misfit = 2 * (self.solution.loss - other.solution.loss) + own.roughness - others.roughness
        return misfit / max(self.dispersion, other.dispersion) + own.log_determinants - others.log_determinants < -WORTH


def smooth(task: Smoothing, start: Vector, rival: Smoothed | None = None) -> Smoothed:
    """A fit that starts at its `rival`'s curves is left unfinished if its first pass promises nothing better."""
    sums = total_quadratic(task.rows, start, expected=True)

    def penalty(curve: Roughness, matrix: Matrix) -> Penalty:
        return Penalty.of(curve.slots, matrix, curve.held, sums.hessian.rest, task.base[curve.slots])

    first = [penalty(each, each.matrix) for each in task.curves]
    problem, dispersion = _working(task, start, sums, None)
    others = [
        own if each.other is None else penalty(each, each.other) for each, own in zip(task.curves, first, strict=True)
    ]

    def otherwise(fit: Smoothed) -> Smoothed:
        return replace(fit, choice=_first_choice(task, fit.choice.problem, others, fit.choice))

    fit = Smoothed(_first_choice(task, problem, first), sums, dispersion, task.family.is_quadratic)
    has_other = any(each.other is not None for each in task.curves)
    if rival is not None and not (fit.beats(rival) or (has_other and otherwise(fit).beats(rival))):
        return fit
    fit = _settle(task, fit)
    if not has_other:
        return fit
    other = otherwise(fit)
    if other.choice.criterion > fit.choice.criterion + WORTH:
        return fit
    other = _settle(task, other)
    return fit if fit.beats(other) else other


def refit(task: Smoothing, fit: Smoothed, strengths: Vector) -> Smoothed:
    choice = _fixed_choice(fit.choice.problem, fit.choice.penalties, strengths)
    return _settle(task, replace(fit, choice=choice), is_fixed=True)


def _fixed_choice(problem: Working, penalties: Sequence[Penalty], strengths: Vector) -> Choice:
    if (choice := Choice.of(problem, penalties, strengths)) is None:
        raise NotConvergedError
    return choice


def _first_choice(task: Smoothing, problem: Working, penalties: list[Penalty], near: Choice | None = None) -> Choice:
    if task.strength is not None:
        return _fixed_choice(problem, penalties, np.full(len(penalties), task.strength))
    start = np.array([(each.weakest + each.strongest) / 2 for each in penalties])
    if near is not None:
        is_same = [a.roughness is b.roughness for a, b in zip(penalties, near.penalties, strict=True)]
        start = np.where(is_same, near.strengths, start)
    first = _fixed_choice(replace(problem, drift=0 * problem.drift), penalties, start)
    # Bases that add nothing to the straight terms, as over two values of x, leave the criterion flat: they stay zero.
    edf = np.einsum("ij,ij->i", problem.gram @ first.factor.root, first.factor.root)
    if any(idle := [edf[each.slots].sum() < NO_FREEDOM for each in penalties]):
        penalties = [replace(p, weakest=p.strongest) if pin else p for p, pin in zip(penalties, idle, strict=True)]
        first = _fixed_choice(first.problem, penalties, np.where(idle, [each.strongest for each in penalties], start))
    return choose_smoothness(first, np.full(len(start), np.inf), SWEEPS if task.family.is_quadratic else FEW_SWEEPS + 1)


def _settle(task: Smoothing, fit: Smoothed, *, is_fixed: bool = False) -> Smoothed:
    """Step, and choose again, until neither changes anything. A strength that turns back gets a shorter reach."""
    is_quadratic, size = task.family.is_quadratic, len(task.curves)
    reach, last = np.full(size, np.inf if is_quadratic else REACH), np.zeros(size)
    # One step solves exact least squares, unless it gains so much that the rest is lost in rounding.
    if is_quadratic and not task.is_binned and fit.choice.squares > 1e-6 * fit.choice.problem.squares:
        return replace(fit, dispersion=fit.choice.squares / (fit.choice.problem.df or 1))
    tolerance, previous = 0.05 if task.is_binned else 1e-3, np.inf
    for passes in range(MAX_BINNED_SQUARES if is_quadratic and task.is_binned else MAX_PASSES):
        before = fit.choice
        coef, sums = _step(task, fit)
        problem, dispersion = _working(task, coef, sums, fit)
        choice = _fixed_choice(problem, before.penalties, before.strengths)
        if passes < MAX_TUNED_PASSES and not is_fixed and task.strength is None:
            choice = choose_smoothness(choice, reach, SWEEPS if is_quadratic else FEW_SWEEPS)
        fit, change = Smoothed(choice, sums, dispersion, is_quadratic), choice.strengths - before.strengths
        is_stalled = choice.decrement > previous / 2 and choice.decrement < 1e-13 * (sums.hessian.diagonal() @ coef**2)
        if choice.decrement <= tolerance * dispersion or is_stalled:
            return fit
        shorter, longer = (
            np.maximum(np.abs(change), np.abs(last)) / 2,
            np.minimum(1.5 * reach, np.maximum(reach, REACH)),
        )
        reach = np.where((change * last < 0) & (passes > 1), shorter, longer)
        last, previous = change, choice.decrement
    raise NotConvergedError


def _step(task: Smoothing, fit: Smoothed) -> tuple[Vector, Quadratic]:
    choice, coef = fit.choice, fit.choice.problem.coef
    if task.family.is_quadratic:
        sums = total_quadratic(task.rows, choice.coef, hessian=False)
        return choice.coef, replace(fit.sums, value=sums.value, gradient=sums.gradient)
    value = fit.sums.value + float(coef @ choice.penalty @ coef) / 2
    rounding = 1e-12 * (abs(value) + float(choice.penalty.diagonal() @ coef**2))
    objective = Likelihood(task.rows, task.free, choice.penalty, expected=True)
    share, local = shorten(objective, coef, choice.step, value + rounding, choice.decrement)
    return coef + share * choice.step, local.sums


def _working(task: Smoothing, coef: Vector, sums: Quadratic, last: Smoothed | None) -> tuple[Working, float]:
    """With the dispersion."""
    family, drift, squares = task.family, np.zeros(len(coef)), 2 * sums.value
    is_scaled, df = family.estimates_dispersion, max(task.n - len(task.straight), 1e-6)
    if not family.is_quadratic and (is_scaled or task.may_scale):
        squares = pearson_chi_squared(task.rows, coef)
        left = df if last is None else max(task.n - last.edf.sum(), 1.0)
        is_scaled = is_scaled or shows_overdispersion(squares, left)
    # The drift costs more than a pass, and matters only where rows are few.
    if last is not None and family.can_escape and not (family.several_scores or task.is_binned):
        share = partial(leverages, coef=coef, root=last.choice.factor.root, heavy_rows=1)
        drift = task.rows.reduce(share, operator.add).gradient
    squares, residual_df = (squares, df) if is_scaled else (0.0, None)
    resolution = 1e-4 if task.is_binned else 1e-13
    problem = Working(
        coef, sums.gradient, sums.hessian.rest, squares, residual_df, task.free, task.base, drift, resolution
    )
    return problem, squares / df if is_scaled else 1.0
