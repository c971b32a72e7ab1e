"""The small-sample correction of a fit's sandwich."""

import operator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from sureline.arrays import Matrix, Vector
from sureline.design.block import Block
from sureline.fitting.estimate import Estimate
from sureline.fitting.results.statistics import Statistics
from sureline.inference.clusters import ClusterSums, Grouping, Sums
from sureline.inference.correction import TINY, Correction
from sureline.inference.leverage import (
    EXACT,
    LEAST_LEVERAGE,
    Heavy,
    Shown,
    WorkingModel,
    correction_from,
    heavy_clusters,
    heavy_rows,
    reduced_bias,
)
from sureline.inference.uncertainty import Coefficient, Uncertainty
from sureline.linalg.root import BlockedRoot
from sureline.model.groups import whole_terms
from sureline.solvers.likelihood import curvatures
from sureline.table.rows import Rows


def corrected(statistics: Statistics, uncertainty: Uncertainty, usual: float) -> Uncertainty:
    """`usual` is the factor that a clustered sandwich already has for its bias."""
    estimate = statistics.estimate
    problem, factor = estimate.problem, estimate.solution.factor
    is_split = isinstance(uncertainty.root, BlockedRoot)
    root = uncertainty.root.shared if is_split else factor.triangle @ uncertainty.root
    model = WorkingModel(estimate.solution.coef, factor.root.loadings if is_split else factor.root, _spread(statistics))
    if model.loadings.shape[1] == 0:
        return uncertainty
    correct = _for_clusters if "cluster" in problem.roles else _for_rows
    found = correct(statistics, model, root @ root.T, usual)
    return replace(uncertainty, corrections=() if found is None else (found,))


def _spread(statistics: Statistics) -> "partial[Vector] | None":
    """A sampling weight multiplies its row's variance, and extra spread grows with a count's size."""
    if statistics.estimate.problem.weight_kind == "sampling":
        return partial(_weights)
    weights_count = statistics.estimate.problem.weight_kind == "count"
    return partial(sizes, statistics.estimate.solution.coef, weights_count) if statistics.is_overdispersed else None


def _weights(block: Block) -> Vector:
    return block.copies


def sizes(coef: Vector, weights_count: bool, block: Block) -> Vector:
    """Each row's trials, or its expected count."""
    if block.family.kind.trials_role:
        return np.broadcast_to(block.trials, len(block))
    return np.asarray(curvatures(block, coef=coef) / (np.maximum(block.copies, TINY) if weights_count else 1))


def _for_rows(statistics: Statistics, model: WorkingModel, meat: Matrix, usual: float) -> Correction | None:
    """HC3 has no downward bias to remove, but with several scores the sandwich is the plain one."""
    problem = statistics.estimate.problem
    weights_count = problem.weight_kind == "count"
    heavy, levels = heavy_rows(problem.rows, model, weights_count), None
    if problem.design.eliminated:
        information, variance, squares = _by_level(problem.rows, model, weights_count)
        noise = _noise_of_means(variance, squares)
        noise[np.isinf(noise)] = 0  # a level of one row has the model's variance
        own = variance / np.maximum(information, 1e-100) ** 2 / heavy.other_spread
        levels = own * [np.ones_like(own), np.ones_like(own), noise, np.zeros_like(own)]
    unbiased = reduced_bias(heavy, meat, 1, 1) if problem.family.several_scores else meat
    return _assembled(statistics.estimate, heavy, model, (meat, unbiased), levels)


def _by_level(rows: Rows[Block], model: WorkingModel, weights_count: bool) -> Matrix:
    """For each eliminated level's slot, the sums of its rows' information, their variances and the squares of those."""
    sums: Matrix = rows.reduce(partial(_level_sums, model, weights_count), operator.add)
    return sums


def _level_sums(model: WorkingModel, weights_count: bool, block: Block) -> Matrix:
    part, information = block.coded[-1], curvatures(block, coef=model.coef)
    variance, sums = information * model.spreads(block), np.zeros((3, block.design.n_slots))
    squares = variance**2 / (block.copies if weights_count else 1)
    sums[:, part.slots] = [part.rmatvec(each) for each in (information, variance, squares)]
    return sums


def _noise_of_means(variance: Vector, squares: Vector) -> Vector:
    """1 / df of each level's mean, from Kish's effective number of units. Infinite for a level of one."""
    share = squares / np.maximum(variance**2, TINY)
    return np.where(share < EXACT, share / (1 - np.minimum(share, EXACT)), np.inf)


def _for_clusters(statistics: Statistics, model: WorkingModel, meat: Matrix, usual: float) -> Correction | None:
    problem = statistics.estimate.problem
    group = partial(_grouping, problem.data.table.origin.labels)
    sums = problem.rows.reduce(partial(_cluster_leverages, model, group), operator.add).total()
    heavy, levels, count = heavy_clusters(problem.rows, model, group, sums.keys, sums.dense), None, len(sums.keys)
    if problem.design.eliminated:
        information, variance, _ = _by_level(problem.rows, model, False)
        own, noise = variance / np.maximum(information, 1e-100) ** 2 / heavy.other_spread, np.zeros(len(variance))
        if not problem.design.absorbed:  # an absorbed level's own error is the model's
            noise[sums.places[2:]] = _noise_of_means(sums.coded.sum(axis=0), sums.coded.power(2).sum(axis=0))
        is_unseen, noise = np.isinf(noise), np.where(np.isinf(noise), 0, noise)
        levels = own * [np.ones_like(own), 1 + noise, noise, is_unseen]
    # What the usual factor allows for levels that cross clusters, whose leverage is not among the units'.
    left = usual * (count - 1) / count * (problem.n - model.loadings.shape[1]) / problem.n
    unbiased = reduced_bias(heavy, meat, usual, max(left, 1) if problem.design.eliminated else 1)
    found = _assembled(statistics.estimate, heavy, model, (meat, unbiased), levels)
    # Two clusters' scores are one number and its negative, which is no evidence of how clusters vary.
    return replace(found, unseen=np.eye(len(meat))) if found and count < 3 else found


def _grouping(spellings: str, block: Block) -> Grouping:
    return Grouping.of(block.batch.roles["cluster"], spellings)


def _cluster_leverages(model: WorkingModel, group: "partial[Grouping]", block: Block) -> ClusterSums:
    grouping, leverages, spreads = group(block), model.leverages(block), model.spreads(block)
    dense = np.column_stack([np.bincount(grouping.codes, each) for each in (leverages, leverages * spreads)])
    cells, places = sparse.csr_array((len(dense), 0)), np.arange(2)
    if block.design.eliminated and not block.design.absorbed:
        part, variance = block.coded[-1], curvatures(block, coef=model.coef) * spreads
        cells = sparse.csr_array((variance, (grouping.codes, part.codes)), shape=(len(dense), part.size))
        places = np.r_[places, part.slots]
    return ClusterSums((Sums(grouping.keys, dense.astype(np.float64), cells, places),))


def _assembled(
    estimate: Estimate, heavy: Heavy, model: WorkingModel, meats: tuple[Matrix, Matrix], levels: Matrix | None
) -> Correction | None:
    design = estimate.problem.design
    if levels is not None:
        levels[:, np.setdiff1d(np.arange(design.n_slots), estimate.solution.factor.free)] = 0
        levels[:, : design.n_narrow] = 0
    if not heavy.units and (levels is None or not (levels[2:] > LEAST_LEVERAGE * levels[0]).any()):
        return None
    copies, slots = np.divmod(estimate.shown, design.n_slots)
    named = [
        Coefficient(design.name_of(slot), 0.0, label=k) for k, slot in zip(copies.tolist(), slots.tolist(), strict=True)
    ]
    tests: list[tuple[list[int], list[int]]] = [([k], []) for k in np.flatnonzero(slots < design.n_narrow).tolist()]
    groups = (each for each in whole_terms(estimate.problem.formula, design, named) if not each.terms[0].eliminated)
    tests += [(each.rows, each.relatives) for each in groups if len(each.rows) > 1 or each.relatives]
    shown, is_clustered = Shown(estimate.shown, estimate.report, tests), "cluster" in estimate.problem.roles
    return replace(correction_from(heavy, model.loadings, *meats, shown, exact_is_unseen=is_clustered), levels=levels)
