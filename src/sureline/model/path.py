"""The penalties that a fit went through."""

from dataclasses import dataclass
from typing import Literal

Measure = Literal["mean squared error", "log loss", "mean deviance"]


@dataclass(frozen=True)
class PenaltyPath:
    alphas: tuple[float, ...]  # heaviest first
    chosen: int
    n_kept: tuple[int, ...]  # the coefficients that are not zero, of `n_terms`
    n_terms: int
    traces: dict[str, tuple[float, ...]]  # the largest coefficients, each per standard deviation of its term
    # Of cross-validation, if that made the choice.
    n_folds: int = 0
    measure: Measure | None = None
    scores: tuple[float | None, ...] = ()  # None where some held-out row overflows
    std_errs: tuple[float | None, ...] = ()
    baseline: float | None = None  # the score with no terms

    @property
    def alpha(self) -> float:
        return self.alphas[self.chosen]
