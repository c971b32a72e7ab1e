"""Whether one model is a special case of another."""

import math
from collections.abc import Callable, Hashable

import numpy as np

from sureline.design.design import Design
from sureline.design.terms import Term
from sureline.design.units import Key, by_key, is_spanned
from sureline.formula.sums import ONE, Sum, as_sum, combined
from sureline.formula.tree import Node
from sureline.model import Model
from sureline.model.groups import factors_of


def is_nested(smaller: Model, larger: Model) -> bool:
    """A line in x lies within C(x), `g + x` within `g / x`, and offset(x) within x, though their terms differ."""
    a, b = smaller.design, larger.design
    if not (smaller.family == larger.family or adds_shape(smaller, larger)):
        return False
    if smaller.family.kind.is_ordered and smaller.outcome.classes not in _both_ways(larger):
        return False
    if smaller.roles.get("weight") != larger.roles.get("weight"):
        return False
    if not all(any(factors_of(each) <= factors_of(other) for other in b.curved) for each in a.curved):
        return False
    # An array's columns are known only by their places, where another array may have others.
    for name in smaller.extents.keys() & larger.extents.keys() if not (smaller.named and larger.named) else ():
        x, z = smaller.extents[name], larger.extents[name]
        if (x.low, x.high) != (z.low, z.high) or not math.isclose(x.middle, z.middle, abs_tol=1e-11 * (x.high - x.low)):
            return False
    terms = by_key(b.terms)
    whole = [key for key in terms if is_spanned(key, terms, b.intercept)]

    def holds(key: Key) -> bool:
        return key in terms or (key == _key(ONE) and b.intercept) or any(_holds(each, key) for each in whole)

    lacking = [_lone_number(key) for key in (*by_key(a.terms), *[_key(ONE)] * a.intercept) if not holds(key)]
    if None in lacking:
        return False
    # An offset that only one has is a term whose coefficient is fixed. Its sign is that of the class modelled.
    sign = 1 if smaller.outcome.classes == larger.outcome.classes else -1
    fixed = combined([*((as_sum(each), sign) for each in a.offsets), *((as_sum(each), -1) for each in b.offsets)])
    needed = [*map(as_sum, filter(None, lacking)), *[fixed] * bool(fixed)]
    given = map(as_sum, filter(None, map(_lone_number, terms)))
    return not needed or _are_combinations(needed, list(given), lambda part: holds(_key(part)))


def adds_shape(smaller: Model, larger: Model) -> bool:
    """Whether the larger's family is the smaller's plus a shape, as the negative binomial is the Poisson's."""
    is_special_case = isinstance(larger.family, type(smaller.family))
    return is_special_case and larger.family.estimates_shape and not smaller.family.estimates_shape


def added_terms(smaller: Design, larger: Design) -> list[Term] | None:
    """None unless setting these to zero leaves just the smaller design."""
    own = set(map(_coding, smaller.terms))
    if (smaller.intercept, set(smaller.offsets)) != (larger.intercept, set(larger.offsets)):
        return None
    if not own <= set(map(_coding, larger.terms)):
        return None
    return [term for term in larger.terms if _coding(term) not in own]


def _key(expression: Node) -> Key:
    return frozenset([] if expression == ONE else [(expression, 1)]), frozenset()


def _lone_number(key: Key) -> Node | None:
    """The inverse of `_key`. None for a power, a product or a category."""
    expression = next((node for node, _ in key[0]), ONE)
    return expression if key == _key(expression) else None


def _are_combinations(needed: list[Sum], given: list[Sum], is_free: Callable[[Node], bool]) -> bool:
    """Of those `given`, and of any parts that are free."""
    parts = list({part for each in (*given, *needed) for part in each if not is_free(part)})
    if not parts:
        return True
    weights = np.array([[each.get(part, 0.0) for part in parts] for each in ({}, *given, *needed)])
    for axis in (0, 1):  # so that units do not decide the rank
        weights /= np.abs(weights).max(axis, keepdims=True).clip(1e-300)
    return bool(np.linalg.matrix_rank(weights) == np.linalg.matrix_rank(weights[: -len(needed)]))


def _coding(term: Term) -> Hashable:
    categories = frozenset((each.name, each.contrasts) for each in term.categories)
    return frozenset(each[:2] for each in term.numbers), categories, term.basis is None


def _holds(larger: Key, smaller: Key) -> bool:
    (powers, categories), (own_powers, own_categories) = larger, smaller
    varying = {(node, power) for node, power in own_powers if not set(node.columns) <= categories}
    return own_categories <= categories and powers in (varying, own_powers)


def _both_ways(model: Model) -> list[object]:
    classes = model.outcome.classes or ()
    return [classes, classes[::-1]]
