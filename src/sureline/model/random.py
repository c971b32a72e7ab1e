"""A model's random effects: their spreads, and what is known of each level's."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from sureline.arrays import AnyArray, Matrix, Vector
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.design.terms import Grouping
from sureline.design.units import to_user_units
from sureline.linalg.root import diagonal_of, placed


@dataclass(frozen=True)
class Spread:
    """One grouping's effects, in the user's units."""

    grouping: Grouping
    root: Matrix  # of their covariance
    estimates: Matrix  # effects x levels
    errors: Matrix  # the same shape: their standard deviations, given the fixed coefficients

    @property
    def sd(self) -> Vector:
        return np.asarray(np.hypot.reduce(self.root, axis=1, initial=0))

    @property
    def rank(self) -> int:
        """Less than the number of effects where a variance is zero, or a correlation is one."""
        return int(np.linalg.matrix_rank(self.root / self.sd.clip(1e-300)[:, None], 1e-10))

    def correlations(self) -> Iterator[tuple[str, str, float | None]]:
        """Those that are estimated. One is None where either spread is zero."""
        names, units = self.grouping.names, self.root / self.sd.clip(1e-300)[:, None]
        for a, b in combinations(range(len(names)), 2):
            if self.grouping.is_correlated[a, b]:
                value = float(np.clip(units[a] @ units[b], -1, 1))
                yield names[a], names[b], value if self.sd[[a, b]].all() else None


@dataclass(frozen=True)
class RandomEffects:
    """On the solver's scale, with one item for each of `Design.random`. The levels' estimates are in `Model.coef`."""

    roots: tuple[Matrix, ...]  # of the covariance of a level's effects; singular where that is on its boundary
    # The errors of the levels' estimates have a part that they share, with a column for each of their slots. Its
    # first rows follow the columns of the fixed terms' root. The others stand for the crossed levels, or most of them.
    shared: Matrix
    # What that leaves of their covariance: a column for each level, of its effects x those of any eliminated levels
    # that enclose it, and its own.
    own: tuple[Matrix, ...]
    n_parameters: int  # variances and correlations
    latent_sd: float = 0.0  # of a generalised model: the rows' own spread, on the scale of the scores
    reml_criterion: float | None = None
    laplace: float | None = None  # the log-likelihood by Laplace's approximation, where quadrature gave the model's
    # Of a generalised model: a root of the covariance of the entries of each grouping's covariance, one below another.
    # Its first columns follow those of the fixed terms' root.
    covariance_errors: Matrix | None = None

    @cached_property
    def _own(self) -> list[AnyArray]:
        return [own.T.reshape(own.shape[1], len(root), -1) for own, root in zip(self.own, self.roots, strict=False)]

    def shared_variances(self, block: Block, root: Matrix, width: int) -> Vector:
        """From the first rows of `shared`. With the `width` of the root, it is what the fixed terms' errors give."""
        n_slots = block.design.n_slots
        shared = placed(self.shared[:width].T, np.arange(block.design.n_narrow, n_slots), n_slots)
        shared[:, : root.shape[1]] += root
        scores = (chunk.matvec(shared) for chunk in block.chunks(width))
        return np.concatenate([np.vecdot(each, each) for each in scores])

    def variances(self, block: Block, root: Matrix) -> Vector:
        """Of each row's score, with its known levels' effects. `root` is the fixed terms', by slot."""
        total = self.shared_variances(block, root, len(self.shared))
        groupings = list(zip(block.design.random, block.random, strict=True))
        for k, own in enumerate(self._own):
            parts, enclosed = groupings[k][1], groupings[k][1][0].codes
            columns = iter(own.T[::-1])
            for grouping, others in groupings[k::-1]:  # its own level, then each that encloses it
                is_within = (1 if others is parts else 2) * (others[0].codes == enclosed)
                for other, entries in zip(reversed(others), columns, strict=False):
                    total += (
                        sum(p.times(other.times(e[p.codes])) for p, e in zip(parts, entries, strict=True)) * is_within
                    )
                if grouping.parents is None:
                    break
                enclosed = grouping.parents[enclosed]
        return np.asarray(np.maximum(total, 0))

    def unseen_variances(self, block: Block) -> Vector:
        """What each row's unknown levels add to its score's variance. For rows with no levels, that of them all."""
        total = np.zeros(len(block))
        for grouping, root in zip(block.design.random, self.roots, strict=True):
            values = np.array([np.ones(len(block)) if each is None else each for each in block.effects(grouping)])
            total += np.square(root.T @ values).sum(axis=0) * (block.groups[grouping] < 0)
        return total

    def spreads(self, design: Design, coef: Vector, n_fixed: int, scale: float) -> list[Spread]:
        """From the grouping with the most levels down. `n_fixed` is the width of the fixed terms' root."""
        found = []
        for (grouping, span), root, own in zip(design.random_spans.items(), self.roots, self._own, strict=True):
            turn, k = _to_user_units(grouping), len(root)
            shared = self.shared[n_fixed:, span.start - design.n_narrow : span.stop - design.n_narrow]
            variances = np.einsum("ab,lbc,ac->al", turn, own[..., -k:], turn)
            variances += np.square(turn @ shared.reshape(-1, k, grouping.n_levels)).sum(axis=0)
            figures = turn @ root, turn @ coef[span].reshape(k, -1), np.sqrt(np.maximum(variances, 0))
            found.append(Spread(grouping, *(each * scale for each in figures)))
        return sorted(found, key=lambda each: -each.grouping.n_levels)


def _to_user_units(grouping: Grouping) -> Matrix:
    designs = [Design((), each.terms, each.intercept) for each in grouping.effects]
    return diagonal_of(*(to_user_units(d, np.eye(d.n_slots))[np.ix_(d.candidates, d.candidates)] for d in designs))
