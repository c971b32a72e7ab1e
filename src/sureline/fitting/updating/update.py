"""From a model and a table of new rows to the model of all the rows."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from sureline.design.quadratic import starting_quadratic, total_quadratic
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.fitting.absorbed import as_shown
from sureline.fitting.designing import check_arithmetic
from sureline.fitting.prepare import check_targets
from sureline.fitting.problem import Estimate, Problem
from sureline.fitting.results.conclude import conclude, with_boundary
from sureline.fitting.results.extents import extents_and_steps
from sureline.fitting.ridge import LEAST_TUNED_ROWS, count_terms
from sureline.fitting.rules import REFIT, UPDATE, check_together
from sureline.fitting.straight.identify import identify
from sureline.fitting.straight.recipe import as_estimate, total_squares
from sureline.fitting.updating.approximate import update_likelihood
from sureline.fitting.updating.growth import Growth
from sureline.fitting.weights import weight_kind_of
from sureline.formula.tree import Node, column
from sureline.language import _, sentences
from sureline.model import Model, PathModel
from sureline.model.findings import PenaltyPath
from sureline.model.model import Extent
from sureline.notes.fit import StillWide, Updated
from sureline.notes.reading import LeftOut
from sureline.solvers.memory import Curvature
from sureline.solvers.solution import Solution, solving
from sureline.spec import WeightKind
from sureline.table.survey import Dataset

MOST_PASSES = 6


def update(model: Model, data: Dataset, streaming: bool = False) -> Model:
    """`model` has passed `check_updatable`, and `data` has its design's columns and its roles.

    A tuned penalty gives way to an untuned one only when `streaming`, where more batches are sure to follow.
    """
    model = _with_weights_rescaled(model, data)
    with solving():
        growth = Growth.of(model, data)
        new = _problem(model, growth, data)
        problem = replace(new, data=_with_earlier_counts(model, data), earlier=growth.earlier(), memory=model.memory)
        assert model.memory is not None
        plain, error, by_shape, path = None, 0.0, None, None
        if model.memory.plain is not None:
            sums = starting_quadratic(new.rows, new.design.n_slots)
            plain = growth.gram(model.memory.plain) + sums.hessian
        if model.family.is_quadratic:
            estimate, path = _updated_least_squares(problem, model, streaming)
        else:
            estimate, error, by_shape = update_likelihood(problem, growth, plain)
        if path is None:
            estimate = replace(estimate, notes=(*estimate.notes, Updated(data.n_rows, model.family.is_quadratic)))
        updated = replace(conclude(as_shown(estimate)), spec=model.spec)
        updated = PathModel.of(updated, path=path) if path else updated
        assert updated.memory is not None
        memory = replace(
            updated.memory, plain=None if plain is None else Curvature.of(plain), error=error, by_shape=by_shape
        )
        extents, steps = _extents_and_steps(model, new, estimate)
        return with_boundary(
            replace(updated, named=model.named, units=model.units, memory=memory, extents=extents, steps=steps)
        )


def _with_weights_rescaled(model: Model, data: Dataset) -> Model:
    """A fit scales precisions to a mean of 1, and new rows move that mean. Least squares is the same at any scale."""
    if model.weight_kind != "precision" or model.family.is_quadratic:
        return model
    assert model.memory is not None
    earlier = model.findings.reading
    scale = (earlier.n_rows + data.n_rows) / (earlier.weight + data.weight)
    memory = model.memory.times(scale / model.outcome.weight_scale)
    return replace(model, outcome=replace(model.outcome, weight_scale=scale), memory=memory)


def _problem(model: Model, growth: Growth, data: Dataset) -> Problem:
    """Of the new rows alone."""
    design, roles = growth.design, dict(model.roles)
    if missing := [role for role in model.spec.roles if role not in data.table.roles]:
        raise SurelineError(_("The model needs {column}, which the new rows lack.", column=roles[missing[0]].name))
    if "weight" in roles and "weight" not in data.table.roles:
        raise SurelineError(_("The earlier rows had weights, so the new ones need them too. Pass sample_weight."))
    if "weight" in data.table.roles:
        roles.setdefault("weight", column(data.table.roles["weight"].name))
    expressions = [*(each.expression for term in design.terms for each in term.numbers), *design.offsets]
    check_arithmetic(data, [each for each in expressions if each.op != "column"], model.formula, design)
    kind = _weight_kind(model, data, roles.get("weight"))
    problem = Problem(data, model.spec, model.formula, roles, kind, model.inputs, design, model.outcome)
    if model.family.kind.requirement:
        check_targets(problem.rows, data.table.origin.locate)
    return problem


def _weight_kind(model: Model, data: Dataset, weights: Node | None) -> WeightKind | None:
    """The new weights are read as the earlier ones were, or refused."""
    if model.weight_kind in ("precision", "exposure"):
        return model.weight_kind
    earlier = model.findings.reading
    try:
        found = weight_kind_of(data, model.spec, model.family, weights, counted_before=earlier.weight != earlier.n_rows)
    except SurelineError as error:
        if error.option is None:
            raise
        raise SurelineError(
            _(
                "The earlier weights were all 1, so they do not show what the new ones mean. Fit all the rows "
                "together, with {kind}.",
                kind=option("weight_kind"),
            )
        ) from None
    if found == "exposure":
        fault = _("The new rows are rates with exposures, and the earlier rows were not read so.")
        raise SurelineError(sentences(fault, REFIT))
    if found == "sampling" or (found == "precision" and model.weight_kind == "count"):
        fault = _(
            "The new weights are not all whole, so they would be read as {kind} weights, and the earlier rows were "
            "not fitted so. Give the first fit {option} if they are such.",
            kind=found,
            option=option("weight_kind", "precision"),
        )
        raise SurelineError(sentences(fault, REFIT))
    return found


def _with_earlier_counts(model: Model, data: Dataset) -> Dataset:
    earlier = model.findings.reading
    return replace(
        data,
        n_rows=data.n_rows + earlier.n_rows,
        weight=data.weight + earlier.weight,
        n_dropped=data.n_dropped + earlier.n_dropped,
        n_weightless=data.n_weightless + earlier.n_weightless,
        missing=dict((Counter(earlier.missing) + Counter(data.missing)).most_common()),
        levels=tuple(Counter() for each in data.levels),  # the earlier ones are not known
        left_out={note.column: note for note in model.findings.notes if isinstance(note, LeftOut)},
    )


def _extents_and_steps(
    model: Model, new: Problem, estimate: Estimate
) -> tuple[dict[str, Extent], dict[str, float | None]]:
    """A number keeps the step that its ratio was given for."""
    scale = model.outcome.weight_scale
    weighed = replace(new, data=replace(new.data, weight=new.data.weight * scale), weight_kind="count")
    extents, steps = extents_and_steps(weighed, estimate.solution.moments)
    share = new.data.weight / estimate.problem.data.weight
    merged = {name: _merged(model.extents[name], extent, share) for name, extent in extents.items()}
    return merged, steps | {name: step for name, step in model.steps.items() if step is not None}


def _merged(a: Extent, b: Extent, share: float) -> Extent:
    values = {a.low, a.high, b.low, b.high}
    is_binary = len(values) == 2 and all(each.is_binary or each.low == each.high for each in (a, b))
    return Extent(min(values), max(values), math.fsum([a.middle * (1 - share), b.middle * share]), is_binary)


def check_updatable(model: Model) -> None:
    check_together(model.spec, weights=model.weight_kind, also=[UPDATE])
    if reason := _refusal_of_fit(model):
        raise SurelineError(sentences(reason, REFIT))


def _refusal_of_fit(model: Model) -> str | None:
    findings, design = model.findings, model.design
    if findings.method == "firth":
        return _(
            "The earlier rows were separated, and have only Firth's estimate, which cannot be updated: they are too "
            "few for a summary of them to hold."
        )
    if findings.method not in ("ols", "mle") and model.spec.alpha == 0 and model.memory is None:
        return _("With more terms than rows the fit has a tuned penalty, which cannot be updated.")
    if design.absorbed and not model.family.is_quadratic:
        return _(
            "With absorbed levels only least squares can be updated, as each level has too few rows for a summary."
        )
    centred = (
        term for term, single in zip(design.multiplied, design.singles, strict=True) if not single or term.categories
    )
    if model.spec.alpha != 0 and any(number.center for term in centred for number in term.numbers):
        return _("A penalty on powers or products cannot be updated, since it depends on the means of all the rows.")
    if findings.errors == "robust" and model.memory is None:
        return _("The counts are overdispersed and differ in size, and their robust errors need every row's residual.")
    if model.memory is None:
        return _("This model keeps no summary of its rows to update: it is from an earlier version, or is too wide.")
    return None


def _updated_least_squares(problem: Problem, before: Model, streaming: bool) -> tuple[Estimate, PenaltyPath | None]:
    """While there are more terms than rows, a ridge stands in, as one may have `before`. It leaves no lasting mark."""
    if problem.spec.alpha != 0 or problem.design.eliminated or problem.data.n_rows < LEAST_TUNED_ROWS:
        return _least_squares(problem), None
    n_terms, n_rows = count_terms(problem.design), problem.data.n_rows
    if n_terms <= max(problem.n, n_rows):
        plain = _least_squares(problem)
        is_exact = plain.dropped and plain.solution.loss <= 1e-12 * (plain.variation or 0)
        if not (is_exact and isinstance(before, PathModel)):
            return plain, None
        n_rows = round(plain.edf)  # the others are copies, which settle nothing
    if before.is_tuned and not streaming:
        fault = _(
            "With more terms than rows the fit has a tuned penalty, which cannot be updated, and there would still be "
            "{terms:,} terms for {rows:,} rows.",
            terms=n_terms,
            rows=n_rows,
        )
        more = _("Or add at least {count:,} more in one update.", count=n_terms - n_rows)
        raise SurelineError(sentences(fault, REFIT, more))
    alpha = float(n_terms)  # as if the terms together explained half of the target's variance
    estimate = _least_squares(replace(problem, spec=replace(problem.spec, alpha=alpha)))
    n_penalised = len(estimate.shown) - problem.design.intercept
    path = PenaltyPath((alpha,), 0, (n_penalised,), n_penalised, {})
    return replace(estimate, notes=(StillWide(n_terms, n_rows), *estimate.notes)), path


def _least_squares(problem: Problem) -> Estimate:
    design, earlier = problem.design, problem.earlier
    assert earlier is not None
    coef = np.zeros(design.n_slots)
    if design.intercept:  # the earlier rows' mean, so that a far-off target loses no digits
        coef[0] = (earlier.hessian @ earlier.coef - earlier.gradient)[0] / earlier.hessian[0, 0]
    sums = earlier.added_to(total_quadratic(problem.rows, coef), coef)
    variation = total_squares(sums, design.intercept)
    kept, previous = identify(problem, sums.hessian), np.inf
    factor = kept.rank.factor
    # The first step solves it. The others take up rounding, and the last sums give the loss without cancelling.
    for passes in range(MOST_PASSES):
        gradient = sums.gradient + kept.penalty(problem.layout) @ coef
        step = factor.solve(gradient)
        decrement = float(gradient @ step)
        if passes and (decrement <= 1e-22 * sums.value / problem.n or decrement > previous / 4):
            break
        coef, previous = coef - step, decrement
        sums = earlier.added_to(total_quadratic(problem.rows, coef), coef)
    solution = Solution(coef, factor, max(sums.value, 0.0), sums.moments, (coef, sums))
    return replace(as_estimate(problem, kept, solution, kept.notes()), variation=variation)
