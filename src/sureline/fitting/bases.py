"""Choosing the Gaussian bases that a curve may use."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sureline.arrays import Vector
from sureline.design.gaussians import WIDTH_PER_SPACING, Basis, spread_basis, widths_for
from sureline.design.terms import Feature
from sureline.errors import SurelineError
from sureline.fitting.problem import Problem
from sureline.names import find_column
from sureline.policy import POLICY
from sureline.table.batch import Batch

FEWEST_VALUES_FOR_A_CURVE = 5
SIZES = (40, 80, 160)
MOST_BASES = 1000  # over all features; beyond, each gets fewer
MOST_DISTINCT = 8192


@dataclass(frozen=True)
class Distinct:
    """A column's distinct values or, of very many, those with the lowest hashes and the two ends.

    That sample is the same however the rows are ordered, split or repeated.
    """

    values: Vector

    @classmethod
    def of(cls, values: Vector) -> "Distinct":
        values = np.unique(values + 0.0)
        if len(values) <= MOST_DISTINCT:
            return cls(values)
        hashes = values.view(np.uint64)
        for _ in range(2):
            hashes = (hashes ^ (hashes >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        hashes[[0, -1]] = 0
        return cls(values[np.sort(np.argpartition(hashes, MOST_DISTINCT)[:MOST_DISTINCT])])


def candidate_features(problem: Problem) -> list[tuple[Feature, ...]]:
    """One set of features for each size of basis worth trying; none if everything stays straight."""
    design, settings = problem.design, problem.settings
    by_position: dict[str | int, str] = dict(enumerate(problem.inputs))
    straight = {find_column(by_position.get(each, str(each)), problem.inputs) for each in settings.linear}
    columns = [j for j, feature in enumerate(design.numbers) if feature.name not in straight]
    found = problem.data.table.rows.reduce(partial(_distinct, columns=columns), _merge)
    distinct = {design.numbers[j].name: each.values for j, each in zip(columns, found, strict=True)}
    given = settings.centers is not None or settings.width is not None
    # The textbook model of a single feature is built as asked, however few its values.
    fewest = 2 if given and len(design.features) == 1 else FEWEST_VALUES_FOR_A_CURVE
    distinct = {name: values for name, values in distinct.items() if len(values) >= fewest}
    if not distinct:
        return []

    def curved(feature: Feature, size: int) -> Feature:
        if feature.name not in distinct:
            return feature
        values = distinct[feature.name]
        if given:
            return replace(feature, degree=0, basis=_given_basis(problem, values))
        return replace(feature, basis=spread_basis(values, min(size, len(values))))

    sizes = [0] if given else _sizes(problem, list(distinct.values()))
    return [tuple(curved(feature, size) for feature in design.features) for size in sizes]


def _sizes(problem: Problem, distinct: list[Vector]) -> list[int]:
    sizes = [min(SIZES[0], max(MOST_BASES // len(distinct), 10))]
    if problem.settings.alpha == "auto":
        # With more bases than there are different rows, a curve can pass through all of them.
        counts = np.array([len(values) for values in distinct])
        room = min(MOST_BASES, counts.max())
        sizes += [size for size in SIZES[1:] if np.minimum(counts, size).sum() <= room and size / 2 < room]
    # Each size costs passes, and with many rows the penalty does all that fewer bases would.
    return sizes if problem.data.is_small else sizes[-1:]


def _given_basis(problem: Problem, values: Vector) -> Basis:
    centers, width = problem.settings.centers, problem.settings.width
    if isinstance(centers, tuple):
        places = np.array(centers, dtype=np.float64)
    else:
        count = centers or 1 + math.ceil(WIDTH_PER_SPACING * (values[-1] - values[0]) / np.min(width or 1))
        if count > POLICY.most_terms:
            raise SurelineError(
                f"The basis would have {count:,} centers, and the limit is {POLICY.most_terms:,} terms. "
                "Give fewer centers, or a larger width."
            )
        places = np.linspace(values[0], values[-1], count)
    return Basis(places, widths_for(places) if width is None else np.ones(len(places)) * width)


def _distinct(batch: Batch, columns: list[int]) -> list[Distinct]:
    return [Distinct.of(batch.numbers[j].astype(np.float64)) for j in columns]


def _merge(first: list[Distinct], second: list[Distinct]) -> list[Distinct]:
    return [Distinct.of(np.concatenate([a.values, b.values])) for a, b in zip(first, second, strict=True)]
