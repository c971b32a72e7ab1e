"""What is told of fitted curves. The weights of a chosen basis mean nothing singly, so each is told as a whole."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.design.terms import Term
from sureline.design.units import by_key, key_of, to_user_units
from sureline.fitting.problem import Problem
from sureline.inference.flatness import FittedCurve
from sureline.model.findings import CurveSummary
from sureline.solvers.reml import Smoothed


@dataclass(frozen=True)
class Piece:
    """One curve, or one group's."""

    name: str
    test_name: str
    slots: Indices  # its straight terms' and then its bases'
    n_bases: int
    level: int  # the slot of the constant over its rows

    def summary(self, fit: Smoothed) -> CurveSummary:
        return CurveSummary(self.name, max(float(fit.edf[self.slots].sum()), 0.0), self.n_bases)

    def shape(self, fit: Smoothed) -> FittedCurve:
        gram, kept, slots = fit.sums.hessian.rest, fit.kept, self.slots
        sums = gram[self.level, slots]
        centred = gram[np.ix_(slots, slots)] - np.outer(sums, sums) / gram[self.level, self.level]
        return FittedCurve(
            self.test_name, slots, centred, float(2 * fit.edf[slots].sum() - np.sum(kept[slots].T * kept[:, slots]))
        )


def pieces(design: Design) -> Iterator[Piece]:
    for term in design.curved:
        size, name = len(term.basis or ()), ", ".join(each.name for each in term.numbers)
        bases = np.reshape(design.slots[term], (-1, size))
        lines = [design.slots[each] for each in design.terms if each.curve == term.curve and each.basis is None]
        if not term.categories:
            yield Piece(name, f"s({name})", np.r_[*lines, bases[0]], size, 0)
        for group in term.categories:
            for k, slot in enumerate(design.slots[_levels(design, term)]):
                label, own = f"{group.name}[{group.levels[k]}]", [each[k : k + 1] for each in lines]
                yield Piece(f"{name}:{label}", f"s({name}):{label}", np.r_[*own, bases[k]], size, slot)


def centring(problem: Problem, fit: Smoothed, chosen: Sequence[Piece]) -> Matrix:
    """From the solver's coefficients to those shown: each curve's mean joins the intercept, or its group's level.

    The mean is over the rows of all the groups, so that their levels compare them at equal x.
    """
    design, moved = problem.design, np.eye(problem.layout.size)
    sums = fit.sums.hessian[0] if problem.family.is_quadratic else problem.rows.reduce(_column_sums, operator.add)
    # Without an intercept, the levels of one category stand for it.
    whole = (term for term in design.coded if not term.numbers and not any(c.contrasts for c in term.categories))
    constant = [0] if design.intercept else next((design.slots[term] for term in whole), [0])
    for piece in chosen:
        moved[piece.slots, piece.slots] = 0
        levels = np.array([piece.level] if piece.level else constant)
        groups = [each for each in chosen if design.owners[each.slots[-1]] is design.owners[piece.slots[-1]]]
        moved[levels[:, None], piece.slots] = sum(sums[each.slots] for each in groups) / sums[0]
    moved[: design.n_slots] = to_user_units(design, moved[: design.n_slots])
    return moved


def _levels(design: Design, term: Term) -> Term:
    return by_key(design.terms)[key_of((), [term.categories[0].name])]


def _column_sums(block: Block) -> Vector:
    return block.rmatvec(block.weight)
