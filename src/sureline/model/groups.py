"""The summary's coefficients: gathered into whole terms, and with their covariance."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from sureline.arrays import Matrix
from sureline.design.design import Design
from sureline.design.split_root import SplitRoot
from sureline.design.terms import Term
from sureline.design.units import to_user_units
from sureline.errors import SurelineError
from sureline.inference.uncertainty import Coefficient, lengths
from sureline.model.model import Model


@dataclass(frozen=True)
class Group:
    term: Term
    rows: list[int]  # among the summary's coefficients
    relatives: list[int]  # those of the terms that contain it


def factors_of(term: Term) -> frozenset[Hashable]:
    return frozenset([*((n.expression, n.power) for n in term.numbers), *(each.name for each in term.categories)])


def slots_of(design: Design, coefficients: Sequence[Coefficient]) -> list[int]:
    """A column named x^2 shares its name with the square of x. Such terms come in the order of their slots."""
    slots: dict[str, list[int]] = {}
    for slot, name in design.names.items():
        slots.setdefault(name, []).append(slot)
    met: defaultdict[Hashable, Iterator[int]] = defaultdict(count)
    return [slots[each.name][next(met[each.label, each.name])] for each in coefficients]


def rows_by_term(design: Design, coefficients: Sequence[Coefficient]) -> dict[Term | None, list[int]]:
    """None stands for the intercept."""
    rows: dict[Term | None, list[int]] = {}
    for k, slot in enumerate(slots_of(design, coefficients)):
        rows.setdefault(design.owners.get(slot), []).append(k)
    return rows


def whole_terms(design: Design, coefficients: Sequence[Coefficient]) -> list[Group]:
    """All but the intercept and the curves."""
    by_term = rows_by_term(design, coefficients)
    rows = {term: own for term, own in by_term.items() if term and term.curve is None and term.basis is None}
    products = {term: factors for term in rows if len(factors := factors_of(term)) > 1}
    return [
        Group(term, own, [k for other, factors in products.items() if factors_of(term) < factors for k in rows[other]])
        for term, own in rows.items()
    ]


def term_roots(model: Model) -> Any:
    """The covariance of the summary's coefficients is this times its transpose. See `dense_root`."""
    findings, layout = model.findings, model.layout
    if findings.inference is None or model.uncertainty is None:
        raise SurelineError(
            "This fit has no standard errors, so it has no covariance. It needs more rows than terms, and no penalty."
        )
    if findings.inference.term_roots is not None:
        return findings.inference.term_roots
    slots = np.array(slots_of(model.design, findings.terms), dtype=np.intp)
    places = slots + layout.n_slots * (np.arange(len(slots)) * layout.copies // max(len(slots), 1))
    turn, root = partial(to_user_units, model.design), model.uncertainty.root_by_slot
    return (turn(root) if layout.n_scores == 1 else layout.in_each_copy(turn, root))[places] * model.outcome.scale


def dense_root(root: Any) -> Matrix:
    """With many levels a root is kept in parts, until it is known which of its rows are wanted."""
    return root.narrowed() if isinstance(root, SplitRoot) else np.asarray(root)


def covariance(model: Model) -> Matrix:
    roots = dense_root(term_roots(model))
    errors = np.array([each.std_err or 0.0 for each in model.findings.terms])
    if not np.allclose(lengths(roots), errors, rtol=1e-6, atol=0):
        raise SurelineError(
            "This model does not hold the covariance of its terms: it is a curve from a file of format version 1, or "
            "has both many levels and a redundant power or product. Fit it again, without any redundant term."
        )
    return roots @ roots.T
