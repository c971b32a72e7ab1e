"""Finding the rows or clusters of high leverage, which call for a small-sample correction.

A *unit* is whatever the sandwich takes as independent: a cluster, or for robust errors a row. Units of little leverage
need no correction, so a large, even table pays only for finding that it has no others.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
from scipy import sparse

from sureline.arrays import AnyArray, Indices, Mask, Matrix, Vector
from sureline.design.block import Block
from sureline.design.jacobians import score_covariances, score_roots
from sureline.design.parts import CodedPart
from sureline.inference.clusters import Clusters, ClusterSums, ClusterTotals
from sureline.inference.sandwich.correction import TINY
from sureline.solvers.likelihood import curvatures
from sureline.table.rows import Rows

LEAST_LEVERAGE = 0.01  # units below it leave every combination 100 degrees of freedom, and a bias under 1%
# A wide model gives every cluster some leverage. Only the heaviest are corrected, and all beyond a certain leverage.
MOST_CLUSTERS = 500
CERTAIN_LEVERAGE = 0.2
# Related rows make a large cluster vary more than independent ones would: by its size to a power between 0 and 1.
SIZE_POWER = 0.25
CELLS_IN_CACHE = 2**15
EXACT = 1 - 1e-8  # from this leverage a unit is fitted exactly
# A curve's information is that of its last iteration, so a cluster that it fits exactly may fall a little short.
NEARLY_EXACT = 0.995

Spread = Callable[[Block], Vector]


@dataclass(frozen=True)
class WorkingModel:
    """The variances for which the correction is exact: independent rows, each with `spread` times the family's."""

    coef: Vector
    loadings: Matrix  # a root of the inverse information, after any eliminated levels
    spread: Spread | None = None
    level_variances: Vector | None = None  # by slot, of levels that the loadings leave out
    expected: bool = True  # whether the loadings come from the expected information, or from the observed

    def spreads(self, block: Block) -> Vector:
        return np.ones(len(block)) if self.spread is None else self.spread(block)

    def leverages(self, block: Block) -> Vector:
        if block.family.several_scores:
            covariances = np.concatenate(list(score_covariances(block, self.loadings)))
            information = curvatures(block, coef=self.coef, expected=self.expected)
            return np.asarray(np.einsum("ijk,ijk->i", information, covariances))
        weight = block.weight if block.family.is_quadratic else curvatures(block, coef=self.coef)
        return np.asarray(self._squared_lengths(block) * weight)

    def _squared_lengths(self, block: Block) -> Vector:
        width = max(self.loadings.shape[1], 1)
        if block.uses_kernels and (block.design.eliminated or not block.design.coded):
            step = max(CELLS_IN_CACHE // width, 256)
            products = (self._times_loadings(block, slice(k, k + step)) for k in range(0, len(block), step))
        elif block.design.eliminated:  # the block's own method would expect a root in blocks
            products = (each.matvec(self.loadings) for each in block.chunks(width))
        else:
            return block.squared_lengths(self.loadings)
        return np.concatenate([np.einsum("ij,ij->i", each, each) for each in products])

    def _times_loadings(self, block: Block, rows: slice) -> Matrix:
        """From the block's own columns, which a chunk would work out again."""
        n_dense = block.design.n_dense
        product = (self.loadings[:n_dense].T @ block.standard[:n_dense, rows]).T
        for part in block.coded:
            multiplier = None if part.multiplier is None else part.multiplier[rows]
            product += CodedPart(part.slots, part.codes[rows], multiplier).matvec(self.loadings)
        return product

    def level_leverages(self, block: Block) -> Vector:
        """What each row has besides, as its share of its level."""
        assert self.level_variances is not None
        return np.asarray(block.coded[-1].matvec(self.level_variances) * curvatures(block, coef=self.coef))

    def whitened(self, block: Block) -> AnyArray:
        """Rows x scores x coordinates of the least squares that the fit amounts to, and last its residual."""
        information = curvatures(block, coef=self.coef, expected=self.expected)
        if block.family.several_scores:
            values, vectors = np.linalg.eigh(information)
            along = vectors.mT @ np.concatenate([roots for _, roots in score_roots(block, self.loadings)])
            slopes = block.several.slopes(block.scores(self.coef), block.y)[1]
            slopes = np.einsum("ijk,ij->ik", vectors, slopes)
        else:
            values, along = information[:, None], block.matvec(self.loadings)[:, None]
            slopes = block.derivatives(self.coef)[1][:, None]
        roots = np.sqrt(np.maximum(values, 0))
        residuals = slopes * block.weight[:, None] / np.where(roots > 0, roots, np.inf)
        return np.concatenate([along * roots[..., None], residuals[..., None]], axis=2)


@dataclass(frozen=True)
class Units:
    """Units of as many rows each, by their singular value decompositions."""

    leverages: Matrix  # units x directions
    directions: AnyArray  # units x directions x coordinates
    scores: Matrix  # along each direction
    spreads: Vector
    copies: Vector  # how many units each stands for

    @classmethod
    def of(cls, whitened: AnyArray, spreads: Vector, copies: Vector) -> "Units":
        """Through the rows' Gram matrix. That blurs a faint direction, but each is only ever used times its size."""
        rows, residuals = whitened[..., :-1], whitened[..., -1]
        squares, left = np.linalg.eigh(rows @ rows.mT)
        values = np.sqrt(np.maximum(squares, 0))
        directions = left.mT @ rows / np.where(values > 0, values, np.inf)[..., None]
        return cls(values**2, directions, values * np.einsum("ijk,ij->ik", left, residuals), spreads, copies)

    def gram(self, weights: Matrix) -> Matrix:
        """Of the directions, with a weight for each."""
        flat = self.directions[weights != 0]
        return np.asarray(flat.T @ (flat * (weights * self.copies[:, None])[weights != 0, None]))

    def meat(self, multipliers: Matrix | float) -> Matrix:
        scores = np.einsum("ij,ijk->ik", self.scores * multipliers, self.directions)
        return np.asarray(scores.T @ (scores * self.copies[:, None]))


@dataclass(frozen=True)
class Heavy:
    """The units of high leverage."""

    units: list[Units]
    other_spread: float = 1.0  # the mean of the others, relative to which the units' spreads count

    def within(self, width: int) -> "Heavy":
        """For combinations of only the first coordinates. The others still count towards the leverages."""
        return replace(self, units=[replace(each, directions=each.directions[..., :width]) for each in self.units])


def heavy_rows(rows: Rows[Block], model: WorkingModel, weights_count: bool) -> Heavy:
    mean = 1.0
    if model.spread is not None:
        sums: Vector = rows.reduce(partial(_spread_sums, model), operator.add)
        mean = sums[0] / max(sums[1], TINY)
    pieces = rows.reduce(partial(_heavy_rows, model, weights_count, mean), operator.add)
    whitened, spreads, copies, others = zip(*pieces, strict=True)
    spread, leverage = np.sum(others, axis=0)
    if not any(map(len, whitened)):
        return Heavy([])
    found = (np.concatenate([part for part in each if len(part)]) for each in (whitened, spreads, copies))
    return Heavy([Units.of(*found)], spread / leverage if leverage > 0 else mean)


def _spread_sums(model: WorkingModel, block: Block) -> Vector:
    leverages = model.leverages(block)
    return np.array([leverages @ model.spreads(block), leverages.sum()])


def _heavy_rows(model: WorkingModel, weights_count: bool, mean: float, block: Block) -> list[tuple[AnyArray, ...]]:
    leverages, spreads = model.leverages(block), model.spreads(block)
    copies = block.copies if weights_count else np.ones(len(block))
    is_heavy = leverages * np.maximum(spreads / mean, 1) > LEAST_LEVERAGE * copies
    light, copies = np.where(is_heavy, 0, leverages), copies[is_heavy]
    whitened = copies
    if len(copies):
        whitened = model.whitened(heavy := block.take(is_heavy))
        if model.level_variances is not None:
            whitened = np.insert(whitened, -1, np.sqrt(model.level_leverages(heavy))[:, None], axis=2)
        whitened /= np.sqrt(copies)[:, None, None]
    return [(whitened, spreads[is_heavy], copies, np.array([light @ spreads, light.sum()]))]


def levels_of_rows(rows: Rows[Block], model: WorkingModel, weights_count: bool) -> Matrix:
    """By slot, for each eliminated level's own mean: its variance, bias, noise and unseen share."""
    sums: Matrix = rows.reduce(partial(_level_sums, model, weights_count), operator.add)
    information, variance, squares = sums
    noise = squares / np.maximum(variance**2, TINY)
    return np.array([variance / np.maximum(information, 1e-100) ** 2, np.ones(len(noise)), noise, np.zeros(len(noise))])


def _level_sums(model: WorkingModel, weights_count: bool, block: Block) -> Matrix:
    part, information = block.coded[-1], curvatures(block, coef=model.coef)
    variance, sums = information * model.spreads(block), np.zeros((3, block.design.n_slots))
    copies = np.maximum(block.copies, TINY) if weights_count else 1
    leverages = model.level_leverages(block) / copies  # a level of one row has the model's variance, and no noise
    squares = np.where(leverages < EXACT, variance**2 / copies / np.maximum(1 - leverages, 0.5), 0)
    sums[:, part.slots] = [part.rmatvec(each) for each in (information, variance, squares)]
    return sums


def cluster_leverages(model: WorkingModel, block: Block, grouping: Clusters) -> ClusterSums:
    """Each cluster's leverage, that times its spread, and its size; and its variance in each level, unless absorbed."""
    leverages, spreads, summed = model.leverages(block), model.spreads(block), partial(np.bincount, grouping.codes)
    own = summed(leverages)
    with_spread = own if model.spread is None else summed(leverages * spreads)
    dense = np.stack([own, with_spread, summed(block.weight)], axis=1, dtype=np.float64)
    cells, places = sparse.csr_array((len(dense), 0)), np.arange(3)
    if block.design.eliminated and not block.design.absorbed:
        part, variance = block.coded[-1], curvatures(block, coef=model.coef) * spreads
        cells = sparse.csr_array((variance, (grouping.codes, part.codes)), shape=(len(dense), part.size))
        places = np.r_[places, part.slots]
    return ClusterSums((ClusterTotals(grouping.keys, dense, cells, places),))


def levels_of_clusters(leverages: ClusterTotals, model_variances: Vector, spread: float) -> Matrix:
    """As `levels_of_rows`. An absorbed level's own error is the model's, and needs no correction."""
    levels, cells, slots = np.zeros((4, len(model_variances))), leverages.coded, leverages.places[3:]
    levels[0], levels[1], variance = model_variances * spread, 1, cells.sum(axis=0)
    squares = np.bincount(cells.indices, cells.data**2, len(slots))  # `power` would sort the cells first
    share = squares / np.maximum(variance**2, TINY)  # 1 / Kish's effective number of clusters
    noise, is_lone = np.where(share < EXACT, share / (1 - np.minimum(share, EXACT)), 0), share >= EXACT
    levels[:, slots] = variance * model_variances[slots] ** 2, 1 + noise, noise, is_lone
    return levels


def heavy_clusters(
    rows: Rows[Block], model: WorkingModel, group: Callable[[Block], Clusters], found: ClusterTotals
) -> Heavy:
    """From the totals of `cluster_leverages`."""
    keys, sums, sizes = found.keys, found.dense[:, :2].copy(), found.dense[:, 2]
    sums[:, 1] *= np.maximum(sizes / max(np.median(sizes), TINY), 1) ** SIZE_POWER
    leverages, spreads = sums[:, 0], sums[:, 1] / np.maximum(sums[:, 0], TINY)
    mean = sums[:, 1].sum() / max(leverages.sum(), TINY)
    is_heavy = _are_heavy(np.maximum(leverages, sums[:, 1] / max(mean, TINY)))
    if not is_heavy.any():
        return Heavy([])
    whitened = rows.reduce(partial(_clusters_rows, model, group, keys[is_heavy]), _merged)
    by_height: dict[int, list[int]] = {}
    for k in np.flatnonzero(is_heavy).tolist():
        by_height.setdefault(len(whitened[keys[k]]), []).append(k)
    units = [
        Units.of(np.array([whitened[key] for key in keys[k]]), spreads[k], np.ones(len(k))) for k in by_height.values()
    ]
    # Levels that cross clusters hold part of a cluster's leverage, so an exact fit shows as somewhat less than 1.
    is_whole = model.level_variances is None
    exact = np.full(len(sizes), NEARLY_EXACT) if is_whole else np.clip(1 - 1.5 * sizes / sizes.sum(), 0.6, 0.8)
    for each, places in zip(units, by_height.values(), strict=True):
        each.leverages[each.leverages > exact[places, None]] = 1
    leverage, spread = sums[~is_heavy].sum(axis=0)
    return Heavy(units, spread / leverage if leverage > 0 else mean)


def _are_heavy(leverages: Vector) -> Mask:
    least = LEAST_LEVERAGE
    if np.count_nonzero(leverages > least) > MOST_CLUSTERS:
        least = min(np.sort(leverages)[-MOST_CLUSTERS - 1], CERTAIN_LEVERAGE)
    return leverages > least * (1 + 1e-6)  # so that rounding does not choose among equal clusters


def _clusters_rows(
    model: WorkingModel, group: Callable[[Block], Clusters], keys: Indices, block: Block
) -> dict[int, Matrix]:
    def of_chunk(chunk: Block) -> dict[int, Matrix]:
        grouping = group(chunk)
        chosen = np.flatnonzero(np.isin(grouping.keys, keys)[grouping.codes])
        if len(chosen) == 0:
            return {}
        chosen = chosen[np.argsort(grouping.codes[chosen], kind="stable")]
        codes, starts = np.unique(grouping.codes[chosen], return_index=True)
        parts = np.split(model.whitened(chunk.take(chosen)), starts[1:])
        return {
            key: _shortened(np.reshape(part, (-1, part.shape[2])))
            for key, part in zip(grouping.keys[codes], parts, strict=True)
        }

    width = model.loadings.shape[1] * block.layout.n_scores
    return reduce(_merged, map(of_chunk, block.chunks(max(width // 16, 1), least_rows=4096)))


def _merged(first: dict[int, Matrix], second: dict[int, Matrix]) -> dict[int, Matrix]:
    both = {key: _shortened(np.vstack([first[key], second[key]])) for key in first.keys() & second.keys()}
    return first | second | both


def _shortened(rows: Matrix) -> Matrix:
    """With the same Gram matrix, and no more rows than columns."""
    return np.asarray(np.linalg.qr(rows, mode="r")) if len(rows) > rows.shape[1] else rows
