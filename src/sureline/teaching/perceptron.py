"""Rosenblatt's rule, as it is taught."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sureline.arrays import Indices, Matrix, Vector
from sureline.errors import SurelineError
from sureline.language import _


@dataclass(frozen=True)
class Training:
    """The weights (bias first) at the start and after each mistake, and the row of each mistake.

    >>> perceptron_rule([[-1.0], [1.0]], [-1, 1]).path.tolist()
    [[0.0, 0.0], [-1.0, 1.0], [0.0, 2.0]]
    """

    path: Matrix
    mistakes: Indices
    epochs: int
    converged: bool

    @property
    def w(self) -> Vector:
        return np.asarray(self.path[-1])


def perceptron_rule(X: ArrayLike, t: ArrayLike, *, start: ArrayLike | None = None, max_epochs: int = 1000) -> Training:
    """Go through the rows; on a mistake, t (w . (1, x)) <= 0, add t (1, x) to w. Stop after a clean epoch.

    >>> run = perceptron_rule([[0, 0], [0, 1], [1, 0], [1, 1]], [-1, -1, -1, 1])
    >>> run.converged, run.w
    (True, array([-4.,  3.,  2.]))
    """
    features, labels = np.asarray(X, dtype=float), np.asarray(t)
    if len(labels) != len(features) or not np.isin(labels, (-1, 1)).all() or not np.isfinite(features).all():
        raise SurelineError(_("The rule needs finite rows X, and for each a label t of -1 or 1."))
    signed = labels[:, None] * np.column_stack([np.ones(len(labels)), features])
    w = np.zeros(signed.shape[1]) if start is None else np.array(start, dtype=float)
    path, mistakes = [w], list[int]()
    for epoch in range(1, max_epochs + 1):
        before = len(mistakes)
        for i, row in enumerate(signed):
            if row @ w <= 0:
                w = w + row
                path.append(w)
                mistakes.append(i)
        if len(mistakes) == before:
            return Training(np.array(path), np.array(mistakes, dtype=np.intp), epoch, True)
    return Training(np.array(path), np.array(mistakes, dtype=np.intp), max_epochs, False)
