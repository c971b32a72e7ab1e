"""The functions that a family's derivatives may call. The compiled pass has a form of each that vectorises."""

import numpy as np
from scipy import special

from sureline.arrays import Vector

LARGEST_EXPONENT = 300.0  # a trial step this wild is turned down, and need not overflow the sums first


def exp(x: Vector) -> Vector:
    return np.exp(np.minimum(x, LARGEST_EXPONENT))


def log1p(x: Vector) -> Vector:
    """For x >= 0."""
    return np.log1p(x)


def expm1(x: Vector) -> Vector:
    """For x <= 0."""
    return np.expm1(x)


def erfcx(x: Vector) -> Vector:
    """e^(x^2) erfc(x), for x >= 0."""
    return np.asarray(special.erfcx(x))
