"""Labelled rows seen through a fitted model, and how well it predicts them beside the model with no features."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special

from sureline.arrays import AnyArray, Matrix, Vector
from sureline.design.block import Block, joined
from sureline.errors import SurelineError
from sureline.families.links import BinaryLink
from sureline.fitting.frame import framed, survey_exposed, to_read, with_units_read
from sureline.fitting.prepare import check_targets
from sureline.inference.uncertainty import finite
from sureline.language import _, sentences
from sureline.model import Model, Prediction
from sureline.names import listed
from sureline.table.batch import CLUSTER_ROLES, Batch, Category
from sureline.table.labels import label_text
from sureline.table.rows import Rows, add_each, single_threaded_blas
from sureline.table.sampling import by_chance, gather
from sureline.table.survey import Dataset
from sureline.table.table import Column, Table

MOST_DISTINCT_SCORES = 1_000_000
ROWS_PER_CLASS = 1000  # in a sample, if the table has so many


@dataclass(frozen=True)
class ErrorSums:
    """For a target of numbers."""

    weight: float
    mean: float  # of what was observed
    variation: float  # its sum of squares about the mean
    squared: float
    absolute: float
    deviance: float | None = None  # for a log link

    @classmethod
    def of(cls, predicted: Vector, observed: Vector, weight: Vector, deviance: Vector | None = None) -> "ErrorSums":
        total, error = float(weight.sum()), predicted - observed
        mean = float(weight @ observed) / total if total else 0.0
        sums = cls(total, mean, *(np.array([(observed - mean) ** 2, error**2, np.abs(error)]) @ weight).tolist())
        return sums if deviance is None else replace(sums, deviance=float(weight @ deviance))

    def __add__(self, other: "ErrorSums") -> "ErrorSums":
        total, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / total if total else 0.0
        return ErrorSums(
            total,
            self.mean + gap * share,
            self.variation + other.variation + gap**2 * self.weight * share,
            self.squared + other.squared,
            self.absolute + other.absolute,
            None if self.deviance is None or other.deviance is None else self.deviance + other.deviance,
        )

    def to_dict(self) -> dict[str, Any]:
        scores = {} if self.deviance is None else {"mean_deviance": finite(self.deviance / self.weight)}
        return scores | {
            "rmse": finite(np.sqrt(self.squared / self.weight)),
            "mae": finite(self.absolute / self.weight),
            "r_squared": finite(round(1 - self.squared / self.variation, 14)) if self.variation > 0 else None,
        }


@dataclass(frozen=True)
class Ranking:
    """For two classes: the weight of each at each distinct score, lowest score first."""

    scores: Vector
    weights: Matrix  # classes x scores
    cross_entropy: float
    confusion: Matrix  # observed class x predicted class
    threshold: float = 0.5  # the probability above which the second class is predicted

    @classmethod
    def of(cls, score: Vector, share: AnyArray, weight: Vector, threshold: float = 0.5) -> "Ranking":
        """`share` is the part of each row that is of the second class."""
        weights = np.array([weight * (1 - share.astype(np.float64)), weight * share])
        above = score > special.logit(threshold)
        entropy = float(weights[0] @ np.logaddexp(0, score) + weights[1] @ np.logaddexp(0, -score))
        return cls(*_by_distinct_score(score, weights), entropy, weights @ np.array([~above, above]).T, threshold)

    def __add__(self, other: "Ranking") -> "Ranking":
        scores = np.concatenate([self.scores, other.scores])
        if len(scores) > MOST_DISTINCT_SCORES:  # keep 15 bits of each: the AUC moves by less than 1e-6
            fraction, exponent = np.frexp(scores)
            scores = np.ldexp(np.round(fraction * 2**15), exponent - 15)
        merged = _by_distinct_score(scores, np.hstack([self.weights, other.weights]))
        return Ranking(
            *merged, self.cross_entropy + other.cross_entropy, self.confusion + other.confusion, self.threshold
        )

    def without_features(self) -> "Ranking":
        totals = self.confusion.sum(axis=1)
        share = totals[1:] / totals.sum()
        return Ranking.of(special.logit(share).clip(-700, 700), share, totals.sum(keepdims=True), self.threshold)

    def roc(self) -> Matrix:
        """The shares of each class that score above a falling threshold."""
        passed = np.cumsum(np.c_[np.zeros(2), self.weights[:, ::-1]], axis=1)
        return np.asarray(passed / passed[:, -1:])

    def to_dict(self) -> dict[str, Any]:
        confusion, both = self.confusion, self.weights.any(axis=1).all()
        cells = ["true_negative", "false_positive", "false_negative", "true_positive"]
        return {
            "accuracy": float(confusion.trace() / confusion.sum()),
            "recall": hit_rates(confusion)[1],
            "precision": hit_rates(confusion.T)[1],
            "auc": float(np.trapezoid(*self.roc()[::-1])) if both else None,
            "log_loss": finite(self.cross_entropy / confusion.sum()),
            "threshold": self.threshold,
            "confusion": dict(zip(cells, _counts(confusion.ravel()), strict=True)),
        }


@dataclass(frozen=True)
class Confusion:
    """For many classes, of which the likeliest is predicted."""

    labels: tuple[str, ...]
    ordered: bool
    confusion: Matrix  # observed class x predicted class
    cross_entropy: float

    @classmethod
    def of(
        cls, labels: tuple[str, ...], ordered: bool, y: AnyArray, chosen: AnyArray, loss: Vector, weight: Vector
    ) -> "Confusion":
        size = len(labels)
        counts = np.bincount(y * size + chosen, weight, size * size).astype(np.float64)
        return cls(labels, ordered, counts.reshape(size, size), float(weight @ loss))

    def __add__(self, other: "Confusion") -> "Confusion":
        return Confusion(
            self.labels, self.ordered, self.confusion + other.confusion, self.cross_entropy + other.cross_entropy
        )

    def without_features(self) -> "Confusion":
        totals = self.confusion.sum(axis=1)
        confusion = np.outer(totals, np.arange(len(totals)) == totals.argmax())
        return replace(
            self, confusion=confusion, cross_entropy=-float(special.xlogy(totals, totals / totals.sum()).sum())
        )

    def to_dict(self) -> dict[str, Any]:
        confusion, total, places = self.confusion, self.confusion.sum(), np.arange(len(self.labels))
        steps = {"classes_off": float((confusion * np.abs(places[:, None] - places)).sum() / total)}
        return {
            "accuracy": float(confusion.trace() / total),
            "log_loss": finite(self.cross_entropy / total),
            **(steps if self.ordered else {}),
            "recall": self._by_class(hit_rates(confusion)),
            "precision": self._by_class(hit_rates(confusion.T)),
            "confusion": self._by_class([self._by_class(_counts(row)) for row in confusion]),
        }

    def _by_class(self, values: list[Any]) -> dict[str, Any]:
        return dict(zip(self.labels, values, strict=True))


def hit_rates(confusion: Matrix) -> list[float | None]:
    """Each row's share on the diagonal."""
    rows = zip(confusion.diagonal().tolist(), confusion.sum(axis=1).tolist(), strict=True)
    return [hits / total if total else None for hits, total in rows]


def _counts(weights: Vector) -> list[float]:
    """k / n times n is whole only to rounding."""
    return [round(each) if abs(each - round(each)) <= 1e-12 * each else each for each in weights.tolist()]


def _by_distinct_score(scores: Vector, weights: Matrix) -> tuple[Vector, Matrix]:
    distinct, which = np.unique(scores, return_inverse=True)
    return distinct, np.array([np.bincount(which, row, len(distinct)) for row in weights], dtype=np.float64)


Sums = ErrorSums | Ranking | Confusion


def score_sums(model: Model, block: Block, scores: AnyArray, threshold: float = 0.5) -> Sums:
    family = model.family
    if family.several_scores:
        labels, loss = tuple(model.outcome.class_texts), block.several.slopes(scores, block.y)[0]
        return Confusion.of(labels, family.kind.is_ordered, block.y, family.likeliest(scores), loss, block.weight)
    if isinstance(family.link, BinaryLink):
        return Ranking.of(family.link.log_odds(scores), block.y, block.weight, threshold)
    return _errors(model, block, model.response(scores))


def with_baseline(model: Model, rows: Rows[Block], sums: Sums) -> dict[str, Any]:
    """`sums` are those of `rows`. The model with no features is fitted to the same rows, so no constant does better."""
    scores = sums.to_dict()
    if isinstance(sums, ErrorSums):
        rate = sums.mean * sums.weight / rows.sum(lambda block: float(block.weight @ _exposure(block)))
        baseline = rows.sum(lambda block: _errors(model, block, rate * _exposure(block))).to_dict()
    else:
        baseline = sums.without_features().to_dict()
    if "mean_deviance" in scores:
        own, most = scores["mean_deviance"], baseline["mean_deviance"]
        scores["deviance_explained"] = 1 - own / most if most and own is not None else None
        baseline["deviance_explained"] = 0.0 if most else None
    if not model.has_mean:
        scores["log_loss"] = baseline["log_loss"] = scores["threshold"] = baseline["threshold"] = None
    return scores | {"no_features": baseline}


def _errors(model: Model, block: Block, predicted: Vector) -> ErrorSums:
    observed, family = model.observed(block), model.family
    with np.errstate(all="ignore"):
        has_deviance = family.is_log_linear and model.inverse is None
        deviance = family.deviance(observed, predicted, model.outcome.shape) if has_deviance else None
        return ErrorSums.of(predicted, observed, block.weight, deviance)


def _exposure(block: Block) -> Vector:
    """A rate's offset is no feature, so the model without features keeps it."""
    return np.exp(block.offset) if block.offset is not None and block.family.is_log_linear else np.ones(len(block))


def columns_to_score(model: Model) -> tuple[tuple[Column, ...], tuple[Column, ...]]:
    """Those that labelled rows must have, and those of the other roles, which are used if they are there."""
    outcome = model.outcome
    is_labelled = any(isinstance(label, bool) for label in outcome.classes or ())
    own = model.role_columns("target", "category" if is_labelled else outcome.kind)
    role = model.family.kind.trials_role
    trials = model.role_columns(role) if role else []
    needed = to_read([*model.design.columns, *own, *trials])
    others = to_read(each for role in model.roles if role not in CLUSTER_ROLES for each in model.role_columns(role))
    return needed, tuple(each for each in others if each.name not in {column.name for column in needed})


def labelled_rows(model: Model, table: Table, drop_missing: bool = True) -> Dataset:
    """`table` has the user's own columns. A role that it does not fill is taken from them, if they allow."""
    names = {column.name for column in table.features}
    roles = {role: node for role, node in model.roles.items() if role in table.roles or names >= {*node.columns}}
    if "weight" in table.roles:  # given as they stand
        roles.pop("weight", None)
    takes_labels = model.family.kind.takes_labels
    table = with_units_read(table, [Column(name, unit=unit) for name, unit in model.units.items()])
    table = framed(table, model.design.columns, roles)
    data = survey_exposed(
        table,
        model.formula.offsets if model.family.kind.is_count else (),
        drop_missing=drop_missing,
        count_classes=takes_labels,
        keep_columns=True,
        absorbed=(*model.formula.absorbed, *model.formula.groups),
    )
    if takes_labels:
        _check_classes(model, data)
    elif isinstance(data.sample.target, Category):
        raise SurelineError(
            _("The model predicts a number, but {column!r} holds labels. Convert it.", column=model.outcome.name)
        )
    return data


@dataclass(frozen=True)
class Observations:
    model: Model
    data: Dataset
    rows: Rows[Block]  # complete, and with levels that the model knows

    @classmethod
    def of(cls, model: Model, table: Table) -> "Observations":
        data = labelled_rows(model, table)
        return cls(model, data, data.table.rows.map(partial(_known_rows, model)))

    @cached_property
    def sample(self) -> Block:
        """All the rows of a small table. Of a large one, a rare class has more than its share."""
        if self.data.is_small:
            return _known_rows(self.model, self.data.sample)
        chances = self._chances
        return _known_rows(self.model, gather(self.rows, lambda b: by_chance(b.batch, _row_chances(b, chances))))

    @cached_property
    def _chances(self) -> Vector:
        """For each class, the chance that a row of it is sampled."""
        share = len(self.data.sample) / self.data.n_rows
        if self.model.family.is_quadratic:
            return np.array([share])
        counts = self.rows.sum(lambda block: np.count_nonzero(class_shares(block), axis=0))
        return np.asarray(np.clip(ROWS_PER_CLASS / np.maximum(counts, 1), share, 1))

    def multiples(self, block: Block) -> Vector:
        """How many of the table's rows each of these rows of the sample stands for."""
        return np.ones(len(block)) if self.data.is_small else 1 / _row_chances(block, self._chances)

    def at(self, positions: tuple[int, ...]) -> Block:
        there = self.rows.map(lambda block: block.take(np.isin(block.batch.position_array(), positions)))
        return there.reduce(lambda block: block, joined)

    def scores(self, threshold: float = 0.5) -> dict[str, Any]:
        model = self.model
        if model.family.kind.requirement:
            check_targets(self.rows, self.data.table.origin.locate)
        with single_threaded_blas():
            n_rows, sums = self.rows.reduce(
                lambda block: [len(block), score_sums(model, block, Prediction(model, block).scores, threshold)],
                add_each,
            )
            if n_rows == 0:
                raise SurelineError(_("Every row has a level that the model has not seen. Check the labels."))
            found = with_baseline(model, self.rows, sums)
        return {"n_rows": n_rows, "n_dropped": self.data.n_dropped, "n_unseen": self.data.n_rows - n_rows} | found


def _known_rows(model: Model, batch: Batch) -> Block:
    return model.block(batch).known_rows()


def _check_classes(model: Model, data: Dataset) -> None:
    outcome, counts = model.outcome, data.classes.counts
    strangers = [repr(label_text(label)) for label in counts or () if not outcome.knows(label)]
    if strangers:
        fault = _("{column!r} has {labels}.", column=outcome.name, labels=listed(strangers))
    elif counts is None and not outcome.against_rest:
        fault = _("{column!r} has many values.", column=outcome.name)
    else:
        return
    known = listed(map(repr, outcome.class_texts))
    raise SurelineError(sentences(fault, _("The model's classes are {labels}. Correct the other rows.", labels=known)))


def class_shares(block: Block) -> Matrix:
    """Rows x classes. Failures and successes are two, as are counts of zero and the rest. Other numbers are one."""
    return block.family.kind.shares(block.y, len(block.outcome.classes or ()))


def observed_shares(model: Model, block: Block) -> Matrix:
    """Rows x classes where there are several scores; otherwise one column, the target in its own units."""
    return class_shares(block) if model.family.several_scores else model.observed(block)[:, None]


def _row_chances(block: Block, chances: Vector) -> Vector:
    return np.asarray(((class_shares(block) > 0) * chances).max(axis=1))
