"""What a model keeps of its rows: each column's extent, and a fingerprint. Their order changes neither."""

import math
import operator
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from sureline.arrays import Mask, Matrix, Vector
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.design.quadratic import merge_moments
from sureline.design.terms import Scaled, Term
from sureline.fitting.problem import Problem
from sureline.formula.tree import Inverse, Node, column, slope
from sureline.model.findings import Fingerprint
from sureline.model.model import Extent
from sureline.table.labels import label_text
from sureline.table.sampling import checksum, checksum_of_places
from sureline.table.survey import power_of_two_near


class _Spread(NamedTuple):
    extent: Extent
    sd: float


def extents_and_steps(problem: Problem, moments: Matrix) -> tuple[dict[str, Extent], dict[str, float | None]]:
    """`moments` are those of the design's inputs, which usually cover every column."""
    design = problem.design
    spreads = _spreads(design, moments, problem.total_weight)
    if unseen := [name for name in design.numbers if column(name) not in spreads]:
        spreads |= _spreads_of_columns(problem, unseen)
    return {name: spreads[column(name)].extent for name in design.numbers}, _steps(problem, spreads)


def _spreads(design: Design, moments: Matrix, weight: float) -> dict[Node, _Spread]:
    spreads = {}
    for single, (low, high, first, second) in zip(design.singles, moments.T.tolist(), strict=True):
        if single is not None:
            shift = first / weight
            mean = min(max(single.center + single.scale * shift, low), high)
            sd = single.scale * math.sqrt(max(second / weight - shift * shift, 0))
            # Only values that all lie at the two ends reach this bound on their spread.
            is_binary = low < high and math.isclose(sd, math.sqrt(mean - low) * math.sqrt(high - mean), rel_tol=1e-10)
            spreads[single.expression] = _Spread(Extent(low, high, mean, is_binary), sd)
    return spreads


def _spreads_of_columns(problem: Problem, names: list[str]) -> dict[Node, _Spread]:
    firsts = np.array([problem.sample.values(column(name))[0] for name in names])
    scalings = zip(names, firsts.tolist(), power_of_two_near(np.abs(firsts)).tolist(), strict=True)
    terms = tuple(Term((Scaled(column(name), 1, center, scale),)) for name, center, scale in scalings)
    design = Design(problem.design.columns, terms)
    blocks = problem.data.table.rows.map(partial(Block, design, problem.outcome))
    return _spreads(design, blocks.reduce(lambda block: block.moments, merge_moments), problem.total_weight)


def _steps(problem: Problem, spreads: dict[Node, _Spread]) -> dict[str, float | None]:
    """For a number, the power of ten below its spread, but never a fraction of a count."""
    design = problem.design
    uses = Counter(name for term in design.terms for name in term.columns)
    uses.update(name for offset in design.offsets for name in offset.columns)
    alone = [term for term in design.terms if term.basis is None and all(uses[name] == 1 for name in term.columns)]
    numbers = [t.numbers[0] for t in alone if not t.categories and len(t.numbers) == t.numbers[0].power == 1]
    steps, doubtful = {}, []
    for number in numbers:
        extent, sd = spreads[number.expression]
        # A standardised column is safely above 1.
        steps[number.name] = 10.0 ** math.floor(math.log10(1.15 * sd)) if 0 < sd < math.inf else 1.0
        if steps[number.name] < 1 and extent.low.is_integer() and extent.high.is_integer():
            doubtful.append(number)
    unsure = [each.expression for each in doubtful if not spreads[each.expression].extent.is_binary]
    whole = problem.rows.reduce(partial(_are_whole, expressions=unsure), operator.and_) if unsure else ()
    fractional = {expression for expression, is_whole in zip(unsure, whole, strict=True) if not is_whole}
    steps |= {each.name: 1.0 for each in doubtful if each.expression not in fractional}
    levels = (t for t in alone if not t.numbers and len(t.categories) == 1 and t.categories[0].contrasts)
    return steps | {design.names[slot]: None for term in levels for slot in design.slots[term][1:]}


def _are_whole(block: Block, expressions: list[Node]) -> Mask:
    return np.array([np.array_equal(values, np.rint(values)) for values in map(block.values, expressions)])


def fingerprint(problem: Problem, target_sums: tuple[float, float] | None = None) -> Fingerprint:
    """The target's total and sum of squares cost a pass, unless they are known."""
    data, outcome = problem.data, problem.outcome
    # A class stands for the same number, whichever is the reference.
    labels = outcome.classes or ()
    values = np.array([checksum(each) / 2**32 if isinstance(each, str) else each for each in labels], dtype=float)
    if labels and data.classes.counts and not data.n_dropped:  # the survey has counted them
        own = values[[max(outcome.class_index.find(label), 0) for label in data.classes.counts]]
        sizes = np.array(list(data.classes.counts.values()), dtype=float)
        total, squares, places = float(sizes @ own), float(sizes @ own**2), 0.0
    elif target_sums is not None and not data.n_dropped:
        total, squares, places = *target_sums, 0.0
    else:
        sums = partial(_sums, values=values, with_places=data.n_dropped > 0)
        total, squares, places = problem.rows.sum(sums).tolist()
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
    found = Fingerprint(total / data.n_rows * outcome.scale, size, int(places), levels, products)
    if outcome.family.kind.takes_labels or Inverse.of(problem.formula.target) is None:
        return found
    own_sums = partial(_own_sums, target=problem.formula.target, counted=problem.weight_kind == "count")
    total, squares, log_jacobian = problem.rows.sum(own_sums).tolist()
    if not math.isfinite(squares + log_jacobian):  # as for the root of zero
        return found
    return replace(found, own_units=(total / data.n_rows, math.sqrt(squares / data.n_rows)), log_jacobian=log_jacobian)


def _own_sums(block: Block, target: Node, counted: bool) -> Vector:
    """Of a transformed target, turned back."""
    inverse = Inverse.of(target)
    assert inverse is not None
    y = inverse(block.y * block.outcome.scale)
    logs = np.log(slope(target, inverse.column, lambda _column: y))
    return np.array([y.sum(), np.dot(y, y), logs @ block.copies if counted else logs.sum()])


def _target(block: Block, values: Vector) -> Vector:
    if len(values) == 2:
        return np.asarray(values[0] + (values[1] - values[0]) * block.y)
    return values[block.y.astype(np.intp)] if len(values) else block.y


def _sums(block: Block, values: Vector, with_places: bool) -> Vector:
    y, places = _target(block, values), checksum_of_places(block.batch) if with_places else 0
    return np.array([y.sum(), np.dot(y, y), places])
