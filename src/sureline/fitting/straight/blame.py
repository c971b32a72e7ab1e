"""Naming the columns, levels and classes that make an estimate infinite."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from sureline.arrays import Indices, Mask, Matrix, Vector, larger
from sureline.design.block import Block
from sureline.design.design import Cell, Design, cell_of, coarsest, enclosing
from sureline.design.terms import Term
from sureline.errors import SurelineError
from sureline.fitting.problem import Problem
from sureline.notes import Note
from sureline.notes.fit import Remedy, Separated
from sureline.notes.outcomes import ClassesApart
from sureline.policy import POLICY
from sureline.solvers.separation import (
    MOST_TO_TRY_WITHOUT,
    Separation,
    find_separation,
    gains,
    lacking_sides,
    needed_terms,
)
from sureline.solvers.solution import NotConvergedError

MOST_CLASSES_NAMED = 5


def blame(problem: Problem, slots: Indices, separation: Separation, remedy: Remedy) -> Note:
    """`slots` are the free ones. If the user has ruled out any `remedy`, the note is raised as a refusal."""
    describe = _classes_apart if problem.family.several_scores else _separated
    if not problem.spec.firth:
        raise SurelineError(str(describe(problem, slots, separation, "none")))
    return describe(problem, slots, separation, remedy)


def _separated(problem: Problem, slots: Indices, separation: Separation, remedy: Remedy) -> Note:
    design, alone, classes = problem.design, separation.one_sided, problem.family.kind.predicts_probability
    if separation.kind == "complete":
        by_number = [design.slot_names[slot] for slot in alone[alone < design.n_dense].tolist()]
        names = by_number or _highest(design, needed_terms(problem.rows, slots, separation.direction))
        return Separated("complete", tuple(names), classes, remedy)
    numbers, pure = alone[alone < design.n_dense].tolist(), alone[alone >= design.n_dense].tolist()
    named = {slot: design.slot_names[slot] for slot in (*numbers, *coarsest(design, pure))}
    others = _other_causes(design, separation.direction, numbers, pure)
    names = [name for _, name in sorted((named | others).items())]
    return Separated("quasi" if numbers or others else "levels", tuple(names), classes, remedy)


def _other_causes(design: Design, direction: Vector, numbers: list[int], pure: list[int]) -> dict[int, str]:
    """By slot: what moves along the direction, and not merely on account of these numbers and pure cells."""
    # To move a pure reference level, all the others must move together; they are not to blame.
    blamed = {name for slot in (*numbers, *pure) for name in design.owners[slot].columns}
    moving = [slot for slot in _moving(direction) if slot in design.owners]
    highest = _highest(design, [design.owners[slot].name for slot in moving])
    causes: dict[int, str] = {}
    for term in dict.fromkeys(design.owners[slot] for slot in moving):
        is_led = any(_factors(design.owners[slot]) <= _factors(term) for slot in numbers)
        if term.name not in highest or is_led or blamed.issuperset(term.columns):
            continue
        if term.numbers and term.categories:
            causes |= _sloping_cells(design, term, direction, {cell_of(design, slot) for slot in pure})
        elif len(term.categories) > 1:
            causes[design.slots[term].start] = term.name
        else:
            causes |= {slot: design.slot_names[slot] for slot in moving if slot in design.slots[term]}
    return causes


def _sloping_cells(design: Design, term: Term, direction: Vector, pure: set[Cell]) -> dict[int, str]:
    """The cells whose own slope moves. That is a sum over terms, and a reference cell has no slot of its own in it."""
    alike = [each for each in design.multiplied if set(each.numbers) == set(term.numbers)]
    shares = {cell_of(design, slot): direction[slot] for each in alike for slot in design.slots[each]}
    slots = [slot for k, slot in enumerate(design.slots[term]) if k not in term.empty]
    found = {}
    for slot in slots:
        around = enclosing(cell_of(design, slot))
        slope = sum(shares.get(cell, 0.0) for cell in around)
        if abs(slope) > 1e-6 * np.abs(direction).max() and pure.isdisjoint(around):
            found[slot] = design.slot_names[slot]
    return {slots[0]: term.name} if len(found) == len(slots) else found


def _factors(term: Term) -> set[str]:
    return {each.name for each in term.numbers} | {each.name for each in term.categories}


def _highest(design: Design, names: Sequence[str]) -> list[str]:
    """Without the terms that are part of another, since x:z moves x and z with it."""
    factors = {term.name: _factors(term) for term in design.terms if term.name in names}
    products = [each for each in factors.values() if len(each) > 1]
    return [name for name, own in factors.items() if not any(own < other for other in products)]


def _moving(by_slot: Vector) -> list[int]:
    return [slot for slot in np.flatnonzero(np.abs(by_slot) > 1e-6 * np.abs(by_slot).max()).tolist() if slot]


def _classes_apart(problem: Problem, slots: Indices, separation: Separation, remedy: Remedy) -> ClassesApart:
    design, target, direction = problem.design, problem.outcome.name, separation.direction
    labels = np.array(problem.outcome.class_texts, dtype=object)
    if len(separation.one_sided) and separation.kind != "complete":
        lacks = lacking_sides(problem.rows, problem.family)
        cells = separation.one_sided.tolist()
        own = np.zeros_like(lacks)
        for lacking, named in zip(lacks, own, strict=True):
            named[coarsest(design, (slot for slot in cells if lacking[slot]))] = True
        levels = ((design.slot_names[slot], tuple(labels[own[:, slot]])) for slot in cells if own[:, slot].any())
        return ClassesApart(target, remedy, lacking=tuple(levels))
    if separation.kind == "complete":
        terms = needed_terms(problem.rows, slots, direction)
    else:
        terms = _parting_terms(problem, slots, direction)
    parted = _parted(problem, direction)
    apart: list[tuple[str, tuple[str, ...]]] = []
    while parted.any() and len(apart) < MOST_CLASSES_NAMED:
        one = int(parted.sum(axis=1).argmax())
        apart.append((labels[one], tuple(labels[parted[one]])))
        parted[one] = parted[:, one] = False
    return ClassesApart(target, remedy, tuple(_highest(design, terms)), tuple(apart))


def _parting_terms(problem: Problem, slots: Indices, direction: Vector) -> list[str]:
    """The linear program's direction also leans on terms that it could do without."""
    design, layout, parted = problem.design, problem.layout, _parted(problem, direction)
    sizes = np.abs(layout.matrix(direction)).max(axis=1)
    terms = list(dict.fromkeys(design.owners[slot].name for slot in sorted(_moving(sizes), key=lambda k: sizes[k])))
    is_quick = len(terms) <= MOST_TO_TRY_WITHOUT and layout.size < POLICY.separation_terms
    for name in terms[:] if is_quick else ():
        if not (fewer := [other for other in terms if other != name]):
            break
        kept = slots[[slot == 0 or design.owners[slot].name in fewer for slot in slots.tolist()]]
        hint = direction * np.isin(np.arange(layout.size), layout.free(kept))
        with suppress(NotConvergedError):
            found = find_separation(problem.rows, problem.sample, kept, hint)
            if found.kind != "none" and (_parted(problem, found.direction) >= parted).all():
                terms = fewer
    return [term.name for term in design.terms if term.name in terms]


def _parted(problem: Problem, direction: Vector) -> Mask:
    """Classes x classes."""
    widest = problem.rows.reduce(partial(_widest_by_pair, direction=direction), larger)
    return np.asarray(np.maximum(widest, widest.T) > 1e-6 * widest.max())


def _widest_by_pair(block: Block, direction: Vector) -> Matrix:
    """The most that any row of one class gains on another class."""
    n_classes = block.layout.n_scores + 1
    own, rival = block.family.rivals(block.y, n_classes - 1)
    if block.layout.parallel:  # a score parts its two neighbours
        own, rival = own + rival - 1, own + rival
    widest = np.zeros((n_classes, n_classes))
    np.maximum.at(widest, (own, rival), gains(block, direction))
    return widest
