"""Comparing models: whether they have the same rows, whether one is nested in the other, and the test between them."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, get_args

import numpy as np
from scipy import linalg, special

from sureline.arrays import Matrix
from sureline.assess.validation import with_model_errors
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.design.terms import Grouping, Term
from sureline.design.units import Key, by_key, is_spanned
from sureline.errors import SurelineError
from sureline.formula.tree import ONE, Node, Sum, as_sum, combined
from sureline.inference.hypotheses import TermTest, from_chi_squared, wald
from sureline.language import _
from sureline.linalg.root import dense_root
from sureline.model import MixedModel, Model, Prediction
from sureline.model.findings import Fingerprint, Goodness, MixedMethod
from sureline.model.whole_terms import WholeTerm, factors_of, rows_by_term, term_roots, wald_test
from sureline.names import name_key
from sureline.notes import Note
from sureline.notes.answers import Mismatch, NoTest, OtherData, UnlikeLikelihoods, Untested
from sureline.notes.fit import AtBound
from sureline.table.batch import Batch
from sureline.table.rows import LocalRows
from sureline.table.table import Column, Table


@dataclass(frozen=True)
class NestedTest:
    smaller: int  # models are numbered from 1
    larger: int
    test: TermTest


def compare_models(models: Sequence[Model]) -> tuple[list[NestedTest], list[Note]]:
    """Tests each model against the one before it."""
    if len(models) < 2:
        raise SurelineError(_("A comparison needs two models or more."))
    for k, model in enumerate(models, start=1):
        if not model.has_mean:
            raise SurelineError(
                _("Model {number} is a perceptron, which has no likelihood. Fit a logistic regression.", number=k)
            )
    tests: list[NestedTest] = []
    notes: list[Note] = [UnlikeLikelihoods()] if len({each.family.estimates_dispersion for each in models}) > 1 else []
    for k in range(1, len(models)):
        if fault := mismatch(models[k - 1], models[k]):
            notes.append(OtherData(k, k + 1, *fault))
            continue
        if _is_rescaled(models[k - 1], models[k]):
            notes.append(NoTest(k, k + 1, "other scale"))
            continue
        a, b = sorted((k, k + 1), key=lambda number: _n_parameters(models[number - 1]))
        has_equation = models[a - 1].is_equation or models[b - 1].is_equation
        if not has_equation and not _is_nested(models[a - 1], models[b - 1]):
            a, b = b, a  # another term can smooth a curve, and so lower the size
        found = _test(models[a - 1], models[b - 1])
        if isinstance(found, TermTest):
            tests.append(NestedTest(a, b, found))
        else:
            notes.append(NoTest(k, k + 1, found))
    return tests, notes


def held_at_bounds(model: Model) -> list[str]:
    """A test takes these parameters as known, and so is conditional on the bounds that hold."""
    return [name for note in model.findings.notes if isinstance(note, AtBound) for name in note.names]


def _n_parameters(model: Model) -> float:
    return (model.findings.goodness.edf or 0.0) + model.family.estimates_shape - len(held_at_bounds(model))


def _test(smaller: Model, larger: Model) -> TermTest | Untested:
    """With the larger model's kind of errors."""
    df, less, more = _n_parameters(larger) - _n_parameters(smaller), smaller.findings, larger.findings
    has_equation = smaller.is_equation or larger.is_equation
    case = _as_special_case(smaller, larger) if has_equation else None
    if not (case if has_equation else _is_nested(smaller, larger)):
        return "not nested" if smaller.roles.get("weight") == larger.roles.get("weight") else "other weights"
    if less.inference is None or more.inference is None or larger.uncertainty is None:
        return "no errors"
    if df < 1e-6 and not more.curves:
        return "same"
    if less.errors in ("robust", "cluster") and (less.errors, smaller.n_clusters) != (more.errors, larger.n_clusters):
        return "overdispersed" if _adds_shape(smaller, larger) and not smaller.n_clusters else "other errors"
    if isinstance(larger, MixedModel):
        return _mixed_test(smaller, larger, df)
    if {less.method, more.method} <= {"ols", "nls", "mle"} and more.errors in ("model", "scaled"):
        residual_df = larger.uncertainty.df and larger.uncertainty.df + len(held_at_bounds(larger))
        return _likelihood_ratio_test(smaller, larger, round(df), residual_df)
    if case is not None:
        test = _wald_test_of_case(smaller, larger, *case) if larger.is_equation else None
        return "not by terms" if test is None else "too many" if test.p_value is None else test
    added = _added_terms(smaller.design, larger.design)
    if added is None or _adds_shape(smaller, larger):
        return "curves" if more.curves else "not by terms"
    if curves := {term.curve for term in added if term.basis is not None}:
        own = [test for test in more.inference.tests if {test.name} == {f"s({name})" for name in curves}]
        is_all = all(term.curve in curves for term in added) and any(term.basis is None for term in added)
        return own[0] if own and is_all and own[0].p_value is not None else "curves"
    by_term = rows_by_term(larger.design, more.terms)
    rows = [k for term in added for k in by_term.get(term, ())]
    if not rows or any(term not in by_term for term in added) or (not more.curves and len(rows) != round(df)):
        return "same" if not added else "not by terms"
    test = wald_test(larger, partial(term_roots, larger), WholeTerm("", tuple(added), rows, []))
    return "too many" if test.p_value is None else test


def _likelihood_ratio_test(smaller: Model, larger: Model, df: int, residual_df: float | None) -> TermTest | Untested:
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
    if not _adds_shape(smaller, larger):
        return test
    # The shape is on its boundary in the smaller model, so half the time it adds nothing.
    assert test.statistic is not None and test.p_value is not None  # noqa: PT018
    without = special.chdtrc(df - 1, test.statistic) if df > 1 else float(test.statistic < 1e-8)
    return replace(test, p_value=float(test.p_value + without) / 2)


def _mixed_test(smaller: Model, larger: Model, df: float) -> TermTest | Untested:
    """By maximum likelihood, as lme4's `anova`. Quadrature's is never set against Laplace's approximation."""
    less, more = smaller.findings, larger.findings
    if less.method not in ("ols", "mle", *get_args(MixedMethod)) or less.curves or more.curves:
        return "curves" if more.curves else "not by terms"
    low, high = less.goodness.log_likelihood, more.goodness.log_likelihood
    if more.method == "laplace" and isinstance(smaller, MixedModel):
        low = smaller.random.laplace or low
    if low is None or high is None:
        return "no errors"
    scale = more.goodness.dispersion if more.errors == "scaled" else None
    return from_chi_squared("", round(df), 2 * (high - low) / (scale or 1), "likelihood ratio")


def _has_random_effects_of(larger: Model, smaller: Model) -> bool:
    """Each of the smaller's correlated sets of effects lies in the span of one of the larger's, on the same levels.

    So (x | g) lies within (I(x - 5) + z | g), and (0 + h | g) within (h + x | g), though their names differ.
    """
    if not smaller.design.random:
        return True
    if (both := _made_up_rows(smaller, larger, 40 + 6 * sum(len(g.names) for g in larger.design.random))) is None:
        return False
    own, given = map(_correlated_effects, both)
    return all(any(_group_alike(a, b) and _is_in_span(x, z) for b, z in given) for a, x in own)


def _correlated_effects(rows: Block) -> list[tuple[Grouping, Matrix]]:
    """Each set as effects x rows, after its grouping."""
    found = []
    for grouping in rows.design.random:
        with np.errstate(all="ignore"):
            values = np.array([np.ones(len(rows)) if x is None else x for x in rows.effects(grouping)])
        found += [(grouping, values[each]) for each in np.unique(grouping.is_correlated, axis=0)]
    return found


def _group_alike(a: Grouping, b: Grouping) -> bool:
    """As pen and farm:pen do, where no two farms have a pen of one name."""
    one, other = ({each.name for each in grouping.categories} for grouping in (a, b))
    return a.n_levels == b.n_levels and (one <= other or other <= one)


def _is_in_span(needed: Matrix, given: Matrix) -> bool:
    """Of their rows."""
    both = np.vstack([given, needed])
    both = both[:, np.isfinite(both).all(axis=0)]
    for axis in (0, 1):  # so that units do not decide the rank
        both /= np.abs(both).max(axis, keepdims=True, initial=1e-300)
    return bool(np.linalg.matrix_rank(both, 1e-9) == np.linalg.matrix_rank(both[: len(given)], 1e-9))


def goodness_on_one_scale(models: Sequence[Model]) -> list[Goodness]:
    """Beside a model of y, the likelihood of one of log(y) takes in the Jacobian, and so becomes that of y."""
    found = []
    for model in models:
        own, fingerprint = model.findings.goodness, model.findings.fingerprint
        if fingerprint and any(_is_rescaled(model, other) and not mismatch(model, other) for other in models):
            shift = fingerprint.log_jacobian or 0.0
            log_likelihood, aic, bic = (
                None if value is None else value + times * shift
                for value, times in ((own.log_likelihood, 1), (own.aic, -2), (own.bic, -2))
            )
            own = replace(own, log_likelihood=log_likelihood, aic=aic, bic=bic)
        found.append(own)
    return found


def _is_rescaled(a: Model, b: Model) -> bool:
    """Whether they have one target, on different scales."""
    return a.inverse != b.inverse and name_key(a.outcome.name) != name_key(b.outcome.name)


def mismatch(a: Model, b: Model) -> tuple[Mismatch, tuple[str, ...]] | None:
    """How their data differ, if they do. A model keeps no rows, so this goes by its counts and checksums."""
    one, other = a.findings.reading, b.findings.reading
    mine, theirs = a.findings.fingerprint, b.findings.fingerprint
    if name_key(a.target) != name_key(b.target) and a.named and b.named:
        return "target", (a.outcome.name, b.outcome.name)
    if a.roles.get("trials") != b.roles.get("trials"):
        return "trials", ()
    if one.n_rows != other.n_rows:
        is_for_gaps = one.n_rows + one.n_dropped == other.n_rows + other.n_dropped and a.spec.where == b.spec.where
        return "count of gaps" if is_for_gaps else "count", (f"{one.n_rows:,}", f"{other.n_rows:,}")
    if mine is None or theirs is None:
        return "no record", ()
    if one.n_dropped == other.n_dropped and one.missing != other.missing and mine.places != theirs.places:
        return "gaps", ()
    if _is_rescaled(a, b):
        if any(model.inverse is not None and each.own_units is None for model, each in ((a, mine), (b, theirs))):
            return "target", (a.outcome.name, b.outcome.name)
        mine, theirs = (_in_own_units(each) for each in (mine, theirs))
    size, same_weights = mine.root_mean_square, a.roles.get("weight") == b.roles.get("weight")
    if not (_agree(mine.mean, theirs.mean, size) and _agree(size, theirs.root_mean_square, size)):
        return "target values", (a.target,)
    if {a.weight_kind, b.weight_kind} - {None, "precision"} or same_weights:
        if a.weight_kind != b.weight_kind or not _agree(one.weight, other.weight, one.weight):
            return "weights", ()
        same_weights = True
    differing = [name for name, checksum in mine.levels.items() if theirs.levels.get(name, checksum) != checksum]
    for name in a.extents.keys() & b.extents.keys() if a.named and b.named else ():
        x, z = a.extents[name], b.extents[name]
        largest = max(abs(x.low), abs(x.high))
        # The mean is weighted, and by the trials too.
        is_weighted_alike = same_weights and a.family.kind.trials_role == b.family.kind.trials_role
        pairs = [(x.low, z.low), (x.high, z.high), *[(x.middle, z.middle)] * is_weighted_alike]
        products = [each.products[name] for each in (mine, theirs) if name in each.products]
        if not all(_agree(*pair, largest) for pair in pairs) or (
            products and not _agree(products[0], products[-1], largest * size)
        ):
            differing.append(name)
    return ("values", (min(differing),)) if differing else None


def _in_own_units(fingerprint: Fingerprint) -> Fingerprint:
    mean, size = fingerprint.own_units or (fingerprint.mean, fingerprint.root_mean_square)
    return replace(fingerprint, mean=mean, root_mean_square=size, products={})


def _agree(a: float, b: float, size: float) -> bool:
    return math.isclose(a, b, rel_tol=0, abs_tol=1e-11 * size)


def _is_nested(smaller: Model, larger: Model) -> bool:
    """A line in x lies within C(x), `g + x` within `g / x`, and offset(x) within x, though their terms differ."""
    a, b = smaller.design, larger.design
    if not (smaller.family == larger.family or _adds_shape(smaller, larger)):
        return False
    if not _has_random_effects_of(larger, smaller):
        return False
    classes = larger.outcome.classes or ()
    if smaller.family.kind.is_ordered and smaller.outcome.classes not in (classes, classes[::-1]):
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

    def is_in_larger(key: Key) -> bool:
        return key in terms or (key == _key(ONE) and b.intercept) or any(_spans(each, key) for each in whole)

    lacking = [_lone_number(key) for key in (*by_key(a.terms), *[_key(ONE)] * a.intercept) if not is_in_larger(key)]
    if None in lacking:
        return False
    # An offset that only one has is a term whose coefficient is fixed. Its sign is that of the class modelled.
    sign = 1 if smaller.outcome.classes == larger.outcome.classes else -1
    fixed = combined([*((as_sum(each), sign) for each in a.offsets), *((as_sum(each), -1) for each in b.offsets)])
    needed = [*map(as_sum, filter(None, lacking)), *[fixed] * bool(fixed)]
    given = map(as_sum, filter(None, map(_lone_number, terms)))
    return not needed or _are_linear_combinations(needed, list(given), lambda part: is_in_larger(_key(part)))


def _adds_shape(smaller: Model, larger: Model) -> bool:
    """Whether the larger's family is the smaller's plus a shape, as the negative binomial is the Poisson's."""
    is_special_case = isinstance(larger.family, type(smaller.family))
    return is_special_case and larger.family.estimates_shape and not smaller.family.estimates_shape


def _added_terms(smaller: Design, larger: Design) -> list[Term] | None:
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


def _are_linear_combinations(needed: list[Sum], given: list[Sum], is_free: Callable[[Node], bool]) -> bool:
    """Of those `given`, and of any parts that are free."""
    parts = list({part for each in (*given, *needed) for part in each if not is_free(part)})
    if not parts:
        return True
    weights = np.array([[each.get(part, 0.0) for part in parts] for each in ({}, *given, *needed)])
    return _is_in_span(weights[-len(needed) :], weights[: -len(needed)])


def _coding(term: Term) -> Hashable:
    categories = frozenset((each.name, each.contrasts) for each in term.categories)
    return frozenset(each[:2] for each in term.numbers), categories, term.basis is None


def _spans(larger: Key, smaller: Key) -> bool:
    (powers, categories), (own_powers, own_categories) = larger, smaller
    varying = {(node, power) for node, power in own_powers if not set(node.columns) <= categories}
    return own_categories <= categories and powers in (varying, own_powers)


def _made_up_rows(smaller: Model, larger: Model, count: int) -> tuple[Block, Block] | None:
    """The same rows as each reads them, all over the range of the columns. None if the larger lacks what they need."""
    rng, design = np.random.default_rng(0), larger.design
    setting: dict[str, Any] = {"": np.zeros(count)}  # which sets the number of rows
    levels = {name: each for name, each in design.levels.items() if name not in design.only_groups}
    codes = {name: rng.permutation(count) % len(each) for name, each in levels.items()}
    for name, extent in larger.extents.items():
        shares = rng.random(count) ** rng.choice([1, 5], count)  # doses crowd at the low end
        setting[name] = extent.low + (extent.high - extent.low) * (shares.round() if extent.is_binary else shares)
    own = {"": setting[""]}
    try:
        for name in smaller.design.numbers:  # perhaps x in one, and C(x) in the other
            own[name] = np.array(levels[name], dtype=np.float64)[codes[name]] if name in levels else setting[name]
        for name in smaller.design.levels.keys() - smaller.design.only_groups:
            places = {level: k for k, level in enumerate(smaller.design.levels[name])}
            own[name] = np.array([places[level] for level in levels[name]])[codes[name]]
    except (KeyError, ValueError):
        return None
    return smaller.rows_at(own), larger.rows_at(setting | codes)


def _as_special_case(smaller: Model, larger: Model) -> tuple[Model, Block, Batch] | None:
    """The larger model with the coefficients that make it the smaller, and the made-up rows as each reads them.

    It serves where either is an equation, however the two are written. A model keeps no rows, so the smaller one's
    predictions are made up over the range of its columns. It is nested if the larger can be fitted to them exactly.
    """
    design = larger.design
    if smaller.family != larger.family or smaller.roles.get("weight") != larger.roles.get("weight"):
        return None
    if smaller.design.curved or design.curved:
        return None
    if (both := _made_up_rows(smaller, larger, 40 + 6 * len(larger.coef))) is None:
        return None
    own, rows = both
    y = Prediction(smaller, own).scores * smaller.outcome.scale
    is_usable = np.isfinite(y)
    batch = replace(rows.batch, roles={"target": y}).take(is_usable)
    table = Table(design.columns, LocalRows([batch]), {"target": Column(larger.outcome.name)}, whole=batch)
    try:
        found = with_model_errors(replace(larger, weight_kind=None), table).finished()
    except SurelineError:
        return None
    misses = np.abs(Prediction(found, found.block(batch)).scores * found.outcome.scale - y[is_usable])
    is_exact = misses.max() <= 1e-7 * np.ptp(y[is_usable]) + 1e-12 * np.abs(y[is_usable]).max()
    return (found, own.take(is_usable), batch) if is_exact else None


def _wald_test_of_case(smaller: Model, larger: Model, found: Model, own: Block, batch: Batch) -> TermTest | None:
    """That the larger's coefficients differ from the special case only in ways that the smaller's could too."""
    uncertainty, slots = larger.uncertainty, larger.parameters.candidates
    assert uncertainty is not None
    if found.design.levels != larger.design.levels:
        return None
    # The larger's covariance takes no account of a bound, so if it has one, the smaller's are ignored too.
    held = () if held_at_bounds(larger) else held_at_bounds(smaller)
    free = [term.name not in held for term in smaller.findings.terms] if held else slice(None)
    theirs = Prediction(smaller, own).jacobian.dense(smaller.parameters.candidates[free])
    ours = larger.mean.jacobian(larger.block(batch), found.coef).dense(slots)
    lengths = np.linalg.norm(ours, axis=0)
    if not lengths.all() or np.linalg.matrix_rank(ours / lengths) < len(slots):
        return None
    allowed = np.linalg.lstsq(ours / lengths, theirs / np.linalg.norm(theirs, axis=0))[0]
    contrasts = linalg.null_space(allowed.T).T * lengths
    values = contrasts @ (larger.coef - found.coef)[slots]

    def combine(root: Any) -> Any:
        return contrasts @ dense_root(root[slots])

    return uncertainty.test("", values, combine, wald(values, combine(uncertainty.root_by_slot), 0), "F")
