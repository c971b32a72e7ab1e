"""What every recipe starts from, a dataset seen through a design; and what it finds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

from sureline.arrays import AnyArray, Indices, Vector
from sureline.design.block import COMPILE_FROM_CELLS, Block
from sureline.design.design import Design
from sureline.design.layout import Layout
from sureline.design.terms import Term
from sureline.families import Family, Outcome
from sureline.fitting.limits import check_terms
from sureline.formula.tree import Formula, Node
from sureline.inference.flatness import FittedCurve
from sureline.inference.uncertainty import Uncertainty
from sureline.model.findings import CurveSummary, Errors, Method
from sureline.model.random import RandomEffects
from sureline.notes import Note
from sureline.policy import POLICY
from sureline.solvers.memory import Continued, Earlier, Memory
from sureline.solvers.newton import Objective
from sureline.solvers.penalty import Precision
from sureline.solvers.separation import Kind as Separation
from sureline.solvers.solution import Solution
from sureline.spec import Spec, WeightKind
from sureline.table.batch import Role
from sureline.table.rows import LocalRows, Rows
from sureline.table.survey import Dataset

# A command makes one fit, which alone must repay the loading of the compiled kernels.
COMMAND_COMPILES_FROM_CELLS = 2**26
KEPT_CELLS = 6_000_000


@dataclass(frozen=True)
class Problem:
    data: Dataset
    spec: Spec
    formula: Formula
    roles: dict[Role, Node]
    weight_kind: WeightKind | None
    inputs: tuple[str, ...]
    design: Design
    outcome: Outcome
    many_passes: bool = False  # are known to lie ahead
    start: Vector | None = None  # coefficients from an earlier fit of nearly the same problem
    # In an update: what the rows that are gone left behind, and their quadratic in this design's slots.
    memory: Memory | None = None
    earlier: Earlier | None = None
    block: Callable[..., Block] = Block  # or what makes an equation's tangent

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.outcome, self.design.n_slots)

    @property
    def family(self) -> Family:
        return self.outcome.family

    @property
    def n(self) -> float:
        """The number of observations."""
        return self.data.weight if self.weight_kind == "count" else float(self.data.n_rows)

    @cached_property
    def total_weight(self) -> float:
        """As solvers see it, which is `n` unless rows have trials or exposures."""
        if self.weight_kind == "exposure":
            return self.data.weight
        has_trials = self.family.kind.trials_role is not None
        return self.rows.sum(lambda block: float(block.weight.sum())) if has_trials else self.n

    def with_terms(self, terms: tuple[Term, ...]) -> "Problem":
        check_terms(terms)
        return replace(self, design=replace(self.design, terms=terms))

    def with_shape(self, shape: float) -> "Problem":
        return self if shape == self.outcome.shape else replace(self, outcome=replace(self.outcome, shape=shape))

    def with_elimination(self) -> "Problem":
        """Mark the largest category, if it has so many levels that eliminating them pays."""
        plain = [term for term in self.design.coded if not term.numbers and len(term.categories) == 1]
        largest = max(plain, key=lambda term: term.size, default=None)
        if largest is None or largest.size < POLICY.many_levels or self.design.eliminated or self.design.random:
            return self
        if self.family.several_scores or self.spec.inference == "profile":
            return self
        return self.with_terms(tuple(replace(t, eliminated=True) if t is largest else t for t in self.design.terms))

    @cached_property
    def compiled(self) -> bool:
        design, least = self.design, COMPILE_FROM_CELLS
        if self.data.table.origin.from_files and not self.many_passes and self.spec.learner == "regression":
            least = COMMAND_COMPILES_FROM_CELLS * (2 if self.family.is_quadratic else 1)
        return self.data.n_rows * (design.n_dense + len(design.coded)) >= least

    @cached_property
    def sample(self) -> Block:
        return self.block(self.design, self.outcome, self.data.sample, self.compiled)

    @cached_property
    def checked(self) -> Block:
        """The rows on which the fit is checked."""
        rows = self.data.checked
        return self.sample if rows is self.data.sample else self.block(self.design, self.outcome, rows)

    @cached_property
    def rows(self) -> Rows[Block]:
        block = partial(self.block, self.design, self.outcome, compiled=self.compiled)
        if self.earlier is not None:
            return Continued(self.data.table.rows.map(block), self.earlier)
        if not self.data.is_small:
            return self.data.table.rows.map(block)
        # Small blocks are kept, with the products that they cache.
        batches = self.data.sample.split()
        blocks = [self.sample] if len(batches) == 1 else list(map(block, batches))
        return LocalRows(blocks, self.data.table.threads)


def kept_blocks(rows: Rows[Block], cells: int) -> Rows[Block]:
    """For many passes. Blocks are kept, with what they cache, if that is no more numbers than a fixed allowance."""
    if isinstance(rows, LocalRows) and cells <= KEPT_CELLS:
        return LocalRows(list(rows.each(lambda block: block)), rows.threads)
    return rows


@dataclass(frozen=True)
class Mixed:
    """The results that random effects replace, since the likelihood is then not that of the solution's loss."""

    effects: RandomEffects
    uncertainty: Uncertainty
    errors: Errors
    log_likelihood: float  # always of maximum likelihood
    n_parameters: float  # coefficients and variances
    dispersion: float | None = None


@dataclass(frozen=True)
class Curves:
    """What the results need to know of curves, whose penalty is a prior."""

    summaries: tuple[CurveSummary, ...]
    to_test: tuple[FittedCurve, ...]
    bias: Precision  # the penalty, as a sandwich should allow for it
    penalised: Indices  # the slots that it holds, which get no p-value


@dataclass(frozen=True)
class Estimate:
    """All that follows from it is worked out alike for every recipe."""

    problem: Problem  # with the design that was fitted
    method: Method
    solution: Solution
    edf: float  # the degrees of freedom that the fit used
    user_coef: Vector  # by slot
    # The linear map, along the first axis, from the solver's coefficients to those that the summary shows.
    report: Callable[[AnyArray], AnyArray]
    shown: Indices  # the slots that it shows
    dropped: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()
    objective: Objective | None = None  # to profile, if that is valid
    variation: float | None = None  # for least squares, the target's sum of squares about the null model
    target_sums: tuple[float, float] | None = None  # its total and sum of squares, if the fit's own pass gave them
    separation: Separation | None = None
    curves: Curves | None = None
    mixed: Mixed | None = None
