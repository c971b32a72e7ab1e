"""Average predictions on altered rows, with their derivatives by the coefficients, in one pass."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np

from sureline.arrays import AnyArray, Matrix, Vector
from sureline.assess.altered import Setting, Subdesign
from sureline.design.block import Block
from sureline.errors import SurelineError
from sureline.model import Model, Prediction
from sureline.model.prediction import mean_and_slopes, score_matrix
from sureline.table.batch import Batch
from sureline.table.rows import Rows, single_threaded_blas

SCORE_STEP = 2.0**-16

Total = tuple[Vector, AnyArray]  # by class, and its derivatives: classes x slots x scores


@dataclass(frozen=True)
class Question:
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


def average(model: Model, rows: Rows[Batch], questions: Sequence[Question], compiled: bool = False) -> Averages:
    with single_threaded_blas():
        sums = rows.reduce(partial(_sums, model, questions, compiled), operator.add)
    if not sums.weight > 0:
        raise SurelineError(
            "There is no row to average over: each has a gap, no weight, or a level that the model has not seen. "
            "Give the rows that were fitted, or others like them."
        )
    return Averages(sums.values / sums.weight, sums.jacobians / sums.weight, sums.weight, sums.n_rows, sums.n_left_out)


def _sums(model: Model, questions: Sequence[Question], compiled: bool, batch: Batch) -> Averages:
    block = model.block(batch, compiled=compiled)
    design = model.design
    width = design.n_dense + design.n_narrow - design.n_straight + model.layout.n_scores**2
    chunks = block.chunks(width, least_rows=max(4096, design.n_slots))
    with np.errstate(all="ignore"):
        return reduce(operator.add, (_chunk_sums(model, questions, chunk) for chunk in chunks))


def _chunk_sums(model: Model, questions: Sequence[Question], block: Block) -> Averages:
    scores, n = Prediction(model, block).scores, len(block)
    scores = scores[:, None] if scores.ndim == 1 else scores
    usable = np.asarray(np.isfinite(scores).all(axis=1))
    if block.batch.roles:
        if (block.weight < 0).any():
            raise SurelineError("A weight is negative, so the rows have no average. Make each zero or more.")
        usable &= np.isfinite(block.weight)
    if not usable.all():
        block, scores = block.take(usable), scores[usable]
    rows = _Averager(model, block, scores)
    values, jacobians = zip(*(total for question in questions for total in rows.answer(question)), strict=True)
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

    def answer(self, question: Question) -> list[Total]:
        terms, design = question.terms, question.terms.design
        is_linear = self.model.family.is_quadratic
        if (
            not question.settings
            and design.is_plain
            and len(design.terms) == 1 == len(design.dense)
            and not design.offsets
        ):
            return [self._plain_slope(int(terms.slots[1]), float(design.scales[0]), is_linear)]
        if is_linear and (question.only_differences or not question.settings):
            total = partial(self._own_share, terms)
        else:
            total = partial(
                self._total, terms, self.scores - score_matrix(terms.block(self.block), self.coef[terms.slots])
            )
        if not question.settings:
            below, above, step = terms.nudged(self.block)
            low, high = (total(each, self.block.weight / (2 * step)) for each in (below, above))
            return [(high[0] - low[0], high[1] - low[1])]
        if is_linear and question.only_differences and terms.stands_alone and len(self.block):
            rows, weight = self.block.take(slice(1)), np.array([self.total_weight])  # all rows are then alike
        else:
            rows, weight = self.block, self.block.weight
        altered = (terms.set_to(rows, setting) for setting in question.settings)
        return [total(each, weight if each.is_known.all() else weight * np.nan) for each in altered]

    def _total(self, terms: Subdesign, other_scores: Matrix, altered: Block, weight: Vector) -> Total:
        mean, slopes = mean_and_slopes(self.model, other_scores + score_matrix(altered, self.coef[terms.slots]))
        slopes = slopes * weight[:, None, None]
        jacobian = _by_slot(self.block, slopes)
        jacobian[:, terms.slots] = _by_slot(altered, slopes)
        return np.dot(weight, mean), jacobian

    def _own_share(self, terms: Subdesign, altered: Block, weight: Vector) -> Total:
        """What these terms alone add to the total, where the mean is the score itself."""
        jacobian = np.zeros(len(self.coef))
        jacobian[terms.slots] = altered.rmatvec(weight)
        value = jacobian @ self.coef + (0.0 if altered.offset is None else weight @ altered.offset)
        return value * self.model.outcome.scale, jacobian[None, :, None] * self.model.outcome.scale

    def _plain_slope(self, slot: int, scale: float, is_linear: bool) -> Total:
        """A column with one term moves every row's scores alike, so that all such columns share their sums."""
        if is_linear:
            slopes, jacobian = (
                np.array([[self.total_weight * self.model.outcome.scale]]),
                np.zeros((1, *self.coef.shape)),
            )
        else:
            slopes, curvatures = self._derivatives_by_score
            jacobian = np.tensordot(self.coef[slot], curvatures, 1)
        jacobian[:, slot] += slopes
        return slopes @ self.coef[slot] / scale, jacobian / scale

    @cached_property
    def _derivatives_by_score(self) -> tuple[Matrix, AnyArray]:
        """Of the total, and of its Jacobian."""
        weight, curvatures = self.block.weight, []
        for step in SCORE_STEP * np.eye(self.coef.shape[1]):
            below, above = (mean_and_slopes(self.model, self.scores + each)[1] for each in (-step, step))
            curvatures.append(_by_slot(self.block, (above - below) * weight[:, None, None]) / (2 * SCORE_STEP))
        return np.tensordot(weight, below + above, 1) / 2, np.array(curvatures)


def _by_slot(block: Block, slopes: AnyArray) -> AnyArray:
    """From rows x classes x scores to classes x slots x scores."""
    n, classes, scores = slopes.shape
    by_row = slopes.ravel() if classes == 1 else slopes.reshape(n, classes * scores)
    return np.asarray(block.rmatvec(by_row).reshape(-1, classes, scores).swapaxes(0, 1))
