"""A model's predictions for some rows. Both front doors, and every picture and score, get theirs here."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sureline.arrays import AnyArray, Mask, Matrix, Vector
from sureline.design.block import Block
from sureline.inference.uncertainty import LEVEL
from sureline.model.class_intervals import class_intervals
from sureline.model.model import Model
from sureline.model.new_observations import observation_bounds
from sureline.table.batch import Batch, Values
from sureline.table.table import Column


@dataclass(frozen=True)
class Prediction:
    model: Model
    block: Block

    @cached_property
    def scores(self) -> Vector:
        """On the solver's scale. They are not finite for a row with a gap or an unknown level."""
        block, design = self.block, self.model.design
        with np.errstate(all="ignore"):
            scores = block.scores(self.model.coef)
        if design.categories:
            scores[~block.is_known] = np.nan
        if not design.is_plain or design.curved:  # e^-x and a Gaussian are zero at infinity
            scores[~np.isfinite(block.batch.number_matrix()).all(axis=0)] = np.nan
        return scores

    @property
    def failed(self) -> Mask:
        finite = np.isfinite(self.scores)
        return np.asarray(~(finite if finite.ndim == 1 else finite.all(axis=1)))

    @property
    def response(self) -> Vector:
        return self.model.response(self.scores)

    @property
    def classes(self) -> AnyArray:
        """Positions among the outcome's classes."""
        return self.model.family.likeliest(self.scores)

    @property
    def probabilities(self) -> Matrix:
        return self.model.family.probabilities(self.scores)

    def half_widths(self, level: float = LEVEL, kind: str = "mean") -> Vector:
        """Of the intervals around the scores. `check_interval` says whether there are any."""
        model, block = self.model, self.block
        assert model.uncertainty is not None
        with np.errstate(all="ignore"):
            variance = block.squared_lengths(model.uncertainty.root_by_slot)
            if kind == "observation":
                noise = ((model.findings.goodness.residual_sd or 0.0) / model.outcome.scale) ** 2
                weight = block.batch.weight if weight_columns(model, kind) else None
                variance += noise if weight is None else noise / np.where(weight > 0, weight, np.nan)
        return np.asarray(model.uncertainty.multiplier(level) * np.sqrt(variance))

    def interval(self, level: float = LEVEL, kind: str = "mean") -> Matrix:
        """Rows x 2; with several scores, rows x classes x 2."""
        if self.model.family.several_scores:
            return class_intervals(self.model, self.block, self.scores, level)
        if kind == "observation" and not self.model.family.is_quadratic:
            return self._observation_bounds(level)
        reach = self.half_widths(level, kind)
        return self.model.response(np.column_stack([self.scores - reach, self.scores + reach]))

    def _observation_bounds(self, level: float) -> Matrix:
        model, block = self.model, self.block
        assert model.uncertainty is not None
        own = block.batch.weight if weight_columns(model, "observation") else None
        with np.errstate(all="ignore"):
            variance = block.squared_lengths(model.uncertainty.root_by_slot)
            weight = 1.0 if own is None else np.where(own > 0, own, np.nan)
            return observation_bounds(model, self.scores, variance, weight, level)


def weight_columns(model: Model, kind: str) -> list[Column]:
    """The columns that give a new row its own weight, where its interval depends on that."""
    is_needed = kind == "observation" and model.weight_kind == "precision"
    return model.role_columns("weight") if is_needed else []


def with_weights(model: Model, batch: Batch, kind: str, values: Mapping[str, Values]) -> Batch:
    """`values` has the `weight_columns`."""
    if not (names := [column.name for column in weight_columns(model, kind)]):
        return batch
    own = Batch(tuple(np.asarray(values[name]) for name in names), (), batch.positions)
    return replace(batch, roles={"weight": model.roles["weight"].on(own, {name: j for j, name in enumerate(names)})})
