"""Comparing fits of the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from scipy import special

from sureline.assess.nesting import added_terms, adds_shape, is_nested
from sureline.assess.same_data import rows_mismatch, target_mismatch
from sureline.assess.term_tests import wald_test
from sureline.errors import SurelineError
from sureline.inference.hypotheses import TermTest, from_chi_squared
from sureline.model import Model
from sureline.model.groups import Group, rows_by_term, term_roots
from sureline.notes import Note
from sureline.notes.answers import NoTest, UnlikeLikelihoods, Untested


@dataclass(frozen=True)
class NestedTest:
    smaller: int  # models are numbered from 1
    larger: int
    test: TermTest


def compare_models(models: Sequence[Model]) -> tuple[list[NestedTest], list[Note]]:
    """Tests each model against the one before it."""
    if len(models) < 2:
        raise SurelineError("A comparison needs two models or more.")
    for k, model in enumerate(models, start=1):
        if not model.has_mean:
            raise SurelineError(f"Model {k} is a perceptron, which has no likelihood. Fit a logistic regression.")
        if model.findings.fingerprint is None:
            raise SurelineError(f"Model {k} does not record which rows it was fitted to. Fit it again to compare it.")
        for j, earlier in enumerate(models[: k - 1], start=1):
            if fault := target_mismatch(earlier, model) or rows_mismatch(earlier, model):
                raise SurelineError(f"Models {j} and {k} cannot be compared: {fault}")
    tests: list[NestedTest] = []
    notes: list[Note] = [UnlikeLikelihoods()] if len({each.family.estimates_dispersion for each in models}) > 1 else []
    for k in range(1, len(models)):
        a, b = sorted((k, k + 1), key=lambda number: _size(models[number - 1]))
        if not is_nested(models[a - 1], models[b - 1]):  # another term can smooth a curve, and so lower the size
            a, b = b, a
        found = _test(models[a - 1], models[b - 1])
        if isinstance(found, TermTest):
            tests.append(NestedTest(a, b, found))
        else:
            notes.append(NoTest(k, k + 1, found))
    return tests, notes


def _size(model: Model) -> float:
    return (model.findings.goodness.edf or 0.0) + model.family.estimates_shape


def _test(smaller: Model, larger: Model) -> TermTest | Untested:
    """With the larger model's kind of errors."""
    df, less, more = _size(larger) - _size(smaller), smaller.findings, larger.findings
    if not is_nested(smaller, larger):
        return "not nested" if smaller.roles.get("weight") == larger.roles.get("weight") else "other weights"
    if less.inference is None or more.inference is None or larger.uncertainty is None:
        return "no errors"
    if df < 1e-6 and not more.curves:
        return "same"
    if less.errors in ("robust", "cluster") and (less.errors, less.n_clusters) != (more.errors, more.n_clusters):
        return "other errors"
    if {less.method, more.method} <= {"ols", "mle"} and more.errors in ("model", "scaled"):
        return _by_likelihood(smaller, larger, round(df), larger.uncertainty.df)
    added = added_terms(smaller.design, larger.design)
    if added is None or adds_shape(smaller, larger):
        return "curves" if more.curves else "not by terms"
    if curves := {term.curve for term in added if term.basis is not None}:
        own = [test for test in more.inference.tests if {test.name} == {f"s({name})" for name in curves}]
        is_all = all(term.curve in curves for term in added) and any(term.basis is None for term in added)
        return own[0] if own and is_all and own[0].p_value is not None else "curves"
    by_term = rows_by_term(larger.design, more.terms)
    rows = [k for term in added for k in by_term.get(term, ())]
    if not rows or any(term not in by_term for term in added) or (not more.curves and len(rows) != round(df)):
        return "same" if not added else "not by terms"
    test = wald_test(larger, partial(term_roots, larger), Group("", tuple(added), rows, []))
    return "too many" if test.p_value is None else test


def _by_likelihood(smaller: Model, larger: Model, df: int, residual_df: float | None) -> TermTest | Untested:
    less, more = smaller.findings.goodness, larger.findings.goodness
    if residual_df is not None:  # the fall in deviance, over the larger model's dispersion
        if less.loss is None or more.loss is None:
            return "no errors"
        fall = 2 * (less.loss * (smaller.outcome.scale / larger.outcome.scale) ** 2 - more.loss)
        dispersion = 2 * more.loss / residual_df if larger.family.is_quadratic else more.dispersion
        if not dispersion or larger.family.estimates_shape:
            return "no errors"
        return from_chi_squared("", df, fall / dispersion, "F", residual_df)
    if less.log_likelihood is None or more.log_likelihood is None:
        return "no errors"
    test = from_chi_squared("", df, 2 * (more.log_likelihood - less.log_likelihood), "likelihood ratio")
    if not adds_shape(smaller, larger):
        return test
    # The shape is on its boundary in the smaller model, so half the time it adds nothing.
    assert test.statistic is not None and test.p_value is not None  # noqa: PT018
    without = special.chdtrc(df - 1, test.statistic) if df > 1 else float(test.statistic < 1e-8)
    return replace(test, p_value=float(test.p_value + without) / 2)
