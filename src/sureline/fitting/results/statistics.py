"""How well an estimate fits: its likelihood, its dispersion, and what follows from them."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from sureline.arrays import Vector
from sureline.design.block import Block
from sureline.fitting.estimate import Estimate
from sureline.inference.uncertainty import finite


@dataclass(frozen=True)
class Statistics:
    estimate: Estimate

    @cached_property
    def df(self) -> float:
        """Residual."""
        df = self.estimate.problem.n - self.estimate.edf
        return df if df > 1e-6 else 0.0

    @cached_property
    def pearson(self) -> float:
        """Pearson's chi-squared, on the solver's scale."""
        if self.estimate.problem.family.is_quadratic:
            return 2 * self.estimate.solution.loss
        return float(self._row_sums[0])

    @property
    def dispersion(self) -> float | None:
        return self.pearson / self.df if self.df else None

    @property
    def is_exact(self) -> bool:
        estimate = self.estimate
        level = estimate.problem.n * estimate.solution.coef[0] ** 2
        return estimate.variation is not None and self.pearson <= 1e-28 * (estimate.variation + level)

    @cached_property
    def log_likelihood(self) -> float | None:
        problem, loss = self.estimate.problem, self.estimate.solution.loss
        if problem.weight_kind == "sampling":
            return None
        if not problem.family.is_quadratic:
            return finite(self._row_sums[1] - loss if problem.family.has_constant else -loss)
        precision = problem.rows.reduce(_log_weights, np.add) if problem.weight_kind == "precision" else 0.0
        variance = np.log(2 * loss / problem.n) + 2 * math.log(problem.outcome.scale)
        return finite((precision - problem.n * (math.log(2 * math.pi) + variance + 1)) / 2)

    def criterion(self, cost: float) -> float | None:
        """AIC at a `cost` of 2 for each parameter, and BIC at log n."""
        parameters = self.estimate.edf + self.estimate.problem.family.estimates_dispersion
        return None if self.log_likelihood is None else cost * parameters - 2 * self.log_likelihood

    @property
    def residual_sd(self) -> float | None:
        """Of a row whose weight is 1."""
        problem = self.estimate.problem
        if self.estimate.variation is None or self.dispersion is None:
            return None
        weight = problem.outcome.weight_scale if problem.weight_kind == "precision" else 1.0
        return problem.outcome.scale * math.sqrt(self.dispersion / weight)

    @property
    def r_squared(self) -> float | None:
        variation = self.estimate.variation
        return max(1 - self.pearson / variation, 0.0) if variation is not None and variation > 0 else None

    @cached_property
    def _row_sums(self) -> Vector:
        return self.estimate.problem.rows.reduce(partial(_row_sums, coef=self.estimate.solution.coef), np.add)


def _row_sums(block: Block, coef: Vector) -> Vector:
    """Pearson's chi-squared, and the constant of the log-likelihood."""
    family, shape = block.family, block.outcome.shape
    mean = family.mean(block.scores(coef))
    squares = (block.y - mean) ** 2 / np.maximum(family.variance(mean, shape), 1e-300)
    constant = block.weight @ family.constant(block.y, shape) if family.has_constant else 0.0
    return np.array([block.weight @ squares, constant])


def _log_weights(block: Block) -> float:
    return float(np.log(block.weight).sum())
