"""A `Design`: which terms a model has, and how their coefficients return to the user's units.

Solvers work on *slots*: the constant, the powers of each centred and scaled number, every level of every
category, then the Gaussian bases. A slot that is not a term (a reference level, or the constant of a model
without intercept) keeps a coefficient of zero.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from sureline.arrays import AnyArray, Indices, Vector
from sureline.design.gaussians import Basis
from sureline.formatting import Kind
from sureline.table.labels import LabelIndex
from sureline.table.table import Column


@dataclass(frozen=True, eq=False)
class Feature:
    name: str
    kind: Kind = "number"
    center: float = 0.0
    scale: float = 1.0  # a power of two, so that dividing by it rounds nothing
    degree: int = 0
    levels: tuple[str, ...] = ()
    basis: Basis | None = None


@dataclass(frozen=True)
class Slots:
    """Where one feature's coefficients are."""

    powers: range
    levels: range
    bases: range


@dataclass(frozen=True)
class Design:
    features: tuple[Feature, ...]
    intercept: bool = True
    loose_labels: bool = False

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return tuple(Column(feature.name, feature.kind) for feature in self.features)

    @cached_property
    def numbers(self) -> list[Feature]:
        return [feature for feature in self.features if feature.kind != "category"]

    @cached_property
    def categories(self) -> list[Feature]:
        return [feature for feature in self.features if feature.kind == "category"]

    @cached_property
    def curves(self) -> list[Feature]:
        return [feature for feature in self.features if feature.basis is not None]

    @cached_property
    def n_dense(self) -> int:
        """The slots of the constant and the powers, which come first."""
        return 1 + sum(feature.degree for feature in self.features)

    @cached_property
    def n_straight(self) -> int:
        """The slots before the Gaussian bases."""
        return self.n_dense + sum(len(feature.levels) for feature in self.features)

    @cached_property
    def slots(self) -> dict[str, Slots]:
        power, level, base = 1, self.n_dense, self.n_straight
        slots = {}
        for feature in self.features:
            ends = power + feature.degree, level + len(feature.levels), base + len(feature.basis or ())
            slots[feature.name] = Slots(range(power, ends[0]), range(level, ends[1]), range(base, ends[2]))
            power, level, base = ends
        return slots

    @cached_property
    def n_slots(self) -> int:
        return self.slots[self.features[-1].name].bases.stop

    @cached_property
    def names(self) -> dict[int, str]:
        """The name of each term by its slot, in the user's order."""
        names = {0: "intercept"} if self.intercept else {}
        for feature in self.features:
            slots, name = self.slots[feature.name], feature.name
            names |= {slot: name if k == 1 else f"{name}^{k}" for k, slot in enumerate(slots.powers, 1)}
            # Without an intercept the first category needs all its levels, as in R.
            skip = int(bool(feature.levels) and (self.intercept or feature is not self.categories[0]))
            for slot, level in zip(slots.levels[skip:], feature.levels[skip:], strict=True):
                names[slot] = f"{name}[{level}]"
            prefix = f"{name}:" if len(self.curves) > 1 else ""
            names |= {slot: f"{prefix}basis[{k}]" for k, slot in enumerate(slots.bases)}
        return names

    def slot_name(self, slot: int) -> str:
        """Names reference levels too."""
        return self.names.get(slot) or f"{self.owners[slot].name}[{self.owners[slot].levels[0]}]"

    @cached_property
    def terms(self) -> Indices:
        return np.array(list(self.names), dtype=np.intp)

    @cached_property
    def owners(self) -> dict[int, Feature]:
        """The feature that each slot but the constant belongs to."""
        return {
            slot: feature
            for feature, slots in zip(self.features, self.slots.values(), strict=True)
            for slot in (*slots.powers, *slots.levels, *slots.bases)
        }

    @cached_property
    def degrees(self) -> Indices:
        """Of each number, as are `centers` and `scales`."""
        return np.array([feature.degree for feature in self.numbers], dtype=np.intp)

    @cached_property
    def centers(self) -> Vector:
        return np.array([feature.center for feature in self.numbers], dtype=np.float64)

    @cached_property
    def scales(self) -> Vector:
        return np.array([feature.scale for feature in self.numbers], dtype=np.float64)

    @cached_property
    def is_linear(self) -> bool:
        """Whether each number has just one slot."""
        return all(feature.degree == 1 for feature in self.numbers)

    @cached_property
    def level_indexes(self) -> list[LabelIndex]:
        return [LabelIndex(feature.levels, self.loose_labels) for feature in self.categories]

    def to_user_units(self, by_slot: AnyArray) -> AnyArray:
        """Turn coefficients of ((x - c) / s)^k into those of x^k, along the first axis.

        An array of Fractions is turned exactly.
        """
        exact = by_slot.dtype == object
        result = by_slot.copy()
        if self.is_linear and not exact:
            numbers = slice(1, self.n_dense)
            result[numbers] = (by_slot[numbers].T / self.scales).T
            result[0] -= self.centers @ result[numbers]
            return result
        number = Fraction if exact else np.float64
        for feature in self.numbers:
            slots = [0, *self.slots[feature.name].powers]
            center, scale = number(feature.center), number(feature.scale)
            result[slots[1:]] = 0
            for k in range(1, len(slots)):
                for j in range(k + 1):
                    binomial = math.comb(k, j) * (-center / scale) ** (k - j) / scale**j
                    result[slots[j]] += by_slot[slots[k]] * binomial
        return result

    def reach(self, low: Vector, high: Vector) -> Vector:
        """The largest size of each slot's values, given the range of each number."""
        furthest = np.maximum(high - self.centers, self.centers - low) / self.scales
        reach = np.ones(self.n_slots)
        if self.is_linear:
            reach[1 : self.n_dense] = furthest
        else:
            reach[1 : self.n_dense] = [
                u**k for u, n in zip(furthest, self.degrees, strict=True) for k in range(1, n + 1)
            ]
        return reach
