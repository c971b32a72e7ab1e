"""Refusing a model that is too large, or whose coefficients would be, before any work is spent on it."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np

from sureline.design.design import Design
from sureline.design.layout import Layout
from sureline.design.terms import Term
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.families import Outcome
from sureline.language import _, sentences
from sureline.names import listed
from sureline.policy import POLICY
from sureline.spec import Spec
from sureline.table.table import Table

LARGEST_EXPONENT = 1020  # of two, either way; floating point ends at about 1,023


def most_terms(spec: Spec, n_terms: int, n_rows: int | None) -> int:
    """More are allowed with a penalty, which is the default where they outnumber the rows."""
    may_be_wide = n_rows is None or n_terms >= n_rows
    is_allowed = spec.learner == "regression" and (spec.alpha != 0 or may_be_wide)
    return POLICY.most_named_terms if is_allowed else POLICY.most_terms


def check_columns(table: Table, spec: Spec) -> None:
    n_terms = len(table.features) * spec.degree
    if n_terms > POLICY.most_terms:
        limit = most_terms(spec, n_terms, None if table.whole is None else len(table.whole))
        check_size({column.name: spec.degree for column in table.numbers}, limit)


def check_terms(terms: Sequence[Term], limit: int | None = None, is_penalised: bool = False) -> None:
    if terms and terms[0].absorbed:
        check_absorbed_size(terms, is_penalised or any(term.curve for term in terms))
        terms = [term for term in terms if not term.absorbed]
    if sum(term.size for term in terms) <= (limit or POLICY.most_terms):
        return
    sizes: Counter[str] = Counter()
    for term in terms:
        # Reference cells take room too, and are most of a crossing of many short categories.
        sizes[":".join(term.columns)] += max(term.n_coefficients, term.size // 2)
    check_size(sizes, limit or POLICY.most_terms)


def check_units(terms: Sequence[Term], outcome: Outcome) -> None:
    """A solver can fit any units, but a coefficient in the user's own must neither vanish nor overflow."""
    for term in (term for term in terms if term.numbers):
        exponents = [each.power * math.log2(each.scale) for each in term.numbers]
        partial_sums = accumulate([*exponents, -math.log2(outcome.scale)])
        if max(map(abs, [*exponents, *partial_sums])) > LARGEST_EXPONENT:
            raise SurelineError(
                _(
                    "The coefficient of {term} would be beyond 1e300 or 1e-300, which is too large or small to compute "
                    "with. Look for a mistyped value, or rescale {columns}.",
                    term=term.name,
                    columns=listed(map(repr, term.columns)),
                )
            )


def check_absorbed_size(terms: Sequence[Term], is_penalised: bool) -> None:
    """A fit holds a matrix of all but the largest column's levels, and each of those levels' mean of each term.

    A penalty's degrees of freedom need their means of the other levels too.
    """
    largest = next(term for term in terms if term.eliminated)
    others = [term for term in terms if term.absorbed and term is not largest]
    if (count := sum(term.size for term in others)) > POLICY.most_other_levels:
        raise SurelineError(
            _(
                "Besides those of {largest!r}, there are {count:,} levels to absorb, and the limit is {limit:,}. "
                "Merge the levels of {column!r} into fewer, or leave it out.",
                largest=largest.name,
                count=count,
                limit=POLICY.most_other_levels,
                column=max(others, key=lambda term: term.size).name,
            )
        )
    width = 1 + sum(term.size for term in terms if not term.absorbed) + count * is_penalised
    if largest.size * width > POLICY.most_level_cells:
        raise SurelineError(
            _(
                "{column!r} has {count:,} levels and the model has {width:,} other terms and levels, but their product "
                "is limited to {limit:,}. Use fewer terms, or absorb columns with fewer levels.",
                column=largest.name,
                count=largest.size,
                width=width,
                limit=POLICY.most_level_cells,
            )
        )


def check_classes(layout: Layout, outcome: Outcome) -> None:
    n_classes = layout.n_scores + 1
    if n_classes > POLICY.most_classes:
        raise SurelineError(
            _(
                "The target {target!r} has {count:,} classes, and the limit is {limit}. Merge them into fewer, or fit "
                "one against the rest with {option}.",
                target=outcome.name,
                count=n_classes,
                limit=POLICY.most_classes,
                option=option("positive"),
            )
        )


def check_penalised_size(layout: Layout, design: Design) -> None:
    total, limit = (layout.copies + (layout.copies > 1)) * len(design.candidates), POLICY.most_penalised_coefficients
    if total > limit:
        raise SurelineError(
            _(
                "The model would have {count:,} coefficients, {each:,} for each class, and the limit is {limit:,}. "
                "Use fewer columns, or merge classes into fewer.",
                count=total,
                each=len(design.candidates),
                limit=limit,
            )
        )


def check_unpenalised_size(layout: Layout, outcome: Outcome, design: Design) -> None:
    if layout.size <= POLICY.most_terms:
        return
    if design.n_unlisted:
        raise SurelineError(
            _(
                "X has {count:,} columns, and without a penalty the limit is {limit:,} terms. Use fewer, or give "
                "{option}.",
                count=design.n_unlisted,
                limit=POLICY.most_terms,
                option=option("alpha", "auto"),
            )
        )
    check_terms(design.terms)
    total = layout.copies * len(design.names)
    if layout.copies > 1 and total > POLICY.most_terms:
        raise SurelineError(
            _(
                "The model would have {count:,} terms, {each:,} for each class of {target!r} but one, and the limit "
                "is {limit:,}. Use fewer columns, merge classes or levels into fewer, or set a penalty with {option}.",
                count=total,
                each=len(design.names),
                target=outcome.name,
                limit=POLICY.most_terms,
                option=option("alpha", "auto"),
            )
        )


def check_size(sizes: Mapping[str, int], limit: int) -> None:
    """`sizes` has the number of coefficients that each column or interaction gives."""
    total = sum(sizes.values())
    if total <= limit:
        return
    largest = sorted(sizes, key=lambda name: -sizes[name])
    if sizes[largest[0]] > 100:
        causes = listed((_("{column!r} gives {count:,}", column=name, count=sizes[name]) for name in largest), 3)
        remedy = _(
            "Of those, {causes}. Leave that column out, or merge its levels into fewer. If they are subjects, give "
            "them random effects, as in y ~ x + (1 | subject); or absorb them, as in y ~ x | firm.",
            causes=causes,
        )
    else:
        last = list(sizes)[int(np.argmax(np.cumsum(list(sizes.values())) > limit))]
        remedy = _("It is passed at column {column!r}. Use fewer columns, or a lower degree.", column=last)
    if total <= POLICY.most_named_terms:
        remedy = sentences(
            remedy,
            _(
                "A straight model with {option} takes up to {limit:,}.",
                option=option("alpha", "auto"),
                limit=POLICY.most_named_terms,
            ),
        )
    fault = _("The model would have {count:,} terms, and the limit is {limit:,}.", count=total, limit=limit)
    raise SurelineError(sentences(fault, remedy))
