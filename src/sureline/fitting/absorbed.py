"""What any recipe needs beside absorbed levels: which rows count, and what is shown."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from sureline.arrays import Mask, Vector
from sureline.design.block import Block
from sureline.errors import SurelineError
from sureline.fitting.estimate import Estimate
from sureline.fitting.problem import Problem
from sureline.notes import Note
from sureline.notes.levels import NoEvents
from sureline.table.batch import Batch

NEVER = -1000.0  # a score whose e^score is exactly zero


Recipe = Callable[[Problem], Estimate]


def with_absorbed_levels(recipe: Recipe, problem: Problem) -> Estimate:
    if (absorbed := problem.design.absorbed) is None:
        return recipe(problem)
    estimate = as_shown(_without_empty_levels(recipe, problem) if problem.family.can_escape else recipe(problem))
    # Like two points, one row to spare gives its line.
    if estimate.dropped and len(estimate.shown) > 2 and estimate.edf >= estimate.problem.data.n_rows:
        raise SurelineError(
            f"The levels of {absorbed.name} and the other terms outnumber the {estimate.problem.data.n_rows:,} rows, "
            f"so any target would be fitted exactly. Use fewer terms, or write + C({absorbed.name}) in place of "
            f"| {absorbed.name}, which gives a tuned ridge."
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
    return replace(estimate, user_coef=user_coef, shown=estimate.shown[estimate.shown < design.n_narrow])


def _without_empty_levels(recipe: Recipe, problem: Problem) -> Estimate:
    """A level with no events has a rate of zero whatever the coefficients are, so its rows tell nothing of them."""
    design, data = problem.design, problem.data
    assert design.absorbed is not None
    has_events = problem.rows.reduce(_has_events, operator.or_)
    if has_events.all():
        return recipe(problem)
    keep = partial(_rows_of, like=replace(problem.sample, batch=data.sample.take(slice(0))), levels=has_events)
    table, sample = replace(data.table, rows=data.table.rows.map(keep), whole=None), keep(data.sample)
    n_rows, weight = table.rows.reduce(_size, operator.add).tolist()
    if len(sample) == 0:
        sample = table.rows.reduce(_some_rows, partial(max, key=len))
    kept = replace(data, table=table, sample=sample, n_rows=int(n_rows), weight=weight)
    scale = n_rows / weight if problem.weight_kind in ("precision", "sampling") else 1.0
    fewer = replace(problem, data=kept, outcome=replace(problem.outcome, weight_scale=scale))
    estimate = recipe(fewer)
    empty = design.n_narrow + np.flatnonzero(~has_events)
    estimate.solution.coef[empty], estimate.user_coef[empty] = NEVER, NEVER - estimate.user_coef[0]
    note: Note = NoEvents(design.absorbed.name, len(empty), data.n_rows - kept.n_rows)
    return replace(estimate, notes=(*estimate.notes, note))


def _has_events(block: Block) -> Mask:
    term = block.design.absorbed
    assert term is not None
    found = np.zeros(term.size, dtype=bool)
    found[block.cells(term)[block.sign == 0]] = True
    return found


def _rows_of(batch: Batch, like: Block, levels: Mask) -> Batch:
    assert like.design.absorbed is not None
    return batch.take(levels[replace(like, batch=batch).cells(like.design.absorbed)])


def _size(batch: Batch) -> Vector:
    return np.array([len(batch), len(batch) if batch.weight is None else batch.weight.sum(dtype=np.float64)])


def _some_rows(batch: Batch) -> Batch:
    return batch.take(np.arange(min(len(batch), 1000)))
