"""Minimising a quadratic plus an elastic net. Importing this module loads numba.

Coordinate descent (Friedman, Hastie and Tibshirani 2010) finds which coefficients are zero. Where it is slow,
preconditioned conjugate gradients solve for the others.
"""

from typing import NamedTuple

import numpy as np

from sureline.arrays import AnyArray, Indices, Mask, Matrix, Vector
from sureline.jit import jit

Place = tuple[Vector, Vector]  # coefficients, and the gradient of the loss there

SWEEPS_A_ROUND = 6
MAX_ROUNDS = 40
FACTORED_A_STEP = 10  # terms
_compiled = jit("reassoc", "contract")
_inlined = jit("reassoc", "contract", inline=True)


class Hessian(NamedTuple):
    """Z' W Z, by the columns of Z: the dense ones, then the others in compressed form.

    Without `weights`, `dense` is the Hessian itself. With several scores no column is dense, and a row's W is either:
    - diag(weights) - weights shares', for many classes, each of which has a coefficient for every column;
    - scores x scores, where every score but the first has just a constant.
    """

    dense: AnyArray
    values: Vector = np.empty(0)
    rows: AnyArray = np.empty(0, np.uint32)
    starts: AnyArray = np.zeros(1, np.uint64)
    weights: AnyArray = np.empty((0, 0, 0))
    shares: AnyArray = np.empty((0, 0))


class ElasticNet(NamedTuple):
    """The sum of l1 |s c| + l2 (s c)^2 / 2 over coefficients c with spreads s. Those not `free` stay at zero."""

    l1: float
    l2: float
    spreads: Vector  # 0 for an unpenalised coefficient
    free: Mask


@_inlined
def _locate(hessian: Hessian, j: int) -> tuple[int, int]:
    """The score of a coefficient that is not dense, and its place among the compressed columns."""
    count = len(hessian.starts) - 1
    if len(hessian.shares):
        return divmod(j, count)
    j -= len(hessian.dense)
    return (0, j) if j < count else (j - count + 1, 0)


@_inlined
def _no_image(hessian: Hessian) -> AnyArray:
    """A step's image is W Z step, or Hessian @ step. For classes it is diag(weights) Z step, then shares' Z step."""
    return np.zeros((max(len(hessian.weights), 1) + len(hessian.shares), hessian.dense.shape[1]))


@_inlined
def _read(hessian: Hessian, j: int, image: AnyArray) -> float:
    """Element j of Hessian @ step, given the step's image."""
    if len(hessian.weights) == 0:
        return float(image[0, j])
    total = 0.0
    if j < len(hessian.dense):
        for i in range(image.shape[1]):
            total += hessian.dense[j, i] * image[0, i]
        return total
    score, column = _locate(hessian, j)
    last = len(hessian.shares)
    for at in range(hessian.starts[column], hessian.starts[column + 1]):
        i = hessian.rows[at]
        total += hessian.values[at] * (image[score, i] - (hessian.weights[0, score, i] * image[last, i] if last else 0))
    return total


@_inlined
def _move(hessian: Hessian, j: int, step: float, image: AnyArray) -> None:
    """Add a step of coefficient j to the image."""
    if len(hessian.weights) == 0:
        for i in range(image.shape[1]):
            image[0, i] += step * hessian.dense[j, i]
    elif j < len(hessian.dense):
        for i in range(image.shape[1]):
            image[0, i] += step * hessian.dense[j, i] * hessian.weights[0, 0, i]
    elif len(hessian.shares):
        score, column = _locate(hessian, j)
        for at in range(hessian.starts[column], hessian.starts[column + 1]):
            i, move = hessian.rows[at], step * hessian.values[at]
            image[score, i] += move * hessian.weights[0, score, i]
            image[len(hessian.shares), i] += move * hessian.shares[score, i]
    else:
        score, column = _locate(hessian, j)
        for other in range(len(image)):
            for at in range(hessian.starts[column], hessian.starts[column + 1]):
                i = hessian.rows[at]
                image[other, i] += step * hessian.values[at] * hessian.weights[score, other, i]


@_inlined
def _diagonal(hessian: Hessian, j: int) -> float:
    if len(hessian.weights) == 0:
        return float(hessian.dense[j, j])
    total = 0.0
    if j < len(hessian.dense):
        for i in range(hessian.dense.shape[1]):
            total += hessian.dense[j, i] ** 2 * hessian.weights[0, 0, i]
        return total
    score, column = _locate(hessian, j)
    for at in range(hessian.starts[column], hessian.starts[column + 1]):
        i = hessian.rows[at]
        if len(hessian.shares):
            total += hessian.values[at] ** 2 * hessian.weights[0, score, i] * (1 - hessian.shares[score, i])
        else:
            total += hessian.values[at] ** 2 * hessian.weights[score, score, i]
    return total


@_inlined
def _excess(l1: float, l2: float, spread: float, coef: float, gradient: float) -> float:
    """How far one optimality condition is from holding, for the standardised term."""
    gradient = gradient / (spread if spread else 1.0) + l2 * spread * coef
    bound = l1 if spread else 0.0
    return abs(gradient) - bound if coef == 0 else abs(gradient + np.copysign(bound, coef))


@_compiled
def kkt_violation(penalty: ElasticNet, coef: Vector, gradient: Vector) -> float:
    """The most by which any optimality condition fails. It is zero at the minimum, and nowhere else."""
    l1, l2, spreads, free = penalty
    worst = 0.0
    for j in range(len(coef)):
        if (coef[j] != 0 or abs(gradient[j]) > l1 * spreads[j]) and free[j]:
            worst = max(worst, _excess(l1, l2, spreads[j], coef[j], gradient[j]))
    return worst


@_compiled
def sizes(spreads: Vector, coef: Vector) -> tuple[float, float, int]:
    """Of the standardised coefficients: the sum of their sizes, that of their squares, and how many are not zero."""
    first, second, count = 0.0, 0.0, 0
    for j in range(len(coef)):
        size = abs(spreads[j] * coef[j])
        first, second, count = first + size, second + size * size, count + (size > 0)
    return first, second, count


@_compiled
def product(hessian: Hessian, coef: Vector) -> Vector:
    """For one score: the image of `coef`, at the cost of those that are not zero."""
    image = _no_image(hessian)
    for j in range(len(coef)):
        if coef[j] != 0:
            _move(hessian, j, coef[j], image)
    return image[0]  # type: ignore[no-any-return]


@_compiled
def descend(
    hessian: Hessian, here: Place, before: Place, ahead: float, penalty: ElasticNet, tolerance: float
) -> Vector:
    """The minimum of the penalty plus a quadratic, to within `tolerance` of its conditions.

    The quadratic is around a place `ahead` times as far beyond `here` as that is from `before`. Only the working set
    moves: the coefficients that are not zero, or that the strong rule says may leave it. The caller checks the rest.
    """
    l1, _, spreads, free = penalty
    coef, gradient = here[0] + ahead * (here[0] - before[0]), here[1] + ahead * (here[1] - before[1])
    image = _no_image(hessian)
    working, diagonal, count = np.empty(len(coef), np.intp), np.empty(len(coef)), 0
    for j in range(len(coef)):
        if (coef[j] != 0 or abs(gradient[j]) >= 0.9 * l1 * spreads[j]) and free[j]:
            working[count], diagonal[j], count = j, _diagonal(hessian, j), count + 1
    working = working[:count]
    for round_ in range(MAX_ROUNDS):
        for _ in range(SWEEPS_A_ROUND):
            if _sweep(hessian, gradient, diagonal, penalty, working, coef, image) <= tolerance:
                return coef
        support = working[coef[working] != 0]
        _conjugate_gradients(hessian, gradient, diagonal, penalty, support, coef, image, tolerance, 20 * (round_ + 1))
    return coef


@_compiled
def _sweep(
    hessian: Hessian,
    gradient: Vector,
    diagonal: Vector,
    penalty: ElasticNet,
    working: Indices,
    coef: Vector,
    image: AnyArray,
) -> float:
    """Minimise along each coordinate in turn. Returns the worst violation that it met."""
    l1, l2, spreads, _ = penalty
    worst = 0.0
    for j in working:
        slope, spread = gradient[j] + _read(hessian, j, image), spreads[j]
        worst = max(worst, _excess(l1, l2, spread, coef[j], slope))
        pull, curvature = diagonal[j] * coef[j] - slope, diagonal[j] + l2 * spread * spread
        best = np.copysign(max(abs(pull) - l1 * spread, 0.0), pull) / curvature if curvature > 0 else 0.0
        if best != coef[j]:
            _move(hessian, j, best - coef[j], image)
            coef[j] = best
    return worst


@_compiled
def _preconditioner(matrix: Matrix, support: Indices, scaling: Vector) -> Matrix:
    """With 1 / `scaling` on the diagonal. Lasso terms may be collinear, so no pivot is let near zero."""
    factor = np.empty((len(support), len(support)))
    for a, j in enumerate(support):
        for b in range(a + 1):
            rest = matrix[j, support[b]] if b < a else (1 + 1e-7) / scaling[a]
            for c in range(b):
                rest -= factor[a, c] * factor[b, c]
            factor[a, b] = rest / factor[b, b] if b < a else np.sqrt(max(rest, 1e-7 / scaling[a]))
    return factor


@_compiled
def _solve(factor: Matrix, residual: Vector, scaling: Vector) -> Vector:
    """Those with no `scaling` have reached zero, and are left out."""
    found = np.empty(len(residual))
    for a in range(len(found)):
        rest = residual[a] if scaling[a] else 0.0
        for b in range(a):
            rest -= factor[a, b] * found[b]
        found[a] = rest / factor[a, a]
    for a in range(len(found) - 1, -1, -1):
        value = found[a] / factor[a, a]
        for b in range(a):
            found[b] -= factor[a, b] * value
        found[a] = value if scaling[a] else 0.0
    return found


@_compiled
def _conjugate_gradients(
    hessian: Hessian,
    gradient: Vector,
    diagonal: Vector,
    penalty: ElasticNet,
    support: Indices,
    coef: Vector,
    image: AnyArray,
    tolerance: float,
    steps: int,
) -> None:
    """While no sign changes, the objective is a quadratic. A coefficient that reaches zero is left there."""
    l1, l2, spreads, _ = penalty
    residual, direction, bent = np.empty(len(support)), np.zeros(len(support)), np.empty(len(support))
    scaling, change, previous = np.empty(len(support)), np.empty_like(image), np.inf
    for k, j in enumerate(support):
        shrinking = spreads[j] * (np.copysign(l1, coef[j]) + l2 * spreads[j] * coef[j])
        residual[k] = -(gradient[j] + _read(hessian, j, image) + shrinking)
        scaling[k] = 1 / (diagonal[j] + l2 * spreads[j] ** 2)
    # Correlated terms would take many steps. A factor of their Hessian ends that, where it costs no more than they do.
    is_factored = len(hessian.weights) == 0 and len(support) < FACTORED_A_STEP * steps
    factor = _preconditioner(hessian.dense, support if is_factored else support[:0], scaling)
    for _ in range(steps):
        downhill = _solve(factor, residual, scaling) if is_factored else scaling * residual
        size, worst, curvature, room, first = 0.0, 0.0, 0.0, np.inf, -1
        for k, j in enumerate(support):
            size += downhill[k] * residual[k]
            worst = max(worst, abs(residual[k]) / (spreads[j] if spreads[j] else 1.0) if scaling[k] else 0.0)
        if worst <= tolerance / 2:
            return
        change.fill(0.0)
        for k, j in enumerate(support):
            direction[k] = downhill[k] + size / previous * direction[k] if scaling[k] else 0.0
            _move(hessian, j, direction[k], change)
            if l1 * spreads[j] and direction[k] * coef[j] < 0 and -coef[j] / direction[k] < room:
                room, first = -coef[j] / direction[k], k
        for k, j in enumerate(support):
            bent[k] = _read(hessian, j, change) + l2 * spreads[j] ** 2 * direction[k]
            curvature += direction[k] * bent[k]
        length = min(size / curvature, room) if curvature > 0 else room
        if length == np.inf:
            return
        for k, j in enumerate(support):
            coef[j] += length * direction[k]
            residual[k] -= length * bent[k]
        for score in range(len(image)):
            for i in range(image.shape[1]):
                image[score, i] += length * change[score, i]
        previous = size
        if length == room:
            coef[support[first]], scaling[first], previous = 0.0, 0.0, np.inf
