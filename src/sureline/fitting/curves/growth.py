"""Whether a curve may need a finer basis. This only says what is worth trying; REML decides."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import fft, special

from sureline.arrays import AnyArray, Vector
from sureline.design.binned import BinnedPart
from sureline.design.block import Block
from sureline.design.gaussians import Basis
from sureline.design.terms import Term
from sureline.fitting.curves.binning import BinnedProblem
from sureline.fitting.problem import Problem
from sureline.solvers.reml import Smoothed
from sureline.table.rows import add_each

MOST_USED, MUCH_USED = 0.75, 0.4  # of its bases, as degrees of freedom
STRETCHES_PER_BASIS = 16
DOUBLINGS = 3
UNLIKELY, DOUBTFUL = 1e-3, 0.05


def doublings_to_try(problem: Problem, fit: Smoothed, terms: Sequence[Term]) -> list[int]:
    """A curve may use most of its basis. Or it may use little, as its waves are too short, and leave them all over."""
    sums = problem.rows.reduce(partial(_residuals, coef=fit.solution.coef, terms=terms), add_each)
    doublings, is_cheap = [], not isinstance(problem, BinnedProblem)
    for term, (slopes, variances) in zip(terms, sums, strict=True):
        size = len(term.basis or ())
        used = share_used(problem, fit, term)
        chances = _chances(slopes, variances * fit.dispersion, size)
        is_full = used > MOST_USED or (used > MUCH_USED and (is_cheap or chances[0] < DOUBTFUL))
        doublings.append(max([int(is_full), *(k + 1 for k, chance in enumerate(chances) if chance < UNLIKELY)]))
    return doublings


def share_used(problem: Problem, fit: Smoothed, term: Term) -> float:
    """Degrees of freedom per basis, in the group with the most."""
    return float(fit.edf[problem.design.slots[term]].reshape(-1, len(term.basis or ())).mean(axis=1).max())


def _chances(slopes: AnyArray, variances: AnyArray, size: int) -> list[float]:
    """For each doubling of the basis: that noise would leave so much, in any group, in the waves that it adds."""
    scores = np.where(variances > 0, slopes / np.sqrt(variances), 0.0)
    power = np.square(fft.dct(scores, norm="ortho")) / np.mean(variances > 0, axis=1, keepdims=True)
    chances = []
    for doubling in range(1, DOUBLINGS + 1):
        first, last = (size << doubling) * 3 // 8, (size << doubling) * 3 // 4
        # Rows that share few values repeat their waves at every higher frequency.
        band = power[np.count_nonzero(variances, axis=1) > first, first:last]
        together = special.chdtrc(last - first, band.sum(axis=1).max(initial=0))
        alone = special.chdtrc(1, band.max(initial=0)) * (last - first)
        chances.append(float(min(together, alone)) * len(power))
    return chances


def _residuals(block: Block, coef: Vector, terms: Sequence[Term]) -> list[AnyArray]:
    """The loss's slopes and their variances, summed by group and by even stretches of the centres' scale."""
    if block.family.several_scores:
        slope = block.several.slopes(block.scores(coef), block.y)[1].sum(axis=1)
        variance = slope**2
    else:
        _, slope, variance = block.derivatives(coef)
    by_row, sums = np.array([block.weight * slope, block.weight * variance]), []
    for term in terms:
        assert isinstance(term.basis, Basis)
        size, n_groups = STRETCHES_PER_BASIS * len(term.basis), term.size // len(term.basis)
        part = None if block.is_bulky else block.parts[block.design.curved.index(term) - len(block.design.curved)]
        x = part.bins.nodes[0] if isinstance(part, BinnedPart) else block.features(term)[0]
        stretch = np.interp(x, term.basis.centers, np.linspace(0, size - 1e-3, len(term.basis))).astype(np.intp)
        stretch = stretch[part.nodes] if isinstance(part, BinnedPart) else stretch
        stretch += size * block.cells(term) if term.categories else 0
        sums.append(np.reshape([np.bincount(stretch, each, size * n_groups) for each in by_row], (2, n_groups, size)))
    return sums
