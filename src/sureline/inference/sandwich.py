"""The working model of a robust or clustered sandwich, and its meat.

A sandwich is T M T', where T T' is the inverse of the information. The *meat* M would be the identity if the model
held. Where levels were eliminated, T's columns for the other terms are its `loadings`; otherwise those are all of T.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any, Literal

import numpy as np
from scipy import sparse

from sureline.arrays import AnyArray, Matrix, Vector
from sureline.design.block import Block
from sureline.design.jacobians import flat_gram, score_covariances
from sureline.design.parts import CodedPart
from sureline.design.terms import Term
from sureline.families.links import Derivatives
from sureline.inference.clusters import ClusterTotals
from sureline.inference.corrections import TINY
from sureline.linalg.factor import Factor, eliminate
from sureline.linalg.gram import Gram
from sureline.linalg.root import BlockedRoot, Root, of_eigenvalues, placed, semidefinite_root
from sureline.linalg.sparse import sparse_matrix
from sureline.solvers.factorise import row_triangle
from sureline.solvers.likelihood import curvatures
from sureline.solvers.memory import Continued
from sureline.table.rows import Rows

QR_FROM_INFLATION = 1e7  # where a Gram matrix would leave under nine digits

Spread = Literal["even", "weights", "sizes"]


def level_variances(factor: Factor) -> Vector:
    """By slot, the variance that the model gives each eliminated level's own mean, at a dispersion of 1."""
    pivots = factor.pivots[0]
    return np.asarray(placed(pivots.inverses[:, 0, 0] ** 2, pivots.slots[:, 0], factor.n_slots))


@dataclass(frozen=True)
class WorkingModel:
    """The variances for which the small-sample correction is exact: independent rows, each with its *spread* times the
    family's. A sampling weight multiplies its row's variance, and extra spread grows with a count's size.
    """

    coef: Vector
    weights_count: bool
    spread: Spread
    dispersion: float = 1.0
    root: Root = None  # of the inverse information, for rows' own scores
    loadings: Any = None  # that root written out, or with many levels only its columns for the other terms
    level_variances: Vector | None = None  # by slot, of levels that the loadings leave out
    apart: tuple[Term, ...] = ()  # the terms whose levels are each corrected by themselves
    expected: bool = True  # whether the loadings come from the expected information, or from the observed

    def on(self, block: Block) -> "WorkingRows":
        return WorkingRows(self, block)


@dataclass(frozen=True)
class WorkingRows:
    """A block under a working model. Whatever a pass asks of it, the family's derivatives are taken once."""

    model: WorkingModel
    block: Block

    @cached_property
    def _derivatives(self) -> Derivatives:
        return self.block.derivatives(self.model.coef)

    @cached_property
    def information(self) -> AnyArray:
        """A row with several scores has a matrix."""
        if self.block.family.several_scores:
            return curvatures(self.block, coef=self.model.coef, expected=self.model.expected)
        return self.block.weight if self.block.family.is_quadratic else self.block.weight * self._derivatives[2]

    @cached_property
    def copies(self) -> Vector:
        """How many rows each counts as."""
        return np.maximum(self.block.copies, TINY) if self.model.weights_count else np.ones(len(self.block))

    @cached_property
    def spreads(self) -> Vector:
        """A size is a row's trials, or its expected count."""
        if self.model.spread != "sizes":
            return self.block.copies if self.model.spread == "weights" else np.ones(len(self.block))
        return self.block.trials if self.block.family.kind.trials_role else self.information / self.copies

    @cached_property
    def leverages(self) -> Vector:
        """Of all a row's copies together."""
        if not self.block.family.several_scores:
            return self.information * self.block.squared_lengths(self.model.loadings)
        covariances = np.concatenate(list(score_covariances(self.block, self.model.loadings)))
        return np.asarray(np.einsum("ijk,ijk->i", self.information, covariances))

    @cached_property
    def levels(self) -> list[CodedPart]:
        """For each term `apart`, in each class's copy: a part whose values are the rows' information in their level."""
        block, layout, information = self.block, self.block.layout, self.information
        parts = [part for term, part in zip(block.design.coded, block.coded, strict=True) if term in self.model.apart]
        if information.ndim == 3:
            information = information.sum(axis=(1, 2)) if layout.parallel else information.diagonal(axis1=1, axis2=2).T
        return [
            CodedPart(slice(at + part.slots.start, at + part.slots.stop), part.codes, own)
            for at, own in zip(count(0, layout.n_slots), np.atleast_2d(information))
            for part in parts
        ]

    def level_leverages(self, part: CodedPart) -> Vector:
        """What each row has besides, as its share of its level in one of the `levels`."""
        assert self.model.level_variances is not None
        return part.matvec(self.model.level_variances)

    @cached_property
    def squared_scores(self) -> list[Vector]:
        """HC3's, over the square of 1 - leverage. With uneven spreads also HC2's, over its first power.

        A row that counts as several has the leverage of one. A row that is fitted exactly, as a level's only one is,
        cannot show its own variance. It gets the model's.
        """
        model, block = self.model, self.block
        whole = (
            self.leverages if model.level_variances is None else self.information * block.squared_lengths(model.root)
        )
        free = 1 - whole / self.copies
        hc2 = (block.weight * self._derivatives[1]) ** 2 / self.copies / free
        found, is_exact = [hc2 / free] if model.spread == "even" else [hc2 / free, hc2], ~(free > 1e-10)
        for each in found:
            each[is_exact] = model.dispersion * self.information[is_exact]
        return found

    def grams(self) -> list[Gram]:
        """Meats by slot. With several scores a row has no one leverage, and the meat is HC0's."""
        block = self.block
        if not block.family.several_scores:
            return [block.gram(each) for each in self.squared_scores]
        slopes = block.several.slopes(block.scores(self.model.coef), block.y)[1].T
        pairs = ((a, b, slopes[a] * slopes[b]) for a in range(len(slopes)) for b in range(a + 1))
        return [flat_gram(block, pairs, block.weight**2 / self.copies)]


@dataclass(frozen=True)
class Meat:
    """The other terms' meat is rest + crossed crossed'. Only the second part goes with the levels' own errors."""

    rest: Matrix
    own: Any = None  # sparse, slots x sources of error
    crossed: Matrix | None = None  # coordinates x the first of those sources

    @property
    def shared(self) -> Matrix:
        return self.rest if self.crossed is None else self.rest + self.crossed @ self.crossed.T

    @property
    def of_levels(self) -> Vector:
        """By slot, the variance of each level's own mean."""
        return np.asarray(self.own.power(2).sum(axis=1))

    def plus(self, rest: Matrix) -> "Meat":
        return replace(self, rest=self.rest + rest)

    def at_least_the_models(self, factor: Factor) -> "Meat":
        """Raised in each direction where it is below the identity, and for each level."""
        values, vectors = np.linalg.eigh(self.shared)
        raised = self.plus(vectors * np.maximum(1 - values, 0) @ vectors.T)
        if self.own is None:
            return raised
        lacking = np.maximum(level_variances(factor) - self.of_levels, 0)
        return replace(raised, own=sparse.hstack([self.own, sparse.diags_array(np.sqrt(lacking))], format="csr"))

    def root(self, factor: Factor, loadings: Matrix) -> Root:
        """Of the sandwich, with a row for each free slot."""
        shared = semidefinite_root(self.rest)
        if self.own is None:
            return loadings[factor.free] @ shared
        own = sparse.hstack([sparse.csr_array((factor.n_slots, len(shared))), self.own], format="csr")
        shared = shared if self.crossed is None else np.hstack([shared, self.crossed])
        return BlockedRoot(own, loadings, shared)[factor.free]


def _each_level_apart(factor: Factor, spreads: Vector) -> Any:
    """Each free level has an error of its own, of this size."""
    pivots = factor.pivots[0]
    shape = factor.n_slots, len(pivots.levels)
    return sparse_matrix(spreads[pivots.levels], pivots.slots[pivots.levels, 0], np.arange(shape[1]), shape)


def robust_meat(
    rows: Rows[Block], model: WorkingModel, factor: Factor, loadings: Matrix | None, gram: Gram, kind: int
) -> Meat:
    """From the total of the rows' `grams` of this `kind`. Without `loadings`, any levels are written out."""
    meat, complement = eliminate(gram, factor.free)
    root = factor.rest.root if loadings is None else loadings[factor.gram.rest_slots]
    if factor.inflation > QR_FROM_INFLATION and not isinstance(rows, Continued):
        triangle = row_triangle(rows, factor.rest.free, lambda block: model.on(block).squared_scores[kind], meat)
        half = triangle @ root[factor.rest.free]
        rest = half.T @ half
    else:
        rest = root.T @ complement @ root
    if not factor.pivots:
        return Meat(rest)
    fitted, own = factor.pivots[0], meat.pivots[0]
    crossed = ((own.means @ root - fitted.means @ root) * own.triangles[:, 0])[fitted.levels]
    if loadings is not None:
        return Meat(rest, _each_level_apart(factor, (own.triangles * fitted.inverses**2)[:, 0, 0]), crossed.T)
    of_levels = np.hstack([crossed, np.diag((own.triangles * fitted.inverses)[fitted.levels, 0, 0])])
    return Meat(np.pad(rest, (0, len(crossed))) + of_levels.T @ of_levels)


def cluster_meat(sums: ClusterTotals, factor: Factor, loadings: Matrix, times: float) -> Meat:
    """From the scores summed by cluster, where eliminated levels have errors of their own."""
    of_dense, of_coded = np.split(loadings[sums.places], [sums.dense.shape[1]])
    crossed = (sums.dense @ of_dense + sums.coded @ of_coded).T * np.sqrt(times * sums.usual)
    return Meat(np.zeros((loadings.shape[1],) * 2), _own_errors(sums, factor, times), crossed)


def _own_errors(sums: ClusterTotals, factor: Factor, times: float) -> Any:
    """Slots x clusters: each cluster's share in the error of each eliminated level's own mean."""
    cells = sums.coded.tocoo()
    slots = sums.places[sums.dense.shape[1] :][cells.col]
    shares = cells.data * np.sqrt(times * sums.usual) * level_variances(factor)[slots]
    own = sparse_matrix(shares, slots, cells.row, (factor.n_slots, len(sums.keys)))
    own.eliminate_zeros()
    return own


def with_two_way_levels(
    shared: Matrix, ways: Sequence[Meat], cells: ClusterTotals, factor: Factor, times: float
) -> Meat:
    """A difference has no root in blocks. So the sum of the `ways` gives the correlations, and is scaled to the other
    terms' `shared` meat, and to each level's two-way variance. That is never taken as less than either way's.
    """
    each = np.array([way.of_levels for way in ways])
    variances = np.maximum(each.sum(axis=0) - _own_errors(cells, factor, times).power(2).sum(axis=1), each.max(axis=0))
    scales = sparse.diags_array(np.sqrt(variances / np.maximum(each.sum(axis=0), TINY)))
    own = scales @ sparse.hstack([way.own for way in ways], format="csr")
    return Meat(np.zeros_like(shared), own, _nearest_root(shared, np.hstack([np.asarray(way.crossed) for way in ways])))


def absorbed_meat(rest: Matrix, factor: Factor, dispersion: float) -> Meat:
    """A level within one cluster has no spread among clusters, so each absorbed level's own error is the model's."""
    return Meat(rest, _each_level_apart(factor, factor.pivots[0].inverses[:, 0, 0] * np.sqrt(dispersion)))


def two_way_meat(ways: Sequence[Matrix], both: Matrix, spans: Sequence[Matrix]) -> Matrix:
    """Where the difference leaves the last span no variance, the larger way stands alone (MacKinnon et al. 2024)."""
    meat = ways[0] + ways[1] - both
    if spans and np.linalg.eigvalsh(spans[-1] @ meat @ spans[-1].T).max() <= 0:
        return max(ways, key=lambda each: np.trace(spans[-1] @ each @ spans[-1].T))
    return semidefinite(meat, spans)


def semidefinite(meat: Matrix, spans: Sequence[Matrix]) -> Matrix:
    """With its negative eigenvalues raised to zero. The `spans` have orthonormal rows, each within the one before.

    Many levels bring many negative ones, and raising those would add to the variance of every other term. So each span
    then gets the covariance that it would have alone, and keeps its correlations with the rest.
    """
    root = semidefinite_root(meat)
    for span in (each for each in spans if len(each) < len(meat)):
        root += span.T @ (_nearest_root(span @ meat @ span.T, span @ root) - span @ root)
    return root @ root.T


def _nearest_root(symmetric: Matrix, like: Matrix) -> Matrix:
    """A root of the matrix, less its negative eigenvalues, whose columns keep the polar factor of those of `like`."""
    left, _sizes, right = np.linalg.svd(like, full_matrices=False)
    return np.asarray(of_eigenvalues(symmetric, lambda values: np.sqrt(values.clip(0))) @ left @ right)
