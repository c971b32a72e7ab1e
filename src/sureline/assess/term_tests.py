"""Type II tests: each whole term after all the others, except those that contain it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import special

from sureline.arrays import Matrix, Vector
from sureline.inference.hypotheses import Kind, TermTest, from_chi_squared, wald
from sureline.linalg.root import BlockedRoot, Root, dense_root
from sureline.model import Model
from sureline.model.groups import WholeTerm, groups_of, term_roots

MOST_TESTED = 2000  # coefficients at once; the work grows as their cube


def term_tests(model: Model) -> list[TermTest]:
    """With those that were made during the fit, as they need its rows."""
    findings = model.findings
    if findings.inference is None or model.uncertainty is None or model.is_equation:
        return []
    # A saved file gives every df back as a float.
    made = {test.name: test if test.df % 1 else replace(test, df=int(test.df)) for test in findings.inference.tests}
    tests, roots = [], cache(partial(term_roots, model))
    is_corrected = bool(model.uncertainty.corrections)
    for group in groups_of(model):
        name, first = group.name, findings.terms[group.rows[0]]
        if name in made:
            tests.append(made.pop(name))
        elif group.df == 0:
            tests.append(TermTest(name, 0, kind=_kind(model)))
        elif len(group.rows) > 1 or group.relatives or not first.std_err or first.p_value is None or is_corrected:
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
