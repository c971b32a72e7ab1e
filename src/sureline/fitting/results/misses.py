"""What the lack-of-fit check found, as notes that say what to try."""

from dataclasses import replace

from sureline.design.terms import Term
from sureline.fitting.problem import Problem
from sureline.formula.tree import Formula, Node, call, column
from sureline.inference.lack_of_fit import Miss
from sureline.notes import Note
from sureline.notes.misses import LackOfFit, MissedInteraction, ReplicatesMissed

MOST_TERMS_WRITTEN_OUT = 8


def notes_of_misses(problem: Problem, misses: list[Miss]) -> tuple[Note, ...]:
    notes: list[Note] = [
        ReplicatesMissed(miss.p_value)
        if miss.by_replicates
        else LackOfFit(problem.family.model, miss.p_value, _curve_to_try(problem, miss.bent))
        for miss in misses
        if not miss.crossed
    ]
    if crossed := [miss for miss in misses if miss.crossed]:
        pairs = [tuple(_factor(problem.formula, term) for term in miss.crossed) for miss in crossed]
        names = tuple((miss.crossed[0].name, miss.crossed[1].name) for miss in crossed)
        notes.insert(0, MissedInteraction(names, crossed[0].p_value, _formula_with(problem, pairs)))
    return tuple(notes)


def _curve_to_try(problem: Problem, bent: Term | None) -> str | None:
    if problem.spec.formula is None:
        return None
    names = list(problem.design.numbers)
    if bent is not None:
        return call("s", bent.numbers[0].expression).text()
    return call("s", column(names[0])).text() if len(names) == 1 else "s()"


def _factor(formula: Formula, term: Term) -> Node:
    """A main effect as the formula writes it."""
    if term.numbers:
        return term.numbers[0].expression
    as_labels = call("C", column(term.name))
    return as_labels if (as_labels,) in formula.terms else column(term.name)


def _formula_with(problem: Problem, pairs: list[tuple[Node, ...]]) -> str:
    spec, formula = problem.spec, problem.formula
    added = "".join(f" + {a.text()}:{b.text()}" for a, b in pairs)
    if spec.formula is not None and formula.absorbed is None:
        return spec.formula.strip() + added
    is_every_column = spec.formula is None and not spec.features and spec.degree == 1 and formula.intercept
    if is_every_column and len(formula.terms) > MOST_TERMS_WRITTEN_OUT:
        return f"{formula.target.text()} ~ .{added}"
    return str(replace(formula, terms=(*formula.terms, *pairs)))
