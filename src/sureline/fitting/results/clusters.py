"""How many clusters a fit has, and when their errors cannot be trusted."""

import numpy as np

from sureline.fitting.estimate import Estimate
from sureline.inference.uncertainty import Uncertainty, lengths
from sureline.model.findings import Errors
from sureline.notes import Note
from sureline.notes.clusters import ClusterIsTerm, FewClusters, OneCluster

FEW_CLUSTERS = 30


def count_clusters(errors: Errors, uncertainty: Uncertainty | None) -> int | None:
    return round(uncertainty.df + 1) if errors == "cluster" and uncertainty and uncertainty.df else None


def cluster_notes(estimate: Estimate, uncertainty: Uncertainty | None, count: int | None) -> list[Note]:
    if count is None or uncertainty is None:
        return []
    problem, notes = estimate.problem, list[Note]()
    name = problem.roles["cluster"].name
    if name in problem.design.levels and name != problem.formula.absorbed:
        notes.append(ClusterIsTerm(name))
    elif not problem.design.eliminated and (lone := _resting_on_one_cluster(estimate, uncertainty, count)):
        notes.append(OneCluster(tuple(lone)))
    return [*notes, FewClusters(count)] if count < FEW_CLUSTERS else notes


def _resting_on_one_cluster(estimate: Estimate, uncertainty: Uncertainty, count: int) -> list[str]:
    """Such a term makes that cluster's score zero, so the covariance is singular though there are clusters enough."""
    factor, n_lost = estimate.solution.factor, int(np.count_nonzero(~uncertainty.root.any(axis=0)))
    if not 0 < n_lost < len(factor.free) < count:
        return []
    lost = np.linalg.svd(factor.triangle @ uncertainty.root)[0][:, -n_lost:]
    roots, design = estimate.report(factor.root)[estimate.shown], estimate.problem.design
    slots = estimate.shown[lengths(roots @ lost) > 1e-4 * lengths(roots)] % design.n_slots
    return list(dict.fromkeys(design.names[slot] for slot in slots.tolist()))
