"""A straight boundary among points in a plane, `x`, as the replay and the lessons draw it."""

from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np

from sureline.arrays import Matrix, Vector

Score = Callable[[Matrix], Vector]  # of each point: linear, and positive on the second class's side
SHADE = 0.12  # the opacity of a side


def sides(x: Matrix, score: Score) -> list[Matrix]:
    """For each class, a polygon that covers as much of the points' surroundings as is predicted to be of it."""
    corners = x.min(axis=0) + np.ptp(x, axis=0) * np.array([[-1, -1], [2, -1], [2, 2], [-1, 2], [-1, -1]])
    scores = score(corners)
    polygons: list[list[Vector]] = [[], []]
    for (here, there), (now, then) in zip(pairwise(corners), pairwise(scores), strict=True):
        polygons[int(now > 0)].append(here)
        if (now > 0) != (then > 0):
            for polygon in polygons:
                polygon.append(here + (there - here) * now / (now - then))
    return [np.reshape(polygon, (-1, 2)) for polygon in polygons] if scores.any() else []


def level_lines(x: Matrix, score: Score, levels: Iterable[float] = (0,)) -> list[Matrix]:
    """The lines on which the score takes each level, a little longer than the points are wide."""
    size = np.ptp(x, axis=0)
    middle = x.min(axis=0) + size / 2
    at_middle, *moved = score(np.vstack([middle, middle + np.diag(size)]))
    slope = np.array(moved) - at_middle
    length = np.linalg.norm(slope)
    if not length > 0:
        return []
    along = np.outer([-1, 1], [-slope[1], slope[0]]) / length
    return [middle + size * (slope * (level - at_middle) / length**2 + along) for level in levels]
