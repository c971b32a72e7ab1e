"""Type II tests: each whole term after all the others, except those that contain it."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import special

from sureline.design.split_root import SplitRoot
from sureline.inference.hypotheses import TermTest, from_chi_squared, wald
from sureline.model import Model
from sureline.model.groups import dense_root, term_roots, whole_terms

MOST_TESTED = 2000  # coefficients at once; the work grows as their cube


def term_tests(model: Model) -> list[TermTest]:
    """With those that were made during the fit, as they need its rows."""
    findings = model.findings
    if findings.inference is None or model.uncertainty is None:
        return []
    # A saved file gives every df back as a float.
    made = {test.name: test if test.df % 1 else replace(test, df=int(test.df)) for test in findings.inference.tests}
    tests, roots = [], cache(partial(term_roots, model))
    for group in whole_terms(model.design, findings.terms):
        name, first = group.term.name, findings.terms[group.rows[0]]
        if name in made:
            tests.append(made.pop(name))
        elif len(group.rows) + len(group.relatives) > MOST_TESTED and not group.term.eliminated:
            tests.append(TermTest(name, len(group.rows)))
        elif len(group.rows) > 1 or group.relatives or not first.std_err or first.p_value is None:
            tests.append(wald_test(model, roots(), name, group.rows, group.relatives))
        elif findings.inference.kind == "profile" and first.p_value:
            tests.append(TermTest(name, 1, float(special.chdtri(1, first.p_value)), first.p_value, "likelihood ratio"))
        else:
            statistic = min(abs(first.coef / first.std_err), 1e150) ** 2
            tests.append(TermTest(name, 1, statistic, first.p_value, "F" if model.family.is_quadratic else "Wald"))
    return [*tests, *made.values()]


def wald_test(model: Model, roots: Any, name: str, rows: list[int], given: list[int]) -> TermTest:
    """That the summary's coefficients in `rows` are zero, if those `given` are."""
    assert model.uncertainty is not None
    both, terms, clusters = given + rows, model.findings.terms, model.findings.n_clusters
    is_testable = len(both) <= MOST_TESTED and (clusters is None or len(both) < clusters)
    values, is_split = np.array([terms[k].coef for k in both]), isinstance(roots, SplitRoot)
    chi_squared = roots[both].chi_squared(values) if is_split and clusters is None and not given else None
    if chi_squared is None and is_testable:
        chi_squared = wald(values, dense_root(roots[both]), len(given))
    return from_chi_squared(
        name, len(rows), chi_squared, "F" if model.family.is_quadratic else "Wald", model.uncertainty.df
    )
