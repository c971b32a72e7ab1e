"""Folds for cross-validation that depend on what the rows hold, and never on their order."""

import operator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sureline.arrays import AnyArray, Indices, Mask
from sureline.design.block import Block
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.fitting.problem import Problem
from sureline.inference.clusters import Clusters
from sureline.language import _, sentences
from sureline.solvers.penalised.losses import NEVER_HELD
from sureline.table.batch import Batch, Category, join
from sureline.table.sampling import deal_folds, hash_rows, hash_values, shuffled, splitmix

N_FOLDS = 10
MOST_DEALT = 2000  # more distinct rows fill the folds evenly by chance
TABULATED_FROM_COPIES = 4


@dataclass(frozen=True)
class Folds:
    """Copies of a row share a fold, as do the rows of a cluster, so that no fit is scored on what it has seen."""

    count: int  # 0 for a fit that is not tuned
    spellings: str = "exact"  # which labels are one cluster
    hashes: AnyArray | None = None  # of all the distinct rows, in order, if they are few
    dealt: Indices | None = None  # the fold of each of those
    table: Batch | None = None  # rows to be used in place of the user's, whose positions are their folds

    always_fitted: tuple[int, ...] = ()  # the `Family.sides` that lie in one fold, and without which no fit is finite

    def of(self, block: Block) -> Indices:
        folds = self._of(block.batch)
        for side in self.always_fitted:
            folds = np.where(block.sides[side], NEVER_HELD, folds)
        return folds

    def _of(self, batch: Batch) -> Indices:
        if self.count == 0:
            return np.full(len(batch), NEVER_HELD)
        if self.table is not None:
            return batch.position_array()
        if self.hashes is None or self.dealt is None:
            return (_hashes(batch, self.spellings) % self.count).astype(np.intp)
        return self.dealt[np.searchsorted(self.hashes, _hashes(batch, self.spellings))]


@dataclass(frozen=True)
class _Distinct:
    hashes: AnyArray
    rows: Batch
    copies: AnyArray


def choose_folds(problem: Problem) -> Folds:
    folds = _by_values(problem)
    if not problem.family.can_escape:
        return folds
    occurs = partial(_occurs, folds=folds)
    found = occurs(replace(problem.sample, batch=folds.table or problem.data.sample.take(slice(MOST_DEALT))))
    if folds.table is None and found.sum(axis=1).min() < 2:
        found = problem.rows.reduce(occurs, operator.or_)
    return replace(folds, always_fitted=tuple(np.flatnonzero(found.sum(axis=1) < 2).tolist()))


def _occurs(block: Block, folds: Folds) -> Mask:
    """Sides x folds."""
    of_rows = folds.of(block)
    return np.array([np.bincount(of_rows[side], minlength=folds.count) > 0 for side in block.sides])


def _by_values(problem: Problem) -> Folds:
    data = problem.data
    spellings = data.table.origin.labels
    many = len(np.unique(_hashes(data.sample.take(slice(2 * MOST_DEALT)), spellings))) > MOST_DEALT
    distinct = None if many else data.table.rows.reduce(partial(_distinct, spellings=spellings), _merge)
    if distinct is None:
        return Folds(N_FOLDS, spellings)
    clustered, size = "cluster" in data.table.roles, len(distinct.hashes)
    is_tabulated = problem.n >= TABULATED_FROM_COPIES * size and size > problem.design.n_slots
    if is_tabulated and not clustered:
        return _share_copies(distinct, problem.weight_kind == "count")
    if size < 2:
        if clustered:
            fault = _("Cross-validation needs two clusters, and there is only one.")
        else:
            fault = _("Cross-validation needs two different rows, and there is only one.")
        raise SurelineError(sentences(fault, _("Give {option} a number.", option=option("alpha"))))
    # Dealing in the order of the target does not depend on the columns' units, and shares out every class.
    target = distinct.rows.target
    values = hash_values(target) if isinstance(target, Category) else target
    count, by_hash = min(N_FOLDS, size), np.arange(size)
    if clustered or problem.family.kind.takes_labels:
        return Folds(count, spellings, distinct.hashes, deal_folds(by_hash, count, None if clustered else values))
    # Folds with matching values would hide how uncertain the score is.
    return Folds(count, spellings, distinct.hashes, deal_folds(shuffled(np.argsort(values, kind="stable")), count))


def _share_copies(distinct: _Distinct, counted: bool) -> Folds:
    """A table of a few cells repeats its rows by nature. Holding out a whole cell would hide what it shows."""
    size = len(distinct.hashes)
    weights = np.asarray(distinct.rows.weight)
    copies = np.ceil(weights) if counted else distinct.copies
    shares = (copies[:, None] + (np.arange(N_FOLDS) + np.arange(size)[:, None]) % N_FOLDS) // N_FOLDS
    cells, folds = np.nonzero(shares)
    rows = distinct.rows.take(cells)
    weight = shares[cells, folds] * (weights / copies)[cells]
    return Folds(N_FOLDS, table=replace(rows, positions=folds, roles={**rows.roles, "weight": weight}))


def _hashes(batch: Batch, spellings: str) -> AnyArray:
    if "cluster" not in batch.roles:
        return hash_rows(batch)
    clusters = Clusters.of(batch.roles["cluster"], spellings)
    return np.asarray(splitmix(clusters.keys.view(np.uint64))[clusters.codes])


def _distinct(batch: Batch, spellings: str) -> _Distinct | None:
    weight = np.ones(len(batch)) if batch.weight is None else batch.weight
    return _grouped(
        _hashes(batch, spellings), replace(batch, roles={**batch.roles, "weight": weight}), np.ones(len(batch))
    )


def _merge(a: _Distinct | None, b: _Distinct | None) -> _Distinct | None:
    if a is None or b is None:
        return None
    return _grouped(np.concatenate([a.hashes, b.hashes]), join([a.rows, b.rows]), np.concatenate([a.copies, b.copies]))


def _grouped(hashes: AnyArray, rows: Batch, copies: AnyArray) -> _Distinct | None:
    """One row for each hash, with their weights added up. None if there are too many."""
    distinct, first, groups = np.unique(hashes, return_index=True, return_inverse=True)
    if len(distinct) > MOST_DEALT:
        return None
    weight, rows = np.bincount(groups, rows.weight), rows.take(first)
    return _Distinct(distinct, replace(rows, roles={**rows.roles, "weight": weight}), np.bincount(groups, copies))
