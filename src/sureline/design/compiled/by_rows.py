"""Scores and gradients straight from a wide C-order array. Without a Hessian, a tile is not worth its copying."""

from sureline.arrays import Indices, Vector
from sureline.design.compiled.intrinsics import in_order, load_float64, prefetch, summing

FROM_WIDTH = 40
ROWS = 4  # go together, to share the loads of the centres and the coefficients


@in_order
def _centred(row: int, stride: int, j: int, center: float) -> tuple[float, float, float, float]:
    return (
        load_float64(row, 8 * j) - center,
        load_float64(row + stride, 8 * j) - center,
        load_float64(row + 2 * stride, 8 * j) - center,
        load_float64(row + 3 * stride, 8 * j) - center,
    )


@summing
def score_rows(place: Indices, first: int, centers: Vector, intercept: float, slopes: Vector, score: Vector) -> None:
    """`slopes` are per unit of the centred columns, and `place` is that of the first column."""
    stride = place[1]
    for i in range(0, len(score), ROWS):
        row = place[0] + (first + i) * stride
        for offset in range(0, 8 * len(centers), 64):
            for k in range(2 * ROWS, 3 * ROWS):
                prefetch(row + k * stride + offset)
        a = b = c = d = 0.0
        for j in range(len(centers)):
            x = _centred(row, stride, j, centers[j])
            a, b, c, d = a + slopes[j] * x[0], b + slopes[j] * x[1], c + slopes[j] * x[2], d + slopes[j] * x[3]
        score[i], score[i + 1], score[i + 2], score[i + 3] = intercept + a, intercept + b, intercept + c, intercept + d


@in_order
def add_rows(place: Indices, first: int, centers: Vector, shares: Vector, sums: Vector) -> None:
    """Add each centred row, times its share. The last rows go first, since they are the likeliest to be in cache."""
    stride = place[1]
    for i in range(len(shares) - ROWS, -1, -ROWS):
        a, b, c, d = shares[i], shares[i + 1], shares[i + 2], shares[i + 3]
        for j in range(len(centers)):
            x = _centred(place[0] + (first + i) * stride, stride, j, centers[j])
            sums[j] += (a * x[0] + b * x[1]) + (c * x[2] + d * x[3])
