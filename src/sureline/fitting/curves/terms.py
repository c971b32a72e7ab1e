"""Which terms bend, and the columns and the penalty that each gets."""

import math
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.design.gaussians import (
    WIDTH_PER_SPACING,
    Basis,
    Distinct,
    Surface,
    spread_basis,
    spread_surface,
    widths_for,
)
from sureline.design.terms import Term, split_power
from sureline.design.units import by_key, key_of
from sureline.errors import SurelineError
from sureline.fitting.limits import check_unpenalised_size
from sureline.fitting.problem import Problem
from sureline.formula.tree import Formula, Node, call, features_and_group
from sureline.language import _
from sureline.linalg.gram import Gram
from sureline.names import find_column
from sureline.policy import POLICY
from sureline.solvers.penalty import Roughness
from sureline.spec import Spec
from sureline.table.rows import add_each

FEWEST_VALUES, FEWEST_IF_ASKED = 5, 3  # for a column to bend; with s() written round it
FIRST_SIZE, LARGEST_SIZE, SURFACE_SIZE = 40, 320, 150
MOST_BASES, FEWEST_BASES = 1000, 10  # over all curves; beyond the first, each gets fewer, down to the second
SURFACE_WIDTHS = tuple(2.5 / 1.5**k for k in range(9))  # in standard deviations, down to 0.1
FIRST_WIDTH = 3
MOST_GROUPS, FEWEST_ROWS = 200, 3
# Where one basis is this many times wider than another, roughness may be measured by their spacing. Where an estimate
# can be infinite it must be, past the second ratio: a penalty weak enough for the middle would let the tails escape.
UNEVEN, VERY_UNEVEN = 20, 500
# The bases could make a straight line too, and the spread within bins would then seem to tell the two apart. A faint
# penalty, which still far outweighs that spread, leaves the line to the straight terms.
FAINT, FAINT_FOR_SURFACE = 0.005, 0.03


@dataclass(frozen=True)
class Curve:
    """One s() of the formula. A `resolution` counts the doublings of its bases, or the narrowings of a surface's."""

    node: Node
    lines: tuple[Term, ...]  # its straight terms
    distinct: Distinct
    first_size: int = FIRST_SIZE

    @property
    def label(self) -> str:
        group = features_and_group(self.node)[1]
        return ", ".join([line.numbers[0].name for line in self.lines] + ([f"by={group.columns[0]}"] if group else []))

    @property
    def is_surface(self) -> bool:
        return len(self.lines) == 2

    @property
    def n_groups(self) -> int:
        return self.lines[0].size

    @property
    def first_resolution(self) -> int:
        return FIRST_WIDTH if self.is_surface else 0

    def size(self, resolution: int) -> int:
        """Of each group's basis."""
        if self.is_surface:
            return min(SURFACE_SIZE * self.first_size // FIRST_SIZE, len(self.distinct))
        return min(self.first_size << resolution, len(self.distinct))

    def term(self, spec: Spec, resolution: int) -> Term:
        """Its bases."""
        basis: Basis | Surface
        if is_given(spec):
            basis = _given_basis(spec, self.distinct.keys)
        elif self.is_surface:
            basis = replace(self._surface, widths=self._surface.widths * SURFACE_WIDTHS[resolution])
        else:
            basis = spread_basis(self.distinct.keys, self.size(resolution))
        groups = tuple(each._replace(contrasts=False) for each in self.lines[0].categories)
        return Term(tuple(line.numbers[0] for line in self.lines), groups, basis, curve=self.label)

    @cached_property
    def _surface(self) -> Surface:
        return spread_surface(self.distinct.points, self.size(0))


def smoothness(spec: Spec) -> float | Literal["auto"]:
    """A formula's curves choose their own unless `alpha` is set. For the curve estimators, 0 is no penalty."""
    return spec.alpha if spec.learner == "curve" else spec.alpha or "auto"


def is_given(spec: Spec) -> bool:
    return spec.centers is not None or spec.width is not None


def find_curves(problem: Problem) -> tuple[list[Curve], list[Node]]:
    """With those of the formula that have too few values to bend."""
    asked = problem.formula.curves
    nodes = [*asked, *_implied(problem, asked)]
    lines = [_lines(problem, node) for node in nodes]
    found = problem.rows.reduce(lambda b: [Distinct.of(*(b.features(t)[0] for t in own)) for own in lines], add_each)
    # The textbook model of a single feature is built as asked, however few its values.
    fewest = 2 if is_given(problem.spec) and len(problem.design.terms) == 1 else FEWEST_VALUES
    curves = [
        Curve(node, own, distinct)
        for node, own, distinct in zip(nodes, lines, found, strict=True)
        if len(distinct) >= (FEWEST_IF_ASKED if node in asked else fewest) and np.ptp(distinct.points, axis=1).all()
    ]
    for curve in curves:
        if is_given(problem.spec) and (curve.is_surface or curve.n_groups > 1):
            raise SurelineError(
                _("centers and width are for a plain curve, and not for {curve}. Omit them.", curve=curve.node.name)
            )
    shares = sum(SURFACE_SIZE / FIRST_SIZE if each.is_surface else each.n_groups for each in curves)
    size = min(FIRST_SIZE, max(int(MOST_BASES / (problem.layout.copies * shares or 1)), FEWEST_BASES))
    bending = [each.node for each in curves]
    return [replace(each, first_size=size) for each in curves], [node for node in asked if node not in bending]


def with_bases(problem: Problem, curves: Sequence[Curve], bases: Sequence[Term]) -> Problem:
    """Each term of bases follows its curve's straight terms. A given basis replaces them."""
    owners = {line: curve.label for curve in reversed(curves) for line in curve.lines}
    places = {term: k for k, term in enumerate(problem.design.terms)}
    terms = [
        (places[term], replace(term, curve=owners[term]) if term in owners else term)
        for term in places
        if not (term in owners and is_given(problem.spec))
    ]
    terms += [(max(map(places.__getitem__, curve.lines)), term) for curve, term in zip(curves, bases, strict=True)]
    problem = problem.with_terms(tuple(term for _, term in sorted(terms, key=lambda each: each[0])))
    check_unpenalised_size(problem.layout, problem.outcome, problem.design)
    return problem


def _given_basis(spec: Spec, values: Vector) -> Basis:
    centers, width = spec.centers, spec.width
    if isinstance(centers, tuple):
        places = np.array(centers, dtype=np.float64)
    else:
        count = centers or 1 + math.ceil(WIDTH_PER_SPACING * (values[-1] - values[0]) / np.min(width or 1))
        if count > POLICY.most_terms:
            raise SurelineError(
                _(
                    "The basis would have {count:,} centers, and the limit is {limit:,} terms. "
                    "Give fewer centers, or a larger width.",
                    count=count,
                    limit=POLICY.most_terms,
                )
            )
        places = np.linspace(values[0], values[-1], count)
    return Basis(places, widths_for(places) if width is None else np.ones(len(places)) * width)


def _implied(problem: Problem, asked: list[Node]) -> list[Node]:
    """The curve estimators bend every lone number that is not to stay `linear`."""
    design, spec = problem.design, problem.spec
    if spec.learner != "curve":
        return []
    by_position: dict[str | int, str] = dict(enumerate(problem.inputs))
    straight = {find_column(by_position.get(each, str(each)), problem.inputs) for each in spec.linear}
    taken = {each for node in asked for each in node.args}
    return [
        call("s", single.expression)
        for term, single in zip(design.dense, design.singles, strict=False)
        if single and single.expression not in taken and term.name not in straight
    ]


def _lines(problem: Problem, node: Node) -> tuple[Term, ...]:
    features, group = features_and_group(node)
    terms = by_key(problem.design.terms)
    return tuple(terms[key_of([split_power(each)], group.columns if group else ())] for each in features)


def check_groups(formula: Formula, levels: Mapping[str, Sized], n: float) -> None:
    for curve in formula.curves:
        (feature, *_others), group = features_and_group(curve)
        if group is not None and (count := len(levels[name := group.columns[0]])) > min(MOST_GROUPS, n / FEWEST_ROWS):
            raise SurelineError(
                _(
                    "s({feature}, by={group}) would be {count:,} curves, one for each value of {group!r}. The limit is "
                    "{limit}, with {rows} rows for each. Merge them into fewer groups, or if {group!r} is a "
                    "measurement, write s({feature}, {group}).",
                    feature=feature.name,
                    group=name,
                    count=count,
                    limit=MOST_GROUPS,
                    rows=FEWEST_ROWS,
                )
            )


def roughness_penalties(problem: Problem, gram: Gram, ridge: Vector, is_binned: bool) -> list[list[Roughness]]:
    """For each curve, or each group's: one, or two that compete. `ridge` is by slot."""
    alpha, penalties = smoothness(problem.spec), []
    for term in problem.design.curved:
        assert term.basis is not None
        # A surface is held whether it is binned or not, as its prior would otherwise change with the number of rows.
        is_held = is_binned or isinstance(term.basis, Surface)
        held = _faint_slopes(term.basis) if is_held else np.empty((0, len(term.basis)))
        matrices = _measures(problem, term.basis)
        for slots in np.reshape(problem.design.slots[term], (-1, len(term.basis))):
            penalties.append([Roughness.of(slots, each, held, ridge[slots], gram, problem.layout) for each in matrices])
    if alpha == "auto":
        return penalties
    log_lambda = math.log(alpha * problem.outcome.weight_scale)
    return [[replace(each, bounds=(log_lambda, log_lambda))] for (each,) in penalties]


def _measures(problem: Problem, basis: Basis | Surface) -> list[Matrix]:
    if basis.is_given:  # it has no straight term to fall back on, so its weights themselves are held small
        return [np.eye(len(basis))]
    if smoothness(problem.spec) != "auto" or basis.unevenness <= UNEVEN:
        return [basis.roughness(by_spacing=False)]
    must_space = problem.family.can_escape and basis.unevenness > VERY_UNEVEN
    return [basis.roughness(by_spacing=each) for each in ((True,) if must_space else (True, False))]


def _faint_slopes(basis: Basis | Surface) -> Matrix:
    """From each Gaussian's covariance with each standardised feature, over the centres."""
    centred = basis.places - basis.places.mean(axis=1, keepdims=True)
    centred /= np.abs(centred).max(axis=1, keepdims=True)
    slopes = centred / centred.std(axis=1, keepdims=True) @ basis.values(*basis.places).T / len(basis)
    return np.asarray(slopes * (FAINT if isinstance(basis, Basis) else FAINT_FOR_SURFACE))
