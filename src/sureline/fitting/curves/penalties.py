"""What the solver is asked: each curve's measure of roughness, and how it is to be weighed."""

import numpy as np

from sureline.arrays import Matrix
from sureline.design.gaussians import Basis, Surface
from sureline.design.terms import Term
from sureline.fitting.curves.bases import smoothness
from sureline.fitting.curves.binning import BinnedProblem
from sureline.fitting.curves.straight import Straight
from sureline.fitting.problem import Problem
from sureline.solvers.reml import Roughness, Smoothing

# Where one basis is this many times wider than another, roughness may be measured by their spacing. Where an estimate
# can be infinite it must be, past the second ratio: a penalty weak enough for the middle would let the tails escape.
UNEVEN, VERY_UNEVEN = 20, 500
# The bases could make a straight line too, and the spread within bins would then seem to tell the two apart. A faint
# penalty, which still far outweighs that spread, leaves the line to the straight terms.
FAINT, FAINT_FOR_SURFACE = 0.005, 0.03


def smoothing(problem: Problem, straight: Straight) -> Smoothing:
    alpha, layout = smoothness(problem.spec), problem.layout
    return Smoothing(
        problem.rows,
        problem.family,
        problem.n,
        layout.free(straight.kept.free),
        [each for term in problem.design.curved for each in _roughness(problem, term)],
        layout.padded(straight.ridge(problem.design)),
        None if alpha == "auto" else float(np.log(alpha * problem.outcome.weight_scale)),
        _may_scale(straight.problem),
        isinstance(problem, BinnedProblem),
    )


def _may_scale(problem: Problem) -> bool:
    family = problem.family
    if family.estimates_shape:  # until it has one
        return problem.outcome.shape == 0
    has_dispersion = family.kind.trials_role is None or problem.total_weight > problem.n * (1 + 1e-9)
    return family.may_overdisperse and problem.spec.errors != "model" and has_dispersion


def _roughness(problem: Problem, term: Term) -> list[Roughness]:
    """For each group."""
    basis, slots = term.basis, problem.design.slots[term]
    assert basis is not None
    most = VERY_UNEVEN if problem.family.can_escape else np.inf
    if basis.is_given:  # it has no straight term to fall back on, so its weights themselves are held small
        matrices = [np.eye(len(basis))]
    elif smoothness(problem.spec) != "auto" or basis.unevenness <= UNEVEN:
        matrices = [basis.roughness(by_spacing=False)]
    else:
        matrices = [basis.roughness(by_spacing=each) for each in (True, False)[: 1 + (basis.unevenness <= most)]]
    # A surface is held whether it is binned or not, as its prior would otherwise change with the number of rows.
    is_held = isinstance(problem, BinnedProblem) or isinstance(basis, Surface)
    held = _faint_slopes(basis) if is_held else np.empty((0, len(basis)))
    return [Roughness(slice(start, start + len(basis)), held, *matrices) for start in slots[:: len(basis)]]


def _faint_slopes(basis: Basis | Surface) -> Matrix:
    """From each Gaussian's covariance with each standardised feature, over the centres."""
    centred = basis.places - basis.places.mean(axis=1, keepdims=True)
    centred /= np.abs(centred).max(axis=1, keepdims=True)
    slopes = centred / centred.std(axis=1, keepdims=True) @ basis.values(*basis.places).T / len(basis)
    return np.asarray(slopes * (FAINT if isinstance(basis, Basis) else FAINT_FOR_SURFACE))
