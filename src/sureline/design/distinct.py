"""The distinct values of a curve's feature, or the distinct pairs of a surface's."""

from dataclasses import dataclass

import numpy as np

from sureline.arrays import AnyArray, Matrix, Vector
from sureline.table.sampling import GOLDEN

MOST_DISTINCT = 8192


@dataclass(frozen=True)
class Distinct:
    """All of them or, of very many, those with the lowest hashes and those at each feature's ends.

    That sample is the same however the rows are ordered, split or repeated.
    """

    keys: AnyArray  # sorted; a pair is one complex number

    @classmethod
    def of(cls, x: Vector, z: Vector | None = None) -> "Distinct":
        return cls._thinned(x + 0.0 if z is None else x + 1j * z + 0j)  # adding zero makes -0.0 into 0.0

    def __add__(self, other: "Distinct") -> "Distinct":
        return self._thinned(np.concatenate([self.keys, other.keys]))

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def points(self) -> Matrix:
        """Features x points."""
        return np.asarray(self.keys.view(np.float64).reshape(len(self), -1).T)

    @classmethod
    def _thinned(cls, keys: AnyArray) -> "Distinct":
        every = cls(np.unique(keys))
        if len(every) <= MOST_DISTINCT:
            return every
        hashes = np.zeros(len(every), dtype=np.uint64)
        for values in every.points:
            hashes += values.view(np.uint64)
            for _ in range(2):
                hashes = (hashes ^ (hashes >> np.uint64(32))) * GOLDEN
        hashes[[*every.points.argmin(axis=1), *every.points.argmax(axis=1)]] = 0
        return cls(every.keys[np.sort(np.argpartition(hashes, MOST_DISTINCT)[:MOST_DISTINCT])])
