"""The recipe for maximum likelihood, and for Firth's estimate where that has none."""

from dataclasses import replace

from sureline.errors import SurelineError
from sureline.fitting.estimate import Estimate
from sureline.fitting.problem import Problem
from sureline.fitting.recipes.existence import attempt_likelihood, separation_note
from sureline.model.findings import Method
from sureline.solvers.firth import FirthLikelihood, firth_estimate
from sureline.solvers.likelihood import Likelihood
from sureline.solvers.newton import Objective
from sureline.solvers.separation import Separation


def estimate_likelihood(problem: Problem) -> Estimate:
    kept, result = attempt_likelihood(problem)
    notes, firth = kept.notes(), problem.spec.firth
    if isinstance(result, Separation):
        note = separation_note(
            problem, kept, result, "firth" if firth == "auto" else "firth as asked" if firth else "none"
        )
        if not firth:
            raise SurelineError(str(note))
        notes = (*notes, note) if note.warns else (note, *notes)
    objective: Objective
    method: Method
    if isinstance(result, Separation) or (firth != "auto" and firth):
        objective = FirthLikelihood(replace(problem, many_passes=True).rows, kept.free)
        method, solution = "firth", firth_estimate(objective, problem.design.n_slots)
    else:
        objective = Likelihood(problem.rows, kept.free)
        method, solution = "mle" if kept.penalty is None else "ridge", result
    # A ridge fit exists either way, so then nobody asked.
    checked = kept.penalty is None and problem.family.can_escape
    return Estimate(
        problem,
        method,
        solution,
        kept.edf(solution.factor),
        kept.report(solution.coef),
        kept.report,
        kept.free,
        kept.dropped,
        notes,
        objective,
        separation=result.kind if isinstance(result, Separation) else "none" if checked else None,
    )
