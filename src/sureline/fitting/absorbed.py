"""What any recipe needs beside absorbed levels: which rows count, and what is shown."""

import operator
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap

import numpy as np

from sureline.arrays import Mask, Vector
from sureline.design.block import Block
from sureline.design.terms import Term
from sureline.errors import SurelineError
from sureline.fitting.problem import Estimate, Problem
from sureline.formula.tree import call, column
from sureline.language import _
from sureline.linalg.root import placed
from sureline.names import listed
from sureline.notes.fit import Disconnected, NoEvents, Singletons, ZerosBetweenSets
from sureline.solvers.solution import LevelsApartError
from sureline.table.batch import Batch

NEVER = -1000.0  # a score whose e^score is exactly zero


Recipe = Callable[[Problem], Estimate]


def with_absorbed_levels(recipe: Recipe, problem: Problem) -> Estimate:
    if not (names := problem.formula.absorbed):
        return recipe(problem)
    estimate = as_shown(_without_empty_levels(recipe, problem) if problem.family.can_escape else recipe(problem))
    # An exact fit of one or two terms is allowed, as a line through two points is.
    if estimate.dropped and len(estimate.shown) > 2 and estimate.edf >= estimate.problem.data.n_rows:
        raise SurelineError(
            _(
                "The levels of {columns} and the other terms outnumber the {count:,} rows, so any target would be "
                "fitted exactly. Use fewer terms, or write + {terms} in place of the bar and what follows it, which "
                "gives a tuned ridge.",
                columns=listed(names),
                count=estimate.problem.data.n_rows,
                terms=" + ".join(call("C", column(name)).text() for name in names),
            )
        )
    return estimate


def as_shown(estimate: Estimate) -> Estimate:
    """Absorbed levels hold the intercept, and are not listed."""
    design = estimate.problem.design
    if design.absorbed is None:
        return estimate
    user_coef = estimate.user_coef.copy()
    user_coef[design.n_narrow :] += user_coef[0]
    user_coef[0] = 0
    shown = estimate.shown[~design.is_absorbed[estimate.shown]]
    return _with_disconnected_sets(replace(estimate, user_coef=user_coef, shown=shown))


def _with_disconnected_sets(estimate: Estimate) -> Estimate:
    """Each column but the largest has one redundant level. Any more leave some sums of levels unknown."""
    problem, factor = estimate.problem, estimate.solution.factor
    design, has_rows = problem.design, factor.gram.diagonal() > 0
    redundant = np.setdiff1d(np.flatnonzero(design.is_absorbed & has_rows), factor.free, assume_unique=True)
    if (count := len(redundant) - len(design.absorbed_terms) + 1) <= 0:
        return estimate
    # One sum of all the null vectors, in shares that do not cancel, stands for them all.
    null = placed(np.arange(1, len(redundant) + 1) ** 1.1, redundant, design.n_slots)
    null = np.where(has_rows, null - factor.solve(factor.gram @ null), np.nan)
    notes = (*estimate.notes, Disconnected(problem.formula.absorbed, count))
    return replace(estimate, problem=replace(problem, design=replace(design, null_vector=null)), notes=notes)


def _without_empty_levels(recipe: Recipe, problem: Problem) -> Estimate:
    """A level with no events has a rate of zero whatever the coefficients are, so its rows tell nothing of them."""
    design, notes = problem.design, []
    is_empty = design.is_absorbed & ~problem.rows.reduce(_has_events, operator.or_)
    for term in design.absorbed_terms:
        if (levels := is_empty[design.span(term)]).any():
            n_rows, problem = problem.data.n_rows, _without(problem, partial(_is_in, term=term, levels=levels))
            notes.append(NoEvents(term.name, int(levels.sum()), n_rows - problem.data.n_rows))
    estimate = _without_separated_rows(recipe, problem)
    empty = np.flatnonzero(estimate.problem.design.is_absorbed)[is_empty[design.is_absorbed]]  # curves add slots
    estimate.solution.coef[empty], estimate.user_coef[empty] = NEVER, NEVER
    return replace(estimate, notes=(*estimate.notes, *notes))


def _without_separated_rows(recipe: Recipe, problem: Problem) -> Estimate:
    """The levels of several columns can together send a row's rate to zero (Correia, Guimaraes and Zylkin 2019)."""
    fewer = problem
    while True:
        try:
            estimate = recipe(fewer)
        except LevelsApartError as error:
            n_rows, fewer = fewer.data.n_rows, _without(fewer, partial(_is_falling, direction=error.direction))
            if fewer.data.n_rows == n_rows:
                raise
        else:
            note = ZerosBetweenSets(problem.formula.absorbed, problem.data.n_rows - fewer.data.n_rows)
            return replace(estimate, notes=(*estimate.notes, note)) if note.n_rows else estimate


def _has_events(block: Block) -> Mask:
    found = np.zeros(block.design.n_slots, dtype=bool)
    for term in block.design.absorbed_terms:
        found[block.design.span(term)][block.cells(term)[block.sign == 0]] = True
    return found


def _is_in(block: Block, term: Term, levels: Mask) -> Mask:
    return np.asarray(levels[block.cells(term)])


def _is_falling(block: Block, direction: Vector) -> Mask:
    """Newton's step lowers the log of a rate that is bound for zero by about 1."""
    return np.asarray((block.sign < 0) & (block.matvec(direction) < -0.5))


def _without(problem: Problem, is_left_out: Callable[[Block], Mask]) -> Problem:
    data = problem.data
    block = partial(Block, problem.design, problem.outcome)

    def keep(batch: Batch) -> Batch:
        return batch.take(~is_left_out(block(batch)))

    table, sample = replace(data.table, rows=data.table.rows.map(keep), whole=None), keep(data.sample)
    n_rows, weight = table.rows.sum(_size).tolist()
    if len(sample) == 0:
        sample = table.rows.reduce(lambda batch: batch.take(np.arange(min(len(batch), 1000))), partial(max, key=len))
    kept = replace(data, table=table, sample=sample, n_rows=int(n_rows), weight=weight)
    scale = n_rows / weight if problem.weight_kind in ("precision", "sampling") else 1.0
    return replace(problem, data=kept, outcome=replace(problem.outcome, weight_scale=scale))


def _size(batch: Batch) -> Vector:
    return np.array([len(batch), len(batch) if batch.weight is None else batch.weight.sum(dtype=np.float64)])


@dataclass(frozen=True)
class LoneLevels:
    """Singletons: rows that are alone in a level, or become so once other such rows are gone (Correia 2015)."""

    are_left: Mask  # by slot: the levels that still have rows without them
    notes: tuple[Singletons, ...] = ()

    @property
    def n_rows(self) -> int:
        return sum(note.n_levels for note in self.notes)

    def other_rows(self, block: Block) -> Block:
        design = block.design
        return block.take(
            np.all([self.are_left[design.span(t)][block.cells(t)] for t in design.absorbed_terms], axis=0)
        )


def lone_levels(problem: Problem) -> LoneLevels | None:
    design, terms = problem.design, problem.design.absorbed_terms
    has_lost_rows = problem.family.can_escape and len(terms) > 1  # to another column's levels, since they were counted
    if not (has_lost_rows or any(1 in problem.data.levels[design.categories[t.columns[0]]].values() for t in terms)):
        return None
    level_sizes = partial(_level_sizes, weights_count=problem.weight_kind == "count")
    sizes, counts = problem.rows.sum(level_sizes), Counter[str]()
    while (is_lone := (sizes > 0) & (sizes <= 1)).any():
        span = design.span(term := next(each for each in terms if is_lone[design.span(each)].any()))
        counts[term.name] += int(is_lone[span].sum())
        sizes[span] *= ~is_lone[span]
        if len(terms) > 1:
            sizes = problem.rows.map(LoneLevels(sizes > 0).other_rows).sum(level_sizes)
    return LoneLevels(sizes > 0, tuple(starmap(Singletons, counts.items()))) if counts else None


def _level_sizes(block: Block, weights_count: bool) -> Vector:
    design, copies = block.design, block.copies if weights_count else None
    sizes = np.zeros(design.n_slots)
    for term in design.absorbed_terms:
        sizes[design.span(term)] = np.bincount(block.cells(term), copies, term.size)
    return sizes
