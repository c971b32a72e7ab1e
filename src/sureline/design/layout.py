"""Where the coefficients are when a row has several scores.

Solvers see one flat vector. A linear map turns it into a matrix of slots x scores, so that Newton's method, the
covariance and the delta method need not know how many scores there are. With one score the flat vector is the slots.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sureline.arrays import AnyArray, Indices
from sureline.families import Outcome


@dataclass(frozen=True)
class Layout:
    """Each score has its own copy of the slots, unless they are `parallel`.

    Parallel scores share one copy. After it comes, for each score but the first, how far it lies below the first.
    """

    n_slots: int
    n_scores: int = 1
    parallel: bool = False

    @classmethod
    def of(cls, outcome: Outcome, n_slots: int) -> "Layout":
        family = outcome.family
        return cls(n_slots, len(outcome.classes or ()) - 1 if family.several_scores else 1, family.kind.is_ordered)

    @property
    def copies(self) -> int:
        return 1 if self.parallel else self.n_scores

    @property
    def size(self) -> int:
        return self.copies * self.n_slots + self.n_scores - self.copies

    def column(self, flat: AnyArray, score: int) -> AnyArray:
        """One score's coefficients by slot. Like the other maps, it acts along the first axis."""
        if not self.parallel or score == 0:
            return flat[score * self.n_slots : (score + 1) * self.n_slots]
        column = flat[: self.n_slots].copy()
        column[0] -= flat[self.n_slots + score - 1]
        return column

    def matrix(self, flat: AnyArray) -> AnyArray:
        """Slots x scores."""
        return np.stack([self.column(flat, score) for score in range(self.n_scores)], axis=1)

    def flat(self, matrix: AnyArray) -> AnyArray:
        """The transpose of `matrix`: from derivatives by slot and score to those by the flat coefficients."""
        if self.parallel:
            return np.concatenate([matrix.sum(axis=1), -matrix[0, 1:]])
        return matrix.swapaxes(0, 1).reshape(self.size, *matrix.shape[2:])

    def places(self, slots: Indices) -> Indices:
        """Of these slots in every copy."""
        return (self.n_slots * np.arange(self.copies)[:, None] + slots).ravel()

    def free(self, slots: Indices) -> Indices:
        """All that is estimated, if these slots are."""
        return np.concatenate([self.places(slots), np.arange(self.copies * self.n_slots, self.size)])

    def in_each_copy(self, by_slot: Callable[[AnyArray], AnyArray], flat: AnyArray) -> AnyArray:
        """Apply a map of the slots, such as the change to the user's units."""
        if self.n_scores == 1:
            return by_slot(flat)
        copies = [by_slot(self.column(flat, k)) for k in range(self.copies)]
        return np.concatenate([*copies, flat[self.copies * self.n_slots :]])

    def padded(self, by_slot: AnyArray, gap: float = 0.0) -> AnyArray:
        """A flat vector with these values in every copy, and `gap` for each distance between parallel scores."""
        return np.concatenate([*[by_slot] * self.copies, np.full(self.n_scores - self.copies, gap)])
