"""From the units of high leverage to a `Correction`: the bias-reduced sandwich, and how noisy it is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sureline.arrays import AnyArray, Indices, Mask, Matrix, Vector
from sureline.inference.sandwich.correction import Correction, orthonormal
from sureline.inference.sandwich.leverage import EXACT, Heavy, Units
from sureline.inference.sandwich.meat import semidefinite_root
from sureline.linalg.sparse import gram_of, stacked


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
