"""The functions that the models are made of."""

import numpy as np
from numpy.typing import ArrayLike

from sureline.arrays import Vector


def sigmoid(z: ArrayLike, gain: float = 1.0) -> Vector:
    """Turn log-odds into a probability: 1 / (1 + exp(-gain z)).

    >>> sigmoid([-1000, 0, 1000])
    array([0. , 0.5, 1. ])
    """
    log_denominator = np.logaddexp(0, -gain * np.asarray(z, dtype=float))  # exp(-z) overflows below z = -709
    probability: Vector = np.exp(-log_denominator)
    return probability


def likelihood(p: ArrayLike, t: ArrayLike) -> float:
    """The probability of the outcomes t (0 or 1): the product of p^t (1 - p)^(1 - t).

    >>> round(likelihood(1 / 3, [1, 1, 0, 0, 0, 0]), 6)
    0.021948
    """
    return float(np.prod(_chances(p, t)))


def cross_entropy(p: ArrayLike, t: ArrayLike) -> float:
    """The mean of -log(p^t (1 - p)^(1 - t)). Unlike the likelihood, it does not vanish as rows are added.

    >>> round(cross_entropy([0.5, 0.5], [0, 1]), 4)
    0.6931
    """
    with np.errstate(divide="ignore"):  # certain and wrong is an infinite loss
        return float(np.mean(-np.log(_chances(p, t))))


def gaussian(x: ArrayLike, center: ArrayLike, width: ArrayLike) -> Vector:
    """A bump of height 1: exp(-((x - center) / width)^2 / 2).

    >>> gaussian([3, 8], center=3, width=5).round(4)
    array([1.    , 0.6065])
    """
    bump: Vector = np.exp(-(((np.asarray(x, dtype=float) - np.asarray(center)) / np.asarray(width)) ** 2) / 2)
    return bump


def _chances(probability: ArrayLike, outcome: ArrayLike) -> Vector:
    p, t = np.asarray(probability, dtype=float), np.asarray(outcome, dtype=float)
    chances: Vector = p**t * (1 - p) ** (1 - t)
    return chances
