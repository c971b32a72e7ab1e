"""A model with random effects; and that of its population, whose mean is averaged over their distribution.

In a linear model that leaves the fixed terms. Otherwise the mean also depends on the effects' covariances, so those
become coefficients, and the delta method allows for their uncertainty too.
"""

import math
from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import special

from sureline.arrays import AnyArray, Matrix, Vector
from sureline.design.block import Block
from sureline.families.links import BinaryLink, Link
from sureline.inference.corrections import Satterthwaite
from sureline.inference.uncertainty import Uncertainty
from sureline.model.mean import Mean
from sureline.model.model import Model
from sureline.model.random import RandomEffects, Spread
from sureline.names import name_key

ROWS_AT_ONCE, WIDEST = 2048, 64


def averaged(link: Link, scores: Vector, variances: Vector) -> Matrix:
    """The score of the mean, where each score has normal noise; and its derivatives by the score and the variance.

    The trapezoid rule converges geometrically here, even for a wide spread (Trefethen and Weideman 2014).
    """
    if not isinstance(link, BinaryLink):  # the logarithm of a lognormal mean
        return np.array([scores + variances / 2, np.ones(len(scores)), np.full(len(scores), 0.5)])
    sd, found = np.sqrt(variances).clip(1e-5), np.empty((3, len(scores)))
    shrink = np.maximum(sd / WIDEST, 1)  # beside so wide a spread the link is a step, and only score / sd matters
    scores, sd = scores / shrink, sd / shrink
    step = 0.5 ** (1 + math.ceil(math.log2(sd[np.isfinite(sd)].max(initial=1))))
    nodes = np.arange(-8, 8 + step, step)
    weights = special.softmax(-(nodes**2) / 2)
    for rows in (slice(k, k + ROWS_AT_ONCE) for k in range(0, len(scores), ROWS_AT_ONCE)):
        moved = scores[rows, None] + sd[rows, None] * nodes
        slopes = link.slope(moved)
        found[:, rows] = link.inverse(moved) @ weights, slopes @ weights, slopes @ (weights * nodes) / (2 * sd[rows])
    found[0] = link.quantile(found[0].clip(1e-300, 1 - 1e-15))
    found[1:] /= link.slope(found[0]) * np.array([shrink, shrink**2])
    return found


@dataclass(frozen=True)
class AveragedRows(Block):
    """The Jacobian of the averaged scores at `coef`, in which each grouping's slots hold its covariance."""

    __: KW_ONLY
    coef: Vector

    @cached_property
    def _fixed(self) -> Block:
        return Block(replace(self.design, random=()), self.outcome, self.batch)

    @cached_property
    def _products(self) -> Matrix:
        """Those slots x rows: what multiplies each in the variance of a row's score."""
        effects = ([np.ones(len(self)) if x is None else x for x in self.effects(each)] for each in self.design.random)
        return np.array([a * b for own in effects for a in own for b in own])

    @cached_property
    def value_and_slopes(self) -> Matrix:
        fixed, covariances = np.split(self.coef, [self.design.n_narrow])
        return averaged(self.family.link, self._fixed.scores(fixed), np.maximum(covariances @ self._products, 0))

    def matvec(self, coef: AnyArray) -> AnyArray:
        fixed, covariances = np.split(coef, [self.design.n_narrow])
        by_score, by_variance = self.value_and_slopes[1:]
        return np.asarray(self._fixed.matvec(fixed).T * by_score + covariances.T @ self._products * by_variance).T

    def rmatvec(self, by_row: AnyArray) -> AnyArray:
        by_score, by_variance = ((by_row.T * each).T for each in self.value_and_slopes[1:])
        return np.concatenate([self._fixed.rmatvec(by_score), self._products @ by_variance])


class AveragedMean(Mean):
    is_linear = False

    def value(self, rows: Block, coef: Vector) -> AnyArray:
        return np.array(self.jacobian(rows, coef).value_and_slopes[0])

    def jacobian(self, rows: Block, coef: Vector) -> AveragedRows:
        return AveragedRows(rows.design, rows.outcome, rows.batch, coef=coef)


@dataclass(frozen=True, kw_only=True)
class MixedModel(Model):
    random: RandomEffects = field(compare=False)

    @cached_property
    def spreads(self) -> list[Spread]:
        if self.uncertainty is None:
            return []
        return self.random.spreads(self.design, self.coef, self.uncertainty.root.shape[1], self.outcome.scale)

    @property
    def icc(self) -> dict[str, float] | None:
        if not self.spreads or any(each.grouping.names != ["intercept"] for each in self.spreads):
            return None
        within = self.findings.goodness.residual_sd or self.random.latent_sd
        total = np.hypot.reduce([within, *(each.sd[0] for each in self.spreads)])
        return {each.grouping.name: float(each.sd[0] / total) ** 2 for each in self.spreads}

    def variances(self, jacobian: Block, root: Matrix) -> Vector:
        return self.random.variances(jacobian, root)

    def unseen_variances(self, block: Block) -> Vector:
        return self.random.unseen_variances(block)

    def given(self, names: Collection[str] = ()) -> Model:
        groups = self.design.only_groups.intersection(self.design.categories)
        lacking = {name for name in groups if name_key(name) not in map(name_key, names)}
        columns = tuple(each for each in self.design.columns if each.kind != "category" or each.name not in lacking)
        return replace(self, design=replace(self.design, columns=columns)) if lacking else self

    def population(self) -> Model:
        random, uncertainty = self.random, self.uncertainty
        assert uncertainty is not None
        # With k effects, k levels that no row has give a grouping the k x k slots of its covariance.
        groupings = tuple(replace(each, cells=np.arange(-len(each.names), 0) - 1) for each in self.design.random)
        design = replace(self.given().design, random=groupings)
        coef = np.concatenate([self.coef[: design.n_narrow], *((root @ root.T).ravel() for root in random.roots)])
        slots, root = uncertainty.slots, uncertainty.root
        if (errors := random.covariance_errors) is not None:
            slots = np.r_[slots, design.n_narrow : design.n_slots]
            root = np.vstack([np.pad(root, ((0, 0), (0, errors.shape[1] - root.shape[1]))), errors])
        corrections = (replace(c, n_slots=len(coef)) for c in uncertainty.corrections if isinstance(c, Satterthwaite))
        random = replace(random, shared=np.zeros((root.shape[1], design.n_slots - design.n_narrow)), own=())
        uncertainty = Uncertainty(slots, root, len(coef), uncertainty.df, tuple(corrections))
        return Population.of(self, design=design, coef=coef, uncertainty=uncertainty, random=random)


class Population(MixedModel):
    """It knows no level, and needs no column that only groups the rows. It is never saved."""

    @cached_property
    def mean(self) -> Mean:
        return Mean() if self.family.is_quadratic else AveragedMean()

    def population(self) -> Model:
        return self
