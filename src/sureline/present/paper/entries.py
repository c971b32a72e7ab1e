"""A model's coefficients as a paper lists them: by term, with reference levels, and as ratios where those are usual."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, product

import numpy as np

from sureline.design.design import reference_slots
from sureline.design.terms import Scaled, Term
from sureline.formula.tree import column
from sureline.inference.uncertainty import Coefficient
from sureline.model import Model
from sureline.model.groups import Aliases, rows_by_term
from sureline.present.methods import measure
from sureline.table.labels import label_text


@dataclass(frozen=True)
class Entry:
    label: str | None  # its class
    term: Term | None  # None for the intercept
    level: str | None
    coefficient: Coefficient | None  # None for a reference level, and for one that could not be estimated
    is_reference: bool = False
    step: float | None = None  # of a number, which a ratio is for
    is_aliased: bool = False  # its value depends on which redundant coefficient was dropped

    @property
    def p_value(self) -> float | None:
        return None if self.coefficient is None else self.coefficient.p_value

    @property
    def name(self) -> str:
        return "intercept" if self.term is None else self.term.name


def exponentiated(coefficient: Coefficient, step: float | None) -> tuple[float | None, float | None, float | None]:
    """The ratio and its bounds."""
    logs = (coefficient.coef, coefficient.lower, coefficient.upper)
    ratio, lower, upper = (None if x is None or x * (step or 1) > 700 else math.exp(x * (step or 1)) for x in logs)
    return ratio, lower, upper


def figures(model: Model, entry: Entry) -> tuple[float | None, float | None, float | None]:
    """The estimate and its bounds, on the table's scale."""
    found = entry.coefficient
    if found is None:
        return (float(measure(model).is_ratio) if entry.is_reference else None), None, None
    return exponentiated(found, entry.step) if measure(model).is_ratio else (found.coef, found.lower, found.upper)


def entries(model: Model) -> list[Entry]:
    """Beside ratios the intercept, which is none, is left out. So are the weights of a basis, and a lasso's zeros."""
    design, is_ratio, found = model.parameters, measure(model).is_ratio, []
    references, aliased = _aliased(model)
    for label, group in groupby(model.findings.terms, lambda each: each.label):
        own = list(group)
        text, by_term = None if label is None else label_text(label), rows_by_term(design, own)
        if design.n_unlisted:
            found += [Entry(text, _unlisted(each.name), None, each) for each in own]
            continue
        if None in by_term and not is_ratio:
            intercept = own[by_term[None][0]]
            found.append(Entry(text, None, None, intercept, is_aliased=intercept in aliased))
        for term in design.terms:
            if model.spec.l1_ratio and not any(own[k].coef for k in by_term.get(term, ())):
                continue
            if term.basis is None and (term in by_term or term.curve is None) and not term.absorbed:
                step = model.steps.get(term.name) if is_ratio else None
                by_name = {own[k].name: own[k] for k in by_term.get(term, ())}
                found += [
                    replace(each, label=text, step=step, is_aliased=each.coefficient in aliased)
                    for each in _of_term(term, by_name, references)
                ]
    return found


def _aliased(model: Model) -> tuple[set[str], set[Coefficient]]:
    """The dropped cells that serve as references, and the coefficients that depend on any other that was dropped."""
    design, terms = model.parameters, model.findings.terms
    if (aliases := Aliases.of(model.formula, design, terms, model.findings.notes)) is None:
        return set(), set()
    slots = (slot for term in set(aliases.owners) for slot in reference_slots(design, term, model.spec.reference))
    references = {design.names.get(slot) for slot in slots}.intersection(aliases.names)
    is_moved = aliases.vectors[:, [name not in references for name in aliases.names]].any(axis=1)
    return set(filter(None, references)), {terms[k] for k in np.flatnonzero(is_moved)}


def _unlisted(name: str) -> Term | None:
    return None if name == "intercept" else Term((Scaled(column(name)),))


def _of_term(term: Term, by_name: dict[str, Coefficient], references: set[str]) -> Iterator[Entry]:
    if not term.categories:
        yield Entry(None, term, None, by_name.get(term.name))
        return
    cells = product(*(each.levels for each in reversed(term.categories)))
    for levels, (name, is_free) in zip(cells, term.cells(), strict=True):
        if is_free or (len(term.categories) == 1 and not term.numbers):
            level = " \N{MULTIPLICATION SIGN} ".join(reversed(levels))
            yield Entry(None, term, level, by_name.get(name), not is_free or name in references)
