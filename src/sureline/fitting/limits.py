"""Refusing a model that is too large, before any work is spent on it."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from sureline.design.design import Design
from sureline.design.layout import Layout
from sureline.design.terms import Term
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.families import Outcome
from sureline.fitting.absorbed import check_absorbed_size
from sureline.names import listed
from sureline.policy import POLICY


def check_terms(terms: Sequence[Term]) -> None:
    if terms and terms[0].absorbed:
        check_absorbed_size(terms)
        terms = terms[1:]
    if sum(term.size for term in terms) <= POLICY.most_terms:
        return
    sizes: Counter[str] = Counter()
    for term in terms:
        # Reference cells take room too, and are most of a crossing of many short categories.
        sizes[":".join(term.columns)] += max(term.n_coefficients, term.size // 2)
    check_size(sizes)


def check_classes(layout: Layout, outcome: Outcome, design: Design) -> None:
    n_classes, total = layout.n_scores + 1, layout.copies * len(design.names)
    if n_classes > POLICY.most_classes:
        raise SurelineError(
            f"The target {outcome.name!r} has {n_classes:,} classes, and the limit is {POLICY.most_classes}. "
            f"Merge them into fewer, or fit one against the rest with {option('positive')}."
        )
    if layout.copies > 1 and total > POLICY.most_terms:
        raise SurelineError(
            f"The model would have {total:,} terms, {len(design.names):,} for each class of {outcome.name!r} but one, "
            f"and the limit is {POLICY.most_terms:,}. Use fewer columns, or merge classes or levels into fewer."
        )


def check_size(sizes: Mapping[str, int]) -> None:
    """`sizes` has the number of coefficients that each column or interaction gives."""
    total, limit = sum(sizes.values()), POLICY.most_terms
    if total <= limit:
        return
    largest = sorted(sizes, key=lambda name: -sizes[name])
    if sizes[largest[0]] > 100:
        cause = listed((f"{name!r} gives {sizes[name]:,}" for name in largest), 3)
        remedy = "Leave that column out, merge its levels into fewer, or absorb it with a formula such as y ~ x | firm."
    else:
        cause = f"it is passed at column {list(sizes)[int(np.argmax(np.cumsum(list(sizes.values())) > limit))]!r}"
        remedy = "Use fewer columns, or a lower degree."
    raise SurelineError(f"The model would have {total:,} terms, and the limit is {limit:,}: {cause}. {remedy}")
