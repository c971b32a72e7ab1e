"""The summary's coefficients gathered into whole terms, with their covariance and their type II tests."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import count
from typing import Any

import numpy as np
from scipy import special

from sureline.arrays import Matrix, Vector
from sureline.design.design import Design
from sureline.design.terms import Scaled, Term
from sureline.design.units import to_user_units
from sureline.errors import SurelineError
from sureline.formula.tree import Formula, Node, call, number
from sureline.inference.hypotheses import Kind, TermTest, from_chi_squared, wald
from sureline.inference.uncertainty import Coefficient
from sureline.language import _
from sureline.linalg.root import BlockedRoot, Root, dense_root, row_lengths
from sureline.model.model import Model
from sureline.notes import Note
from sureline.notes.fit import Redundant

ROUNDING = 1e-8  # of an entry of a null vector, beside the largest
LEAST_INVERTED = 1e-100  # of p-values; far below it, SciPy's quantiles of t lose their digits
MOST_TESTED = 2000  # coefficients at once; the work grows as their cube


@dataclass(frozen=True)
class WholeTerm:
    """A whole term, and the hypothesis of its type II test: that it is zero, if the terms that contain it are.

    Where a redundant coefficient was dropped, only what is estimable is tested, as in R's `car::Anova`.
    """

    name: str
    terms: tuple[Term, ...]  # several for a polynomial
    rows: list[int]  # among the summary's coefficients
    relatives: list[int]  # those of the terms that contain it
    aliases: "Aliases | None" = None

    @cached_property
    def df(self) -> int:
        if self._null_spaces is None:
            return len(self.rows)
        of_both, of_relatives = (
            np.linalg.matrix_rank(each, ROUNDING) if each.size else 0 for each in self._null_spaces
        )
        return int(len(self.rows) - of_both + of_relatives)

    def estimable(self, by_row: Any) -> Any:
        """The rows that the hypothesis sets to zero, as combinations of these. The last `df` are the term's own."""
        both = by_row[self.relatives + self.rows]
        return both if self._null_spaces is None else self._contrasts @ dense_root(both)

    @property
    def not_estimable(self) -> Matrix:
        """Columns that span the changes to a term without relatives that the other terms could undo."""
        if self._null_spaces is None or self.aliases is None:
            return np.empty((len(self.rows), 0))
        basis = np.linalg.svd(self._null_spaces[0], full_matrices=False)[0][:, : len(self.rows) - self.df]
        return np.asarray(basis * self.aliases.units[self.rows, None])

    @cached_property
    def _null_spaces(self) -> tuple[Matrix, Matrix] | None:
        """What a dropped coefficient could give back: without the term and its relatives, and without the relatives."""
        if self.aliases is None:
            return None
        own = self.aliases.key(self.terms[0])
        keys, vectors = [self.aliases.key(each) for each in self.aliases.owners], self.aliases.vectors
        of_both = vectors[self.relatives + self.rows][:, [not own <= key for key in keys]]
        of_relatives = vectors[self.relatives][:, [not own < key for key in keys]]
        return (of_both, of_relatives) if of_both.any() or of_relatives.any() else None

    @cached_property
    def _contrasts(self) -> Matrix:
        assert self._null_spaces is not None and self.aliases is not None  # noqa: PT018
        of_both, of_relatives = self._null_spaces
        given = np.pad(_complement(of_relatives), ((0, len(self.rows)), (0, 0)))
        contrasts = np.hstack([given, _complement(np.hstack([of_both, given]))]).T
        return np.asarray(contrasts / self.aliases.units[self.relatives + self.rows])


def _complement(columns: Matrix) -> Matrix:
    """An orthonormal basis of what is orthogonal to them."""
    basis, sizes, _ = np.linalg.svd(columns)
    return np.asarray(basis[:, np.count_nonzero(sizes > ROUNDING) :])


@dataclass(frozen=True)
class Aliases:
    """How the summary's coefficients would move, with no change in the fit, if a dropped one were not zero."""

    names: list[str]  # of the dropped
    owners: list[Term]  # their terms
    vectors: Matrix  # coefficients x dropped, in `units`; the largest of each column is 1
    units: Vector
    polynomials: tuple[Node, ...]

    @classmethod
    def of(
        cls, formula: Formula, design: Design, coefficients: Sequence[Coefficient], notes: Iterable[Note]
    ) -> "Aliases | None":
        dropped, by_slot = null_vectors(design, notes)
        if not dropped or not coefficients:
            return None
        user = to_user_units(design, by_slot)
        vectors = np.linalg.solve(user[dropped].T, user[slots_of(design, coefficients)].T).T
        units = np.array([each.std_err or 1.0 for each in coefficients])
        vectors /= units[:, None]
        vectors /= np.abs(vectors).max(axis=0).clip(1e-300)
        vectors[np.abs(vectors) < ROUNDING] = 0
        # Each class has its own copy of every coefficient, the dropped ones too.
        labels = dict.fromkeys(each.label for each in coefficients)
        vectors = np.hstack([vectors * [[each.label == label] for each in coefficients] for label in labels])
        dropped *= len(labels)
        names, owners = [design.names[slot] for slot in dropped], [design.owners[slot] for slot in dropped]
        return cls(names, owners, vectors, units, formula.polynomials)

    def key(self, term: Term) -> frozenset[Hashable]:
        return factors_of(term, self.polynomials)


def null_vectors(design: Design, notes: Iterable[Note]) -> tuple[list[int], Matrix]:
    """The slots dropped as redundant, and for each the solver's coefficients of a sum that is zero in every row."""
    sparse = [each for note in notes if isinstance(note, Redundant) for each in note.null_vectors]
    vectors = np.zeros((design.n_slots, len(sparse)))
    for vector, (slots, values) in zip(vectors.T, sparse, strict=True):
        vector[list(slots)] = values
    return [slots[0] for slots, _ in sparse], vectors


def factors_of(term: Term, polynomials: Collection[Node] = ()) -> frozenset[Hashable]:
    """All the powers of a number among the `polynomials` are one factor."""
    numbers = ((each.expression, 1 if each.expression in polynomials else each.power) for each in term.numbers)
    return frozenset([*numbers, *(each.name for each in term.categories)])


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


def whole_terms(
    formula: Formula, design: Design, coefficients: Sequence[Coefficient], notes: Iterable[Note] = ()
) -> list[WholeTerm]:
    """All but the intercept and the curves. Their tests need the `notes`, which say what was dropped."""
    by_term, aliases = rows_by_term(design, coefficients), Aliases.of(formula, design, coefficients, notes)
    members: dict[frozenset[Hashable], list[Term]] = {}
    for term in design.terms:
        if term.curve is None and term.basis is None:
            members.setdefault(factors_of(term, formula.polynomials), []).append(term)
    rows = {key: sorted(k for term in terms for k in by_term.get(term, ())) for key, terms in members.items()}
    products = [key for key in rows if len(key) > 1]
    groups = []
    for key, terms in members.items():
        relatives = [k for other in products if key < other for k in rows[other]]
        groups += [WholeTerm(_name_of(terms), tuple(terms), rows[key], relatives, aliases)] if rows[key] else []
    return groups


def groups_of(model: Model) -> list[WholeTerm]:
    return whole_terms(model.formula, model.parameters, model.findings.terms, model.findings.notes)


def _name_of(terms: Sequence[Term]) -> str:
    """The powers of a polynomial, and their products with anything else, are named as in poly(x, 3):g."""
    if len(terms) == 1:
        return terms[0].name
    numbers = []
    for each in terms[0].numbers:
        powers = {other.power for term in terms for other in term.numbers if other.expression == each.expression}
        numbers.append(Scaled(call("poly", each.expression, number(max(powers)))) if len(powers) > 1 else each)
    return replace(terms[0], numbers=tuple(numbers)).name


def term_roots(model: Model) -> Any:
    """The covariance of the summary's coefficients is this times its transpose. See `dense_root`."""
    findings, layout = model.findings, model.layout
    if findings.inference is None or model.uncertainty is None:
        raise SurelineError(
            _(
                "This fit has no standard errors, so it has no covariance. It needs more rows than terms, and no "
                "penalty."
            )
        )
    if findings.inference.term_roots is not None:
        return findings.inference.term_roots
    slots = np.array(slots_of(model.parameters, findings.terms), dtype=np.intp)
    places = slots + layout.n_slots * (np.arange(len(slots)) * layout.copies // max(len(slots), 1))
    turn, root = partial(to_user_units, model.parameters), model.uncertainty.for_terms.root_by_slot
    return layout.in_each_copy(turn, root)[places] * model.outcome.scale


def covariance(model: Model) -> Matrix:
    roots = dense_root(term_roots(model))
    errors = np.array([each.std_err for each in model.findings.terms], dtype=float)
    is_given = ~np.isnan(errors)
    if not np.allclose(row_lengths(roots)[is_given], errors[is_given], rtol=1e-6, atol=0):
        raise SurelineError(
            _(
                "This model does not hold the covariance of its terms: it is a curve from a file of format version 1, "
                "or has both many levels and a redundant power or product. Fit it again, without any redundant term."
            )
        )
    return np.where(np.outer(is_given, is_given), roots @ roots.T, np.nan)


def term_tests(model: Model) -> list[TermTest]:
    """With those that were made during the fit, as they need its rows."""
    findings = model.findings
    if findings.inference is None or model.uncertainty is None or model.is_equation:
        return []
    # A saved file gives every df back as a float.
    made = {test.name: test if test.df % 1 else replace(test, df=int(test.df)) for test in findings.inference.tests}
    tests, roots = [], cache(partial(term_roots, model))
    n_corrections = len(model.uncertainty.corrections)
    for group in groups_of(model):
        name, first = group.name, findings.terms[group.rows[0]]
        is_single = len(group.rows) == 1 and not group.relatives
        if name in made:
            tests.append(made.pop(name))
        elif group.df == 0:
            tests.append(TermTest(name, 0, kind=_kind(model)))
        elif is_single and n_corrections == 1 and first.df and first.p_value and first.p_value > LEAST_INVERTED:
            statistic = float(special.stdtrit(first.df, first.p_value / 2)) ** 2  # of its own corrected t
            tests.append(TermTest(name, 1, statistic, first.p_value, "F", first.df))
        elif not is_single or not first.std_err or first.p_value is None or n_corrections:
            tests.append(wald_test(model, roots, group))
        elif findings.inference.kind == "profile" and first.p_value:
            tests.append(TermTest(name, 1, float(special.chdtri(1, first.p_value)), first.p_value, "likelihood ratio"))
        else:
            statistic = min(abs(first.coef / first.std_err), 1e150) ** 2
            tests.append(TermTest(name, 1, statistic, first.p_value, _kind(model), model.uncertainty.df))
    return [*tests, *made.values()]


def wald_test(model: Model, roots: Callable[[], Any], group: WholeTerm) -> TermTest:
    """`roots` gives those of the summary's coefficients, which may be costly."""
    assert model.uncertainty is not None
    clusters, size = model.n_clusters, len(group.rows) + len(group.relatives)
    coef, chi_squared = np.array([each.coef for each in model.findings.terms]), None
    if group.terms[0].eliminated and clusters is None and not group.relatives:
        chi_squared = _of_levels(coef[group.rows], roots()[group.rows], group.not_estimable)
    if chi_squared is not None and not model.uncertainty.corrections:
        return from_chi_squared(group.name, group.df, chi_squared, _kind(model), model.uncertainty.df)
    if size > MOST_TESTED and (chi_squared is None or group.df < size):
        return TermTest(group.name, group.df, kind=_kind(model))
    values = group.estimable(coef)
    n_given = len(values) - group.df
    if chi_squared is None and (clusters is None or len(values) < clusters):
        chi_squared = wald(values, dense_root(group.estimable(roots())), n_given)
    uncertainty = model.uncertainty.of_terms(roots())
    return uncertainty.test(group.name, values, group.estimable, chi_squared, _kind(model), n_given)


def _of_levels(values: Vector, root: Root, not_estimable: Matrix) -> float | None:
    """Wald's statistic of what the columns `not_estimable` cannot explain, with no matrix of levels by levels."""
    columns = np.column_stack([not_estimable, values])
    if not isinstance(root, BlockedRoot) or (solved := root.solve(columns)) is None:
        return None
    gram = columns.T @ solved
    return max(float(gram[-1, -1] - gram[-1, :-1] @ np.linalg.solve(gram[:-1, :-1], gram[:-1, -1])), 0.0)


def _kind(model: Model) -> Kind:
    """Wald's statistic is given as the F that its p-value comes from, where the coefficients get Student's t."""
    return "Wald" if model.uncertainty is None or model.uncertainty.df is None else "F"
