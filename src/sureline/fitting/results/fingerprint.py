"""Taking a fit's fingerprint."""

import math
import operator
from functools import partial

import numpy as np

from sureline.arrays import Vector
from sureline.design.block import Block
from sureline.fitting.problem import Problem
from sureline.model.findings import Fingerprint
from sureline.table.labels import label_text
from sureline.table.sampling import checksum, checksum_of_places


def fingerprint(problem: Problem) -> Fingerprint:
    data, outcome = problem.data, problem.outcome
    # A class stands for the same number, whichever is the reference.
    labels = outcome.classes or ()
    values = np.array([checksum(each) / 2**32 if isinstance(each, str) else each for each in labels], dtype=float)
    if labels and data.classes.counts and not data.n_dropped:  # the survey has counted them
        own = values[[max(outcome.class_index.find(label), 0) for label in data.classes.counts]]
        sizes = np.array(list(data.classes.counts.values()), dtype=float)
        total, squares, places = float(sizes @ own), float(sizes @ own**2), 0.0
    else:
        sums = partial(_sums, values=values, with_places=data.n_dropped > 0)
        total, squares, places = problem.rows.reduce(sums, operator.add).tolist()
    counts = zip(data.table.categories, data.levels, strict=True)
    levels = {
        column.name: checksum(repr(sorted((label_text(label), n) for label, n in each.items())))
        for column, each in counts
        if column.name in problem.design.levels and len(each) <= 1000
    }
    products = {}
    if data.is_small and 0 < len(problem.design.numbers) <= 100:
        means = data.sample.number_matrix() @ (_target(problem.sample, values) * (outcome.scale / data.n_rows))
        named = zip(problem.design.numbers, means.tolist(), strict=True)
        products = {name: mean for name, mean in named if math.isfinite(mean)}
    size = math.sqrt(min(squares / data.n_rows, 1e300)) * outcome.scale
    return Fingerprint(total / data.n_rows * outcome.scale, size, int(places), levels, products)


def _target(block: Block, values: Vector) -> Vector:
    if len(values) == 2:
        return np.asarray(values[0] + (values[1] - values[0]) * block.y)
    return values[block.y.astype(np.intp)] if len(values) else block.y


def _sums(block: Block, values: Vector, with_places: bool) -> Vector:
    y, places = _target(block, values), checksum_of_places(block.batch) if with_places else 0
    return np.array([y.sum(), np.dot(y, y), places])
