"""What a lesson is made from: the user's rows as arrays, the loss to walk down, and the fit that it should reach."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.design.block import Block
from sureline.design.gaussians import WIDTH_PER_SPACING, spread_basis
from sureline.errors import SurelineError
from sureline.families import Outcome
from sureline.fitting.fit import fit
from sureline.fitting.prepare import prepare
from sureline.language import _, sentences
from sureline.model import Model, PerceptronModel
from sureline.model.findings import Reading
from sureline.names import listed
from sureline.present.equation import decision_rule, digits_needed, weighted_sum
from sureline.present.methods import describe_reading
from sureline.sources.memory import memory_table
from sureline.spec import Spec
from sureline.table.sampling import gather, scattered
from sureline.table.table import Column, Table
from sureline.teaching.functions import gaussian, sigmoid

MOST_ROWS, N_BASES = 5000, 8


@dataclass(frozen=True)
class Material:
    is_perceptron: bool
    features: tuple[Column, ...]
    target: Column
    classes: tuple[str, ...]  # none for a number
    x: Matrix  # rows x features
    y: Vector  # 0 and 1 for classes
    weight: Vector
    n_rows: int  # in the whole table
    reading: list[str]
    bumps: tuple[Vector, Vector] | None  # a curve's centres and widths
    best: Vector  # in the user's units: the intercept and slopes, or the weights of the bumps
    separated: bool
    digits: int  # with which `fit` prints its equation
    separated_by_sampling: bool = False  # and not in the whole table


def material_from(table: Table, spec: Spec) -> Material:
    # As a logistic regression, since the perceptron's own refusal of three classes advises what cannot be replayed.
    asked = replace(spec, learner="regression") if spec.learner == "perceptron" else spec
    problem = prepare(table, replace(asked, alpha=0.0))
    design, outcome = problem.design, problem.outcome
    _check_target(outcome)
    family = problem.family.name if spec.learner == "regression" else spec.learner
    _check_features(family, design.columns)
    some = partial(scattered, most=MOST_ROWS)
    block = Block(design, outcome, some(gather(problem.data.table.rows, some)))
    x, y, bumps = block.batch.number_matrix().T, block.y * np.float64(outcome.scale), None
    _check_spread(x)
    if family == "curve":
        bumps = _bumps(x)
        rows = memory_table(gaussian(x, *bumps), y, block.weight)
        model = fit(rows, Spec(problem.family.name, fit_intercept=False, inference="wald"))
    else:
        quick = spec if family == "perceptron" else replace(problem.spec, inference="wald")
        model = fit(problem.data.table.holding(block.batch), quick)
    separated = is_separated(model)
    # Rows that overlap are in the whole table too, but a sample can miss the few that cross a boundary.
    by_sampling = separated and bumps is None and len(x) < problem.data.n_rows and not is_separated(fit(table, quick))
    return Material(
        family == "perceptron",
        tuple(design.columns),
        Column(outcome.name, outcome.kind),
        tuple(outcome.class_texts),
        x,
        y,
        block.weight,
        problem.data.n_rows,
        describe_reading(Reading.of(problem.data), outcome, problem.weight_kind),
        bumps,
        model.user_coef[bumps is not None :],
        separated,
        digits_needed(model),
        by_sampling,
    )


def is_separated(model: Model) -> bool:
    return model.verdict.separable if isinstance(model, PerceptronModel) else model.findings.method == "firth"


def _check_target(outcome: Outcome) -> None:
    if len(classes := outcome.class_texts) > 2:
        raise SurelineError(
            _(
                "A replay learns a number or two classes, and {column!r} has {count} classes. Choose one against the "
                "rest with --positive: {classes}.",
                column=outcome.name,
                count=len(classes),
                classes=listed(map(repr, classes), 6),
            )
        )
    if outcome.family.name not in ("linear", "logistic"):
        raise SurelineError(
            _("A replay learns by least squares or logistic regression, or with the perceptron. Omit --model.")
        )


def _check_features(family: str, features: tuple[Column, ...]) -> None:
    allowed, need = {
        "logistic": ((1, 2), _("A replay of a logistic regression needs 1 or 2 numeric features.")),
        "perceptron": ((2,), _("A replay of the perceptron needs 2 numeric features.")),
    }.get(family, ((1,), _("A replay of a line or a curve needs 1 numeric feature.")))
    if any(each.kind == "category" for each in features) or len(features) not in allowed:
        names = listed(repr(each.name) for each in features)
        raise SurelineError(sentences(need, _("It was given {names}. Choose with -x.", names=names)))


def _check_spread(x: Matrix) -> None:
    if not np.ptp(x, axis=0).all() or np.linalg.eigvalsh(np.atleast_2d(np.corrcoef(x.T)))[0] < 1e-12:
        raise SurelineError(
            _("A feature is constant, or follows from the other, so there is nothing to watch. Change -x.")
        )


def _bumps(x: Matrix) -> tuple[Vector, Vector]:
    """Narrower than an exact solver would want: descent crawls where they overlap."""
    distinct = np.unique(x)
    between = (distinct[:-1] + np.diff(distinct) * [[0.25], [0.5], [0.75]]).reshape(-1, 1)
    # The most for which the best curve cannot swing between the rows: its leverage there stays near that of a row.
    for size in range(min(N_BASES, len(distinct)), 1, -1):
        basis = spread_basis(distinct, size)
        bumps = basis.centers, 0.65 * basis.widths / WIDTH_PER_SPACING
        root = np.linalg.qr(gaussian(distinct[:, None], *bumps), mode="r")
        if np.linalg.norm(gaussian(between, *bumps) @ np.linalg.pinv(root), axis=1).max() < 1.5:
            break
    return bumps


@dataclass(frozen=True)
class Task:
    """Scores are terms(x) @ w, and a number is predicted as offset + scale * score."""

    material: Material
    raw: bool
    center: Vector
    whitening: Matrix
    offset: float = 0.0
    scale: float = 1.0

    @classmethod
    def of(cls, material: Material, raw: bool) -> "Task":
        x, y, weight = material.x, material.y, material.weight
        if raw:
            return cls(material, raw, np.zeros(x.shape[1]), np.eye(x.shape[1]))
        covariance = np.atleast_2d(np.cov(x.T, aweights=weight, ddof=0))
        center, whitening = np.average(x, axis=0, weights=weight), np.linalg.inv(np.linalg.cholesky(covariance)).T
        if material.classes:
            return cls(material, raw, center, whitening)
        spread = float(np.sqrt(np.cov(y, aweights=weight, ddof=0)))
        return cls(material, raw, center, whitening, float(np.average(y, weights=weight)), spread or 1.0)

    @property
    def classifies(self) -> bool:
        return bool(self.material.classes)

    @cached_property
    def y(self) -> Vector:
        return (self.material.y - self.offset) / self.scale

    @cached_property
    def sign(self) -> Vector:
        return 2 * self.material.y - 1

    @cached_property
    def share(self) -> Vector:
        return self.material.weight / float(self.material.weight.sum())

    @cached_property
    def matrix(self) -> Matrix:
        return self.terms(self.material.x)

    @cached_property
    def root(self) -> Matrix:
        """|root @ change| is how far a change of the weights moves the scores, as a root mean square."""
        return np.asarray(np.linalg.qr(self.matrix * np.sqrt(self.share)[:, None], mode="r"))

    @cached_property
    def best(self) -> Vector:
        """The weights of the material's own fit."""
        coef = self.material.best
        if self.material.bumps is not None:
            # Bumps cannot quite add up to a constant, so the best weights depend on the offset.
            by_row = np.sqrt(self.share)
            weighted = self.matrix * by_row[:, None], self.y * by_row
            return coef if self.classifies else np.asarray(np.linalg.lstsq(*weighted)[0])
        intercept = coef[0] + coef[1:] @ self.center - self.offset
        return np.asarray(np.r_[intercept, np.linalg.solve(self.whitening, coef[1:])] / self.scale)

    def terms(self, x: Matrix) -> Matrix:
        if self.material.bumps is not None:
            return gaussian(x, *self.material.bumps)
        return np.column_stack([np.ones(len(x)), (x - self.center) @ self.whitening])

    def scores(self, w: Vector, x: Matrix) -> Vector:
        return self.terms(x) @ w

    def loss(self, w: Vector) -> float:
        z = self.matrix @ w
        if self.material.is_perceptron:
            return float(self.material.weight @ (self.sign * z <= 0))
        return float(self.share @ (np.logaddexp(0, -self.sign * z) if self.classifies else (z - self.y) ** 2))

    def gradient(self, w: Vector) -> Vector:
        z = self.matrix @ w
        return np.asarray((self.share * (sigmoid(z) - self.y if self.classifies else 2 * (z - self.y))) @ self.matrix)

    def response(self, scores: Vector) -> Vector:
        return sigmoid(scores) if self.classifies else self.offset + self.scale * scores

    def coefficients(self, w: Vector) -> Vector:
        """A straight model's intercept and slopes, in the user's units."""
        slopes = self.scale * self.whitening @ w[1:]
        return np.asarray(np.r_[self.offset + self.scale * w[0] - slopes @ self.center, slopes])

    def equation(self, coef: Vector) -> str:
        material = self.material
        names = ["intercept", *(feature.name for feature in material.features)]
        score = weighted_sum(list(zip(names, coef.tolist(), strict=True)), material.digits)
        if not self.classifies:
            return f"{material.target.name} = {score}"
        event = f"{material.target.name} = {material.classes[1]}"
        return decision_rule(event, score) if material.is_perceptron else f"P({event}) = sigmoid({score})"
