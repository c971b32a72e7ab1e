"""Average predictions on counterfactual rows, with their Jacobians for the delta method, in one pass."""

import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.errors import SurelineError
from sureline.formula.tree import Node, call, column, slope
from sureline.language import _
from sureline.model import Model, Prediction
from sureline.model.prediction import mean_and_slopes, score_matrix
from sureline.table.batch import Batch, Category
from sureline.table.rows import Rows, single_threaded_blas
from sureline.table.table import Column

Setting = Mapping[str, Any]  # for each column: a level, a number, or a number for each row
STEP = 2.0**-14  # of a term's spread, for a central difference
SCORE_STEP = 2.0**-16

Total = tuple[Vector, AnyArray]  # by class, and its derivatives: classes x slots x scores


def set_to(batch: Batch, design: Design, setting: Setting) -> Batch:
    """`batch` holds the design's columns."""
    numbers, categories, n = list(batch.numbers), list(batch.categories), len(batch)
    for name, value in setting.items():
        if name in design.numbers:
            numbers[design.numbers[name]] = np.full(n, value, dtype=np.float64)
        if name in design.categories:
            categories[design.categories[name]] = Category(np.zeros(n, dtype=np.intp), [value])
    return replace(batch, numbers=tuple(numbers), categories=tuple(categories))


@dataclass(frozen=True)
class Subdesign:
    """The terms and offsets of `whole` that use some columns. Changing those columns changes nothing else."""

    whole: Design
    names: Collection[str]

    @cached_property
    def design(self) -> Design:
        terms = tuple(term for term in self.whole.terms if set(term.columns) & set(self.names))
        offsets = tuple(each for each in self.whole.offsets if set(each.columns) & set(self.names))
        numbers = [*(n.expression for term in terms for n in term.numbers), *offsets]
        used = {(name, name in self.whole.labels) for each in numbers for name in each.columns}
        used |= {(each.name, True) for term in terms for each in term.categories}
        columns = tuple(each for each in self.whole.columns if (each.name, each.kind == "category") in used)
        return replace(self.whole, columns=columns, terms=terms, offsets=offsets, random=())

    @cached_property
    def slots(self) -> Indices:
        """Where its slots are in the whole design."""
        return np.array([0, *(slot for term in self.design.slots for slot in self.whole.slots[term])])

    @property
    def stands_alone(self) -> bool:
        """Whether its terms use no other column."""
        return all(each.name in self.names for each in self.design.columns)

    def block(self, rows: Block) -> Block:
        batch = rows.batch
        numbers = tuple(batch.numbers[self.whole.numbers[name]] for name in self.design.numbers)
        categories = tuple(batch.categories[self.whole.categories[name]] for name in self.design.categories)
        return Block(self.design, rows.outcome, Batch(numbers, categories, batch.positions))

    def set_to(self, rows: Block, setting: Setting) -> Block:
        own = self.block(rows)
        return replace(own, batch=set_to(own.batch, self.design, setting))

    def perturbed(self, rows: Block) -> tuple[Block, Block, Vector]:
        """With the one column a small step down, and a small step up; and each row's step.

        Arithmetic moves along its tangent, so that no step leaves the domain of a logarithm, or is lost in rounding.
        """
        own, (name,) = self.block(rows), self.names
        slopes = [slope(each, name, own.values) for each in self._spreads]
        fastest = np.zeros(len(own))
        for rate, spread in zip(slopes, self._spreads.values(), strict=True):
            np.maximum(fastest, np.abs(rate) / spread, out=fastest)
        step = STEP / np.where(fastest > 0, fastest, 1)

        def moved(by: Vector) -> Block:
            numbers = (*own.batch.numbers, *(by * rate for rate in slopes))
            return Block(self._perturbable, rows.outcome, replace(own.batch, numbers=numbers))

        return moved(-step), moved(step), step

    @cached_property
    def _spreads(self) -> dict[Node, float]:
        """Of each expression that holds the column."""
        design = self.design
        spreads = dict.fromkeys(design.offsets, 1.0)
        for term in (*design.curved, *design.multiplied):  # a curve's own number may not have been scaled
            spreads |= {each.expression: each.scale for each in term.numbers}
        return {each: spread for each, spread in spreads.items() if set(each.columns) & set(self.names)}

    @cached_property
    def _perturbable(self) -> Design:
        """With one more column for each of those expressions, which is added to it."""
        design, moves = self.design, {each: f"\0{k}" for k, each in enumerate(self._spreads)}

        def plus_step(expression: Node) -> Node:
            return call("+", expression, column(moves[expression])) if expression in moves else expression

        terms = tuple(
            replace(term, numbers=tuple(each._replace(expression=plus_step(each.expression)) for each in term.numbers))
            for term in design.terms
        )
        columns = (*design.columns, *map(Column, moves.values()))
        return replace(design, columns=columns, terms=terms, offsets=tuple(map(plus_step, design.offsets)))


@dataclass(frozen=True)
class Scenario:
    """The mean under each setting of some columns. With no settings, its slope along the one column."""

    terms: Subdesign
    settings: Sequence[Setting] = ()
    only_differences: bool = False  # so what all the settings share may be left out


@dataclass(frozen=True)
class Averages:
    """Until `average` divides them, they are sums. One is NaN if it needs a combination that was never fitted."""

    values: Matrix  # answers x classes
    jacobians: AnyArray  # answers x classes x slots x scores
    weight: float
    n_rows: int
    n_left_out: int  # for a gap or an unknown level

    def __add__(self, other: "Averages") -> "Averages":
        return Averages(*map(operator.add, vars(self).values(), vars(other).values()))

    def pooled(self, shares: Sequence[Sequence[float]]) -> "Averages":
        """With each run of answers as one, their average by these shares."""
        starts, weights = np.cumsum([0, *map(len, shares[:-1])]), np.concatenate(shares)
        values, jacobians = (np.add.reduceat((each.T * weights).T, starts) for each in (self.values, self.jacobians))
        return replace(self, values=values, jacobians=jacobians)


def average(model: Model, rows: Rows[Batch], scenarios: Sequence[Scenario], compiled: bool = False) -> Averages:
    with single_threaded_blas():
        sums = rows.sum(partial(_sums, model, scenarios, compiled))
    if not sums.weight > 0:
        raise SurelineError(
            _(
                "There is no row to average over: each has a gap, no weight, or a level that the model has not seen. "
                "Give the rows that were fitted, or others like them."
            )
        )
    return Averages(sums.values / sums.weight, sums.jacobians / sums.weight, sums.weight, sums.n_rows, sums.n_left_out)


def _sums(model: Model, scenarios: Sequence[Scenario], compiled: bool, batch: Batch) -> Averages:
    block = model.block(batch, compiled=compiled)
    design = model.design
    width = design.n_dense + design.n_narrow - design.n_straight + model.layout.n_scores**2
    chunks = block.chunks(width, least_rows=max(4096, design.n_slots))
    with np.errstate(all="ignore"):
        return reduce(operator.add, (_chunk_sums(model, scenarios, chunk) for chunk in chunks))


def _chunk_sums(model: Model, scenarios: Sequence[Scenario], block: Block) -> Averages:
    scores, n = Prediction(model, block).scores, len(block)
    scores = scores[:, None] if scores.ndim == 1 else scores
    usable = np.asarray(np.isfinite(scores).all(axis=1))
    if block.batch.roles:
        if (block.weight < 0).any():
            raise SurelineError(_("A weight is negative, so the rows have no average. Make each zero or more."))
        usable &= np.isfinite(block.weight)
    if not usable.all():
        block, scores = block.take(usable), scores[usable]
    rows = _Averager(model, block, scores)
    answer = rows.answer if model.mean.is_linear else rows.answer_by_predicting
    values, jacobians = zip(*(total for scenario in scenarios for total in answer(scenario)), strict=True)
    return Averages(np.array(values), np.array(jacobians), rows.total_weight, len(block), n - len(block))


@dataclass(frozen=True)
class _Averager:
    model: Model
    block: Block
    scores: Matrix

    @cached_property
    def coef(self) -> Matrix:
        return self.model.layout.matrix(self.model.coef)

    @cached_property
    def total_weight(self) -> float:
        return float(self.block.weight.sum()) if self.block.batch.roles else len(self.block)

    def answer_by_predicting(self, scenario: Scenario) -> list[Total]:
        """For any mean: from its value and Jacobian on the altered rows."""
        if scenario.settings:
            return [self._predicted(setting, self.block.weight) for setting in scenario.settings]
        (name,) = scenario.terms.names
        x, extent = self.block.values(column(name)), self.model.extents[name]
        # No step crosses zero, where the domain of a dose may end. From zero itself, the step is upwards.
        step = STEP * np.minimum(np.abs(x), extent.high - extent.low)
        below, above = x - step, x + np.where(x == 0, STEP**2 * (extent.high - extent.low), step)
        low, high = (self._predicted({name: each}, self.block.weight / (above - below)) for each in (below, above))
        unless_infinite = np.nan if self._is_upright_at_zero(name, x == 0, above) else 1.0
        return [((high[0] - low[0]) * unless_infinite, high[1] - low[1])]

    def _is_upright_at_zero(self, name: str, is_zero: AnyArray, steps: Vector) -> bool:
        """As the square root is, and a dose response whose Hill slope is below 1: a shorter step is steeper."""
        if not is_zero.any():
            return False
        batch, design = self.block.batch.take(is_zero), self.model.design
        moved = (self.model.block(set_to(batch, design, {name: steps[is_zero] * k})) for k in (0, 1, 100))
        at_zero, near, far = (Prediction(self.model, each).scores for each in moved)
        return bool((np.abs(near - at_zero) > 0.0105 * np.abs(far - at_zero) + 1e-13 * np.abs(at_zero)).any())

    def _predicted(self, setting: Setting, weight: Vector) -> Total:
        altered = Prediction(self.model, self.model.block(set_to(self.block.batch, self.model.design, setting)))
        mean, slopes = mean_and_slopes(self.model, altered.scores.reshape(len(weight), self.coef.shape[1]))
        return np.dot(weight, mean), _by_slot(altered.jacobian, slopes * weight[:, None, None])

    def answer(self, scenario: Scenario) -> list[Total]:
        """The same for a linear mean, in which only the terms of the altered columns change."""
        terms, design = scenario.terms, scenario.terms.design
        is_linear = self.model.family.is_quadratic
        is_lone = design.is_plain and len(design.terms) == 1 == len(design.dense) and not design.offsets
        if is_lone and not scenario.settings:
            return [self._slope_of_lone_term(int(terms.slots[1]), float(design.scales[0]), is_linear)]
        total = partial(self._linear_contribution, terms) if is_linear else self._total_with(terms)
        if not scenario.settings:
            below, above, step = terms.perturbed(self.block)
            low, high = (total(each, self.block.weight / (2 * step)) for each in (below, above))
            return [(high[0] - low[0], high[1] - low[1])]
        if is_linear and terms.stands_alone and len(self.block):
            rows, weight = self.block.take(slice(1)), np.array([self.total_weight])  # all rows are then alike
        else:
            rows, weight = self.block, self.block.weight
        altered = (terms.set_to(rows, setting) for setting in scenario.settings)
        totals = [total(each, weight if each.is_known.all() else weight * np.nan) for each in altered]
        if not is_linear or scenario.only_differences:
            return totals
        own, weight = terms.block(self.block), self.block.weight
        whole = self._total_with(terms)(own, weight)
        rest = list(map(operator.sub, whole, total(own, weight)))  # what the other terms add to each
        return [(value + rest[0], jacobian + rest[1]) for value, jacobian in totals]

    def _total_with(self, terms: Subdesign) -> Callable[[Block, Vector], Total]:
        """The total as a function of these terms' altered rows, and of the weights."""
        coef = self.coef[terms.slots]
        other_scores = self.scores - score_matrix(terms.block(self.block), coef)

        def total(altered: Block, weight: Vector) -> Total:
            mean, slopes = mean_and_slopes(self.model, other_scores + score_matrix(altered, coef))
            slopes = slopes * weight[:, None, None]
            jacobian = _by_slot(self.block, slopes)
            jacobian[:, terms.slots] = _by_slot(altered, slopes)
            return np.dot(weight, mean), jacobian

        return total

    def _linear_contribution(self, terms: Subdesign, altered: Block, weight: Vector) -> Total:
        """What these terms alone add to the total, where the mean is the score itself."""
        jacobian = np.zeros(len(self.coef))
        jacobian[terms.slots] = altered.rmatvec(weight)
        value = jacobian @ self.coef + (0.0 if altered.offset is None else weight @ altered.offset)
        return value * self.model.outcome.scale, jacobian[None, :, None] * self.model.outcome.scale

    def _slope_of_lone_term(self, slot: int, scale: float, is_linear: bool) -> Total:
        """A column with one term moves every row's scores alike, so that all such columns share their sums."""
        if is_linear:
            slopes = np.array([[self.total_weight * self.model.outcome.scale]])
            jacobian = np.zeros((1, *self.coef.shape))
        else:
            slopes, directions, curvatures = self._derivatives_by_score
            jacobian = np.tensordot(directions @ self.coef[slot], curvatures, 1)
        jacobian[:, slot] += slopes
        return slopes @ self.coef[slot] / scale, jacobian / scale

    @cached_property
    def _derivatives_by_score(self) -> tuple[Matrix, Matrix, AnyArray]:
        """Of the total; and of its Jacobian, along the few directions in which numbers move the scores."""
        weight, curvatures = self.block.weight, []
        directions = np.linalg.qr(self.coef[1 : self.model.design.n_dense].T)[0].T
        for step in SCORE_STEP * directions:
            below, above = (mean_and_slopes(self.model, self.scores + each)[1] for each in (-step, step))
            curvatures.append(_by_slot(self.block, (above - below) * weight[:, None, None]) / (2 * SCORE_STEP))
        return np.tensordot(weight, below + above, 1) / 2, directions, np.array(curvatures)


def _by_slot(rows: Block, slopes: AnyArray) -> AnyArray:
    """From rows x classes x scores to classes x slots x scores."""
    n, classes, scores = slopes.shape
    by_row = slopes.ravel() if classes == 1 else slopes.reshape(n, classes * scores)
    return np.asarray(rows.rmatvec(by_row).reshape(-1, classes, scores).swapaxes(0, 1))
