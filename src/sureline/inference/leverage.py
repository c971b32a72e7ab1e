"""Finding the rows or clusters of high leverage, and from them a sandwich's small-sample correction.

A *unit* is whatever the sandwich takes as independent: a cluster, or for robust errors a row. Units of little leverage
need no correction, so a large, even table pays only for finding that it has no others.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from sureline.arrays import AnyArray, Indices, Mask, Matrix, Vector
from sureline.design.block import Block
from sureline.design.several import score_roots
from sureline.inference.clusters import Grouping
from sureline.inference.correction import TINY, Correction, noise_bound, orthonormal
from sureline.solvers.likelihood import curvatures
from sureline.table.rows import Rows

LEAST_LEVERAGE = 0.01  # units below it leave every combination 100 degrees of freedom, and a bias under 1%
# A wide model gives every cluster some leverage. Only the heaviest are corrected, and all beyond a certain leverage.
MOST_CLUSTERS = 500
CERTAIN_LEVERAGE = 0.2
EXACT = 1 - 1e-8  # from this leverage a unit is fitted exactly

Spread = Callable[[Block], Vector]


@dataclass(frozen=True)
class WorkingModel:
    """The variances for which the correction is exact: independent rows, each with `spread` times the family's."""

    coef: Vector
    loadings: Matrix  # a root of the inverse information, after any eliminated levels
    spread: Spread | None = None

    def spreads(self, block: Block) -> Vector:
        return np.ones(len(block)) if self.spread is None else self.spread(block)

    def leverages(self, block: Block) -> Vector:
        if block.family.several_scores:
            return np.asarray(np.square(self.whitened(block)[..., :-1]).sum(axis=(1, 2)))
        if block.design.eliminated:
            along = block.matvec(self.loadings)
            return np.asarray(curvatures(block, coef=self.coef) * np.einsum("ij,ij->i", along, along))
        return np.asarray(curvatures(block, coef=self.coef) * block.squared_lengths(self.loadings))

    def whitened(self, block: Block) -> AnyArray:
        """Rows x scores x coordinates of the least squares that the fit amounts to, and last its residual."""
        information = curvatures(block, coef=self.coef)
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
        left, values, right = np.linalg.svd(whitened[..., :-1], full_matrices=False)
        return cls(values**2, right, values * np.einsum("ijk,ij->ik", left, whitened[..., -1]), spreads, copies)

    def gram(self, weights: Matrix) -> Matrix:
        """Of the directions, with a weight for each."""
        flat = self.directions.reshape(self.leverages.size, -1)
        return np.asarray(flat.T @ (flat * (weights * self.copies[:, None]).reshape(-1, 1)))

    def meat(self, multipliers: Matrix | float) -> Matrix:
        scores = np.einsum("ij,ijk->ik", self.scores * multipliers, self.directions)
        return np.asarray(scores.T @ (scores * self.copies[:, None]))


@dataclass(frozen=True)
class Heavy:
    """The units of high leverage."""

    units: list[Units]
    other_spread: float = 1.0  # the mean of the others, relative to which the units' spreads count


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
    whitened = model.whitened(block.take(is_heavy)) / np.sqrt(copies)[:, None, None] if len(copies) else copies
    return [(whitened, spreads[is_heavy], copies, np.array([light @ spreads, light.sum()]))]


def heavy_clusters(
    rows: Rows[Block], model: WorkingModel, group: Callable[[Block], Grouping], keys: Indices, sums: Matrix
) -> Heavy:
    """`sums` has each cluster's leverage, and that times its spread."""
    leverages, spreads = sums[:, 0], sums[:, 1] / np.maximum(sums[:, 0], TINY)
    mean = sums[:, 1].sum() / max(leverages.sum(), TINY)
    is_heavy = _are_heavy(np.maximum(leverages, sums[:, 1] / max(mean, TINY)))
    if not is_heavy.any():
        return Heavy([])
    found = rows.reduce(partial(_clusters_rows, model, group, keys[is_heavy]), _merged)
    by_height: dict[int, list[int]] = {}
    for k in np.flatnonzero(is_heavy).tolist():
        by_height.setdefault(len(found[keys[k]]), []).append(k)
    units = [
        Units.of(np.array([found[key] for key in keys[k]]), spreads[k], np.ones(len(k))) for k in by_height.values()
    ]
    leverage, spread = sums[~is_heavy].sum(axis=0)
    return Heavy(units, spread / leverage if leverage > 0 else mean)


def _are_heavy(leverages: Vector) -> Mask:
    least = LEAST_LEVERAGE
    if np.count_nonzero(leverages > least) > MOST_CLUSTERS:
        least = min(np.sort(leverages)[-MOST_CLUSTERS - 1], CERTAIN_LEVERAGE)
    return leverages > least * (1 + 1e-6)  # so that rounding does not choose among equal clusters


def _clusters_rows(
    model: WorkingModel, group: Callable[[Block], Grouping], keys: Indices, block: Block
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


def reduced_bias(heavy: Heavy, meat: Matrix, usual: float, left: float) -> Matrix:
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


def correction_from(
    heavy: Heavy, loadings: Matrix, plain: Matrix, unbiased: Matrix, shown: Shown, *, exact_is_unseen: bool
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
    anchors = (
        [orthonormal(shown_loadings[given + own], len(given)) for own, given in shown.tests] if len(identity) else []
    )
    anchors = [each for each in anchors if len(each)]
    ratios = [
        true / max(noise_bound(each, *bounds), TINY) for each, true in zip(anchors, noise.of(anchors), strict=True)
    ]
    return Correction(
        loadings,
        whiten.T @ semidefinite_root(plain),
        whiten.T @ semidefinite_root(unbiased),
        whiten.T @ (lost := semidefinite_root(unseen))[:, lost.any(axis=0)],
        bounds[0],
        bounds[1],
        np.vstack([identity[:0], *anchors]),
        np.array([len(each) for each in anchors], dtype=np.intp),
        np.minimum(ratios, 1.0),
        shown.slots,
        shown_loadings,
    )


def semidefinite_root(meat: Matrix) -> Matrix:
    """With fewer clusters than coefficients it is singular, and tests must be able to see that."""
    values, vectors = np.linalg.eigh(meat)
    return np.asarray(vectors * np.sqrt(np.where(values > 1e-14 * values.max(initial=0), values, 0)))


@dataclass(frozen=True)
class _Noise:
    """The variance of the bias-reduced sandwich under the working model.

    Satterthwaite's sum runs over pairs of units. Here each unit's own square is raised by 1 / (1 - leverage), at most
    twofold, to stand for its pairs. That is exact for comparisons of groups, needs no pairs, and is more cautious where
    one unit dominates, which is where Satterthwaite's own test rejects too often.
    """

    parts: list[tuple[AnyArray, AnyArray]]  # units x directions x coordinates: plain, and raised

    @staticmethod
    def part(units: Units, variances: Matrix, whiten: Matrix) -> tuple[AnyArray, AnyArray]:
        seen = np.sqrt(variances * (units.leverages < EXACT))[..., None]
        plain = (units.directions * seen).reshape(variances.size, -1) @ whiten
        plain = plain.reshape(units.directions.shape)
        return plain, plain * np.sqrt(units.copies[:, None] / np.maximum(1 - units.leverages, 0.5))[..., None]

    def bounds(self, size: int) -> tuple[Matrix, Matrix]:
        noise, joint = np.zeros((2, size, size))
        for plain, raised in self.parts:
            flat, grams = raised.reshape(-1, size), plain @ plain.mT
            noise += flat.T @ (grams @ raised).reshape(flat.shape)
            joint += flat.T @ (np.trace(grams, axis1=1, axis2=2)[:, None, None] * raised).reshape(flat.shape)
        return noise, joint

    def of(self, anchors: list[Matrix]) -> Iterator[float]:
        """1 / df of each."""
        if not anchors:
            return
        together, ends = np.vstack(anchors), np.cumsum([len(each) for each in anchors])
        parts = [
            [(each.reshape(-1, each.shape[2]) @ together.T).reshape(*each.shape[:2], -1) for each in pair]
            for pair in self.parts
        ]
        for end, count in zip(ends.tolist(), map(len, anchors), strict=True):
            total = 0.0
            for pair in parts:
                plain, raised = (each[..., end - count : end] for each in pair)
                products = np.square(plain).sum(axis=(1, 2)) @ np.square(raised).sum(axis=(1, 2))
                total += products + (products if count == 1 else np.square(plain @ raised.mT).sum())
            yield total / (count * (count + 1))
