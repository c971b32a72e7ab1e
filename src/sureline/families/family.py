"""What a family must say about one row. It knows nothing of the design."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from sureline.arrays import AnyArray, Mask, Matrix, Vector
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.formatting import Kind
from sureline.spec import Spec, WeightKind
from sureline.table.batch import Batch, Label, Role
from sureline.table.labels import LabelIndex, label_text
from sureline.table.survey import Dataset

Derivatives = tuple[Vector, Vector, Vector]  # a row's loss, and its first two derivatives by the score


@dataclass(frozen=True)
class Outcome:
    """A target with its family, and what the data settled about it."""

    family: "Family"
    name: str
    kind: Kind = "number"
    scale: float = 1.0  # solvers see the target over this power of two, which keeps its squares in range
    weight_scale: float = 1.0  # and the weights times this
    shape: float = 0.0  # the family's own parameter, if it has one
    classes: tuple[Label, ...] | None = None  # the reference comes first
    against_rest: bool = False  # the reference stands for every other label
    loose_labels: bool = False

    @cached_property
    def class_index(self) -> LabelIndex:
        return LabelIndex(self.classes or (), self.loose_labels)

    @property
    def class_texts(self) -> list[str]:
        return list(map(label_text, self.classes or ()))

    @property
    def theta(self) -> float | None:
        """The negative binomial's, where it is finite."""
        return 1 / self.shape if self.shape else None

    def knows(self, label: Label) -> bool:
        return self.against_rest or self.class_index.find(label) >= 0

    def mean(self, score: Vector) -> Vector:
        """In the target's units."""
        return self.family.mean(score) if self.scale == 1 else self.family.mean(score) * self.scale


class Family:
    name: ClassVar[str]
    variant_of: ClassVar[str] = ""  # the model that turns into this one when the target calls for it
    title: ClassVar[str]
    inverse_link: ClassVar[str] = ""  # as the equation shows it
    mean_range: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    ratio: ClassVar[Literal["odds", "rate"] | None] = None  # what e^coefficient multiplies
    requirement: ClassVar[str] = ""  # what each target must be, where `holds` can fail
    fractional_weights: ClassVar[WeightKind] = "sampling"
    takes_labels: ClassVar[bool] = False
    is_count: ClassVar[bool] = False
    is_quadratic: ClassVar[bool] = False  # one Newton step is exact
    estimates_dispersion: ClassVar[bool] = False
    has_constant: ClassVar[bool] = True  # the log-likelihood is not just minus the loss
    can_escape: ClassVar[bool] = False  # the estimate may be infinite
    can_absorb: ClassVar[bool] = False  # a level for every few rows biases nothing else
    has_boundary: ClassVar[bool] = False  # the prediction changes where the score crosses zero
    several_scores: ClassVar[bool] = False  # see `SeveralScores`
    is_ordered: ClassVar[bool] = False
    is_canonical: ClassVar[bool] = True  # the loss's curvature does not depend on the target
    estimates_shape: ClassVar[bool] = False
    may_overdisperse: ClassVar[bool] = False  # the variance follows from the mean, and the data can belie it
    trials_role: ClassVar[Role | None] = None  # the column that says how many trials each row has

    @property
    def model(self) -> str:
        """As the `model` option has it."""
        return self.variant_of or self.name

    @property
    def predicts_probability(self) -> bool:
        return self.mean_range == (0, 1)

    @staticmethod
    def derivatives(score: Vector, y: Vector, shape: float) -> Derivatives:
        """Of the negative log-likelihood, up to a constant. The second is the expected one, as in R's `glm`.

        NumPy calls this on vectors and the compiled pass on numbers, so it may use only arithmetic and `elementary`.
        """
        raise NotImplementedError

    @staticmethod
    def observed_derivatives(score: Vector, y: Vector, shape: float) -> Derivatives:
        """With the true second derivative, for a family that is not canonical."""
        raise NotImplementedError

    def derivatives_for(self, *, expected: bool) -> Callable[[Vector, Vector, float], Derivatives]:
        return self.derivatives if expected or self.is_canonical else self.observed_derivatives

    def mean(self, score: Vector) -> Vector:
        raise NotImplementedError

    def link(self, mean: float) -> float:
        """The inverse of `mean`; with several scores, the log-odds of one class."""
        raise NotImplementedError

    def mean_slope(self, mean: Vector) -> Vector:
        """The derivative of the mean by the score."""
        raise NotImplementedError

    def variance(self, mean: Vector, shape: float) -> Vector:
        """Up to the dispersion."""
        raise NotImplementedError

    def start(self, y: Vector) -> Vector:
        """A finite score that suits each row. Newton's method starts from the least-squares fit to these."""
        raise NotImplementedError

    def constant(self, y: Vector, shape: float, trials: Vector) -> Vector:
        """Each row's log-likelihood plus its loss."""
        raise NotImplementedError

    def log_likelihood(self, loss: float, constant: float, n: float) -> float:
        """From the sums over all rows."""
        return constant - loss

    def deviance(self, y: Vector, mean: Vector, shape: float) -> Vector:
        """For a log link: twice what each row's loss exceeds its least by."""
        raise NotImplementedError

    def log_curvature_slopes(self, score: Vector, shape: float) -> tuple[Vector, Vector]:
        """The first two derivatives of the logarithm of a row's information, which Firth's penalty needs."""
        raise NotImplementedError

    def escapes(self, y: Vector) -> Vector:
        """+1, -1 or 0: the way that a row's score can run off at no loss."""
        return np.zeros(len(y))

    def holds(self, y: Vector, trials: Vector) -> Mask:
        return np.ones(len(y), dtype=bool)

    def outcome(self, data: Dataset, spec: Spec, intercept: bool) -> Outcome:
        target = data.table.target
        if target.kind == "category":
            raise SurelineError(
                f"The target {target.name!r} holds labels, but a regression needs numbers. "
                "Use logistic regression for classes, or choose a numeric target."
            )
        if spec.positive is not None:
            raise SurelineError(
                f"{option('positive')} picks a class, but this {self.model} model has none. "
                f"Use {option('model', 'logistic')}."
            )
        return Outcome(self, target.name, target.kind)

    def observe(self, outcome: Outcome, batch: Batch) -> Vector:
        """The target as `derivatives` takes it."""
        y = np.asarray(batch.target, dtype=np.float64)
        return y if outcome.scale == 1 else y / outcome.scale

    def likeliest(self, score: Vector) -> AnyArray:
        """For a family that takes labels: each row's class, by its position."""
        raise NotImplementedError

    def probabilities(self, score: Vector) -> Matrix:
        """For a family that takes labels: rows x classes."""
        raise NotImplementedError
