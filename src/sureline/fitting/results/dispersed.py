"""The likelihood of a family whose dispersion is estimated, to profile as R does: with the dispersion held fixed."""

from dataclasses import replace
from functools import partial

from sureline.design.block import Block
from sureline.fitting.estimate import Estimate
from sureline.fitting.results.statistics import Statistics
from sureline.solvers.likelihood import Likelihood
from sureline.solvers.solution import NotConvergedError


def over_dispersion(estimate: Estimate) -> Estimate:
    """Dividing the loss by the dispersion is the same as dividing every weight by it."""
    objective, solution = estimate.objective, estimate.solution
    if not (estimate.problem.family.estimates_dispersion and isinstance(objective, Likelihood)):
        return estimate
    if not (dispersion := Statistics(estimate).dispersion):
        raise NotConvergedError
    factor = replace(solution.factor, triangle=solution.factor.triangle / dispersion**0.5)
    return replace(
        estimate,
        objective=replace(objective, rows=objective.rows.map(partial(_lighter, by=dispersion))),
        solution=replace(solution, factor=factor, loss=solution.loss / dispersion),
    )


def _lighter(block: Block, by: float) -> Block:
    roles = {**block.batch.roles, "weight": block.weight / (by * block.outcome.weight_scale)}
    return replace(block, batch=replace(block.batch, roles=roles))
