"""The covariances of random effects, and the mixed-model equations that they give.

As in Bates, Maechler, Bolker and Walker (2015, J. Statistical Software 67), a level's effects are b = Lambda u, where
the *spherical* u have unit precision. Here Lambda = W A: W standardises the effects, and A is symmetric with the
parameters theta as its entries. They need no bounds, since a variance of zero or a correlation of one is only an
eigenvalue of A that passes through zero.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.linalg.factor import Factor, cholesky
from sureline.linalg.gram import Gram
from sureline.linalg.root import diagonal_of, of_eigenvalues
from sureline.linalg.sparse import AnyMatrix, Sum, is_dense, level_times, sparse_matrix
from sureline.solvers.penalty import Precision
from sureline.solvers.solution import NotConvergedError

# Variances, as shares of the sampling variance of a typical level's own mean. The derivatives need A to have an
# inverse, so below the first the criterion is continued by its slope. Below the second, a variance is zero.
FLOOR, NEGLIGIBLE = 1e-8, 1e-5
BULKY_WIDTH = 2000
FEW_LEVELS = 1000  # with more, the average information is as good as the observed


@dataclass(frozen=True)
class Component:
    """One grouping's covariance."""

    span: slice  # of its slots
    standard: Matrix  # W
    basis: AnyArray  # the symmetric matrix that each parameter multiplies
    weight: float  # of a typical level's rows
    theta: Vector

    @classmethod
    def of(cls, span: slice, is_correlated: AnyArray, squares: Matrix) -> "Component":
        """`squares` is the mean of the levels' own blocks, where they are correlated. It starts from A = I."""
        k = len(squares)
        weight, (rows, columns) = float(squares.trace() / k), np.nonzero(np.tril(is_correlated))
        basis = np.zeros((len(rows), k, k))
        basis[range(len(rows)), rows, columns] = basis[range(len(rows)), columns, rows] = 1
        standard = np.linalg.inv(np.linalg.cholesky(squares / weight)).T
        return cls(span, standard, basis, weight, 1.0 * (rows == columns))

    @property
    def n_levels(self) -> int:
        return int(self.span.stop - self.span.start) // len(self.standard)

    @cached_property
    def exact(self) -> Matrix:
        """A."""
        return np.asarray(self.basis.T @ self.theta)

    @cached_property
    def _eigen(self) -> tuple[Vector, Matrix]:
        values, vectors = np.linalg.eigh(self.exact)
        return np.abs(values), vectors

    @cached_property
    def root(self) -> Matrix:
        """|A|, with its eigenvalues raised to the floor."""
        values, vectors = self._eigen
        return np.asarray(vectors * np.maximum(values, (FLOOR / self.weight) ** 0.5) @ vectors.T)

    @cached_property
    def inverse(self) -> Matrix:
        return np.asarray(np.linalg.inv(self.root), dtype=np.float64)

    @cached_property
    def factor(self) -> Matrix:
        """Lambda."""
        return self.standard @ self.root

    @cached_property
    def reported(self) -> Matrix:
        """Lambda, with what is negligible made exactly zero."""
        values, vectors = self._eigen
        return np.asarray(self.standard @ (vectors * (values * (values**2 * self.weight > NEGLIGIBLE))) @ vectors.T)

    @cached_property
    def directions(self) -> AnyArray:
        """For each parameter, the derivative of the covariance of u."""
        half = self.basis @ self.exact
        return np.asarray(self.inverse @ (half + half.mT) @ self.inverse)

    def own(self, by_slot: AnyArray) -> Matrix:
        """A row for each effect, of all its levels."""
        return by_slot[self.span].reshape(len(self.standard), -1)

    def inflated(self, gram: Gram) -> "Component":
        """With each variance at its column's variance inflation factor, which is 1 where the effects are correlated."""
        squares = self.standard.T @ self.blocks(gram).mean(axis=0) @ self.standard / self.weight
        sizes = np.sqrt(np.linalg.pinv(squares, 1e-12, hermitian=True).diagonal())
        return replace(self, theta=self.basis.diagonal(axis1=1, axis2=2) @ sizes)

    def blocks(self, gram: Gram) -> AnyArray:
        return own_blocks(gram, self.span, len(self.standard))

    def scaled(self, edf: Matrix, squares: Matrix) -> "Component":
        """MacKay's (1992) fixed point: the effects' squares over their effective degrees of freedom."""
        mask = self.basis.any(axis=0)
        half = of_eigenvalues(edf * mask, lambda values: np.maximum(values, 1e-300) ** -0.5)
        ratio = of_eigenvalues(half @ (squares * mask) @ half, lambda values: values.clip(0.02, 1e4))
        root = of_eigenvalues(self.root @ ratio @ self.root, lambda values: np.abs(values) ** 0.5)
        return replace(self, theta=(self.basis * root).sum(axis=(1, 2)) / self.basis.sum(axis=(1, 2)))


def own_blocks(gram: Gram, span: slice, k: int) -> AnyArray:
    """Levels x k x k, of the grouping with these slots."""
    for blocks in gram.groupings:
        if blocks.slots[0, 0] == span.start:
            return blocks.own
    slots = np.arange(span.start, span.stop).reshape(k, -1).T
    rows, columns = np.maximum(slots[:, :, None], slots[:, None]), np.minimum(slots[:, :, None], slots[:, None])
    return np.asarray(gram.held[rows.ravel(), columns.ravel()]).reshape(rows.shape)


@dataclass(frozen=True)
class Variances:
    components: Sequence[Component]  # in the order of their slots

    @cached_property
    def theta(self) -> Vector:
        return np.concatenate([each.theta for each in self.components])

    def at(self, theta: Vector) -> "Variances":
        ends = zip(self.components, accumulate(len(each.theta) for each in self.components), strict=True)
        return Variances([replace(each, theta=theta[end - len(each.theta) : end]) for each, end in ends])

    @property
    def slots(self) -> slice:
        return slice(self.components[0].span.start, self.components[-1].span.stop)

    @property
    def has_few_levels(self) -> AnyArray:
        """By parameter."""
        return np.concatenate([np.full(len(each.theta), each.n_levels < FEW_LEVELS) for each in self.components])

    @cached_property
    def to_effects(self) -> "LevelMap":
        """From u to b."""
        return LevelMap([(each.span, each.factor) for each in self.components])

    @cached_property
    def reported(self) -> "LevelMap":
        return LevelMap([(each.span, each.reported) for each in self.components])

    def moves(self, by_slot: Vector) -> Matrix:
        """Parameters x slots: each of the `directions` times a vector."""
        moves, done = np.zeros((len(self.theta), len(by_slot))), 0
        for each in self.components:
            own = (each.directions @ each.own(by_slot)).reshape(len(each.theta), -1)
            moves[done : (done := done + len(own)), each.span] = own
        return moves

    def forms(self, by_slot: Matrix) -> AnyArray:
        """For each of the `directions` D, the matrix by_slot' D by_slot."""
        found = []
        for each in self.components:
            own = by_slot[each.span].reshape(len(each.standard), each.n_levels, -1)
            found.append(np.tensordot(each.directions, own.mT[:, None] @ own))
        return np.concatenate(found)


@dataclass(frozen=True)
class LevelMap:
    """A block-diagonal matrix. It multiplies each level's effects by its grouping's matrix, and leaves other slots."""

    matrices: Sequence[tuple[slice, Matrix]]

    @property
    def T(self) -> "LevelMap":
        return LevelMap([(span, matrix.T) for span, matrix in self.matrices])

    def __matmul__(self, by_slot: AnyArray) -> AnyArray:
        """`by_slot` may stop short of the eliminated levels."""
        product = by_slot.copy()
        for span, matrix in self.matrices:
            if by_slot[span].size:
                product[span] = (matrix @ by_slot[span].reshape(len(matrix), -1)).reshape(product[span].shape)
        return product

    def around(self, gram: Gram) -> Gram:
        """self @ gram @ self.T."""
        eliminated, groupings = [matrix for _, matrix in self.matrices[-len(gram.groupings) :]], []
        for k, blocks in enumerate(gram.groupings):
            *outer, own = eliminated[: len(eliminated) - k]
            local = blocks.local.reshape(len(blocks.slots), -1)  # times a Kronecker product, which np.kron makes slowly
            local = local @ np.einsum("ab,cd->bdac", own, diagonal_of(*outer, own)).reshape(-1, local.shape[1])
            crossed = level_times(own, self._after(blocks.crossed))
            groupings.append(blocks.with_parts(crossed, local.reshape(blocks.local.shape)))
        return Gram(self._after(self._after(gram.symmetric).T), tuple(groupings))

    def _after(self, table: AnyMatrix) -> AnyMatrix:
        """table @ self.T, where its columns are the rest."""
        if (n_fixed := self.matrices[0][0].start) == (width := table.shape[1]):
            return table
        if is_dense(table):
            return (self @ table.T).T
        entries = [(np.ones(n_fixed), *np.diag_indices(n_fixed))]
        for span, matrix in (each for each in self.matrices if each[0].start < width):
            slots = np.r_[span].reshape(len(matrix), -1)
            entries += [(np.full(slots.shape[1], matrix[a, b]), slots[b], slots[a]) for a, b in np.argwhere(matrix)]
        values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        return (table @ sparse_matrix(values, rows, columns, (width, width))).tocsr()


@dataclass(frozen=True)
class MixedEquations:
    """Henderson's mixed-model equations in spherical form: Lambda' Z'WZ Lambda + I, beside the fixed terms."""

    variances: Variances
    gram: Gram  # Z'WZ
    fixed: Indices  # the free slots of the fixed terms
    penalty: Precision  # on those
    needs_crosses: bool = False  # the inverse's other entries that some row has, as leverages do

    @cached_property
    def factor(self) -> Factor:
        """The fixed terms are eliminated last, so that its leading rows are the factor of the `levels` alone."""
        gram, random = self.variances.to_effects.T.around(self.gram), np.r_[self.variances.slots]
        if len(crossed := random[random < gram.width]):
            gram += Gram(Sum((gram.width,) * 2, pieces=((crossed * (gram.width + 1), np.ones(len(crossed))),)))
        gram = self.penalty.added_to(gram.plus_blocks(*(np.eye(each.slots.shape[1]) for each in gram.groupings)))
        if (factor := cholesky(gram, np.concatenate([random, self.fixed]))) is None:
            raise NotConvergedError
        return factor

    @cached_property
    def levels(self) -> Factor:
        """Given the fixed terms."""
        p = len(self.fixed)
        return replace(self.factor, triangle=self.factor.triangle[:-p, :-p], free=self.factor.free[:-p])

    @cached_property
    def loadings(self) -> Matrix:
        """Slots x fixed terms. The inverse matrix is that of the `levels`, plus loadings @ loadings.T."""
        rest, p = self.factor.rest, len(self.fixed)
        return self.factor.profiled(rest.on_all_slots(rest.inverse[:, -p:]))

    def release(self) -> None:
        """Free any large dense matrices. They are found again if they are needed."""
        for name in ("factor", "levels", "inverse") if self.gram.width > BULKY_WIDTH else ():
            vars(self).pop(name, None)

    def solve(self, by_slot: Vector) -> Vector:
        return np.asarray(self.levels.solve(by_slot) + self.loadings @ (by_slot @ self.loadings))

    @cached_property
    def inverse(self) -> Gram:
        """Of the `levels`, in the rest and in the levels' own blocks."""
        return self.levels.selected_inverse(crosses=self.needs_crosses)

    @cached_property
    def edf(self) -> list[Matrix]:
        """For each grouping, the sum over its levels of I less their covariance, given the fixed terms."""
        components = self.variances.components
        return [np.einsum("lab->ab", np.eye(len(each.standard)) - each.blocks(self.inverse)) for each in components]

    @cached_property
    def restricted_edf(self) -> list[Matrix]:
        """The same, with the fixed terms unknown."""
        shared = (each.own(self.loadings) for each in self.variances.components)
        return [edf - own @ own.T for edf, own in zip(self.edf, shared, strict=True)]

    def average_information(self, moves: Matrix) -> Matrix:
        """`moves` are those of u, at a dispersion of 1."""
        explained = np.vstack([self.levels.whiten(moves.T), self.loadings.T @ moves.T])
        return np.asarray((moves @ moves.T - explained.T @ explained) / 2)


@dataclass(frozen=True)
class Slopes:
    """A criterion's derivatives by the covariances.

    Each grouping's *shortfall* is twice the derivative by the covariance of u: its edf, less its squares.
    """

    variances: Variances
    shortfalls: Sequence[Matrix]

    @cached_property
    def _by_square(self) -> list[tuple[Component, Matrix]]:
        """Each component, with the derivative by A^2."""
        pairs = zip(self.variances.components, self.shortfalls, strict=True)
        return [(each, each.inverse @ own @ each.inverse / 2 * each.basis.any(axis=0)) for each, own in pairs]

    @property
    def below_floor(self) -> float:
        return float(sum(np.vdot(slope, c.exact @ c.exact - c.root @ c.root) for c, slope in self._by_square))

    @property
    def gradient(self) -> Vector:
        return np.concatenate([2 * (c.basis * (slope @ c.exact)).sum(axis=(1, 2)) for c, slope in self._by_square])

    def bending(self, convex: bool) -> Matrix:
        """What the square in A^2 adds to the Hessian. If `convex`, it is made positive."""
        found = []
        for each, slope in self._by_square:
            turned = each.basis @ (of_eigenvalues(slope, np.abs) if convex else slope)
            found.append(2 * turned.reshape(len(turned), -1) @ each.basis.reshape(len(turned), -1).T)
        return diagonal_of(*found)
