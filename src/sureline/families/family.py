"""A family is a distribution, a link and a kind of outcome. It speaks of one row, and knows nothing of the design."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from sureline.arrays import AnyArray, Indices, Mask, Matrix, Vector
from sureline.families.kinds import OutcomeKind
from sureline.families.links import Derivatives, Link, Log, Loss
from sureline.formatting import Kind
from sureline.language import _
from sureline.spec import Spec
from sureline.table.batch import Batch, Label
from sureline.table.labels import LabelIndex, label_text
from sureline.table.survey import Dataset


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
        """For a person to read. A program gets `classes`, where the rest are "not A" in every language."""
        texts = list(map(label_text, self.classes or ()))
        return [str(_("not {label}", label=texts[1])), texts[1]] if self.against_rest else texts

    @property
    def positive(self) -> Label | None:
        """Of two classes with one score, the one whose probability is modelled."""
        return self.classes[1] if self.classes and self.family.kind.has_boundary else None

    @property
    def theta(self) -> float | None:
        """The negative binomial's, where it is finite."""
        return 1 / self.shape if self.shape else None

    def knows(self, label: Label) -> bool:
        return self.against_rest or self.class_index.find(label) >= 0

    def observe(self, batch: Batch) -> Vector:
        """The target as the family's loss takes it."""
        y = self.family.kind.observe(batch, self.classes or (), self.class_index)
        return y if self.scale == 1 else y / self.scale

    def mean(self, score: Vector) -> Vector:
        """In the target's units."""
        return self.family.mean(score) if self.scale == 1 else self.family.mean(score) * self.scale


@dataclass(frozen=True)
class Family:
    """Each subclass is a distribution."""

    name: str  # as the model file has it
    model: str  # as the `model` option has it
    title: str
    kind: OutcomeKind
    link: Link

    is_quadratic: ClassVar[bool] = False  # one Newton step is exact
    several_scores: ClassVar[bool] = False  # see `SeveralScores`
    estimates_dispersion: ClassVar[bool] = False
    estimates_shape: ClassVar[bool] = False

    @property
    def is_log_linear(self) -> bool:
        return isinstance(self.link, Log)

    @property
    def is_canonical(self) -> bool:
        """Whether the loss's curvature is free of the target. Ordered classes use the observed one throughout."""
        return self.derivatives_for(expected=False) is self.derivatives

    @property
    def can_escape(self) -> bool:
        """Whether the estimate may be infinite, as it may if a target can lie at an end of the mean's range."""
        return self.kind.is_count or self.kind.predicts_probability

    @property
    def may_overdisperse(self) -> bool:
        """Whether the variance follows from the mean, so that the data can belie it."""
        return self.can_escape and not (self.kind.takes_labels or self.estimates_shape)

    @property
    def derivatives(self) -> Loss:
        """With the expected curvature, as in R's `glm`."""
        return self.derivatives_for(expected=True)

    def derivatives_for(self, *, expected: bool) -> Loss:
        return self.expected_loss if expected else self.observed_loss

    @staticmethod
    def expected_loss(score: Vector, y: Vector, shape: float) -> Derivatives:
        """The negative log-likelihood, up to a constant, with its slope and its expected curvature.

        NumPy calls it on vectors and the compiled pass on numbers, so it may use only arithmetic and `elementary`.
        """
        raise NotImplementedError

    observed_loss = expected_loss

    def with_link(self, name: str | None) -> "Family":
        """Only the binomial has a choice. None keeps its own."""
        return self

    def mean(self, score: Vector) -> Vector:
        return self.link.inverse(score)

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

    def sides(self, y: Vector, n_scores: int) -> list[Mask]:
        """The rows whose scores may not rise, and those whose scores may not fall; or each class's, of several."""
        sign = self.escapes(y)
        return [sign <= 0, sign >= 0]

    def lacking(self, occurs: Mask) -> Mask:
        """From the sides that occur in each level (sides x levels), those whose absence lets it escape."""
        return np.asarray(~occurs & occurs.any(axis=0))

    def rivals(self, y: Vector, n_scores: int) -> tuple[Indices, Indices]:
        """Pairs of scores, by row: its likelihood never falls while each first one gains on the second.

        They are numbered from 1, and 0 stands for a score that stays at zero. A row that cannot escape has both pairs.
        """
        sign = self.escapes(y)
        own = np.array([sign > 0] if self.kind.takes_labels else [sign > 0, sign >= 0], dtype=np.intp)
        return own, 1 - own

    def outcome(self, data: Dataset, spec: Spec, intercept: bool) -> Outcome:
        table, classes = data.table, self.kind.classes(data, spec, intercept)
        outcome = Outcome(self, table.target.name, table.target.kind)
        if not classes:
            return outcome
        against_rest = len(classes) < len(data.classes.counts or ())
        return replace(outcome, classes=classes, against_rest=against_rest, loose_labels=table.origin.from_files)

    def likeliest(self, score: Vector) -> AnyArray:
        """For a family that takes labels: each row's class, by its position."""
        raise NotImplementedError

    def probabilities(self, score: Vector) -> Matrix:
        """For a family that takes labels: rows x classes."""
        raise NotImplementedError
