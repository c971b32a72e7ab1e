"""Whether one model is a special case of another."""

import math
from collections.abc import Hashable

from sureline.design.design import Design
from sureline.design.terms import Term
from sureline.design.units import Key, by_key, is_spanned
from sureline.model import Model
from sureline.model.groups import factors_of


def is_nested(smaller: Model, larger: Model) -> bool:
    """A line in x lies within C(x), and `g + x` within `g / x`, though neither has the other's terms."""
    a, b = smaller.design, larger.design
    if not (smaller.family.name == larger.family.name or adds_shape(smaller, larger)):
        return False
    if smaller.family.is_ordered and smaller.outcome.classes not in _both_ways(larger):
        return False
    if smaller.roles.get("weight") != larger.roles.get("weight") or set(a.offsets) != set(b.offsets):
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
    needed = [*by_key(a.terms), *([(frozenset(), frozenset())] if a.intercept and not b.intercept else [])]
    return all(key in terms or any(_holds(each, key) for each in whole) for key in needed)


def adds_shape(smaller: Model, larger: Model) -> bool:
    """As the negative binomial does to the Poisson."""
    is_special_case = isinstance(larger.family, type(smaller.family))
    return is_special_case and larger.family.estimates_shape and not smaller.family.estimates_shape


def added_terms(smaller: Design, larger: Design) -> list[Term] | None:
    """None unless setting these to zero leaves just the smaller design."""
    own = set(map(_coding, smaller.terms))
    if smaller.intercept != larger.intercept or not own <= set(map(_coding, larger.terms)):
        return None
    return [term for term in larger.terms if _coding(term) not in own]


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
