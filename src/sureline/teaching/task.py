"""The loss that a learner walks down, on standardised data or on the columns as they are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.present.equation import decision_rule, weighted_sum
from sureline.teaching.functions import gaussian, sigmoid
from sureline.teaching.material import Material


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

    def loss(self, w: Vector) -> float:
        z = self.matrix @ w
        if self.material.learner == "perceptron":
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
        return decision_rule(event, score) if material.learner == "perceptron" else f"P({event}) = sigmoid({score})"
