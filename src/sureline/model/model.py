"""A fitted model, and the kinds of it that have results of their own. That of random effects is in `mixed.py`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np

from sureline.arrays import Vector
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.design.layout import Layout
from sureline.errors import SurelineError
from sureline.families import Family, Outcome
from sureline.formatting import Kind, digits_between
from sureline.formula.tree import Formula, Inverse, Node
from sureline.inference.uncertainty import Uncertainty
from sureline.language import _
from sureline.linalg.root import Root
from sureline.model.findings import Findings, PenaltyPath, Verdict
from sureline.model.mean import Equation, Mean
from sureline.model.random import Spread
from sureline.solvers.memory import Memory
from sureline.spec import Spec, WeightKind
from sureline.table.batch import Batch, Category, Role
from sureline.table.table import Column


@dataclass(frozen=True)
class Extent:
    """What the training values of one column of numbers were like."""

    low: float
    high: float
    middle: float  # the mean
    is_binary: bool = False  # it took only these two ends

    @property
    def is_indicator(self) -> bool:
        return self.is_binary and (self.low, self.high) == (0, 1)

    @property
    def digits(self) -> int:
        """Enough to tell its values apart."""
        return digits_between(self.low, self.high)


@dataclass(frozen=True)
class Model:
    spec: Spec
    formula: Formula
    roles: dict[Role, Node]  # the column or the arithmetic that filled each
    weight_kind: WeightKind | None
    inputs: tuple[str, ...]  # the columns offered, with any that were left out
    named: bool  # False after fitting an array
    outcome: Outcome
    design: Design
    extents: dict[str, Extent]
    # The terms that can change alone: a number by a round step, and a level (None) from its reference.
    steps: dict[str, float | None]
    user_coef: Vector  # by slot, of the terms as the user knows them
    coef: Vector  # by slot, as the solver found them: predicting with these loses no digits
    uncertainty: Uncertainty | None  # of `coef`
    findings: Findings
    memory: Memory | None = None  # for updates
    units: dict[str, str] = field(default_factory=dict)  # of the columns in `roles` whose cells had one, as in 10 mg

    has_mean: ClassVar[bool] = True  # a score stands for a mean or a probability

    @classmethod
    def of(cls, model: "Model", **results: Any) -> Self:
        """`model` as this kind, with these `results`."""
        return cls(**{each.name: getattr(model, each.name) for each in fields(model)} | results)

    def with_findings(self, **changes: Any) -> Self:
        return replace(self, findings=replace(self.findings, **changes))

    @cached_property
    def mean(self) -> Mean:
        return Mean() if self.formula.equation is None else Equation(self.formula.equation, self.design)

    @cached_property
    def parameters(self) -> Design:
        """The terms whose slots `coef` follows. For a linear mean they are the design's."""
        return self.mean.parameters(self.design)

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.outcome, self.parameters.n_slots)

    @property
    def family(self) -> Family:
        return self.outcome.family

    @property
    def is_equation(self) -> bool:
        return self.formula.equation is not None

    @property
    def gives_probability(self) -> bool:
        return self.has_mean and self.family.kind.predicts_probability

    @property
    def ratio(self) -> str | None:
        """What e^coefficient multiplies, if anything."""
        return self.family.link.ratio if self.has_mean else None

    @cached_property
    def inverse(self) -> Inverse | None:
        """The way back from a target such as log(y) to its column's own units."""
        return None if self.family.kind.takes_labels else Inverse.of(self.formula.target)

    @property
    def target(self) -> str:
        """The name of what is predicted."""
        return self.outcome.name if self.inverse is None else self.inverse.column

    @property
    def alpha(self) -> float | Literal["auto"]:
        """The penalty, as tuned if it was. A curve's smoothness stays "auto"."""
        return self.spec.alpha

    @property
    def is_tuned(self) -> bool:
        """Whether cross-validation chose that."""
        return False

    @property
    def n_clusters(self) -> int | None:
        """Of two ways of clustering, the fewer."""
        df = self.uncertainty.df if self.uncertainty and self.findings.errors == "cluster" else None
        return round(df + 1) if df else None

    @property
    def sampling(self) -> Uncertainty | None:
        """The `uncertainty`, if it gives tests and intervals of effects. A ridge's only bounds its predictions."""
        return self.uncertainty if self.findings.inference else None

    def role_columns(self, role: Role, kind: Kind = "number") -> list[Column]:
        return [Column(name, kind, unit=self.units.get(name, "")) for name in self.roles[role].columns]

    def block(self, batch: Batch, *, compiled: bool = False) -> Block:
        """`batch` holds the design's columns."""
        return Block(self.design, self.outcome, batch, compiled)

    @property
    def formula_text(self) -> str:
        return str(replace(self.formula, terms=((Node("."),),)) if self.design.n_unlisted else self.formula)

    def require_listed(self) -> None:
        if self.design.n_unlisted:
            raise SurelineError(
                _(
                    "This needs columns that the model describes one by one, but it is of a matrix of {count:,} "
                    "columns. In Python it predicts from a matrix, and coef_ has every coefficient.",
                    count=self.design.n_unlisted,
                )
            )

    def require_probabilities(self) -> None:
        if not self.has_mean:
            raise SurelineError(_("A perceptron gives no probabilities. Fit a logistic regression."))

    # These are for `MixedModel` to replace.

    @cached_property
    def spreads(self) -> list[Spread]:
        """Of each grouping's random effects, from the one with the most levels down."""
        return []

    @property
    def icc(self) -> dict[str, float] | None:
        """Each grouping's share of the variance, if all have only intercepts; for classes, of a latent score's."""
        return None

    def variances(self, jacobian: Block, root: Root) -> Vector:
        """Of the rows' scores, from a root of the coefficients' covariance."""
        return jacobian.squared_lengths(root)

    def unseen_variances(self, block: Block) -> Vector:
        """What each row's unknown levels add to its score's variance."""
        return np.zeros(len(block))

    def given(self, names: Collection[str] = ()) -> "Model":
        """For a table with these columns. The random effects of any grouping that it lacks are zero."""
        return self

    def population(self) -> "Model":
        """With the mean averaged over the distribution of any random effects."""
        return self

    def for_files(self) -> "Model":
        """The same model, matching labels as the file reader does."""
        self.require_listed()
        design, outcome = replace(self.design, loose_labels=True), replace(self.outcome, loose_labels=True)
        return replace(self, design=design, outcome=outcome)

    def in_own_units(self, fitted: Vector) -> Vector:
        return fitted if self.inverse is None else self.inverse(fitted)

    def response(self, scores: Vector) -> Vector:
        """The mean or the probability; for a transformed target, the median in its own units."""
        return self.in_own_units(self.outcome.mean(scores))

    def observed(self, block: Block) -> Vector:
        """The target, in the units of `response`."""
        return self.in_own_units(block.y * self.outcome.scale)

    def rows_at(self, setting: Mapping[str, Any]) -> Block:
        """Made-up rows. A column is set to a number or a level's code, or to one for each row.

        Every other is at its mean or its first level. Random effects are zero, unless their levels are given.
        """
        (n,), design = np.broadcast_shapes(1, *map(np.shape, setting.values())), self.design
        levels = {name: np.full(n, setting[name], dtype=np.intp) for name in design.levels if name in setting}
        numbers = {name: self.extents[name].middle for name in design.numbers if name not in setting} | {**setting}
        for name in levels.keys() & design.numbers.keys():  # C(x) and x, in one formula
            numbers[name] = np.array(design.levels[name], dtype=np.float64)[levels[name]]
        values = tuple(np.full(n, numbers[name], dtype=np.float64) for name in design.numbers)
        codes = (
            Category(np.full(n, levels.get(name, -(name in design.only_groups))), design.all_levels[name])
            for name in design.categories
        )
        numbers_or_zeros = np.broadcast_to(0.0, (design.n_unlisted, n)) if design.n_unlisted else values
        return self.block(Batch(numbers_or_zeros, tuple(codes), range(n)))


@dataclass(frozen=True, kw_only=True)
class PathModel(Model):
    """A lasso, an elastic net or a tuned ridge: one point on a path of penalties."""

    path: PenaltyPath

    @property
    def alpha(self) -> float:
        return self.path.alpha

    @property
    def is_tuned(self) -> bool:
        return bool(self.path.n_folds)


@dataclass(frozen=True, kw_only=True)
class PerceptronModel(Model):
    verdict: Verdict

    has_mean = False  # its score only picks a class
