"""Centring and scaling terms, which changes no fit, and turning their coefficients back to the user's units."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import product
from typing import Any, cast

import numpy as np

from sureline.arrays import AnyArray, Indices, Vector
from sureline.design.design import Design
from sureline.design.terms import Scaled, Term
from sureline.formula.tree import Node
from sureline.linalg.root import mapped

Key = tuple[frozenset[tuple[Node, int]], frozenset[str]]  # a term's powers, and its categories


def key_of(powers: Iterable[tuple[Node, int]], categories: Iterable[str]) -> Key:
    total: dict[Node, int] = {}
    for expression, power in powers:
        if power:
            total[expression] = total.get(expression, 0) + power
    return frozenset(total.items()), frozenset(categories)


def by_key(terms: Iterable[Term]) -> dict[Key, Term]:
    """The first term of each kind."""
    straight = [term for term in terms if term.basis is None]
    return {key_of((n[:2] for n in t.numbers), (c.name for c in t.categories)): t for t in reversed(straight)}


def lower_powers(term: Term) -> Iterator[tuple[tuple[int, ...], Key]]:
    """The terms that multiplying out its centred numbers gives, itself last, with each number's power in them."""
    names = [each.name for each in term.categories]
    for powers in product(*(range(n.power + 1) if n.center else [n.power] for n in term.numbers)):
        yield powers, key_of(zip((n.expression for n in term.numbers), powers, strict=True), names)


def standardised(
    terms: Sequence[Term],
    intercept: bool,
    centred: Mapping[Node, tuple[float, float]],
    uncentred: Mapping[Node, float],
    as_written: bool = False,
) -> tuple[Term, ...]:
    """Give each number its `centred` centre and scale, if the model has all that multiplying it out would add.

    Powers and products stay `as_written` for a lasso, whose zeros must be those of the user's own terms.
    """
    is_plain = intercept and all(_is_lone_number(term) for term in terms if term.numbers)
    index = {} if is_plain else by_key(terms)

    def scaled(term: Term) -> Term:
        if intercept and _is_lone_number(term):
            return Term(
                (Scaled(term.numbers[0].expression, 1, *centred[term.numbers[0].expression]),), curve=term.curve
            )
        numbers = [n._replace(scale=uncentred[n.expression]) for n in term.numbers]
        for k, n in enumerate(() if as_written else term.numbers):
            trial = [*numbers[:k], Scaled(n.expression, n.power, *centred[n.expression]), *numbers[k + 1 :]]
            *lower, _ = lower_powers(replace(term, numbers=tuple(trial)))
            if all(is_spanned(key, index, intercept) for _, key in lower):
                numbers = trial
        return replace(term, numbers=tuple(numbers))

    return tuple(scaled(term) if term.numbers else term for term in terms)


def _is_lone_number(term: Term) -> bool:
    return len(term.numbers) == term.numbers[0].power == 1 and not term.categories


def to_user_units(design: Design, by_slot: AnyArray) -> AnyArray:
    """Along the first axis. Unless the design is plain, an array of Fractions is turned exactly."""
    return cast(AnyArray, mapped(partial(_to_user_units, design), by_slot))


def _to_user_units(design: Design, by_slot: AnyArray) -> AnyArray:
    result = by_slot.copy()
    if design.is_plain:
        numbers, centers, scales = slice(1, design.n_dense), design.centers, design.scales
        result[numbers] = (by_slot[numbers].T / scales).T
        result[0] -= centers @ result[numbers]
        return result
    number: Any = Fraction if by_slot.dtype == object else np.float64
    terms = by_key(design.terms)
    result[design.input_of_slot > 0] = 0
    for term in design.multiplied:
        for powers, key in lower_powers(term):
            share = math.prod(
                math.comb(n.power, k) * number(-n.center / n.scale) ** (n.power - k) / number(n.scale) ** k
                for n, k in zip(term.numbers, powers, strict=True)
            )
            lower = term if list(powers) == [n.power for n in term.numbers] else terms.get(key)
            result[_cells(design, lower, term)] += by_slot[_cells(design, term, term)] * share
    _clear_references(design, terms, result)
    return result


def uncentred_norms(design: Design, norms: Vector) -> Vector:
    """Given each slot's length, a bound on how far a relative error of 1 in the data would move it."""
    bounds = norms.copy()
    bounds[0] = 0  # the constant is exact
    if design.is_plain:
        bounds[1 : design.n_dense] += np.abs(design.centers) / design.scales * norms[0]
        return bounds
    terms = by_key(design.terms)
    for term in design.multiplied:
        # Moving x by e moves u^k by k u^(k-1) e / scale.
        for powers, key in lower_powers(term):
            lowered = [n for n, k in zip(term.numbers, powers, strict=True) for _ in range(n.power - k)]
            if len(lowered) == 1:
                _, power, center, scale = lowered[0]
                lower = norms[_cells(design, terms.get(key), term)]
                bounds[_cells(design, term, term)] += power * abs(center) / scale * lower
    return bounds


def is_spanned(key: Key, terms: dict[Key, Term], intercept: bool) -> bool:
    """Whether the model holds this product of numbers in every cell of these categories, reference cells too."""
    powers, names = key
    if key not in terms:
        return intercept and not powers and not names
    parents = ((powers, names - {each.name}) for each in terms[key].categories if each.contrasts)
    return all(is_spanned(parent, terms, intercept) for parent in parents)


def _clear_references(design: Design, terms: dict[Key, Term], coef: AnyArray) -> None:
    """What centring left on a reference level moves to the term without that category."""
    for (powers, names), term in sorted(terms.items(), key=lambda item: -len(item[0][1])):
        for axis, category in enumerate(term.categories):
            cells = _cells(design, term, term)
            on_reference = coef[cells.take([0], axis)]
            parent = terms.get((powers, names - {category.name}))
            if category.contrasts and (parent or (len(names) == 1 and not powers)) and on_reference.any():
                coef[cells] -= on_reference
                coef[_cells(design, parent, term)] += on_reference


def _cells(design: Design, term: Term | None, like: Term) -> Indices:
    """The slots of a term, or of the constant, with an axis for each category of `like`."""
    if term is None:
        return np.zeros([1] * max(len(like.categories), 1), dtype=np.intp)
    if not like.categories:
        return np.array(design.slots[term])
    own, wanted = ([each.name for each in t.categories] for t in (term, like))
    absent = [name for name in wanted if name not in own]
    cells = (design.slots[term].start + np.arange(term.size)).reshape([*term.shape, *[1] * len(absent)], order="F")
    return np.atleast_1d(cells.transpose([[*own, *absent].index(name) for name in wanted]))
