"""From the units of high leverage to a `Correction`: the bias-reduced sandwich, and how noisy it is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sureline.arrays import AnyArray, Indices, Mask, Matrix
from sureline.inference.sandwich.correction import Correction, orthonormal
from sureline.inference.sandwich.leverage import EXACT, Heavy, Units
from sureline.inference.sandwich.meat import semidefinite_root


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
    tests = shown.tests if len(identity) else []
    anchors = [orthonormal(shown_loadings[given + own], len(given)) for own, given in tests]
    reaches = [
        not (shown.is_arbitrary[own[0]] or given)
        for (own, given), each in zip(tests, anchors, strict=True)
        if len(each)
    ]
    anchors = [each for each in anchors if len(each)]
    return Correction(
        loadings,
        whiten.T @ semidefinite_root(plain),
        whiten.T @ semidefinite_root(unbiased),
        whiten.T @ (lost := semidefinite_root(unseen))[:, lost.any(axis=0)],
        bounds[0],
        bounds[1],
        np.vstack([identity[:0], *anchors]),
        np.array([len(each) for each in anchors], dtype=np.intp),
        np.fromiter(noise.of(anchors), np.float64),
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
