"""From the rows or clusters of high leverage to a `Correction`: the bias-reduced sandwich, and how noisy it is.

A *unit* is whatever the sandwich takes as independent: a cluster, or for robust errors a row. Units of little leverage
need no correction, so a large, even table pays only for finding that it has no others.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
from scipy import sparse

from sureline.arrays import AnyArray, Indices, Mask, Matrix, Vector
from sureline.design.block import Block
from sureline.design.jacobians import score_roots
from sureline.inference.clusters import Clusters, ClusterSums, ClusterTotals, Group
from sureline.inference.corrections import TINY, Correction, orthonormal
from sureline.inference.sandwich import WorkingModel, WorkingRows
from sureline.linalg.factor import merge_triangles
from sureline.linalg.root import semidefinite_root
from sureline.linalg.sparse import gram_of, side_by_side, sparse_matrix, stacked
from sureline.solvers.likelihood import curvatures
from sureline.table.batch import join
from sureline.table.rows import Rows

LEAST_LEVERAGE = 0.01  # units below it leave every combination 100 degrees of freedom, and a bias under 1%
# A wide model gives every cluster some leverage. Only the heaviest are corrected, and all beyond a certain leverage.
MOST_CLUSTERS = 500
CERTAIN_LEVERAGE = 0.2
# Related rows make a large cluster vary more than independent ones would: by its size to a power between 0 and 1.
SIZE_POWER = 0.25
EXACT = 1 - 1e-8  # from this leverage a unit is fitted exactly
# A curve's information is that of its last iteration, so a cluster that it fits exactly may fall a little short.
NEARLY_EXACT = 0.995


def _whitened(model: WorkingModel, block: Block) -> AnyArray:
    """Rows x scores x coordinates of the least squares that the fit amounts to, and last its residual."""
    information = curvatures(block, coef=model.coef, expected=model.expected)
    if block.family.several_scores:
        values, vectors = np.linalg.eigh(information)
        along = vectors.mT @ np.concatenate([roots for _, roots in score_roots(block, model.loadings)])
        slopes = np.einsum("ijk,ij->ik", vectors, block.several.slopes(block.scores(model.coef), block.y)[1])
    else:
        values, along = information[:, None], block.matvec(model.loadings)[:, None]
        slopes = block.derivatives(model.coef)[1][:, None]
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


@dataclass(frozen=True)
class Suspects:
    """The rows that may prove heavy, found in the pass that sums the meat.

    A spread above the mean raises a row's leverage. That mean is weighted by the leverages, whose total is at most the
    number of coordinates, so the rows that have been seen already give it a floor.
    """

    block: Block
    figures: Matrix  # for each: its leverage, spread and copies
    light: Vector  # the other rows' total leverage, and that times their spreads
    most_leverage: float | None  # of all the rows; None where their spreads are even

    @classmethod
    def of(cls, rows: WorkingRows) -> "Suspects":
        most = None if rows.model.spread == "even" else 2.0 * max(rows.model.loadings.shape[1], 1)  # with room to spare
        return cls(rows.block, np.array([rows.leverages, rows.spreads, rows.copies]), np.zeros(2), most)._sifted()

    def __add__(self, other: "Suspects") -> "Suspects":
        block = (
            replace(self.block, batch=join([self.block.batch, other.block.batch])) if len(other.block) else self.block
        )
        figures = np.hstack([self.figures, other.figures])
        return Suspects(block, figures, self.light + other.light, self.most_leverage)._sifted()

    def heavy(self, model: WorkingModel) -> Heavy:
        """Once all the rows have been seen."""
        total = self.light[0] + self.figures[0].sum()
        found = self if self.most_leverage is None else replace(self, most_leverage=max(total, TINY))._sifted()
        if len(found.block) == 0:
            return Heavy([])
        (leverages, spreads, copies), whitened = found.figures, _whitened(model, found.block)
        if model.level_variances is not None:
            rows = model.on(found.block)
            roots = np.sqrt(np.max(list(map(rows.level_leverages, rows.levels)), axis=0))
            of_levels = roots[:, None, None] * np.eye(whitened.shape[1])  # a coordinate for each score
            whitened = np.concatenate([whitened[..., :-1], of_levels, whitened[..., -1:]], axis=2)
        leverage, spread = found.light if found.light[0] > 0 else (total, leverages @ spreads)
        return Heavy([Units.of(whitened / np.sqrt(copies)[:, None, None], spreads, copies)], spread / leverage)

    def _sifted(self) -> "Suspects":
        leverages, spreads, copies = self.figures
        mean = 1.0 if self.most_leverage is None else (self.light[1] + leverages @ spreads) / self.most_leverage
        is_heavy = leverages * np.maximum(spreads / max(mean, TINY), 1) > LEAST_LEVERAGE * copies
        light, kept = np.where(is_heavy, 0, leverages), np.flatnonzero(is_heavy)
        sums = self.light + np.array([light.sum(), light @ spreads])
        return Suspects(self.block.take(kept), self.figures[:, kept], sums, self.most_leverage)


def level_sums(rows: WorkingRows) -> Matrix:
    sums = np.zeros((3, rows.block.layout.size))
    for part in rows.levels:
        leverages = rows.level_leverages(part) / rows.copies
        # A level of one row has the model's variance, and no noise.
        squares = np.where(
            leverages < EXACT, part.times(rows.spreads**2) / rows.copies / np.maximum(1 - leverages, 0.5), 0
        )
        sums[:, part.slots] = [part.rmatvec(each) for each in (np.ones(len(squares)), rows.spreads, squares)]
    return sums


def levels_of_rows(sums: Matrix, bias: Vector | float | None) -> Matrix:
    """From `level_sums`. By slot, for each level's own mean: its variance, bias, noise and unseen share.

    Without a `bias` it is HC0's, which for n equal rows is n / (n - 1).
    """
    information, variance, squares = sums
    noise = squares / np.maximum(variance**2, TINY)
    bias = 1 + noise if bias is None else bias
    return np.array([variance / np.maximum(information, 1e-100) ** 2, bias + 0 * noise, noise, np.zeros(len(noise))])


def cluster_leverages(rows: WorkingRows, grouping: Clusters) -> ClusterSums:
    """Each cluster's leverage, that times its spread, and its size; and its variance in each level that is apart."""
    block, summed = rows.block, partial(np.bincount, grouping.codes)
    own = summed(rows.leverages)
    with_spread = own if rows.model.spread == "even" else summed(rows.leverages * rows.spreads)
    dense = np.stack([own, with_spread, summed(block.weight)], axis=1, dtype=np.float64)
    cells = [sparse_matrix(p.times(rows.spreads), grouping.codes, p.codes, (len(dense), p.size)) for p in rows.levels]
    coded = side_by_side(cells) if cells else sparse.csr_array((len(dense), 0))
    return ClusterSums((ClusterTotals(grouping.keys, dense, coded, np.r_[:3, *(p.slots for p in rows.levels)]),))


def levels_of_clusters(leverages: ClusterTotals, model_variances: Vector, spread: float) -> Matrix:
    """As `levels_of_rows`. An absorbed level's own error is the model's, and needs no correction."""
    levels, cells, slots = np.zeros((4, len(model_variances))), leverages.coded, leverages.places[3:]
    levels[0], levels[1], variance = model_variances * spread, 1, cells.sum(axis=0)
    squares = np.bincount(cells.indices, cells.data**2, len(slots))  # `power` would sort the cells first
    share = squares / np.maximum(variance**2, TINY)  # 1 / Kish's effective number of clusters
    noise, is_lone = np.where(share < EXACT, share / (1 - np.minimum(share, EXACT)), 0), share >= EXACT
    levels[:, slots] = variance * model_variances[slots] ** 2, 1 + noise, noise, is_lone
    return levels


def heavy_clusters(rows: Rows[Block], model: WorkingModel, group: Group, found: ClusterTotals) -> Heavy:
    """From the totals of `cluster_leverages`."""
    keys, sums, sizes = found.keys, found.dense[:, :2].copy(), found.dense[:, 2]
    sums[:, 1] *= np.maximum(sizes / max(np.median(sizes), TINY), 1) ** SIZE_POWER
    leverages, spreads = sums[:, 0], sums[:, 1] / np.maximum(sums[:, 0], TINY)
    mean = sums[:, 1].sum() / max(leverages.sum(), TINY)
    is_heavy = _are_heavy(np.maximum(leverages, sums[:, 1] / max(mean, TINY)))
    if not is_heavy.any():
        return Heavy([])
    gathered = rows.reduce(partial(_clusters_rows, model, group, keys[is_heavy]), _merged)
    whitened = {key: _shortened(each, 1) for key, each in gathered.items()}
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


def _clusters_rows(model: WorkingModel, group: Group, keys: Indices, block: Block) -> dict[int, Matrix]:
    """For each of these clusters, rows with the same Gram matrix as its whitened ones."""

    def of_chunk(chunk: Block) -> dict[int, Matrix]:
        grouping = group(chunk)
        chosen = np.flatnonzero(np.isin(grouping.keys, keys)[grouping.codes])
        if len(chosen) == 0:
            return {}
        chosen = chosen[np.argsort(grouping.codes[chosen], kind="stable")]
        codes, starts = np.unique(grouping.codes[chosen], return_index=True)
        parts = np.split(_whitened(model, chunk.take(chosen)), starts[1:])
        return {
            key: _shortened(stacked(each), 4) for key, each in zip(grouping.keys[codes].tolist(), parts, strict=True)
        }

    width = model.loadings.shape[1] * block.layout.n_scores
    return reduce(_merged, map(of_chunk, block.chunks(max(width // 16, 1), least_rows=4096)))


def _merged(first: dict[int, Matrix], second: dict[int, Matrix]) -> dict[int, Matrix]:
    both = {key: _shortened(np.vstack([first[key], second[key]]), 4) for key in first.keys() & second.keys()}
    return first | second | both


def _shortened(rows: Matrix, most: int) -> Matrix:
    """Their triangle, once there are over `most` for each column."""
    return merge_triangles(rows, rows[:0]) if len(rows) > most * rows.shape[1] else rows


def reduced_bias(heavy: Heavy, meat: Matrix, usual: float = 1.0, left: float = 1.0) -> Matrix:
    """CR2: a unit's score is divided by the root of 1 - leverage, in place of the `usual` factor that `meat` has.

    `left` is what remains of that factor, for the leverage of eliminated levels.
    """
    for units in heavy.units:
        free = np.where(units.leverages < EXACT, 1 - units.leverages, np.inf)
        meat = meat - usual * units.meat(1.0) + left * units.meat(free**-0.5)
    return meat


@dataclass(frozen=True)
class Shown:
    """The summary's coefficients, whose degrees of freedom are worked out in full."""

    slots: Indices
    report: Callable[[AnyArray], AnyArray]
    tests: Sequence[tuple[list[int], list[int]]]  # each one's coefficients, and those that it takes as given
    is_arbitrary: Mask  # for each coefficient, whether another spelling of the same model would lack it


def correction_from(
    heavy: Heavy, loadings: Matrix, plain: Matrix, unbiased: Matrix, shown: Shown, exact_is_unseen: bool
) -> Correction:
    """`plain` and `unbiased` are meats. Unless `exact_is_unseen`, an exactly fitted unit has the model's variance."""
    identity = np.eye(loadings.shape[1])
    variances = [each.leverages * each.spreads[:, None] / heavy.other_spread for each in heavy.units]
    pairs = list(zip(heavy.units, variances, strict=True))
    values, vectors = np.linalg.eigh(sum((each.gram(own - each.leverages) for each, own in pairs), identity))
    roots = np.sqrt(np.maximum(values, 1e-12 * values.max(initial=0)))
    whiten, loadings = vectors / roots, loadings @ (vectors * roots)
    unseen = sum((each.gram(own * (each.leverages >= EXACT)) for each, own in pairs if exact_is_unseen), 0 * identity)
    noise = _Noise([_Noise.part(each, own, whiten) for each, own in pairs])
    bounds, shown_loadings = noise.bounds(len(identity)), shown.report(loadings)[shown.slots]
    anchors, reaches = [], []
    for own, given in shown.tests if len(identity) else []:
        if len(anchor := orthonormal(shown_loadings[given + own], len(given))):
            anchors.append(anchor)
            reaches.append(not (shown.is_arbitrary[own[0]] or given))
    return Correction(
        loadings,
        whiten.T @ semidefinite_root(plain),
        whiten.T @ semidefinite_root(unbiased),
        whiten.T @ (lost := semidefinite_root(unseen))[:, lost.any(axis=0)],
        bounds[0],
        bounds[1],
        np.vstack([identity[:0], *anchors]),
        np.array([len(each) for each in anchors], dtype=np.intp),
        noise.of(anchors),
        np.flatnonzero(reaches),
        shown.slots,
        shown_loadings,
    )


@dataclass(frozen=True)
class _Noise:
    """The variance of the bias-reduced sandwich under the working model.

    Satterthwaite's sum runs over pairs of units. Here each unit's own square is raised by 1 / (1 - leverage), at most
    twofold, to stand for its pairs. That is exact for comparisons of groups, needs no pairs, and is more cautious where
    one unit dominates, which is where Satterthwaite's own test rejects too often.
    """

    parts: list[tuple[AnyArray, AnyArray]]  # units x directions x coordinates, and what raises each direction

    @staticmethod
    def part(units: Units, variances: Matrix, whiten: Matrix) -> tuple[AnyArray, AnyArray]:
        seen = np.sqrt(variances * (units.leverages < EXACT))[..., None]
        plain = (stacked(units.directions * seen) @ whiten).reshape(units.directions.shape)
        return plain, np.sqrt(units.copies[:, None] / np.maximum(1 - units.leverages, 0.5))[..., None]

    def bounds(self, size: int) -> tuple[Matrix, Matrix]:
        noise, joint = np.zeros((2, size, size))
        for plain, raising in self.parts:
            raised, grams = plain * raising, plain @ plain.mT
            noise += stacked(raised).T @ stacked(grams @ raised)
            joint += gram_of(stacked(np.sqrt(np.trace(grams, axis1=1, axis2=2))[:, None, None] * raised))
        return noise, joint

    def of(self, anchors: list[Matrix]) -> Vector:
        """1 / df of each."""
        counts, totals = np.array([len(each) for each in anchors]), np.zeros(len(anchors))
        if not anchors:
            return totals
        together, starts = np.vstack(anchors), np.cumsum(counts) - counts
        for plain, raising in self.parts:
            along = (stacked(plain) @ together.T).reshape(*plain.shape[:2], -1)
            own, raised = (np.add.reduceat((by * along**2).sum(axis=1), starts, axis=1) for by in (1, raising**2))
            totals += (own * raised).sum(axis=0) * np.where(counts == 1, 2, 1)
            for k in np.flatnonzero(counts > 1):
                each = along[..., starts[k] : starts[k] + counts[k]]
                totals[k] += np.square(each @ (each * raising).mT).sum()
        return np.asarray(totals / (counts * (counts + 1)))
