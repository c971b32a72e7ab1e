"""How well an estimate fits: its likelihood, its dispersion, and what follows from them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sureline.arrays import Vector
from sureline.design.block import Block
from sureline.fitting.absorbed import LoneLevels, lone_levels
from sureline.fitting.problem import Estimate, Problem
from sureline.fitting.weights import rates_give_counts
from sureline.inference.uncertainty import finite
from sureline.solvers.likelihood import pearson_chi_squared, shows_overdispersion


@dataclass(frozen=True)
class Statistics:
    estimate: Estimate

    @cached_property
    def df(self) -> float:
        """The residual degrees of freedom."""
        df = self.estimate.problem.n - self.estimate.edf
        return df if df > 1e-6 else 0.0

    @cached_property
    def pearson(self) -> float:
        """Pearson's chi-squared, on the solver's scale."""
        if self.estimate.problem.family.is_quadratic:
            return 2 * self.estimate.solution.loss
        problem, solution = self.estimate.problem, self.estimate.solution
        # A large table is spared a pass. The solver's last was as close to the estimate as the standard errors need.
        if not problem.data.is_small and solution.sums and math.isfinite(known := solution.sums[1].pearson):
            return known
        earlier = problem.memory.pearson if problem.memory else 0.0
        return earlier + pearson_chi_squared(problem.rows, solution.coef)

    @cached_property
    def constant(self) -> float:
        """The part of the log-likelihood that no coefficient changes. For least squares, the weights' logarithms."""
        problem, own = self.estimate.problem, 0.0
        if problem.family.is_quadratic and problem.weight_kind == "precision":
            own = problem.rows.sum(lambda block: np.log(block.weight).sum())
        elif not (problem.family.is_quadratic or problem.family.kind.takes_labels):
            own = self._target_sums[0]
        return float(own) + (problem.memory.constant if problem.memory else 0.0)

    @property
    def dispersion(self) -> float | None:
        if (mixed := self.estimate.mixed) and mixed.dispersion:
            return mixed.dispersion
        return self.pearson / self.df if self.df else None

    @cached_property
    def has_dispersion(self) -> bool:
        """Whether a dispersion can be estimated. It cannot from classes, or from rows of one trial."""
        problem = self.estimate.problem
        if problem.memory is not None and problem.memory.has_dispersion:
            return True
        if problem.family.kind.trials_role is not None:
            return bool(
                problem.sample.trials.max() > 1 or problem.rows.reduce(lambda block: (block.trials > 1).any(), max)
            )
        return not problem.family.kind.takes_labels

    @property
    def is_overdispersed(self) -> bool:
        family = self.estimate.problem.family
        if not ((family.may_overdisperse or family.estimates_shape) and self.df and self.has_dispersion):
            return False
        return (family.may_overdisperse and shows_overdispersion(self.pearson, self.df)) or self.has_fractions

    @cached_property
    def has_fractions(self) -> bool:
        """Counts that are not whole are in some unit, and the Poisson variance would depend on it."""
        problem = self.estimate.problem
        return not rates_give_counts(problem.data) if problem.weight_kind == "exposure" else bool(self._target_sums[1])

    @property
    def is_exact(self) -> bool:
        estimate = self.estimate
        if estimate.variation is not None:
            level = estimate.problem.n * estimate.solution.coef[0] ** 2
            return bool(self.pearson <= 1e-28 * (estimate.variation + level))
        if estimate.problem.family.estimates_dispersion:
            return self.pearson <= 1e-26 * estimate.problem.n
        return self.is_overdispersed and bool(self.pearson <= 1e-26 * self._target_sums[2])

    @cached_property
    def log_likelihood(self) -> float | None:
        problem, loss = self.estimate.problem, self.estimate.solution.loss
        if self.estimate.mixed:
            return self.estimate.mixed.log_likelihood
        if problem.weight_kind == "sampling":
            return None
        own = problem.family.log_likelihood(loss, self.constant, problem.n)
        return finite(own - problem.n * math.log(problem.outcome.scale))

    @property
    def n_parameters(self) -> float:
        """Without a dispersion or a shape. Random effects count by their variances, and not by their levels."""
        return self.estimate.mixed.n_parameters if self.estimate.mixed else self.estimate.edf

    def criterion(self, cost: float) -> float | None:
        """AIC at a `cost` of 2 for each parameter, and BIC at log n."""
        family = self.estimate.problem.family
        parameters = self.n_parameters + family.estimates_dispersion + family.estimates_shape
        return None if self.log_likelihood is None else cost * parameters - 2 * self.log_likelihood

    @property
    def residual_sd(self) -> float | None:
        """For a row whose weight is 1."""
        problem = self.estimate.problem
        if not problem.family.is_quadratic or self.dispersion is None:
            return None
        weight = problem.outcome.weight_scale if problem.weight_kind == "precision" else 1.0
        return problem.outcome.scale * math.sqrt(self.dispersion / weight)

    @property
    def r_squared(self) -> float | None:
        variation = self.estimate.variation
        return max(1 - self.pearson / variation, 0.0) if variation is not None and variation > 0 else None

    @cached_property
    def singletons(self) -> LoneLevels | None:
        return lone_levels(self.estimate.problem)

    @cached_property
    def _target_sums(self) -> Vector:
        return target_sums(self.estimate.problem)


def target_sums(problem: Problem) -> Vector:
    return problem.rows.sum(_rate_sums if problem.weight_kind == "exposure" else _target_sums)


def _target_sums(block: Block) -> Vector:
    """The constant of the log-likelihood, how many counts are fractions, and their total."""
    family, shape = block.family, block.outcome.shape
    constant = 0.0 if family.kind.takes_labels else block.weight @ family.constant(block.y, shape, block.trials)
    fractions = np.count_nonzero(block.y != np.rint(block.y)) if family.kind.is_count else 0
    return np.array([constant, fractions, block.weight @ block.y if fractions else 0.0])


def _rate_sums(block: Block) -> Vector:
    """The same for the counts behind rates, as if the logarithms of the exposures were an offset."""
    counts = block.y * block.weight
    constant = block.family.constant(counts, 0.0, block.trials).sum() + counts @ np.log(block.weight)
    return np.array([constant, 0, counts.sum()])
