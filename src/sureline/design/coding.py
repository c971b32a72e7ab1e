"""From a formula's terms to a design's: R's coding of levels, and the centring that changes no fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from sureline.design.terms import Coded, Scaled, Term
from sureline.design.units import by_key, is_spanned, lower_powers
from sureline.formula.tree import Node


def split_power(factor: Node) -> tuple[Node, int]:
    return (factor.args[0], int(factor.args[1].value or 1)) if factor.op == "^" else (factor, 1)


def code_terms(
    products: Sequence[tuple[Node, ...]], levels: Mapping[Node, tuple[str, ...]], intercept: bool
) -> list[Term]:
    """`levels` has the factors that are categories. The numbers are not yet scaled."""
    terms, lacks_constant = [], not intercept
    for k, factors in enumerate(products):
        categories = []
        for factor in filter(levels.__contains__, factors):
            # As in R, a category has a reference if an earlier term holds the rest of this one.
            rest = set(factors) - {factor}
            contrasts = not rest or any(rest.issubset(earlier) for earlier in products[:k])
            categories.append(Coded(factor.columns[0], levels[factor], contrasts and not lacks_constant))
            lacks_constant = False
        numbers = tuple(Scaled(*split_power(factor)) for factor in factors if factor not in levels)
        places = sorted(factors, key=levels.__contains__)
        terms.append(Term(numbers, tuple(categories), order=tuple(map(places.index, factors)) if factors[1:] else ()))
    return terms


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
    index = cache(partial(by_key, terms))  # most models never need it

    def scaled(term: Term) -> Term:
        if len(term.numbers) == term.numbers[0].power == 1 and not term.categories and intercept:
            return Term(
                (Scaled(term.numbers[0].expression, 1, *centred[term.numbers[0].expression]),), curve=term.curve
            )
        numbers = [n._replace(scale=uncentred[n.expression]) for n in term.numbers]
        for k, n in enumerate(() if as_written else term.numbers):
            trial = [*numbers[:k], Scaled(n.expression, n.power, *centred[n.expression]), *numbers[k + 1 :]]
            *lower, _ = lower_powers(replace(term, numbers=tuple(trial)))
            if all(is_spanned(key, index(), intercept) for _, key in lower):
                numbers = trial
        return replace(term, numbers=tuple(numbers))

    return tuple(scaled(term) if term.numbers else term for term in terms)
