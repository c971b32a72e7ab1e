"""A fitted model."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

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
from sureline.model.findings import Findings
from sureline.model.mean import Equation, Mean
from sureline.model.memory import Memory
from sureline.model.random import Spread
from sureline.names import name_key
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
    def has_mean(self) -> bool:
        """Whether a score stands for a mean or a probability. A perceptron's only picks a class."""
        return self.findings.verdict is None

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
        return self.findings.path.alpha if self.findings.path else self.spec.alpha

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

    @cached_property
    def spreads(self) -> list[Spread]:
        """Of each grouping's random effects, from the one with the most levels down."""
        random, uncertainty = self.findings.random, self.uncertainty
        if random is None or uncertainty is None:
            return []
        return random.spreads(self.design, self.coef, uncertainty.root.shape[1], self.outcome.scale)

    @property
    def icc(self) -> dict[str, float] | None:
        """Each grouping's share of the variance, if all have only intercepts; for classes, of a latent score's."""
        if not self.spreads or any(each.grouping.names != ["intercept"] for each in self.spreads):
            return None
        assert self.findings.random is not None
        within = self.findings.goodness.residual_sd or self.findings.random.latent_sd
        total = np.hypot.reduce([within, *(each.sd[0] for each in self.spreads)])
        return {each.grouping.name: float(each.sd[0] / total) ** 2 for each in self.spreads}

    def given(self, names: Collection[str] = ()) -> "Model":
        """For a table with these columns. The random effects of any grouping that it lacks are zero."""
        groups = self.design.only_groups.intersection(self.design.categories)
        lacking = {name for name in groups if name_key(name) not in map(name_key, names)}
        columns = tuple(each for each in self.design.columns if each.kind != "category" or each.name not in lacking)
        return replace(self, design=replace(self.design, columns=columns)) if lacking else self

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
