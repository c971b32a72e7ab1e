"""Choosing the Gaussian bases that a curve may use."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from sureline.arrays import Vector
from sureline.design.block import Block
from sureline.design.gaussians import WIDTH_PER_SPACING, Basis, spread_basis, widths_for
from sureline.design.terms import Term
from sureline.errors import SurelineError
from sureline.fitting.problem import Problem
from sureline.names import find_column
from sureline.policy import POLICY
from sureline.spec import Spec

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


def candidate_terms(problem: Problem) -> list[tuple[Term, ...]]:
    """One set of terms for each size of basis worth trying; none if everything stays straight."""
    design, spec = problem.design, problem.spec
    by_position: dict[str | int, str] = dict(enumerate(problem.inputs))
    straight = {find_column(by_position.get(each, str(each)), problem.inputs) for each in spec.linear}
    asked = {term[0].args[0] for term in problem.formula.terms if term[0].op == "s"}
    bending = [
        term
        for term, single in zip(design.dense, design.singles, strict=False)
        if single and (single.expression in asked or (spec.learner == "curve" and term.name not in straight))
    ]
    found = problem.rows.reduce(partial(_distinct, terms=bending), _merge)
    given = spec.centers is not None or spec.width is not None
    # The textbook model of a single feature is built as asked, however few its values.
    fewest = 2 if given and len(design.terms) == 1 else FEWEST_VALUES_FOR_A_CURVE
    distinct = {term: each.values for term, each in zip(bending, found, strict=True) if len(each.values) >= fewest}
    if not distinct:
        return []

    def curved(term: Term, size: int) -> list[Term]:
        if term not in distinct:
            return [term]
        values, line = distinct[term], replace(term, curve=term.name)
        if given:
            return [replace(line, basis=_given_basis(problem, values))]
        return [line, replace(line, basis=spread_basis(values, min(size, len(values))))]

    sizes = [0] if given else _sizes(problem, list(distinct.values()))
    return [tuple(each for term in design.terms for each in curved(term, size)) for size in sizes]


def smoothness(spec: Spec) -> float | Literal["auto"]:
    """A formula's curves choose their own unless `alpha` is set. For the curve estimators, 0 is no penalty."""
    return spec.alpha if spec.learner == "curve" else spec.alpha or "auto"


def _sizes(problem: Problem, distinct: list[Vector]) -> list[int]:
    sizes = [min(SIZES[0], max(MOST_BASES // len(distinct), 10))]
    if smoothness(problem.spec) == "auto":
        # With more bases than there are different rows, a curve can pass through all of them.
        counts = np.array([len(values) for values in distinct])
        room = min(MOST_BASES, counts.max())
        sizes += [size for size in SIZES[1:] if np.minimum(counts, size).sum() <= room and size / 2 < room]
    # Each size costs passes, and with many rows the penalty does all that fewer bases would.
    return sizes if problem.data.is_small else sizes[-1:]


def _given_basis(problem: Problem, values: Vector) -> Basis:
    centers, width = problem.spec.centers, problem.spec.width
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


def _distinct(block: Block, terms: list[Term]) -> list[Distinct]:
    return [Distinct.of(block.values(term.numbers[0].expression)) for term in terms]


def _merge(first: list[Distinct], second: list[Distinct]) -> list[Distinct]:
    return [Distinct.of(np.concatenate([a.values, b.values])) for a, b in zip(first, second, strict=True)]
