"""What the data say of an equation, besides its parameters.

What they cannot tell is a refusal where no data at these x could, and otherwise a note. Another note names the shape
that a straight fit's misses look like.
"""

import math

import numpy as np
from scipy import special

from sureline.arrays import AnyArray, Indices, Mask, Matrix, Vector
from sureline.design.block import Block
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.fitting.equations.solve import Grouped, Solver, with_values
from sureline.fitting.problem import Problem
from sureline.fitting.results.diagnose import POOR_FIT
from sureline.fitting.results.statistics import Statistics
from sureline.formula.equation import bind, in_shape, parameters_of
from sureline.formula.tree import call, column, number
from sureline.inference.lack_of_fit import pure_error_test, replicate_groups
from sureline.language import _, sentences
from sureline.model import Model, Prediction
from sureline.names import listed
from sureline.notes import Note
from sureline.notes.fit import AtBound, MoreOpen, OpenEnds, SecondMinimum
from sureline.notes.outcomes import LooksLikeShape, PureError
from sureline.policy import POLICY
from sureline.solvers.nonlinear import Minima, eliminated, solve
from sureline.solvers.starts import Draws, search
from sureline.table.sampling import shuffled

SINGULAR = 1e-11  # the least eigenvalue of J'J, with columns of unit length
TRIALS = 24  # sets of values, at all of which the derivatives must be dependent before they are called so
RUN_OFF = 1e6  # a peak's height, over the range of the target
MOST_ADVISED = 3  # groups
SHAPE_ROWS = 120  # to which each named shape is fitted
CLEARLY_BETTER = 6  # than the straight fit, by BIC


def is_singular(grams: AnyArray) -> Mask:
    return np.asarray(_least_directions(grams)[0] < SINGULAR)


def _least_directions(grams: AnyArray, diagonals: AnyArray | None = None) -> tuple[AnyArray, AnyArray]:
    """The least eigenvalue of each, and each parameter's share in those that are nothing."""
    scales = (np.einsum("...ii->...i", grams) if diagonals is None else diagonals)[..., None] ** -0.5
    values, vectors = np.linalg.eigh(np.nan_to_num(grams * scales * scales.mT, nan=0, posinf=0, neginf=0))
    return values[..., 0], np.vecdot(vectors**2, values[..., None, :] < SINGULAR)


def check_peak(grouped: Grouped, rows: Block, fit: Minima) -> None:
    """The tail of a peak tends to an exponential as its center runs off. Of groups, such a one is only left open."""
    fitted = dict(zip(grouped.equation.leaves, fit.theta[0].tolist(), strict=False))
    for parts in (in_shape(each) for each in grouped.shapes if each.op == "peak" and grouped.column is None):
        x, center, height = parts["x"], fitted.get(parts["center"]), fitted.get(parts["height"], 0.0)
        if center is None or parameters_of(x) or np.isinf(fit.squares[0]):
            continue
        is_beyond = not rows.values(x).min() <= center <= rows.values(x).max()
        if is_beyond and (abs(height) > RUN_OFF * np.ptp(rows.y) > 0 or not fit.is_settled[0]):
            raise SurelineError(
                _(
                    "There is no peak among these values of {x}: the curve only rises or falls, and its center runs "
                    "off beyond them. Measure on both sides of the peak, or try {shapes}.",
                    x=x.name,
                    shapes=listed(call(name, x).text() for name in ("exponential", "growth")),
                )
            )


def check_identified(solver: Solver, rows: Block, fit: Minima) -> None:
    """Refuses an equation that has no finite value, or whose derivatives are dependent whatever the parameters."""
    grouped = solver.grouped
    names, slots, k = grouped.equation.design.names, grouped.slots, grouped.n_own
    if np.isinf(fit.squares).any():
        for shape in grouped.shapes:
            x = in_shape(shape)["x"]
            if shape.op.startswith("logistic") and not parameters_of(x) and (rows.values(x) < 0).any():
                raise SurelineError(
                    _(
                        "{shape} takes doses, and {x} has values below zero. If they are logarithms, write {example}.",
                        shape=shape.op,
                        x=x.name,
                        example=call(shape.op, call("^", number(10), x)).text(),
                    )
                )
        raise SurelineError(
            _(
                "No values were found for {names} at which the equation is finite in every row. Look for a logarithm "
                "or a power of a negative number, or a division by zero; or give {start}.",
                names=listed(names[slot] for slot in slots[np.isinf(fit.squares)].ravel().tolist()),
                start=option("start"),
            )
        )

    def least(products: AnyArray) -> list[tuple[AnyArray, AnyArray]]:
        """For each group's own, and for the rest."""
        found = [_least_directions(products[:, :k, :k])]
        if grouped.rest.size:
            products = np.nan_to_num(products[:, :-1, :-1], nan=0, posinf=0, neginf=0)
            left, whole = eliminated(products, k, True).sum(axis=0), products[:, k:, k:].sum(axis=0)
            found.append(_least_directions(left[None], whole.diagonal()[None]))
        return found

    trials = [least(fit.products)]
    if all(values.min() >= SINGULAR for values, _shares in trials[0]):
        return
    groups, at = np.arange(len(slots)), grouped.search_slots
    drawn = Draws(grouped.search_stack(rows), groups, TRIALS, np.random.default_rng(0), grouped.box_of(at)).candidates()
    trials += [least(solver.products(grouped.by_slot(drawn[:, j])[slots], groups)) for j in range(TRIALS)]
    for tried, own in zip(zip(*trials, strict=True), (slots[:, :k], grouped.rest), strict=False):
        values, shares = map(np.array, zip(*tried, strict=True))
        for group in np.flatnonzero(values.max(axis=0) < SINGULAR)[:1].tolist():
            fewest = shares[:, group].sum(axis=1).round() == shares[:, group].sum(axis=1).round().min()
            tied = own[group, np.median(shares[fewest, group], axis=0) > 1e-12]
            if len(tied) == 1 and tied[0] in grouped.rest:  # the groups' own parameters may stand in for it
                gram, place = fit.products[:, :-1, :-1], slots[0].tolist().index(tied[0])
                loadings = solve(gram[:, :k, :k], gram[:, :k, place, None], True)[..., 0]
                is_used = loadings**2 * gram.diagonal(0, 1, 2)[:, :k] > 1e-8 * gram[:, place, place, None]
                tied = np.append(tied, slots[:, :k][is_used])
            raise _unidentified(
                grouped, rows, group if own is not grouped.rest and own.size > grouped.rest.size else None, tied
            )


def _unidentified(grouped: Grouped, rows: Block, group: int | None, slots: Indices) -> SurelineError:
    names = listed(grouped.equation.design.names[slot] for slot in slots.tolist())
    rows = rows if group is None else grouped.rows_of(rows, group)
    n_points = len(np.unique(np.vstack([rows.batch.number_matrix(), *rows.levels.values()]), axis=1).T)
    fault = _("The data cannot tell {names} apart: other values of them give the same curve.", names=names)
    remedy = _("Put a number in the place of one, or check that none is a misspelt column.")
    if len(slots) == 1:
        fault, remedy = (
            _("{name} makes no difference to the curve at these rows.", name=names),
            _("Take it out of the equation."),
        )
    if group is not None and n_points < grouped.n_own:
        remedy = _(
            "{count} parameters need as many different values of {columns}, and there are only {points}. Measure at "
            "more, or put a number in the place of a parameter.",
            count=grouped.n_own,
            columns=listed(rows.design.numbers),
            points=n_points,
        )
    return SurelineError(sentences(fault, remedy))


def _are_flat(statistics: Statistics, grouped: Grouped, rows: Block) -> Mask:
    """By group: whether its curve fits no better than a constant would, by an F test at 5%."""
    fitted, count = grouped.equation.value(rows, statistics.estimate.solution.coef), len(grouped.equation.leaves) - 1
    codes = rows.levels[grouped.column] if grouped.column else np.zeros(len(rows), dtype=np.intp)
    means = np.bincount(codes, rows.weight * fitted) / np.bincount(codes, rows.weight)
    explained = np.bincount(codes, rows.weight * (fitted - means[codes]) ** 2)
    noise = (statistics.dispersion or 0) + 1e-24 * means**2
    return np.asarray(explained <= count * special.fdtri(count, statistics.df, 0.95) * noise)


def opened_where_flat(ends: Matrix, statistics: Statistics, grouped: Grouped, rows: Block) -> Matrix:
    """A level line is either plateau of a curve whose rise may be anywhere. A profile follows only one of the two."""
    own = grouped.own
    if not np.isnan(ends[own]).any() or grouped.box.is_linear[grouped.search_slots[0]].sum() < 2:
        return ends
    slots = own[np.isnan(ends[own]).any(axis=(1, 2)) & _are_flat(statistics, grouped, rows)].ravel()
    bounds = np.column_stack([grouped.lower[slots], grouped.upper[slots]])
    return with_values(ends, slots, np.where(np.isfinite(bounds), bounds, np.nan))


def diagnoses(
    model: Model, statistics: Statistics, grouped: Grouped, rows: Block, rival: Vector, ends: Matrix | None
) -> list[Note]:
    design, coef = grouped.equation.design, model.coef
    terms = dict(zip(design.candidates.tolist(), model.findings.terms, strict=True))
    notes: list[Note] = []
    if at_bound := [
        term.name for slot, term in terms.items() if coef[slot] in (grouped.lower[slot], grouped.upper[slot])
    ]:
        notes.append(AtBound(tuple(at_bound)))
    if model.findings.inference is None:
        return notes
    if ends is None:
        ends = with_values(
            np.zeros((len(coef), 2)), design.candidates, [(t.lower or 0, t.upper or 0) for t in terms.values()]
        )
    is_open, is_outside = np.isnan(ends.sum(axis=1)), (rival < ends[:, 0]) | (rival > ends[:, 1])
    own = grouped.own
    groups = np.flatnonzero(is_open[own].any(axis=1)).tolist()
    is_flat = _are_flat(statistics, grouped, rows) if is_open.any() else is_open
    for group in groups[:MOST_ADVISED]:
        names = tuple(terms[slot].name for slot in own[group].tolist() if is_open[slot])
        notes.append(_open_ends(model, grouped.rows_of(rows, group), names, is_flat[group]))
    if groups[MOST_ADVISED:]:
        levels = model.design.levels[str(grouped.column)]
        notes.append(MoreOpen(str(grouped.column), tuple(levels[group] for group in groups[MOST_ADVISED:])))
    if shared := tuple(terms[slot].name for slot in grouped.rest[0].tolist() if is_open[slot]):
        notes.append(_open_ends(model, rows, shared, bool(is_flat.all())))
    if len(others := np.flatnonzero(is_outside[own].any(axis=1))):
        values = {terms[slot].name: float(rival[slot]) for slot in own[others[0]].tolist()}
        notes.append(SecondMinimum(values, len(others) - 1))
    return notes if statistics.is_exact else notes + _pure_error(model, statistics)


def _open_ends(model: Model, rows: Block, names: tuple[str, ...], is_flat: bool) -> OpenEnds:
    """The most use is made of a new row where the curve is least certain, which is the rule of D-optimal designs."""
    if len(model.design.numbers) > 1:
        return OpenEnds(names)
    (name,), x = model.design.numbers, np.unique(rows.batch.number_matrix())
    if is_flat:
        return OpenEnds(names, name, "flat")
    between = (x[:-1, None] + np.diff(x)[:, None] * np.linspace(0.05, 0.95, 19)).ravel()
    below = x[0] - np.ptp(x) if x[0] < 0 else x[0] / 10
    tried = np.r_[below, x[-1] + 3 * np.ptp(x), between]
    levels = {column: int(codes[0]) for column, codes in rows.levels.items()}
    best = int(np.argmax(np.nan_to_num(Prediction(model, model.rows_at({**levels, name: tried})).band()[1], nan=0)))
    if best < 2:
        return (
            OpenEnds(names, name, "above", float(x[-1])) if best else OpenEnds(names, name, "below", high=float(x[0]))
        )
    return OpenEnds(names, name, "between", *x[(best - 2) // 19 :][:2].tolist())


def _pure_error(model: Model, statistics: Statistics) -> list[Note]:
    problem = statistics.estimate.problem
    if model.findings.errors != "model" or model.weight_kind == "count" or len(model.coef) > POLICY.lack_of_fit_terms:
        return []
    if problem.data.n_rows > POLICY.small_rows:
        return []
    rows = problem.sample
    groups = replicate_groups([*rows.batch.number_matrix(), *model.block(rows.batch).levels.values()])
    test = pure_error_test(groups, rows.y - rows.scores(model.coef), rows.weight, rows.dense(problem.design.candidates))
    return [] if test is None else [PureError(*test[:4], is_missed=test.cautious_p_value < POOR_FIT)]


def with_shape_named(model: Model, problem: Problem) -> Model:
    """For least squares on one column of numbers. The shape must be clearly better, and leave no bend itself."""
    ((name, _place),), rows = problem.design.numbers.items(), problem.checked
    x = rows.values(column(name))
    order = shuffled(np.lexsort([rows.y, x]))
    order = order[np.argsort(x[order], kind="stable")]  # replicates in no order, whichever the table had them in
    rows = rows.take(order[np.unique(np.linspace(0, len(x) - 1, SHAPE_ROWS).round().astype(np.intp))])
    y, weight, n = rows.y, rows.weight, len(rows)
    straight = weight @ np.square(y - Prediction(model, model.block(rows.batch)).scores)
    best, least = None, n * math.log(straight) + len(model.findings.terms) * math.log(n) - CLEARLY_BETTER
    rises = abs(y[: n // 6 + 1].mean() - y[-(n // 6) - 1 :].mean()) > 0.4 * np.ptp(y)
    for shape in ("michaelis_menten", "power", "exponential", "growth", "logistic4") if rises else ("peak",):
        if (found := _residuals(shape, name, rows)) is not None:
            residuals, count = found
            squares = residuals @ residuals + 1e-24 * straight
            durbin_watson = np.square(np.diff(residuals)).sum() / squares
            criterion = n * math.log(squares) + count * math.log(n)
            if criterion < least and (durbin_watson > 2 - 5 / math.sqrt(n) or squares < 1e-6 * straight):
                best, least = shape, criterion - 2  # a later shape must do more than tie
    if best is None:
        return model
    note = LooksLikeShape(best, f"{model.formula.target.text()} = {call(best, column(name)).text()}")
    return model.with_findings(notes=(*model.findings.notes, note))


def _residuals(shape: str, name: str, rows: Block) -> tuple[Vector, int] | None:
    """With the number of parameters. None unless the rows settle them all."""
    target = f"not {name}"  # any other name, since the rows bring their own target
    grouped = Grouped.of(bind(call("=", column(target), call(shape, column(name))), (target, name)), rows.design)
    slots = grouped.search_slots
    if len(np.unique(rows.values(column(name)))) <= slots.size:
        return None
    stack, box = grouped.search_stack(rows), grouped.box_of(slots)
    found = search(stack, np.zeros(1, np.intp), box, grouped.start[slots], np.asarray, is_shape=True, steps=12)[0]
    best = found.squares[0].argmin()
    if not found.is_settled[0, best] or is_singular(found.products[:, best, :-1, :-1])[0]:
        return None
    fitted = grouped.equation.value(rows, grouped.by_slot(found.theta[:, best]))
    return np.sqrt(rows.weight) * (rows.y - fitted), slots.size
