"""What a fit's rows leave behind, so that it can go on without them: their loss, as a quadratic about the estimate."""

from dataclasses import dataclass, replace

from sureline.arrays import Matrix, Vector
from sureline.design.parts import gram_with_levels
from sureline.linalg.gram import Gram
from sureline.linalg.sparse import AnyMatrix, compressed, dense, is_dense, side_by_side


@dataclass(frozen=True)
class Curvature:
    """Z'WZ over every slot. New rows can give a coefficient to one that had none."""

    upper: AnyMatrix  # only its upper triangle is read, and saved
    of_levels: AnyMatrix = None  # a column for each eliminated level: its sums of the other slots, and its weight
    triangle: Matrix | None = None  # the R factor of the rows about any levels' means, where Z'WZ loses digits

    @classmethod
    def of(cls, gram: Gram, triangle: Matrix | None = None) -> "Curvature":
        of_levels = [side_by_side([blocks.crossed, blocks.local[:, 0]]).T for blocks in gram.groupings]
        return cls(gram.symmetric, of_levels[0] if of_levels else None, triangle)

    def times(self, factor: float) -> "Curvature":
        return Curvature.of(self.gram * factor, None if self.triangle is None else self.triangle * factor**0.5)

    @property
    def gram(self) -> Gram:
        if self.of_levels is None:
            return Gram(self.upper.T)
        lower, sums = (each.T if is_dense(each) else compressed(each.T) for each in (self.upper, self.of_levels))
        return gram_with_levels(lower, sums[:, :-1], dense(sums[:, -1:]))


@dataclass(frozen=True)
class Memory:
    """On the solver's scale. No penalty is in it."""

    hessian: Curvature
    loss: float
    pearson: float = 0.0
    constant: float = 0.0  # of the log-likelihood
    has_dispersion: bool = True
    information: Curvature | None = None  # the expected Hessian, where that is another
    gradient: Vector | None = None  # which only a penalty keeps from zero
    plain: Curvature | None = None  # under the rows' own weights, which set a penalty's scales
    error: float = 0.0  # what earlier updates may have cost, in standard errors
    by_shape: Vector | None = None  # a negative binomial's `shape_slopes`
    meat: Curvature | None = None  # of the robust errors that overdispersed counts of uneven size get

    def times(self, factor: float) -> "Memory":
        """As if every weight were multiplied by `factor`. Least squares has another kind of `constant`."""
        return replace(
            self,
            hessian=self.hessian.times(factor),
            loss=self.loss * factor,
            pearson=self.pearson * factor,
            constant=self.constant * factor,
            information=self.information and self.information.times(factor),
            gradient=None if self.gradient is None else self.gradient * factor,
            meat=self.meat and self.meat.times(factor**2),
            plain=self.plain and self.plain.times(factor),
            by_shape=None if self.by_shape is None else self.by_shape * factor,
        )
