"""How many clusters a fit has, and which of its coefficients rest on too few."""

from collections.abc import Sequence

from sureline.fitting.estimate import Estimate
from sureline.inference.uncertainty import Coefficient, Uncertainty
from sureline.model.findings import Errors
from sureline.notes import Note
from sureline.notes.clusters import FewBehind, LevelsAreClusters, NoClusterTest, TwoClusters

FEW_DF = 4  # below which Student's t is over 40% wider than the normal distribution


def count_clusters(errors: Errors, uncertainty: Uncertainty | None) -> int | None:
    return round(uncertainty.df + 1) if errors == "cluster" and uncertainty and uncertainty.df else None


def cluster_notes(estimate: Estimate, terms: Sequence[Coefficient], count: int | None) -> list[Note]:
    if count is None:
        return []
    problem, notes = estimate.problem, list[Note]()
    name = problem.roles["cluster"].name
    if count == 2:
        return [TwoClusters(name)]
    if untested := tuple(dict.fromkeys(each.name for each in terms if each.std_err is None)):
        is_term = name in problem.design.levels and name != problem.formula.absorbed
        notes.append(LevelsAreClusters(name) if is_term else NoClusterTest(untested, name))
    if few := tuple(dict.fromkeys(each.name for each in terms if each.df is not None and each.df < FEW_DF)):
        notes.append(FewBehind(few))
    return notes
