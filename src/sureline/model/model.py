"""A fitted model, and its predictions."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from sureline.arrays import Matrix, Vector
from sureline.design.block import Block
from sureline.design.outcome import Outcome
from sureline.design.terms import Design
from sureline.errors import SurelineError
from sureline.inference.wald import LEVEL, Uncertainty
from sureline.model.findings import Findings
from sureline.model.settings import Settings
from sureline.table.batch import Batch, Category


@dataclass(frozen=True)
class Extent:
    """What the training values of one number were like."""

    low: float
    high: float
    step: float  # a round change that means something at this spread, for odds ratios


@dataclass(frozen=True)
class Model:
    settings: Settings
    findings: Findings
    inputs: tuple[str, ...]  # the columns offered, with any that were left out
    named: bool  # False after fitting an array
    weights: str | None
    outcome: Outcome
    design: Design
    extents: tuple[Extent, ...]
    user_coef: Vector  # by slot, of the terms as the user knows them
    coef: Vector  # by slot, of the centred terms, in the target's units: predicting with these loses no digits
    uncertainty: Uncertainty | None

    @property
    def is_classifier(self) -> bool:
        return self.outcome.classes is not None

    @property
    def gives_probability(self) -> bool:
        return self.is_classifier and self.settings.family != "perceptron"

    def block(self, batch: Batch, *, compiled: bool = False) -> Block:
        return Block(self.design, self.outcome, batch, compiled)

    def for_files(self) -> "Model":
        """The same model, matching labels as the file reader does."""
        design, outcome = replace(self.design, loose_labels=True), replace(self.outcome, loose_labels=True)
        return replace(self, design=design, outcome=outcome)

    def scores(self, block: Block) -> Vector:
        """The mean or the log-odds. It is not finite for a row with a gap or an unknown level."""
        with np.errstate(all="ignore"):
            scores: Vector = block.matvec(self.coef)
        if self.design.categories:
            scores[~block.has_known_levels] = np.nan
        if self.design.curves:  # far from its centre a Gaussian is zero, even at infinity
            scores[~np.isfinite(block.batch.number_matrix()).all(axis=0)] = np.nan
        return scores

    def half_widths(self, block: Block, level: float = LEVEL, kind: str = "mean") -> Vector:
        """Of the intervals around the scores."""
        self.check_interval(level, kind)
        assert self.uncertainty is not None
        scale = self.outcome.scale
        with np.errstate(all="ignore"):
            variance = block.squared_lengths(self.uncertainty.root_by_slot)
        if kind == "observation":
            variance += ((self.findings.residual_sd or 0.0) / scale) ** 2
        return np.asarray(self.uncertainty.multiplier(level) * scale * np.sqrt(variance))

    def interval(self, block: Block, scores: Vector, level: float = LEVEL, kind: str = "mean") -> Matrix:
        reach = self.half_widths(block, level, kind)
        return self.response(np.column_stack([scores - reach, scores + reach]))

    def response(self, scores: Vector) -> Vector:
        """From scores to the target's mean: a probability for two classes."""
        return np.asarray(expit(scores)) if self.is_classifier else scores

    def check_interval(self, level: float, kind: str) -> None:
        if not 0 < level < 1:
            raise SurelineError(f"level is {level!r}, but must be between 0 and 1, such as 0.95.")
        if kind not in ("mean", "observation"):
            raise SurelineError(f"kind is {kind!r}, but must be 'mean' or 'observation'.")
        if kind == "observation" and self.is_classifier:
            raise SurelineError("A new observation is a class, which has no interval. Use kind='mean'.")
        if self.uncertainty is None:
            raise SurelineError(
                "This fit has no residual degrees of freedom, so it has no intervals. Fit more rows or fewer terms."
            )

    def steps(self) -> dict[str, float | None]:
        """The terms that can change alone: a number by a sensible step, and a level (None) from its reference."""
        design = self.design
        steps: dict[int, float | None] = {}
        for feature, extent in zip(design.numbers, self.extents, strict=True):
            if feature.degree == 1 and feature.basis is None:
                steps[design.slots[feature.name].powers[0]] = extent.step
        for feature in design.categories:
            if (levels := design.slots[feature.name].levels)[0] not in design.names:
                steps |= dict.fromkeys(levels[1:])
        return {design.names[slot]: step for slot, step in steps.items()}

    def rows_at(self, values: dict[str, Vector]) -> Block:
        """Made-up rows: the given numbers, with every other feature at its centre or its first level."""
        n = len(next(iter(values.values())))
        numbers = tuple(values.get(feature.name, np.full(n, feature.center)) for feature in self.design.numbers)
        categories = tuple(Category(np.zeros(n, dtype=np.int32), f.levels) for f in self.design.categories)
        return self.block(Batch(numbers, categories, range(n)))
