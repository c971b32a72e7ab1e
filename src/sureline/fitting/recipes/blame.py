"""Naming the columns, levels and classes that make an estimate infinite."""

from functools import partial

import numpy as np

from sureline.arrays import Indices, Matrix, Vector, larger
from sureline.design.block import Block
from sureline.fitting.problem import Problem
from sureline.notes import Note
from sureline.notes.fit import Remedy, Separated
from sureline.notes.outcomes import ClassesApart
from sureline.solvers.inequalities import gains
from sureline.solvers.one_sided import lacking_classes
from sureline.solvers.separation import Separation, needed_terms
from sureline.table.labels import label_text

MOST_CLASSES_NAMED = 5


def blame(problem: Problem, slots: Indices, separation: Separation, remedy: Remedy) -> Note:
    """`slots` are the free ones."""
    if problem.family.several_scores:
        return _classes_apart(problem, slots, separation, remedy)
    design, alone, classes = problem.design, separation.one_sided, problem.family.ratio == "odds"
    if separation.kind == "complete":
        by_number = [design.slot_names[slot] for slot in alone[alone < design.n_dense].tolist()]
        names = by_number or needed_terms(problem.rows, slots, separation.direction)
        return Separated("complete", tuple(names), classes, remedy)
    # To move a pure reference level, all the others must move together; they are not to blame.
    blamed = {name for slot in alone.tolist() for name in design.owners[slot].columns}
    others = (slot for slot in _moving(separation.direction) if not blamed.issuperset(design.owners[slot].columns))
    named = sorted({*alone.tolist(), *others})
    by_levels = len(alone) == len(named) and (alone >= design.n_dense).all()
    return Separated("levels" if by_levels else "quasi", tuple(design.slot_names[k] for k in named), classes, remedy)


def _moving(by_slot: Vector) -> list[int]:
    return [slot for slot in np.flatnonzero(np.abs(by_slot) > 1e-6 * np.abs(by_slot).max()).tolist() if slot]


def _classes_apart(problem: Problem, slots: Indices, separation: Separation, remedy: Remedy) -> ClassesApart:
    design, target, direction = problem.design, problem.outcome.name, separation.direction
    labels = np.array(list(map(label_text, problem.outcome.classes or ())), dtype=object)
    if len(separation.one_sided) and separation.kind != "complete":
        lacks = lacking_classes(problem.rows, problem.family)
        levels = ((design.slot_names[slot], tuple(labels[lacks[:, slot]])) for slot in separation.one_sided.tolist())
        return ClassesApart(target, remedy, lacking=tuple(levels))
    if separation.kind == "complete":
        terms = needed_terms(problem.rows, slots, direction)
    else:
        moving = _moving(np.abs(problem.layout.matrix(direction)).max(axis=1))
        terms = list(dict.fromkeys(design.owners[slot].name for slot in moving))
    widest = problem.rows.reduce(partial(_widest_by_pair, direction=direction), larger)
    parted = np.maximum(widest, widest.T) > 1e-6 * widest.max()
    apart: list[tuple[str, tuple[str, ...]]] = []
    while parted.any() and len(apart) < MOST_CLASSES_NAMED:
        one = int(parted.sum(axis=1).argmax())
        apart.append((labels[one], tuple(labels[parted[one]])))
        parted[one] = parted[:, one] = False
    return ClassesApart(target, remedy, tuple(terms), tuple(apart))


def _widest_by_pair(block: Block, direction: Vector) -> Matrix:
    """The most that any row of one class gains on another class."""
    n_classes = block.layout.n_scores + 1
    own, rival = block.several.rivals(block.y, n_classes - 1)
    if block.layout.parallel:  # a score parts its two neighbours
        own, rival = own + rival - 1, own + rival
    widest = np.zeros((n_classes, n_classes))
    np.maximum.at(widest, (own, rival), gains(block, direction))
    return widest
